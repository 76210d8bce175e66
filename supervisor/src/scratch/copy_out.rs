//! `--copy-out`. The job chose everything in its folder, and we may read what it may not.

use super::Owner;
use crate::error::{Context, Error, Quoted, reason};
use crate::log::BestEffort;
use crate::settings::CopyOut;
use crate::sys::{self, folder::open_to_owner};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    Access, AtFlags, FileType, Mode, OFlags, Stat, accessat, fchmod, fstat, open, openat, renameat,
    statat, unlinkat,
};
use rustix::io::Errno;
use rustix::path::Arg;
use rustix::rand::{GetRandomFlags, getrandom};
use serde::Serialize;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Why a file did not come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(into = "&str")]
pub enum Reason {
    #[error("the job did not run")]
    NotRun,
    #[error("the job left no such file")]
    Missing,
    #[error("it is a link, or lies behind one")]
    Link,
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is larger than --disk allows")]
    TooLarge,
    /// No fault of the job's.
    #[error("{0}")]
    Failed(String),
}

impl From<Reason> for &str {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::NotRun => "not_run",
            Reason::Missing => "missing",
            Reason::Link => "link",
            Reason::NotRegular => "not_regular",
            Reason::TooLarge => "too_large",
            Reason::Failed(_) => "error",
        }
    }
}

impl From<Errno> for Reason {
    fn from(errno: Errno) -> Self {
        Self::Failed(reason(errno))
    }
}

/// An entry of the result's `copied_out`.
#[derive(Clone, Debug, Serialize)]
pub struct CopiedOut {
    name: String,
    copied: bool,
    bytes: Option<u64>,
    reason: Option<Reason>,
}

impl CopiedOut {
    pub(super) fn new(file: &CopyOut, outcome: Result<u64, Reason>) -> Self {
        Self {
            name: file.name.display().to_string(),
            copied: outcome.is_ok(),
            bytes: outcome.as_ref().ok().copied(),
            reason: outcome.err(),
        }
    }

    /// A clause for the result's message, if the job ran and the file did not come.
    pub fn complaint(&self) -> Option<String> {
        match self.reason.as_ref()? {
            Reason::NotRun => None,
            why => Some(format!("cannot copy out {}: {why}", Quoted(&self.name))),
        }
    }

    /// Whether the file was lost by no fault of the job's.
    pub fn is_our_failure(&self) -> bool {
        matches!(self.reason, Some(Reason::Failed(_)))
    }
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it is a symlink, which a job could have made: name its target")]
    Link,
    #[error("it is not a regular file")]
    NotRegular,
}

/// Opened before the job starts, so that the job can't redirect it.
pub(super) enum Destination {
    Inherited(BorrowedFd<'static>),
    Entry {
        folder: OwnedFd,
        name: OsString,
        /// Who may read and write the copy. A file that was private stays so.
        mode: u32,
    },
}

impl Destination {
    pub fn open(file: &CopyOut) -> Result<Self, Error> {
        Self::open_path(&file.path).cannot(format_args!("copy out to {}", Quoted(&file.path)))
    }

    fn open_path(path: &Path) -> io::Result<Self> {
        let require_regular = |status: Stat| match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile => Ok(()),
            FileType::Symlink => Err(io::Error::other(Refusal::Link)),
            _ => Err(io::Error::other(Refusal::NotRegular)),
        };
        if let Some(number) = sys::fd::number_in(path) {
            let file = sys::fd::inherited(number)?;
            return require_regular(fstat(file)?).map(|()| Self::Inherited(file));
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = open(parent, flags, Mode::empty())?;
        accessat(&folder, c".", Access::WRITE_OK, AtFlags::empty())?;
        let mode = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(old) => require_regular(old).map(|()| old.st_mode & 0o666)?,
            Err(Errno::NOENT) => 0o666,
            Err(errno) => return Err(errno.into()),
        };
        let name = name.into();
        Ok(Self::Entry { folder, name, mode })
    }

