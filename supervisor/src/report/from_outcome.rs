//! Words the end of a job that had a process.

use super::{JobResult, hints};
use crate::error::Quoted;
use crate::launch::LaunchReport;
use crate::limit::Limit;
use crate::outcome::{CutShort, Observations, Outcome};
use crate::plan::{Evidence, Plan};
use crate::settings::Settings;
use crate::track::NO_SUBREAPER;
use crate::units::{SECOND, Unit};
use curfew_common::rlimit::Rlimit;
use serde_json::Value;

impl JobResult {
    pub fn of(
        settings: &Settings,
        plan: &Plan,
        outcome: Outcome,
        launch: LaunchReport,
        mut seen: Observations,
    ) -> Self {
        let had_subreaper = outcome.had_subreaper;
        let mut result = Self::from_outcome(outcome, &launch);
        for failure in &seen.thread_failures {
            result.fail(&failure.to_string());
        }
        if settings.wants_result {
            let held = |evidence| match evidence {
                Evidence::Step(step) => launch.held(step),
                Evidence::Rlimit(rlimit) => launch.applied(rlimit).is_some(),
            };
            result.enforcement = plan.promises.enforcement(held);
            if launch.ran() {
                result.caveats.extend(plan.promises.caveats(held));
            }
            if !had_subreaper {
                result.caveat(NO_SUBREAPER);
            }
        }
        result.denials = std::mem::take(&mut seen.denials);
        result.denied_hosts = seen
            .network
            .refused_requests
            .iter()
            .map(|it| it.target.to_string())
            .collect();
        hints::add(settings, plan, &launch, &seen, &mut result);
        result.controls = launch.launched().then(|| controls(plan, launch));
        result
    }

    fn from_outcome(outcome: Outcome, launch: &LaunchReport) -> Self {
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

/// The launcher's report. Its `cpu_seconds` is the limit in force, as in ksadk, and not the far higher
/// rlimit that stands behind the sampling.
fn controls(plan: &Plan, launch: LaunchReport) -> Value {
    let budget = plan
        .limits
        .value(Limit::Cpu)
        .map(|time| time.div_ceil(SECOND));
    let rlimit = launch.applied(Rlimit::Cpu);
    let mut controls = launch.into_json();
    if let (Some(rlimit), Some(budget)) = (rlimit, budget) {
        controls["applied"][Rlimit::Cpu.key()] = rlimit.min(budget).into();
    }
    controls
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
