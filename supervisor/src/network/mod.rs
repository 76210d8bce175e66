//! The network rules, by one of two ways: a network namespace, or sockets that the broker makes.
//! Either way, `curfew_proxy` on a thread of the keeper is the only way out.

mod address;
mod copies;
mod fds;
pub mod filter;
mod forwards;
mod observed;
mod proxy;
mod seen;
mod sockets;
mod variables;

pub use observed::{Observed, Observer};
pub use sockets::Sockets;
pub use variables::{ProxySettings, proxy_variable_names};

use crate::error::{Context, Error};
use crate::settings::Network as Rules;
use crate::sys::interface::{bring_up_loopback, unshare_network};
use crate::thread::Thread;
use address::Destinations;
use curfew_proxy::Allowlist;
use fds::FdBudget;
use rustix::fd::AsFd;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::Pid;
use seen::Seen;
use std::sync::Arc;

pub struct Network {
    /// Present without a namespace. Nothing then holds the rules until the broker runs it, with
    /// [`filter::notify_broker`], and Landlock denies the job's own TCP connections.
    pub sockets: Option<Sockets>,
    /// The threads that were started.
    pub threads: Vec<Pid>,
    /// `None` if no host is listed.
    pub proxy: Option<ProxySettings>,
    pub observer: Observer,
}

pub enum StartError {
    NoNamespace(Errno),
    Failed(Error),
}

impl From<Error> for StartError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Sets up the job's network. With `in_namespace`, the calling thread moves into a new one, which its
/// children inherit.
pub fn start(rules: &Rules, in_namespace: bool) -> Result<Network, StartError> {
    // A thread stays in the network that it was started in, so this one comes before the namespace.
    let proxy_thread = rules
        .has_proxy()
        .then(|| Thread::start("curfew-proxy"))
        .transpose()?;
    let seen = if in_namespace {
        unshare_network().map_err(StartError::NoNamespace)?;
        set_up_namespace()?;
        None
    } else {
        Some(Arc::<Seen>::default())
    };
    let fds = FdBudget::new();
    let mut observer = Observer::of_broker(seen.clone());
    let started = proxy_thread.map(|thread| proxy::start(thread, rules, fds, &mut observer));
    let (proxy, threads) = started.transpose()?.unzip();
    let sockets = seen.map(|seen| {
        let destinations = Destinations {
            loopback: rules.loopback,
            listed: Allowlist(rules.hosts.clone()).on_loopback(),
            proxy: proxy.as_ref().map(|proxy| proxy.address),
        };
        Sockets::new(destinations, fds, seen)
    });
    Ok(Network {
        sockets,
        threads: threads.unwrap_or_default(),
        proxy,
        observer,
    })
}

fn set_up_namespace() -> Result<(), Error> {
    socket_with(
        AddressFamily::INET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )
    .and_then(|socket| bring_up_loopback(socket.as_fd()))
    .cannot("bring up the job's loopback interface")
}
