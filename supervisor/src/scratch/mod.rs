//! Folders that last as long as one job: its private HOME and TMPDIR, and the one of `--fresh`.
//!
//! Naming one changes nothing. So the front knows the path before the keeper makes the folder, and
//! either of them can remove it.

mod abandoned;
mod copy_in;
mod copy_out;
mod fresh;
mod remove;
mod writable;

pub use abandoned::remove_abandoned;
pub use copy_out::CopiedOut;
pub use fresh::FreshFolder;
pub use writable::WritablePaths;

use crate::accounts::User;
use crate::error::{Context, Error, Quoted};
use crate::log::BestEffort;
use crate::sys::file_access::with_file_access_of;
use crate::sys::folder::lock_shared;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{Access, CWD, Gid, Mode, OFlags, Uid, fchown, mkdir, openat, rename, rmdir};
use rustix::io::Errno;
use rustix::rand::{GetRandomFlags, getrandom};
use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const COMMON_PLACE: &str = "/tmp";

/// A folder with this prefix is locked for as long as its keeper lives.
const PREFIX: &str = "curfew-job-";
const RANDOM_DIGITS: usize = 16;
const NAME_LENGTH: usize = PREFIX.len() + RANDOM_DIGITS;

/// It stands before the name until the folder is locked, so that [`remove_abandoned`] never finds
/// one with files in it unlocked.
const DRAFT_PREFIX: &str = ".";

/// Programs bind sockets below TMPDIR, and a socket's path has room for 107 bytes. Python's
/// `multiprocessing` adds 32.
const LONGEST_TMPDIR: usize = 64;

/// Whether [`name_folder`] could have made this name.
fn is_job_folder(name: &OsStr) -> bool {
    let digits = name.as_bytes().strip_prefix(PREFIX.as_bytes());
    digits.is_some_and(|digits| {
        digits.len() == RANDOM_DIGITS && digits.iter().all(u8::is_ascii_hexdigit)
    })
}

/// A new path in our TMPDIR, or in /tmp if there is none that `user` can reach. It makes nothing.
pub fn name_folder(user: Option<&User>) -> Result<PathBuf, Error> {
    let given = own_tmpdir().filter(|folder| user.is_none_or(|user| can_reach(user, folder)));
    name_in(given.as_deref().unwrap_or(COMMON_PLACE.as_ref()))
}

/// The same for a folder that is to be the job's TMPDIR, which must leave room for a socket's name.
pub fn name_scratch(user: Option<&User>) -> Result<PathBuf, Error> {
    let path = name_folder(user)?;
    if path.as_os_str().len() > LONGEST_TMPDIR && can_use_common_place() {
        return name_in(COMMON_PLACE.as_ref());
    }
    Ok(path)
}

/// Inside a confined job, `access` says yes where Landlock will say no. A file with no name tells
/// the truth, and leaves no trace.
fn can_use_common_place() -> bool {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    match openat(CWD, COMMON_PLACE, flags, Mode::empty()) {
        Err(Errno::OPNOTSUPP) => rustix::fs::access(COMMON_PLACE, Access::WRITE_OK).is_ok(),
        opened => opened.is_ok(),
    }
}

fn name_in(place: &Path) -> Result<PathBuf, Error> {
    let place = std::fs::canonicalize(place).cannot(format_args!(
        "make a scratch folder in {} (TMPDIR chooses the place)",
        Quoted(place)
    ))?;
    let mut random = [0; 8];
    getrandom(&mut random, GetRandomFlags::empty()).cannot("name a scratch folder")?;
    Ok(place.join(format!(
        "{PREFIX}{:0RANDOM_DIGITS$x}",
        u64::from_ne_bytes(random)
    )))
}

/// The job's uid and gid, unless they are ours.
#[derive(Clone, Copy)]
struct Owner(Option<(u32, u32)>);

