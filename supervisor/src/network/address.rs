//! The addresses in a job's calls, and which of them it may use.

use crate::broker::Caller;
use crate::sys::notify::Notification;
use curfew_proxy::LoopbackRule;
use rustix::io::{Errno, Result};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

/// The sizes of `sockaddr_in`, and of `sockaddr_in6` without its scope, which is optional.
const IPV4_SIZE: usize = 16;
const IPV6_SIZE: usize = 24;

/// What the job may connect to.
pub struct Destinations {
    /// All of loopback.
    pub loopback: bool,
    pub listed: Vec<LoopbackRule>,
    pub proxy: Option<SocketAddr>,
}

impl Destinations {
    /// Where a connection to `address` goes. The errors are those of an empty network namespace.
    pub fn check(&self, mut address: SocketAddr) -> Result<SocketAddr> {
        // The kernel would take the socket's own address for an unspecified one.
        if address.ip().to_canonical().is_unspecified() {
            address.set_ip(match address.ip() {
                IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
                IpAddr::V6(_) => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
            });
        }
        match address.ip().to_canonical().is_loopback() {
            true if self.loopback || self.is_proxy(address) || self.lists(address) => Ok(address),
            true => Err(Errno::CONNREFUSED),
            false => Err(Errno::NETUNREACH),
        }
    }

    pub fn is_proxy(&self, address: SocketAddr) -> bool {
        self.proxy == Some(canonical(address))
    }

    fn lists(&self, address: SocketAddr) -> bool {
        self.listed.iter().any(|rule| {
            rule.address == address.ip().to_canonical()
                && rule.port.is_none_or(|port| port == address.port())
        })
    }
}

/// Whether the job may bind to `address`.
pub fn check_source(address: SocketAddr) -> Result<()> {
    let ip = address.ip().to_canonical();
    if ip.is_loopback() || ip.is_unspecified() {
        Ok(())
    } else {
        Err(Errno::ADDRNOTAVAIL)
    }
}

/// Java reaches IPv4 addresses through IPv6 sockets, in their mapped form.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// The address of a `connect` or `bind`. `None` if it is of another family than IP's.
pub fn read_address(call: &Notification) -> Result<Option<SocketAddr>> {
    let [_, pointer, size, ..] = call.data.args;
    let bytes = &mut [0; IPV6_SIZE][..IPV6_SIZE.min(size as u32 as usize)];
    Caller(call.pid).read(pointer, bytes)?;
    Ok(parse(bytes))
}

fn parse(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match (i32::from(u16::from_ne_bytes(*family)), bytes.len()) {
        (libc::AF_INET, IPV4_SIZE..) => IpAddr::from(*rest.first_chunk::<4>()?),
        (libc::AF_INET6, IPV6_SIZE) => IpAddr::from(*rest.last_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(ip, u16::from_be_bytes(*port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_a_listed_port_or_the_proxy_is_a_destination() {
        let proxy = "127.0.0.1:3128".parse().ok();
        let hosts = ["localhost:80", "127.0.0.9", "192.0.2.1"].map(|rule| rule.parse().unwrap());
        for (loopback, address, expected) in [
            (true, "127.9.9.9:1", Ok("127.9.9.9:1")),
            (true, "0.0.0.0:1", Ok("127.0.0.1:1")),
            (true, "[::]:1", Ok("[::1]:1")),
            (true, "[::ffff:0.0.0.0]:1", Ok("[::ffff:127.0.0.1]:1")),
            (true, "192.0.2.1:3128", Err(Errno::NETUNREACH)),
            (true, "[::ffff:192.0.2.1]:1", Err(Errno::NETUNREACH)),
            (true, "[::127.0.0.1]:1", Err(Errno::NETUNREACH)),
            (
                false,
                "[::ffff:127.0.0.1]:3128",
                Ok("[::ffff:127.0.0.1]:3128"),
            ),
            (false, "[::1]:80", Ok("[::1]:80")),
            (false, "[::ffff:127.0.0.9]:1", Ok("[::ffff:127.0.0.9]:1")),
            (false, "127.0.0.2:80", Err(Errno::CONNREFUSED)),
            (false, "127.0.0.2:3128", Err(Errno::CONNREFUSED)),
            (false, "127.0.0.1:1", Err(Errno::CONNREFUSED)),
        ] {
            let listed = curfew_proxy::Allowlist(hosts.to_vec()).on_loopback();
            let destination = Destinations {
                loopback,
                listed,
                proxy,
            }
            .check(address.parse().unwrap());
            assert_eq!(
                destination,
                expected.map(|text| text.parse().unwrap()),
                "{address}"
            );
        }
    }
}
