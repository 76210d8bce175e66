//! Using files as another user, on this thread alone.

use crate::log::BestEffort;
use rustix::io::{Errno, Result};
use rustix::process::{
    DumpableBehavior, Signal, dumpable_behavior, parent_process_death_signal,
    set_dumpable_behavior, set_parent_process_death_signal,
};
use std::ffi::c_long;

/// What work returns, if that can also say that the work was never begun.
pub trait Fallible {
    fn failure(errno: Errno) -> Self;
}

impl<T, E: From<Errno>> Fallible for std::result::Result<T, E> {
    fn failure(errno: Errno) -> Self {
        Err(errno.into())
    }
}

impl<T> Fallible for Option<T> {
    fn failure(_: Errno) -> Self {
        None
    }
}

/// Runs `work` with the file access of another user. If we may not take that user's ids, `work` is
/// not run, and the outcome is EPERM.
pub fn with_file_access_of<T: Fallible>(uid: u32, gid: u32, work: impl FnOnce() -> T) -> T {
    match OwnAccess::give_up_for(uid, gid) {
        Ok(_restored_on_drop) => work(),
        Err(errno) => T::failure(errno),
    }
}

/// What this thread had before the switch. Dropping it puts that back.
struct OwnAccess {
    uid: u32,
    gid: u32,
    // The kernel resets these two whenever an id changes.
    dumpable: Result<DumpableBehavior>,
    death_signal: Result<Option<Signal>>,
}

impl OwnAccess {
    fn give_up_for(uid: u32, gid: u32) -> Result<Self> {
        let own = Self {
            uid: current(libc::SYS_setfsuid),
            gid: current(libc::SYS_setfsgid),
            dumpable: dumpable_behavior(),
            death_signal: parent_process_death_signal(),
        };
        switch(libc::SYS_setfsgid, gid)?;
        switch(libc::SYS_setfsuid, uid)?;
        Ok(own)
    }
}

impl Drop for OwnAccess {
    fn drop(&mut self) {
        switch(libc::SYS_setfsuid, self.uid).or_log("take back our file uid");
        switch(libc::SYS_setfsgid, self.gid).or_log("take back our file gid");
        self.dumpable
            .and_then(set_dumpable_behavior)
            .or_log("restore the dumpable flag");
        self.death_signal
            .and_then(set_parent_process_death_signal)
            .or_log("restore the parent-death signal");
    }
}

/// `setfsuid` and `setfsgid` report no error, so only reading the id back tells.
fn switch(call: c_long, id: u32) -> Result<()> {
    exchange(call, id);
    if current(call) == id {
        Ok(())
    } else {
        Err(Errno::PERM)
    }
}

/// -1 is no id, so it changes nothing.
fn current(call: c_long) -> u32 {
    exchange(call, u32::MAX)
}

/// Returns the id from before.
fn exchange(call: c_long, id: u32) -> u32 {
    // SAFETY: no argument is a pointer.
    unsafe { libc::syscall(call, id) as u32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids() -> (u32, u32) {
        (current(libc::SYS_setfsuid), current(libc::SYS_setfsgid))
    }

    #[test]
    fn work_runs_under_the_ids_or_not_at_all_and_ours_come_back() {
        let own = ids();
        assert_eq!(with_file_access_of(own.0, own.1, || Some(ids())), Some(own));
        let seen = with_file_access_of(4321, 8765, || Some(ids()));
        assert!(seen.is_none_or(|seen| seen == (4321, 8765)));
        // The gid may be taken, and the uid never is.
        let refused = with_file_access_of(u32::MAX, 8765, || Ok(ids()));
        assert_eq!(refused, Err(Errno::PERM));
        assert_eq!(ids(), own);
    }
}
