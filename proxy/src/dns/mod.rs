//! Resolves names from /etc/hosts and by DNS. glibc's resolver would block, and would load shared
//! libraries that a static binary can't count on.

mod exchange;
mod lookup;
pub mod message;

pub(crate) use lookup::Lookup;

use crate::host::{Host, LOCALHOST};
use rustix::net::netdevice::name_to_index;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

const DNS_PORT: u16 = 53;
const MAX_SERVERS: usize = 3;

#[derive(Debug)]
pub struct Resolver {
    hosts: Vec<(Host, IpAddr)>,
    servers: Vec<NameServer>,
    search: Vec<String>,
    /// A name with fewer dots is tried with the search domains first.
    ndots: usize,
    timeout: Duration,
    attempts: usize,
    tcp_only: bool,
}

#[derive(Debug)]
struct NameServer {
    ip: IpAddr,
    /// The name or number of the interface, for a link-local address.
    zone: Option<String>,
}

impl Resolver {
    /// From the files, variables and host name that glibc goes by.
    pub(crate) fn of_this_host(wanted: impl Fn(&Host, IpAddr) -> bool) -> Self {
        let [hosts, file] = ["/etc/hosts", "/etc/resolv.conf"].map(|path| {
            let bytes = std::fs::read(path).unwrap_or_default();
            String::from_utf8_lossy(&bytes).replace('\u{feff}', "")
        });
        let system = rustix::system::uname();
        let host_name = system.nodename().to_string_lossy();
        let domain = host_name.split_once('.').map_or("", |(_, domain)| domain);
        // A later line overrides an earlier one.
        let mut lines = format!("search {domain}\n{file}");
        for (variable, keyword) in [("LOCALDOMAIN", "search"), ("RES_OPTIONS", "options")] {
            if let Ok(value) = std::env::var(variable) {
                lines += &format!("\n{keyword} {value}");
            }
        }
        Self::parse(&hosts, &lines, wanted)
    }

    /// Takes the text of /etc/hosts and /etc/resolv.conf, and keeps only the `wanted` hosts.
    pub fn parse(hosts: &str, resolv_conf: &str, wanted: impl Fn(&Host, IpAddr) -> bool) -> Self {
        let mut resolver = Self {
            hosts: Vec::new(),
            servers: Vec::new(),
            search: Vec::new(),
            ndots: 1,
            timeout: Duration::from_secs(5),
            attempts: 2,
            tcp_only: false,
        };
        for (address, names) in entries(hosts) {
            let Ok(address) = address.parse() else {
                continue;
            };
            let names = names.filter_map(|name| Host::parse(name).ok());
            let entries = names.filter(|name| wanted(name, address));
            resolver.hosts.extend(entries.map(|name| (name, address)));
        }
        for (keyword, mut values) in entries(resolv_conf) {
            match keyword {
                "nameserver" => resolver
                    .servers
                    .extend(values.next().and_then(NameServer::parse)),
                "search" | "domain" => resolver.search = values.map(String::from).collect(),
                "options" => values.for_each(|option| resolver.set_option(option)),
                _ => {}
            }
        }
        resolver.servers.truncate(MAX_SERVERS);
        if resolver.servers.is_empty() {
            let ip = Ipv4Addr::LOCALHOST.into();
            resolver.servers.push(NameServer { ip, zone: None });
        }
        resolver
    }

    /// The ceilings are those of resolv.conf(5).
    fn set_option(&mut self, option: &str) {
        let (name, value) = option.split_once(':').unwrap_or((option, ""));
        match (name, value.parse::<usize>()) {
            ("timeout", Ok(seconds)) => {
                self.timeout = Duration::from_secs(seconds.clamp(1, 30) as u64);
            }
            ("attempts", Ok(count)) => self.attempts = count.clamp(1, 5),
            ("ndots", Ok(count)) => self.ndots = count.min(15),
            ("use-vc", _) => self.tcp_only = true,
            _ => {}
        }
    }

    /// The addresses that are known without asking a name server.
    pub(crate) fn known(&self, host: &Host) -> Vec<IpAddr> {
        let entries = self.hosts.iter().filter(|(name, _)| name == host);
        let listed = entries.map(|&(_, address)| address);
        match host {
            Host::Address(address) => vec![*address],
            Host::Name(_) => {
                let mut listed: Vec<_> = listed.collect();
                // Many hosts files give `localhost` only one of its two addresses.
                if host.is_localhost() && listed.iter().all(|address| LOCALHOST.contains(address)) {
                    listed = LOCALHOST.into();
                }
                listed
            }
        }
    }

