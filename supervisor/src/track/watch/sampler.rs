//! Samples the job's CPU time, memory and processes from /proc.

use super::cpu::Cpu;
use super::memory::{Memory, Urgency};
use super::memory_files::MemoryFiles;
use super::pace::{BUSY, FIRST_SAMPLE, Headroom, rest_after};
use super::surge::{CROWD, HORIZON, Surge};
use super::{STORM, Usage, has_budget};
use crate::limit::{Breach, Limit, Limits};
use crate::sys::clock::{CpuAlarm, cpu_time, own_cpu_time};
use crate::sys::process::reaped_account;
use crate::track::Cgroup;
use crate::track::job::{Headcount, Job};
use crate::track::procfs::{Process, find};
use rustix::io::Result;
use rustix::param::page_size;
use std::rc::Rc;
use std::time::{Duration, Instant};

const MEMORY_IN_DOUBT: &str =
    "a process denied access to its memory map, so pages that it shares may count more than once";

/// Even a job that seems not to have run is looked at this often.
const LONGEST_SKIP: Duration = Duration::from_secs(2);

/// A job that uses less than one part in this many of a core is quiet.
const QUIET_SHARE: u32 = 20;

/// A process of a quiet job wakes us when it has used this much more CPU time.
const TRIPWIRE: Duration = Duration::from_millis(2);

pub struct Sampler {
    limits: Limits,
    /// Where the job has one, it holds the memory and counts the CPU time.
    cgroup: Option<Rc<Cgroup>>,
    cgroup_cpu: u64,
    /// When the next sample is due; `None` if the job is not sampled.
    next: Option<Instant>,
    /// Whether the job is known to have a [`CROWD`] of runnable processes.
    crowded: bool,
    started: Instant,
    sampled: Instant,
    /// How long after that the next may be put off, for what it cost.
    rest: Duration,
    /// The last sample, sorted by pid.
    members: Vec<Process>,
    /// Set while the job is quiet.
    tripwires: Option<Vec<CpuAlarm>>,
    cpu: Cpu,
    memory: Memory,
    surge: Surge,
    /// The job's page faults, as of the last sample.
    faults: u64,
    peak_processes: u64,
}

