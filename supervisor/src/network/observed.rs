//! What the job was refused, as plain data.

use super::seen::{Event, Seen};
use curfew_proxy::{Endpoint, Record, Refusal};
use std::net::SocketAddr;
use std::sync::Arc;

/// Each list has its first 256 entries, each once. In a network namespace the kernel refuses
/// connections unseen, so only the proxy's two lists are filled.
#[derive(Debug, Default)]
pub struct Observed {
    /// The requests that the proxy refused.
    pub refused_requests: Vec<Refusal>,
    /// Allowed hosts for which the proxy got an `https://` URL without CONNECT, which it can't serve.
    pub untunnelled_https: Vec<Endpoint>,
    /// The TCP connections that the broker refused.
    pub refused_connections: Vec<SocketAddr>,
    /// The job called `bind` or `listen`, and has no loopback.
    pub tried_to_serve: bool,
    /// The job made a UDP socket, on which each send fails.
    pub made_datagram_socket: bool,
    /// A process that is not dumpable called `connect`, so the broker could not connect it.
    pub unreadable_caller: bool,
}

pub struct Observer {
    pub(super) refused_requests: Record<Refusal>,
    pub(super) untunnelled_https: Record<Endpoint>,
    /// `None` in a network namespace.
    pub(super) broker: Option<Arc<Seen>>,
}

impl Observer {
    pub(super) fn of_broker(broker: Option<Arc<Seen>>) -> Self {
        Self {
            refused_requests: Record::default(),
            untunnelled_https: Record::default(),
            broker,
        }
    }

    /// It never waits for the proxy or the broker.
    pub fn observed(&self) -> Observed {
        let (refused_connections, events) = match &self.broker {
            Some(seen) => (seen.refused.list(), seen.events.list()),
            None => Default::default(),
        };
        Observed {
            refused_requests: self.refused_requests.list(),
            untunnelled_https: self.untunnelled_https.list(),
            refused_connections,
            tried_to_serve: events.contains(&Event::Served),
            made_datagram_socket: events.contains(&Event::MadeDatagramSocket),
            unreadable_caller: events.contains(&Event::Unreadable),
        }
    }
}
