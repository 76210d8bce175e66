//! What the event loop sleeps on. Any source joins by registering an fd with an event of its own.

use crate::lifeline::Receiver;
use crate::sys;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use rustix::fd::{AsFd, AsRawFd, BorrowedFd};
use std::io;
use std::time::{Duration, Instant};

/// Streams are numbered 0 for stdout and 1 for stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Child,
    Lifeline,
    LaunchReport,
    Output(usize),
    Room(usize),
    ReaderClosed(usize),
    TeeRoom,
    /// There is input for the job, or room for it.
    Input,
}

/// More than this are reported by the next wait.
const EVENTS_AT_ONCE: usize = 16;

/// A look that is this far off may be a millisecond late.
const DISTANT: Duration = Duration::from_millis(9);

struct Registration {
    ready: Event,
    /// In place of `ready`, once the fd can't be written any more.
    closed: Option<Event>,
}

/// Events are edge-triggered. Closing an fd ends its registration.
pub struct Registry {
    poll: Poll,
    events: Events,
    /// Indexed by token.
    registrations: Vec<Registration>,
}

impl Registry {
    /// One that reports SIGCHLD and the lifeline.
    pub fn new(lifeline: &Receiver) -> io::Result<Self> {
        let mut registry = Self {
            poll: Poll::new()?,
            events: Events::with_capacity(EVENTS_AT_ONCE),
            registrations: vec![Registration {
                ready: Event::Child,
                closed: None,
            }],
        };
        sys::signal::wake_on_child(Waker::new(registry.poll.registry(), Token(0))?)?;
        registry.on_readable(lifeline.as_fd(), Event::Lifeline)?;
        Ok(registry)
    }

    pub fn on_readable(&mut self, fd: BorrowedFd<'_>, ready: Event) -> io::Result<()> {
        self.register(
            fd,
            Interest::READABLE,
            Registration {
                ready,
                closed: None,
            },
        )
    }

    pub fn on_writable(
        &mut self,
        fd: BorrowedFd<'_>,
        ready: Event,
        closed: Event,
    ) -> io::Result<()> {
        self.register(
            fd,
            Interest::WRITABLE,
            Registration {
                ready,
                closed: Some(closed),
            },
        )
    }

    fn register(
        &mut self,
        fd: BorrowedFd<'_>,
        interest: Interest,
        registration: Registration,
    ) -> io::Result<()> {
        let token = Token(self.registrations.len());
        self.registrations.push(registration);
        let registry = self.poll.registry();
        match registry.register(&mut SourceFd(&fd.as_raw_fd()), token, interest) {
            // epoll refuses files and /dev/null, which never make anyone wait.
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(()),
            other => other,
        }
    }

    /// Sleeps until something happens, or until `deadline` or a `routine` look is due. It may return early.
    ///
    /// epoll counts whole milliseconds and oversleeps by a thousandth, so we aim short of a deadline and
    /// sleep off the last fraction. That takes a second wake-up, so a distant look may be late instead.
    pub fn wait(
        &mut self,
        deadline: Option<Instant>,
        routine: Option<Instant>,
    ) -> io::Result<Vec<Event>> {
        let now = Instant::now();
        let (distant, near) = match routine.map(|time| time - now) {
            Some(left) if left >= DISTANT => (Some(left), None),
            near => (None, near),
        };
        let left = deadline
            .map(|time| time - now)
            .into_iter()
            .chain(near)
            .min();
        let short = left.map(|left| Duration::from_millis((left - left / 512).as_millis() as u64));
        // mio rounds up.
        let timeout = short.into_iter().chain(distant).min();
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                return Ok(vec![Event::Child]);
            }
            Ok(()) if self.events.is_empty() && timeout == Some(Duration::ZERO) => {
                sys::clock::sleep_until_signal(left.unwrap_or_default())
            }
            other => other?,
        }
        let translate = |event: &mio::event::Event| {
            let Registration { ready, closed } = self.registrations[event.token().0];
            closed.filter(|_| event.is_write_closed()).unwrap_or(ready)
        };
        Ok(self.events.iter().map(translate).collect())
    }
}
