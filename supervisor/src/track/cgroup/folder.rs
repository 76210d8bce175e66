//! The job's cgroup: makes it, reads it and removes it.
//!
//! ```text
//! DIR/curfew-N/       has the limits, and is locked for as long as the keeper lives
//! DIR/curfew-N/job/   has the processes
//! ```
//!
//! A job that mounts cgroupfs in namespaces of its own gets only the inner one, which has no limits
//! to raise.

use crate::error::{Context, Error, Quoted, invalid, reason};
use crate::host::Controllers;
use crate::log::BestEffort;
use crate::track::procfs::{keyed_number, number, read_whole};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{Access, AtFlags, CWD, Dir, FileType, FlockOperation, Mode, OFlags, StatFs};
use rustix::fs::{accessat, flock, fstatfs, mkdirat, openat, unlinkat};
use rustix::io::{Errno, Result};
use rustix::path::Arg;
use std::ffi::CString;
use std::path::Path;
use std::time::{Duration, Instant};

const PREFIX: &str = "curfew-";
const INNER: &str = "job";

/// How long a cgroup may stay busy after its processes were killed.
const REMOVAL_TIMEOUT: Duration = Duration::from_millis(1800);

/// How many levels of cgroups that the job has made are removed with its own.
const DEEPEST: usize = 64;

pub struct Cgroup {
    /// DIR, as the user named it.
    shown: String,
    parent: OwnedFd,
    name: String,
    folder: OwnedFd,
    /// The inner `cgroup.procs`.
    entrance: OwnedFd,
}

/// For a run that fails before the job starts. Otherwise the error of [`Cgroup::remove`] is reported.
impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove().or_log("remove the cgroup");
    }
}

impl Cgroup {
    /// What `delegated` can give its children. The error says why it is no folder for `--cgroup`.
    pub fn controllers(delegated: &Path) -> std::result::Result<Controllers, Error> {
        let (folder, _) = open_delegated(delegated)?;
        let offers = |name| lists(folder.as_fd(), "cgroup.controllers", name);
        Ok(Controllers {
            memory: offers("memory"),
            pids: offers("pids"),
        })
    }

    /// Makes a child of `delegated` with these controllers.
    pub(super) fn create(
        delegated: &Path,
        controllers: &[&str],
    ) -> std::result::Result<Self, Error> {
        let (parent, shown) = open_delegated(delegated)?;
        enable(parent.as_fd(), controllers).map_err(|why| invalid!("{shown} {why}"))?;
        remove_stale(parent.as_fd());

        let failure = format_args!("make a cgroup in {shown}");
        let (name, folder) = make_locked(parent.as_fd()).cannot(failure)?;
        let path = format!("{INNER}/cgroup.procs");
        let entrance = openat(
            &folder,
            path,
            OFlags::WRONLY | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .inspect_err(|_| remove_both_levels(parent.as_fd(), &name).or_log("remove the cgroup"))
        .cannot(failure)?;
        Ok(Self {
            shown,
            parent,
            name,
            folder,
            entrance,
        })
    }

    /// Removes the children of `delegated` whose keepers are dead and whose jobs are gone.
    pub fn remove_abandoned(delegated: &Path) {
        if let Ok(parent) = open_folder(CWD, delegated) {
            remove_stale(parent.as_fd());
        }
    }

    /// A process that writes `0` here moves into the cgroup.
    pub fn entrance(&self) -> BorrowedFd<'_> {
        self.entrance.as_fd()
    }

    /// Whether this is a folder of a cgroup v2 filesystem, or a file in one.
    pub fn is_one(path: &Path) -> bool {
        rustix::fs::statfs(path).is_ok_and(|filesystem| is_cgroup2(&filesystem))
    }

    /// Where the filesystem that has this folder is mounted.
    pub fn mount_point(folder: &Path) -> Option<&Path> {
        folder
            .ancestors()
            .take_while(|path| Self::is_one(path))
            .last()
    }

    /// Whether this user could make a job's cgroup in this folder.
    pub fn is_delegated(path: &Path) -> bool {
        Self::controllers(path).is_ok_and(|offers| offers.memory && offers.pids)
    }

    pub(super) fn set(&self, file: &str, value: impl ToString) -> std::result::Result<(), Error> {
        write(self.folder.as_fd(), file, &value.to_string())
            .cannot(format_args!("set {file} under {}", self.shown))
    }

    /// The value of a file that holds one number.
    pub(super) fn value(&self, file: &str) -> Option<u64> {
        number(read_whole(&self.folder, file).ok()?.trim_ascii())
    }

    /// One value of a file of `KEY NUMBER` lines.
    pub(super) fn keyed(&self, file: &str, key: &str) -> Option<u64> {
        keyed_number(&read_whole(&self.folder, file).ok()?, key)
    }

    /// Sends SIGKILL to every process in it at once, forks in progress included. Before Linux 5.14 it
    /// does nothing.
    pub fn kill(&self) {
        write(self.folder.as_fd(), "cgroup.kill", "1").or_log("kill the cgroup");
    }

    /// Kills what is still in it, and removes it. It is no error if that was done already.
    pub fn remove(&self) -> std::result::Result<(), String> {
        let deadline = Instant::now() + REMOVAL_TIMEOUT;
        loop {
            match remove_both_levels(self.parent.as_fd(), &self.name) {
                Ok(()) | Err(Errno::NOENT) => return Ok(()),
                Err(Errno::BUSY) if Instant::now() < deadline => {
                    self.kill();
                    std::thread::sleep(Duration::from_millis(1));
                }
                Err(errno) => {
                    return Err(format!(
                        "cannot remove {} from {}: {}",
                        self.name,
                        self.shown,
                        reason(errno)
                    ));
                }
            }
        }
    }
}

