//! Forks the keeper as PID 1 of the job's own user, PID, mount and IPC namespaces, so that the kernel
//! ends the job when the keeper dies.
//!
//! A host may refuse any step of setting them up. The keeper then says so and exits, and the front
//! plans again for a host without namespaces.

use super::ids::{self, IdMaps};
use crate::error::{Context, Error};
use crate::log::BestEffort;
use crate::sys;
use crate::sys::fork::{Forked, fork_if_single_threaded};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{MountFlags, mount};
use rustix::process::{
    DumpableBehavior, Pid, WaitId, WaitIdOptions, WaitOptions, dumpable_behavior,
    set_dumpable_behavior, waitid, waitpid,
};
use rustix::thread::{CapabilitySet, UnshareFlags};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

/// Either process sends this when its part of the setup is done. No error's text starts with it.
const DONE: u8 = 0;

pub enum Side {
    Front(Pid),
    /// With what it has yet to do, if it is in new namespaces.
    Keeper(Option<PendingSetup>),
}

/// The keeper's part of setting the namespaces up, which the front is waiting for.
pub struct PendingSetup {
    front: UnixStream,
    maps: IdMaps,
    dumpable: DumpableBehavior,
}

pub fn fork_plainly() -> Result<Side, Error> {
    Ok(
        match fork_if_single_threaded(UnshareFlags::empty()).cannot("fork")? {
            Forked::Parent(keeper) => Side::Front(keeper),
            Forked::Child => Side::Keeper(None),
        },
    )
}

/// `capabilities` are ours. The error says why the host refused, and there is then no child.
pub fn fork_isolated(capabilities: CapabilitySet) -> Result<Side, String> {
    let namespaces =
        UnshareFlags::NEWUSER | UnshareFlags::NEWPID | UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    let maps = IdMaps::choose(capabilities);
    let (fronts, keepers) = UnixStream::pair()
        .cannot("make a socket pair")
        .map_err(|why| why.to_string())?;
    let dumpable = dumpable_behavior().unwrap_or(DumpableBehavior::NotDumpable);
    // The id maps of a process that is not dumpable are root's files.
    set_dumpable_behavior(DumpableBehavior::Dumpable).or_log("become dumpable");
    let keeper = match fork_if_single_threaded(namespaces).cannot("make namespaces") {
        Ok(Forked::Child) => {
            return Ok(Side::Keeper(Some(PendingSetup {
                front: keepers,
                maps,
                dumpable,
            })));
        }
        Ok(Forked::Parent(keeper)) => Ok(keeper),
        Err(why) => Err(why.to_string()),
    };
    drop(keepers);
    set_dumpable_behavior(dumpable).or_log("restore the dumpable flag");
    let keeper = keeper?;
    match await_keeper(keeper, maps, fronts) {
        Err(why) if !was_killed(keeper) => {
            waitpid(Some(keeper), WaitOptions::empty()).or_log("reap the keeper");
            Err(why)
        }
        // The front reports a killed keeper as it would any other.
        _ => Ok(Side::Front(keeper)),
    }
}

/// Waits for its end, and leaves it unreaped. SIGSYS is how some seccomp profiles refuse a call.
fn was_killed(keeper: Pid) -> bool {
    let end = waitid(
        WaitId::Pid(keeper),
        WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
    );
    let signal = end.ok().flatten().and_then(|end| end.terminating_signal());
    signal.is_some_and(|signal| signal != libc::SIGSYS)
}

/// An error closes the channel, at which the keeper exits.
fn await_keeper(keeper: Pid, maps: IdMaps, mut channel: UnixStream) -> Result<(), String> {
    if let IdMaps::All = maps {
        ids::map_all(keeper).map_err(|why| why.to_string())?;
        channel
            .write_all(&[DONE])
            .or_log("tell the keeper of its ids");
    }
    let mut answer = [0; 1024];
    match channel.read(&mut answer).map(|size| &answer[..size]) {
        Ok([DONE]) => Ok(()),
        Ok([]) | Err(_) => Err("the keeper died while it made them".into()),
        Ok(why) => Err(String::from_utf8_lossy(why).into()),
    }
}

impl PendingSetup {
    /// Gets the keeper its ids and its /proc, and then runs `rest`. If any of that fails, this
    /// process tells the front and exits.
    pub fn complete<T>(mut self, rest: impl FnOnce() -> Result<T, Error>) -> T {
        match self.enter().and_then(|()| rest()) {
            Ok(done) => {
                // If the front is gone, the lifeline says so.
                self.front
                    .write_all(&[DONE])
                    .or_log("tell the front of the namespaces");
                done
            }
            Err(why) => {
                self.front
                    .write_all(why.to_string().as_bytes())
                    .or_log("tell the front of a refusal");
                sys::process::exit(curfew_common::exit::ERROR)
            }
        }
    }

    fn enter(&mut self) -> Result<(), Error> {
        match self.maps {
            IdMaps::Own { uid, gid } => ids::map_own(uid, gid)?,
            IdMaps::All => self.front.read_exact(&mut [0]).cannot("get id maps")?,
        }
        set_dumpable_behavior(self.dumpable).or_log("restore the dumpable flag");
        let flags =
            MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC | access_time_flags();
        mount("proc", "/proc", "proc", flags, None).cannot("mount /proc")
    }
}

/// In a user namespace, a new /proc must treat access times as the old one does.
fn access_time_flags() -> MountFlags {
    const ST_RELATIME: u64 = 0x1000;
    let old = statvfs("/proc").map_or(StatVfsMountFlags::from_bits_retain(ST_RELATIME), |it| {
        it.f_flag
    });
    let mut flags = MountFlags::empty();
    flags.set(
        MountFlags::NOATIME,
        old.contains(StatVfsMountFlags::NOATIME),
    );
    flags.set(
        MountFlags::NODIRATIME,
        old.contains(StatVfsMountFlags::NODIRATIME),
    );
    flags.set(
        MountFlags::STRICTATIME,
        !old.contains(StatVfsMountFlags::NOATIME) && old.bits() & ST_RELATIME == 0,
    );
    flags
}
