//! How a job ended, as plain data. The result and its hints are made from this.

use crate::denial::Denials;
use crate::error::Error;
use crate::lifeline::Cancel;
use crate::limit::Breach;
use crate::network::Observed;
use crate::output::{Summary, TeeSummary};
use crate::thread::Failure;
use crate::track::{Status, Usage};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Why the job did not just run and end by itself.
#[derive(Clone, Debug)]
pub enum Cause {
    Limit(Breach),
    Cancelled(Cancel),
    Blocked(String),
    /// The exit status, 126 or 127, and why.
    NotStarted(u8, String),
    Failed(Error),
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Outcome {
    /// `None` also if the command never ran, which the launcher's report explains.
    pub cause: Option<Cause>,
    /// The command's, or the launcher's if it got no further. `None` if it outlived SIGKILL.
    pub status: Option<Status>,
    /// CLOCK_MONOTONIC when the command's exit was seen.
    pub ended_at: Duration,
    /// Whether it was killed because `--cancel-grace` ran out.
    pub outstayed_cancel: bool,
    pub usage: Usage,
    /// Stdout and stderr.
    pub streams: [Summary; 2],
    pub tee: Option<TeeSummary>,
    /// The names of the first few leftovers that we ended. `usage` has their number.
    pub leftover_names: Vec<OsString>,
    pub cut_short: Option<CutShort>,
    /// Whether the kernel handed us the job's orphans.
    pub had_subreaper: bool,
    /// What could not be killed or removed.
    pub cleanup: Result<(), String>,
}

/// Leftovers that were ended while they still worked off the job's data.
pub struct CutShort {
    /// A name is empty where the host does not show it.
    pub helpers: Vec<OsString>,
    /// The `--linger` that ran out, unless a limit or a cancel came first.
    pub after: Option<Duration>,
}

/// What the keeper learned beside the job's own end.
#[derive(Default)]
pub struct Observations {
    pub denials: Denials,
    /// A file that the job's uid was not let into, though the caller's is, and its owner.
    pub closed_file: Option<(PathBuf, u32)>,
    pub network: Observed,
    pub has_unread_input: bool,
    pub command_names_home: bool,
    /// Why the next job of the session starts as this one did.
    pub session_loss: Option<String>,
    pub thread_failures: Vec<Failure>,
}
