//! `--tee`: a copy of the job's output as it comes, whatever the cap.

use super::sink::Sink;
use crate::error::reason;
use crate::units::Unit;
use rustix::fd::BorrowedFd;
use rustix::fs::ftruncate;
use rustix::io::Errno;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// With this much waiting for the reader, the job has to wait too.
const FULL_QUEUE: usize = 4 << 20;

/// A reader that takes nothing for this long is no longer waited for.
const STALL: Duration = Duration::from_secs(5);

/// The same, once a limit has ended the job.
const STALL_AFTER_LIMIT: Duration = Duration::from_millis(500);

/// How long a file keeps its old content at the least, while the job runs. The job may be about to
/// read it, under a name that we could not foresee.
const OLD_CONTENT_STAYS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct TeeFile {
    pub fd: BorrowedFd<'static>,
    /// Whether it holds something that the copy is to replace.
    pub has_old_content: bool,
}

/// Why the copy ends before the output does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TeeLoss {
    Limit,
    Stalled,
    Failed(Errno),
}

/// What became of the copy. It is always the start of the output, with no gap.
#[derive(Clone, Copy, Debug, Default)]
pub struct TeeSummary {
    pub bytes: u64,
    pub loss: Option<TeeLoss>,
}

impl TeeSummary {
    /// A clause for the result's message, if anything was lost.
    pub fn describe_loss(&self) -> Option<String> {
        let why = match self.loss? {
            TeeLoss::Limit => "it reached --tee-limit".into(),
            TeeLoss::Stalled => "nobody read the rest in time".into(),
            TeeLoss::Failed(Errno::PIPE | Errno::CONNRESET) => "its reader closed it".into(),
            TeeLoss::Failed(errno) => format!("a write failed: {}", reason(errno)),
        };
        let size = Unit::Size.human(self.bytes);
        Some(format!("the --tee copy ends after {size}, because {why}"))
    }
}

pub struct Tee {
    sink: Sink<'static>,
    queue: VecDeque<u8>,
    /// How many more bytes `--tee-limit` allows.
    room: u64,
    /// When the reader last took something, or last had nothing to take.
    last_progress: Instant,
    stall: Duration,
    summary: TeeSummary,
    /// Until the file has been emptied: the earliest time for that.
    old_content_until: Option<Instant>,
}

impl Tee {
    pub fn new(file: TeeFile, limit: Option<u64>) -> Self {
        Self {
            sink: Sink::new(file.fd),
            old_content_until: file
                .has_old_content
                .then(|| Instant::now() + OLD_CONTENT_STAYS),
            queue: VecDeque::new(),
            room: limit.unwrap_or(u64::MAX),
            last_progress: Instant::now(),
            stall: STALL,
            summary: TeeSummary::default(),
        }
    }

    pub fn fd(&self) -> BorrowedFd<'static> {
        self.sink.fd()
    }

    /// Whether it still takes output.
    pub fn is_open(&self) -> bool {
        self.summary.loss.is_none()
    }

    /// Whether the job must wait for the reader.
    pub fn is_full(&self) -> bool {
        self.is_open() && self.queue.len() >= FULL_QUEUE
    }

    /// When the reader is given up, if it has something to take.
    pub fn stall_deadline(&self) -> Option<Instant> {
        (!self.queue.is_empty()).then(|| self.last_progress + self.stall)
    }

    pub fn owed(&self) -> usize {
        self.queue.len()
    }

    /// When the file's old content must make way for the output that has come.
    pub fn replacement_time(&self) -> Option<Instant> {
        if self.queue.is_empty() {
            None
        } else {
            self.old_content_until
        }
    }

    pub fn replace_old_content(&mut self) {
        if self.old_content_until.take().is_some()
            && let Err(errno) = ftruncate(self.fd(), 0)
        {
            self.summary.loss = Some(TeeLoss::Failed(errno));
            self.queue.clear();
        }
    }

    pub fn hurry(&mut self) {
        self.stall = STALL_AFTER_LIMIT;
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if !self.is_open() {
            return;
        }
        if self.queue.is_empty() {
            self.last_progress = Instant::now();
        }
        let allowed = self.room.min(bytes.len() as u64);
        self.room -= allowed;
        self.queue.extend(&bytes[..allowed as usize]);
        if allowed < bytes.len() as u64 {
            self.summary.loss = Some(TeeLoss::Limit);
        }
    }

    /// Writes what the reader has room for.
    pub fn deliver(&mut self) {
        if self
            .replacement_time()
            .is_some_and(|time| Instant::now() < time)
            && !self.is_full()
        {
            return;
        }
        while !self.queue.is_empty() {
            self.replace_old_content();
            match self.sink.write(self.queue.as_slices().0) {
                Ok(0) | Err(Errno::AGAIN) => break,
                Ok(written) => {
                    self.queue.drain(..written);
                    self.summary.bytes += written as u64;
                    self.last_progress = Instant::now();
                }
                Err(errno) => {
                    self.summary.loss = Some(TeeLoss::Failed(errno));
                    self.queue = VecDeque::new();
                }
            }
        }
        if self.queue.is_empty() {
            // This rewinds the ring, so that a reader that keeps up costs little memory.
            self.queue.clear();
        } else if self.is_full() && self.last_progress.elapsed() >= self.stall {
            self.summary.loss = Some(TeeLoss::Stalled);
        }
    }

    pub fn into_summary(mut self) -> TeeSummary {
        if !self.queue.is_empty() {
            self.summary.loss = Some(TeeLoss::Stalled);
        }
        self.summary
    }
}
