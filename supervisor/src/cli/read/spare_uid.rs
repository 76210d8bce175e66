//! Finds a uid for `--user auto`: one that no account, no process and no other supervisor has.

use crate::accounts;
use crate::error::reason;
use crate::sys::folder::{is_byte_locked, lock_byte_shared};
use rustix::fd::{AsFd, IntoRawFd};
use rustix::fs::{Mode, OFlags, Uid, open};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid, getpriority_user};
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::thread::{CapabilitySet, capabilities};
use std::ops::Range;

/// Where to look, best first. The first lies above the ranges that subordinate ids, directory
/// services and container managers take by default. The second fits a container's 65,536 ids.
const PREFERRED: [Range<u64>; 3] = [0x7800_0000..0x7ffe_0000, 20_000..60_000, 1..0x7fff_ffff];

/// The kernel shows an id that is not mapped as the first of these, and the second is a 16-bit -1.
const RESERVED: [u32; 2] = [65_534, 65_535];

/// How many uids in use are passed over before the search gives up.
const MOST_TRIES: usize = 65_536;

#[derive(Debug, thiserror::Error)]
pub enum NoSpareUid {
    #[error(
        "a change of uid needs CAP_SETUID, CAP_SETGID and CAP_KILL: start the supervisor as root"
    )]
    Unprivileged,
    #[error("this user namespace has no ids to spare: give it a range of subordinate ids")]
    Unmapped,
    #[error("every spare uid is in use: run fewer jobs at once")]
    AllInUse,
    #[error("no uid can be reserved ({})", reason(*.0))]
    Failed(#[from] Errno),
}

/// The uid is ours until this process and its forks have exited. The same number is free as a gid.
pub fn claim() -> Result<u32, NoSpareUid> {
    let needed = CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::KILL;
    if !capabilities(None).is_ok_and(|sets| sets.effective.contains(needed)) {
        return Err(NoSpareUid::Unprivileged);
    }
    let mapped = overlap(&mapped_ids("uid_map"), &mapped_ids("gid_map"));
    let mut taken = accounts::listed_ids();
    taken.extend([geteuid().as_raw(), getegid().as_raw()]);
    taken.extend(RESERVED);
    // A random start keeps apart even supervisors that can't see each other's locks and processes.
    let mut random = [0; 4];
    getrandom(&mut random, GetRandomFlags::empty())?;
    let spare = candidates(&mapped, u32::from_ne_bytes(random)).filter(|id| !taken.contains(id));
    let mut failure = NoSpareUid::Unmapped;
    for uid in spare.take(MOST_TRIES) {
        if reserve(uid)? {
            return Ok(uid);
        }
        failure = NoSpareUid::AllInUse;
    }
    Err(failure)
}

/// A reservation is a lock on the root folder, at the uid's offset: every supervisor has that file,
/// and the kernel drops the lock however its holders die. A folder takes only shared locks, so each
/// contender locks first and then looks for the others.
fn reserve(uid: u32) -> Result<bool, Errno> {
    let root = open(c"/", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    lock_byte_shared(root.as_fd(), uid)?;
    let is_free = !is_byte_locked(root.as_fd(), uid)? && !has_process(uid);
    if is_free {
        let _held_until_exit = root.into_raw_fd();
    }
    Ok(is_free)
}

/// Such as one of a job that was given this number, or that has outlived both of its supervisors.
fn has_process(uid: u32) -> bool {
    getpriority_user(Uid::from_raw(uid)).is_ok()
}

/// The ids that exist in our user namespace. Without /proc, all are taken to.
fn mapped_ids(map: &str) -> Vec<Range<u64>> {
    let text = std::fs::read_to_string(format!("/proc/self/{map}"));
    let range = |line: &str| {
        let mut numbers = line.split_whitespace().flat_map(str::parse::<u64>);
        let (first, count) = (numbers.next()?, numbers.nth(1)?);
        Some(first..first + count)
    };
    let lines = text.as_deref().unwrap_or("0 0 4294967295").lines();
    lines.filter_map(range).collect()
}

fn overlap(ones: &[Range<u64>], others: &[Range<u64>]) -> Vec<Range<u64>> {
    let pairs = ones.iter().flat_map(|one| {
        let common = |other: &Range<u64>| one.start.max(other.start)..one.end.min(other.end);
        others.iter().map(common)
    });
    pairs.filter(|range| !range.is_empty()).collect()
}

/// Each usable range in turn, from a place in it that `random` picks.
fn candidates(mapped: &[Range<u64>], random: u32) -> impl Iterator<Item = u32> {
    let rotated = move |range: Range<u64>| {
        let middle = range.start + u64::from(random) % (range.end - range.start);
        (middle..range.end).chain(range.start..middle)
    };
    let ids = overlap(&PREFERRED, mapped).into_iter().flat_map(rotated);
    ids.flat_map(u32::try_from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_choice_fits_the_ids_that_are_mapped() {
        let first = |mapped: &[Range<u64>]| candidates(mapped, 7).next();
        assert_eq!(first(&[0..1, 1..u32::MAX.into()]), Some(0x7800_0007));
        assert_eq!(first(&[0..1, 1..65_537]), Some(20_007));
        assert_eq!(first(&[0..1, 500..504]), Some(503));
        assert_eq!(first(std::slice::from_ref(&(0..1))), None);
    }
}
