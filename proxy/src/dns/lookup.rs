//! One name's look-up, through the search domains and the name servers. It never blocks.

use super::Resolver;
use super::exchange::{Exchange, Protocol};
use super::message::Answer;
use mio::{Registry, Token};
use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Instant;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum NotFound {
    #[error("the name has no address")]
    NoAddress,
    #[error("no name server gave an answer")]
    NoAnswer,
}

pub struct Lookup {
    /// The name as it was given.
    name: String,
    /// The names still to try. The first is being asked for.
    candidates: VecDeque<String>,
    /// How many exchanges about that name have failed.
    failures: usize,
    /// Whether a server said that it had failed, as against saying nothing.
    heard_back: bool,
    exchange: Option<Exchange>,
    why_not: NotFound,
}

impl Lookup {
    pub fn new(resolver: &Resolver, name: &str) -> Self {
        Self {
            name: name.into(),
            candidates: resolver.candidates(name).into(),
            failures: 0,
            heard_back: false,
            exchange: None,
            why_not: NotFound::NoAddress,
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.exchange.as_ref().map(|exchange| exchange.deadline)
    }

    /// The addresses, once there are any. Until then, call again at `token`'s event or the deadline.
    pub fn advance(
        &mut self,
        resolver: &Resolver,
        registry: &Registry,
        token: Token,
    ) -> Result<Option<Vec<IpAddr>>, NotFound> {
        loop {
            let mut protocol = if resolver.tcp_only {
                Protocol::Tcp
            } else {
                Protocol::Udp
            };
            if let Some(mut exchange) = self.exchange.take() {
                if !exchange.is_over() {
                    self.exchange = Some(exchange);
                    return Ok(None);
                }
                let was_udp = exchange.protocol() == Protocol::Udp;
                match exchange.into_answer() {
                    Some(Answer::Addresses(found)) if !found.is_empty() => return Ok(Some(found)),
                    Some(Answer::Addresses(_)) => self.next_candidate(),
                    Some(Answer::Truncated) if was_udp => protocol = Protocol::Tcp,
                    failure => self.next_server(resolver, failure.is_some()),
                }
            }
            let name = self.candidates.front().ok_or(self.why_not)?;
            let server = resolver.servers[self.failures % resolver.servers.len()].address();
            match Exchange::begin(name, server, protocol, resolver.timeout, registry, token) {
                Ok(exchange) => self.exchange = Some(exchange),
                Err(_) => self.next_server(resolver, false),
            }
        }
    }

    fn next_server(&mut self, resolver: &Resolver, heard_back: bool) {
        self.failures += 1;
        self.heard_back |= heard_back;
        if self.failures < resolver.servers.len() * resolver.attempts {
            return;
        }
        self.why_not = NotFound::NoAnswer;
        // As in glibc, a failure costs one search domain, and silence costs them all.
        let end_search = !self.heard_back && self.candidates.front() != Some(&self.name);
        self.next_candidate();
        if end_search {
            self.candidates.retain(|candidate| *candidate == self.name);
        }
    }

    fn next_candidate(&mut self) {
        self.candidates.pop_front();
        (self.failures, self.heard_back) = (0, false);
    }
}
