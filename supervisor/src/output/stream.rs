//! One of the job's output streams, on its way from a pipe or pty to the caller or into the result.

use super::complaints::{Complaint, Complaints};
use super::plain::PlainText;
use super::sink::Sink;
use super::tee::Tee;
use super::window::Window;
use crate::log::BestEffort;
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::FileType;
use rustix::io::{Errno, ioctl_fionread, read};
use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, splice};
use std::time::Duration;

/// The most that one read takes.
const CHUNK: usize = 64 << 10;

/// After this much, pages are moved instead of copied. Moved pages are not merged, so a few short
/// lines would fill the pipe of a caller that reads only after the end.
const BULK: u64 = 256 << 10;

/// Each pipe's size in a bulk transfer. Pipes count against a budget for the whole uid.
const BULK_PIPE: usize = 256 << 10;

/// More than a pty can hold. Its FIONREAD counts only the first 4 KiB of that.
const PTY_BUFFERS: u64 = 1 << 20;

/// How much of a stream's end is kept for the hints.
const RECENT: usize = 4 << 10;

/// What became of a stream.
#[derive(Debug, Default)]
pub struct Summary {
    pub captured: Option<Vec<u8>>,
    /// What the job wrote, kept or not.
    pub bytes: u64,
    /// As when the job wrote to the caller's fd itself.
    pub uncounted: bool,
    pub truncated: bool,
    /// Bytes that the reader had not taken when we stopped waiting.
    pub undelivered: u64,
    /// Why writing failed, unless the reader just closed.
    pub error: Option<Errno>,
    /// What we relayed did not end with a newline.
    pub mid_line: bool,
    /// The end of what we read, past the cap too. Spliced bytes are missing from it.
    pub recent: Vec<u8>,
    /// Those among the bytes that were not spliced.
    pub complaints: Vec<Complaint>,
}

impl Summary {
    fn remember(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(RECENT)..];
        self.recent
            .drain(..(self.recent.len() + bytes.len()).saturating_sub(RECENT));
        self.recent.extend_from_slice(bytes);
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Splicing {
    #[default]
    NotYet,
    On,
    /// The reader's pipe is full.
    Stalled,
    Impossible,
}

/// The default is a stream that stays empty, as stderr does when it is merged into stdout.
#[derive(Default)]
pub struct Stream {
    /// Non-blocking. `None` once it is closed.
    source: Option<OwnedFd>,
    /// The job's end. While we hold it too, the job's exit wakes us once and not for each pipe.
    writer: Option<OwnedFd>,
    /// `None` when capturing.
    sink: Option<Sink<'static>>,
    pub from_pty: bool,
    plain: Option<PlainText>,
    window: Window,
    /// What was last read.
    chunk: Vec<u8>,
    /// All that is captured, or what the reader has yet to take from `sent` on.
    kept: Vec<u8>,
    sent: usize,
    splicing: Splicing,
    reader_gone: bool,
    /// Whether [`Self::pump`] may get anywhere. Events are edge-triggered, so this must remember.
    pub ready: bool,
    complaints: Complaints,
    summary: Summary,
}

impl Stream {
    /// The job writes to `writer`, and we read it from `source`. With no `sink`, it is captured.
    pub fn new(
        (source, writer): (OwnedFd, OwnedFd),
        sink: Option<BorrowedFd<'static>>,
        plain: Option<PlainText>,
        window: Window,
    ) -> Self {
        Self {
            source: Some(source),
            writer: Some(writer),
            sink: sink.map(Sink::new),
            plain,
            window,
            ..Self::default()
        }
    }

    pub fn keeping(self, complaints: Complaints) -> Self {
        Self { complaints, ..self }
    }

    /// The job writes to the caller's fd itself.
    pub fn direct() -> Self {
        let mut stream = Self::default();
        stream.summary.uncounted = true;
        stream
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(AsFd::as_fd)
    }

    pub fn writer(&self) -> Option<BorrowedFd<'_>> {
        self.writer.as_ref().map(AsFd::as_fd)
    }

    /// From now on, we see the end of the stream when the job closes it.
    pub fn close_writer(&mut self) {
        self.writer = None;
    }

