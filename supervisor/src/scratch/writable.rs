//! Makes the paths to write to that are missing, since a rule can be given only to what exists.
//!
//! An optional folder, such as a package manager's cache, is *provisional*: it is removed again
//! unless a job has put something in it. The sticky bit marks it, so that the last of several jobs
//! can remove what the first one made. Each job locks it meanwhile.

use crate::accounts::User;
use crate::host::Place;
use crate::log::BestEffort;
use crate::paths::{Kind, open_resolved};
use crate::sys::file_access::with_file_access_of;
use rustix::fd::OwnedFd;
use rustix::fs::{
    AtFlags, FlockOperation, Mode, OFlags, fchmod, flock, fstat, lstat, mkdirat, unlinkat,
};
use rustix::io::{Errno, Result};
use rustix::process::geteuid;
use std::cell::RefCell;
use std::path::Path;

const PROVISIONAL: Mode = Mode::from_raw_mode(0o1755);
const LASTING: Mode = Mode::from_raw_mode(0o777);

pub struct WritablePaths {
    places: Vec<Place>,
    user: Option<User>,
    locks: RefCell<Vec<OwnedFd>>,
}

impl WritablePaths {
    pub fn new(places: Vec<Place>, user: Option<User>) -> Self {
        Self {
            places,
            user,
            locks: RefCell::default(),
        }
    }

    /// One that can't be made stays as unusable as it would be without Curfew.
    pub fn make(&self) {
        for place in &self.places {
            let made = match place.kind {
                Kind::File => self.make_file(&place.path),
                _ if place.is_optional => self.make_provisional(&place.path),
                _ => self.make_folder(&place.path, LASTING).map(drop),
            };
            made.or_log("make a path to write to");
        }
    }

    /// Removes the provisional folders that are still empty, and that no other job uses.
    pub fn remove_unused(&self) {
        self.locks.take();
        for place in self.places.iter().filter(|place| place.is_optional) {
            for folder in place.path.ancestors().take_while(|it| is_provisional(it)) {
                let holds_others = || {
                    self.places
                        .iter()
                        .any(|it| it.path.parent() == Some(folder) && is_provisional(&it.path))
                };
                if holds_others() {
                    break;
                }
                self.settle(folder).or_log("remove an unused folder");
            }
        }
    }

    fn make_file(&self, path: &Path) -> Result<()> {
        let parent = open_resolved(path.parent().ok_or(Errno::INVAL)?, OFlags::PATH)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        self.as_owner_in(&parent, || open_resolved(path, flags).map(drop))
    }

    fn make_provisional(&self, path: &Path) -> Result<()> {
        // Another job may remove it between any two of these steps.
        const ATTEMPTS: usize = 8;
        for _ in 0..ATTEMPTS {
            let folder = match self.make_folder(path, PROVISIONAL) {
                Err(Errno::NOENT) => continue,
                other => other?,
            };
            // Not a waiting lock: a job could hold the other kind for ever.
            let is_locked = flock(&folder, FlockOperation::NonBlockingLockShared).is_ok();
            if is_locked && fstat(&folder)?.st_nlink > 0 {
                self.locks.borrow_mut().push(folder);
                return Ok(());
            }
            std::thread::yield_now();
        }
        Err(Errno::BUSY)
    }

    /// Opens it, after making what is missing of it.
    fn make_folder(&self, path: &Path, mode: Mode) -> Result<OwnedFd> {
        let open = || open_resolved(path, OFlags::DIRECTORY);
        match (open(), path.parent(), path.file_name()) {
            (Err(Errno::NOENT), Some(parent), Some(name)) => {
                let parent = self.make_folder(parent, mode)?;
                match self.as_owner_in(&parent, || mkdirat(&parent, name, mode)) {
                    Ok(()) | Err(Errno::EXIST) => open(),
                    Err(errno) => Err(errno),
                }
            }
            (opened, ..) => opened,
        }
    }

    /// Removes a provisional folder, or makes it a lasting one if it has been used.
    fn settle(&self, path: &Path) -> Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let parent = open_resolved(parent, OFlags::PATH)?;
        let folder = open_resolved(path, OFlags::DIRECTORY)?;
        flock(&folder, FlockOperation::NonBlockingLockExclusive)?;
        self.as_owner_in(&parent, || {
            match unlinkat(&parent, name, AtFlags::REMOVEDIR) {
                Err(Errno::NOTEMPTY) => fchmod(
                    &folder,
                    Mode::from_raw_mode(fstat(&folder)?.st_mode) - Mode::SVTX,
                ),
                removed => removed,
            }
        })
    }

    /// Acts as the job's user. Under sudo, it acts as the owner of the `parent`, whose HOME it is.
    fn as_owner_in(&self, parent: &OwnedFd, work: impl Fn() -> Result<()>) -> Result<()> {
        if let Some(user) = &self.user {
            return user.with_file_access(work);
        }
        if !geteuid().is_root() {
            return work();
        }
        match fstat(parent)? {
            owner if owner.st_uid == 0 => work(),
            owner => with_file_access_of(owner.st_uid, owner.st_gid, &work).or_else(|_| work()),
        }
    }
}

fn is_provisional(path: &Path) -> bool {
    // A folder that people share is sticky too, but others may write to it.
    let marks = libc::S_ISVTX | libc::S_IWGRP | libc::S_IWOTH;
    lstat(path)
        .is_ok_and(|it| Kind::of(it.st_mode) == Kind::Folder && it.st_mode & marks == libc::S_ISVTX)
}
