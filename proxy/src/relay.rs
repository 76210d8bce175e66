//! A connection that stands: its two directions, and how it ends.
//!
//! Each side sees what it would see without a proxy: the other's data, and then its clean end or
//! its reset.

use crate::buffers::Buffers;
use crate::connection::Next;
use crate::flow::{End, Expect, Flow};
use crate::request::Kind;
use crate::response::{Failure, SWITCHING_PROTOCOLS, TUNNEL_OPEN};
use crate::route::Route;
use crate::socket::Socket;
use std::time::{Duration, Instant};

/// How long nothing may happen once the client has closed.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a side that writes to a dead peer may leave that peer's last data unread. It may be
/// blocked in the write, which only the reset ends.
const LAST_DATA_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Relay {
    server: Socket,
    description: String,
    is_tunnel: bool,
    outgoing: Flow,
    incoming: Flow,
    /// When the connection is given up, unless something happens first.
    deadline: Option<Instant>,
}

impl Relay {
    pub fn new(route: &Route, server: Socket) -> Self {
        let request = &route.request;
        let head = match &route.upstream {
            Some(upstream) => request.for_proxy(&upstream.credentials),
            None => request.for_origin(),
        };
        let (from_client, greeting, from_server) = match &request.kind {
            Kind::Plain(plain) => (
                plain.length.map_or(Expect::ChunkSize, Expect::Body),
                &[][..],
                Expect::ResponseHead,
            ),
            // Until the other proxy has opened the tunnel, it would take the client's bytes for requests.
            Kind::Tunnel if route.upstream.is_some() => {
                (Expect::Paused, &[][..], Expect::TunnelAnswer)
            }
            Kind::Tunnel => (Expect::Anything, TUNNEL_OPEN, Expect::Anything),
            Kind::Forwarded => (Expect::Anything, &[][..], Expect::Anything),
        };
        let mut outgoing = Flow::new(head, from_client);
        if matches!(&request.kind, Kind::Plain(plain) if plain.upgrades) {
            outgoing.after_body = Expect::Paused;
        }
        Self {
            server,
            description: route.describe(),
            is_tunnel: request.kind == Kind::Tunnel,
            outgoing,
            incoming: Flow::new(greeting.into(), from_server),
            deadline: None,
        }
    }

    pub fn advance(&mut self, client: &Socket, buffers: &mut Buffers) -> Result<Next, Failure> {
        let receiving = self
            .incoming
            .run(&self.server, client, buffers)
            .map_err(|why| Failure::unreachable(&self.description, why))?;
        let Ok(mut sending) = self.outgoing.run(client, &self.server, buffers) else {
            return Ok(self.reset(client));
        };
        let is_answered = self.incoming.status.is_some() || self.incoming.end().is_some();
        if self.outgoing.expect == Expect::Paused && is_answered {
            self.outgoing.expect = match self.incoming.status {
                Some(status) if self.is_tunnel || status == SWITCHING_PROTOCOLS => Expect::Anything,
                _ => Expect::Nothing,
            };
            sending = true;
        }
        // A server may answer and close before it has read the request. Its answer still counts.
        let patience = match (self.outgoing.end(), self.incoming.end()) {
            (Some(End::Clean), Some(End::Clean)) => return Ok(Next::Close),
            (Some(End::Reset), _) | (_, Some(End::Reset)) | (Some(_), Some(_)) => {
                return Ok(self.reset(client));
            }
            _ if sending || receiving => {
                self.deadline = None;
                return Ok(Next::AnotherTurn);
            }
            (Some(End::Undeliverable), _) | (_, Some(End::Undeliverable)) => LAST_DATA_TIMEOUT,
            (Some(End::Clean), _) => HALF_CLOSED_TIMEOUT,
            (None, _) => return Ok(Next::Wait(None)),
        };
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return Ok(self.reset(client));
        }
        self.deadline = Some(now + patience);
        Ok(Next::Wait(self.deadline))
    }

    fn reset(&self, client: &Socket) -> Next {
        self.server.reset_on_close();
        client.reset_on_close();
        Next::Close
    }
}
