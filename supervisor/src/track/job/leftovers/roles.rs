//! Decides what each leftover is doing. It makes no system call.
//!
//! Being asleep tells nothing: `sleep 100 &` and an upload that waits for its answer both are. What
//! tells is where the input comes from. A shell gives a background command /dev/null, and a helper a
//! pipe. So a process that the job feeds by a pipe is a helper until it exits, unless it proves to be
//! a server. Any other is one only for as long as it is busy with files.

use super::open_files::{Feed, OpenFiles};
use crate::track::procfs::Identity;
use rustix::process::Pid;
use std::ffi::OsString;
use std::time::{Duration, Instant};

/// How long a busy task gets to show what it is. One that was forked just before the command's exit
/// has yet to set its fds up.
const TIME_TO_SHOW: Duration = Duration::from_millis(200);

/// A task that uses less than this part of a CPU only wakes now and then, as idle servers do.
const IDLE_SHARE: u32 = 10;

/// How long a task must rest before it is idle. The second is for where only its CPU time shows.
const REST: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(30)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It works off the job's data, so ending it would lose some.
    Helper,
    /// It gets the same time, but ending it loses nothing: it is git's upkeep, or we can't tell yet.
    Tolerated,
    /// It waits for more from a pipe, and turns into a helper when the writer is ended.
    Downstream,
    /// It only waits, or is busy with nothing of the job's.
    Idle,
}

/// One live process at one moment.
pub struct Leftover {
    pub identity: Identity,
    pub parent: Option<Pid>,
    pub name: OsString,
    /// Whether it runs, or waits for a CPU or a disk. `None` without /proc.
    pub running: Option<bool>,
    pub cpu: Duration,
    /// It has run no exec since it was forked.
    pub before_exec: bool,
    pub is_git_maintenance: bool,
    /// `None` if we may not look.
    pub files: Option<OpenFiles>,
}

impl Leftover {
    fn feed(&self) -> Option<Feed> {
        // It reads nothing, and does nothing when it wakes.
        if self.name == "sleep" {
            return None;
        }
        let files = self.files?;
        if self.is_being_set_up() && files.unread_pipe {
            return Some(Feed::Unread);
        }
        files.feed
    }

    /// Whether it may be a shell's new child, whose fds are not in their places yet.
    fn is_being_set_up(&self) -> bool {
        self.before_exec && self.running == Some(true)
    }
}

/// What earlier looks have shown of a task.
#[derive(Clone, Copy)]
struct History {
    first_process: Identity,
    cpu: Duration,
    last_busy: Instant,
    /// When it was last seen busy with files or waiting for a helper, or else when the command exited.
    last_worked: Instant,
    /// Some programs close their input once they have read it all.
    was_fed: bool,
}

pub struct RoleFinder {
    command_exited: Instant,
    last_look: Instant,
    histories: Vec<History>,
}

impl RoleFinder {
    pub fn new(now: Instant) -> Self {
        Self {
            command_exited: now,
            last_look: now,
            histories: Vec::new(),
        }
    }

    /// Splits `found`, which has parents first, into tasks. Returns each one's role and indices.
    pub fn assign(&mut self, found: &[Leftover], now: Instant) -> Vec<(Role, Vec<usize>)> {
        let tasks = self.split(found);
        let mut roles = vec![Role::Idle; tasks.len()];
        let mut histories = Vec::new();
        // Children first: a shell that waits for a helper may have more to do afterwards.
        let mut waits_for_helper = vec![false; tasks.len()];
        for (index, (parent, members)) in tasks.iter().enumerate().rev() {
            let members: Vec<_> = members.iter().map(|&index| &found[index]).collect();
            let (role, history) = self.judge(&members, waits_for_helper[index], now);
            if let Some(parent) = *parent {
                waits_for_helper[parent] |= role == Role::Helper;
            }
            roles[index] = role;
            histories.push(history);
        }
        (self.histories, self.last_look) = (histories, now);
        let members = tasks.into_iter().map(|(_, members)| members);
        roles.into_iter().zip(members).collect()
    }

