//! Brings the listed ports of the host's loopback into the job's network namespace.
//!
//! Go and Java never ask a proxy for loopback, nor does a database client. So the proxy listens on
//! each such port in the job's network, and passes its connections on to the host's.

use super::proxy::listen;
use crate::log::debug;
use crate::thread::Thread;
use curfew_proxy::{Endpoint, Forward, LoopbackRule};
use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

/// The state of a listening socket in /proc/net/tcp.
const LISTENING: &str = "0A";

/// Listens in the calling thread's network, on `limit` ports at most. A rule for every port takes
/// those on which a server listens now, in the network of `outside`.
pub fn open(rules: &[LoopbackRule], outside: &Thread, limit: usize) -> Vec<Forward> {
    let servers = if rules.iter().any(|rule| rule.port.is_none()) {
        outside.call(listening)
    } else {
        Vec::new()
    };
    let named = rules.iter().filter_map(|rule| Some((rule, rule.port?)));
    let found = rules
        .iter()
        .filter(|rule| rule.port.is_none())
        .flat_map(|rule| {
            let reaches =
                |server: &&SocketAddr| server.ip() == rule.address || server.ip().is_unspecified();
            servers
                .iter()
                .filter(reaches)
                .map(move |server| (rule, server.port()))
        });
    let mut taken = BTreeSet::new();
    let mut forwards = Vec::new();
    for (rule, port) in named.chain(found) {
        let address = SocketAddr::new(rule.address, port);
        if forwards.len() == limit || !taken.insert(address) {
            continue;
        }
        let target = Endpoint {
            host: rule.host.clone(),
            port,
        };
        match listen(address) {
            Ok(listener) => forwards.push(Forward { listener, target }),
            // A host may have no IPv6. The port can still be reached by asking the proxy.
            Err(cause) => debug!("cannot forward {address}: {cause}"),
        }
    }
    forwards
}

/// The addresses of the TCP servers in the calling thread's network.
fn listening() -> Vec<SocketAddr> {
    let read = |name| std::fs::read_to_string(format!("/proc/thread-self/net/{name}"));
    let tables = ["tcp", "tcp6"].map(|name| read(name).unwrap_or_default());
    let lines = tables.iter().flat_map(|table| table.lines());
    lines.filter_map(parse_listener).collect()
}

/// An address is in hex, as words of 32 bits in the machine's byte order.
fn parse_listener(line: &str) -> Option<SocketAddr> {
    let [_, local, _, LISTENING, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (hex, port) = local.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..hex.len()).step_by(8) {
        let word = u32::from_str_radix(hex.get(start..start + 8)?, 16).ok()?;
        bytes.extend(word.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(octets) => IpAddr::from(octets),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listening_sockets_are_found() {
        for (line, expected) in [
            ("  sl  local_address rem_address   st tx_queue", None),
            (
                "   0: 0100007F:1F40 00000000:0000 0A 0:0",
                Some("127.0.0.1:8000"),
            ),
            ("   1: 0100007F:1F40 0100007F:9000 01 0:0", None),
            (
                "   2: 00000000000000000000000001000000:0050 0:0 0A 0:0",
                Some("[::1]:80"),
            ),
            (
                "   3: 0000000000000000FFFF00000100007F:0050 0:0 0A 0:0",
                Some("127.0.0.1:80"),
            ),
        ] {
            assert_eq!(
                parse_listener(line),
                expected.map(|text| text.parse().unwrap())
            );
        }
    }
}