impl Sampler {
    /// Takes no sample, and has only the kernel's final account.
    pub fn idle(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            cgroup: None,
            cgroup_cpu: 0,
            next: None,
            crowded: false,
            started: now,
            sampled: now,
            rest: Duration::ZERO,
            members: Vec::new(),
            tripwires: None,
            cpu: Cpu::default(),
            memory: Memory::default(),
            surge: Surge::default(),
            faults: 0,
            peak_processes: 1,
        }
    }

    pub fn new(limits: Limits, files: MemoryFiles, now: Instant) -> Self {
        let mut sampler = Self::idle(limits, now);
        sampler.memory = Memory::new(limits.get(Limit::Memory), files);
        if limits.get(Limit::Memory).is_some() {
            // A lack of fds that lasts will fail the first sample.
            let _ = sampler.surge.look();
        }
        sampler.next = Some(
            now + sampler
                .headroom(2)
                .while_busy(Duration::ZERO)
                .min(FIRST_SAMPLE),
        );
        sampler
    }

    pub fn behind(self, cgroup: Rc<Cgroup>) -> Self {
        Self {
            cgroup: Some(cgroup),
            ..self
        }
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

    /// Takes a sample, and returns the worst breach in it. If the job was paused to prove that,
    /// it is left so.
    pub fn sample(&mut self, job: &mut Job, now: Instant) -> Result<Option<Breach>> {
        if self.has_not_run() && (now - self.sampled < LONGEST_SKIP || !has_budget(&self.limits)) {
            self.next = Some(now + self.quiet_interval(now));
            return Ok(None);
        }
        let own_cpu = own_cpu_time();
        if self.is_surging(job)? {
            if self.is_over_memory(self.surge.estimate()) {
                self.pause(job)?;
            } else if self.sample_can_wait(now) {
                self.next = Some(self.next_look());
                return Ok(None);
            }
        } else if self.can_rest(now) {
            self.next = Some(now + BUSY);
            return Ok(None);
        }
        let breach = self.measure(job, now)?;
        let is_false_alarm = job.is_paused() && breach.is_none();
        if is_false_alarm {
            job.resume();
        }
        let cost = own_cpu_time().saturating_sub(own_cpu);
        if is_false_alarm {
            self.surge.note_false_alarm(cost);
        }
        let is_steady =
            self.tripwires.is_none() && !self.crowded && !self.memory.has_work_waiting();
        self.rest = if is_steady {
            rest_after(cost, now - self.started)
        } else {
            Duration::ZERO
        };
        Ok(breach)
    }

    /// Whether a sample can be left out: the last one was costly, and no budget can run out before
    /// the next look.
    fn can_rest(&self, now: Instant) -> bool {
        let unwatched = now + BUSY - self.sampled;
        unwatched < self.rest
            && unwatched < self.headroom(usable_cores()).lasts()
            && self.sample_can_wait(now)
    }

    /// Whether the job is a crowd, and the host's memory rises fast enough to take it over its limit.
    fn is_surging(&mut self, job: &mut Job) -> Result<bool> {
        let Some(limit) = self.unheld_memory_limit() else {
            return Ok(false);
        };
        self.surge.look()?;
        let rising = self.surge.is_heading_for(limit);
        self.crowded = self.crowded || rising && job.has_runnable(CROWD)?;
        Ok(rising && self.crowded)
    }

    /// The memory limit, unless the kernel holds it.
    fn unheld_memory_limit(&self) -> Option<u64> {
        self.limits
            .get(Limit::Memory)
            .filter(|_| self.cgroup.is_none())
    }

    fn cgroup_breach(&self) -> Option<Breach> {
        self.cgroup
            .as_ref()?
            .memory_breach(self.limits.get(Limit::Memory)?)
    }

    /// Whether the count may be too high, where the cgroup has a better one.
    fn defers_to_cgroup(&self) -> bool {
        self.cgroup.is_some() && self.memory.in_doubt
    }

    /// In nanoseconds.
    fn cpu_used(&self) -> u64 {
        self.cpu.used.max(self.cgroup_cpu)
    }

    fn is_over_memory(&self, bytes: u64) -> bool {
        self.limits.check(Limit::Memory, bytes).is_some()
    }

    /// Whether the other budgets are sure to hold for now.
    fn sample_can_wait(&self, now: Instant) -> bool {
        let cpu = Headroom {
            memory: None,
            ..self.headroom(usable_cores())
        };
        let processes = self.headcount().max(1) + self.surge.new_threads();
        now - self.sampled < HORIZON.min(cpu.lasts())
            && self.limits.check(Limit::Processes, processes).is_none()
    }

    fn pause(&self, job: &mut Job) -> Result<()> {
        if self.surge.allows_stop(self.started.elapsed()) {
            job.pause(self.most_processes())?;
        }
        Ok(())
    }

    fn measure(&mut self, job: &mut Job, now: Instant) -> Result<Option<Breach>> {
        let (reaped, cpu_before) = (reaped_account(), self.cpu_used());
        let mut members = job.members(self.most_processes())?;
        members.sort_unstable_by_key(|process| process.pid.as_raw_pid());
        let earlier = std::mem::replace(&mut self.members, members);
        self.cpu.update(reaped.cpu, &self.members, |process| {
            find(&earlier, |then| then, process)
        });

        self.cgroup_cpu = self.cgroup.as_deref().map_or(0, Cgroup::cpu_time);

        let live = self.headcount();
        self.peak_processes = self.peak_processes.max(live);
        let too_many = self.limits.check(Limit::Processes, live);
        if live > self.most_processes() {
            return Ok(too_many);
        }

        let faults = reaped.faults
            + self
                .members
                .iter()
                .map(|process| process.faults)
                .sum::<u64>();
        let faulted = self.faulted(faults);
        self.faults = self.faults.max(faults);
        let runnable = self
            .members
            .iter()
            .filter(|process| process.is_runnable())
            .count();
        self.crowded = runnable >= CROWD || job.is_paused();

        let urgency = self.memory.bound(&self.members, faulted)?;
        if self.crowded && urgency == Urgency::Soaring {
            self.pause(job)?;
        }
        // An exact count beside a crowd that is growing would keep us from the next look.
        let growing = faulted > self.headroom(2).memory.unwrap_or(u64::MAX) / 16;
        let exact = job.is_paused()
            || urgency >= Urgency::Limit
            || urgency == Urgency::Peak && !(self.crowded && growing);
        let held = self.memory.conclude(&self.members, exact)?;
        self.surge.note_sample(self.memory.ceiling(), exact);

        self.schedule(Duration::from_nanos(self.cpu_used() - cpu_before), now);
        Ok(self
            .cgroup_breach()
            .or(self
                .limits
                .check(Limit::Memory, held)
                .filter(|_| !self.defers_to_cgroup()))
            .or(too_many)
            .or(self.limits.check(Limit::Cpu, self.cpu_used())))
    }

    /// The account of a job that is gone, with a budget that it broke between samples.
    pub fn settle(&mut self, leftovers: Option<u64>) -> Usage {
        let reaped = reaped_account();
        let (cgroup, faulted) = (self.cgroup.as_deref(), self.faulted(reaped.faults));
        let cpu = reaped
            .cpu
            .max(self.cpu.used)
            .max(cgroup.map_or(0, Cgroup::cpu_time));
        let processes = self
            .next
            .and(Some(self.peak_processes.max(leftovers.unwrap_or(0))));
        // Behind a cgroup, a peak between samples needs no estimate.
        let sampled = match cgroup {
            Some(_) => Some(self.memory.peak).filter(|_| !self.defers_to_cgroup()),
            None => self.next.map(|_| self.memory.final_peak(&reaped, faulted)),
        };
        let ran_out = self.cgroup_breach();
        let seen = [
            (Limit::Cpu, Some(cpu)),
            (Limit::Memory, sampled),
            (Limit::Processes, processes),
        ];
        let breach = seen
            .into_iter()
            .find_map(|(limit, seen)| self.limits.check(limit, seen?));
        let in_doubt = self.memory.in_doubt && self.cgroup.is_none();
        Usage {
            cpu: Some(Duration::from_nanos(cpu)),
            peak_memory: sampled
                .max(self.cgroup.as_deref().and_then(Cgroup::peak_memory))
                .filter(|&bytes| bytes > 0),
            peak_processes: processes,
            leftover_processes: leftovers,
            breach: ran_out.or(breach),
            ran_out_of_memory: ran_out.is_some(),
            caveats: Vec::from_iter(in_doubt.then_some(MEMORY_IN_DOUBT)),
            ..Usage::default()
        }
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

    /// `used` is the job's CPU time since the last sample, and `now` is when this one began.
    fn schedule(&mut self, used: Duration, now: Instant) {
        let interval = now - std::mem::replace(&mut self.sampled, now);
        let busy = used * QUIET_SHARE > interval
            || self.crowded
            || self.memory.has_work_waiting()
            || self.members.iter().any(Process::is_runnable);
        let tripwire = |process: &Process| CpuAlarm::set(process.pid, TRIPWIRE);
        self.tripwires = (!busy).then(|| self.members.iter().filter_map(tripwire).collect());
        let wait = if busy {
            self.headroom(self.cores()).while_busy(now.elapsed())
        } else {
            self.quiet_interval(now)
        };
        self.next = Some(Instant::now() + wait);
        if self.crowded
            && self
                .unheld_memory_limit()
                .is_some_and(|limit| self.surge.is_heading_for(limit))
        {
            self.next = Some(self.next_look());
        }
    }

    /// When to look at the host's memory again, for a crowded job.
    fn next_look(&self) -> Instant {
        let headroom = Headroom {
            memory: self.memory_headroom(self.surge.estimate()),
            ..self.headroom(self.cores())
        };
        Instant::now() + headroom.while_busy(Duration::ZERO)
    }

    /// How many cores the job may soon be using: it can widen its affinity, and start more threads.
    fn cores(&self) -> u64 {
        let threads: u64 = self.members.iter().map(|process| process.threads).sum();
        (threads * 2).min(usable_cores()).max(2)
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
        Headroom {
            cpu: self
                .limits
                .get(Limit::Cpu)
                .map(|limit| limit.saturating_sub(self.cpu_used())),
            memory: self.memory_headroom(self.memory.ceiling()),
            cores,
        }
    }

    fn memory_headroom(&self, held: u64) -> Option<u64> {
        // The slack keeps a job that lives just under its memory limit from being sampled nonstop.
        let limit = self.unheld_memory_limit()?;
        Some((limit + limit / 16).saturating_sub(held))
    }
}

pub fn usable_cores() -> u64 {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into())
}
