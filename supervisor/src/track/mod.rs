//! Follows the job.
//!
//! [`Tracking`] sets up what the plan's [`Choice`] says. It then starts a [`Job`], which signals, kills
//! and reaps, and a [`Watch`], which measures and ends in a [`Usage`].

mod cgroup;
mod job;
pub mod procfs;
mod watch;

pub use cgroup::Cgroup;
pub use job::{Job, Orphans, Status, listed_children};
pub use procfs::is_usable as proc_is_usable;
pub use watch::{HeldFiles, Reservations, Usage, Watch};

use crate::error::Error;
use crate::limit::{Limit, Limits};
use crate::log::BestEffort;
use crate::plan::limits::{Choice, Tracker};
use crate::sys::spawn::Group;
use job::Reach;
use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::process::{Pid, Resource, Rlimit, getpid, getrlimit, set_child_subreaper, setrlimit};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;
use watch::{Disk, FatalRlimits, MemoryFiles, Sampler};

pub const NO_SUBREAPER: &str = "without a subreaper, an orphan that leaves the job's session and closes its output can survive, uncounted";

/// Makes this process a subreaper, if it can. Orphans then become our children, so having no child
/// means that the job is gone.
pub fn adopt_orphans() -> bool {
    set_child_subreaper(Some(Pid::INIT)).is_ok() || getpid().is_init()
}

pub fn usable_cores() -> u64 {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into())
}

/// Says that the keeper is PID 1 of user, PID and IPC namespaces that were made for this job.
#[derive(Default)]
pub struct Namespaces {
    /// The root of each tmpfs that the job alone can reach.
    pub filesystems: Vec<OwnedFd>,
}

/// Where the job keeps things.
#[derive(Default)]
pub struct Setup {
    pub cgroup: Option<Rc<Cgroup>>,
    pub namespaces: Option<Namespaces>,
    /// The folders that `--disk` measures. They need not exist yet.
    pub job_folders: Vec<PathBuf>,
    /// Files in memory that the keeper holds for the job. They count toward `--memory`.
    pub held_files: HeldFiles,
    /// Where the supervisor writes for the caller: stdout, stderr and `--tee`. None counts as the job's.
    pub callers_files: Vec<BorrowedFd<'static>>,
    /// The job's uid and gid, if they are not ours.
    pub user: Option<(u32, u32)>,
    /// Whether the job inherits fds beside the standard three.
    pub inherits_fds: bool,
    /// Shared with whoever holds the job's `fallocate` calls, if anyone does.
    pub reservations: Reservations,
}

/// A tracker that waits for its job.
pub struct Tracking {
    reach: Reach,
    subreaper: bool,
    watch: Watch,
}

impl Tracking {
    /// To be called just before the job starts, since `--disk` takes its baseline here. It makes the
    /// keeper a subreaper, and gives it the stack limit that the job is to inherit.
    pub fn new(limits: Limits, choice: &Choice, setup: Setup) -> Result<Self, Error> {
        if let Some(bytes) = choice.soft_stack_limit {
            let limit = Rlimit {
                current: Some(bytes),
                ..getrlimit(Resource::Stack)
            };
            setrlimit(Resource::Stack, limit).or_log("raise the stack limit");
        }
        let reach = match (choice.tracker, &setup.cgroup) {
            (Tracker::Rlimits, _) => Reach::Children,
            _ if choice.owns_pid_namespace => Reach::PidNamespace,
            (_, Some(cgroup)) => Reach::Cgroup(cgroup.clone()),
            (_, None) => Reach::Descendants,
        };
        let fatal_rlimits = FatalRlimits::new(choice, &setup);
        let disk = limits
            .get(Limit::Disk)
            .map(|limit| Disk::new(limit, &setup));
        let cgroup = setup.cgroup.clone();
        let sampler = Sampler::new(limits, choice.samples, cgroup, MemoryFiles::new(setup));
        Ok(Self {
            reach,
            subreaper: adopt_orphans(),
            watch: Watch::new(limits, sampler, disk.transpose()?, fatal_rlimits),
        })
    }

    /// Follows the command that started `now`. `pipes` gives the inode numbers of its output pipes.
    pub fn follow(
        mut self,
        leader: Pid,
        group: Group,
        pipes: &dyn Fn() -> Vec<u64>,
        now: Instant,
    ) -> (Job, Watch) {
        self.watch.start(now);
        let job = Job::new(leader, group, self.subreaper, self.reach, pipes);
        (job, self.watch)
    }
}
