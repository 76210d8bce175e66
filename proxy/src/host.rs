//! Host names and addresses, each reduced to one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub const LOCALHOST: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// In lower case, without a trailing dot.
    Name(String),
    /// An IPv4 address is never held in its IPv6 form.
    Address(IpAddr),
}

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHost {
    #[error("the host is empty")]
    Empty,
    #[error("give the host alone, with no scheme, user, path or /prefix")]
    Url,
    #[error("give one host at a time")]
    Several,
    #[error("write an international name in its xn-- form")]
    NotAscii,
    #[error("a * can only stand before a name, as in *.example.org")]
    Wildcard,
    #[error("a name is up to 253 letters, digits, - and _, in labels of 1 to 63")]
    Name,
    #[error("it is not a valid IP address")]
    Address,
    #[error("a port is a number from 1 to 65535")]
    Port,
}

impl Host {
    pub fn parse(text: &str) -> Result<Self, BadHost> {
        if text.contains(['[', ':']) {
            let bracketed = text.strip_prefix('[').and_then(|t| t.strip_suffix(']'));
            let address = bracketed.unwrap_or(text).parse::<Ipv6Addr>();
            let address = address.map_err(|_| BadHost::Address)?;
            return Ok(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            (1..=MAX_LABEL).contains(&label.len()) && label.bytes().all(allowed)
        };
        if name.is_empty() {
            Err(BadHost::Empty)
        } else if !name.is_ascii() {
            Err(BadHost::NotAscii)
        } else if name.contains('*') {
            Err(BadHost::Wildcard)
        } else if name.len() > MAX_NAME || !name.split('.').all(is_label) {
            Err(BadHost::Name)
        } else if name.rsplit('.').next().is_some_and(is_numeric) {
            let address = parse_ipv4(&name).ok_or(BadHost::Address)?;
            Ok(Self::Address(address.into()))
        } else {
            Ok(Self::Name(name))
        }
    }

    /// Parses `HOST` or `HOST:PORT`. An IPv6 address needs brackets only before a port.
    pub fn parse_with_port(text: &str) -> Result<(Self, Option<u16>), BadHost> {
        if text.contains(['/', '@']) {
            return Err(BadHost::Url);
        }
        if text.contains([',', ' ']) {
            return Err(BadHost::Several);
        }
        match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                let digits = port.bytes().all(|byte| byte.is_ascii_digit());
                let port = port.parse().ok().filter(|&port| digits && port != 0);
                Ok((Self::parse(host)?, Some(port.ok_or(BadHost::Port)?)))
            }
            _ => Ok((Self::parse(text)?, None)),
        }
    }

    /// Whether `text`, the `HOST[:PORT]` that this was parsed from, ends the name with a dot. No
    /// search domain is added to such a name.
    pub(crate) fn is_absolute_in(&self, text: &str) -> bool {
        let host = text.split_once(':').map_or(text, |(host, _)| host);
        matches!(self, Self::Name(_)) && host.ends_with('.')
    }

    /// Whether this is one of the names that RFC 6761 keeps for loopback.
    pub(crate) fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name == "localhost") || self.is_below("localhost")
    }

    /// Whether this is a name that ends in a dot and `domain`.
    pub(crate) fn is_below(&self, domain: &str) -> bool {
        matches!(self, Self::Name(name) if name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')))
    }
}

fn is_numeric(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

/// Takes what `inet_aton` does: one to four numbers in decimal, octal or hex, the last of which
/// fills the remaining bytes. So `127.1`, `0x7f000001` and `0177.0.0.1` are one address.
fn parse_ipv4(text: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let numbers = text.split('.').map(number).collect::<Option<Vec<_>>>()?;
    let (last, leading) = numbers.split_last().filter(|_| numbers.len() <= 4)?;
    let mut octets = last.to_be_bytes();
    for (octet, &number) in octets.iter_mut().zip(leading) {
        *octet = u8::try_from(number).ok().filter(|_| *octet == 0)?;
    }
    Some(octets.into())
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => out.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(out, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(out, "[{address}]"),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_reduced_to_one() {
        for (plain, spellings) in [
            ("example.test", "Example.TEST example.test."),
            ("0xample.test", "0Xample.test"),
            ("[::1]", "::1 [0:0:0:0:0:0:0:1] [::0001]"),
            (
                "127.0.0.1",
                "127.1 127.0.1 2130706433 0x7F000001 0177.0.0.01 0x7f.1 127.0.0.1. \
                 [::ffff:127.0.0.1] ::FFFF:7f00:1",
            ),
        ] {
            for spelling in spellings.split(' ') {
                let (host, port) = Host::parse_with_port(spelling).unwrap();
                assert_eq!((host.to_string().as_str(), port), (plain, None));
            }
        }
    }

    #[test]
    fn mistakes_are_named() {
        let long = format!("{}.test", "a".repeat(64));
        for (text, mistake) in [
            ("", BadHost::Empty),
            (":80", BadHost::Empty),
            ("https://example.test", BadHost::Url),
            ("me@example.test", BadHost::Url),
            ("10.0.0.0/8", BadHost::Url),
            ("a.test,b.test", BadHost::Several),
            ("bücher.test", BadHost::NotAscii),
            ("a.*.test", BadHost::Wildcard),
            ("a..test", BadHost::Name),
            ("a.test..", BadHost::Name),
            ("a%2e.test", BadHost::Name),
            (&long, BadHost::Name),
            ("1.2.3.256", BadHost::Address),
            ("1.2.3.4.5", BadHost::Address),
            ("1.2.3.09", BadHost::Address),
            ("example.1", BadHost::Address),
            ("[127.0.0.1]", BadHost::Address),
            ("[fe80::1%eth0]", BadHost::Address),
            ("a.test:", BadHost::Port),
            ("a.test:0", BadHost::Port),
            ("a.test:+80", BadHost::Port),
            ("[::1]:65536", BadHost::Port),
        ] {
            assert_eq!(Host::parse_with_port(text), Err(mistake), "{text}");
        }
    }
}
