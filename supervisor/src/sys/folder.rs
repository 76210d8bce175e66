//! Calls on folders that rustix lacks.

use super::{Plain, checked};
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::io::Result;
use std::ffi::{CStr, c_int};

/// Gives its owner every right to an entry. A symlink is refused, and never followed.
pub fn open_to_owner(parent: BorrowedFd<'_>, name: &CStr) -> Result<()> {
    const FCHMODAT2: libc::c_long = 452;
    let (parent, name) = (parent.as_raw_fd(), name.as_ptr());
    let (mode, flags) = (libc::S_IRWXU, libc::AT_SYMLINK_NOFOLLOW);
    // SAFETY: the kernel reads one C string.
    let direct = checked(unsafe { libc::syscall(FCHMODAT2, parent, name, mode, flags) });
    // Before Linux 6.6, libc does it through an O_PATH fd and /proc.
    // SAFETY: the same.
    direct
        .map(drop)
        .or_else(|_| checked(unsafe { libc::fchmodat(parent, name, mode, flags) }).map(drop))
}

/// Takes a shared lock that lasts until the last copy of this fd closes. `flock` does not see it.
pub fn lock_shared(folder: BorrowedFd<'_>) -> Result<()> {
    lock(folder, libc::F_OFD_SETLK, libc::F_RDLCK, None).map(drop)
}

/// Whether anyone else holds [`lock_shared`] on it.
pub fn is_locked(folder: BorrowedFd<'_>) -> Result<bool> {
    lock(folder, libc::F_OFD_GETLK, libc::F_WRLCK, None).map(|found| found != libc::F_UNLCK)
}

/// As [`lock_shared`], for one byte.
pub fn lock_byte_shared(folder: BorrowedFd<'_>, offset: u32) -> Result<()> {
    lock(folder, libc::F_OFD_SETLK, libc::F_RDLCK, Some(offset)).map(drop)
}

/// As [`is_locked`], for one byte.
pub fn is_byte_locked(folder: BorrowedFd<'_>, offset: u32) -> Result<bool> {
    lock(folder, libc::F_OFD_GETLK, libc::F_WRLCK, Some(offset)).map(|found| found != libc::F_UNLCK)
}

fn lock(folder: BorrowedFd<'_>, command: c_int, kind: c_int, byte: Option<u32>) -> Result<c_int> {
    let mut lock = libc::flock::zeroed();
    lock.l_type = kind as _;
    if let Some(offset) = byte {
        (lock.l_start, lock.l_len) = (offset.into(), 1);
    }
    // SAFETY: the kernel reads and writes one flock.
    checked(unsafe { libc::fcntl(folder.as_raw_fd(), command, &raw mut lock) })?;
    Ok(lock.l_type.into())
}
