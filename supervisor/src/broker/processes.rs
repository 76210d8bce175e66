//! Calls that change the rlimits, priority or CPUs of a process that they name by its pid. The kernel
//! allows them for any process of one's uid, and the broker only for the job's own.

use super::{Caller, Handler};
use crate::seccomp::{Call, calls};
use crate::sys::notify::{Answer, Listener, Notification};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, getpid};
use rustix::thread::{CpuSet, sched_setaffinity};

/// The calls whose first argument is a pid, and those whose second is.
pub const SCHEDULING: [Call; 4] = calls![
    sched_setaffinity,
    sched_setscheduler,
    sched_setparam,
    sched_setattr
];
pub const PRIORITY: [Call; 2] = calls![setpriority, ioprio_set];

pub struct OwnProcesses {
    /// Those of `--cpus`.
    pub cpus: Option<CpuSet>,
}

impl Handler for OwnProcesses {
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool {
        let is_among = |calls: &[Call]| calls.iter().any(|known| known.is(&call.data));
        let named = if is_among(&SCHEDULING) || is_among(&calls![prlimit64]) {
            call.data.args[0] as u32
        } else if is_among(&PRIORITY) {
            call.data.args[1] as u32
        } else {
            return false;
        };
        let target = if named == 0 { call.pid } else { named };
        let answer = match (check_is_jobs(target), &self.cpus) {
            (Ok(()), Some(cpus)) if is_among(&calls![sched_setaffinity]) => {
                Answer::Return(set_affinity(call, target, cpus))
            }
            // The pid is in a register, where the job can't change it.
            (Ok(()), _) => Answer::Proceed,
            (refusal, _) => Answer::Return(refusal),
        };
        listener.answer(call.id, answer);
        true
    }
}

/// Whether a thread descends from the keeper.
fn check_is_jobs(thread: u32) -> Result<()> {
    /// Only reused pids could make a longer chain.
    const DEEPEST: usize = 4096;
    let parent_of = |&id: &u32| Caller(id).field("status", "PPid:");
    let first = parent_of(&thread).ok_or(Errno::SRCH)?;
    let mut ancestors = std::iter::successors(Some(first), parent_of).take(DEEPEST);
    if ancestors.any(|id| id == getpid().as_raw_pid() as u32) {
        Ok(())
    } else {
        Err(Errno::PERM)
    }
}

/// The set lies in the job's memory, so the broker applies its own copy.
fn set_affinity(call: &Notification, target: u32, allowed: &CpuSet) -> Result<()> {
    let [_, size, address, ..] = call.data.args;
    let mask = &mut [0; CpuSet::MAX_CPU / 8][..(size as u32 as usize).min(CpuSet::MAX_CPU / 8)];
    Caller(call.pid).read(address, mask)?;
    let mut wanted = CpuSet::new();
    for cpu in (0..mask.len() * 8).filter(|cpu| mask[cpu / 8] >> (cpu % 8) & 1 != 0) {
        if !allowed.is_set(cpu) {
            return Err(Errno::PERM);
        }
        wanted.set(cpu);
    }
    match sched_setaffinity(Pid::from_raw(target as i32), &wanted) {
        // Root in a container may not move another user's thread, which has these CPUs from its start.
        Err(Errno::PERM) if wanted == *allowed => Ok(()),
        outcome => outcome,
    }
}
