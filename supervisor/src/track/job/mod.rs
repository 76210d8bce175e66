//! The job: a command and every process descended from it.

mod cleanup;
mod leftovers;
mod pause;
mod probe;
mod signalling;
mod tree;

pub use cleanup::Orphans;
pub use tree::listed_children;

use crate::sys::spawn::Group;
use crate::track::Cgroup;
use crate::track::procfs::{Entry, Process};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, wait, waitid};
use std::ops::ControlFlow;
use std::rc::Rc;
use tree::{Marks, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(u8),
    Signaled(i32),
}

impl Status {
    /// As a shell reports it.
    pub fn shell_code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Signaled(signal) => 128 + signal as u8,
        }
    }

    fn new(code: Option<i32>, signal: Option<i32>) -> Option<Self> {
        code.map(|code| Self::Exited(code as u8))
            .or(signal.map(Self::Signaled))
    }
}

/// The processes that count against the limit.
#[derive(Default)]
pub struct Headcount {
    live: u64,
    zombies: u64,
}

impl Headcount {
    /// Zombies are harmless until they hoard the host's pids, so only those beyond this count.
    const FREE_ZOMBIES: u64 = 2048;

    pub fn add(&mut self, process: &Process) {
        if process.is_live() {
            self.live += 1;
        } else {
            self.zombies += 1;
        }
    }

    pub fn total(&self) -> u64 {
        self.live + self.zombies.saturating_sub(Self::FREE_ZOMBIES)
    }
}

/// Asks about a child without reaping it.
const PEEK: WaitIdOptions = WaitIdOptions::EXITED
    .union(WaitIdOptions::NOHANG)
    .union(WaitIdOptions::NOWAIT);

/// How the job's processes are found and killed. Each way adds to the one before.
#[derive(Default)]
pub enum Reach {
    /// By its process group, and as our own children.
    #[default]
    Children,
    /// One by one, through /proc.
    Descendants,
    /// All at once, by `cgroup.kill`.
    Cgroup(Rc<Cgroup>),
    /// All at once: we are PID 1 of a namespace that holds nothing but the job.
    PidNamespace,
}

/// A stop of a process that is traced.
pub struct Trap {
    pub pid: Pid,
    /// As `wait` gives it.
    pub status: i32,
    pub is_of_command: bool,
}

#[derive(Default)]
pub struct Job {
    reach: Reach,
    /// The command. `None` if all that we have of the job is its orphans.
    leader: Option<Pid>,
    /// The process group that it leads, if it has its own.
    group: Option<Pid>,
    /// Whether the job is gone exactly when we have no child.
    is_gone_when_childless: bool,
    tree: Option<Tree>,
    status: Option<Status>,
    /// What the last reaping ended with: no child at all, or more of them to reap.
    childless: bool,
    backlog: bool,
    /// How many children we have reaped.
    reaped: u64,
    /// Who was in the job's group when that was signalled, sorted by pid.
    remembered: Vec<Process>,
    /// Of the first few leftovers that we ended.
    pub leftover_names: Vec<std::ffi::OsString>,
    /// Those that wait for the tracer. `None` if there is none.
    traps: Option<Vec<Trap>>,
    paused: Option<pause::Paused>,
    linger: Option<leftovers::Linger>,
}

impl Job {
    /// `pipes` gives the inode numbers of the job's output pipes.
    pub(super) fn new(
        leader: Pid,
        group: Group,
        subreaper: bool,
        reach: Reach,
        pipes: impl FnOnce() -> Vec<u64>,
    ) -> Self {
        let marks = (!subreaper).then(|| Marks {
            leader,
            pipes: pipes(),
        });
        Self {
            leader: Some(leader),
            group: (!matches!(group, Group::Callers(_))).then_some(leader),
            is_gone_when_childless: subreaper,
            tree: (!matches!(reach, Reach::Children)).then(|| Tree::new(marks, Vec::new())),
            reach,
            ..Job::default()
        }
    }

    /// How the command ended, once it has.
    pub fn status(&self) -> Option<Status> {
        self.status
    }

