//! The caller's own proxies, as `HTTPS_PROXY` and its kin name them.

use crate::host::{Endpoint, Host};
use crate::request::{HTTP_PORT, HTTPS_PORT, Kind, Request};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use std::net::IpAddr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    pub endpoint: Endpoint,
    /// Whether its name ended with a dot.
    pub is_absolute: bool,
    /// A whole `Proxy-Authorization` field with its line end, or nothing.
    pub credentials: String,
}

#[derive(Clone, Debug, Default)]
pub struct Upstreams {
    for_https: Option<Upstream>,
    for_http: Option<Upstream>,
    no_proxy: String,
}

/// The variable that names a proxy which can't be used. Its value may hold a password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not of the form http://[USER:PASSWORD@]HOST[:PORT]")]
pub struct BadUpstream(&'static str);

impl Upstreams {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, BadUpstream> {
        let first = |names: &[&'static str]| {
            let mut values = names
                .iter()
                .filter_map(|&name| Some((name, variable(name)?)));
            values.find(|(_, value)| !value.trim().is_empty())
        };
        let upstream = |lower, upper| {
            first(&[lower, upper, "all_proxy", "ALL_PROXY"])
                .map(|(name, url)| Upstream::parse(url.trim()).ok_or(BadUpstream(name)))
                .transpose()
        };
        Ok(Self {
            for_https: upstream("https_proxy", "HTTPS_PROXY")?,
            for_http: upstream("http_proxy", "HTTP_PROXY")?,
            no_proxy: first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1,
        })
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &Host> {
        let upstreams = self.for_https.iter().chain(&self.for_http);
        upstreams.map(|upstream| &upstream.endpoint.host)
    }

    /// The proxy that a request goes through, unless `NO_PROXY` exempts its target.
    pub(crate) fn for_request(&self, request: &Request) -> Option<&Upstream> {
        let mut entries = self.no_proxy.split([',', ' ']);
        if entries.any(|entry| exempts(entry, &request.target)) {
            return None;
        }
        let (https, http) = (self.for_https.as_ref(), self.for_http.as_ref());
        // Some clients tunnel plain HTTP too, and only the port tells which it is.
        match (&request.kind, request.target.port) {
            (Kind::Forwarded, _) => None,
            (Kind::Plain(plain), _) if plain.is_https => https,
            (Kind::Plain(_), _) => http,
            (Kind::Tunnel, HTTPS_PORT) => https,
            (Kind::Tunnel, HTTP_PORT) => http.or(https),
            (Kind::Tunnel, _) => https.or(http),
        }
    }
}

impl Upstream {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (user, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let place = place.trim_end_matches('/');
        let (host, port) = Host::parse_with_port(place).ok()?;
        let credentials = if user.is_empty() {
            String::new()
        } else {
            let mut pair: Vec<u8> = percent_decode_str(user).collect();
            pair.extend((!user.contains(':')).then_some(b':'));
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(pair)
            )
        };
        let port = port.unwrap_or(HTTP_PORT);
        scheme.eq_ignore_ascii_case("http").then_some(Self {
            is_absolute: host.is_absolute_in(place),
            endpoint: Endpoint { host, port },
            credentials,
        })
    }
}

/// An entry of `NO_PROXY` is `*`, an address range, or a host with all that is below it.
fn exempts(entry: &str, target: &Endpoint) -> bool {
    if let (Some((network, bits)), &Host::Address(address)) = (entry.split_once('/'), &target.host)
    {
        let range = network.parse().ok().zip(bits.parse().ok());
        return range.is_some_and(|(network, bits)| is_within(address, network, bits));
    }
    let matches = |(host, port): (Host, Option<u16>)| {
        (host == target.host || target.host.is_below(&host.to_string()))
            && port.is_none_or(|port| port == target.port)
    };
    entry == "*" || Host::parse_with_port(entry.trim_start_matches(['*', '.'])).is_ok_and(matches)
}

fn is_within(address: IpAddr, network: IpAddr, bits: u32) -> bool {
    match (address, network) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allowlist::tests::endpoint;

    #[test]
    fn a_url_gives_the_place_and_the_credentials() {
        let upstream = Upstream::parse("HTTP://me:p%40ss@Proxy.test:3128/").unwrap();
        assert_eq!(upstream.endpoint, endpoint("proxy.test:3128"));
        assert_eq!(
            upstream.credentials,
            "Proxy-Authorization: Basic bWU6cEBzcw==\r\n"
        );
        assert_eq!(
            Upstream::parse("[::1]").unwrap().endpoint,
            endpoint("[::1]:80")
        );
    }

    #[test]
    fn a_proxy_of_another_kind_is_an_error_only_if_it_would_be_used() {
        let read = |http: &'static [&str]| {
            Upstreams::read(|name| match name {
                "ALL_PROXY" => Some("socks5://proxy.test".into()),
                _ => http.contains(&name).then(|| "proxy.test:1".into()),
            })
        };
        assert_eq!(read(&["http_proxy"]).unwrap_err(), BadUpstream("ALL_PROXY"));
        assert!(read(&["http_proxy", "HTTPS_PROXY"]).is_ok());
    }

    #[test]
    fn a_request_takes_the_proxy_for_its_protocol() {
        let lines = [
            "GET http://a.test",
            "CONNECT a.test:80",
            "CONNECT a.test:8080",
            "CONNECT a.test:443",
            "GET https://a.test",
        ];
        for (set, expected) in [
            (&["http_proxy"][..], "http_proxy http_proxy http_proxy - -"),
            (
                &["https_proxy"],
                "- https_proxy https_proxy https_proxy https_proxy",
            ),
            (
                &["http_proxy", "https_proxy"],
                "http_proxy http_proxy https_proxy https_proxy https_proxy",
            ),
        ] {
            let upstreams =
                Upstreams::read(|name| set.contains(&name).then(|| name.into())).unwrap();
            let taken = lines.map(|line| {
                let head = format!("{line} HTTP/1.1\r\n\r\n");
                let (request, _) = Request::parse(head.as_bytes()).unwrap().unwrap();
                upstreams
                    .for_request(&request)
                    .map_or("-".into(), |proxy| proxy.endpoint.host.to_string())
            });
            assert_eq!(taken.join(" "), expected);
        }
    }

    #[test]
    fn no_proxy_exempts_hosts_domains_and_ranges() {
        for (entry, exempt, not_exempt) in [
            ("a.test", "x.a.test:1", "xa.test:1"),
            (".A.test", "a.test:1", "b.test:1"),
            ("*.a.test:80", "x.a.test:80", "x.a.test:81"),
            ("10.0.0.0/8", "10.255.0.1:1", "11.0.0.0:1"),
            ("fd00::/8", "[fd12::1]:1", "10.0.0.1:1"),
            ("::1", "[::1]:1", "[::2]:1"),
        ] {
            assert!(exempts(entry, &endpoint(exempt)), "{entry}");
            assert!(!exempts(entry, &endpoint(not_exempt)), "{entry}");
        }
        assert!(exempts("*", &endpoint("a.test:1")) && !exempts("", &endpoint("a.test:1")));
    }
}
