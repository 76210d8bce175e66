//! Keeps a job on loopback without a network namespace, by making its sockets for it.
//!
//! Landlock denies the job every TCP `connect`. The broker makes each socket, ties it to loopback,
//! gives it to the job and keeps a copy. It connects that copy to its own copy of the address, so
//! nothing that the job changes after the check has any effect. Where the broker lets a call
//! proceed, Landlock and the tie hold the rule, and a check here only gives the better error.

use super::address::{Destinations, check_source, read_address};
use super::copies::{Copies, HeldSocket, Waiter};
use super::fds::FdBudget;
use super::seen::{Event, Seen};
use crate::broker::{Caller, Handler};
use crate::sys::interface::tie_to_loopback;
use crate::sys::notify::{Answer, Listener, Notification};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, OwnedFd, RawFd};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::{Errno, Result};
use rustix::net::sockopt::{Timeout, socket_timeout};
use rustix::net::{
    AddressFamily, Shutdown, SocketFlags, SocketType, connect, getpeername, getsockname, shutdown,
    socket_with,
};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

/// The bits of `socket`'s second argument that are not flags.
const SOCKET_TYPE_MASK: u32 = 0xf;

pub struct Sockets {
    destinations: Destinations,
    fds: FdBudget,
    copies: Copies,
    seen: Arc<Seen>,
}

impl Handler for Sockets {
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool {
        let answer = match i64::from(call.data.nr) {
            libc::SYS_socket => self.create(listener, call).map(|()| None),
            libc::SYS_connect => self.connect(listener, call),
            libc::SYS_bind => self.bind(call).map(Some),
            libc::SYS_listen => self.listen(call).map(Some),
            _ => return false,
        };
        if let Some(answer) = answer.unwrap_or_else(|errno| Some(Answer::Return(Err(errno)))) {
            listener.answer(call.id, answer);
        }
        true
    }

    fn is_busy(&self) -> bool {
        self.copies.needs_watching()
    }

    fn catch_up(&mut self, listener: &Listener) {
        self.copies.release_closed();
        for inode in self.copies.connecting() {
            self.follow_up(listener, inode);
        }
    }
}

impl Sockets {
    pub(super) fn new(destinations: Destinations, fds: FdBudget, seen: Arc<Seen>) -> Self {
        Self {
            destinations,
            fds,
            copies: Copies::new(fds.for_broker()),
            seen,
        }
    }

    /// The filter sends only TCP and UDP here. On success the call has its answer.
    fn create(&mut self, listener: &Listener, call: &Notification) -> Result<()> {
        self.fds.claim();
        let caller = Caller(call.pid);
        let [family, kind, ..] = call.data.args.map(|argument| argument as u32);
        let flags = SocketFlags::from_bits(kind & !SOCKET_TYPE_MASK).ok_or(Errno::INVAL)?;
        let kind = SocketType::from_raw(kind & SOCKET_TYPE_MASK);
        let family = AddressFamily::from_raw(family as _);
        let socket =
            caller.on_behalf(|| socket_with(family, kind, flags | SocketFlags::CLOEXEC, None))?;
        tie_to_loopback(socket.as_fd())?;
        let give = |socket: &OwnedFd| {
            listener.answer_with_fd(
                call.id,
                socket.as_fd(),
                flags.contains(SocketFlags::CLOEXEC),
            )
        };
        if kind == SocketType::DGRAM {
            self.seen.note(Event::MadeDatagramSocket);
            // A datagram can name its own way out, past the tie. So the socket serves only for the
            // ioctls that list interfaces, and each send fails. ENOTCONN does not undo the shutdown.
            return match shutdown(&socket, Shutdown::Write) {
                Ok(()) | Err(Errno::NOTCONN) => give(&socket).map(drop),
                Err(errno) => Err(errno),
            };
        }
        if !caller.is_readable() {
            // Its calls can't be followed, and a copy would go on listening after its `close`.
            return give(&socket).map(drop);
        }
        self.copies.make_room()?;
        let inode = fstat(&socket)?.st_ino;
        let fd = give(&socket)?;
        self.copies
            .insert(inode, HeldSocket::new(socket, (caller, fd)));
        Ok(())
    }

