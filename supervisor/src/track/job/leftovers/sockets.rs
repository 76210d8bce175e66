//! Tells a server's sockets from a client's.

use crate::track::procfs::read_whole;
use rustix::fd::OwnedFd;
use rustix::net::sockopt::{socket_acceptconn, socket_domain};
use rustix::net::{AddressFamily, getpeername};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Socket {
    /// It listens on a TCP port.
    Port,
    /// It listens on a UNIX address.
    Path,
    /// One over the network.
    Connection,
    Other,
}

pub fn identify(socket: &OwnedFd) -> Socket {
    let is_network = matches!(
        socket_domain(socket),
        Ok(AddressFamily::INET | AddressFamily::INET6)
    );
    match (socket_acceptconn(socket) == Ok(true), is_network) {
        (true, true) => Socket::Port,
        (true, false) => Socket::Path,
        (false, true) if getpeername(socket).is_ok() => Socket::Connection,
        (false, _) => Socket::Other,
    }
}

/// The sockets of a network namespace by inode, for where we can't get at the socket itself.
pub struct SocketTable(BTreeMap<u64, Socket>);

impl SocketTable {
    /// `process` is a folder in /proc. The columns are described in proc_net(5).
    pub fn read(process: &OwnedFd) -> Self {
        const TCP_LISTEN: &str = "0A";
        const UNIX_ACCEPTS: &str = "00010000";
        let mut table = BTreeMap::new();
        for name in ["net/tcp", "net/tcp6", "net/unix"] {
            let text = read_whole(process, name).unwrap_or_default();
            for line in String::from_utf8_lossy(&text).lines() {
                let columns: Vec<_> = line.split_whitespace().collect();
                let (inode, socket) = match (name, columns.get(3)) {
                    ("net/unix", Some(&UNIX_ACCEPTS)) => (columns.get(6), Socket::Path),
                    ("net/unix", _) => continue,
                    (_, Some(&TCP_LISTEN)) => (columns.get(9), Socket::Port),
                    _ => (columns.get(9), Socket::Connection),
                };
                if let Some(Ok(inode)) = inode.map(|digits| digits.parse()) {
                    table.insert(inode, socket);
                }
            }
        }
        Self(table)
    }

    pub fn identify(&self, inode: u64) -> Socket {
        self.0.get(&inode).copied().unwrap_or(Socket::Other)
    }
}
