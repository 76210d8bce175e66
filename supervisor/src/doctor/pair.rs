//! Runs real jobs for `doctor`'s trials.

use super::Trial;
use crate::error::reason;
use crate::report::OutcomeKind;
use serde::Deserialize;
use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Pair {
    pub supervisor: PathBuf,
    pub launcher: PathBuf,
}

/// A trial job that did not succeed.
#[derive(Clone)]
pub struct Failure {
    pub outcome: OutcomeKind,
    pub message: String,
}

impl Pair {
    pub fn works(&self, flags: &[&str]) -> Trial {
        self.run(flags).map(drop).map_err(|failure| failure.message)
    }

    /// Returns the result. The job is the launcher, the one program that is sure to be there.
    pub fn run(&self, flags: &[&str]) -> Result<Value, Failure> {
        let own_error = |message| Failure {
            outcome: OutcomeKind::Error,
            message,
        };
        let mut command = Command::new(&self.supervisor);
        command
            .env_clear()
            .envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)))
            .args(["--json", "--quiet", "--wall", "10", "--policy", "off"])
            .args(flags)
            .arg("--launcher")
            .arg(&self.launcher)
            .arg("--")
            .arg(&self.launcher)
            .arg("--version");
        // A root may have no /dev/null.
        let output = command
            .stdin(Stdio::inherit())
            .output()
            .map_err(|cause| own_error(reason(cause)))?;
        let result: Value = serde_json::from_slice(&output.stdout)
            .map_err(|_| own_error("the supervisor gave no result".into()))?;
        if output.status.success() {
            return Ok(result);
        }
        Err(Failure {
            outcome: OutcomeKind::deserialize(&result["outcome"]).unwrap_or(OutcomeKind::Error),
            message: result["message"]
                .as_str()
                .unwrap_or("the trial job failed")
                .into(),
        })
    }
}
