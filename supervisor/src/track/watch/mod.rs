//! Measures the job, and holds what it uses against its budgets.

mod cpu;
mod disk;
mod fatal_rlimits;
mod footprint;
mod host_memory;
mod memory;
mod memory_files;
mod pace;
mod peak;
mod sampler;
mod walk;

pub use disk::{Disk, Reservations};
pub use fatal_rlimits::FatalRlimits;
pub use memory_files::{HeldFiles, MemoryFiles};
pub use sampler::Sampler;

use super::job::{Job, Status};
use crate::limit::{Breach, Limit, Limits};
use rustix::io::Result;
use std::time::{Duration, Instant};

/// A job with this many processes over its limit gets no grace, and counting on would only give it time.
const RUNAWAY_PROCESSES: u64 = 64;

/// What the job used; `None` where it was not measured.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub wall: Option<Duration>,
    pub cpu: Option<Duration>,
    pub peak_memory: Option<u64>,
    pub peak_processes: Option<u64>,
    pub leftover_processes: Option<u64>,
    pub disk: Option<u64>,
    /// A budget that the job broke, whether or not that was seen while it ran.
    pub breach: Option<Breach>,
    /// Whether the kernel refused it memory, which can keep even the launcher from starting.
    pub ran_out_of_memory: bool,
    /// Where a figure is less sure than usual.
    pub caveats: Vec<&'static str>,
}

/// How many bytes past a limit on size a job may go and keep its grace.
fn runaway_margin(limit: u64) -> u64 {
    (limit / 8).max(4 << 20)
}

pub struct Watch {
    limits: Limits,
    sampler: Sampler,
    disk: Option<Disk>,
    /// How often the job was found over `--disk`.
    disk_breaches: u32,
    fatal_rlimits: FatalRlimits,
}

impl Watch {
    pub(super) fn new(
        limits: Limits,
        sampler: Sampler,
        disk: Option<Disk>,
        fatal_rlimits: FatalRlimits,
    ) -> Self {
        Self {
            limits,
            sampler,
            disk,
            disk_breaches: 0,
            fatal_rlimits,
        }
    }

    pub(super) fn start(&mut self, now: Instant) {
        self.sampler.start(now);
    }

    /// When [`Self::sample`] is due.
    pub fn next(&self) -> Option<Instant> {
        let sample = self.sampler.next().filter(|_| !self.disk_holds_job());
        sample.into_iter().chain(self.next_disk_check()).min()
    }

    /// Measures what is due, and returns the worst breach. A job that was paused to prove one stays
    /// so until it is signalled, or until the next call.
    pub fn sample(&mut self, job: &mut Job, now: Instant) -> Result<Option<Breach>> {
        let mut breach = None;
        if !self.disk_holds_job() {
            job.resume();
            if self.sampler.next().is_some_and(|next| now >= next) {
                let longest_wait = self.disk.as_ref().map(Disk::look_interval);
                breach = self.sampler.sample(job, now, longest_wait)?;
            }
        }
        let most = self.most_processes();
        if self.next_disk_check().is_some_and(|next| now >= next)
            && let Some(disk) = &mut self.disk
            && !breach.is_some_and(|breach| breach.limit == Limit::Memory && job.is_paused())
            && let Some(added) = disk.check(job, most)?
        {
            self.disk_breaches += 1;
            breach = breach.or(self.limits.check(Limit::Disk, added));
        }
        Ok(breach)
    }

    /// Whether the job is so far over a budget that it gets no grace.
    pub fn is_runaway(&self, breach: &Breach) -> bool {
        match breach.limit {
            Limit::Memory => breach.seen - breach.value > runaway_margin(breach.value),
            Limit::Processes => breach.seen - breach.value >= RUNAWAY_PROCESSES,
            // It is found over again only once it has added that margin to the first figure.
            Limit::Disk => self.disk_breaches > 1,
            _ => false,
        }
    }

    /// How many live processes are worth counting.
    pub fn most_processes(&self) -> u64 {
        self.sampler.most_processes()
    }

    /// How many processes the last sample found.
    pub fn headcount(&self) -> u64 {
        self.sampler.headcount()
    }

    /// Whether the job is known, without a search, to be one sleeping process.
    pub fn is_one_sleeper(&self) -> bool {
        self.sampler.is_one_sleeper()
    }

    /// SIGCHLD may mean that a sleeping job has begun to run, so such a job is sampled at once.
    pub fn on_sigchld(&mut self, now: Instant) {
        self.sampler.on_sigchld(now);
    }

    /// The account of a job that is gone. Its scratch folder and cgroup must still be there.
    pub fn settle(
        &mut self,
        wall: Duration,
        leftovers: Option<u64>,
        status: Option<Status>,
    ) -> Usage {
        let mut usage = Usage {
            wall: Some(wall),
            ..self.sampler.settle(leftovers)
        };
        if let Some(total) = self.disk.as_mut().map(|disk| disk.settle(wall)) {
            usage.disk = Some(total.bytes);
            usage.breach = usage.breach.or(self.limits.check(Limit::Disk, total.bytes));
            usage.caveats.extend(total.caveat);
        }
        let by_rlimit = || self.fatal_rlimits.breach(status?, usage.cpu?);
        usage.breach = usage.breach.or_else(by_rlimit);
        usage
    }

    fn next_disk_check(&self) -> Option<Instant> {
        self.disk.as_ref()?.next(self.sampler.asleep_since())
    }

    fn disk_holds_job(&self) -> bool {
        self.disk.as_ref().is_some_and(Disk::holds_job)
    }
}
