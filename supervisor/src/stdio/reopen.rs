//! Lets a job of another user, or one under `--pipes`, open its fds 0 to 2 again, as /dev/stdin, /dev/stdout and /dev/stderr.
//!
//! Such an open is checked against the owner and mode of the file behind the fd, and always fails
//! for a socket. So, with no change to the owner of anything, the job gets:
//!
//! | in place of | this |
//! |---|---|
//! | a pipe, socket or file for output | a pipe that we relay |
//! | an unnamed pipe for input | the same pipe, readable by all until the job ends |
//! | a `--stdin` file | a copy with no name, in which it can seek |
//! | a socket or FIFO for input, or a file under `-i` | a pipe that we fill; a file is wound back afterwards |
//! | our controlling terminal | the same terminal, opened as /dev/tty |
//! | another terminal on stdout | a pty |
//!
//! Anything else, such as a listening socket, is passed on as it is.

use crate::accounts::User;
use crate::log::BestEffort;
use crate::settings::Settings;
use crate::terminal::is_controlling;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{Access, FileType, Mode, OFlags, fchmod, fstat, fstatfs, open, sendfile};
use rustix::net::SocketType;
use rustix::net::sockopt::{socket_acceptconn, socket_type};
use rustix::process::geteuid;

const PIPEFS_MAGIC: u64 = 0x5049_5045;

/// The job's user, where that is neither ours nor root.
#[derive(Clone, Copy)]
pub struct OtherUser<'a>(&'a User);

impl<'a> OtherUser<'a> {
    pub fn of(settings: &'a Settings) -> Option<Self> {
        let is_other = |user: &&User| user.uid != 0 && user.uid != geteuid().as_raw();
        settings.user.as_ref().filter(is_other).map(Self)
    }

    /// Whether the user can't open `fd` again, and a pipe could carry the same bytes.
    pub fn is_locked_out(self, fd: BorrowedFd<'_>, access: Access) -> bool {
        let Ok(stat) = fstat(fd) else { return false };
        if FileType::from_raw_mode(stat.st_mode) == FileType::Socket {
            return is_stream_socket(fd);
        }
        !self.0.may(access, &stat)
    }
}

/// A listening socket, as systemd and FastCGI pass one, is no stream of bytes.
pub fn is_stream_socket(fd: BorrowedFd<'_>) -> bool {
    socket_type(fd) == Ok(SocketType::STREAM) && socket_acceptconn(fd) != Ok(true)
}

/// Opens a pipe of ours to every user. It has no name, so only a process that holds it, or may trace
/// one that does, can find it. Unlike a chown, this takes no capability.
pub fn share_pipe(pipe: impl AsFd) {
    fchmod(pipe, Mode::from_raw_mode(0o666)).or_log("open a pipe to the job's user");
}

/// A copy of a file with no name, which every user may open again. `None` if the file is too large to
/// copy at every start, or the temporary folder can't take it.
pub fn readable_copy(file: BorrowedFd<'_>) -> Option<OwnedFd> {
    const MAX_BYTES: u64 = 256 << 20;
    let size = fstat(file).ok()?.st_size as u64;
    // A file in /proc or /sys has content, but no size.
    if !(1..=MAX_BYTES).contains(&size) {
        return None;
    }
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let copy = open(std::env::temp_dir(), flags, Mode::RUSR).ok()?;
    let mut copied = 0;
    // With an offset of its own, this leaves the file's position alone.
    while sendfile(&copy, file, Some(&mut copied), MAX_BYTES as usize).ok()? > 0 && copied < size {}
    fchmod(&copy, Mode::from_raw_mode(0o444)).ok()?;
    let read_only = format!("/proc/self/fd/{}", copy.as_raw_fd());
    open(read_only, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// /dev/tty, if `fd` is our controlling terminal. Every user may open that again.
pub fn through_dev_tty(fd: BorrowedFd<'_>) -> Option<OwnedFd> {
    let opening = || open(c"/dev/tty", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok();
    is_controlling(fd).then(opening).flatten()
}

/// The caller's unnamed pipe, which every user may open for reading until this is dropped.
///
/// Relaying it instead would read ahead of the job, and take input meant for the next command.
pub struct ReadablePipe {
    pipe: OwnedFd,
    old_mode: Mode,
}

impl ReadablePipe {
    pub fn new(pipe: BorrowedFd<'_>) -> Option<Self> {
        fstatfs(pipe)
            .ok()
            .filter(|system| system.f_type as u64 == PIPEFS_MAGIC)?;
        let old_mode = Mode::from_raw_mode(fstat(pipe).ok()?.st_mode);
        let pipe = pipe.try_clone_to_owned().ok()?;
        fchmod(&pipe, old_mode | Mode::RGRP | Mode::ROTH).ok()?;
        Some(Self { pipe, old_mode })
    }
}

impl Drop for ReadablePipe {
    fn drop(&mut self) {
        fchmod(&self.pipe, self.old_mode).or_log("restore the mode of the input pipe");
    }
}
