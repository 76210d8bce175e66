//! Samples the job's CPU time, memory and processes from /proc.
//!
//! | the job | is sampled |
//! |---|---|
//! | ends within 10 ms | never, unless a limit is tiny |
//! | runs | every 20 ms, or up to every 100 ms if a sample is costly; every 1 ms close to a limit |
//! | sleeps | every 2 s. In between only its CPU clocks are read, and an alarm on each wakes us |
//!
//! When the job is gone, the kernel's final account is held against the limits too.

use super::cpu::Cpu;
use super::host_memory::{HostMemory, LOOKAHEAD};
use super::memory::{Memory, Urgency};
use super::memory_files::MemoryFiles;
use super::pace::{BUSY, FIRST_SAMPLE, Headroom, rest_after};
use super::{RUNAWAY_PROCESSES, Usage};
use crate::limit::{Breach, Limit, Limits};
use crate::log::BestEffort;
use crate::plan::limits::needs_samples;
use crate::sys::clock::{CpuAlarm, cpu_time, own_cpu_time};
use crate::sys::process::reaped_account;
use crate::track::Cgroup;
use crate::track::job::{Headcount, Job};
use crate::track::procfs::{Process, find};
use crate::track::usable_cores;
use rustix::io::Result;
use rustix::param::page_size;
use std::rc::Rc;
use std::time::{Duration, Instant};

const MEMORY_IN_DOUBT: &str =
    "a process denied access to its memory map, so pages that it shares may count more than once";

const OPEN_SWAP: &str =
    "this kernel does not count swap by cgroup, so only sampling sees what the job has swapped out";

/// With this many runnable processes, a job can leave us too little CPU time to count its memory in.
const MANY_RUNNABLE: usize = 8;

/// Even a job that seems not to have run is looked at this often.
const LONGEST_SKIP: Duration = Duration::from_secs(2);

/// A job that uses less than one part in this many of a core is quiet.
const QUIET_SHARE: u32 = 20;

/// A process of a quiet job wakes us when it has used this much more CPU time.
const ALARM_AFTER: Duration = Duration::from_millis(2);

pub struct Sampler {
    limits: Limits,
    /// Where the job has one, it holds the memory and counts the CPU time.
    cgroup: Option<Rc<Cgroup>>,
    cgroup_cpu: u64,
    /// When the next sample is due; `None` if the job is not sampled.
    next: Option<Instant>,
    /// Whether the job is known to have [`MANY_RUNNABLE`] processes.
    has_many_runnable: bool,
    started: Instant,
    sampled: Instant,
    /// How long after that the next may be put off, for what it cost.
    rest: Duration,
    /// The last sample, sorted by pid.
    members: Vec<Process>,
    /// Set while the job is quiet.
    alarms: Option<Vec<CpuAlarm>>,
    asleep_since: Option<Instant>,
    longest_wait: Option<Duration>,
    cpu: Cpu,
    memory: Memory,
    host_memory: HostMemory,
    /// The job's page faults, as of the last sample.
    faults: u64,
    peak_processes: u64,
}

impl Sampler {
    /// Unless it `samples`, it has only the kernel's final account.
    pub fn new(
        limits: Limits,
        samples: bool,
        cgroup: Option<Rc<Cgroup>>,
        files: MemoryFiles,
    ) -> Self {
        let now = Instant::now();
        Self {
            limits,
            cgroup,
            cgroup_cpu: 0,
            next: samples.then_some(now),
            has_many_runnable: false,
            started: now,
            sampled: now,
            rest: Duration::ZERO,
            members: Vec::new(),
            alarms: None,
            asleep_since: None,
            longest_wait: None,
            cpu: Cpu::default(),
            memory: Memory::new(limits.get(Limit::Memory), files),
            host_memory: HostMemory::default(),
            faults: 0,
            peak_processes: 1,
        }
    }

    /// The job started `now`.
    pub fn start(&mut self, now: Instant) {
        (self.started, self.sampled) = (now, now);
        if self.next.is_none() {
            return;
        }
        if self.unheld_memory_limit().is_some() {
            // A lack of fds that lasts will fail the first sample.
            self.host_memory.look().or_log("read the host's memory");
        }
        self.next = Some(
            now + self
                .headroom(2)
                .while_busy(Duration::ZERO)
                .min(FIRST_SAMPLE),
        );
    }

    /// Since when the job has used no CPU time, as of the last call of [`Self::sample`].
    pub fn asleep_since(&self) -> Option<Instant> {
        self.asleep_since
    }

    pub fn next(&self) -> Option<Instant> {
        self.next
    }

