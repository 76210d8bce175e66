//! Where `--result` and `--result-fd` send the short result.

use crate::error::{Context, Error, Quoted, error};
use crate::output::{Patience, Writer};
use crate::sys;
use crate::units::Unit;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, SeekFrom, Stat, fcntl_getfl, fstat,
    ftruncate, open, openat, openat2, seek, stat, statat, unlinkat,
};
use rustix::stdio::{stderr, stdin, stdout};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub enum Place {
    Inherited(BorrowedFd<'static>),
    /// A device or a FIFO.
    Special(OwnedFd),
    /// The folder is held open, so that the job can't redirect the path.
    File {
        file: OwnedFd,
        folder: OwnedFd,
        path: PathBuf,
    },
}

fn same_file(one: &Stat, other: rustix::io::Result<Stat>) -> bool {
    other.is_ok_and(|other| (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino))
}

pub fn share_a_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> bool {
    fstat(one).is_ok_and(|one| same_file(&one, fstat(other)))
}

fn is_regular(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
}

impl Place {
    pub fn fd(number: &OsStr) -> Result<Self, Error> {
        let fd = Unit::Count
            .parse(&number.to_string_lossy())
            .ok()
            .and_then(|fd| fd.try_into().ok());
        let writable = |fd: &BorrowedFd<'_>| {
            fcntl_getfl(fd).is_ok_and(|flags| flags.intersects(OFlags::WRONLY | OFlags::RDWR))
        };
        let fd = fd
            .and_then(|fd| sys::fd::inherited(fd).ok())
            .filter(writable);
        fd.map(Self::Inherited).ok_or_else(|| {
            error!(
                "--result-fd {} is not the number of an fd that is open for writing",
                Quoted(number)
            )
        })
    }

    /// Empties the file, so that an old result is never taken for this one. It refuses to empty
    /// stdin or any of `inputs`.
    pub fn file<'a>(
        path: &Path,
        mut inputs: impl Iterator<Item = &'a OsStr>,
    ) -> Result<Self, Error> {
        if let Some(number) = ["/dev/fd", "/proc/self/fd"]
            .iter()
            .find_map(|fds| path.strip_prefix(fds).ok())
        {
            return Self::fd(number.as_os_str())
                .map_err(|_| error!("--result {} is not open for writing", Quoted(path)));
        }
        if let Ok(existing) = stat(path) {
            // As with /dev/stderr, where emptying the file would wipe the caller's log.
            if let Some(own) = [stdout(), stderr()]
                .into_iter()
                .find(|own| same_file(&existing, fstat(own)))
            {
                return Ok(Self::Inherited(own));
            }
            if is_regular(&existing)
                && existing.st_size > 0
                && (same_file(&existing, fstat(stdin()))
                    || inputs.any(|input| same_file(&existing, stat(input))))
            {
                return Err(error!(
                    "--result {} is also the job's input or one of its arguments, which it would overwrite",
                    Quoted(path)
                ));
            }
        }
        Self::open(path).cannot(format_args!("write --result {}", Quoted(path)))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let file = sys::fd::open_named(path, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
        if !is_regular(&fstat(&file)?) {
            return Ok(Self::Special(file));
        }
        let folder = open(
            path.with_file_name("."),
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        Ok(Self::File {
            file,
            folder,
            path: path.into(),
        })
    }

    /// Whether the result would follow what the job wrote to our stdout (0) or stderr (1).
    pub fn follows(&self, stream: usize) -> bool {
        matches!(self, Self::Inherited(fd) if fd.as_raw_fd() as usize == stream + 1)
    }

    pub fn write(&self, line: &[u8], patience: Patience<'_>) -> io::Result<()> {
        let replacement;
        let fd = match self {
            Self::Inherited(fd) => *fd,
            Self::Special(fd) => fd.as_fd(),
            Self::File { file, folder, path } => {
                replacement = reclaim(file, folder, path)?;
                replacement.as_ref().unwrap_or(file).as_fd()
            }
        };
        Writer::new(fd, patience).write_all(line)
    }
}

/// Undoes what the job did to the file. Returns a new one if it removed or replaced it.
fn reclaim(file: &OwnedFd, folder: &OwnedFd, path: &Path) -> rustix::io::Result<Option<OwnedFd>> {
    let (ours, name) = (fstat(file)?, path.file_name().unwrap_or_default());
    if same_file(&ours, statat(folder, name, AtFlags::empty())) {
        if ours.st_size > 0 {
            ftruncate(file, 0)?;
            seek(file, SeekFrom::Start(0))?;
        }
        return Ok(None);
    }
    let _ = unlinkat(folder, name, AtFlags::empty());
    let (flags, mode) = (
        OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC,
        Mode::from_raw_mode(0o666),
    );
    // The folder may have been made anew, as by `make clean all`.
    let in_new_folder = |_| openat2(CWD, path, flags, mode, ResolveFlags::NO_SYMLINKS);
    openat(folder, name, flags, mode)
        .or_else(in_new_folder)
        .map(Some)
}
