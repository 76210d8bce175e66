//! A connection's socket, which tells a clean end from a reset.

use mio::net::TcpStream;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::AsFd;
use rustix::net::connect_unspec;
use socket2::SockRef;
use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

pub struct Socket {
    stream: Arc<TcpStream>,
    broken: Cell<bool>,
}

impl Socket {
    pub fn new(stream: TcpStream, breaker: &Breaker) -> Self {
        Self {
            stream: breaker.watch(stream),
            broken: Cell::new(false),
        }
    }

    pub fn stream(&self) -> &TcpStream {
        &self.stream
    }

    /// Call it with each error of this socket. The kernel reports a reset only once, perhaps to a
    /// write, and later reads then find what looks like a clean end.
    pub fn note(&self, error: &io::Error) {
        // EPIPE, as a first error, means that the peer had ended its data cleanly before the reset.
        if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::BrokenPipe) {
            self.broken.set(true);
        }
    }

    /// Whether the peer's data was cut off.
    pub fn is_broken(&self) -> bool {
        self.broken.get()
    }

    /// Whether all that was written has been sent. If not, an event comes when it has.
    pub fn is_flushed(&self) -> bool {
        // With this mark, a socket is writable only while it has nothing left to send.
        let marked = SockRef::from(self.stream()).set_tcp_notsent_lowat(1);
        let mut writable = [PollFd::new(self.stream(), PollFlags::OUT)];
        marked.is_err() || poll(&mut writable, Some(&Timespec::default())) != Ok(0)
    }

    /// Makes closing it send a reset, and drop what is still unsent.
    pub fn reset_on_close(&self) {
        // Every TCP socket takes this option.
        _ = SockRef::from(self.stream()).set_linger(Some(Duration::ZERO));
    }
}

type Watched = Weak<dyn AsFd + Send + Sync>;

/// Cuts all of a server's sockets without its help, as after a panic on its thread.
#[derive(Clone, Default)]
pub struct Breaker(Arc<Mutex<Vec<Watched>>>);

impl Breaker {
    pub(crate) fn watch<T: AsFd + Send + Sync + 'static>(&self, socket: T) -> Arc<T> {
        let socket = Arc::new(socket);
        let mut watched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watched.retain(|socket| socket.strong_count() > 0);
        watched.push(Arc::<T>::downgrade(&socket));
        socket
    }

    /// Resets every connection, and stops listening. The fds stay open, since they have owners.
    pub fn trip(&self) {
        let watched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for socket in watched.iter().filter_map(Weak::upgrade) {
            // One socket that can't be cut is no reason to spare the others.
            _ = connect_unspec(socket.as_fd());
        }
    }
}