impl Owner {
    /// Runs `work` with the job's access to files. Without CAP_DAC_OVERRIDE, ours is not enough.
    /// Where we may not take its ids, no job of ours has had them, and `work` runs with ours.
    fn acting<T>(self, work: impl Fn() -> T) -> T {
        let as_owner = |(uid, gid)| with_file_access_of(uid, gid, || Some(work()));
        self.0.and_then(as_owner).unwrap_or_else(&work)
    }
}

/// One such folder, which need not exist.
pub struct Scratch {
    path: PathBuf,
    owner: Owner,
    /// The folder, once this process has made it. The fd holds its lock.
    made: OnceCell<OwnedFd>,
}

impl Scratch {
    /// `path` comes from [`name_folder`] or [`name_scratch`].
    pub fn at(path: PathBuf, user: Option<&User>) -> Self {
        Self {
            path,
            owner: Owner(user.map(|user| (user.uid, user.gid))),
            made: OnceCell::new(),
        }
    }

    fn draft(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default();
        self.path
            .with_file_name(format!("{DRAFT_PREFIX}{}", name.display()))
    }

    /// Makes it, unless this process has done so.
    pub fn create(&self) -> Result<BorrowedFd<'_>, Error> {
        if let Some(folder) = self.made.get() {
            return Ok(folder.as_fd());
        }
        // Making it as its owner needs no CAP_CHOWN, but a place where the owner may write.
        let mut made = self.owner.acting(|| self.make(None));
        if made.is_err() && self.owner.0.is_some() {
            made = self.make(self.owner.0);
        }
        let folder = made.cannot(format_args!(
            "make the scratch folder {} (TMPDIR chooses the place)",
            Quoted(&self.path)
        ))?;
        abandoned::leave_link_to(&self.path);
        Ok(self.made.get_or_init(|| folder).as_fd())
    }

    /// Puts a file into it, for a job that has yet to start.
    pub fn add_file(&self, name: &Path, content: &[u8]) -> Result<(), Error> {
        let folder = self.create()?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let write = || {
            let file = openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?;
            std::fs::File::from(file).write_all(content)
        };
        self.owner
            .acting(write)
            .cannot(format_args!("write {} in the scratch folder", Quoted(name)))
    }

    fn make(&self, give_to: Option<(u32, u32)>) -> rustix::io::Result<OwnedFd> {
        let draft = self.draft();
        mkdir(&draft, Mode::RWXU)?;
        let locked = open_folder(CWD, &draft).and_then(|folder| {
            // On a file system without locks, nobody can find it unlocked either.
            lock_shared(folder.as_fd()).or_log("lock a scratch folder");
            if let Some((uid, gid)) = give_to {
                fchown(&folder, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)))?;
            }
            rename(&draft, &self.path).map(|()| folder)
        });
        locked.inspect_err(|_| rmdir(&draft).or_log("remove an unfinished scratch folder"))
    }

    /// Removes it if it exists.
    pub fn remove(&self) -> Result<(), String> {
        let remove = || remove::remove_tree(CWD, self.path.as_os_str(), None);
        let removed = self.owner.acting(remove).or_else(|_| remove());
        if removed == Ok(false) {
            rmdir(self.draft()).or_log("find an unfinished scratch folder");
        }
        if removed.is_ok() {
            abandoned::remove_link_to(&self.path);
        }
        let removed = removed.cannot(format_args!(
            "remove the scratch folder {}",
            Quoted(&self.path)
        ));
        removed.map(drop).map_err(|error| error.to_string())
    }
}

/// Follows no symlink at the end of `path`.
fn open_folder(parent: impl AsFd, path: impl rustix::path::Arg) -> Result<OwnedFd, Errno> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, path, flags, Mode::empty())
}

fn own_tmpdir() -> Option<PathBuf> {
    let folder = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
    folder.map(Into::into)
}

/// Root's own TMPDIR is often closed to the job's user.
fn can_reach(user: &User, folder: &Path) -> bool {
    let resolved = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let mut on_the_way = resolved.ancestors().flat_map(rustix::fs::stat);
    on_the_way.all(|stat| user.may(Access::EXEC_OK, &stat))
}