/// Opens DIR, and returns with it the words by which messages name it.
fn open_delegated(path: &Path) -> std::result::Result<(OwnedFd, String), Error> {
    let shown = format!("--cgroup {}", Quoted(path));
    let folder = open_folder(CWD, path).cannot(format_args!("open {shown}"))?;
    if !fstatfs(&folder).is_ok_and(|filesystem| is_cgroup2(&filesystem)) {
        return Err(invalid!("{shown} is not a cgroup v2 folder"));
    }
    accessat(&folder, c".", Access::WRITE_OK, AtFlags::empty())
        .map_err(|errno| invalid!("{shown} {}", not_delegated(errno)))?;
    Ok((folder, shown))
}

/// Turns the controllers on for the folder's children.
fn enable(folder: BorrowedFd<'_>, controllers: &[&str]) -> std::result::Result<(), String> {
    for name in controllers
        .iter()
        .filter(|name| !lists(folder, "cgroup.subtree_control", name))
    {
        write(folder, "cgroup.subtree_control", &format!("+{name}")).map_err(|errno| match errno {
            Errno::BUSY => format!(
                "has processes of its own, so the kernel won't give its children the {name} controller: move them into a child of it first"
            ),
            Errno::ACCESS | Errno::PERM => not_delegated(errno),
            _ => format!("can't give its children the {name} controller: {}", reason(errno)),
        })?;
    }
    Ok(())
}

fn not_delegated(errno: Errno) -> String {
    format!(
        "is not delegated to this user ({}): get one with systemd's Delegate=yes",
        reason(errno)
    )
}

fn lists(folder: BorrowedFd<'_>, file: &str, controller: &str) -> bool {
    let text = read_whole(folder, file).unwrap_or_default();
    text.split(u8::is_ascii_whitespace)
        .any(|word| word == controller.as_bytes())
}

fn is_cgroup2(filesystem: &StatFs) -> bool {
    filesystem.f_type as u32 == libc::CGROUP2_SUPER_MAGIC as u32
}

/// Makes both levels under a new name.
fn make_locked(parent: BorrowedFd<'_>) -> Result<(String, OwnedFd)> {
    const ATTEMPTS: usize = 16;
    const MODE: Mode = Mode::from_raw_mode(0o755);
    for _ in 0..ATTEMPTS {
        let mut random = [0; 8];
        rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
        let name = format!("{PREFIX}{:016x}", u64::from_ne_bytes(random));
        mkdirat(parent, &name, MODE)?;
        // Before it is locked, another run may take it for a stale one.
        let made = match lock(parent, &name) {
            Err(Errno::WOULDBLOCK) => continue,
            locked => locked.and_then(|folder| mkdirat(&folder, INNER, MODE).map(|()| folder)),
        };
        match made {
            Ok(folder) => return Ok((name, folder)),
            Err(Errno::NOENT | Errno::NODEV) => {}
            Err(errno) => {
                unlinkat(parent, &name, AtFlags::REMOVEDIR).or_log("remove the cgroup");
                return Err(errno);
            }
        }
    }
    Err(Errno::BUSY)
}

fn lock(parent: BorrowedFd<'_>, name: impl Arg) -> Result<OwnedFd> {
    let folder = open_folder(parent, name)?;
    flock(&folder, FlockOperation::NonBlockingLockExclusive).map(|()| folder)
}

/// Removes the empty cgroups of runs whose two processes were both killed.
fn remove_stale(parent: BorrowedFd<'_>) {
    let is_ours = |name: &CString| {
        let digits = name.to_bytes().strip_prefix(PREFIX.as_bytes());
        digits.is_some_and(|digits| digits.len() == 16 && digits.iter().all(u8::is_ascii_hexdigit))
    };
    for name in children(parent)
        .unwrap_or_default()
        .into_iter()
        .filter(is_ours)
    {
        if let Ok(_locked) = lock(parent, &name) {
            remove_tree(parent, &name, DEEPEST).or_log("remove an abandoned cgroup");
        }
    }
}

/// It takes no fd unless the job has made cgroups of its own, so it works when we have run out of them.
fn remove_both_levels(parent: BorrowedFd<'_>, name: &str) -> Result<()> {
    unlinkat(parent, format!("{name}/{INNER}"), AtFlags::REMOVEDIR)
        .and_then(|()| unlinkat(parent, name, AtFlags::REMOVEDIR))
        .or_else(|_| remove_tree(parent, name, DEEPEST))
}

/// The kernel refuses to remove a cgroup that has a process.
fn remove_tree(parent: BorrowedFd<'_>, name: impl Arg + Copy, depth: usize) -> Result<()> {
    let folder = open_folder(parent, name)?;
    for child in children(folder.as_fd())?.iter().filter(|_| depth > 0) {
        remove_tree(folder.as_fd(), child.as_c_str(), depth - 1)?;
    }
    unlinkat(parent, name, AtFlags::REMOVEDIR)
}

fn children(folder: BorrowedFd<'_>) -> Result<Vec<CString>> {
    let entries = Dir::read_from(folder)?.map_while(Result::ok);
    let folders = entries.filter(|entry| entry.file_type() == FileType::Directory);
    let names = folders.map(|entry| entry.file_name().to_owned());
    Ok(names
        .filter(|name| ![c".", c".."].contains(&name.as_c_str()))
        .collect())
}

fn open_folder(parent: BorrowedFd<'_>, name: impl Arg) -> Result<OwnedFd> {
    openat(
        parent,
        name,
        OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

fn write(folder: BorrowedFd<'_>, file: &str, text: &str) -> Result<()> {
    let file = openat(
        folder,
        file,
        OFlags::WRONLY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    rustix::io::write(file, text.as_bytes()).map(drop)
}
