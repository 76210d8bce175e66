//! What becomes of the processes that outlive the command.

use super::EventLoop;
use crate::error::{Context, Error};
use crate::outcome::CutShort;
use std::time::{Duration, Instant};

impl EventLoop<'_> {
    /// The command has exited. Gives helpers their time, and then asks what is left to end.
    pub(super) fn attend_to_leftovers(&mut self, now: Instant) -> Result<(), Error> {
        if self.shutdown.begun || self.shutdown.cancel.is_some() {
            self.interrupt_linger();
            self.end_leftovers(now);
            return Ok(());
        }
        let (linger, grace) = (self.rules.linger, self.rules.grace);
        self.job
            .start_linger(linger, grace, self.relay.job_input(), now);
        if self.suspended || self.job.is_paused() {
            self.job.skip_look(now);
            return Ok(());
        }
        let held_up = self.relay.silent_since().is_none();
        let goes_on = self.job.linger(self.watch.most_processes(), held_up, now);
        if !goes_on.cannot("watch the job's leftovers")? {
            self.note_helpers(Some(linger));
            self.end_leftovers(now);
        }
        Ok(())
    }

    /// A limit, a cancel or a failure of ours ends the job, whatever is still at work.
    pub(super) fn interrupt_linger(&mut self) {
        if self.job.next_look().is_some() && !self.job.is_gone() {
            self.note_helpers(None);
        }
    }

    pub(super) fn end_leftovers(&mut self, now: Instant) {
        let request = self.shutdown.on_leftovers(now, self.group_had_term);
        match self.job.end_linger(now) {
            // They have all had their one SIGTERM.
            Some(count) => self.leftovers = self.leftovers.max(Some(count)),
            None => self.ask_to_end(request),
        }
    }

    fn note_helpers(&mut self, after: Option<Duration>) {
        let helpers = self.job.helpers();
        if self.cut_short.is_none() && !helpers.is_empty() {
            self.cut_short = Some(CutShort { helpers, after });
        }
    }
}
