//! From the first cause to the outcome, the exit status and the message.

use crate::error::Error;
use crate::job::Status;
use crate::lifeline::Cancel;
use crate::limit::{Breach, Limit};
use crate::signals;
use curfew_common::exit;
use serde::Serialize;

/// Why the job did not just run and end by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Limit(Breach),
    Cancelled(Cancel),
    Blocked(String),
    /// The exit status, 126 or 127, and why.
    NotStarted(u8, String),
    Failed(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Exited,
    Signaled,
    Limit,
    Cancelled,
    Blocked,
    NotStarted,
    Error,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Ending {
    pub outcome: Outcome,
    pub limit: Option<Limit>,
    pub exit_status: u8,
    pub message: Option<String>,
}

impl Ending {
    /// `status` is the command's, or the launcher's if it got no further.
    pub fn new(cause: Option<&Cause>, status: Option<Status>) -> Self {
        // A command with no status has outlived its SIGKILL.
        let status = status.unwrap_or(Status::Signaled(libc::SIGKILL));
        let (outcome, exit_status, message) = match (cause, status) {
            (None, Status::Exited(code)) => (Outcome::Exited, code, None),
            (None, Status::Signaled(signal)) => (
                Outcome::Signaled,
                status.shell_code(),
                Some(format!("the job died of {}", signals::name(signal))),
            ),
            (Some(Cause::Limit(breach)), _) => (
                Outcome::Limit,
                describe(breach.limit).1,
                Some(explain(breach)),
            ),
            (Some(Cause::Cancelled(cancel)), _) => (
                Outcome::Cancelled,
                status.shell_code(),
                Some(cancelled(*cancel)),
            ),
            (Some(Cause::Blocked(why)), _) => {
                (Outcome::Blocked, exit::CANNOT_RUN, Some(why.clone()))
            }
            (Some(Cause::NotStarted(code, why)), _) => {
                (Outcome::NotStarted, *code, Some(why.clone()))
            }
            (Some(Cause::Failed(error)), _) => (Outcome::Error, exit::ERROR, Some(error.0.clone())),
        };
        let limit = if let Some(Cause::Limit(breach)) = cause {
            Some(breach.limit)
        } else {
            None
        };
        Self {
            outcome,
            limit,
            exit_status,
            message,
        }
    }

    pub fn add(&mut self, remark: &str) {
        self.message = Some(
            self.message
                .take()
                .map_or(remark.into(), |message| format!("{message}; {remark}")),
        );
    }

    /// Something of ours failed after the job began. It decides the outcome if nothing else has.
    pub fn fail(&mut self, what: &str) {
        if matches!(self.outcome, Outcome::Exited | Outcome::Signaled) {
            (self.outcome, self.exit_status) = (Outcome::Error, exit::ERROR);
        }
        self.add(what);
    }
}

/// A limit's name in the result, its exit status and its name in a message.
pub fn describe(limit: Limit) -> (&'static str, u8, &'static str) {
    match limit {
        Limit::Wall => ("wall_time", exit::TIME_LIMIT, "wall-clock"),
        Limit::Idle => ("idle_time", exit::TIME_LIMIT, "idle"),
        Limit::Output => ("output", exit::OUTPUT_LIMIT, "output"),
        Limit::Cpu => ("cpu_time", exit::RESOURCE_LIMIT, "CPU"),
        Limit::Memory => ("memory", exit::RESOURCE_LIMIT, "memory"),
        Limit::Processes => ("processes", exit::RESOURCE_LIMIT, "process"),
        Limit::FileSize => ("file_size", exit::RESOURCE_LIMIT, "file-size"),
        // These make a call fail, and never end a job.
        other => (other.spec().flag, exit::RESOURCE_LIMIT, other.spec().flag),
    }
}

fn explain(breach: &Breach) -> String {
    let spec = breach.limit.spec();
    let (value, seen) = (spec.unit.human(breach.value), spec.unit.human(breach.seen));
    let deed = match breach.limit {
        Limit::Wall => format!("it was still running after {seen}"),
        Limit::Idle => format!("it wrote nothing for {seen}"),
        Limit::Output => format!("it wrote {seen} to one stream"),
        Limit::Processes => format!("it had {seen} at once"),
        Limit::FileSize => "it tried to write past that in a file".into(),
        _ => format!("it used {seen}"),
    };
    let other_way = if breach.limit == Limit::Output {
        ", or use --on-output-limit truncate"
    } else {
        ""
    };
    format!(
        "the job hit its {} limit of {value}: {deed}; raise it with --{}{other_way}",
        describe(breach.limit).2,
        spec.flag
    )
}

fn cancelled(cancel: Cancel) -> String {
    match cancel {
        Cancel::Signal(signal) => format!(
            "the job was cancelled by {}",
            signals::name(signal.as_raw())
        ),
        Cancel::CallerGone => "the job was cancelled because the calling process ended".into(),
        Cancel::FrontKilled => "the job was killed because the supervisor was".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_cause_outranks_the_exit_code_and_a_failed_cleanup() {
        let wall = Cause::Limit(Breach {
            limit: Limit::Wall,
            value: 1_000_000_000,
            seen: 1_002_000_000,
        });
        let mut ending = Ending::new(Some(&wall), Some(Status::Exited(0)));
        ending.fail("cleanup failed");
        assert_eq!((ending.outcome, ending.exit_status), (Outcome::Limit, 124));
        assert_eq!(
            ending.message.unwrap(),
            "the job hit its wall-clock limit of 1s: it was still running after 1.002s; raise it with --wall; cleanup failed"
        );
    }

    #[test]
    fn a_failed_cleanup_is_no_success() {
        let mut ending = Ending::new(None, Some(Status::Exited(0)));
        assert_eq!(ending.message, None);
        ending.fail("cleanup failed");
        assert_eq!((ending.outcome, ending.exit_status), (Outcome::Error, 125));
    }
}
