//! The broker: a thread of the keeper that answers the calls which the job's seccomp filter holds.
//!
//! A process can have only one listener, so each kind of call has its [`Handler`] here.

mod caller;
mod metadata;
mod opens;
mod processes;
mod reservations;
mod shared_memory;
mod terminals;

pub use caller::Caller;
pub use metadata::{Metadata, served_calls, unserved_calls};
pub use opens::Opens;
pub use processes::{OwnProcesses, PRIORITY, SCHEDULING};
pub use reservations::Fallocate;
pub use shared_memory::SharedMemory;
pub use terminals::Terminals;

use crate::error::{Context, Error, reason};
use crate::log::BestEffort;
use crate::sys::notify::{self, Answer, Listener, Notification};
use crate::thread::{self, Thread};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fd::OwnedFd;
use rustix::io::{Errno, IoSliceMut};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType,
    recvmsg, socketpair,
};
use rustix::process::Pid;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How often a handler is reminded of work that it has put off.
const TICK: Duration = Duration::from_millis(20);

/// None of its methods may block, since all of the job's calls wait behind it.
pub trait Handler: Send {
    /// Returns whether the call is one of this handler's, which then owes it an answer.
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool;

    /// Whether it has put work off.
    fn is_busy(&self) -> bool {
        false
    }

    fn catch_up(&mut self, _listener: &Listener) {}
}

/// Why this host can have no broker.
#[derive(Debug, thiserror::Error)]
pub enum NoListener {
    #[error("there is no /proc to read the job's calls from")]
    NoProc,
    #[error("kernel.yama.ptrace_scope forbids reading the job's calls")]
    Yama,
    #[error("the one seccomp listener that a process can have is taken, as by an outer supervisor")]
    Taken,
    #[error("a seccomp listener was refused ({})", reason(*.0))]
    Refused(Errno),
    #[error(transparent)]
    Thread(#[from] Error),
}

/// Gathers handlers, on a thread that is known to be able to run them.
pub struct Broker {
    thread: Thread,
    handlers: Vec<Box<dyn Handler>>,
}

impl Broker {
    pub fn new() -> Result<Self, NoListener> {
        if !crate::track::proc_is_usable() {
            return Err(NoListener::NoProc);
        }
        let scope =
            std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let may_trace = || {
            capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE))
        };
        if scope.trim() == "3" || scope.trim() == "2" && !may_trace() {
            return Err(NoListener::Yama);
        }
        let thread = Thread::start("curfew-broker")?;
        match notify::probe().unwrap_or_else(|| thread.call(notify::try_on_this_thread)) {
            Ok(()) => Ok(Self {
                thread,
                handlers: Vec::new(),
            }),
            Err(Errno::BUSY) => Err(NoListener::Taken),
            Err(errno) => Err(NoListener::Refused(errno)),
        }
    }

    pub fn thread_id(&self) -> Pid {
        self.thread.id()
    }

    pub fn add(&mut self, handler: impl Handler + 'static) {
        self.handlers.push(Box::new(handler));
    }

    /// Returns the socket to which the launcher is to send the listener. What the broker does for the
    /// job, it does with no more than the job's `capabilities`.
    pub fn start(self, capabilities: u64) -> Result<OwnedFd, Error> {
        let Self {
            thread,
            mut handlers,
            ..
        } = self;
        let (ours, launchers) = socketpair(
            AddressFamily::UNIX,
            SocketType::STREAM,
            SocketFlags::CLOEXEC,
            None,
        )
        .cannot("make a socket pair")?;
        thread.finish_with(move || {
            let Some(listener) = receive_listener(ours).map(Rc::new) else {
                return;
            };
            if let Err(errno) = keep_only(capabilities) {
                thread::note_failure(reason(errno));
                handlers.clear();
            }
            let after_panic = listener.clone();
            thread::on_panic(move || answer_calls(&after_panic, &mut []));
            answer_calls(&listener, &mut handlers);
        });
        Ok(launchers)
    }
}

/// Drops this thread's other capabilities, but for those that it takes to look into the job.
fn keep_only(jobs: u64) -> rustix::io::Result<()> {
    let own = CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::SYS_PTRACE
        | CapabilitySet::SYS_NICE;
    let (mut sets, kept) = (
        capabilities(None)?,
        CapabilitySet::from_bits_retain(jobs) | own,
    );
    sets.effective &= kept;
    sets.permitted &= kept;
    set_capabilities(None, sets)
}

fn receive_listener(channel: OwnedFd) -> Option<Listener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(
        channel,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )
    .ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next().map(Listener::new),
        _ => None,
    }
}

/// Returns only when the job is gone: once the listener is closed, the job could install its own.
fn answer_calls(listener: &Listener, handlers: &mut [Box<dyn Handler>]) {
    let mut last_tick = Instant::now();
    loop {
        let busy = handlers.iter().any(|handler| handler.is_busy());
        let timeout = if busy { TICK.try_into().ok() } else { None };
        let mut watched = [PollFd::new(listener, PollFlags::IN)];
        poll(&mut watched, timeout.as_ref()).or_log("wait for the job's calls");
        let events = watched[0].revents();
        if events.contains(PollFlags::IN) {
            if let Ok(call) = listener.receive()
                && !handlers
                    .iter_mut()
                    .any(|handler| handler.take(listener, &call))
            {
                listener.answer(call.id, Answer::Return(Err(Errno::NOSYS)));
            }
        } else if events.contains(PollFlags::HUP) {
            return;
        }
        if busy && last_tick.elapsed() >= TICK {
            handlers
                .iter_mut()
                .for_each(|handler| handler.catch_up(listener));
            last_tick = Instant::now();
        }
    }
}