    /// How many live processes are worth counting.
    pub fn most_processes(&self) -> u64 {
        self.limits
            .get(Limit::Processes)
            .map_or(u64::MAX, |limit| limit + RUNAWAY_PROCESSES - 1)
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

    /// It may come from one of the alarms.
    pub fn on_sigchld(&mut self, now: Instant) {
        self.asleep_since = None;
        if self.alarms.take().is_some() {
            self.next = Some(now);
        }
    }

    /// Takes a sample, and returns the worst breach in it. If the job was paused to prove that,
    /// it is left so. A job that sleeps is looked at again within `longest_wait`, if that is not tiny.
    pub fn sample(
        &mut self,
        job: &mut Job,
        now: Instant,
        longest_wait: Option<Duration>,
    ) -> Result<Option<Breach>> {
        self.longest_wait = longest_wait;
        if !self.has_not_run() {
            self.asleep_since = None;
        } else if now - self.sampled < LONGEST_SKIP || !needs_samples(&self.limits) {
            self.next = Some(now + self.quiet_interval(now));
            return Ok(None);
        }
        let own_cpu = own_cpu_time();
        if self.may_outrun_samples(job)? {
            if self.is_over_memory(self.host_memory.estimate()) {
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
            self.host_memory.note_false_alarm(cost);
        }
        let is_steady =
            self.alarms.is_none() && !self.has_many_runnable && !self.memory.has_work_waiting();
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

    /// Whether the job has many runnable processes, and the host's memory rises fast enough to take it over its limit.
    fn may_outrun_samples(&mut self, job: &mut Job) -> Result<bool> {
        let Some(limit) = self.unheld_memory_limit() else {
            return Ok(false);
        };
        self.host_memory.look()?;
        let rising = self.host_memory.is_heading_for(limit);
        self.has_many_runnable =
            self.has_many_runnable || rising && job.has_runnable(MANY_RUNNABLE)?;
        Ok(rising && self.has_many_runnable)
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
        let processes = self.headcount().max(1) + self.host_memory.new_threads();
        now - self.sampled < LOOKAHEAD.min(cpu.lasts())
            && self.limits.check(Limit::Processes, processes).is_none()
    }

    fn pause(&self, job: &mut Job) -> Result<()> {
        if self.host_memory.allows_stop(self.started.elapsed()) {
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
        self.has_many_runnable = runnable >= MANY_RUNNABLE || job.is_paused();

        let urgency = self.memory.bound(&self.members, faulted)?;
        if self.has_many_runnable && urgency == Urgency::LimitAndGrowing {
            self.pause(job)?;
        }
        // An exact count beside many processes that are growing would keep us from the next look.
        let growing = faulted > self.headroom(2).memory.unwrap_or(u64::MAX) / 16;
        let exact = job.is_paused()
            || urgency >= Urgency::Limit
            || urgency == Urgency::Peak && !(self.has_many_runnable && growing);
        let held = self.memory.conclude(&self.members, exact)?;
        self.host_memory.note_sample(self.memory.ceiling(), exact);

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
        let caveats = match cgroup {
            Some(cgroup) if cgroup.leaves_swap_open() => vec![OPEN_SWAP],
            None if self.memory.in_doubt => vec![MEMORY_IN_DOUBT],
            _ => Vec::new(),
        };
        Usage {
            cpu: Some(Duration::from_nanos(cpu)),
            peak_memory: sampled
                .max(self.cgroup.as_deref().and_then(Cgroup::peak_memory))
                .filter(|&bytes| bytes > 0),
            peak_processes: processes,
            leftover_processes: leftovers,
            breach: ran_out.or(breach),
            ran_out_of_memory: ran_out.is_some(),
            caveats,
            ..Usage::default()
        }
    }

    fn faulted(&self, total_faults: u64) -> u64 {
        total_faults.saturating_sub(self.faults) * page_size() as u64
    }

    /// A job that has used no CPU time has neither forked nor allocated.
    fn has_not_run(&self) -> bool {
        self.alarms.is_some()
            && self
                .members
                .iter()
                .all(|process| cpu_time(process.pid) == Some(process.own_cpu))
    }

    /// `used` is the job's CPU time since the last sample, and `now` is when this one began.
    fn schedule(&mut self, used: Duration, now: Instant) {
        let interval = now - std::mem::replace(&mut self.sampled, now);
        let busy = used * QUIET_SHARE > interval
            || self.has_many_runnable
            || self.memory.has_work_waiting()
            || self.members.iter().any(Process::is_runnable);
        let alarm = |process: &Process| CpuAlarm::set(process.pid, ALARM_AFTER);
        self.alarms = (!busy).then(|| self.members.iter().filter_map(alarm).collect());
        self.asleep_since = match self.asleep_since {
            _ if busy => None,
            Some(since) if used.is_zero() => Some(since),
            _ => Some(Instant::now()),
        };
        let wait = if busy {
            self.headroom(self.cores()).while_busy(now.elapsed())
        } else {
            self.quiet_interval(now)
        };
        self.next = Some(Instant::now() + wait);
        if self.has_many_runnable
            && self
                .unheld_memory_limit()
                .is_some_and(|limit| self.host_memory.is_heading_for(limit))
        {
            self.next = Some(self.next_look());
        }
    }

    /// When to look at the host's memory again, for a job with many runnable processes.
    fn next_look(&self) -> Instant {
        let headroom = Headroom {
            memory: self.memory_headroom(self.host_memory.estimate()),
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
        let interval = self.headroom(2).while_quiet(self.longest_wait);
        // With nothing to enforce, a sleeping job is looked at ever more rarely.
        if needs_samples(&self.limits) {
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
