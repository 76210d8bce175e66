//! Words the end of a job that had a process.

use super::JobResult;
use crate::error::Quoted;
use crate::outcome::{CutShort, Outcome};
use crate::start::LaunchReport;
use crate::units::Unit;

impl JobResult {
    pub fn from_outcome(outcome: Outcome, launch: &LaunchReport) -> Self {
        let mut result = Self::new(outcome.cause, outcome.status);
        if outcome.outstayed_cancel {
            result.remark("it was killed when --cancel-grace ran out");
        }
        if let (Some(status), true) = (outcome.status, launch.ran()) {
            result.set_command_end(status, outcome.ended_at);
        }
        if launch.launched() {
            result.set_usage(&outcome.usage);
        }
        result.leftover_names = outcome.leftover_names;
        if let Some(cut_short) = outcome.cut_short {
            result.note_loss(&describe(cut_short));
        }
        result.set_streams(outcome.streams);
        if let Some(tee) = outcome.tee {
            result.set_tee(tee);
        }
        result.note_cleanup(outcome.cleanup);
        result
    }

    /// Some of the job's data was lost. That is no success, but a failed command keeps its status.
    pub(super) fn note_loss(&mut self, what: &str) {
        if self.exit_status == 0 {
            self.fail(what);
        } else {
            self.announce(what);
        }
    }

    /// Adds a clause to the message, and has the message written to stderr.
    pub fn announce(&mut self, remark: &str) {
        self.remark(remark);
        self.announce = true;
    }
}

fn describe(CutShort { mut helpers, after }: CutShort) -> String {
    const MOST_NAMED: usize = 8;
    helpers.retain(|name| !name.is_empty());
    helpers.sort();
    helpers.dedup();
    let names = helpers.iter().take(MOST_NAMED);
    let names: Vec<_> = names.map(|name| Quoted(name).to_string()).collect();
    let names = match names.join(", ") {
        names if names.is_empty() => names,
        names => format!(" ({names})"),
    };
    let loss = format!(
        "a helper that the command left at work{names} was cut short, so its output may be incomplete"
    );
    match after {
        Some(time) => format!(
            "{loss}: wait for it in the command, or raise --linger from {}",
            Unit::Duration.human(time.as_nanos() as u64)
        ),
        None => loss,
    }
}
