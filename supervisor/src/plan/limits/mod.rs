//! Decides which tracker follows a job, and what holds each of its limits.

use crate::host::Accounting;
use crate::limit::{AUTO, Limit, Limits, SPECS, UNLIMITED};
use crate::units::SECOND;
use curfew_common::rlimit::{MAX_VALUE, Rlimit};

pub const NO_PROC: &str = "without /proc the job is not watched: rlimits bound the memory and, in coarse ticks, the CPU time of each process alone, and the processes of the whole uid";
pub const ROUGH_MEMORY: &str = "/proc gives only resident sizes here, so memory includes mapped files, and shared pages count more than once";
const NO_DELETED_FILES: &str =
    "without /proc, --disk does not see deleted files that are still open";
const SMALL_THREAD_STACKS: &str = "memory that is only reserved counts here, so --stack unlimited leaves glibc's threads 2 MiB of stack each: a size such as --stack 8M gives them that size";

/// What is asked of the tracker.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub limits: Limits,
    /// Whether the keeper is PID 1 of user, PID and IPC namespaces that were made for this job.
    pub isolated: bool,
    pub keeper_threads: u64,
    /// The job's uid, if it is not the keeper's.
    pub other_uid: Option<u32>,
    /// Whether the job keeps the caller's capabilities.
    pub keeps_capabilities: bool,
    /// Whether anyone will read the usage figures and the caveats.
    pub wants_report: bool,
}

/// What holds the job's CPU time, memory and processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tracker {
    /// The kernel holds the memory and the threads, and counts the CPU time. Sampling goes on behind
    /// it, for processes, for huge-TLB pages, and for a job that gets out.
    Cgroup,
    /// Samples of /proc, added up for the whole job.
    #[default]
    Sampling,
    /// Rlimits, for each process alone.
    Rlimits,
}

/// One limit that is in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub limit: Limit,
    /// In the limit's unit. An rlimit may have rounded or lowered what was asked.
    pub value: u64,
    /// What holds it, and then what backs that. It is empty if nothing does.
    pub by: Vec<&'static str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub tracker: Tracker,
    /// Whether a signal to every process in the keeper's PID namespace reaches exactly the job.
    pub owns_pid_namespace: bool,
    /// Whether /proc is sampled while the job runs.
    pub samples: bool,
    pub holds: Vec<Hold>,
    /// What the launcher sets, as soft and hard limit.
    pub rlimits: Vec<(Rlimit, u64)>,
    /// The soft limit that stands for `--stack unlimited`. The job may raise it.
    pub soft_stack_limit: Option<u64>,
    /// Where this host gives less than was asked.
    pub caveats: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("--cgroup needs a /proc of this PID namespace")]
    CgroupWithoutProc,
    #[error(
        "the folder of --cgroup lacks the {0} controller: it must be in cgroup.subtree_control of the folder above"
    )]
    MissingController(&'static str),
}

pub fn choose(request: &Request, host: &Accounting) -> Result<Choice, Refusal> {
    let limits = &request.limits;
    let has = |limit| limits.get(limit).is_some();
    // The job's namespaces have a /proc of their own.
    let tracker = match (host.cgroup, host.has_proc || request.isolated) {
        (None, true) => Tracker::Sampling,
        (None, false) => Tracker::Rlimits,
        (Some(_), false) => return Err(Refusal::CgroupWithoutProc),
        (Some(offers), true) if has(Limit::Memory) && !offers.memory => {
            return Err(Refusal::MissingController("memory"));
        }
        (Some(offers), true) if cgroup_threads(limits).is_some() && !offers.pids => {
            return Err(Refusal::MissingController("pids"));
        }
        (Some(_), true) => Tracker::Cgroup,
    };
    let case = Case {
        request,
        host,
        tracker,
    };
    let soft_stack_limit = case.soft_stack_limit();
    let caveats = [
        (tracker == Tracker::Rlimits, NO_PROC),
        (
            tracker == Tracker::Rlimits && has(Limit::Disk),
            NO_DELETED_FILES,
        ),
        (
            tracker == Tracker::Sampling && !host.splits_resident_size,
            ROUGH_MEMORY,
        ),
        (soft_stack_limit == Some(u64::MAX), SMALL_THREAD_STACKS),
    ];
    let applying = caveats.into_iter().filter(|(applies, _)| *applies);
    let with_value = |rlimit| Some((rlimit, case.rlimit(rlimit)?));
    Ok(Choice {
        tracker,
        owns_pid_namespace: request.isolated,
        samples: tracker != Tracker::Rlimits && (request.wants_report || needs_samples(limits)),
        holds: SPECS
            .iter()
            .filter_map(|row| case.hold(row.limit))
            .collect(),
        rlimits: Rlimit::ALL.into_iter().filter_map(with_value).collect(),
        soft_stack_limit,
        caveats: applying.map(|(_, caveat)| caveat).collect(),
    })
}

