//! Job folders whose keepers are dead: both supervisor processes were killed, as they are when they
//! run inside a job that is. A later run, or the outer one, removes them.

use super::remove::remove_tree;
use super::{
    COMMON_PLACE, DRAFT_PREFIX, NAME_LENGTH, Owner, Scratch, is_job_folder, open_folder, own_tmpdir,
};
use crate::log::BestEffort;
use crate::paths::visit_entries;
use crate::sys::folder::{is_locked, lock_shared, open_to_owner};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{AtFlags, Mode, OFlags, fstat, open, rmdir, statat, statfs};
use rustix::io::{Errno, Result};
use rustix::path::Arg;
use rustix::process::geteuid;
use std::ffi::OsStr;
use std::fs;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const LINK_PREFIX: &str = ".link-to-";

/// No lock tells whether a draft's keeper lives, so only its age can. If we removed a live one, another
/// user could put a folder of theirs in its place.
const STALE_DRAFT: Duration = Duration::from_secs(3600);

/// Where the link to a folder in some other TMPDIR goes, which a later run can't guess.
fn link_for(folder: &Path) -> Option<PathBuf> {
    if folder.parent()? == COMMON_PLACE {
        return None;
    }
    let name = format!("{LINK_PREFIX}{}", folder.file_name()?.display());
    Some(Path::new(COMMON_PLACE).join(name))
}

pub fn leave_link_to(folder: &Path) {
    if let Some(link) = link_for(folder) {
        std::os::unix::fs::symlink(folder, link).or_log("link to the scratch folder");
    }
}

pub fn remove_link_to(folder: &Path) {
    if let Some(link) = link_for(folder) {
        fs::remove_file(link).or_log("remove the link to the scratch folder");
    }
}

/// Looks in /tmp, and in our own and the job's TMPDIR in case /tmp could take no link. It passes over
/// our `own` folders. What is left after `patience` waits for the next run, since a survivor may be
/// filling the folder.
pub fn remove_abandoned(own: &[&Scratch], jobs_variables: &[(&OsStr, &OsStr)], patience: Duration) {
    let jobs_tmpdir = jobs_variables.iter().find(|(name, _)| *name == "TMPDIR");
    let others = [own_tmpdir(), jobs_tmpdir.map(|(_, value)| value.into())];
    let mut places = vec![PathBuf::from(COMMON_PLACE)];
    places.extend(others.into_iter().flatten().filter(|place| is_local(place)));
    places.dedup();
    let deadline = Instant::now() + patience;
    let is_own = |name: &[u8]| {
        own.iter()
            .any(|it| it.path.as_os_str().as_bytes().ends_with(name))
    };
    for place in places {
        let Ok(opened) = open(&place, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
            continue;
        };
        visit_entries(opened.as_fd(), &mut |entry, _| {
            let entry = entry.to_bytes();
            let (prefix, name) = entry.split_at(entry.len().saturating_sub(NAME_LENGTH));
            if is_job_folder(OsStr::from_bytes(name)) && !is_own(name) {
                clear(&place.join(OsStr::from_bytes(entry)), prefix, deadline);
            }
            ControlFlow::Continue(())
        });
    }
}

/// `entry` is named like a job's folder, after `prefix`.
fn clear(entry: &Path, prefix: &[u8], deadline: Instant) {
    let folder = match prefix {
        b"" => entry.into(),
        _ if prefix == LINK_PREFIX.as_bytes() => fs::read_link(entry).unwrap_or_default(),
        _ if prefix == DRAFT_PREFIX.as_bytes() && is_stale(entry) => {
            return rmdir(entry).or_log("remove an unfinished scratch folder");
        }
        _ => return,
    };
    match remove_if_abandoned(&folder, deadline) {
        Ok(true) | Err(Errno::NOENT) => remove_link_to(&folder),
        other => other.or_log("remove an abandoned scratch folder"),
    }
}

fn is_stale(draft: &Path) -> bool {
    let made = draft.symlink_metadata().and_then(|it| it.modified());
    made.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_DRAFT))
}

/// A lock on a folder is known to one kernel only, so on a shared file system another host's live
/// folder would look abandoned.
fn is_local(place: &Path) -> bool {
    use linux_raw_sys::general::*;
    const ZFS: u32 = 0x2fc1_2fc1;
    let local = [
        EXT4_SUPER_MAGIC,
        XFS_SUPER_MAGIC,
        BTRFS_SUPER_MAGIC,
        F2FS_SUPER_MAGIC,
        TMPFS_MAGIC,
        OVERLAYFS_SUPER_MAGIC,
        ZFS,
    ];
    statfs(place).is_ok_and(|found| local.contains(&(found.f_type as u32)))
}

/// Returns whether it has removed the folder. Anyone can put such a folder or link in /tmp, so it
/// resolves the path once, and removes only what the folder's owner could.
fn remove_if_abandoned(path: &Path, deadline: Instant) -> Result<bool> {
    let name = path.file_name().filter(|name| is_job_folder(name));
    let (Some(parent), Some(name)) = (path.parent(), name) else {
        return Ok(false);
    };
    let parent = open(parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let status = statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let owner = Owner(Some((status.st_uid, status.st_gid)));
    let Some(_lock) = owner.acting(|| lock_if_abandoned(parent.as_fd(), name))? else {
        return Ok(false);
    };
    let remove = || remove_tree(parent.as_fd(), name, Some(deadline));
    match owner.acting(remove) {
        // We made it for its owner, in a place where nobody else can put or move one.
        Err(Errno::ACCESS) if is_ours_alone(parent.as_fd()) => remove(),
        removed => removed,
    }
}

/// The lock makes the runs beside this one pass the folder by.
fn lock_if_abandoned(parent: BorrowedFd<'_>, name: &OsStr) -> Result<Option<OwnedFd>> {
    let folder = match open_folder(parent, name) {
        // The job has taken its own rights away.
        Err(Errno::ACCESS) => {
            open_to_owner(parent, &name.into_c_str()?)?;
            open_folder(parent, name)?
        }
        opened => opened?,
    };
    if is_locked(folder.as_fd())? {
        return Ok(None);
    }
    lock_shared(folder.as_fd()).map(|()| Some(folder))
}

fn is_ours_alone(folder: BorrowedFd<'_>) -> bool {
    fstat(folder).is_ok_and(|it| it.st_uid == geteuid().as_raw() && it.st_mode & 0o022 == 0)
}
