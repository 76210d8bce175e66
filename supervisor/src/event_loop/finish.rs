//! The end of a job: cleanup, the last output, and why it ended.

use super::{EventLoop, monotonic_now};
use crate::denials::Tracer;
use crate::launch::{LaunchReport, Rlimits};
use crate::lifeline::Cancel;
use crate::outcome::{Cause, Outcome};
use crate::output::LAST_CALL;
use crate::signals::CANCELLING;
use crate::track::{self, Status};
use rustix::process::Signal;
use std::time::{Duration, Instant};

/// How long the front gets to die of a SIGKILL that hit the launcher first.
const FRONT_DEATH_WAIT: Duration = Duration::from_secs(1);

pub struct Finished {
    pub outcome: Outcome,
    pub launch: LaunchReport,
    pub tracer: Option<Tracer>,
    /// The last cancel, even if it came after the job's end.
    pub cancel: Option<Cancel>,
    /// When the readers of the job's output are given up.
    pub readers_deadline: Option<Instant>,
}

impl EventLoop<'_> {
    /// Sees the job to its end. `tidy` removes what was made for the job, and learns whether that
    /// took SIGKILL. It is called once the job is measured, and before a slow reader is waited for.
    pub fn run(mut self, tidy: impl FnOnce(bool) -> Result<(), String>) -> Finished {
        if let Err(error) = self.supervise() {
            self.shutdown.abort(Cause::Failed(error), Instant::now());
        }
        self.interrupt_linger();
        let outstayed_cancel = self.shutdown.cancel_grace_ran_out(Instant::now());
        let needs_sigkill = !self.job.is_gone();
        let destroyed = self.job.destroy().and_then(|()| self.check_for_escapees());
        let wall = self.started.elapsed();
        let ended_at = self.ended_at.unwrap_or_else(monotonic_now);
        self.launch.receive();
        let usage = self.watch.settle(wall, self.leftovers, self.job.status());
        self.restore_terminal();
        let cleanup = destroyed.and(tidy(needs_sigkill));
        self.relay.seal();

        let cause = self.first_cause(&usage);
        if matches!(cause, Some(Cause::Limit(_))) {
            self.relay.hurry_tee();
        }
        let mut cancel = self.shutdown.cancel;
        let readers_deadline = self.relay.deliver(
            &mut self.registry,
            self.lifeline,
            &mut cancel,
            self.shutdown.last_moment,
            cause.is_none(),
        );

        let (status, launch) = (self.job.status(), self.launch);
        let (streams, tee) = self.relay.into_summaries();
        let outcome = Outcome {
            cause,
            status,
            ended_at,
            outstayed_cancel,
            usage,
            streams,
            tee,
            had_subreaper: self.job.is_gone_when_childless(),
            leftover_names: self.job.leftover_names,
            cut_short: self.cut_short,
            cleanup,
        };
        Finished {
            outcome,
            launch,
            tracer: self.tracer,
            cancel,
            readers_deadline,
        }
    }

    /// Without a subreaper, an open pipe is the only trace of a process that we could not find.
    fn check_for_escapees(&mut self) -> Result<(), String> {
        if !self.job.is_gone_when_childless() && self.relay.has_writer(LAST_CALL) {
            return Err("a process that could not be found still holds the job's output".into());
        }
        Ok(())
    }

    /// What ended the job or, if nothing did, what its final account shows.
    fn first_cause(&mut self, usage: &track::Usage) -> Option<Cause> {
        let cause = self.shutdown.cause.take();
        if cause.is_some() || self.launch.ran() || usage.ran_out_of_memory {
            cause.or(self.output_breach().or(usage.breach).map(Cause::Limit))
        } else if self.launch.rlimits == Rlimits::Missing {
            self.launch_interruption().map(Cause::Cancelled)
        } else {
            None
        }
    }

    /// A signal that we passed on, one to a shared group or one from the terminal can hit the
    /// launcher before it reports.
    fn launch_interruption(&mut self) -> Option<Cancel> {
        let died_of =
            |signal: &Signal| self.job.status() == Some(Status::Signaled(signal.as_raw()));
        let signalled = CANCELLING
            .into_iter()
            .chain(self.last_passed)
            .find(died_of)
            .map(Cancel::Signal);
        if self.rules.same_group && signalled.is_none() {
            self.lifeline.wait(FRONT_DEATH_WAIT);
        }
        self.shutdown.cancel = self.lifeline.cancel().or(self.shutdown.cancel);
        self.shutdown.cancel.or(signalled)
    }
}
