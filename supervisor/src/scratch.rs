//! The job's private HOME and TMPDIR.

use crate::error::{Context, Error, Quoted};
use crate::settings::User;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    AtFlags, CWD, Dir, Gid, Mode, OFlags, Uid, chmodat, chownat, mkdir, openat, renameat, unlinkat,
};
use rustix::io::{Errno, Result};
use rustix::rand::{GetRandomFlags, getrandom};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Only a name at first, so that the front process knows it before the keeper makes the folder.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn name(owner: Option<User>) -> std::result::Result<Self, Error> {
        let given = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
        let given =
            given.filter(|folder| owner.is_none_or(|user| can_reach(user, folder.as_ref())));
        let base = given.unwrap_or_else(|| "/tmp".into());
        let base = std::fs::canonicalize(&base).cannot(format_args!(
            "make a scratch folder in {} (TMPDIR chooses the place)",
            Quoted(&base)
        ))?;
        let mut random = [0; 8];
        getrandom(&mut random, GetRandomFlags::empty()).cannot("name a scratch folder")?;
        Ok(Self(base.join(format!(
            "curfew-{:016x}",
            u64::from_ne_bytes(random)
        ))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn create(&self, owner: Option<User>) -> std::result::Result<(), Error> {
        let give = |user: User| {
            chownat(
                CWD,
                &self.0,
                Some(Uid::from_raw(user.uid)),
                Some(Gid::from_raw(user.gid)),
                AtFlags::SYMLINK_NOFOLLOW,
            )
        };
        let made = mkdir(&self.0, Mode::RWXU).and_then(|()| owner.map_or(Ok(()), give));
        made.cannot(format_args!(
            "make the scratch folder {} (TMPDIR chooses the place)",
            Quoted(&self.0)
        ))
    }

    /// Removes it if it exists, whatever the job has done to it.
    pub fn remove(&self) -> std::result::Result<(), String> {
        let path = CString::new(self.0.as_os_str().as_bytes()).unwrap_or_default();
        let removed = remove_tree(&path).cannot(format_args!(
            "remove the scratch folder {}",
            Quoted(&self.0)
        ));
        removed.map_err(|error| error.0)
    }
}

/// Root's own TMPDIR is often closed to the job's user.
fn can_reach(user: User, folder: &Path) -> bool {
    let searchable = |stat: rustix::fs::Stat| {
        let shift = if stat.st_uid == user.uid {
            6
        } else if stat.st_gid == user.gid {
            3
        } else {
            0
        };
        stat.st_mode >> shift & 1 == 1
    };
    folder
        .ancestors()
        .flat_map(rustix::fs::stat)
        .all(searchable)
}

/// Moves nested folders up to the top instead of descending, so any depth takes three fds and no stack.
fn remove_tree(path: &CStr) -> Result<()> {
    let Some(top) = remove_or_open(CWD, path)? else {
        return Ok(());
    };
    let mut moved = 0u64;
    loop {
        let names = list(&top)?;
        if names.is_empty() {
            return unlinkat(CWD, path, AtFlags::REMOVEDIR);
        }
        for name in names {
            let Some(folder) = remove_or_open(top.as_fd(), &name)? else {
                continue;
            };
            for inner in list(&folder)? {
                if remove_or_open(folder.as_fd(), &inner)?.is_none() {
                    continue;
                }
                // The job may have used any name.
                while let Err(errno) = renameat(&folder, &inner, &top, format!("{moved}")) {
                    if ![Errno::NOTEMPTY, Errno::EXIST, Errno::NOTDIR].contains(&errno) {
                        return Err(errno);
                    }
                    moved += 1;
                }
                moved += 1;
            }
        }
    }
}

/// Removes a file, symlink or empty folder, or else opens the folder. A mount point is an error.
fn remove_or_open(parent: BorrowedFd<'_>, name: &CStr) -> Result<Option<OwnedFd>> {
    let unlinked = unlinkat(parent, name, AtFlags::empty());
    let removed = if unlinked == Err(Errno::ISDIR) {
        unlinkat(parent, name, AtFlags::REMOVEDIR)
    } else {
        unlinked
    };
    match removed {
        Ok(()) | Err(Errno::NOENT) => Ok(None),
        Err(Errno::NOTEMPTY | Errno::EXIST) => {
            // If we don't own it, we are root and need no permission.
            let _ = chmodat(parent, name, Mode::RWXU, AtFlags::empty());
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            openat(parent, name, flags, Mode::empty()).map(Some)
        }
        Err(errno) => Err(errno),
    }
}

fn list(folder: &OwnedFd) -> Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_owned()));
    names
        .filter(|name: &Result<CString>| {
            !matches!(name.as_deref().map(CStr::to_bytes), Ok(b"." | b".."))
        })
        .collect()
}