    /// `None` if the answer has to wait for the handshake.
    fn connect(&mut self, listener: &Listener, call: &Notification) -> Result<Option<Answer>> {
        let (caller, fd) = place(call);
        let target = caller
            .socket(fd)
            .and_then(|inode| Ok((inode, read_address(call)?)));
        let (inode, address) = match target {
            Ok((inode, Some(address))) if listener.is_waiting(call.id) => (inode, address),
            other => {
                if other == Err(Errno::ACCESS) {
                    self.seen.note(Event::Unreadable);
                }
                return Ok(Some(Answer::Proceed));
            }
        };
        if self.copies.was_connected(inode) {
            return Err(Errno::ISCONN);
        }
        let checked = self.destinations.check(address);
        let Some(copy) = self.copies.get(inode) else {
            return checked.map(|_| Some(Answer::Proceed));
        };
        (copy.watched, copy.place) = (true, (caller, fd));
        let destination = checked.inspect_err(|_| self.seen.note_refused(address))?;
        let attempt = || connect_now(&copy.socket, destination);
        let (result, blocking) = if self.destinations.is_proxy(destination) {
            self.seen
                .vouch_for(attempt, || getsockname(&copy.socket).ok()?.try_into().ok())?
        } else {
            attempt()?
        };
        match result {
            Err(Errno::INPROGRESS | Errno::ALREADY) => {
                copy.destination = Some(destination);
                if blocking && copy.waiter.is_none() {
                    let patience = socket_timeout(&copy.socket, Timeout::Send)?;
                    let deadline =
                        patience.and_then(|patience| Instant::now().checked_add(patience));
                    copy.waiter = Some(Waiter {
                        id: call.id,
                        deadline,
                    });
                    self.follow_up(listener, inode);
                    return Ok(None);
                }
                self.follow_up(listener, inode);
            }
            Ok(()) => self.copies.release_connected(inode),
            Err(_) => {}
        }
        Ok(Some(Answer::Return(result)))
    }

    /// Sees whether a handshake is over. On loopback it is at once, unless the server's queue is full.
    fn follow_up(&mut self, listener: &Listener, inode: u64) {
        let Some(copy) = self.copies.get(inode) else {
            return;
        };
        let mut writable = [PollFd::new(&copy.socket, PollFlags::OUT)];
        if poll(&mut writable, Some(&Timespec::default())) != Ok(1) {
            let late = |waiter: &mut Waiter| {
                waiter
                    .deadline
                    .is_some_and(|deadline| deadline <= Instant::now())
            };
            if let Some(waiter) = copy.waiter.take_if(late) {
                listener.answer(waiter.id, Answer::Return(Err(Errno::INPROGRESS)));
            }
            return;
        }
        // A second `connect` collects the outcome. A job that does not block collects it itself.
        let outcome =
            copy.waiter
                .take()
                .zip(copy.destination.take())
                .map(|(waiter, destination)| {
                    (
                        waiter,
                        connect_now(&copy.socket, destination).and_then(|(result, _)| result),
                    )
                });
        // Before the answer, so that the job's `close` is the last one and ends the connection.
        if getpeername(&copy.socket).is_ok() {
            self.copies.release_connected(inode);
        }
        if let Some((waiter, result)) = outcome {
            listener.answer(waiter.id, Answer::Return(result));
        }
    }

    fn bind(&mut self, call: &Notification) -> Result<Answer> {
        if let Ok(Some(address)) = read_address(call) {
            check_source(address)?;
            // A program may have found this port by binding it and closing the socket again.
            self.copies.release_closed();
            let (caller, fd) = place(call);
            if let Some(copy) = caller
                .socket(fd)
                .ok()
                .and_then(|inode| self.copies.get(inode))
            {
                (copy.watched, copy.bound, copy.place) = (true, true, (caller, fd));
                if !self.destinations.loopback {
                    self.seen.note(Event::Served);
                }
            }
        }
        Ok(Answer::Proceed)
    }

    fn listen(&mut self, call: &Notification) -> Result<Answer> {
        let (caller, fd) = place(call);
        match caller.socket(fd) {
            // Landlock denies `bind` then, but does not see the one that `listen` implies.
            Ok(inode) if !self.destinations.loopback && self.copies.get(inode).is_some() => {
                self.seen.note(Event::Served);
                return Err(Errno::ACCESS);
            }
            Ok(inode) => self.copies.release(inode),
            Err(_) => {}
        }
        Ok(Answer::Proceed)
    }
}

/// The caller, and the fd that is its call's first argument.
fn place(call: &Notification) -> (Caller, RawFd) {
    (Caller(call.pid), call.data.args[0] as RawFd)
}

/// Connects without waiting, and also returns whether the job has the socket in blocking mode.
fn connect_now(socket: &OwnedFd, destination: SocketAddr) -> Result<(Result<()>, bool)> {
    let flags = fcntl_getfl(socket)?;
    if flags.contains(OFlags::NONBLOCK) {
        return Ok((connect(socket, &destination), false));
    }
    fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    let result = connect(socket, &destination);
    fcntl_setfl(socket, flags)?;
    Ok((result, true))
}
