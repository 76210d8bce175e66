//! What the launcher sends back: its report, and a note on each step.

use crate::plan::Requirement;
use curfew_common::note::{Note, Step};
use curfew_common::rlimit::Rlimit;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::io::{Errno, read};
use serde_json::{Value, json};

/// Several times the longest true report, and small enough for the short result.
const MAX_BYTES: usize = 768;

/// The launcher's JSON report on the rlimits.
#[derive(Debug, Default, PartialEq)]
pub enum Rlimits {
    #[default]
    Missing,
    /// The start of a JSON value.
    Unfinished,
    Invalid,
    Read(Value),
}

#[derive(Default)]
pub struct LaunchReport {
    /// Non-blocking. `None` once it has ended.
    pipe: Option<OwnedFd>,
    /// The steps that the job may not run without.
    pub required: Vec<Requirement>,
    received: Vec<u8>,
    notes: Vec<Note>,
    pub rlimits: Rlimits,
}

impl LaunchReport {
    pub fn new(pipe: OwnedFd, required: Vec<Requirement>) -> Self {
        Self {
            pipe: Some(pipe),
            required,
            ..Self::default()
        }
    }

    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Reads what has come. Never blocks.
    pub fn receive(&mut self) {
        let before = self.received.len();
        while let Some(pipe) = &self.pipe {
            let mut buffer = [0; 512];
            match read(pipe, &mut buffer) {
                Ok(len @ 1..) if self.received.len() <= MAX_BYTES => {
                    self.received.extend(&buffer[..len])
                }
                Err(Errno::AGAIN) => break,
                Err(Errno::INTR) => {}
                _ => self.pipe = None,
            }
        }
        if self.received.len() > before {
            self.parse();
        }
    }

    fn parse(&mut self) {
        let (mut text, mut rest) = (Vec::with_capacity(self.received.len()), &self.received[..]);
        self.notes.clear();
        while let [first, after @ ..] = rest {
            if let Some(note) = Note::decode(rest) {
                self.notes.push(note);
                rest = &rest[Note::LEN..];
            } else {
                text.push(*first);
                rest = after;
            }
        }
        self.rlimits = match serde_json::from_slice::<Value>(&text) {
            _ if text.is_empty() => Rlimits::Missing,
            _ if self.received.len() > MAX_BYTES => Rlimits::Invalid,
            Ok(report) if is_well_formed(&report) => Rlimits::Read(report),
            Err(error) if error.is_eof() => Rlimits::Unfinished,
            _ => Rlimits::Invalid,
        };
    }

    /// Whether the limits and the containment were applied, and the command began.
    pub fn ran(&self) -> bool {
        matches!(&self.rlimits, Rlimits::Read(report) if report["status"] == "applied")
            && self
                .required
                .iter()
                .all(|required| self.held(required.step))
            && self.failure(Step::Command).is_none()
    }

    /// Whether it is already clear that [`Self::ran`] will never hold.
    pub fn has_failed(&self) -> bool {
        let undecided =
            self.pipe.is_some() && matches!(self.rlimits, Rlimits::Missing | Rlimits::Unfinished);
        !undecided && !self.ran()
    }

    pub fn applied(&self, limit: Rlimit) -> Option<u64> {
        let Rlimits::Read(report) = &self.rlimits else {
            return None;
        };
        report["applied"][limit.key()].as_u64()
    }

    pub fn held(&self, step: Step) -> bool {
        self.notes.contains(&Note { step, errno: 0 })
    }

    /// Whether the launcher itself was started.
    pub fn launched(&self) -> bool {
        let steps = [Step::Cgroup, Step::Setup, Step::Directory, Step::Launcher];
        steps.iter().all(|&step| self.failure(step).is_none())
    }

    pub fn failure(&self, step: Step) -> Option<Errno> {
        let note = self
            .notes
            .iter()
            .find(|note| note.step == step && note.errno != 0)?;
        Some(Errno::from_raw_os_error(note.errno.into()))
    }

    /// The result's `controls`.
    pub fn into_json(self) -> Value {
        let failed = |why| json!({"status": "failed", "failed": [why]});
        match self.rlimits {
            Rlimits::Read(report) => report,
            Rlimits::Missing => failed("launcher_report_missing"),
            Rlimits::Unfinished | Rlimits::Invalid => failed("launcher_report_invalid"),
        }
    }
}

fn is_well_formed(report: &Value) -> bool {
    let names = |key: &str| {
        report.get(key).is_none_or(|list| {
            list.as_array()
                .is_some_and(|list| list.iter().all(Value::is_string))
        })
    };
    let values = report["applied"]
        .as_object()
        .map(|applied| applied.values().all(Value::is_u64));
    let complete = match report["status"].as_str() {
        Some("applied") => values == Some(true),
        Some("partial" | "failed") => report.get("applied").is_none() || values == Some(true),
        _ => false,
    };
    complete && names("failed") && names("unsupported")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(received: &[u8]) -> LaunchReport {
        let mut launch = LaunchReport {
            received: received.into(),
            ..LaunchReport::default()
        };
        launch.parse();
        launch
    }

    #[test]
    fn notes_may_come_before_and_after_the_report() {
        let note = |step, errno| Note { step, errno }.encode();
        let report = br#"{"applied": {"cpu_seconds": 3}, "status": "applied"}"#;
        let launch = parse(&[&note(Step::Landlock, 0)[..], report].concat());
        assert!(launch.ran() && launch.held(Step::Landlock) && !launch.held(Step::Seccomp));
        assert_eq!(launch.applied(Rlimit::Cpu), Some(3));
        let launch = parse(&[&report[..], &note(Step::Command, 2)].concat());
        assert!(launch.has_failed());
        assert_eq!(launch.failure(Step::Command), Some(Errno::NOENT));
    }

    #[test]
    fn anything_but_a_report_is_invalid() {
        for text in [
            "junk",
            "[]",
            "{}",
            "\0\0\0",
            r#"{"status":"applied"}"#,
            r#"{"status":"failed","failed":1}"#,
        ] {
            assert_eq!(parse(text.as_bytes()).rlimits, Rlimits::Invalid, "{text}");
        }
        assert_eq!(parse(b"{\"status\":").rlimits, Rlimits::Unfinished);
    }
}
