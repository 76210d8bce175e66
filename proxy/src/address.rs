//! Which addresses lead into this machine or its own network, and not to the internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The kind of an internal address, in words. `None` for a public one.
pub fn internal_kind(address: IpAddr) -> Option<&'static str> {
    match address.to_canonical() {
        IpAddr::V4(address) => of_ipv4(address),
        IpAddr::V6(address) => of_ipv6(address),
    }
}

fn of_ipv4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        // Linux takes a connection to 0.0.0.0 for one to loopback.
        [0 | 127, ..] => Some("loopback"),
        // 100.64/10 is for carriers' NAT, and also holds overlay networks and metadata services.
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some("private"),
        [169, 254, ..] => Some("link-local"),
        // 198.18/15 is for benchmarks, and VPN clients and clusters use it as a private range.
        [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => Some("reserved"),
        _ => None,
    }
}

fn of_ipv6(address: Ipv6Addr) -> Option<&'static str> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some("loopback"),
        // The IPv4-compatible, NAT64 and 6to4 forms lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => of_ipv4((u32::from(high) << 16 | u32::from(low)).into()),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] | [0x64, 0xff9b, 1, ..] => Some("private"),
        [0xfe80..=0xfebf, ..] => Some("link-local"),
        // Teredo, which can lead to any IPv4 address; benchmarks; identifiers of overlay networks.
        [0x2001, 0 | 0x10..=0x2f, ..] | [0x2001, 2, 0, ..] => Some("reserved"),
        [0x2000..=0x3fff, ..] => None,
        _ => Some("reserved"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_range_ends_where_it_should() {
        for (kind, addresses) in [
            (
                Some("loopback"),
                "127.255.0.1 0.0.0.0 :: ::1 ::ffff:127.0.0.1",
            ),
            (
                Some("private"),
                "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 \
                 fc00::1 fdff::1 fec0::1 64:ff9b::10.0.0.1 2002:c0a8:101::1 ::10.0.0.1",
            ),
            (Some("link-local"), "169.254.0.1 fe80::1 febf::1"),
            (
                Some("reserved"),
                "224.0.0.1 255.255.255.255 192.0.0.1 198.18.0.0 198.19.255.255 ff02::1 2001::1 \
                 2001:2::1 2001:20::1 64:ff9b::198.18.0.1",
            ),
            (
                None,
                "172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 192.0.2.1 2001:db8::1 \
                 64:ff9b::192.0.2.1 198.17.255.255 198.20.0.0 2001:200::1",
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(internal_kind(address.parse().unwrap()), kind, "{address}");
            }
        }
    }
}
