//! Calls that may name one of the job's own terminals, or a file in its own /dev/shm. Any other goes
//! on to the kernel, where Landlock holds the rules whatever the job has changed meanwhile.

use super::shared_memory::SharedMemory;
use super::terminals::Terminals;
use super::{Caller, Handler};
use crate::seccomp::{calls, legacy_calls};
use crate::sys::notify::{Answer, Listener, Notification};
use linux_raw_sys::ioctl::TIOCGPTPEER;
use rustix::fd::{AsFd, OwnedFd, RawFd};
use rustix::fs::{MemfdFlags, OFlags, memfd_create};
use rustix::io::{Errno, Result};

pub struct Opens {
    pub terminals: Option<Terminals>,
    pub shared_memory: Option<SharedMemory>,
}

/// What the broker did in the place of a call.
enum Done {
    Opened(OwnedFd, OFlags),
    Changed,
}

impl Handler for Opens {
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool {
        let (caller, [a, b, c, d, ..]) = (Caller(call.pid), call.data.args);
        let is = |[known]: [crate::seccomp::Call; 1]| known.is(&call.data);
        let done = if is(calls![openat]) {
            self.open(caller, b, c)
        } else if is(legacy_calls![open]) {
            self.open(caller, a, b)
        } else if is(calls![ioctl]) {
            self.control(caller, a as RawFd, b as u32, c)
        } else if is(legacy_calls![link]) {
            self.link(caller, a, b)
        } else if is(calls![linkat]) {
            self.link(caller, b, d)
        } else if is(legacy_calls![unlink]) {
            self.unlink(caller, a)
        } else if is(calls![unlinkat]) {
            self.unlink(caller, b)
        } else {
            return false;
        };
        let answer = match done {
            None => Answer::Proceed,
            Some(Ok(Done::Opened(file, flags))) => match listener.answer_with_fd(
                call.id,
                file.as_fd(),
                flags.contains(OFlags::CLOEXEC),
            ) {
                Ok(_) => return true,
                Err(errno) => Answer::Return(Err(errno)),
            },
            Some(other) => Answer::Return(other.map(drop)),
        };
        listener.answer(call.id, answer);
        true
    }
}

impl Opens {
    fn open(&mut self, caller: Caller, path: u64, flags: u64) -> Option<Result<Done>> {
        let (path, flags) = (
            caller.read_string(path).ok()?,
            OFlags::from_bits_retain(flags as u32),
        );
        let opened = match path.strip_prefix(b"/dev/pts/") {
            Some(number) => self.terminals.as_ref()?.open(
                caller,
                str::from_utf8(number).ok()?.parse().ok()?,
                flags,
            )?,
            // glibc's `tmpfile` ignores TMPDIR. A memfd has no name either, and counts as memory.
            None if path == b"/tmp" && flags.contains(OFlags::TMPFILE | OFlags::EXCL) => {
                self.shared_memory.as_ref()?;
                memfd_create(c"tmpfile", MemfdFlags::CLOEXEC)
            }
            None => self
                .shared_memory
                .as_mut()?
                .open(shared_name(&path)?, flags),
        };
        Some(opened.map(|file| Done::Opened(file, flags)))
    }

    fn control(
        &mut self,
        caller: Caller,
        master: RawFd,
        request: u32,
        flags: u64,
    ) -> Option<Result<Done>> {
        let terminals = self.terminals.as_mut()?;
        let number = terminals.adopt(caller, master)?;
        if request != TIOCGPTPEER {
            return None;
        }
        let flags = OFlags::from_bits_retain(flags as u32);
        Some(
            terminals
                .open(caller, number, flags)?
                .map(|file| Done::Opened(file, flags)),
        )
    }

    fn link(&mut self, caller: Caller, old: u64, new: u64) -> Option<Result<Done>> {
        let (old, new) = (caller.read_string(old).ok()?, caller.read_string(new).ok()?);
        let (files, old) = (self.shared_memory.as_mut()?, shared_name(&old)?);
        Some(
            shared_name(&new)
                .ok_or(Errno::XDEV)
                .and_then(|new| files.link(old, new))
                .map(|()| Done::Changed),
        )
    }

    fn unlink(&mut self, caller: Caller, path: u64) -> Option<Result<Done>> {
        let path = caller.read_string(path).ok()?;
        Some(
            self.shared_memory
                .as_mut()?
                .unlink(shared_name(&path)?)
                .map(|()| Done::Changed),
        )
    }
}

fn shared_name(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(b"/dev/shm/")
        .filter(|name| !name.is_empty() && !name.contains(&b'/'))
}
