//! The end of a job: SIGKILL and reap, until nothing is left or that gets no further.

use super::probe::{NEARBY, PID_MAX_LIMIT, probe_children};
use super::tree::Tree;
use super::{Job, PEEK, Reach};
use crate::sys::clock::sleep_until_signal;
use crate::sys::process::{group_of, session_of};
use crate::track::adopt_orphans;
use crate::track::procfs::{self, Process, find};
use rustix::process::{
    Pid, Signal, WaitId, WaitOptions, getpid, kill_process, kill_process_group, wait, waitid,
};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// How long cleanup goes on without progress. It leaves room to return within two seconds.
const STALL_TIMEOUT: Duration = Duration::from_millis(1800);

/// How long it goes on at all, against a job that forks as fast as it is killed.
const TIMEOUT: Duration = Duration::from_secs(300);

/// The wait between two sweeps doubles from the first of these up to the second.
const SWEEP_INTERVAL: [Duration; 2] = [Duration::from_micros(250), Duration::from_millis(10)];

/// Enough to collect all that a sweep has killed, so that the next one need not read the dead.
const KILLED_BATCH: usize = 8192;

impl Job {
    /// Kills every process. The error says what is left.
    pub fn destroy(&mut self) -> Result<(), String> {
        let outcome = self.kill_until_gone();
        self.paused = None;
        if !self.is_gone_when_childless {
            // A member that hops from pid to pid can slip through a search, but not through this.
            self.signal_pinned_group(&[Signal::KILL]);
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
            self.group = None;
        }
        outcome
    }

    fn kill_until_gone(&mut self) -> Result<(), String> {
        let start = Instant::now();
        let (mut next_sweep, mut last_progress) = (start, start);
        let mut interval = SWEEP_INTERVAL[0];
        let mut radius = NEARBY;
        let mut last_sweep = Sweep::default();
        let mut first = true;

        while !self.is_gone() {
            let (now, reaped_before) = (Instant::now(), self.reaped);
            let mut progress = false;
            let swept = now >= next_sweep;
            if swept {
                self.kill_at_once();
                // Killing our children orphans theirs, which only a subreaper finds again.
                if self.is_gone_when_childless {
                    self.kill_children(&mut radius);
                }
                // That is cheap and mostly enough, and a fork storm leaves us little CPU.
                if !(first && self.is_gone_when_childless) {
                    let sweep = self.kill_descendants();
                    progress = sweep.is_progress_over(&last_sweep);
                    last_sweep = sweep;
                }
                // Sweeping at every death would take quadratic time, and the dying need the CPU.
                interval = (interval * 2).min(SWEEP_INTERVAL[1]);
                next_sweep = Instant::now() + interval.max(now.elapsed().min(STALL_TIMEOUT / 8));
            } else {
                // In the keeper, SIGCHLD cuts this short.
                sleep_until_signal((next_sweep - now).min(interval));
            }
            self.reap_up_to(KILLED_BATCH);
            if progress || self.reaped > reaped_before || first {
                last_progress = Instant::now();
            }
            first = false;
            // Only a sweep can show a stall: we may just have been waiting for a CPU ourselves.
            let stalled = swept && now >= last_progress + STALL_TIMEOUT;
            if (stalled || now >= start + TIMEOUT) && !self.is_gone() {
                return Err(last_sweep.describe_survivors(stalled));
            }
        }
        Ok(())
    }

    /// No fork can outrun these.
    fn kill_at_once(&self) {
        match &self.reach {
            Reach::Cgroup(cgroup) => cgroup.kill(),
            // This is `kill(-1)`: every process in our PID namespace but ourselves.
            Reach::PidNamespace if getpid().is_init() => {
                _ = kill_process_group(Pid::INIT, Signal::KILL)
            }
            Reach::PidNamespace | Reach::Descendants | Reach::Children => {}
        }
    }

    fn kill_children(&mut self, radius: &mut i32) {
        self.signal_pinned_group(&[Signal::KILL]);
        let listed = self.tree.as_ref().and_then(|tree| tree.own_children().ok());
        let mut groups = BTreeSet::new();
        let mut kill = |child| kill_child(child, &mut groups);
        // The newest orphans are the likeliest to be still alive, or to share a group with one who is.
        let mut killed = listed.into_iter().flatten().rev().map(&mut kill).count();
        if killed == 0 {
            let deadline = Instant::now() + STALL_TIMEOUT;
            let children =
                probe_children(self.leader, *radius).take_while(|_| Instant::now() < deadline);
            killed = children.map(kill).count();
        }
        if killed == 0 {
            *radius = (*radius * 4).min(PID_MAX_LIMIT);
        }
    }

