//! What the event loop sleeps on.

use crate::lifeline::Receiver;
use crate::output::Stream;
use crate::start::Controls;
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
    Controls,
    Output(usize),
    Room(usize),
    ReaderClosed(usize),
}

const CHILD: usize = 0;
const LIFELINE: usize = 1;
const CONTROLS: usize = 2;
const SOURCES: usize = 3;
const SINKS: usize = SOURCES + 2;
const TOKENS: usize = SINKS + 2;

pub struct Poller {
    poll: Poll,
    events: Events,
}

impl Poller {
    pub fn new(lifeline: &Receiver) -> io::Result<Self> {
        let poller = Self {
            poll: Poll::new()?,
            events: Events::with_capacity(TOKENS),
        };
        sys::signal::wake_on_child(Waker::new(poller.poll.registry(), Token(CHILD))?)?;
        poller.register(Some(lifeline.as_fd()), LIFELINE, Interest::READABLE)?;
        Ok(poller)
    }

    pub fn attend_controls(&self, controls: &Controls) -> io::Result<()> {
        self.register(controls.pipe(), CONTROLS, Interest::READABLE)
    }

    pub fn attend_streams(&self, streams: &[Stream; 2]) -> io::Result<()> {
        for (index, stream) in streams.iter().enumerate() {
            self.register(stream.source(), SOURCES + index, Interest::READABLE)?;
            match self.register(
                stream.source().and(stream.sink()),
                SINKS + index,
                Interest::WRITABLE,
            ) {
                // epoll refuses files and /dev/null, which never make a writer wait.
                Err(error) if error.raw_os_error() == Some(libc::EPERM) => {}
                other => other?,
            }
        }
        Ok(())
    }

    fn register(
        &self,
        fd: Option<BorrowedFd<'_>>,
        token: usize,
        interest: Interest,
    ) -> io::Result<()> {
        let register = |fd: BorrowedFd<'_>| {
            self.poll
                .registry()
                .register(&mut SourceFd(&fd.as_raw_fd()), Token(token), interest)
        };
        fd.map_or(Ok(()), register)
    }

    /// Sleeps until something happens, or until `deadline` at the latest. It may return early.
    pub fn wait(&mut self, deadline: Option<Instant>) -> io::Result<[Option<Event>; TOKENS]> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        // epoll counts whole milliseconds and oversleeps by a thousandth, so we aim short of the
        // deadline and sleep off the last fraction.
        let timeout =
            left.map(|left| Duration::from_millis((left - left / 512).as_millis() as u64));
        let mut events = [None; TOKENS];
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                events[0] = Some(Event::Child)
            }
            Err(error) => return Err(error),
            Ok(()) if self.events.is_empty() && timeout == Some(Duration::ZERO) => {
                sys::clock::doze(left.unwrap_or_default())
            }
            Ok(()) => events
                .iter_mut()
                .zip(&self.events)
                .for_each(|(slot, event)| *slot = Some(translate(event))),
        }
        Ok(events)
    }
}

fn translate(event: &mio::event::Event) -> Event {
    match event.token().0 {
        CHILD => Event::Child,
        LIFELINE => Event::Lifeline,
        CONTROLS => Event::Controls,
        token @ SINKS.. if event.is_write_closed() => Event::ReaderClosed(token - SINKS),
        token @ SINKS.. => Event::Room(token - SINKS),
        token => Event::Output(token - SOURCES),
    }
}