    /// Copies the file `name` below `top`, and returns its size.
    pub fn receive(
        &self,
        top: BorrowedFd<'_>,
        name: &Path,
        owner: Owner,
        room: u64,
    ) -> Result<u64, Reason> {
        let (source, status) = owner.acting(|| open_regular(top, name))?;
        // This counts a sparse file's holes, as the copy has none.
        let size = status.st_size as u64;
        if size > room {
            return Err(Reason::TooLarge);
        }
        let is_executable = status.st_mode & 0o100 != 0;
        self.write(File::from(source).take(size), is_executable)
            .map_err(|cause| Reason::Failed(reason(cause)))
    }

    fn write(&self, mut source: io::Take<File>, is_executable: bool) -> io::Result<u64> {
        // Whoever may read it may also run it.
        let mode_for = |mode: u32| {
            let execute = if is_executable {
                (mode & 0o444) >> 2
            } else {
                0
            };
            Mode::from_raw_mode(mode | execute)
        };
        match self {
            Self::Inherited(file) => {
                let size = io::copy(&mut source, &mut File::from(file.try_clone_to_owned()?))?;
                fchmod(file, mode_for(fstat(file)?.st_mode & 0o666)).or_log("set a copy's mode");
                Ok(size)
            }
            // By a rename, so that a failed copy leaves the old file whole.
            Self::Entry { folder, name, mode } => {
                let mut random = [0; 8];
                getrandom(&mut random, GetRandomFlags::empty())?;
                let draft = format!(".curfew-copy-{:016x}", u64::from_ne_bytes(random));
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut copy = File::from(openat(folder, &draft, flags, mode_for(*mode))?);
                let copied = io::copy(&mut source, &mut copy)
                    .and_then(|size| Ok(renameat(folder, &draft, folder, name).map(|()| size)?));
                if copied.is_err() {
                    unlinkat(folder, &draft, AtFlags::empty()).or_log("remove a partial copy");
                }
                copied
            }
        }
    }
}

/// Goes down one name at a time, and looks at each before it opens it.
fn open_regular(top: BorrowedFd<'_>, path: &Path) -> Result<(OwnedFd, Stat), Reason> {
    fchmod(top, Mode::RWXU).or_log("unlock the job's folder");
    let jobs_uid = fstat(top)?.st_uid;
    let mut folder = rustix::io::fcntl_dupfd_cloexec(top, 0)?;
    for name in path.parent().into_iter().flatten() {
        match file_type(&look_at(&folder, name)?) {
            FileType::Directory => {}
            FileType::Symlink => return Err(Reason::Link),
            _ => return Err(Reason::Missing),
        }
        open_to_owner(folder.as_fd(), &name.into_c_str()?).or_log("unlock a folder of the job's");
        folder = super::open_folder(&folder, name)?;
    }
    let name = path.file_name().unwrap_or_default();
    let status = look_at(&folder, name)?;
    match file_type(&status) {
        // A hard link to another user's file.
        FileType::RegularFile if status.st_nlink > 1 && status.st_uid != jobs_uid => {
            return Err(Reason::Link);
        }
        FileType::RegularFile => {}
        FileType::Symlink => return Err(Reason::Link),
        _ => return Err(Reason::NotRegular),
    }
    if status.st_mode & 0o400 == 0 {
        open_to_owner(folder.as_fd(), &name.into_c_str()?).or_log("unlock a file of the job's");
    }
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok((openat(&folder, name, flags, Mode::empty())?, status))
}

fn look_at(folder: &OwnedFd, name: &OsStr) -> Result<Stat, Reason> {
    statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(|errno| match errno {
        Errno::NOENT | Errno::NAMETOOLONG => Reason::Missing,
        errno => errno.into(),
    })
}

fn file_type(status: &Stat) -> FileType {
    FileType::from_raw_mode(status.st_mode)
}