    fn kill_descendants(&mut self) -> Sweep {
        let mut sweep = Sweep::default();
        let _ = self.visit(u64::MAX, |process, entry| {
            let delivered = entry.signal(&[Signal::KILL]);
            match (process.is_live(), delivered) {
                (false, _) => {}
                (true, true) => sweep.killed.push(*process),
                (true, false) => sweep.refused.push(process.pid),
            }
        });
        self.signal_pinned_group(&[Signal::KILL]);
        self.signal_command(&[Signal::KILL]);
        sweep
            .killed
            .sort_unstable_by_key(|process| process.pid.as_raw_pid());
        sweep
    }
}

/// The live processes that one walk over the job met.
#[derive(Default)]
struct Sweep {
    /// These got SIGKILL. Sorted by pid.
    killed: Vec<Process>,
    /// The kernel did not let us signal these.
    refused: Vec<Pid>,
}

impl Sweep {
    /// Whether a process was killed for the first time, has died, or only needs CPU time to die.
    fn is_progress_over(&self, earlier: &Self) -> bool {
        let is_new = |process| find(&earlier.killed, |then| then, process).is_none();
        self.killed.len() < earlier.killed.len()
            || self
                .killed
                .iter()
                .any(|process| process.is_runnable() || is_new(process))
    }

    fn describe_survivors(&self, stalled: bool) -> String {
        let why = match (self.refused.first(), self.killed.first()) {
            (Some(pid), _) => format!("pid {pid} may not be signalled by this user"),
            _ if !stalled => {
                return format!(
                    "the job's processes were still forking or dying after {} s of SIGKILL",
                    TIMEOUT.as_secs()
                );
            }
            (None, Some(process)) => format!("pid {} is stuck in the kernel", process.pid),
            (None, None) => {
                return "some of the job's processes were still there after SIGKILL".into();
            }
        };
        let count = self.killed.len() + self.refused.len();
        format!("{count} of the job's processes outlived SIGKILL; {why}")
    }
}

/// An unreaped child's pid can't be reused, so this is free of races. It kills the child's group too,
/// unless that is among the `killed_groups`: the kernel goes through all of its members each time.
fn kill_child(pid: Pid, killed_groups: &mut BTreeSet<i32>) {
    // A session other than ours was made by the job, and so is every group in it.
    let foreign = session_of(Some(pid)).is_some_and(|session| Some(session) != session_of(None));
    if let Some(group) = group_of(Some(pid)).filter(|group| foreign && !group.is_init())
        && killed_groups.insert(group.as_raw_pid())
    {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = kill_process(pid, Signal::KILL);
}

/// The front's hold on the job, whose processes pass to it if the keeper dies.
pub struct Orphans {
    subreaper: bool,
    /// The children that the caller had before it exec'd us, which are not the job's. `None` if
    /// there are some that we can't list.
    bystanders: Option<Vec<Pid>>,
}

impl Orphans {
    /// Makes this process a subreaper. To be called before the keeper is forked.
    pub fn adopt() -> Self {
        let subreaper = adopt_orphans();
        let bystanders = match waitid(WaitId::All, PEEK) {
            Err(_) => Some(Vec::new()),
            Ok(_) if procfs::is_usable() => Tree::new(None, Vec::new()).own_children().ok(),
            Ok(_) => None,
        };
        Self {
            subreaper,
            bystanders,
        }
    }

    /// Ends the job of a keeper that has died.
    pub fn destroy(self) -> Result<(), String> {
        if !self.subreaper {
            return Err(
                "without a subreaper, only the job's process group dies with the keeper".into(),
            );
        }
        let spared = self
            .bystanders
            .ok_or("the job's processes can't be told from the caller's without /proc")?;
        let mut job = Job {
            is_gone_when_childless: spared.is_empty(),
            tree: procfs::is_usable().then(|| Tree::new(None, spared)),
            ..Job::default()
        };
        job.destroy()
    }
}
