//! What to run, and under which rules: plain, checked data. Nothing after it sees the command line.

use crate::accounts::Account;
pub use crate::command::Command;
use crate::contain::{Access, Mechanism};
use crate::environment::Environment;
use crate::limit::Limits;
use crate::output::Overflow;
use crate::scratch::Fresh;
use crate::settings::PolicySettings;
use crate::signals::SignalRouting;
use crate::sys::file_access::Fallible;
use rustix::fd::RawFd;
use rustix::process::Pid;
use std::path::PathBuf;
use std::time::Duration;

pub struct JobSpec {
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
    /// Its folder is the working directory, and a root.
    pub fresh: Option<Fresh>,
    /// Absolute, with symlinks resolved. `None` leaves it the caller's.
    pub cwd: Option<PathBuf>,
    /// What `--write` adds to the roots. Absolute, but they need not exist yet.
    pub writable: Vec<PathBuf>,
    /// Those of them that the caller named, and not a profile.
    pub writable_by_name: Vec<PathBuf>,
    pub input: Input,
    pub passed_fds: PassedFds,
    pub core_dumps: bool,
    pub same_group: bool,
    pub die_with_parent: bool,
    /// The calling process, where it has named itself.
    pub parent: Option<Pid>,
    pub user: Option<User>,
    /// The delegated folder that the job's cgroup is made in. Absolute, with symlinks resolved.
    pub cgroup: Option<PathBuf>,
    pub shield: bool,
    pub access: Access,
    pub mechanisms: Vec<Box<dyn Mechanism>>,
    pub launcher: Option<PathBuf>,
    pub policy: PolicySettings,
}

impl JobSpec {
    /// The folders that the job works in.
    pub fn roots(&self) -> &[PathBuf] {
        &self.policy.base.roots
    }

    /// Where the job starts, whether or not `--cwd` says so.
    pub fn working_directory(&self) -> &std::path::Path {
        &self.policy.base.cwd
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Null,
    File(PathBuf),
    Inherit,
}

/// The inherited fds, from 3 up, that stay open in the job.
#[derive(Debug, PartialEq, Eq)]
pub enum PassedFds {
    All,
    Only(Vec<RawFd>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    /// The supplementary groups.
    pub groups: Vec<u32>,
    /// `None` if the user was given as a number.
    pub account: Option<Account>,
    /// Whether the gid is only a copy of a numeric uid.
    pub gid_is_implied: bool,
    /// Whether `--user auto` chose it. Such a user has no home, and so gets a scratch folder.
    pub is_auto: bool,
}

impl User {
    /// Whether the mode of a file grants this user any of the `wanted` access.
    pub fn may(&self, wanted: rustix::fs::Access, file: &rustix::fs::Stat) -> bool {
        let rwx = if file.st_uid == self.uid {
            file.st_mode >> 6
        } else if file.st_gid == self.gid || self.groups.contains(&file.st_gid) {
            file.st_mode >> 3
        } else {
            file.st_mode
        };
        rwx & wanted.bits() != 0
    }

    /// Runs `work` with this user's access to files, in place of ours.
    pub fn with_file_access<T: Fallible>(&self, work: impl FnOnce() -> T) -> T {
        crate::sys::process::with_file_access_of(self.uid, self.gid, work)
    }
}

impl std::fmt::Display for User {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.uid, self.gid)
    }
}
