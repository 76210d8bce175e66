//! `--copy-in`. Sources are read with our access to files, and copies are made with the job's.

use super::remove::list;
use super::{Owner, is_job_folder, open_folder};
use crate::error::{Context, Error, Quoted};
use crate::settings::CopyIn;
use crate::sys;
use rustix::fd::{BorrowedFd, OwnedFd};
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, Stat, Timespec, Timestamps, UTIME_OMIT, fchmod, fstat,
    futimens, mkdirat, open, openat, readlinkat, sendfile, statat, symlinkat, unlinkat,
};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Each level takes two fds.
const DEEPEST: usize = 256;

/// How much is copied between two looks for a cancel.
const CHUNK_BYTES: usize = 16 << 20;

/// Opening a FIFO or a terminal this way has no effect.
const READING: OFlags = (OFlags::NONBLOCK.union(OFlags::NOCTTY)).union(OFlags::CLOEXEC);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it is not a regular file, a folder or a symlink")]
    Special,
    #[error("it lies more than {DEEPEST} folders deep")]
    TooDeep,
    #[error("the job was cancelled")]
    Cancelled,
}

/// Folders are merged, and a file replaces an earlier one. A symlink inside a tree stays a symlink.
pub(super) fn copy_in(
    source: &CopyIn,
    top: BorrowedFd<'_>,
    owner: Owner,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<(), Error> {
    let mut copier = Copier {
        owner,
        is_cancelled,
        current: source.path.clone(),
    };
    let copied = copier.copy_source(source, top);
    copied.cannot(format_args!("copy in {}", Quoted(&copier.current)))
}

struct Copier<'a> {
    owner: Owner,
    is_cancelled: &'a dyn Fn() -> bool,
    /// The source at hand, for an error's message.
    current: PathBuf,
}

impl Copier<'_> {
    fn copy_source(&mut self, source: &CopyIn, top: BorrowedFd<'_>) -> io::Result<()> {
        let opened = match sys::fd::number_in(&source.path) {
            Some(number) => sys::fd::inherited(number)?.try_clone_to_owned()?,
            None => open(&source.path, READING, Mode::empty())?,
        };
        let mut folder = top.try_clone_to_owned()?;
        let Some(name) = source.name.file_name() else {
            return self.copy_contents(&opened, &folder, 0);
        };
        for parent in source.name.parent().into_iter().flatten() {
            folder = self.make_folder(&folder, parent, 0o755)?;
        }
        self.copy(&opened, &folder, name, 0)
    }

    fn copy(&mut self, from: &OwnedFd, to: &OwnedFd, name: &OsStr, depth: usize) -> io::Result<()> {
        let status = fstat(from)?;
        match FileType::from_raw_mode(status.st_mode) {
            FileType::Directory => {
                let folder = self.make_folder(to, name, status.st_mode)?;
                self.copy_contents(from, &folder, depth + 1)
            }
            FileType::RegularFile => self
                .owner
                .acting(|| self.copy_file(from, &status, to, name)),
            _ => Err(io::Error::other(Refusal::Special)),
        }
    }

    fn copy_contents(&mut self, from: &OwnedFd, to: &OwnedFd, depth: usize) -> io::Result<()> {
        if depth > DEEPEST {
            return Err(io::Error::other(Refusal::TooDeep));
        }
        for name in list(from)? {
            let name = OsStr::from_bytes(name.to_bytes());
            // The tree holds TMPDIR, and so this job's folders or another's.
            if is_job_folder(name) {
                continue;
            }
            self.current.push(name);
            let status = statat(from, name, AtFlags::SYMLINK_NOFOLLOW)?;
            match FileType::from_raw_mode(status.st_mode) {
                FileType::Symlink => {
                    let target = readlinkat(from, name, Vec::new())?;
                    let link = || symlinkat(&target, to, name);
                    self.owner.acting(|| replacing(to, name, link))?;
                }
                FileType::Directory | FileType::RegularFile => {
                    let inner = openat(from, name, READING | OFlags::NOFOLLOW, Mode::empty())?;
                    self.copy(&inner, to, name, depth)?;
                }
                _ => return Err(io::Error::other(Refusal::Special)),
            }
            self.current.pop();
        }
        Ok(())
    }

    fn make_folder(&self, parent: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<OwnedFd> {
        self.owner.acting(|| {
            match mkdirat(parent, name, Mode::RWXU) {
                Ok(()) => {}
                Err(Errno::EXIST) => return Ok(open_folder(parent, name)?),
                Err(errno) => return Err(errno.into()),
            }
            let folder = open_folder(parent, name)?;
            fchmod(&folder, permissions(mode) | Mode::RWXU)?;
            Ok(folder)
        })
    }

    /// It keeps the time of the last change, by which `make` tells what to build.
    fn copy_file(
        &self,
        from: &OwnedFd,
        status: &Stat,
        to: &OwnedFd,
        name: &OsStr,
    ) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy = replacing(to, name, || openat(to, name, flags, Mode::RUSR))?;
        let mut offset = 0;
        loop {
            if (self.is_cancelled)() {
                return Err(io::Error::other(Refusal::Cancelled));
            }
            if sendfile(&copy, from, Some(&mut offset), CHUNK_BYTES)? == 0 {
                break;
            }
        }
        fchmod(&copy, permissions(status.st_mode) | Mode::RUSR)?;
        let times = Timestamps {
            last_access: Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_OMIT,
            },
            last_modification: Timespec {
                tv_sec: status.st_mtime,
                tv_nsec: status.st_mtime_nsec as _,
            },
        };
        Ok(futimens(&copy, &times)?)
    }
}

/// Without the setuid, setgid and sticky bits.
fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode & 0o777)
}

/// Makes an entry, in place of any file or symlink of that name.
fn replacing<T>(
    folder: &OwnedFd,
    name: &OsStr,
    make: impl Fn() -> Result<T, Errno>,
) -> Result<T, Errno> {
    match make() {
        Err(Errno::EXIST) => {
            unlinkat(folder, name, AtFlags::empty())?;
            make()
        }
        made => made,
    }
}