impl Choice {
    pub fn rlimit(&self, wanted: Rlimit) -> Option<u64> {
        let found = self.rlimits.iter().find(|(rlimit, _)| *rlimit == wanted);
        found.map(|(_, value)| *value)
    }

    /// The value that a limit has in force.
    pub fn value(&self, limit: Limit) -> Option<u64> {
        let found = self.holds.iter().find(|hold| hold.limit == limit);
        found.map(|hold| hold.value)
    }
}

/// Whether any limit is one that the job can break only by running.
pub fn needs_samples(limits: &Limits) -> bool {
    [Limit::Cpu, Limit::Memory, Limit::Processes, Limit::Disk]
        .iter()
        .any(|&limit| limits.get(limit).is_some())
}

/// The threads that `--nproc auto` allows the job itself. Without `--processes` it sets no limit.
fn automatic_threads(limits: &Limits) -> Option<u64> {
    const FOR_EACH_PROCESS: u64 = 64;
    const LEAST: u64 = 4096;
    let processes = limits.get(Limit::Processes)?;
    Some(processes.saturating_mul(FOR_EACH_PROCESS).max(LEAST))
}

fn cgroup_threads(limits: &Limits) -> Option<u64> {
    const LARGEST_PIDS_MAX: u64 = 1 << 22;
    let threads = match limits.get(Limit::Nproc)? {
        AUTO => automatic_threads(limits)?,
        threads => threads,
    };
    Some(threads.min(LARGEST_PIDS_MAX))
}

/// A request on a host, once the tracker is known.
struct Case<'a> {
    request: &'a Request,
    host: &'a Accounting,
    tracker: Tracker,
}

