//! Pipes that make the kernel kill the job's process group when the keeper dies, in whatever way.

use crate::error::{Context, Error};
use crate::log::BestEffort;
use crate::sys::signal::signal_on_hang_up;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::Signal;

/// Only the keeper holds them. Both ends of each are armed, since either may be the first to close.
///
/// Unlike `kill`, a pipe's signal can miss a child that is forked while the kernel goes through the
/// group, as on Linux 7.3. The second pipe's signal catches that child.
pub struct KillPipes([OwnedFd; 4]);

impl KillPipes {
    pub fn new() -> Result<Self, Error> {
        let pipe = || pipe_with(PipeFlags::CLOEXEC).cannot("make a pipe");
        let (first, second) = (pipe()?, pipe()?);
        let pipes = Self([first.0, first.1, second.0, second.1]);
        for end in pipes.ends() {
            signal_on_hang_up(end, Signal::KILL).or_log("arm a pipe");
        }
        Ok(pipes)
    }

    /// The job's first process names its group as their owner.
    pub fn ends(&self) -> [BorrowedFd<'_>; 4] {
        self.0.each_ref().map(AsFd::as_fd)
    }
}
