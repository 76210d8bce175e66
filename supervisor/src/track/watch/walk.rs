//! Visits everything below some folders, one entry at a time, so that it can be left off anywhere.

use crate::log::BestEffort;
use crate::sys::file_access::with_file_access_of;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    AtFlags, CWD, Dev, Dir, FileType, Mode, OFlags, Statx, StatxFlags, StatxTimestamp,
};
use rustix::fs::{chmod, makedev, openat, statx};
use rustix::io::{Errno, Result};
use rustix::thread::{CapabilitySet, capabilities};
use rustix::time::{ClockId, clock_gettime};
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

/// The unit of `stx_blocks`.
pub const BLOCK: u64 = 512;

/// A device and an inode number.
pub type FileId = (Dev, u64);

/// Folders deeper than this don't keep their fd, and are entered again through `..`.
const OPEN_DEPTH: usize = 32;

const FOLDER: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

pub trait Visitor {
    /// Returns whether to go into the entry, if it is a folder.
    fn visit(&mut self, entry: &Statx) -> bool;
    /// Returns whether to list a folder that has just been opened.
    fn enter(&mut self, folder: BorrowedFd<'_>, status: &Statx) -> bool;
    /// All that is in a folder has been visited.
    fn listed(&mut self, _folder: BorrowedFd<'_>) {}
    /// A folder's mode shuts us out. Returns whether to change it for as long as we are inside.
    fn may_unlock(&mut self, folder: &Statx) -> bool;
}

/// A visitor that only looks.
impl<F: FnMut(&Statx)> Visitor for F {
    fn visit(&mut self, entry: &Statx) -> bool {
        self(entry);
        true
    }

    fn enter(&mut self, _: BorrowedFd<'_>, _: &Statx) -> bool {
        true
    }

    fn may_unlock(&mut self, _: &Statx) -> bool {
        false
    }
}

pub struct Walk {
    /// The last is next.
    roots: Vec<CString>,
    /// The job's ids, if we need them to read its folders.
    read_as: Option<(u32, u32)>,
    /// From a root down to the current folder.
    path: Vec<Folder>,
    /// How many folders on that path have given up their fd, and have subfolders left to enter.
    to_reenter: usize,
}

struct Folder {
    id: FileId,
    listing: Option<Dir>,
    listed: bool,
    /// Each with its ctime. Once listed, the one that changed last is last, and is entered next.
    subfolders: Vec<((i64, u32), CString)>,
    _unlocked: Option<Unlocked>,
}

impl Walk {
    /// `user` is the job's uid and gid, if they are not ours.
    pub fn new(roots: &[PathBuf], user: Option<(u32, u32)>) -> Self {
        let as_c_string = |root: &PathBuf| CString::new(root.as_os_str().as_bytes()).ok();
        Self {
            roots: roots.iter().rev().filter_map(as_c_string).collect(),
            read_as: if user.is_some() && may_read_everything() {
                None
            } else {
                user
            },
            path: Vec::new(),
            to_reenter: 0,
        }
    }

    /// Takes at least one step. Returns whether the walk reached its end.
    pub fn run_while<V: Visitor>(
        &mut self,
        visitor: &mut V,
        mut go_on: impl FnMut(&V) -> bool,
    ) -> bool {
        let read_as = self.read_as;
        let mut run = || {
            while self.step(visitor) {
                if !go_on(visitor) {
                    return false;
                }
            }
            true
        };
        // If we can't take the job's ids, the job can't start under them either.
        let as_user = read_as.and_then(|(uid, gid)| with_file_access_of(uid, gid, || Some(run())));
        as_user.unwrap_or_else(run)
    }

    /// Returns false if nothing was left to do.
    fn step(&mut self, visitor: &mut impl Visitor) -> bool {
        let Some(current) = self.path.last_mut() else {
            let Some(root) = self.roots.pop() else {
                return false;
            };
            if status(CWD, &root).is_ok_and(|root| visitor.visit(&root) && is_folder(&root)) {
                self.path.extend(Folder::open(CWD, &root, visitor));
            }
            return true;
        };
        if !current.listed {
            current.list_next(visitor);
        } else if let Some((_, name)) = current.subfolders.pop() {
            if let Some(child) = current.fd().and_then(|fd| Folder::open(fd, &name, visitor)) {
                if let Some(parent) = self.path.iter_mut().skip(OPEN_DEPTH).next_back() {
                    parent.listing = None;
                    self.to_reenter += usize::from(!parent.subfolders.is_empty());
                }
                self.path.push(child);
            }
        } else {
            self.leave();
        }
        true
    }

    fn leave(&mut self) {
        let child = self.path.pop();
        // Below a bind mount, each `..` makes the kernel climb to the mount's root. A bare chain of
        // folders would take quadratic time.
        if self.to_reenter == 0 {
            return;
        }
        if let Some(parent) = self
            .path
            .last_mut()
            .filter(|parent| parent.listing.is_none())
        {
            // If the child has been moved, the rest of its old parent is left to the next walk.
            let above = child
                .as_ref()
                .and_then(|child| open_folder(child.fd()?, c"..").ok());
            let same = above.filter(|(_, status)| file_id(status) == parent.id);
            parent.listing = same.and_then(|(fd, _)| Dir::new(fd).ok());
            self.to_reenter = self
                .to_reenter
                .saturating_sub(usize::from(!parent.subfolders.is_empty()));
            if parent.listing.is_none() {
                parent.subfolders.clear();
            }
        }
    }
}

impl Folder {
    fn open(parent: BorrowedFd<'_>, name: &CStr, visitor: &mut impl Visitor) -> Option<Self> {
        let (mut opened, mut unlocked) = (open_folder(parent, name), None);
        if matches!(opened, Err(Errno::ACCESS)) {
            unlocked = Some(Unlocked::new(parent, name, visitor)?);
            opened = open_folder(parent, name);
        }
        let (fd, status) = opened
            .ok()
            .filter(|(fd, status)| visitor.enter(fd.as_fd(), status))?;
        Some(Self {
            id: file_id(&status),
            listing: Dir::new(fd).ok(),
            listed: false,
            subfolders: Vec::new(),
            _unlocked: unlocked,
        })
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.listing.as_ref()?.fd().ok()
    }

    fn list_next(&mut self, visitor: &mut impl Visitor) {
        let Some(Ok(entry)) = self.listing.as_mut().and_then(Dir::read) else {
            self.subfolders
                .sort_unstable_by_key(|(changed, _)| *changed);
            self.listed = true;
            self.fd().into_iter().for_each(|fd| visitor.listed(fd));
            return;
        };
        let name = entry.file_name();
        if ![c".", c".."].contains(&name)
            && let Some(Ok(status)) = self.fd().map(|fd| status(fd, name))
            && visitor.visit(&status)
            && is_folder(&status)
        {
            let changed = (status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec);
            self.subfolders.push((changed, name.to_owned()));
        }
    }
}

/// A folder that its owner may read and search until this is dropped.
struct Unlocked {
    folder: OwnedFd,
    mode: Mode,
}

impl Unlocked {
    fn new(parent: BorrowedFd<'_>, name: &CStr, visitor: &mut impl Visitor) -> Option<Self> {
        let folder = openat(parent, name, FOLDER | OFlags::PATH, Mode::empty()).ok()?;
        let status = status(&folder, c"")
            .ok()
            .filter(|status| visitor.may_unlock(status))?;
        let unlocked = Self {
            folder,
            mode: Mode::from_raw_mode(status.stx_mode.into()),
        };
        unlocked
            .set_mode(unlocked.mode | Mode::RUSR | Mode::XUSR)
            .ok()?;
        Some(unlocked)
    }

    /// `fchmod` refuses an O_PATH fd, and a name could be swapped for a symlink.
    fn set_mode(&self, mode: Mode) -> Result<()> {
        chmod(format!("/proc/self/fd/{}", self.folder.as_raw_fd()), mode)
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        self.set_mode(self.mode).or_log("restore a folder's mode");
    }
}

/// Fails unless the folder can be both read and searched.
fn open_folder(parent: BorrowedFd<'_>, name: &CStr) -> Result<(OwnedFd, Statx)> {
    let fd = openat(parent, name, FOLDER, Mode::empty())?;
    status(&fd, c".").map(|status| (fd, status))
}

pub fn status(folder: impl AsFd, name: &CStr) -> Result<Statx> {
    let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
    statx(
        folder,
        name,
        flags,
        StatxFlags::BASIC_STATS | StatxFlags::BTIME,
    )
}

pub fn is_folder(status: &Statx) -> bool {
    FileType::from_raw_mode(status.stx_mode.into()) == FileType::Directory
}

pub fn is_file(status: &Statx) -> bool {
    FileType::from_raw_mode(status.stx_mode.into()) == FileType::RegularFile
}

pub fn file_id(status: &Statx) -> FileId {
    (
        makedev(status.stx_dev_major, status.stx_dev_minor),
        status.stx_ino,
    )
}

/// Those of `fds` that are regular files.
pub fn regular_files<'a>(fds: &[BorrowedFd<'a>]) -> impl Iterator<Item = (BorrowedFd<'a>, Statx)> {
    fds.iter()
        .filter_map(|&fd| Some((fd, status(fd, c"").ok().filter(is_file)?)))
}

pub fn since_1970(time: StatxTimestamp) -> Duration {
    Duration::new(time.tv_sec.max(0) as u64, time.tv_nsec)
}

/// The earliest time that a file can get from now on. File times lag by up to a timer tick.
pub fn start_of_tick() -> Duration {
    clock_gettime(ClockId::RealtimeCoarse)
        .try_into()
        .unwrap_or_default()
}

fn may_read_everything() -> bool {
    let overriding = CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH;
    capabilities(None).is_ok_and(|sets| sets.effective.intersects(overriding))
}
