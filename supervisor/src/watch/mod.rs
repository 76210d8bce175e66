//! Samples the job's CPU time, memory and processes, and holds them against the budgets.

mod cpu;
mod footprint;
mod memory;
mod pace;

pub use pace::FIRST_SAMPLE;

use crate::job::{Headcount, Job};
use crate::limit::{Breach, Limit, Limits};
use crate::procfs::{Process, find};
use crate::sys::clock::{Tripwire, cpu_time};
use crate::sys::process::reaped_account;
use cpu::Cpu;
use footprint::Footprint;
use memory::Memory;
use pace::Headroom;
use rustix::io::Result;
use rustix::param::page_size;
use std::time::{Duration, Instant};

const BUDGETS: [Limit; 3] = [Limit::Cpu, Limit::Memory, Limit::Processes];

/// This many processes over the limit are a storm: counting on would only give it time.
const STORM: u64 = 64;

/// Even a job that seems not to have run is looked at this often.
const LONGEST_SKIP: Duration = Duration::from_secs(2);

/// What the job used; `None` where it was not measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub wall: Option<Duration>,
    pub cpu: Option<Duration>,
    pub peak_memory: Option<u64>,
    pub peak_processes: Option<u64>,
    pub leftover_processes: Option<u64>,
}

pub fn has_budget(limits: &Limits) -> bool {
    BUDGETS.iter().any(|&limit| limits.get(limit).is_some())
}

/// Whether the job is so far over a budget that it gets no grace.
pub fn is_runaway(breach: &Breach) -> bool {
    match breach.limit {
        Limit::Memory => breach.seen - breach.value > (breach.value / 8).max(4 << 20),
        Limit::Processes => breach.seen - breach.value >= STORM,
        _ => false,
    }
}

pub struct Watch {
    limits: Limits,
    /// When the next sample is due; `None` if the job is not sampled.
    next: Option<Instant>,
    started: Instant,
    sampled: Instant,
    /// The last sample, sorted by pid.
    members: Vec<Process>,
    /// Set while the job is quiet.
    tripwires: Option<Vec<Tripwire>>,
    cpu: Cpu,
    memory: Memory,
    faults: u64,
    peak_processes: u64,
}

impl Watch {
    pub fn new(limits: Limits, sampling: bool, now: Instant) -> Self {
        let mut watch = Self {
            limits,
            next: None,
            started: now,
            sampled: now,
            members: Vec::new(),
            tripwires: None,
            cpu: Cpu::default(),
            memory: Memory::default(),
            faults: 0,
            peak_processes: 1,
        };
        let first = watch
            .headroom(2)
            .while_busy(Duration::ZERO)
            .min(FIRST_SAMPLE);
        watch.next = sampling.then(|| now + first);
        watch
    }

    pub fn next(&self) -> Option<Instant> {
        self.next
    }

    /// How many live processes are worth counting.
    pub fn most_processes(&self) -> u64 {
        self.limits
            .get(Limit::Processes)
            .map_or(u64::MAX, |limit| limit + STORM - 1)
    }

    pub fn headcount(&self) -> u64 {
        let mut count = Headcount::default();
        self.members.iter().for_each(|process| count.add(process));
        count.total()
    }

    /// Whether the job is known, without a search, to be one sleeping process.
    pub fn is_one_sleeper(&self) -> bool {
        self.members.len() == 1 && self.has_not_run()
    }

    /// SIGCHLD came, perhaps from a tripwire: a quiet job has stirred.
    pub fn stir(&mut self, now: Instant) {
        if self.tripwires.take().is_some() {
            self.next = Some(now);
        }
    }

