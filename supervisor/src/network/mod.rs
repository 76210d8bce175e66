//! The network rules, by one of two ways: a network namespace, or sockets that the broker makes.
//! Either way, `curfew_proxy` on a thread of the keeper is the only way out.

mod address;
mod copies;
mod fds;
pub mod filter;
mod forwards;
pub mod hints;
mod observed;
mod proxy;
mod seen;
mod sockets;
mod variables;

pub use observed::{Observed, Observer};
pub use sockets::Sockets;
pub use variables::ProxySettings;

use crate::error::{Context, Error};
use crate::sys::interface::{bring_up_loopback, unshare_network};
use crate::thread::Thread;
use address::Destinations;
use curfew_proxy::{Allowlist, Rule, Upstreams};
use fds::FdBudget;
use rustix::fd::AsFd;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::Pid;
use seen::Seen;
use std::sync::Arc;

/// What a job may reach: loopback, some hosts, or both.
pub struct Rules {
    pub loopback: bool,
    pub hosts: Vec<Rule>,
    /// The caller's own proxies.
    pub upstreams: Upstreams,
}

/// What keeps the job from going round the proxy.
pub enum Backend {
    /// The thread that called [`start`] is in a new network namespace, which its children inherit.
    Namespace,
    /// Nothing holds the rules until the broker runs `sockets`, with [`filter::notify_broker`], and
    /// Landlock denies the job's own TCP connections.
    Broker {
        sockets: Sockets,
        /// Why there is no namespace, if one was tried.
        namespace_refused: Option<Errno>,
    },
}

pub struct Network {
    pub backend: Backend,
    /// The threads that were started.
    pub threads: Vec<Pid>,
    /// `None` if no host is listed.
    pub proxy: Option<ProxySettings>,
    pub observer: Observer,
}

/// Sets up the job's network. Call it on the thread that will start the job.
pub fn start(rules: &Rules, try_namespace: bool) -> Result<Network, Error> {
    // A thread stays in the network that it was started in, so this one comes before the namespace.
    let proxy_thread = if rules.hosts.is_empty() {
        None
    } else {
        Some(Thread::start("curfew-proxy")?)
    };
    let namespace = try_namespace.then(unshare_network);
    let seen = if namespace == Some(Ok(())) {
        set_up_namespace()?;
        None
    } else {
        Some(Arc::<Seen>::default())
    };
    let fds = FdBudget::new();
    let mut observer = Observer::of_broker(seen.clone());
    let (proxy, threads) = match proxy_thread {
        Some(thread) => {
            let (settings, threads) = proxy::start(thread, rules, fds, &mut observer)?;
            (Some(settings), threads)
        }
        None => (None, Vec::new()),
    };
    let backend = match seen {
        None => Backend::Namespace,
        Some(seen) => {
            let destinations = Destinations {
                loopback: rules.loopback,
                listed: Allowlist(rules.hosts.clone()).on_loopback(),
                proxy: proxy.as_ref().map(|proxy| proxy.address),
            };
            Backend::Broker {
                sockets: Sockets::new(destinations, fds, seen),
                namespace_refused: namespace.and_then(Result::err),
            }
        }
    };
    Ok(Network {
        backend,
        threads,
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
