//! Lets the reader of our stdout see its end when the job closes its own.
//!
//! A command that exits closes its fds before we can reap it. If the reader learnt of that first, a
//! job at the other end of the pipe could end in turn and get the earlier `usage.ended_at`. So where
//! there is a result, we let go only once the command is reaped, or is seen running on without it.

use super::EventLoop;
use crate::output::{is_pipe_or_socket, release_stdout, share_a_file};
use rustix::stdio::{stderr, stdout};
use std::time::{Duration, Instant};

/// No event tells when a job closes an fd that it shares with us. We look at a quarter of its age,
/// within these bounds.
const SHORTEST_WAIT: Duration = Duration::from_millis(5);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

impl EventLoop<'_> {
    pub(super) fn watch_for_end_of_stdout(&mut self, now: Instant) {
        // Under `2>&1` it must stay open for our own line.
        if !self.rules.keeps_stdout
            && is_pipe_or_socket(stdout())
            && !share_a_file(stdout(), stderr())
        {
            self.relay.stdout().close_writer();
            self.release_stdout_at = Some(now);
        }
    }

    pub(super) fn release_stdout_deadline(&self) -> Option<Instant> {
        self.release_stdout_at
            .filter(|_| self.relay.is_done_with_stdout())
    }

    pub(super) fn release_stdout_if_due(&mut self, now: Instant) {
        if self.release_stdout_deadline().is_none_or(|time| now < time) {
            return;
        }
        if self.rules.wants_result && self.job.command_may_exit_with_our_stdout() {
            let wait = ((now - self.started) / 4).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            self.release_stdout_at = Some(now + wait);
        } else {
            self.release_stdout_at = None;
            self.relay.stdout().forget_open_line();
            release_stdout();
        }
    }
}
