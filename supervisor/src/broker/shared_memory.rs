//! A /dev/shm for a job without namespaces, as far as `shm_open` and `sem_open` need one: each name
//! stands for a memfd that the keeper holds.

use crate::paths::of_fd;
use crate::track::HeldFiles;
use rustix::fd::OwnedFd;
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create, open};
use rustix::io::{Errno, Result};
use std::fs::File;
use std::sync::{MutexGuard, PoisonError};

/// Each takes one of the keeper's fds.
const MOST_NAMES: usize = 512;

pub struct SharedMemory {
    names: Vec<Vec<u8>>,
    /// One for each name. They count toward the job's memory.
    files: HeldFiles,
}

impl SharedMemory {
    pub fn new(files: HeldFiles) -> Self {
        Self {
            names: Vec::new(),
            files,
        }
    }

    pub fn open(&mut self, name: &[u8], flags: OFlags) -> Result<OwnedFd> {
        let index = match self.find(name) {
            Ok(_) if flags.contains(OFlags::CREATE | OFlags::EXCL) => return Err(Errno::EXIST),
            Err(_) if flags.contains(OFlags::CREATE) => {
                self.add(name, memfd_create(c"shm", MemfdFlags::CLOEXEC)?)?
            }
            found => found?,
        };
        // Anew, so that it has an offset and an access mode of its own.
        let flags = flags & (OFlags::RWMODE | OFlags::TRUNC | OFlags::APPEND | OFlags::NONBLOCK);
        open(
            of_fd(&self.files()[index]),
            flags | OFlags::CLOEXEC,
            Mode::empty(),
        )
    }

    pub fn link(&mut self, old: &[u8], new: &[u8]) -> Result<()> {
        let file = rustix::io::fcntl_dupfd_cloexec(&self.files()[self.find(old)?], 0)?;
        match self.find(new) {
            Ok(_) => Err(Errno::EXIST),
            Err(_) => self.add(new, file).map(drop),
        }
    }

    pub fn unlink(&mut self, name: &[u8]) -> Result<()> {
        let index = self.find(name)?;
        self.names.swap_remove(index);
        self.files().swap_remove(index);
        Ok(())
    }

    fn find(&self, name: &[u8]) -> Result<usize> {
        self.names
            .iter()
            .position(|known| known == name)
            .ok_or(Errno::NOENT)
    }

    fn add(&mut self, name: &[u8], file: OwnedFd) -> Result<usize> {
        if self.names.len() == MOST_NAMES {
            return Err(Errno::NOSPC);
        }
        self.files().push(file.into());
        self.names.push(name.into());
        Ok(self.names.len() - 1)
    }

    fn files(&self) -> MutexGuard<'_, Vec<File>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
