//! Copies of small files and folders, and putting them back. A job may have changed every entry, so
//! nothing here follows a link or waits for a FIFO.

use crate::log::BestEffort;
use crate::paths::open_resolved;
use crate::sys::folder::open_to_owner;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    AtFlags, Dir, FileType, Gid, Mode, OFlags, Uid, chownat, fchmod, fstat, lstat, mkdirat, openat,
    renameat, symlinkat,
};
use rustix::io::Errno;
use rustix::path::Arg;
use rustix::rand::{GetRandomFlags, getrandom};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// In the name of all that is set aside.
pub const SUFFIX: &str = ".curfew-undone-";

const MOST_BYTES: u64 = 4 << 20;
const DEEPEST: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Saved {
    /// Its content and mode.
    File(Vec<u8>, u32),
    Link(PathBuf),
    Folder(BTreeMap<OsString, Saved>),
    /// Too large or too odd to copy. Its inode and the time of its last change tell if it is the same.
    Other(u64, i128),
}

impl Saved {
    /// `None` if there is nothing at the path.
    pub fn read(path: &Path) -> Option<Self> {
        Self::read_to_depth(path, DEEPEST)
    }

    fn read_to_depth(path: &Path, depth: usize) -> Option<Self> {
        let found = lstat(path).ok()?;
        let copy = match FileType::from_raw_mode(found.st_mode) {
            FileType::RegularFile => {
                read_file(path).map(|content| Self::File(content, found.st_mode & 0o777))
            }
            FileType::Symlink => path.read_link().ok().map(Self::Link),
            FileType::Directory if depth > 0 => {
                let entry = |(name, _): (OsString, _)| {
                    Some((
                        name.clone(),
                        Self::read_to_depth(&path.join(name), depth - 1)?,
                    ))
                };
                Some(Self::Folder(
                    list(path).into_iter().filter_map(entry).collect(),
                ))
            }
            _ => None,
        };
        let changed = i128::from(found.st_ctime) << 32 | i128::from(found.st_ctime_nsec);
        Some(copy.unwrap_or(Self::Other(found.st_ino, changed)))
    }

    pub fn content(&self) -> Option<&[u8]> {
        match self {
            Self::File(content, _) => Some(content),
            _ => None,
        }
    }

    fn write(&self, folder: BorrowedFd<'_>, name: &OsStr) -> io::Result<()> {
        match self {
            Self::File(content, mode) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = std::fs::File::from(openat(folder, name, flags, Mode::empty())?);
                file.write_all(content)?;
                fchmod(file, Mode::from_raw_mode(*mode))?;
            }
            Self::Link(target) => symlinkat(target, folder, name)?,
            Self::Folder(entries) => {
                mkdirat(folder, name, Mode::from_raw_mode(0o777))?;
                let inner = crate::paths::open_beneath(folder, name.as_ref(), OFlags::PATH)?;
                entries
                    .iter()
                    .try_for_each(|(name, entry)| entry.write(inner.as_fd(), name))?;
            }
            Self::Other(..) => return Err(io::Error::other("it was too large to keep a copy of")),
        }
        // Root writes it for the repository's owner.
        let owner = fstat(folder)?;
        let (uid, gid) = (Uid::from_raw(owner.st_uid), Gid::from_raw(owner.st_gid));
        chownat(
            folder,
            name,
            Some(uid),
            Some(gid),
            AtFlags::SYMLINK_NOFOLLOW,
        )
        .or_log("give a restored file to its owner");
        Ok(())
    }
}

/// A regular file's content, unless it is too large for a hook or for settings.
pub fn read_file(path: &Path) -> Option<Vec<u8>> {
    read_up_to(path, MOST_BYTES)
}

pub fn read_up_to(path: &Path, most: u64) -> Option<Vec<u8>> {
    let file = open_resolved(path, OFlags::NONBLOCK | OFlags::NOCTTY).ok()?;
    let found = fstat(&file).ok()?;
    if !FileType::from_raw_mode(found.st_mode).is_file() || found.st_size as u64 > most {
        return None;
    }
    let mut content = Vec::with_capacity(found.st_size as usize + 1);
    let length = std::fs::File::from(file)
        .take(most + 1)
        .read_to_end(&mut content)
        .ok()?;
    (length as u64 <= most).then_some(content)
}

/// A folder's entries and their kinds.
pub fn list(path: &Path) -> Vec<(OsString, FileType)> {
    let open = || open_resolved(path, OFlags::DIRECTORY);
    let entries = with_access_to(path, open)
        .and_then(Dir::new)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let named = entries.map(|entry| {
        (
            OsStr::from_bytes(entry.file_name().to_bytes()).to_owned(),
            entry.file_type(),
        )
    });
    let with_kind = |(name, kind): (OsString, _)| match kind {
        FileType::Unknown => Some((
            name.clone(),
            FileType::from_raw_mode(lstat(path.join(name)).ok()?.st_mode),
        )),
        known => Some((name, known)),
    };
    named
        .filter(|(name, _)| name != "." && name != "..")
        .filter_map(with_kind)
        .collect()
}

/// Moves what is at `path` aside, under a name that git does not know, and returns that. Puts
/// `replacement` in its place.
pub fn replace(path: &Path, replacement: Option<&Saved>) -> io::Result<PathBuf> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let folder: OwnedFd = open_resolved(parent, OFlags::PATH)?;
    let mut random = [0; 4];
    getrandom(&mut random, GetRandomFlags::empty())?;
    let mut aside = OsStr::from_bytes(&name.as_bytes()[..name.len().min(200)]).to_owned();
    aside.push(format!("{SUFFIX}{:08x}", u32::from_ne_bytes(random)));
    with_access_to(parent, || renameat(&folder, name, &folder, &aside))?;
    replacement.map_or(Ok(()), |saved| saved.write(folder.as_fd(), name))?;
    Ok(parent.join(aside))
}

/// A job may take its user's rights to a folder away, and git would still run a hook in it.
fn with_access_to<T>(folder: &Path, work: impl Fn() -> Result<T, Errno>) -> Result<T, Errno> {
    match (work(), folder.parent(), folder.file_name()) {
        (Err(Errno::ACCESS), Some(parent), Some(name)) => {
            open_to_owner(
                open_resolved(parent, OFlags::PATH)?.as_fd(),
                &name.into_c_str()?,
            )?;
            work()
        }
        (outcome, ..) => outcome,
    }
}
