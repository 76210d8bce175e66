//! Removes a tree, whatever a job has done to it. It follows no symlink.

use super::open_folder;
use crate::log::BestEffort;
use crate::sys::folder::open_to_owner;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{AtFlags, Dir, renameat, statat, unlinkat};
use rustix::io::{Errno, Result};
use rustix::path::Arg;
use std::ffi::{CStr, CString, OsStr};
use std::time::Instant;

/// Returns whether the path was there. At the `deadline` it gives up, with ETIMEDOUT.
pub fn remove_tree(
    parent: BorrowedFd<'_>,
    path: &OsStr,
    deadline: Option<Instant>,
) -> Result<bool> {
    let path = path.into_c_str()?;
    let mut was_there = false;
    while statat(parent, &*path, AtFlags::SYMLINK_NOFOLLOW).err() != Some(Errno::NOENT) {
        was_there = true;
        match flatten_and_remove(parent, &path, deadline) {
            Ok(()) => break,
            // Another supervisor has found the folder abandoned, and is removing it too.
            Err(Errno::NOENT) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(was_there)
}

/// Moves nested folders up to the top instead of descending, so any depth takes three fds and no stack.
fn flatten_and_remove(
    parent: BorrowedFd<'_>,
    path: &CStr,
    deadline: Option<Instant>,
) -> Result<()> {
    let Some(top) = remove_or_open(parent, path)? else {
        return Ok(());
    };
    let mut moved = 0u64;
    loop {
        let names = list(&top)?;
        if names.is_empty() {
            return unlinkat(parent, path, AtFlags::REMOVEDIR);
        }
        for name in names {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Err(Errno::TIMEDOUT);
            }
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
            // This fails for another user's folder, which only root can empty anyway.
            open_to_owner(parent, name).or_log("unlock a folder that the job left");
            open_folder(parent, name).map(Some)
        }
        Err(errno) => Err(errno),
    }
}

/// The names in a folder, without `.` and `..`.
pub fn list(folder: &OwnedFd) -> Result<Vec<CString>> {
    let names = Dir::read_from(folder)?.map(|entry| Ok(entry?.file_name().to_owned()));
    names
        .filter(|name: &Result<CString>| {
            !matches!(name.as_deref().map(CStr::to_bytes), Ok(b"." | b".."))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::{fs, thread};

    #[test]
    fn two_removers_of_one_tree_both_succeed() {
        let top = std::env::temp_dir().join(format!("curfew-removers-{}", std::process::id()));
        for _ in 0..200 {
            for branch in ["a/b/c/d", "0/1/2", "e/f"] {
                fs::create_dir_all(top.join(branch)).unwrap();
            }
            let start = Barrier::new(2);
            let remove = || {
                start.wait();
                remove_tree(rustix::fs::CWD, top.as_os_str(), None).map(drop)
            };
            let outcomes = thread::scope(|scope| {
                let other = scope.spawn(remove);
                [remove(), other.join().unwrap()]
            });
            assert_eq!(outcomes, [Ok(()), Ok(())]);
            assert!(!top.exists());
        }
    }
}
