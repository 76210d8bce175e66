//! What the caller asks for: plain, checked data, which no longer says where a value came from.

mod containment;

pub use containment::{Confine, Containment, Isolate, NamedPath, Network, Rank, Role, Sockets};

use crate::accounts::User;
use crate::environment::Environment;
use crate::limit::Limits;
use crate::paths::CallersFile;
use crate::signals::SignalRouting;
use curfew_policy::Policy;
use rustix::fd::RawFd;
use rustix::process::Pid;
use std::path::PathBuf;
use std::time::Duration;

pub struct Settings {
    pub limits: Limits,
    /// From SIGTERM to SIGKILL, when a limit or the command's exit ends the job.
    pub grace: Duration,
    /// The same after a cancel; `None` to wait for as long as the job takes.
    pub cancel_grace: Option<Duration>,
    /// How long a leftover may go on working off the job's data.
    pub linger: Duration,
    pub signals: SignalRouting,
    /// Whether the output goes into the result, in place of being relayed.
    pub capture: bool,
    /// Whether the result is written anywhere.
    pub wants_result: bool,
    pub overflow: Overflow,
    /// Whether the job's stderr goes into its stdout. A pty implies it.
    pub merge: bool,
    pub pty: bool,
    /// Whether a socket among the standard fds is relayed through a pipe.
    pub pipes: bool,
    /// Whether the output loses its terminal escapes and redrawn lines.
    pub plain: bool,
    /// Whether the output is copied to the file of `--tee`.
    pub tee: bool,
    pub tee_limit: Option<u64>,
    pub environment: Environment,
    pub scratch: bool,
    pub fresh: Option<Fresh>,
    pub input: Input,
    pub passed_fds: PassedFds,
    pub core_dumps: bool,
    pub same_group: bool,
    pub parent: Option<Parent>,
    pub user: Option<User>,
    /// The delegated folder that the job's cgroup is made in. Absolute, with symlinks resolved.
    pub cgroup: Option<PathBuf>,
    pub containment: Containment,
    pub launcher: Option<PathBuf>,
    /// With the caller's HOME and TMPDIR. The plan adds where the job works.
    pub policy: Policy,
}

impl Settings {
    /// Whether we must see the output to do as the flags say.
    pub fn observes_output(&self) -> bool {
        use crate::limit::Limit::{Idle, Output};
        let has = |limit| self.limits.get(limit).is_some();
        self.capture || self.plain || self.tee || has(Output) || has(Idle)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Null,
    File(CallersFile),
    Inherit,
}

/// The inherited fds, from 3 up, that stay open in the job.
#[derive(Debug, PartialEq, Eq)]
pub enum PassedFds {
    All,
    Only(Vec<RawFd>),
}

/// The process whose end cancels the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parent {
    /// Whichever was our parent when we started.
    Current,
    Named(Pid),
}

/// What happens when a stream passes the cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Kill,
    Truncate,
    /// Stdout ends the job, and stderr is truncated.
    KillForStdout,
}

impl Overflow {
    /// Whether stream `index`, 0 for stdout and 1 for stderr, keeps its tail while the job runs on.
    pub fn truncates(self, index: usize) -> bool {
        match self {
            Self::Kill => false,
            Self::Truncate => true,
            Self::KillForStdout => index == 1,
        }
    }
}

/// The files that enter and leave the folder of `--fresh`.
#[derive(Clone, Debug, Default)]
pub struct Fresh {
    pub copy_in: Vec<CopyIn>,
    pub copy_out: Vec<CopyOut>,
}

#[derive(Clone, Debug)]
pub struct CopyIn {
    /// Absolute. `/dev/fd/N` is that inherited fd.
    pub path: PathBuf,
    /// Relative, with no `.` or `..`. If it is empty, a tree's contents go into the folder itself.
    pub name: PathBuf,
}

#[derive(Clone, Debug)]
pub struct CopyOut {
    /// Relative and not empty, with no `.` or `..`.
    pub name: PathBuf,
    /// Absolute. `/dev/fd/N` is that inherited fd.
    pub path: PathBuf,
}
