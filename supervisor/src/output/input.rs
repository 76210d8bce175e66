//! The job's input, where we pass it on: to a pty, or through a pipe to a job of another user.

use super::sink::{LONGEST_BLOCK, is_ready};
use super::typing::Typist;
use crate::log::BestEffort;
use crate::sys::signal::interrupt_after;
use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, ioctl_fionread, read, write};
use std::time::Instant;

/// The most that one read takes.
const CHUNK: usize = 64 << 10;

pub struct InputRelay {
    /// It may block, and may be shared with the caller. `None` if the job has no input.
    source: Option<OwnedFd>,
    source_ended: bool,
    /// The write end of the job's pipe, or the pty's master. Non-blocking.
    target: Option<OwnedFd>,
    /// The job's end of the pipe, which tells how much it has left unread.
    job_end: Option<OwnedFd>,
    /// For a pty whose input comes from no keyboard.
    typist: Option<Typist>,
    /// Read from the source, and not yet written.
    pending: Vec<u8>,
    /// The source is a terminal that is not the job's to read just now.
    paused: bool,
    /// Whether [`Self::pump`] may get anywhere. Events are edge-triggered, so this must remember.
    pub ready: bool,
}

impl InputRelay {
    fn new(source: Option<OwnedFd>, target: OwnedFd) -> Self {
        Self {
            source_ended: source.is_none(),
            source,
            target: Some(target),
            job_end: None,
            typist: None,
            pending: Vec::new(),
            paused: false,
            ready: true,
        }
    }

    pub fn to_pipe(source: OwnedFd, job_end: OwnedFd, our_end: OwnedFd) -> Self {
        Self {
            job_end: Some(job_end),
            ..Self::new(Some(source), our_end)
        }
    }

    /// From the caller's terminal, which is not read before [`Self::set_paused`] allows it.
    pub fn from_keyboard(terminal: OwnedFd, master: OwnedFd) -> Self {
        Self {
            paused: true,
            ..Self::new(Some(terminal), master)
        }
    }

    /// From a pipe or a file to a pty. With no `source`, the pty's input is at its end.
    pub fn typed(source: Option<OwnedFd>, master: OwnedFd, slave: OwnedFd) -> Self {
        Self {
            typist: Some(Typist::new(slave, source.is_some())),
            ..Self::new(source, master)
        }
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(AsFd::as_fd)
    }

    pub fn target(&self) -> Option<BorrowedFd<'_>> {
        self.target.as_ref().map(AsFd::as_fd)
    }

    pub fn set_paused(&mut self, paused: bool) {
        (self.paused, self.ready) = (paused, true);
    }

    /// When [`Self::pump`] has work that no event will announce.
    pub fn next_deadline(&self) -> Option<Instant> {
        let typist = self.typist.as_ref().filter(|_| self.is_drained());
        self.ready
            .then(Instant::now)
            .or(typist.map(Typist::next_check))
    }

    /// Moves at most one chunk, so that endless input can't keep the event loop from its clocks.
    pub fn pump(&mut self) {
        let had_event = self.ready;
        self.ready = had_event && self.receive() | self.deliver();
        if !self.is_drained() {
            return;
        }
        match (&mut self.typist, &self.target) {
            (Some(typist), Some(master)) => typist.end_input(master.as_fd(), had_event),
            _ => self.target = None,
        }
    }

    /// The job is gone. Winds a file back to where it stopped reading, for whoever reads it next.
    pub fn close(self) {
        if let (Some(source), Some(job_end)) = (self.source, self.job_end) {
            let unread = ioctl_fionread(job_end).unwrap_or(0) + self.pending.len() as u64;
            seek(source, SeekFrom::Current(-(unread as i64))).or_log("wind the input back");
        }
    }

    fn is_drained(&self) -> bool {
        self.source_ended && self.pending.is_empty()
    }

    /// Returns whether there is a point in going on.
    fn receive(&mut self) -> bool {
        let wanted = self.pending.is_empty() && !self.paused && !self.source_ended;
        let Some(source) = &self.source else {
            return false;
        };
        if !wanted || !is_ready(source, PollFlags::IN) {
            return false;
        }
        self.pending.reserve(CHUNK);
        // Another reader may have taken the data since the poll.
        let reading = || read(source, spare_capacity(&mut self.pending));
        match interrupt_after(LONGEST_BLOCK, reading) {
            Ok(1..) | Err(Errno::INTR | Errno::AGAIN) => {}
            Ok(0) | Err(_) => self.source_ended = true,
        }
        if let Some(typist) = &mut self.typist {
            typist.split_long_lines(&mut self.pending);
        }
        true
    }

    /// Returns whether there is a point in going on.
    fn deliver(&mut self) -> bool {
        let Some(target) = self.target.as_ref().filter(|_| !self.pending.is_empty()) else {
            return false;
        };
        match write(target, &self.pending) {
            Ok(written) => _ = self.pending.drain(..written),
            Err(Errno::AGAIN) => return false,
            Err(Errno::INTR) => {}
            Err(_) => (self.source_ended, self.pending) = (true, Vec::new()),
        }
        true
    }
}