    /// An orphan starts a task, and so does the reader in `(server | gzip) &`, which must outlast
    /// the rest. Returns each task's parent task and members.
    fn split(&self, found: &[Leftover]) -> Vec<(Option<usize>, Vec<usize>)> {
        let mut tasks: Vec<(Option<usize>, Vec<usize>)> = Vec::new();
        let mut task_of = std::collections::HashMap::new();
        let is_fed = |process: &Leftover| {
            process.feed().is_some() || self.history(process).is_some_and(|then| then.was_fed)
        };
        for (index, process) in found.iter().enumerate() {
            let parent: Option<usize> = process.parent.and_then(|pid| task_of.get(&pid).copied());
            let joined = parent.filter(|&task| {
                let first = &found[tasks[task].1[0]];
                first.is_git_maintenance || is_fed(first) || !is_fed(process)
            });
            let task = joined.unwrap_or(tasks.len());
            if joined.is_none() {
                tasks.push((parent, Vec::new()));
            }
            tasks[task].1.push(index);
            task_of.insert(process.identity.0, task);
        }
        tasks
    }

    fn history(&self, first: &Leftover) -> Option<History> {
        let mut histories = self.histories.iter().copied();
        histories.find(|history| history.first_process == first.identity)
    }

    fn judge(
        &self,
        members: &[&Leftover],
        waits_for_helper: bool,
        now: Instant,
    ) -> (Role, History) {
        let first = members[0];
        let any = |has: fn(&OpenFiles) -> bool| {
            let mut files = members.iter().filter_map(|member| member.files.as_ref());
            files.any(has)
        };
        let cpu = members.iter().map(|member| member.cpu).sum();
        let mut history = self.history(first).unwrap_or(History {
            first_process: first.identity,
            cpu,
            last_busy: now,
            last_worked: self.command_exited,
            was_fed: false,
        });
        let has_data = any(|files| files.works_on_files || files.unread_pipe)
            || members.iter().any(|member| member.files.is_none());
        let running = members.iter().any(|member| member.running == Some(true));
        if running
            || cpu.saturating_sub(history.cpu) > (now - self.last_look) / IDLE_SHARE
            || has_data && any(|files| files.stdout_is_full)
        {
            history.last_busy = now;
        }
        let busy = now - history.last_busy < REST[usize::from(first.running.is_none())];
        if busy && has_data || waits_for_helper {
            history.last_worked = now;
        }
        let feed = match first.feed() {
            None if history.was_fed && first.name != "sleep" => Some(Feed::Ended),
            feed => feed,
        };
        history.was_fed |= feed.is_some() && !first.is_being_set_up();
        history.cpu = cpu;

        let connected = any(|files| files.connected);
        // Some runtimes always listen on a UNIX socket, for their debugger.
        let serves =
            any(|files| files.listens_on_port) || any(|files| files.listens_on_path) && !connected;
        // As a worker whose parent held all three of its standard fds.
        let abandoned = !running && !connected && first.files.is_some_and(|files| files.unheard);
        let just_exited = now - self.command_exited < TIME_TO_SHOW;
        let role = match feed {
            _ if first.is_git_maintenance => Role::Tolerated,
            _ if serves => Role::Idle,
            Some(Feed::Ended) if abandoned => Role::Idle,
            Some(Feed::Ended | Feed::Unread) => Role::Helper,
            Some(Feed::Open) if busy => Role::Tolerated,
            Some(Feed::Open) => Role::Downstream,
            None if waits_for_helper || any(|files| files.uploads) => Role::Helper,
            // Every program reads files as it starts.
            None if busy && just_exited => Role::Tolerated,
            None if busy && now - history.last_worked < TIME_TO_SHOW => Role::Helper,
            None => Role::Idle,
        };
        (role, history)
    }
}
