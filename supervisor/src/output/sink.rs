//! Writing to one of the caller's fds without blocking.
//!
//! O_NONBLOCK is shared with the caller, so we neither set it nor count on it being clear.

use crate::sys::signal::interrupt_after;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, IoSlice, ReadWriteFlags, Result, pwritev2, write};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Unknown,
    /// A file takes what it is given, and has no reader to wait for.
    Plain,
    NoWait,
    /// For terminals and older kernels.
    Guarded,
}

pub struct Sink<'a> {
    fd: BorrowedFd<'a>,
    way: Way,
}

pub fn file_type(fd: impl AsFd) -> FileType {
    fstat(fd).map_or(FileType::Unknown, |stat| {
        FileType::from_raw_mode(stat.st_mode)
    })
}

impl<'a> Sink<'a> {
    pub fn new(fd: BorrowedFd<'a>) -> Self {
        Self {
            fd,
            way: Way::Unknown,
        }
    }

    pub fn fd(&self) -> BorrowedFd<'a> {
        self.fd
    }

    /// Writes some of `bytes`, perhaps none. EAGAIN means that the reader must make room first.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        const AT_POSITION: u64 = u64::MAX;
        let result = match self.way {
            Way::Unknown => {
                let is_file = matches!(
                    file_type(self.fd),
                    FileType::RegularFile | FileType::BlockDevice
                );
                self.way = if is_file { Way::Plain } else { Way::NoWait };
                self.write(bytes)
            }
            Way::Plain => write(self.fd, bytes),
            Way::NoWait => match pwritev2(
                self.fd,
                &[IoSlice::new(bytes)],
                AT_POSITION,
                ReadWriteFlags::NOWAIT,
            ) {
                Err(errno) if errno != Errno::AGAIN => {
                    self.way = Way::Guarded;
                    self.write(bytes)
                }
                other => other,
            },
            Way::Guarded => match poll(
                &mut [PollFd::new(&self.fd, PollFlags::OUT)],
                Some(&Timespec::default()),
            ) {
                Ok(0) => Err(Errno::AGAIN),
                // There is room, but perhaps not for all of it.
                _ => interrupt_after(Duration::from_millis(2), || write(self.fd, bytes)),
            },
        };
        if result == Err(Errno::INTR) {
            Ok(0)
        } else {
            result
        }
    }
}
