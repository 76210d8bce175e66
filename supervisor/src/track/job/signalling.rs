//! Signals the job, or a part of it, and never a stranger.

use super::probe::{NEARBY, probe_children};
use super::{Job, PEEK};
use crate::sys::process::group_of;
use crate::track::procfs::{Process, find};
use rustix::io::Result;
use rustix::process::{Pid, Signal, WaitId, kill_process, kill_process_group, waitid};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// How many of the processes that outlive the command have their names read.
pub const NAMED_LEFTOVERS: u64 = 8;

impl Job {
    /// Returns whether the command was still there to be signalled.
    pub fn signal_command(&self, signals: &[Signal]) -> bool {
        let command = self.leader.filter(|_| self.status.is_none());
        command
            .map(|pid| send(kill_process, pid, signals))
            .is_some()
    }

    /// Signals the job's process group. In the caller's, that is each of the job's own processes.
    pub fn signal_group(&mut self, signals: &[Signal]) {
        self.resume();
        if self.group.is_none() {
            self.signal_all(signals, u64::MAX, false);
        } else if !self.signal_pinned_group(signals) {
            let group = self.group;
            let _ = self.visit(u64::MAX, |process, entry| {
                if process.group == group {
                    entry.signal(signals);
                }
            });
        }
    }

    /// Notes who is in the job's group now, so that [`Self::signal_all`] can spare them.
    pub fn remember_group(&mut self, most: u64) {
        let mut members = self.members(most).unwrap_or_default();
        members.retain(|process| self.group.is_none() || process.group == self.group);
        members.sort_unstable_by_key(|process| process.pid.as_raw_pid());
        self.remembered = members;
    }

    /// Signals each process once, leaving out the remembered group if `spare_group`. Returns how many
    /// there were besides the command, if they can be counted; the search ends above `most`.
    /// A paused job runs again afterwards.
    pub fn signal_all(&mut self, signals: &[Signal], most: u64, spare_group: bool) -> Option<u64> {
        // With SIGCONT, each process runs again only once it has the others pending. Without it, a
        // later resume could undo a stop that was asked for.
        if !signals.contains(&Signal::CONT) {
            self.resume();
        }
        // A signal to the group also reaches a process that is being forked.
        let by_group = self.pinned_group().or(self.group.filter(|_| spare_group));
        let outside = |group: Option<Pid>| by_group.is_none() || group != by_group;
        let remembered = std::mem::take(&mut self.remembered);
        let wanted = |process: &Process| {
            if spare_group {
                find(&remembered, |then| then, process).is_none()
            } else {
                outside(process.group)
            }
        };
        let (leader, mut others, mut names) = (self.leader, 0, Vec::new());
        let walked = self.visit(most, |process, entry| {
            if process.is_live() && Some(process.pid) != leader {
                others += 1;
                let name = (others <= NAMED_LEFTOVERS).then(|| entry.read("comm"));
                let name = name.and_then(|name| name.ok()?);
                names.extend(name.map(|name| OsStr::from_bytes(name.trim_ascii_end()).into()));
            }
            if wanted(process) {
                entry.signal(signals);
            }
        });
        if self.status.is_some() && self.leftover_names.is_empty() {
            self.leftover_names = names;
        }
        let counted = walked.is_ok() && self.tree.is_some();
        if !counted {
            let children = probe_children(leader, NEARBY);
            for pid in children.filter(|&pid| outside(group_of(Some(pid)))) {
                send(kill_process, pid, signals);
            }
        }
        if !spare_group {
            self.signal_pinned_group(signals);
        }
        self.resume();
        counted.then_some(others)
    }

    /// The job's group, while an unreaped child of ours keeps its id from being anyone else's.
    fn pinned_group(&self) -> Option<Pid> {
        let leader_unreaped = self.status.is_none() || !self.is_gone_when_childless;
        self.group
            .filter(|&group| leader_unreaped || waitid(WaitId::Pgid(Some(group)), PEEK).is_ok())
    }

    pub(super) fn signal_pinned_group(&self, signals: &[Signal]) -> bool {
        self.pinned_group()
            .map(|group| send(kill_process_group, group, signals))
            .is_some()
    }
}

fn send(kill: fn(Pid, Signal) -> Result<()>, target: Pid, signals: &[Signal]) {
    for &signal in signals {
        let _ = kill(target, signal);
    }
}
