//! The caller's terminal on stdin, which `-i` lends to the job, and the pty of `--pty`.
//!
//! SIGTTOU is blocked in both of our processes, so they may set a terminal up from the background.
//! The keeper may be in a PID namespace or session of its own, so only the front can tell whether
//! the caller is in the foreground.

mod pty;
mod stop_reports;

pub use pty::Pty;
pub use stop_reports::StopReports;

use crate::log::BestEffort;
use crate::output::is_pipe_or_socket;
use crate::sys::process::group_of;
use rustix::fd::AsFd;
use rustix::io::Errno;
use rustix::process::{Pid, getppid, test_kill_process_group};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};
use std::cell::RefCell;

pub struct Terminal {
    /// The modes to put back. They are saved only when the job gets the terminal: until then they
    /// may be those of a shell's line editor or of a pager.
    saved_modes: RefCell<Option<Termios>>,
    /// The caller's group, unless it began outside the front's PID namespace.
    group: Option<Pid>,
    /// Whether it is our controlling terminal, and so has a foreground for us to pass on.
    pub controlling: bool,
    /// Our output goes to another command, which may be using the terminal, as `less` does. The job
    /// then gets it only when it stops for the lack of it.
    pub in_pipeline: bool,
    /// Whether the job has the terminal from its start.
    pub given_at_start: bool,
}

impl Terminal {
    pub fn on_stdin() -> Option<Self> {
        let modes = tcgetattr(stdin()).ok()?;
        let (group, controlling) = (group_of(None), is_controlling(stdin()));
        let in_pipeline = controlling && [stdout(), stderr()].into_iter().any(is_pipe_or_socket);
        let given_at_start = !controlling || !in_pipeline && foreground() == Ok(group);
        Some(Self {
            saved_modes: RefCell::new(given_at_start.then_some(modes)),
            group,
            controlling,
            in_pipeline,
            given_at_start,
        })
    }

    /// For the front.
    pub fn caller_is_foreground(&self) -> bool {
        foreground() == Ok(self.group)
    }

    /// For the front: makes the caller's group the foreground.
    pub fn reclaim(&self) {
        if let Some(group) = self.group {
            tcsetpgrp(stdin(), group).or_log("set the terminal's foreground");
        }
    }

    /// For the front: takes the foreground back from a job that is gone.
    pub fn reclaim_if_abandoned(&self) {
        if is_abandoned() {
            self.reclaim();
        }
    }

    /// Makes `job` the foreground group.
    pub fn lend(&self, job: Pid) {
        self.save_modes();
        tcsetpgrp(stdin(), job).or_log("set the terminal's foreground");
    }

    /// Passes every key on as it is, for a pty to interpret. With `raw_output`, the pty has done the
    /// output processing too.
    pub fn make_raw(&self, raw_output: bool) {
        self.save_modes();
        if let Some(mut modes) = self.saved_modes() {
            let output_modes = modes.output_modes;
            modes.make_raw();
            if !raw_output {
                modes.output_modes = output_modes;
            }
            tcsetattr(stdin(), OptionalActions::Now, &modes).or_log("set the terminal's modes");
        }
    }

    pub fn saved_modes(&self) -> Option<Termios> {
        self.saved_modes.borrow().clone()
    }

    /// Puts the saved modes back, once.
    pub fn restore_modes(&self) {
        if let Some(modes) = self.saved_modes.take() {
            tcsetattr(stdin(), OptionalActions::Now, &modes).or_log("set the terminal's modes");
        }
    }

    /// Undoes what a job that is gone has done, unless the terminal is someone else's by now.
    pub fn restore(&self, in_keeper: bool) {
        // A keeper whose parent has no pid is in a PID namespace that the caller's group is not in.
        let sees_caller = !in_keeper || getppid().is_some();
        let abandoned = is_abandoned();
        let callers = sees_caller && !self.in_pipeline && self.caller_is_foreground();
        if abandoned || callers || !self.controlling {
            self.restore_modes();
        }
        if abandoned && sees_caller {
            self.reclaim();
        }
    }

    fn save_modes(&self) {
        let mut saved = self.saved_modes.borrow_mut();
        if saved.is_none() {
            *saved = tcgetattr(stdin()).ok();
        }
    }
}

/// Whether `fd` is the controlling terminal of this process.
pub fn is_controlling(fd: impl AsFd) -> bool {
    matches!(tcgetpgrp(fd), Ok(_) | Err(Errno::OPNOTSUPP))
}

/// Whether the foreground group has no process left.
fn is_abandoned() -> bool {
    matches!(foreground(), Ok(Some(group)) if test_kill_process_group(group) == Err(Errno::SRCH))
}

/// Fails unless it is our controlling terminal. `None` is a group outside our PID namespace.
fn foreground() -> Result<Option<Pid>, Errno> {
    match tcgetpgrp(stdin()) {
        Err(Errno::OPNOTSUPP) => Ok(None),
        other => other.map(Some),
    }
}