    pub fn sink(&self) -> Option<BorrowedFd<'static>> {
        self.sink.as_ref().map(Sink::fd)
    }

    /// What the job has written.
    pub fn written(&self) -> u64 {
        self.summary.bytes
    }

    /// What counts toward ending the job at the cap: under `--plain`, only the text that is left.
    pub fn counted(&self) -> u64 {
        self.window.fatal_total()
    }

    /// How many bytes we hold that the reader has yet to take.
    pub fn owed(&self) -> usize {
        if self.sink.is_some() {
            self.kept.len() - self.sent
        } else {
            0
        }
    }

    pub fn waits_for_reader(&self) -> bool {
        self.owed() > 0 || self.splicing == Splicing::Stalled
    }

    /// Whether we have nothing more to write for this stream.
    pub fn is_done(&self) -> bool {
        self.source.is_none() && !self.waits_for_reader()
    }

    pub fn reader_is_gone(&self) -> bool {
        self.reader_gone
    }

    /// Whatever we write next goes elsewhere, and needs no newline before it.
    pub fn forget_open_line(&mut self) {
        self.summary.mid_line = false;
    }

    /// Whether `--plain` holds back an unfinished line that someone may need to answer.
    pub fn holds_prompt(&self) -> bool {
        self.sink.is_some() && self.plain.as_ref().is_some_and(PlainText::holds_prompt)
    }

    /// Passes on the unfinished line that `--plain` holds back.
    pub fn show_prompt(&mut self) {
        self.take_held_line(PlainText::show_prompt);
    }

    fn take_held_line(&mut self, take: fn(&mut PlainText, &mut Vec<u8>)) {
        self.chunk.clear();
        if let Some(plain) = &mut self.plain {
            take(plain, &mut self.chunk);
        }
        self.keep_chunk();
        self.ready = true;
    }

    /// Moves a bounded amount, so that a flood can't keep the event loop from its clocks.
    pub fn pump(&mut self, tee: &mut Option<Tee>) {
        const ROUNDS: usize = 8;
        for _ in 0..ROUNDS {
            if self.ready {
                self.ready = self.deliver(tee) | self.receive(tee);
            }
        }
    }

    /// The reader has gone, so the job's pipe closes too, as if the job wrote to it directly.
    pub fn reader_closed(&mut self, tee: &mut Option<Tee>) {
        self.seal(tee);
        self.summary.truncated |= self.sent < self.kept.len();
        (self.kept, self.sent) = (Vec::new(), 0);
        self.reader_gone = true;
    }

    /// Whether some other process still has the pipe open after `wait`.
    pub fn has_writer(&mut self, wait: Duration) -> bool {
        self.close_writer();
        let timeout = Timespec::try_from(wait).unwrap_or_default();
        // With no events asked for, only the hang-up ends the wait.
        let open = |source| {
            poll(
                &mut [PollFd::new(source, PollFlags::empty())],
                Some(&timeout),
            ) == Ok(0)
        };
        self.source.as_ref().is_some_and(open)
    }

    /// Takes what is in the pipe or pty, and waits for no more.
    pub fn seal(&mut self, tee: &mut Option<Tee>) {
        let left = if self.from_pty {
            PTY_BUFFERS
        } else {
            self.available()
        };
        let end = self.written() + left;
        while self.written() < end && self.copy(tee) {}
        self.end();
    }

    pub fn into_summary(self) -> Summary {
        let undelivered = self.owed() as u64;
        Summary {
            truncated: self.summary.truncated || self.window.exceeded() || undelivered > 0,
            undelivered,
            mid_line: self.summary.mid_line && self.sink.is_some(),
            captured: self.sink.is_none().then_some(self.kept),
            complaints: self.complaints.finish(),
            ..self.summary
        }
    }

    /// Closes the source, and lets go of what was held back for the end.
    fn end(&mut self) {
        if self.source.take().is_none() {
            return;
        }
        self.splicing = Splicing::Impossible;
        self.take_held_line(PlainText::finish);
        let before = self.kept.len();
        self.window
            .finish(&mut self.kept, self.sink.is_none(), self.summary.mid_line);
        if self.kept.len() > before {
            self.summary.mid_line = self.kept.last() != Some(&b'\n');
        }
    }

    /// Gives the reader what it is owed. Returns whether there is a point in going on.
    fn deliver(&mut self, tee: &mut Option<Tee>) -> bool {
        let Some(sink) = self.sink.as_mut().filter(|_| self.sent < self.kept.len()) else {
            return false;
        };
        match sink.write(&self.kept[self.sent..]) {
            Ok(written) => self.sent += written,
            Err(Errno::AGAIN) => return false,
            Err(errno) => {
                self.summary.error =
                    Some(errno).filter(|errno| ![Errno::PIPE, Errno::CONNRESET].contains(errno));
                self.reader_closed(tee);
            }
        }
        if self.sent == self.kept.len() {
            self.kept.clear();
            self.sent = 0;
        }
        true
    }

    /// Takes more from the job. Returns whether there is a point in going on.
    fn receive(&mut self, tee: &mut Option<Tee>) -> bool {
        if tee.as_ref().is_some_and(Tee::is_full) {
            return false;
        }
        let needs_bytes = self.plain.is_some() || tee.as_ref().is_some_and(Tee::is_open);
        if !needs_bytes && self.kept.is_empty() && self.splice() {
            return true;
        }
        // Bytes past the cap cost no memory, and must be seen even while the reader is stuck.
        (!self.waits_for_reader() || self.available() > self.window.room()) && self.copy(tee)
    }

    /// Moves pages from the job's pipe to the reader's. Returns whether it moved any.
    fn splice(&mut self) -> bool {
        let (Some(source), Some(sink)) = (&self.source, &self.sink) else {
            return false;
        };
        // The last byte that passes is copied, to see whether it ends a line.
        let most = self.window.room().saturating_sub(1).min(BULK_PIPE as u64) as usize;
        match self.splicing {
            Splicing::Impossible => return false,
            Splicing::NotYet if self.window.total() < BULK => return false,
            Splicing::NotYet => {
                let ends = [source.as_fd(), sink.fd()];
                ends.into_iter().for_each(widen);
                // Only between two pipes does a splice never block.
                if ends.map(super::file_type) != [FileType::Fifo; 2] {
                    self.splicing = Splicing::Impossible;
                    return false;
                }
            }
            Splicing::On | Splicing::Stalled => {}
        }
        self.splicing = Splicing::On;
        if most == 0 {
            return false;
        }
        match splice(source, None, sink.fd(), None, most, SpliceFlags::NONBLOCK) {
            Ok(moved @ 1..) => {
                self.summary.bytes += moved as u64;
                self.window.count(moved as u64);
                self.summary.mid_line = true;
                return true;
            }
            Err(Errno::AGAIN) if self.available() > 0 => self.splicing = Splicing::Stalled,
            Ok(0) | Err(Errno::AGAIN) => {}
            // If the error is real, an ordinary write meets it too.
            Err(_) => self.splicing = Splicing::Impossible,
        }
        false
    }

    /// Reads one chunk. Returns whether there is a point in going on.
    fn copy(&mut self, tee: &mut Option<Tee>) -> bool {
        let Some(source) = &self.source else {
            return false;
        };
        self.chunk.clear();
        self.chunk.reserve_exact(CHUNK);
        match read(source, spare_capacity(&mut self.chunk)) {
            Ok(len @ 1..) => self.summary.bytes += len as u64,
            Err(Errno::INTR) => return true,
            Err(Errno::AGAIN) => return false,
            // A pty's end is EIO.
            Ok(0) | Err(_) => {
                self.end();
                return true;
            }
        }
        if let Some(tee) = tee {
            tee.push(&self.chunk);
        }
        if let Some(plain) = &mut self.plain {
            let mut text = Vec::with_capacity(self.chunk.len());
            plain.filter(&self.chunk, &mut text);
            self.chunk.clone_from(&text);
        }
        self.keep_chunk();
        true
    }

    /// Keeps as much of `chunk` as the cap lets through.
    fn keep_chunk(&mut self) {
        self.summary.remember(&self.chunk);
        self.complaints.read(&self.chunk);
        let passing = self.window.admit(&self.chunk);
        self.summary.mid_line = passing
            .last()
            .map_or(self.summary.mid_line, |&byte| byte != b'\n');
        if self.kept.is_empty() && passing.len() == self.chunk.len() {
            std::mem::swap(&mut self.kept, &mut self.chunk);
        } else {
            self.kept.extend_from_slice(passing);
        }
    }

    fn available(&self) -> u64 {
        self.source
            .as_ref()
            .and_then(|source| ioctl_fionread(source).ok())
            .unwrap_or(0)
    }
}

/// With wider pipes, the job, we and the reader each wake less often.
fn widen(pipe: BorrowedFd<'_>) {
    if fcntl_getpipe_size(pipe).is_ok_and(|size| size < BULK_PIPE) {
        fcntl_setpipe_size(pipe, BULK_PIPE).or_log("widen a pipe");
    }
}