impl Case<'_> {
    fn hold(&self, limit: Limit) -> Option<Hold> {
        use Limit::{Cpu, Memory, Nproc, Processes};
        let asked = self.request.limits.get(limit)?;
        let Some(rlimit) = limit.spec().rlimit else {
            return Some(Hold {
                limit,
                value: asked,
                by: vec!["supervisor"],
            });
        };
        let set = self.rlimit(rlimit);
        let binds = set.is_some() && self.binds(rlimit);
        let (value, by): (u64, &[&str]) = match (self.tracker, limit) {
            (Tracker::Cgroup, Memory) => (asked, &["cgroup", "supervisor"]),
            (Tracker::Cgroup, Cpu | Processes) => (asked, &["supervisor", "cgroup"]),
            (Tracker::Cgroup, Nproc) => (cgroup_threads(&self.request.limits)?, &["cgroup"]),
            (Tracker::Sampling, Processes) if binds => (asked, &["supervisor", "rlimit"]),
            (Tracker::Sampling, Cpu | Memory | Processes) => (asked, &["supervisor"]),
            (Tracker::Rlimits, Cpu) => (set?.saturating_mul(SECOND), &["rlimit"]),
            (Tracker::Rlimits, Memory | Processes) if !binds => (asked, &[]),
            (_, Nproc) => {
                let threads = set?.saturating_sub(self.threads_beside_job());
                match (binds, self.request.isolated) {
                    (true, true) => (threads, &["rlimit", "namespaces"]),
                    (true, false) => (threads, &["rlimit"]),
                    (false, _) => (threads, &[]),
                }
            }
            _ => (set?, &["rlimit"]),
        };
        let by = by.to_vec();
        Some(Hold { limit, value, by })
    }

    fn rlimit(&self, rlimit: Rlimit) -> Option<u64> {
        let (limits, hard) = (&self.request.limits, self.host.hard_limits[rlimit as usize]);
        let is_watched = self.tracker != Tracker::Rlimits;
        let value = match rlimit {
            Rlimit::Cpu if is_watched => self.cpu_backstop(limits.get(Limit::Cpu)?),
            Rlimit::Cpu => limits.get(Limit::Cpu)?.div_ceil(SECOND),
            // It also counts what is only reserved.
            Rlimit::Data if is_watched => return None,
            Rlimit::Data => limits.get(Limit::Memory)?,
            // It would count the uid's other threads too.
            Rlimit::Processes if self.tracker == Tracker::Cgroup => return None,
            Rlimit::Processes => match limits.get(Limit::Nproc)? {
                // It counts the uid's threads in other containers too, so this leaves room for all
                // that may be the uid's now.
                AUTO => automatic_threads(limits)?.saturating_add(self.host.threads),
                threads => threads.saturating_add(self.threads_beside_job()),
            },
            Rlimit::Stack => match self.soft_stack_limit() {
                None => limits.get(Limit::Stack)?,
                Some(soft) if soft == hard && hard != u64::MAX => hard,
                Some(_) => return None,
            },
            Rlimit::AddressSpace => limits.get(Limit::AddressSpace)?,
            Rlimit::OpenFiles => limits.get(Limit::OpenFiles)?,
            Rlimit::FileSize => limits.get(Limit::FileSize)?,
        };
        Some(value.min(hard).min(MAX_VALUE))
    }

    /// Whether the kernel holds this job to an rlimit that is set.
    fn binds(&self, rlimit: Rlimit) -> bool {
        let (request, host) = (self.request, self.host);
        match rlimit {
            Rlimit::Data => host.data_limit_covers_mmap,
            Rlimit::Processes => {
                let is_root = host.root_uid == Some(request.other_uid.unwrap_or(host.uid));
                let has_our_capabilities =
                    request.keeps_capabilities && request.other_uid.is_none() && !request.isolated;
                !(is_root || has_our_capabilities && host.may_exceed_nproc)
            }
            _ => true,
        }
    }

    /// RLIMIT_CPU charges a whole tick to whoever runs at the tick, which can be many times what a
    /// process has used. So it is set above all the ticks that there are before the wall clock runs
    /// out, and only ever ends a process that has outlived the supervisor.
    fn cpu_backstop(&self, budget: u64) -> u64 {
        let Some(wall) = self.request.limits.get(Limit::Wall) else {
            return MAX_VALUE;
        };
        (wall.div_ceil(SECOND) + 1) * self.host.cores + 2 * budget.div_ceil(SECOND)
    }

    /// In a user namespace RLIMIT_NPROC counts only what is inside. That includes the keeper, if it
    /// has the job's uid, so an exact `--nproc` makes room for it.
    fn threads_beside_job(&self) -> u64 {
        let request = self.request;
        let is_exact = request.limits.get(Limit::Nproc) != Some(AUTO);
        if is_exact && request.isolated && request.other_uid.is_none() {
            request.keeper_threads
        } else {
            0
        }
    }

    /// glibc gives each thread a stack as large as the soft limit, but only 2 MiB if that is infinite.
    /// So `unlimited` is a finite size: more than the job may fill, and little enough to be reserved
    /// for thousands of threads.
    fn soft_stack_limit(&self) -> Option<u64> {
        const USUAL: u64 = 8 << 20;
        /// 4096 of these take half of an address space.
        const LARGEST: u64 = 16 << 30;
        let (limits, host) = (&self.request.limits, self.host);
        if limits.get(Limit::Stack) != Some(UNLIMITED) {
            return None;
        }
        let hard = |rlimit: Rlimit| host.hard_limits[rlimit as usize];
        let reserving_counts = host.strict_overcommit
            || limits.get(Limit::AddressSpace).is_some()
            || hard(Rlimit::AddressSpace).min(hard(Rlimit::Data)) != u64::MAX
            || self.rlimit(Rlimit::Data).is_some();
        if reserving_counts {
            return Some(hard(Rlimit::Stack));
        }
        // Endless recursion is to meet the memory limit first.
        let beyond = |memory: u64| memory.saturating_add((memory / 4).max(2 * USUAL));
        let wanted = limits.get(Limit::Memory).map_or(LARGEST, beyond);
        // The kernel refuses any one mapping that is larger than the machine's memory.
        let mappable = LARGEST.min(host.memory / 8 * 7);
        let callers = match host.soft_stack_limit {
            u64::MAX => USUAL,
            finite => finite.max(USUAL),
        };
        let whole_mebibytes = wanted.min(mappable) >> 20 << 20;
        Some(whole_mebibytes.max(callers).min(hard(Rlimit::Stack)))
    }
}

#[cfg(test)]
pub mod tests;
