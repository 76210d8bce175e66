//! Paths that a job may have tampered with.
//!
//! Such a path is resolved once, which shows every symlink on its way. From then on it is opened only
//! by [`open_resolved`], which follows none. So a link that is swapped in after the check gives an
//! error, and never leads elsewhere.

use crate::sys;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    CWD, FileType, Mode, OFlags, ResolveFlags, fstat, lstat, openat, openat2, readlink,
};
use rustix::io::{Errno, Result};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where the kernel gives up with ELOOP.
const MOST_LINKS: usize = 40;

/// Whether `path` is `folder` or lies beneath it. Both are resolved.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (path.as_os_str().as_bytes(), folder.as_os_str().as_bytes());
    folder == b"/" || matches!(path.strip_prefix(folder), Some([] | [b'/', ..]))
}

/// As [`is_within`], but false for `folder` itself.
pub fn is_beneath(path: &Path, folder: &Path) -> bool {
    path.as_os_str().len() > folder.as_os_str().len() && is_within(path, folder)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    /// Anything but a folder.
    File,
    Folder,
    /// A folder in which everybody keeps files, as /tmp is.
    SharedFolder,
}

impl Kind {
    pub fn of(mode: u32) -> Self {
        const STICKY_AND_OPEN: u32 = 0o1002;
        match FileType::from_raw_mode(mode) {
            FileType::Directory if mode & STICKY_AND_OPEN == STICKY_AND_OPEN => Self::SharedFolder,
            FileType::Directory => Self::Folder,
            _ => Self::File,
        }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder | Self::SharedFolder)
    }
}

#[derive(Clone, Debug)]
pub struct Resolved {
    /// Absolute, with no symlink, `.` or `..` in it.
    pub path: PathBuf,
    pub kind: Kind,
    /// Where each symlink on the way lies.
    pub links: Vec<PathBuf>,
}

/// Looks at each folder once, however many paths go through it.
#[derive(Default)]
pub struct Resolver {
    folders: BTreeMap<Box<[u8]>, Resolved>,
}

impl Resolver {
    /// `path` is absolute, and need not exist.
    pub fn resolve(&mut self, path: &Path) -> Result<Resolved> {
        let path = path.as_os_str().as_bytes();
        if path.len() >= libc::PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG);
        }
        let mut ends = (1..path.len()).rev().filter(|&end| path[end] == b'/');
        let known = ends.find_map(|end| Some((end, self.folders.get(&path[..end])?.clone())));
        let root = || Resolved {
            path: "/".into(),
            kind: Kind::Folder,
            links: Vec::new(),
        };
        let (mut done, mut resolved) = known.unwrap_or_else(|| (0, root()));
        for name in path[done..].split(|&byte| byte == b'/').skip(1) {
            step(name, &mut resolved)?;
            done += 1 + name.len();
            if done < path.len() {
                self.folders.insert(path[..done].into(), resolved.clone());
            }
        }
        Ok(resolved)
    }
}

/// Goes one part further, and follows it if it is a link.
fn step(name: &[u8], so_far: &mut Resolved) -> Result<()> {
    match (name, so_far.kind) {
        (b"" | b".", _) => return Ok(()),
        (_, Kind::File) => return Err(Errno::NOTDIR),
        (b"..", Kind::Missing) => return Err(Errno::NOENT),
        (b"..", _) => _ = so_far.path.pop(),
        (name, _) => so_far.path.push(OsStr::from_bytes(name)),
    }
    if so_far.kind == Kind::Missing {
        return Ok(());
    }
    match lstat(&so_far.path) {
        Ok(found) if !FileType::from_raw_mode(found.st_mode).is_symlink() => {
            so_far.kind = Kind::of(found.st_mode)
        }
        Ok(_) if so_far.links.len() == MOST_LINKS => return Err(Errno::LOOP),
        Ok(_) => {
            let target = readlink(&so_far.path, [])?.into_bytes();
            so_far.links.push(so_far.path.clone());
            so_far.path.pop();
            if target.starts_with(b"/") {
                (so_far.path, so_far.kind) = ("/".into(), Kind::Folder);
            }
            for name in target.split(|&byte| byte == b'/') {
                step(name, so_far)?;
            }
        }
        Err(Errno::NOENT) => so_far.kind = Kind::Missing,
        Err(errno) => return Err(errno),
    }
    Ok(())
}

