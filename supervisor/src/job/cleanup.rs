//! The end of a job: SIGKILL and reap, until nothing is left or the time is up.

use super::probe::{NEARBY, PID_MAX_LIMIT, probe_children};
use super::tree::Tree;
use super::{Job, PEEK};
use crate::procfs::{self, Entry, Process};
use crate::sys::clock::doze;
use crate::sys::process::{group_of, session_of};
use rustix::process::{
    Pid, Signal, WaitId, WaitOptions, kill_process, kill_process_group, wait, waitid,
};

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// How long killed processes get to die. It leaves room to return within two seconds.
const PATIENCE: Duration = Duration::from_millis(1800);

/// Enough to collect all that a sweep has killed, so that the next one need not read the dead.
const KILLED_BATCH: usize = 8192;

impl Job {
    /// Kills every process. The error says what is left.
    pub fn destroy(&mut self) -> Result<(), String> {
        let outcome = self.kill_until_gone(Instant::now() + PATIENCE);
        if !self.counted_by_kernel {
            // A member that hops from pid to pid can slip through a search, but not through this.
            self.signal_pinned_group(&[Signal::KILL]);
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
            self.group = None;
        }
        outcome
    }

    fn kill_until_gone(&mut self, deadline: Instant) -> Result<(), String> {
        let mut next_sweep = Instant::now();
        let mut pause = Duration::from_micros(250);
        let mut radius = NEARBY;
        let mut first = true;

        while !self.is_gone() {
            let now = Instant::now();
            if now >= deadline {
                return Err(self.describe_survivors());
            }
            if now >= next_sweep {
                // Killing our children orphans theirs, which only a subreaper finds again.
                if self.counted_by_kernel {
                    self.kill_children(&mut radius, deadline);
                }
                // That is cheap and mostly enough, and a fork storm leaves us little CPU.
                if !(first && self.counted_by_kernel) {
                    self.kill_descendants(deadline);
                }
                first = false;
                // Sweeping at every death would take quadratic time, and the dying need the CPU.
                pause = (pause * 2).min(Duration::from_millis(10));
                next_sweep = Instant::now() + pause.max(now.elapsed());
            } else {
                // In the keeper, SIGCHLD cuts this short.
                doze((next_sweep - now).min(pause));
            }
            self.reap_up_to(KILLED_BATCH);
        }
        Ok(())
    }

    fn kill_children(&mut self, radius: &mut i32, deadline: Instant) {
        self.signal_pinned_group(&[Signal::KILL]);
        let listed = self.tree.as_ref().and_then(|tree| tree.own_children().ok());
        let mut killed = listed.into_iter().flatten().map(kill_child).count();
        if killed == 0 {
            let children =
                probe_children(self.leader, *radius).take_while(|_| Instant::now() < deadline);
            killed = children.map(kill_child).count();
        }
        if killed == 0 {
            *radius = (*radius * 4).min(PID_MAX_LIMIT);
        }
    }

    fn kill_descendants(&mut self, deadline: Instant) {
        let kill = |_: &Process, entry: &Entry| {
            entry.signal(&[Signal::KILL]);
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let _ = self.tree.as_mut().map(|tree| tree.walk(kill));
        self.signal_pinned_group(&[Signal::KILL]);
        self.signal_command(&[Signal::KILL]);
    }

    fn describe_survivors(&mut self) -> String {
        let members = self.members(u64::MAX).unwrap_or_default();
        let live: Vec<_> = members.iter().filter(|process| process.is_live()).collect();
        let Some(first) = live.first() else {
            return "some of the job's processes were still there after SIGKILL".into();
        };
        let why = match rustix::process::test_kill_process(first.pid) {
            Ok(()) => "is stuck in the kernel",
            Err(_) => "may not be signalled by this user",
        };
        format!(
            "{} of the job's processes outlived SIGKILL; pid {} {why}",
            live.len(),
            first.pid
        )
    }
}

/// An unreaped child's pid can't be reused, so this is free of races.
fn kill_child(pid: Pid) {
    // A session other than ours was made by the job, and so is every group in it.
    let foreign = session_of(Some(pid)).is_some_and(|session| Some(session) != session_of(None));
    if let Some(group) = group_of(Some(pid)).filter(|group| foreign && !group.is_init()) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let _ = kill_process(pid, Signal::KILL);
}

/// The children that the caller had before it exec'd us. They are not the job's.
pub struct Bystanders(Option<Vec<Pid>>);

impl Bystanders {
    pub fn list() -> Self {
        Self(match waitid(WaitId::All, PEEK) {
            Err(_) => Some(Vec::new()),
            Ok(_) if procfs::is_usable() => Tree::new(None, Vec::new()).own_children().ok(),
            Ok(_) => None,
        })
    }
}

/// Ends the job of a keeper that has died, whose processes have passed to this subreaper.
pub fn destroy_orphans(bystanders: Bystanders) -> Result<(), String> {
    let spared = bystanders
        .0
        .ok_or("the job's processes can't be told from the caller's without /proc")?;
    let mut job = Job {
        counted_by_kernel: spared.is_empty(),
        tree: procfs::is_usable().then(|| Tree::new(None, spared)),
        ..Job::default()
    };
    job.destroy()
}
