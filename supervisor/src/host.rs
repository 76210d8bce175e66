//! What this machine offers a job, and where the paths in its settings lead: plain data.

use crate::environment::Variable;
use crate::error::Error;
use crate::paths::Kind;
use crate::settings::{Rank, Role};
use curfew_common::rlimit::Rlimit;
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::CapabilitySet;
use std::ffi::OsString;
use std::path::PathBuf;

/// The devices that every job may use.
pub const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];

pub struct Host {
    /// The version of Landlock's ABI.
    pub landlock: Result<u32, Errno>,
    pub lacks: Lacks,
    /// The supervisor's effective ids and capabilities.
    pub uid: u32,
    pub gid: u32,
    pub capabilities: CapabilitySet,
    /// `None` if it began outside our PID namespace.
    pub callers_group: Option<Pid>,
    /// The terminal on stdin, under `-i`.
    pub terminal: Option<CallersTerminal>,
    /// Whether stdout is a terminal that the job's user can't open.
    pub stdout_is_closed_terminal: bool,
    pub accounting: Accounting,
    pub cgroup: Option<CgroupFolder>,
    pub places: Places,
}

/// Why the host refused what only an attempt can tell. Until then, it is taken to have each.
#[derive(Clone, Debug, Default)]
pub struct Lacks {
    pub namespaces: Option<String>,
    pub network_namespace: Option<String>,
    /// A seccomp listener, and the means to read the job's calls.
    pub listener: Option<String>,
}

#[derive(Clone, Copy)]
pub struct CallersTerminal {
    pub is_controlling: bool,
    /// Whether the job is to start in its foreground.
    pub is_given_at_start: bool,
}

/// What there is for measuring a job and bounding it. Sizes are in bytes, and `u64::MAX` is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Accounting {
    /// Whether /proc is mounted for this PID namespace.
    pub has_proc: bool,
    /// Whether /proc tells anonymous memory from mapped files.
    pub splits_resident_size: bool,
    /// Those of the folder that `--cgroup` names. `None` without that flag.
    pub cgroup: Option<Controllers>,
    pub data_limit_covers_mmap: bool,
    /// Whether the kernel refuses to reserve more memory than it has.
    pub strict_overcommit: bool,
    /// The supervisor's real uid, which RLIMIT_NPROC goes by.
    pub uid: u32,
    /// The uid that the machine's root has in this user namespace, if it has one.
    pub root_uid: Option<u32>,
    /// Whether the supervisor has a capability that lifts RLIMIT_NPROC.
    pub may_exceed_nproc: bool,
    pub cores: u64,
    pub memory: u64,
    /// How many threads the whole machine has.
    pub threads: u64,
    pub soft_stack_limit: u64,
    /// In the order of [`Rlimit::ALL`].
    pub hard_limits: [u64; Rlimit::ALL.len()],
}

#[derive(Clone, Copy, Debug)]
pub struct Controllers {
    pub memory: bool,
    pub pids: bool,
}

/// The folder of `--cgroup`.
pub struct CgroupFolder {
    /// Where the cgroup file system is mounted.
    pub mount_point: PathBuf,
    /// The uids that may move a process into it, or into one above it.
    pub owners: Vec<u32>,
}

/// Every path is absolute, with its symlinks resolved.
#[derive(Default)]
pub struct Places {
    pub cwd: PathBuf,
    /// Those that flags name, and those that they imply, such as the default root.
    pub all: Vec<Place>,
    /// The git folders that lie outside the roots whose history they hold.
    pub git_folders: Vec<PathBuf>,
    pub redactions: Vec<Redaction>,
    /// What a toolchain needs in order to find itself.
    pub toolchain_variables: Vec<Variable>,
    /// The folders above the job's places whose mode keeps the uid of `--user auto` out, as /root's does.
    pub closed_folders: Vec<PathBuf>,
    /// The caller's.
    pub home: Option<PathBuf>,
    /// The job's TMPDIR, or else /tmp.
    pub temporary: Option<PathBuf>,
    /// Where a scratch folder would be made. `None` if the settings can't call for one.
    pub scratch: Option<Result<PathBuf, Error>>,
    pub common: CommonFolders,
}

/// The folders that all processes have in common, where the host has them.
#[derive(Default)]
pub struct CommonFolders {
    pub tmp: Option<PathBuf>,
    pub shared_memory: Option<PathBuf>,
    pub queues: Option<PathBuf>,
    pub terminals: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub role: Role,
    pub path: PathBuf,
    pub kind: Kind,
    pub rank: Rank,
    /// Whether the job runs without it where it is absent or unusable, as for a profile's paths.
    pub is_optional: bool,
    /// Whether it is made before the job starts, if it is missing then.
    pub is_made: bool,
}

impl Place {
    pub fn implied(role: Role, path: PathBuf, kind: Kind) -> Self {
        Self {
            role,
            path,
            kind,
            rank: Rank::IMPLIED,
            is_optional: false,
            is_made: false,
        }
    }
}

/// A file of `--redact` that has secrets in it. It is also among the places, as a hidden one.
pub struct Redaction {
    pub path: PathBuf,
    pub without_secrets: Vec<u8>,
    /// What stands in for it where no mount can, if its tool can be led there.
    pub copy: Option<RedactedCopy>,
}

/// A file for the scratch folder.
pub struct RedactedCopy {
    pub name: PathBuf,
    pub content: Vec<u8>,
    /// The one that is to name it. `None` if another copy includes it.
    pub variable: Option<OsString>,
}

impl Places {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Place> {
        self.all.iter().filter(move |place| place.role == role)
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.with_role(Role::Root)
            .map(|root| root.path.clone())
            .collect()
    }
}
