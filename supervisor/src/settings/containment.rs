//! Where the job works, and what it is to be kept from.

use curfew_proxy::{Rule, Upstreams};
use rustix::thread::CpuSet;
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct Containment {
    /// `None` leaves it the caller's.
    pub cwd: Option<PathBuf>,
    /// Whether the roots are only those in `paths`, even if none of them exists.
    pub names_roots: bool,
    pub paths: Vec<NamedPath>,
    pub shield: bool,
    pub allows_mounts: bool,
    pub confine: Option<Confine>,
    pub isolate: Isolate,
    pub git_worktree: bool,
    pub guard_git: bool,
    pub reads_toolchain: bool,
    pub sockets: Sockets,
    /// `None` leaves it open.
    pub network: Option<Network>,
    pub no_sharing: bool,
    pub no_fork: bool,
    pub cpus: Option<CpuSet>,
    pub explain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confine {
    Write,
    All,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolate {
    Always,
    /// Wherever the host has namespaces.
    Auto,
    /// Only where Landlock can't hold the rules on files.
    Fallback,
    #[default]
    Never,
}

/// The UNIX sockets that the job may reach, besides its own and the allowed ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sockets {
    #[default]
    All,
    /// Best effort.
    InRoots,
    None,
}

/// What the job may reach: loopback, some hosts, both or neither.
#[derive(Clone, Default)]
pub struct Network {
    pub loopback: bool,
    pub hosts: Vec<Rule>,
    /// The caller's own proxies.
    pub upstreams: Upstreams,
}

impl Network {
    pub fn has_proxy(&self) -> bool {
        !self.hosts.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        !self.loopback && !self.has_proxy()
    }
}

#[derive(Clone, Debug)]
pub struct NamedPath {
    pub role: Role,
    /// It may be relative, and may hold `*` and `**`. One to write to that ends in `/` is made.
    pub path: PathBuf,
    pub rank: Rank,
    /// Whether the job runs without it where it is absent or unusable.
    pub is_optional: bool,
    /// For [`Role::Redact`]: the variable that leads the file's program to a copy.
    pub variable: Option<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Root,
    Read,
    Write,
    Socket,
    ReadOnly,
    Hide,
    Redact,
}

impl Role {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Root => "--root",
            Self::Read => "--read",
            Self::Write => "--write",
            Self::Socket => "--allow-socket",
            Self::ReadOnly => "--read-only",
            Self::Hide => "--hide",
            Self::Redact => "--redact",
        }
    }

    /// Whether it takes access away. The other roles grant it.
    pub fn protects(self) -> bool {
        matches!(self, Self::ReadOnly | Self::Hide | Self::Redact)
    }
}

/// Which of two rules on a path wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Higher for rules that were given on top of others.
    pub layer: u8,
    /// Higher for a later rule.
    pub position: usize,
}

impl Rank {
    /// Of a rule that no flag names.
    pub const IMPLIED: Self = Self {
        layer: 0,
        position: 0,
    };
}