    /// Whether the command is exiting, or still holds our stdout. Without /proc we can't tell, and
    /// say no.
    pub fn command_may_exit_with_our_stdout(&self) -> bool {
        let command = self
            .leader
            .filter(|_| self.status.is_none() && self.tree.is_some());
        let Some(Ok(Some(entry))) = command.map(Entry::open) else {
            return false;
        };
        // In this order, since an exit sets the flag before it closes the fds.
        entry.shares_our_stdout() || matches!(entry.process(), Ok(Some(process)) if process.exiting)
    }

    pub fn group(&self) -> Option<Pid> {
        self.group
    }

    /// Whether SIGCHLD tells of the last process's end.
    pub fn is_gone_when_childless(&self) -> bool {
        self.is_gone_when_childless
    }

    /// Collects what has ended. Returns the signal that has just stopped the command, if one has.
    pub fn reap(&mut self) -> Option<i32> {
        // A job can make zombies faster than we collect them, and the clocks must get their turn.
        const BATCH: usize = 256;
        self.reap_up_to(BATCH)
    }

    fn reap_up_to(&mut self, most: usize) -> Option<i32> {
        let mut stopped = None;
        if let (Some(leader), false) = (self.leader, self.is_gone_when_childless) {
            // The command stays a zombie, which keeps its group's and session's id from reuse.
            if let Ok(Some(end)) = waitid(WaitId::Pid(leader), PEEK) {
                self.status = Status::new(end.exit_status(), end.terminating_signal());
            }
            let stop = waitid(
                WaitId::Pid(leader),
                WaitIdOptions::STOPPED | WaitIdOptions::NOHANG,
            );
            return stop.ok()??.stopping_signal();
        }
        for _ in 0..most {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, end))) if end.stopped() && self.traps.is_some() => {
                    let trap = Trap {
                        pid,
                        status: end.as_raw(),
                        is_of_command: Some(pid) == self.leader,
                    };
                    self.traps.get_or_insert_default().push(trap);
                }
                Ok(Some((pid, end))) if Some(pid) == self.leader && self.status.is_none() => {
                    self.status = Status::new(end.exit_status(), end.terminating_signal());
                    stopped = end.stopping_signal();
                }
                Ok(Some(_)) => self.reaped += 1,
                Err(Errno::INTR) => {}
                other => {
                    (self.childless, self.backlog) = (other.is_err(), false);
                    return stopped;
                }
            }
        }
        self.backlog = true;
        stopped
    }

    /// Whether [`Self::reap`] stopped short, so that no SIGCHLD will call for the rest.
    pub fn has_backlog(&self) -> bool {
        self.backlog || self.traps.as_ref().is_some_and(|traps| !traps.is_empty())
    }

    /// Keeps every stop for [`Self::take_traps`]. It fails where we wait only for the command.
    pub fn expect_traps(&mut self) -> Result<()> {
        self.traps = Some(Vec::new());
        if self.is_gone_when_childless {
            Ok(())
        } else {
            Err(Errno::NOTSUP)
        }
    }

    pub fn take_traps(&mut self) -> Vec<Trap> {
        self.traps.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// As of the last [`Self::reap`].
    pub fn is_gone(&mut self) -> bool {
        if self.is_gone_when_childless {
            return self.childless;
        }
        (self.status.is_some() || self.leader.is_none())
            && self
                .members(0)
                .is_ok_and(|members| !members.iter().any(Process::is_live))
    }

    /// The job's processes, parents first. The search ends once their [`Headcount`] is over `most`.
    pub fn members(&mut self, most: u64) -> Result<Vec<Process>> {
        let mut members = Vec::new();
        self.visit(most, |process, _| members.push(*process))?;
        Ok(members)
    }

    fn visit(&mut self, most: u64, mut visit: impl FnMut(&Process, &Entry)) -> Result<()> {
        let Some(tree) = &mut self.tree else {
            return Ok(());
        };
        let mut count = Headcount::default();
        tree.walk(|process, entry| {
            visit(process, entry);
            count.add(process);
            if count.total() > most {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }
}
