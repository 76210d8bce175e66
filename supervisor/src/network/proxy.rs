//! Starts the proxy on its thread.

use super::fds::FdBudget;
use super::{Observer, ProxySettings, Rules, forwards};
use crate::error::{Context, Error, reason};
use crate::thread::{self, Thread};
use curfew_proxy::{Allowlist, ClientLoopback, Router, Server};
use mio::net::TcpStream;
use rustix::process::Pid;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

/// The connections that may wait for the proxy to accept them.
const BACKLOG: i32 = 4096;

/// Listens in the calling thread's network, and connects onward in that of `thread`. Returns the
/// ids of the threads too.
pub fn start(
    thread: Thread,
    rules: &Rules,
    fds: FdBudget,
    observer: &mut Observer,
) -> Result<(ProxySettings, Vec<Pid>), Error> {
    let broker = observer.broker.clone();
    let in_namespace = broker.is_none();
    let allowlist = Allowlist(rules.hosts.clone());
    let mut threads = vec![thread.id()];

    let client_loopback = match (rules.loopback, in_namespace) {
        (false, _) => ClientLoopback::None,
        (true, false) => ClientLoopback::Shared,
        (true, true) => {
            // Only a thread in the job's network can make a socket there.
            let inside = Thread::start("curfew-loopback")?;
            threads.push(inside.id());
            ClientLoopback::Separate(Box::new(move |address| {
                inside.call(move || TcpStream::connect(address))
            }))
        }
    };
    let to_forward = if in_namespace {
        allowlist.on_loopback()
    } else {
        Vec::new()
    };
    // Before the proxy's own port is chosen, which could otherwise be one of these.
    let forwards = forwards::open(&to_forward, &thread, fds.for_proxy() / 4);
    let router = Router::new(allowlist, rules.upstreams.clone(), client_loopback);
    observer.refused_requests = router.refusals.clone();
    observer.untunnelled_https = router.untunnelled_https.clone();

    let (address, server) = listen((Ipv4Addr::LOCALHOST, 0).into())
        .and_then(|listener| {
            let address = listener.local_addr()?;
            Ok((
                address,
                Server::new(listener, forwards, router, fds.for_proxy())?,
            ))
        })
        .cannot("start the proxy for --allow-host on 127.0.0.1")?;
    thread.finish_with(move || {
        let breaker = server.breaker();
        thread::on_panic(move || breaker.trip());
        let Err(error) = server.run(|client| {
            // On the host's loopback, only the connections that the broker made are the job's.
            let is_job = broker.as_ref().is_none_or(|seen| seen.admits(client));
            if is_job {
                fds.claim();
            }
            is_job
        });
        thread::note_failure(reason(error));
    });
    let settings = ProxySettings {
        address,
        hosts: rules.hosts.clone(),
        // Only the proxy leads to a port that the host opens later, and that no rule names.
        loopback_is_direct: rules.loopback && to_forward.iter().all(|rule| rule.port.is_some()),
    };
    Ok((settings, threads))
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    rustix::net::listen(&listener, BACKLOG)?;
    Ok(listener)
}