    /// The names to ask for, in order.
    pub fn candidates(&self, name: &str) -> Vec<String> {
        if let Some(absolute) = name.strip_suffix('.') {
            return vec![absolute.into()];
        }
        // The empty domain stands for the name as it is.
        let mut domains: Vec<_> = self
            .search
            .iter()
            .map(|domain| domain.trim_matches('.'))
            .collect();
        let first = name.matches('.').count() >= self.ndots;
        domains.insert(if first { 0 } else { domains.len() }, "");
        let mut names = Vec::new();
        for domain in domains {
            if let Ok(Host::Name(completed)) = Host::parse(&format!("{name}.{domain}"))
                && !names.contains(&completed)
            {
                names.push(completed);
            }
        }
        names
    }
}

impl NameServer {
    fn parse(text: &str) -> Option<Self> {
        let (ip, zone) = match text.split_once('%') {
            Some((ip, zone)) => (ip, Some(zone.into())),
            None => (text, None),
        };
        match Host::parse(ip) {
            Ok(Host::Address(ip)) => Some(Self { ip, zone }),
            _ => None,
        }
    }

    /// Interfaces are those of the calling thread's network. As in glibc, an unknown one is ignored.
    fn address(&self) -> SocketAddr {
        let mut address = SocketAddr::new(self.ip, DNS_PORT);
        if let (SocketAddr::V6(address), Some(zone)) = (&mut address, &self.zone) {
            let named = UnixDatagram::unbound()
                .ok()
                .and_then(|socket| name_to_index(socket, zone).ok());
            address.set_scope_id(named.or(zone.parse().ok()).unwrap_or(0));
        }
        address
    }
}

/// The first word and the further words of each line, without comments.
fn entries(text: &str) -> impl Iterator<Item = (&str, std::str::SplitWhitespace<'_>)> {
    text.lines().filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        Some((words.next()?, words))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_file_comes_first() {
        let hosts = "# none\r\n192.0.2.1\tA.test b.test # c.test\r\n2001:db8::1 a.test\nbad d.test";
        let resolver = Resolver::parse(hosts, "", |_, _| true);
        let known = |name| format!("{:?}", resolver.known(&Host::parse(name).unwrap()));
        assert_eq!(known("a.test"), "[192.0.2.1, 2001:db8::1]");
        assert_eq!([known("c.test"), known("d.test")], ["[]", "[]"]);
        assert_eq!(known("x.localhost"), "[127.0.0.1, ::1]");
    }

    #[test]
    fn resolv_conf_gives_servers_and_patience() {
        let text = "nameserver fe80::1%lo ; x\nnameserver bad\nnameserver fe80::2%77\nnameserver 127.1\n\
                    nameserver ::1\noptions timeout:1 attempts:999";
        let resolver = Resolver::parse("", text, |_, _| true);
        let servers: Vec<_> = resolver.servers.iter().map(NameServer::address).collect();
        assert_eq!(
            format!("{servers:?}"),
            "[[fe80::1%1]:53, [fe80::2%77]:53, 127.0.0.1:53]"
        );
        assert_eq!((resolver.timeout.as_secs(), resolver.attempts), (1, 5));
    }

    #[test]
    fn dots_decide_the_order_of_the_search() {
        for (line, name, expected) in [
            ("", "a", "a.one a.two a"),
            ("", "a.b", "a.b a.b.one a.b.two"),
            ("", "a.", "a"),
            ("options ndots:2", "a.b", "a.b.one a.b.two a.b"),
            ("options ndots:2", "a.b.c", "a.b.c a.b.c.one a.b.c.two"),
            ("options ndots:999", "a.b.", "a.b"),
            ("options ndots:0", "a", "a a.one a.two"),
            ("search . one", "a", "a a.one"),
        ] {
            let resolver = Resolver::parse("", &format!("search one two.\n{line}"), |_, _| true);
            assert_eq!(resolver.candidates(name).join(" "), expected, "{line}");
        }
    }
}
