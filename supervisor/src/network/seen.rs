//! What the broker has seen, for the proxy's thread and for the result.

use super::address::canonical;
use curfew_proxy::Record;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Twice the longest queue of connections that the proxy's listener has.
const MAX_CLIENTS: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// A process called `connect` whose memory could not be read.
    Unreadable,
    /// The job called `bind` or `listen`, and has no loopback.
    Served,
    MadeDatagramSocket,
}

#[derive(Default)]
pub struct Seen {
    /// The job's ends of the connections that the proxy has yet to accept.
    clients: Mutex<VecDeque<SocketAddr>>,
    pub refused: Record<SocketAddr>,
    pub events: Record<Event>,
}

impl Seen {
    fn clients(&self) -> MutexGuard<'_, VecDeque<SocketAddr>> {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Connects to the proxy and notes the connection's `source`, before the proxy can ask for it.
    pub fn vouch_for<T>(
        &self,
        connect: impl FnOnce() -> T,
        source: impl FnOnce() -> Option<SocketAddr>,
    ) -> T {
        let mut clients = self.clients();
        let result = connect();
        if let Some(source) = source()
            .map(canonical)
            .filter(|source| !clients.contains(source))
        {
            clients.truncate(MAX_CLIENTS - 1);
            clients.push_front(source);
        }
        result
    }

    /// Whether a client of the proxy is the job. On the host's loopback, anyone can connect.
    pub fn admits(&self, client: SocketAddr) -> bool {
        let mut clients = self.clients();
        let index = clients.iter().rposition(|&known| known == client);
        index.and_then(|index| clients.remove(index)).is_some()
    }

    pub fn note_refused(&self, address: SocketAddr) {
        self.refused.add(canonical(address));
    }

    pub fn note(&self, event: Event) {
        self.events.add(event);
    }
}
