//! Why a job ended, and how the result says so.

use crate::lifeline::Cancel;
use crate::limit::Breach;
use crate::outcome::Cause;
use crate::signals;
use crate::track::Status;
use curfew_common::exit;
use serde::{Deserialize, Serialize};

/// The result's `outcome`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OutcomeKind {
    Exited,
    Signaled,
    Limit,
    Cancelled,
    Blocked,
    NotStarted,
    #[default]
    Error,
}

/// The outcome, the supervisor's exit status and the message.
pub fn describe(cause: Option<Cause>, status: Status) -> (OutcomeKind, u8, Option<String>) {
    let (outcome, exit_status, message) = match (cause, status) {
        (None, Status::Exited(code)) => return (OutcomeKind::Exited, code, None),
        (None, Status::Signaled(signal)) => (
            OutcomeKind::Signaled,
            status.shell_code(),
            format!("the job died of {}", signals::name(signal)),
        ),
        (Some(Cause::Limit(breach)), _) => describe_breach(breach),
        (Some(Cause::Cancelled(cancel)), _) => (
            OutcomeKind::Cancelled,
            status.shell_code(),
            describe_cancel(cancel),
        ),
        (Some(Cause::Blocked(why)), _) => (OutcomeKind::Blocked, exit::CANNOT_RUN, why),
        (Some(Cause::NotStarted(code, why)), _) => (OutcomeKind::NotStarted, code, why),
        (Some(Cause::Failed(error)), _) => (OutcomeKind::Error, exit::ERROR, error.to_string()),
    };
    (outcome, exit_status, Some(message))
}

fn describe_breach(breach: Breach) -> (OutcomeKind, u8, String) {
    let spec = breach.limit.spec();
    let verdict = spec
        .verdict
        .expect("only a limit with a verdict ends a job");
    let message = format!(
        "the job hit its {} limit of {}: {}; raise it with --{}{}",
        verdict.noun,
        spec.unit.human(breach.value),
        verdict.deed.replace("{}", &spec.unit.human(breach.seen)),
        spec.flag,
        verdict.alternative,
    );
    (OutcomeKind::Limit, verdict.exit_status, message)
}

fn describe_cancel(cancel: Cancel) -> String {
    match cancel {
        Cancel::Signal(signal) => format!(
            "the job was cancelled by {}",
            signals::name(signal.as_raw())
        ),
        Cancel::CallerGone => "the job was cancelled because the calling process ended".into(),
        Cancel::FrontKilled => "the job was killed because the supervisor was".into(),
    }
}
