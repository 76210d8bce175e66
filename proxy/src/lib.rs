//! An HTTP proxy that reaches only the hosts on a list. It knows nothing of jobs.
//!
//! One thread serves every connection and never blocks. A connection is read ([`Request`]), judged
//! ([`Allowlist`]), resolved, judged again by its addresses, and then relayed.

#![forbid(unsafe_code)]

mod address;
mod allowlist;
mod buffers;
mod connection;
mod dialer;
pub mod dns;
mod flow;
mod head;
mod host;
mod record;
mod relay;
mod request;
mod response;
mod route;
mod server;
mod socket;
mod upstream;

pub use allowlist::{Allowlist, LoopbackRule, Refusal, Rule};
pub use host::{BadHost, Endpoint, Host};
pub use record::Record;
pub use request::{BadRequest, Kind, Request};
pub use response::Response;
pub use route::{ClientLoopback, Router};
pub use server::{Forward, MAX_FDS, Server};
pub use socket::Breaker;
pub use upstream::{BadUpstream, Upstreams};
