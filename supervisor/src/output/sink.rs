//! Writing to one of the caller's fds without blocking.
//!
//! O_NONBLOCK is shared with the caller, so we neither set it nor count on it being clear.

use crate::sys::signal::interrupt_after;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, IoSlice, ReadWriteFlags, Result, pwritev2, write};
use std::time::Duration;

/// How long a read or write of the caller's fd may block before it is interrupted.
pub const LONGEST_BLOCK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum WriteMethod {
    Unknown,
    /// A file takes what it is given, and has no reader to wait for.
    Blocking,
    /// `pwritev2` with RWF_NOWAIT.
    NoWait,
    /// A blocking write that a timer cuts short, for terminals and older kernels.
    Interrupted,
}

pub struct Sink<'a> {
    fd: BorrowedFd<'a>,
    method: WriteMethod,
}

pub fn file_type(fd: impl AsFd) -> FileType {
    fstat(fd).map_or(FileType::Unknown, |stat| {
        FileType::from_raw_mode(stat.st_mode)
    })
}

pub fn is_pipe_or_socket(fd: impl AsFd) -> bool {
    matches!(file_type(fd), FileType::Fifo | FileType::Socket)
}

pub fn share_a_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> bool {
    let identity = |fd| fstat(fd).map(|file| (file.st_dev, file.st_ino));
    identity(one).is_ok_and(|one| identity(other) == Ok(one))
}

/// Whether a read or write would return at once, with data, room, the end or an error.
pub fn is_ready(fd: impl AsFd, wanted: PollFlags) -> bool {
    poll(&mut [PollFd::new(&fd, wanted)], Some(&Timespec::default())) != Ok(0)
}

impl<'a> Sink<'a> {
    pub fn new(fd: BorrowedFd<'a>) -> Self {
        Self {
            fd,
            method: WriteMethod::Unknown,
        }
    }

    pub fn fd(&self) -> BorrowedFd<'a> {
        self.fd
    }

    /// Writes some of `bytes`, perhaps none. EAGAIN means that the reader must make room first.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        const AT_POSITION: u64 = u64::MAX;
        let result = match self.method {
            WriteMethod::Unknown => {
                let is_file = matches!(
                    file_type(self.fd),
                    FileType::RegularFile | FileType::BlockDevice
                );
                self.method = if is_file {
                    WriteMethod::Blocking
                } else {
                    WriteMethod::NoWait
                };
                self.write(bytes)
            }
            WriteMethod::Blocking => write(self.fd, bytes),
            WriteMethod::NoWait => match pwritev2(
                self.fd,
                &[IoSlice::new(bytes)],
                AT_POSITION,
                ReadWriteFlags::NOWAIT,
            ) {
                Err(errno) if errno != Errno::AGAIN => {
                    self.method = WriteMethod::Interrupted;
                    self.write(bytes)
                }
                other => other,
            },
            WriteMethod::Interrupted if !is_ready(self.fd, PollFlags::OUT) => Err(Errno::AGAIN),
            // There is room, but perhaps not for all of it.
            WriteMethod::Interrupted => interrupt_after(LONGEST_BLOCK, || write(self.fd, bytes)),
        };
        if result == Err(Errno::INTR) {
            Ok(0)
        } else {
            result
        }
    }
}
