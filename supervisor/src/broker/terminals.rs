//! The terminals that the job has made.
//!
//! A Landlock rule for /dev/pts would open every other terminal of the job's user too, and none can be
//! added once the job runs. So there is no such rule, and the broker opens the job's own.

use super::Caller;
use crate::paths::{of_fd, open_resolved};
use rustix::fd::{OwnedFd, RawFd};
use rustix::fs::{Mode, OFlags, fstat, open};
use rustix::io::Result;
use std::collections::BTreeMap;

/// Each takes one of the keeper's fds.
const MOST_TERMINALS: usize = 256;

/// The entries in /dev/pts by number. An entry dies with its terminal, so it never leads to a
/// stranger's that gets the number later.
#[derive(Default)]
pub struct Terminals(BTreeMap<u32, OwnedFd>);

impl Terminals {
    /// Notes the terminal whose master the caller has open, and returns its number.
    pub fn adopt(&mut self, caller: Caller, master: RawFd) -> Option<u32> {
        let number_of_master = || caller.field(&format!("fdinfo/{master}"), "tty-index:");
        let number = number_of_master()?;
        self.0.retain(|_, entry| is_alive(entry));
        let entry = open_resolved(format!("/dev/pts/{number}").as_ref(), OFlags::PATH).ok()?;
        // The job may have closed it meanwhile, and the number may have been a stranger's.
        let is_jobs = number_of_master() == Some(number) && is_alive(&entry);
        if is_jobs && self.0.len() < MOST_TERMINALS {
            self.0.insert(number, entry);
        }
        is_jobs.then_some(number)
    }

    /// `None` unless it is one of the job's.
    pub fn open(&self, caller: Caller, number: u32, flags: OFlags) -> Option<Result<OwnedFd>> {
        let entry = self.0.get(&number).filter(|entry| is_alive(entry))?;
        let flags = flags & (OFlags::RWMODE | OFlags::NONBLOCK) | OFlags::NOCTTY | OFlags::CLOEXEC;
        Some(caller.on_behalf(|| open(of_fd(entry), flags, Mode::empty())))
    }
}

fn is_alive(entry: &OwnedFd) -> bool {
    fstat(entry).is_ok_and(|it| it.st_nlink > 0)
}
