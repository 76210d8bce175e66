//! Says what happened: a pure function of the plan and the outcome.

mod cause;
mod from_outcome;
mod hints;
pub mod json;

pub use cause::OutcomeKind;

use crate::denial::Denials;
use crate::error::{Error, reason};
use crate::launch::LaunchReport;
use crate::limit::Limit;
use crate::outcome::Cause;
use crate::output::{NAMES, Summary, TeeSummary};
use crate::plan::Enforced;
use crate::scratch::CopiedOut;
use crate::signals;
use crate::track::Status;
use curfew_common::exit;
use curfew_policy::{Finding, Unchecked, Verdict};
use json::Text;
use serde::{Serialize, Serializer};
use serde_json::Value;
use std::time::Duration;

const FORMAT_VERSION: u32 = 1;

/// The result object. Its keys are a promise: add to them, but never rename or remove one.
#[derive(Clone, Default, Serialize)]
pub struct JobResult {
    version: u32,
    pub outcome: OutcomeKind,
    #[serde(serialize_with = "limit_name")]
    pub limit: Option<Limit>,
    pub exit_status: u8,
    pub message: Option<String>,
    pub exit_code: Option<i32>,
    signal: Option<String>,
    pub stdout: Option<Text>,
    pub stderr: Option<Text>,
    stdout_bytes: Option<u64>,
    stderr_bytes: Option<u64>,
    stdout_truncated: bool,
    stderr_truncated: bool,
    timed_out: bool,
    output_limit_exceeded: bool,
    cleanup_error: Option<String>,
    pub controls: Option<Value>,
    pub usage: Usage,
    #[serde(serialize_with = "as_object")]
    enforcement: Vec<(String, Enforced)>,
    caveats: Vec<String>,
    findings: Vec<Finding>,
    warnings: Vec<Finding>,
    unchecked: Vec<Unchecked>,
    omitted: usize,
    pub profile: Option<String>,
    /// Sentences on what Curfew did that may explain what the job saw, each with the flag that changes it.
    pub hints: Vec<String>,
    pub denials: Denials,
    pub denied_hosts: Vec<String>,
    tee_bytes: Option<u64>,
    tee_truncated: bool,
    copied_out: Vec<CopiedOut>,

    /// Whether the message is also for stderr: we ended or refused the job, or lost something.
    #[serde(skip)]
    pub announce: bool,
    /// Whether what was relayed on stdout and on stderr ended without a newline.
    #[serde(skip)]
    pub mid_line: [bool; 2],
    /// The last few KiB that the job wrote, as evidence for hints.
    #[serde(skip)]
    recent_output: String,
    #[serde(skip)]
    pub leftover_names: Vec<std::ffi::OsString>,
}

#[derive(Clone, Default, Serialize)]
pub struct Usage {
    wall_seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    peak_processes: Option<u64>,
    pub leftover_processes: Option<u64>,
    pub disk_bytes: Option<u64>,
    ended_at: Option<f64>,
}

fn limit_name<S: Serializer>(limit: &Option<Limit>, serializer: S) -> Result<S::Ok, S::Error> {
    limit
        .and_then(|limit| Some(limit.spec().verdict?.name))
        .serialize(serializer)
}

fn as_object<S: Serializer>(
    entries: &[(String, Enforced)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, enforced)| (name, enforced)))
}

fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

impl JobResult {
    /// `status` is the command's, or the launcher's if it got no further.
    pub fn new(cause: Option<Cause>, status: Option<Status>) -> Self {
        let limit = if let Some(Cause::Limit(breach)) = cause {
            Some(breach.limit)
        } else {
            None
        };
        let announce = cause.is_some();
        // A command with no status has outlived its SIGKILL.
        let (outcome, exit_status, message) =
            cause::describe(cause, status.unwrap_or(Status::Signaled(libc::SIGKILL)));
        Self {
            version: FORMAT_VERSION,
            outcome,
            limit,
            exit_status,
            message,
            stdout_bytes: Some(0),
            stderr_bytes: Some(0),
            timed_out: limit.is_some() && exit_status == exit::TIME_LIMIT,
            output_limit_exceeded: limit == Some(Limit::Output),
            announce,
            ..Self::default()
        }
    }

    /// For a job that never had a process.
    pub fn unstarted(cause: Cause) -> Self {
        let signal = if let Cause::Cancelled(cancel) = cause {
            cancel.signal()
        } else {
            None
        };
        Self::new(
            Some(cause),
            Some(Status::Signaled(
                signal.map_or(libc::SIGTERM, |signal| signal.as_raw()),
            )),
        )
    }

    pub fn failed(error: Error) -> Self {
        Self::unstarted(Cause::Failed(error))
    }

    /// For a job whose keeper died, and took all that was known of it along.
    pub fn lost(error: Error) -> Self {
        Self {
            stdout_bytes: None,
            stderr_bytes: None,
            controls: Some(LaunchReport::default().into_json()),
            ..Self::failed(error)
        }
    }

