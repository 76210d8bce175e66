//! The processes that outlive the command: which of them still work off the job's data, and the
//! ending of the others.
//!
//! [`open_files`] and [`sockets`] read the evidence, [`roles`] judges it, and [`linger`] acts on that.

mod linger;
mod open_files;
mod roles;
mod sockets;

pub use linger::Linger;

use super::Job;
use super::probe::{NEARBY, probe_children};
use crate::log::BestEffort;
use crate::sys::clock::cpu_time;
use crate::track::procfs::{Entry, Identity, Process};
use open_files::{FileId, Inspector};
use roles::{Leftover, Role, RoleFinder};
use rustix::io::Result;
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

/// More leftovers than this are a storm, and are not examined.
const MOST_EXAMINED: u64 = 1024;

/// Of a process's threads, this many are asked whether they run.
const MOST_THREADS: usize = 64;

/// A leftover and those of its descendants that share its fate.
pub struct Task {
    pub role: Role,
    /// The first is the ancestor of the others.
    members: Vec<Member>,
}

struct Member {
    identity: Identity,
    /// Empty without /proc.
    name: OsString,
}

impl Task {
    pub fn name(&self) -> &OsStr {
        &self.members[0].name
    }
}

/// What is remembered from one look at the leftovers to the next.
pub struct Leftovers {
    inspector: Inspector,
    role_finder: RoleFinder,
    /// The processes that have had SIGTERM, and when.
    dismissed: Vec<(Identity, Instant)>,
}

impl Leftovers {
    /// `job_input` is the command's stdin. Its data is the caller's, and every child inherits it.
    pub fn new(job_input: Option<FileId>, now: Instant) -> Self {
        Self {
            inspector: Inspector::new(job_input),
            role_finder: RoleFinder::new(now),
            dismissed: Vec::new(),
        }
    }

    /// Looks at each of them. `None` if they are too many.
    pub fn examine(&mut self, job: &mut Job, most: u64, now: Instant) -> Result<Option<Vec<Task>>> {
        let most = most.min(MOST_EXAMINED);
        let mut found = Vec::new();
        self.inspector.start_over();
        if job.tree.is_some() {
            let processes = job.members(most)?;
            if processes.len() as u64 > most {
                return Ok(None);
            }
            for process in processes.iter().filter(|process| process.is_live()) {
                found.extend(self.read(process)?);
            }
        } else {
            for pid in probe_children(job.leader, NEARBY) {
                found.push(self.read_without_proc(pid));
            }
        }
        let member = |&index: &usize| Member {
            identity: found[index].identity,
            name: found[index].name.clone(),
        };
        let tasks = self.role_finder.assign(&found, now).into_iter();
        let tasks = tasks.map(|(role, members)| Task {
            role,
            members: members.iter().map(member).collect(),
        });
        Ok(Some(tasks.collect()))
    }

    /// Sends a task SIGTERM, once, and SIGKILL if it is still there after `grace`.
    pub fn dismiss(&mut self, job: &mut Job, task: &Task, grace: Duration, now: Instant) {
        if let Some(since) = self.dismissed_at(&task.members[0]) {
            if now >= since + grace {
                for member in &task.members {
                    job.signal_one(member.identity, &[Signal::KILL]);
                }
            }
            return;
        }
        for member in &task.members {
            if self.dismissed_at(member).is_none() {
                self.dismissed.push((member.identity, now));
                job.note_leftover(&member.name);
                job.signal_one(member.identity, &[Signal::TERM, Signal::CONT]);
            }
        }
    }

    pub fn is_dismissed(&self, task: &Task) -> bool {
        self.dismissed_at(&task.members[0]).is_some()
    }

    /// How many processes have been sent SIGTERM.
    pub fn dismissed(&self) -> u64 {
        self.dismissed.len() as u64
    }

    fn dismissed_at(&self, member: &Member) -> Option<Instant> {
        let mut dismissed = self.dismissed.iter();
        let (_, time) = dismissed.find(|(identity, _)| *identity == member.identity)?;
        Some(*time)
    }

    /// `None` if it has just ended.
    fn read(&mut self, process: &Process) -> Result<Option<Leftover>> {
        let Some(entry) = Entry::open(process.pid)? else {
            return Ok(None);
        };
        let Some(name) = entry.read("comm")? else {
            return Ok(None);
        };
        let name = OsStr::from_bytes(name.trim_ascii_end());
        let is_git_maintenance = name == "git" && {
            let line = entry.read("cmdline")?.unwrap_or_default();
            let has = |word: &[u8]| line.split(|&byte| byte == 0).any(|found| found == word);
            has(b"maintenance") && has(b"run") || has(b"gc") && has(b"--auto")
        };
        Ok(Some(Leftover {
            identity: process.identity(),
            parent: process.parent,
            name: name.into(),
            running: Some(is_running(process, &entry)?),
            cpu: Duration::from_nanos(process.own_cpu + process.reaped_cpu),
            before_exec: process.forked,
            is_git_maintenance,
            files: self.inspector.through_proc(process.pid),
        }))
    }

    /// Only our own children can be seen then. A child stands for its descendants.
    fn read_without_proc(&mut self, pid: Pid) -> Leftover {
        Leftover {
            identity: (pid, 0),
            parent: None,
            name: OsString::new(),
            running: None,
            cpu: Duration::from_nanos(cpu_time(pid).unwrap_or(0)),
            before_exec: false,
            is_git_maintenance: false,
            files: self.inspector.through_pidfd(pid),
        }
    }
}

/// Whether any of its threads runs, or waits for a CPU or a disk.
fn is_running(process: &Process, entry: &Entry) -> Result<bool> {
    let threads = if process.threads > 1 {
        entry.threads()?
    } else {
        vec![process.pid]
    };
    for thread in threads.into_iter().take(MOST_THREADS) {
        let stat = entry.read(&format!("task/{thread}/stat"))?;
        let stat = stat.unwrap_or_default();
        // The state follows the name, which is in parentheses and can hold any bytes.
        let after_name = stat.rsplit(|&byte| byte == b')').next();
        if let Some([b' ', b'R' | b'D', ..]) = after_name {
            return Ok(true);
        }
    }
    Ok(process.is_runnable())
}

impl Job {
    fn signal_one(&self, (pid, start): Identity, signals: &[Signal]) {
        if self.tree.is_none() {
            // It is our child, and nothing has been reaped since it was found.
            for &signal in signals {
                kill_process(pid, signal).or_log("signal a leftover");
            }
        } else if let Ok(Some(entry)) = Entry::open(pid)
            && matches!(entry.process(), Ok(Some(process)) if process.start == start)
        {
            entry.signal(signals);
        }
    }

    fn note_leftover(&mut self, name: &OsStr) {
        let has_room = (self.leftover_names.len() as u64) < super::signalling::NAMED_LEFTOVERS;
        if has_room && !name.is_empty() {
            self.leftover_names.push(name.into());
        }
    }
}
