//! The hosts that may be reached, and the verdicts that follow from them.

use crate::address::internal_kind;
use crate::host::{BadHost, Endpoint, Host, LOCALHOST};
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// `NAME`, `*.NAME` or `ADDRESS`, with a port or for every port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pattern: Pattern,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Exactly(Host),
    /// Every name below this domain, at any depth, but not the domain itself.
    Below(String),
}

impl FromStr for Rule {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let text = text.trim();
        let domain = text.strip_prefix("*.");
        let (host, port) = Host::parse_with_port(domain.unwrap_or(text))?;
        let pattern = match (domain, host) {
            (None, host) => Pattern::Exactly(host),
            (Some(_), Host::Name(name)) => Pattern::Below(name),
            (Some(_), Host::Address(_)) => return Err(BadHost::Wildcard),
        };
        Ok(Self { pattern, port })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Pattern::Exactly(host) => write!(out, "{host}")?,
            Pattern::Below(domain) => write!(out, "*.{domain}")?,
        }
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

impl Rule {
    /// Whether the rule is about this host, on whatever port.
    pub fn names(&self, host: &Host) -> bool {
        match &self.pattern {
            Pattern::Exactly(listed) => listed == host,
            Pattern::Below(domain) => host.is_below(domain),
        }
    }
}

/// A rule that allows an address on loopback. Go and Java never ask a proxy for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopbackRule {
    /// As it is listed.
    pub host: Host,
    pub address: IpAddr,
    /// `None` for every port.
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default)]
pub struct Allowlist(pub Vec<Rule>);

/// An endpoint that may not be reached. It displays as a sentence that says how to allow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub target: Endpoint,
    /// For a name that is listed: the unlisted internal address that it resolved to.
    pub internal: Option<IpAddr>,
}

impl Allowlist {
    /// Names come first, since each stands for both kinds of address.
    pub fn on_loopback(&self) -> Vec<LoopbackRule> {
        let mut found = Vec::new();
        for Rule { pattern, port } in &self.0 {
            let Pattern::Exactly(host) = pattern else {
                continue;
            };
            let addresses = match host {
                Host::Address(address) if address.is_loopback() => &[*address][..],
                _ if host.is_localhost() => &LOCALHOST,
                _ => &[],
            };
            found.extend(addresses.iter().map(|&address| LoopbackRule {
                host: host.clone(),
                address,
                port: *port,
            }));
        }
        found.sort_by_key(|rule| matches!(rule.host, Host::Address(_)));
        found
    }

    fn lists(&self, host: &Host, port: u16) -> bool {
        let allows = |rule: &Rule| rule.names(host) && rule.port.is_none_or(|only| only == port);
        self.0.iter().any(allows)
    }

    /// The verdict before any look-up, so that a refused name never reaches a name server.
    pub fn check(&self, target: &Endpoint) -> Result<(), Refusal> {
        if self.lists(&target.host, target.port) {
            return Ok(());
        }
        Err(Refusal {
            target: target.clone(),
            internal: None,
        })
    }

    /// Those of a listed target's addresses that may be used: the public and the listed ones.
    /// Whoever lists `localhost` means its addresses too.
    pub fn usable(&self, target: &Endpoint, addresses: &[IpAddr]) -> Result<Vec<IpAddr>, Refusal> {
        let addresses = addresses.iter().map(IpAddr::to_canonical);
        let (usable, refused): (Vec<_>, Vec<_>) = addresses.partition(|&address| {
            internal_kind(address).is_none()
                || target.host.is_localhost() && LOCALHOST.contains(&address)
                || self.lists(&Host::Address(address), target.port)
        });
        if usable.is_empty() {
            return Err(Refusal {
                target: target.clone(),
                internal: refused.first().copied(),
            });
        }
        Ok(usable)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = &self.target;
        match self.internal {
            None => write!(
                out,
                "{target} is not allowed; --allow-host {target} allows it"
            ),
            Some(address) => {
                let kind = internal_kind(address).unwrap_or_default();
                let address = Host::Address(address);
                write!(
                    out,
                    "{target} resolves to the {kind} address {address}, which is not allowed; \
                     --allow-host {address}:{} allows it",
                    target.port
                )
            }
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn list(rules: &str) -> Allowlist {
        Allowlist(rules.split(' ').map(|rule| rule.parse().unwrap()).collect())
    }

    pub fn endpoint(text: &str) -> Endpoint {
        let (host, port) = Host::parse_with_port(text).unwrap();
        let port = port.unwrap();
        Endpoint { host, port }
    }

    #[test]
    fn a_rule_matches_whole_labels_and_its_port() {
        let list = list("*.Example.test. one.test:443 [::1]:80 127.1");
        for allowed in
            "a.example.test:1 A.b.EXAMPLE.test.:443 one.test:443 [0::1]:80 2130706433:9".split(' ')
        {
            assert_eq!(list.check(&endpoint(allowed)), Ok(()), "{allowed}");
        }
        let refused = "example.test:443 badexample.test:443 a.example.test.evil.test:443 \
                       one.test:80 a.one.test:443 [::1]:81 127.0.0.2:9 localhost:9";
        for refused in refused.split(' ') {
            assert!(list.check(&endpoint(refused)).is_err(), "{refused}");
        }
    }

    #[test]
    fn a_wildcard_needs_a_domain() {
        for text in ["*", "*example.test", "*.*.test", "*.0.0.1", "*:443"] {
            assert_eq!(text.parse::<Rule>(), Err(BadHost::Wildcard), "{text}");
        }
    }

    #[test]
    fn an_internal_address_must_be_listed_for_that_port() {
        let list = list("a.test 10.0.0.1:443");
        let [public, listed, mapped, other] =
            ["192.0.2.1", "10.0.0.1", "::ffff:10.0.0.1", "169.254.0.1"].map(|a| a.parse().unwrap());
        let usable = list.usable(&endpoint("a.test:443"), &[other, public, mapped]);
        assert_eq!(usable, Ok(vec![public, listed]));
        let refusal = list.usable(&endpoint("a.test:80"), &[listed]).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "a.test:80 resolves to the private address 10.0.0.1, which is not allowed; \
             --allow-host 10.0.0.1:80 allows it"
        );
    }
}