    /// `ended_at` is on CLOCK_MONOTONIC.
    fn set_command_end(&mut self, status: Status, ended_at: Duration) {
        let (code, signal) = match status {
            Status::Exited(code) => (code.into(), None),
            Status::Signaled(signal) => (-signal, Some(signals::name(signal))),
        };
        self.exit_code = Some(if self.output_limit_exceeded {
            exit::OUTPUT_LIMIT.into()
        } else {
            code
        });
        self.signal = signal;
        self.usage.ended_at = Some(seconds(ended_at));
    }

    fn set_usage(&mut self, usage: &crate::track::Usage) {
        self.usage.wall_seconds = usage.wall.map(seconds);
        self.usage.cpu_seconds = usage.cpu.map(seconds);
        self.usage.peak_memory_bytes = usage.peak_memory;
        self.usage.peak_processes = usage.peak_processes;
        self.usage.leftover_processes = usage.leftover_processes;
        self.usage.disk_bytes = usage.disk;
        usage.caveats.iter().for_each(|&caveat| self.caveat(caveat));
    }

    fn set_streams(&mut self, streams: [Summary; 2]) {
        for (name, stream) in NAMES.into_iter().zip(&streams) {
            self.recent_output += &String::from_utf8_lossy(&stream.recent);
            if let Some(errno) = stream.error {
                self.fail(&format!("cannot write the job's {name}: {}", reason(errno)));
            } else if stream.undelivered > 0 {
                let bytes = stream.undelivered;
                self.note_loss(&format!(
                    "{bytes} bytes of {name} were dropped, because nobody read them in time"
                ));
            }
        }
        self.mid_line = streams.each_ref().map(|stream| stream.mid_line);
        [self.stdout_bytes, self.stderr_bytes] = streams
            .each_ref()
            .map(|stream| (!stream.uncounted).then_some(stream.bytes));
        [self.stdout_truncated, self.stderr_truncated] =
            streams.each_ref().map(|stream| stream.truncated);
        [self.stdout, self.stderr] = streams.map(|stream| stream.captured.map(Text));
    }

    fn set_tee(&mut self, tee: TeeSummary) {
        (self.tee_bytes, self.tee_truncated) = (Some(tee.bytes), tee.loss.is_some());
        if let Some(loss) = tee.describe_loss() {
            self.announce(&loss);
        }
    }

    pub fn set_copied_out(&mut self, files: Vec<CopiedOut>) {
        for file in &files {
            match file.complaint() {
                Some(complaint) if file.is_our_failure() => self.fail(&complaint),
                Some(complaint) => {
                    self.remark(&complaint);
                    self.announce = true;
                }
                None => {}
            }
        }
        self.copied_out = files;
    }

    pub fn set_verdict(&mut self, verdict: Verdict) {
        (self.findings, self.warnings, self.unchecked) =
            (verdict.findings, verdict.warnings, verdict.unchecked);
    }

    /// Says that this host gave less than was asked.
    pub fn caveat(&mut self, caveat: impl Into<String>) {
        self.caveats.push(caveat.into());
    }

    /// Adds a clause to the message.
    pub fn remark(&mut self, remark: &str) {
        self.message = Some(
            self.message
                .take()
                .map_or(remark.into(), |message| format!("{message}; {remark}")),
        );
    }

    /// Something of ours failed after the job began. It decides the outcome if nothing else has.
    pub fn fail(&mut self, what: &str) {
        if matches!(self.outcome, OutcomeKind::Exited | OutcomeKind::Signaled) {
            (self.outcome, self.exit_status) = (OutcomeKind::Error, exit::ERROR);
        }
        self.remark(what);
        self.announce = true;
    }

    pub fn note_cleanup(&mut self, cleanup: Result<(), String>) {
        if let Err(error) = cleanup {
            self.fail(&format!("cleanup failed: {error}"));
            self.cleanup_error = Some(error);
        }
    }

    /// Whether the command ran, and ended by itself with a failure. Only such a job gets guesses.
    pub fn failed_by_itself(&self) -> bool {
        matches!(self.outcome, OutcomeKind::Exited | OutcomeKind::Signaled) && self.exit_status != 0
    }

    /// Whether the end of the job's output has any of these texts.
    pub fn output_mentions(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.recent_output.contains(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limit::Breach;

    #[test]
    fn the_first_cause_outranks_the_exit_code_and_a_failed_cleanup() {
        let wall = Breach {
            limit: Limit::Wall,
            value: 1_000_000_000,
            seen: 1_002_000_000,
        };
        let mut result = JobResult::new(Some(Cause::Limit(wall)), Some(Status::Exited(0)));
        result.fail("cleanup failed");
        assert_eq!(
            (result.outcome, result.exit_status),
            (OutcomeKind::Limit, 124)
        );
        assert_eq!(
            result.message.unwrap(),
            "the job hit its wall-clock limit of 1s: it was still running after 1.002s; raise it with --wall; cleanup failed"
        );
    }

    #[test]
    fn a_failed_cleanup_is_no_success() {
        let mut result = JobResult::new(None, Some(Status::Exited(0)));
        assert_eq!(result.message, None);
        result.fail("cleanup failed");
        assert_eq!(
            (result.outcome, result.exit_status),
            (OutcomeKind::Error, 125)
        );
    }
}