    /// Takes a sample, and returns the worst breach in it.
    pub fn sample(&mut self, job: &mut Job, now: Instant) -> Result<Option<Breach>> {
        if self.has_not_run() && (now - self.sampled < LONGEST_SKIP || !has_budget(&self.limits)) {
            self.next = Some(now + self.quiet_interval(now));
            return Ok(None);
        }
        let (reaped, cpu_before) = (reaped_account(), self.cpu.used);
        let mut members = job.members(self.most_processes())?;
        members.sort_unstable_by_key(|process| process.pid.as_raw_pid());
        let earlier = std::mem::replace(&mut self.members, members);
        self.cpu.update(reaped.cpu, &self.members, |process| {
            find(&earlier, |then| then, process)
        });

        let live = self.headcount();
        self.peak_processes = self.peak_processes.max(live);
        let crowded = self.limits.check(Limit::Processes, live);
        if crowded.as_ref().is_some_and(is_runaway) {
            return Ok(crowded);
        }

        let faults = reaped.faults
            + self
                .members
                .iter()
                .map(|process| process.faults)
                .sum::<u64>();
        let faulted = self.faulted(faults);
        self.faults = self.faults.max(faults);
        let held = self.memory.update(
            Footprint::of_all(&self.members)?,
            faulted,
            self.limits.get(Limit::Memory),
        )?;

        self.schedule(Duration::from_nanos(self.cpu.used - cpu_before), now);
        let swollen = self.limits.check(Limit::Memory, held);
        Ok(swollen
            .or(crowded)
            .or(self.limits.check(Limit::Cpu, self.cpu.used)))
    }

    /// The account of a job that is gone, and a budget that it broke between samples.
    pub fn settle(&self, wall: Duration, leftovers: Option<u64>) -> (Usage, Option<Breach>) {
        let reaped = reaped_account();
        let cpu = reaped.cpu.max(self.cpu.used);
        let memory = self.memory.final_peak(
            reaped.largest,
            self.faulted(reaped.faults),
            reaped.faults * page_size() as u64,
            self.limits.get(Limit::Memory),
        );
        let processes = self.peak_processes.max(leftovers.unwrap_or(0));
        let usage = Usage {
            wall: Some(wall),
            cpu: Some(Duration::from_nanos(cpu)),
            peak_memory: self.next.and(Some(memory)).filter(|&bytes| bytes > 0),
            peak_processes: self.next.and(Some(processes)),
            leftover_processes: leftovers,
        };
        let seen = [Some(cpu), usage.peak_memory, usage.peak_processes];
        let mut breaches = BUDGETS
            .into_iter()
            .zip(seen)
            .filter_map(|(limit, seen)| self.limits.check(limit, seen?));
        (usage, breaches.next())
    }

    fn faulted(&self, total_faults: u64) -> u64 {
        total_faults.saturating_sub(self.faults) * page_size() as u64
    }

    /// A job that has used no CPU time has neither forked nor allocated.
    fn has_not_run(&self) -> bool {
        self.tripwires.is_some()
            && self
                .members
                .iter()
                .all(|process| cpu_time(process.pid) == Some(process.own_cpu))
    }

    fn schedule(&mut self, used: Duration, now: Instant) {
        let interval = now - std::mem::replace(&mut self.sampled, now);
        let busy = used * 20 > interval
            || self.memory.postponed
            || self.members.iter().any(Process::is_runnable);
        let tripwire = |process: &Process| Tripwire::set(process.pid, Duration::from_millis(2));
        self.tripwires = (!busy).then(|| self.members.iter().filter_map(tripwire).collect());
        let wait = if busy {
            let threads: u64 = self.members.iter().map(|process| process.threads).sum();
            let cores =
                rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into());
            // The job may widen its own affinity, and start more threads.
            self.headroom((threads * 2).min(cores).max(2))
                .while_busy(now.elapsed())
        } else {
            self.quiet_interval(now)
        };
        self.next = Some(Instant::now() + wait);
    }

    fn quiet_interval(&self, now: Instant) -> Duration {
        let interval = self.headroom(2).while_quiet();
        // With nothing to enforce, a sleeping job is looked at ever more rarely.
        if has_budget(&self.limits) {
            interval
        } else {
            interval.max(now - self.started)
        }
    }

    fn headroom(&self, cores: u64) -> Headroom {
        // The slack keeps a job that lives just under its memory limit from being sampled nonstop.
        let memory = self
            .limits
            .get(Limit::Memory)
            .map(|limit| limit + limit / 16);
        Headroom {
            cpu: self
                .limits
                .get(Limit::Cpu)
                .map(|limit| limit.saturating_sub(self.cpu.used)),
            memory: memory.map(|limit| limit.saturating_sub(self.memory.ceiling)),
            cores,
        }
    }
}
