//! `--linger`: after the command's exit, lets helpers finish and ends the other leftovers.
//!
//! The others go first, since one of them may hold a helper's pipe open, as the server does in
//! `exec > >(gzip >log.gz); server &`.

use super::{FileId, Job, Leftovers, Role, Task};
use rustix::fs::Stat;
use rustix::io::Result;
use std::ffi::OsString;
use std::time::{Duration, Instant};

/// No event tells when a process comes to rest. We look at a quarter of the time since the command's
/// exit, within these bounds.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// How long readers are left to wait on open pipes once nothing else remains. One may be between two
/// steps of its work, or hold its own pipe open and wait for ever.
const DOWNSTREAM_WAIT: Duration = Duration::from_millis(20);

pub struct Linger {
    leftovers: Leftovers,
    /// As of the last look.
    tasks: Vec<Task>,
    grace: Duration,
    began: Instant,
    deadline: Instant,
    last_look: Instant,
    next_look: Instant,
    /// When some task was last seen that was not waiting on a pipe.
    last_upstream: Instant,
}

impl Job {
    /// Does nothing the second time. `job_input` is the command's stdin.
    pub fn start_linger(
        &mut self,
        time: Duration,
        grace: Duration,
        job_input: Option<&Stat>,
        now: Instant,
    ) {
        self.linger.get_or_insert_with(|| Linger {
            leftovers: Leftovers::new(job_input.map(FileId::of), now),
            tasks: Vec::new(),
            grace,
            began: now,
            deadline: now + time,
            last_look: now,
            next_look: now,
            last_upstream: now,
        });
    }

    /// When [`Self::linger`] is due. `None` unless the job lingers.
    pub fn next_look(&self) -> Option<Instant> {
        self.linger.as_ref().map(|linger| linger.next_look)
    }

    /// Looks at the leftovers if that is due, and returns whether any is still worth waiting for.
    /// While a slow reader has the job `held_up`, the time does not count.
    pub fn linger(&mut self, most: u64, held_up: bool, now: Instant) -> Result<bool> {
        let Some(mut linger) = self.linger.take_if(|linger| now >= linger.next_look) else {
            return Ok(true);
        };
        let goes_on = linger.look(self, most, held_up, now);
        self.linger = Some(linger);
        goes_on
    }

    /// For a job that we have stopped, which would seem to be at rest.
    pub fn skip_look(&mut self, now: Instant) {
        if let Some(linger) = self
            .linger
            .as_mut()
            .filter(|linger| now >= linger.next_look)
        {
            linger.next_look = now + LONGEST_WAIT;
        }
    }

    /// The names of the helpers that were at work at the last look.
    pub fn helpers(&self) -> Vec<OsString> {
        let tasks = self.linger.iter().flat_map(Linger::remaining);
        let helpers = tasks.filter(|task| task.role == Role::Helper);
        helpers.map(|task| task.name().into()).collect()
    }

    /// How many leftovers have had their SIGTERM while the job lingered.
    pub fn dismissed(&self) -> u64 {
        self.linger
            .as_ref()
            .map_or(0, |linger| linger.leftovers.dismissed())
    }

    /// If some leftovers have had their SIGTERM, sends it to the rest and returns the number of all.
    pub fn end_linger(&mut self, now: Instant) -> Option<u64> {
        let mut linger = self
            .linger
            .take()
            .filter(|linger| linger.leftovers.dismissed() > 0)?;
        for task in &linger.tasks {
            linger.leftovers.dismiss(self, task, linger.grace, now);
        }
        Some(linger.leftovers.dismissed())
    }
}

impl Linger {
    fn look(&mut self, job: &mut Job, most: u64, held_up: bool, now: Instant) -> Result<bool> {
        if held_up && self.deadline > self.began {
            self.deadline += now - self.last_look;
        }
        self.last_look = now;
        self.next_look = now + ((now - self.began) / 4).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        let Some(tasks) = self.leftovers.examine(job, most, now)? else {
            self.tasks.clear();
            return Ok(false);
        };
        // The job needs the CPU more than we do.
        self.next_look = self
            .next_look
            .max(now + now.elapsed() * 4)
            .min(self.deadline);
        self.tasks = tasks;

        let has = |role| self.remaining().any(|task| task.role == role);
        let has_work = has(Role::Helper) || has(Role::Tolerated);
        let has_downstream = has(Role::Downstream);
        let is_upstream =
            |task: &Task| task.role != Role::Downstream || self.leftovers.is_dismissed(task);
        if self.tasks.iter().any(is_upstream) {
            self.last_upstream = now;
        }
        // A process that forks and exits can slip through a search.
        let missed = self.tasks.is_empty() && now - self.began < DOWNSTREAM_WAIT;
        let waits = has_downstream && now - self.last_upstream < DOWNSTREAM_WAIT;
        if now >= self.deadline || !(has_work || waits || missed) {
            return Ok(false);
        }
        for task in &self.tasks {
            if task.role == Role::Idle || self.leftovers.is_dismissed(task) {
                self.leftovers.dismiss(job, task, self.grace, now);
            }
        }
        Ok(true)
    }

    fn remaining(&self) -> impl Iterator<Item = &Task> {
        let tasks = self.tasks.iter();
        tasks.filter(|task| !self.leftovers.is_dismissed(task))
    }
}