/// Opens a path that has been resolved. ELOOP means that it has been given a symlink since.
pub fn open_resolved(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    open_beneath(CWD, path, flags)
}

/// The same for a path from `folder`.
pub fn open_beneath(folder: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC;
    match openat2(
        folder,
        path,
        flags,
        creation_mode(flags),
        ResolveFlags::NO_SYMLINKS,
    ) {
        // Seccomp profiles refuse the call, our own too, since its flags lie in memory.
        Err(Errno::NOSYS | Errno::PERM) => open_step_by_step(folder, path, flags),
        opened => opened,
    }
}

fn creation_mode(flags: OFlags) -> Mode {
    Mode::from_raw_mode(if flags.contains(OFlags::CREATE) {
        0o666
    } else {
        0
    })
}

fn open_step_by_step(start: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let step = |folder: &Option<OwnedFd>, name: &OsStr, flags| {
        let folder = folder.as_ref().map_or(start, AsFd::as_fd);
        let opened = openat(folder, name, flags | OFlags::NOFOLLOW, creation_mode(flags))?;
        // With O_PATH, it is the link itself that opens.
        if FileType::from_raw_mode(fstat(&opened)?.st_mode).is_symlink() {
            return Err(Errno::LOOP);
        }
        Ok(opened)
    };
    let (mut parts, mut folder) = (path.iter(), None);
    let last = parts.next_back().unwrap_or_default();
    for part in parts {
        folder = Some(step(&folder, part, OFlags::PATH | OFlags::CLOEXEC)?);
    }
    step(&folder, last, flags)
}

/// The path by which this process can open one of its fds again.
pub fn of_fd(fd: &impl AsFd) -> PathBuf {
    use rustix::fd::AsRawFd;
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// A file that the supervisor opens for the caller, as that of `--stdin` or `--tee`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallersFile {
    pub given: PathBuf,
    /// Set where a confined job could put a symlink in its way.
    pub resolved: Option<PathBuf>,
}

impl CallersFile {
    pub fn open(&self, flags: OFlags) -> std::io::Result<OwnedFd> {
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        sys::fd::open_patiently(|| match &self.resolved {
            Some(path) => open_resolved(path, flags),
            None => openat(CWD, &self.given, flags, creation_mode(flags)),
        })
    }
}

/// A file's first `most` bytes. `None` unless it is a regular file, since opening a device may have effects.
pub fn read_start(resolved: &Path, most: u64) -> Option<Vec<u8>> {
    let file = resolved
        .is_file()
        .then(|| open_resolved(resolved, OFlags::NONBLOCK | OFlags::NOCTTY))?;
    let mut start = Vec::new();
    std::fs::File::from(file.ok()?)
        .take(most)
        .read_to_end(&mut start)
        .ok()?;
    Some(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_name_that_only_starts_alike_is_not_within() {
        let within = |path: &str, folder: &str| is_within(path.as_ref(), folder.as_ref());
        assert!(within("/a/b", "/a") && within("/a", "/a") && within("/a", "/"));
        assert!(!within("/ab", "/a") && !within("/", "/a"));
    }

    #[test]
    fn links_are_listed_and_never_followed_afterwards() {
        let top = std::env::temp_dir().canonicalize().unwrap();
        let top = top.join(format!("curfew-paths-{}", std::process::id()));
        std::fs::create_dir_all(top.join("real/inner")).unwrap();
        symlink("real/inner", top.join("link")).unwrap();
        symlink("loop", top.join("loop")).unwrap();
        let resolve = |path| Resolver::default().resolve(&top.join(path));

        let found = resolve("link/../new/file").unwrap();
        assert_eq!(found.path, top.join("real/new/file"));
        assert_eq!(
            (found.kind, found.links),
            (Kind::Missing, vec![top.join("link")])
        );
        assert_eq!(resolve("loop").unwrap_err(), Errno::LOOP);
        for open in [open_beneath, open_step_by_step] {
            let attempt = |path| open(CWD, &top.join(path), OFlags::PATH).map(drop);
            assert_eq!(attempt("real/inner"), Ok(()));
            assert_eq!([attempt("link"), attempt("link/x")], [Err(Errno::LOOP); 2]);
        }
        std::fs::remove_dir_all(top).unwrap();
    }
}
