//! The terminal on stdin, which `-i` lends to the job.
//!
//! SIGTTOU is blocked in both of our processes, so they may set it up from the background.

use crate::sys::process::group_of;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process_group};
use rustix::stdio::stdin;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

pub struct Terminal {
    modes: Termios,
    /// The caller's group, unless it began outside our PID namespace.
    group: Option<Pid>,
    /// Whether it is our controlling terminal, and so has a foreground for us to pass on.
    pub controlling: bool,
}

impl Terminal {
    pub fn on_stdin() -> Option<Self> {
        let modes = tcgetattr(stdin()).ok()?;
        Some(Self {
            modes,
            group: group_of(None),
            controlling: foreground().is_ok(),
        })
    }

    pub fn caller_is_foreground(&self) -> bool {
        foreground() == Ok(self.group)
    }

    /// Makes `job` the foreground group, if the caller's is now.
    pub fn lend(&self, job: Pid) {
        if self.caller_is_foreground() {
            let _ = tcsetpgrp(stdin(), job);
        }
    }

    /// Takes the foreground back from a job that has stopped.
    pub fn reclaim(&self, job: Pid) {
        if let Some(group) = self.group.filter(|_| foreground() == Ok(Some(job))) {
            let _ = tcsetpgrp(stdin(), group);
        }
    }

    /// Undoes what a job that is gone has done, unless the terminal is someone else's by now.
    pub fn restore(&self) {
        if let Ok(Some(last)) = foreground()
            && test_kill_process_group(last) == Err(Errno::SRCH)
        {
            self.reclaim(last);
        }
        if !self.controlling || self.caller_is_foreground() {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &self.modes);
        }
    }
}

/// Fails unless it is our controlling terminal. `None` is a group outside our PID namespace.
fn foreground() -> Result<Option<Pid>, Errno> {
    match tcgetpgrp(stdin()) {
        Err(Errno::OPNOTSUPP) => Ok(None),
        other => other.map(Some),
    }
}
