//! Decides whether a request may go on, and where to.

use crate::allowlist::{Allowlist, Refusal};
use crate::dns::Resolver;
use crate::host::{Endpoint, Host};
use crate::record::Record;
use crate::request::{Kind, Request};
use crate::response::Failure;
use crate::upstream::{Upstream, Upstreams};
use mio::net::TcpStream;
use std::io;
use std::net::{IpAddr, SocketAddr};

/// Begins a connection, and does not wait for it.
pub type Connect = Box<dyn Fn(SocketAddr) -> io::Result<TcpStream> + Send>;

/// The loopback that the clients can reach without the proxy. Not every client can be told to go
/// there directly, so the proxy serves it too.
pub enum ClientLoopback {
    None,
    /// The proxy's own.
    Shared,
    /// That of another network namespace.
    Separate(Connect),
}

pub struct Router {
    allowlist: Allowlist,
    upstreams: Upstreams,
    client_loopback: ClientLoopback,
    pub(crate) resolver: Resolver,
    pub refusals: Record<Refusal>,
    /// The targets of requests for `https://` URLs that came without CONNECT, and were turned away.
    pub untunnelled_https: Record<Endpoint>,
}

/// A request that is allowed so far, and the proxy that it goes through, if any.
pub struct Route {
    pub request: Request,
    pub upstream: Option<Upstream>,
}

#[derive(Clone, Copy)]
pub enum Destination {
    /// In the proxy's own network.
    Outside(SocketAddr),
    ClientLoopback(SocketAddr),
}

impl Route {
    fn next_hop(&self) -> &Endpoint {
        self.upstream
            .as_ref()
            .map_or(&self.request.target, |upstream| &upstream.endpoint)
    }

    /// The next hop's name, with its trailing dot if it was given one.
    pub fn name_to_resolve(&self) -> String {
        let is_absolute = self
            .upstream
            .as_ref()
            .map_or(self.request.is_absolute, |upstream| upstream.is_absolute);
        format!(
            "{}{}",
            self.next_hop().host,
            if is_absolute { "." } else { "" }
        )
    }

    /// The next hop, for a message.
    pub fn describe(&self) -> String {
        match &self.upstream {
            None => self.request.target.to_string(),
            Some(upstream) => format!(
                "{} through the proxy {}",
                self.request.target, upstream.endpoint
            ),
        }
    }
}

impl Router {
    /// Reads /etc/hosts and /etc/resolv.conf now, so that a client can't redirect a name by editing them.
    pub fn new(
        allowlist: Allowlist,
        upstreams: Upstreams,
        client_loopback: ClientLoopback,
    ) -> Self {
        let has_loopback = !matches!(client_loopback, ClientLoopback::None);
        let wanted = |host: &Host, address: IpAddr| {
            allowlist.0.iter().any(|rule| rule.names(host))
                || upstreams.hosts().any(|proxy| proxy == host)
                || has_loopback && address.is_loopback()
        };
        Self {
            resolver: Resolver::of_this_host(wanted),
            allowlist,
            upstreams,
            client_loopback,
            refusals: Record::default(),
            untunnelled_https: Record::default(),
        }
    }

    /// The route, and where to connect unless a name server must be asked first.
    pub(crate) fn route(
        &self,
        request: Request,
    ) -> Result<(Route, Option<Vec<Destination>>), Failure> {
        let target = &request.target;
        let known = self.resolver.known(&target.host);
        let own = self.on_client_loopback(&request, &known);
        // Another proxy resolves the name itself, so only what is known here can be judged.
        let usable = match self.allowlist.check(target) {
            Ok(()) if known.is_empty() => Ok(Vec::new()),
            Ok(()) => self.allowlist.usable(target, &known),
            Err(refusal) => Err(refusal),
        };
        let usable = match usable {
            Err(refusal) if own.is_empty() => return Err(self.refuse(refusal)),
            other => other.unwrap_or_default(),
        };
        // To another proxy, loopback would mean its own machine.
        let upstream = if own.is_empty() && !usable.iter().any(IpAddr::is_loopback) {
            self.upstreams.for_request(&request).cloned()
        } else {
            None
        };
        if upstream.is_none() && request.needs_tls() {
            self.untunnelled_https.add(target.clone());
            return Err(Failure::no_tls(target));
        }
        let destinations = match &upstream {
            Some(Upstream { endpoint, .. }) => {
                outside(self.resolver.known(&endpoint.host), endpoint.port)
            }
            None => [outside(usable, target.port), own].concat(),
        };
        let route = Route { request, upstream };
        Ok((route, (!destinations.is_empty()).then_some(destinations)))
    }

    /// Where to connect, given the addresses that a name server gave for the next hop.
    pub(crate) fn destinations(
        &self,
        route: &Route,
        addresses: Vec<IpAddr>,
    ) -> Result<Vec<Destination>, Failure> {
        let addresses = match route.upstream {
            Some(_) => addresses,
            None => self
                .allowlist
                .usable(&route.request.target, &addresses)
                .map_err(|refusal| self.refuse(refusal))?,
        };
        Ok(outside(addresses, route.next_hop().port))
    }

    pub(crate) fn connect(&self, destination: Destination) -> io::Result<TcpStream> {
        match (destination, &self.client_loopback) {
            (Destination::ClientLoopback(address), ClientLoopback::Separate(connect)) => {
                connect(address)
            }
            (Destination::ClientLoopback(address) | Destination::Outside(address), _) => {
                TcpStream::connect(address)
            }
        }
    }

    fn on_client_loopback(&self, request: &Request, known: &[IpAddr]) -> Vec<Destination> {
        // A forwarded port is on that loopback itself, and would lead back to itself.
        if matches!(self.client_loopback, ClientLoopback::None) || request.kind == Kind::Forwarded {
            return Vec::new();
        }
        known
            .iter()
            .filter(|address| address.is_loopback() || address.is_unspecified())
            .map(|&address| Destination::ClientLoopback((address, request.target.port).into()))
            .collect()
    }

    fn refuse(&self, refusal: Refusal) -> Failure {
        self.refusals
            .add_unless(refusal.clone(), |known| known.target == refusal.target);
        refusal.into()
    }
}

/// IPv4 is first, as a broken IPv6 is common.
fn outside(mut addresses: Vec<IpAddr>, port: u16) -> Vec<Destination> {
    addresses.sort_by_key(IpAddr::is_ipv6);
    let with_port = |address| Destination::Outside(SocketAddr::new(address, port));
    addresses.into_iter().map(with_port).collect()
}
