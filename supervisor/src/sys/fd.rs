//! Inherited fds, and files whose opening can block.

use super::checked;
use super::signal::interrupt_after;
use rustix::fd::{BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, getrlimit};
use std::path::Path;
use std::time::Duration;

/// An fd that the caller left open. Call this before opening anything.
pub fn inherited(fd: RawFd) -> Result<BorrowedFd<'static>> {
    // SAFETY: F_GETFD only asks.
    checked(unsafe { libc::fcntl(fd, libc::F_GETFD) })?;
    // SAFETY: it is open, and nothing in this program owns it, so nothing closes it.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// /dev/null or, in a root without one, a pipe that is at its end.
pub fn null(flags: OFlags) -> Result<OwnedFd> {
    open(c"/dev/null", flags, Mode::empty()).or_else(|_| {
        let flags = PipeFlags::from_bits_retain((flags & OFlags::CLOEXEC).bits());
        pipe_with(flags).map(|(read, _)| read)
    })
}

/// Opens a file that the user named. A FIFO's other end gets a few seconds to turn up.
pub fn open_named(path: &Path, flags: OFlags) -> std::io::Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
    let opening = || open(path, flags, Mode::from_raw_mode(0o666));
    interrupt_after(Duration::from_secs(3), opening).map_err(|errno| match errno {
        Errno::INTR => std::io::Error::other("nobody opened its other end within 3s"),
        other => other.into(),
    })
}

/// Opens whichever of fds 0 to 2 is closed, so that no later file is taken for one of them.
pub fn fill_standard() {
    for fd in 0..3 {
        if inherited(fd).is_err() {
            // It gets the lowest free number, which is `fd`.
            let _ = null(OFlags::RDWR).map(IntoRawFd::into_raw_fd);
        }
    }
}

/// Marks every fd from 3 up close-on-exec, in one call.
pub fn close_range_on_exec() -> Result<()> {
    // SAFETY: this closes nothing now, and no argument is a pointer.
    checked(unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    })
    .map(drop)
}

/// Keeps the caller's other fds from the job, on any kernel.
pub fn hide_inherited() {
    if close_range_on_exec().is_ok() {
        return;
    }
    let hide = |fd: RawFd| {
        // SAFETY: the flag has no effect in this process, and a closed fd just fails.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    };
    if let Ok(entries) = std::fs::read_dir("/proc/self/fd") {
        let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        numbers.filter(|&fd| fd > 2).for_each(hide);
    } else {
        // The limit can be 2^30, which would take minutes. 2^20 is the kernel's default ceiling.
        let limit = getrlimit(Resource::Nofile)
            .maximum
            .unwrap_or(u64::MAX)
            .min(1 << 20);
        (3..limit as RawFd).for_each(hide);
    }
}
