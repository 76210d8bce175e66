//! One client's connection, from its request to its close.

use crate::buffers::Buffers;
use crate::dialer::Dialer;
use crate::dns::Lookup;
use crate::flow::{Expect, Flow, Stop};
use crate::host::Endpoint;
use crate::relay::Relay;
use crate::request::{Kind, Request};
use crate::response::Failure;
use crate::route::{Route, Router};
use crate::socket::{Breaker, Socket};
use mio::{Interest, Registry, Token};
use std::io::ErrorKind;
use std::net::Shutdown;
use std::time::{Duration, Instant};

const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client gets to read a failure. Closing with its bytes unread would send a reset instead.
const LINGER: Duration = Duration::from_secs(5);

pub const BOTH_WAYS: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub struct Context<'a> {
    pub router: &'a Router,
    pub buffers: &'a mut Buffers,
    pub breaker: &'a Breaker,
    pub registry: &'a Registry,
    /// For all of this connection's sockets.
    pub token: Token,
}

/// What a connection needs after its turn.
pub enum Next {
    /// An event on one of its sockets, or this deadline.
    Wait(Option<Instant>),
    AnotherTurn,
    Close,
}

pub struct Connection {
    client: Socket,
    /// The client of a forwarded port knows of no proxy, and would take an answer for the server's.
    speaks_http: bool,
    stage: Stage,
}

enum Stage {
    Reading { partial: Vec<u8>, deadline: Instant },
    Routing(Request),
    Resolving(Route, Lookup),
    Connecting(Route, Dialer),
    Relaying(Relay),
    Failing { answer: Flow, deadline: Instant },
}

impl Connection {
    /// With `forward_to`, the client sends no request.
    pub fn new(client: Socket, forward_to: Option<Endpoint>) -> Self {
        Self {
            client,
            speaks_http: forward_to.is_none(),
            stage: match forward_to {
                Some(target) => Stage::Routing(Request {
                    target,
                    is_absolute: false,
                    kind: Kind::Forwarded,
                }),
                None => Stage::Reading {
                    partial: Vec::new(),
                    deadline: Instant::now() + HEAD_TIMEOUT,
                },
            },
        }
    }

    /// Does what can be done without waiting.
    pub fn advance(mut self, context: &mut Context<'_>) -> (Self, Next) {
        let next;
        (self.stage, next) = step(&self.client, self.stage, context).unwrap_or_else(|failure| {
            let failing = Stage::Failing {
                answer: Flow::new(failure.to_bytes(), Expect::Nothing),
                deadline: Instant::now() + LINGER,
            };
            if self.speaks_http {
                return (failing, Next::AnotherTurn);
            }
            self.client.reset_on_close();
            (failing, Next::Close)
        });
        (self, next)
    }
}

fn step(
    client: &Socket,
    mut stage: Stage,
    context: &mut Context<'_>,
) -> Result<(Stage, Next), Failure> {
    let router = context.router;
    let following = match stage {
        Stage::Reading {
            ref mut partial,
            deadline,
        } => {
            let parse = |bytes: &[u8]| {
                Ok(match Request::parse(bytes) {
                    Ok(parsed) => parsed.map(|(request, size)| (Ok(request), size)),
                    Err(mistake) => Some((Err(mistake), 0)),
                })
            };
            match context.buffers.take(client, partial, parse) {
                Ok(request) => Stage::Routing(request?),
                Err(Stop::Source(error)) if error.kind() == ErrorKind::WouldBlock => {
                    if Instant::now() >= deadline {
                        return Err(Failure::too_slow());
                    }
                    return Ok((stage, Next::Wait(Some(deadline))));
                }
                Err(_) => return Ok((stage, Next::Close)),
            }
        }
        Stage::Routing(request) => match router.route(request)? {
            (route, Some(destinations)) => Stage::Connecting(route, Dialer::new(destinations)),
            (route, None) => {
                let lookup = Lookup::new(&router.resolver, &route.name_to_resolve());
                Stage::Resolving(route, lookup)
            }
        },
        Stage::Resolving(route, mut lookup) => {
            let found = lookup.advance(&router.resolver, context.registry, context.token);
            let Some(addresses) =
                found.map_err(|why| Failure::unreachable(route.describe(), why))?
            else {
                let next = Next::Wait(lookup.deadline());
                return Ok((Stage::Resolving(route, lookup), next));
            };
            let destinations = router.destinations(&route, addresses)?;
            Stage::Connecting(route, Dialer::new(destinations))
        }
        Stage::Connecting(route, mut dialer) => {
            let connected = dialer.advance(context);
            let Some(server) =
                connected.map_err(|why| Failure::unreachable(route.describe(), why))?
            else {
                let next = Next::Wait(dialer.deadline());
                return Ok((Stage::Connecting(route, dialer), next));
            };
            Stage::Relaying(Relay::new(&route, server))
        }
        Stage::Relaying(ref mut relay) => {
            let next = relay.advance(client, context.buffers)?;
            return Ok((stage, next));
        }
        Stage::Failing {
            ref mut answer,
            deadline,
        } => {
            let busy = answer.run(client, client, context.buffers) == Ok(true);
            let is_gone =
                !answer.has_text_to_write() && client.stream().shutdown(Shutdown::Write).is_err();
            let next = if is_gone || answer.end().is_some() || Instant::now() >= deadline {
                Next::Close
            } else if busy {
                Next::AnotherTurn
            } else {
                Next::Wait(Some(deadline))
            };
            return Ok((stage, next));
        }
    };
    Ok((following, Next::AnotherTurn))
}
