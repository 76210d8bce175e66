//! Inherited fds, and files whose opening can block.

use super::checked;
use super::signal::interrupt_after;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fd::{AsFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, getrlimit};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The inherited fds that the supervisor uses itself.
static CLAIMED: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

/// Whether the caller left this fd open, and no flag has claimed it. All of our own are close-on-exec.
pub fn is_inherited(fd: RawFd) -> bool {
    // SAFETY: F_GETFD only asks.
    unsafe { libc::fcntl(fd, libc::F_GETFD) == 0 }
}

/// Claims an fd that the caller left open. From 3 up, it is then kept from the job.
pub fn inherited(fd: RawFd) -> Result<BorrowedFd<'static>> {
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    if !is_inherited(fd) && !claimed.contains(&fd) {
        return Err(Errno::BADF);
    }
    if fd > 2 {
        close_on_exec(fd);
        claimed.push(fd);
    }
    // SAFETY: it is open, and nothing in this program owns it or closes a claimed fd.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Takes over an inherited fd that the job is to get.
pub fn take_inherited(fd: RawFd) -> Option<OwnedFd> {
    let is_free = fd > 2 && is_inherited(fd);
    is_free.then(|| {
        close_on_exec(fd);
        // SAFETY: it is open, and was neither claimed nor taken, as both set close-on-exec.
        unsafe { OwnedFd::from_raw_fd(fd) }
    })
}

/// The numbers of our open fds, if /proc lists them.
pub fn list_open() -> Option<Vec<RawFd>> {
    let entries = std::fs::read_dir("/proc/self/fd").ok()?;
    Some(
        entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect(),
    )
}

fn close_on_exec(fd: RawFd) {
    // SAFETY: the flag has no effect in this process, and a closed fd just fails.
    unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
}

/// The N of /dev/fd/N.
pub fn number_in(path: &Path) -> Option<RawFd> {
    let name = ["/dev/fd", "/proc/self/fd"]
        .iter()
        .find_map(|folder| path.strip_prefix(folder).ok())?;
    name.to_str()?.parse().ok()
}

/// Reads an fd that the caller may have made non-blocking.
pub struct Blocking<F>(pub F);

impl<F: AsFd> std::io::Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            match rustix::io::read(&self.0, &mut *buffer) {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None)?,
                other => return Ok(other?),
            };
        }
    }
}

/// /dev/null or, in a root without one, a pipe that is at its end.
pub fn null(flags: OFlags) -> Result<OwnedFd> {
    open(c"/dev/null", flags, Mode::empty()).or_else(|_| {
        let flags = PipeFlags::from_bits_retain((flags & OFlags::CLOEXEC).bits());
        pipe_with(flags).map(|(read, _)| read)
    })
}

/// Opens a file that the user named. A FIFO's other end gets a few seconds to turn up.
pub fn open_patiently(opening: impl FnOnce() -> Result<OwnedFd>) -> std::io::Result<OwnedFd> {
    interrupt_after(Duration::from_secs(3), opening).map_err(|errno| match errno {
        Errno::INTR => std::io::Error::other("nobody opened its other end within 3s"),
        other => other.into(),
    })
}

/// Opens whichever of fds 0 to 2 is closed, so that no later file is taken for one of them.
pub fn fill_standard() {
    for fd in 0..3 {
        if !is_inherited(fd) {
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
    if let Some(open) = list_open() {
        open.into_iter()
            .filter(|&fd| fd > 2)
            .for_each(close_on_exec);
    } else {
        // The limit can be 2^30, which would take minutes. 2^20 is the kernel's default ceiling.
        let limit = getrlimit(Resource::Nofile)
            .maximum
            .unwrap_or(u64::MAX)
            .min(1 << 20);
        (3..limit as RawFd).for_each(close_on_exec);
    }
}
