//! Paths that a job may have tampered with.
//!
//! Such a path is resolved once, which shows every symlink on its way. From then on it is opened only
//! by [`open_resolved`], which follows none. So a link that is swapped in after the check gives an
//! error, and never leads elsewhere.

use crate::sys;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{
    CWD, FileType, Mode, OFlags, RawDir, ResolveFlags, fstat, lstat, openat, openat2, readlink,
};
use rustix::io::{Errno, Result};
use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where the kernel gives up with ELOOP.
const MOST_LINKS: usize = 40;

/// Whether `path` is `folder` or lies beneath it. Both are resolved.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let (path, folder) = (path.as_os_str().as_bytes(), folder.as_os_str().as_bytes());
    folder == b"/"
        || matches!(path.get(folder.len()), None | Some(b'/')) && path.starts_with(folder)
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

/// Looks at each folder and link once, however many paths go through it.
pub struct Resolver {
    /// Those that it has entered. The first is `/`.
    folders: Vec<Folder>,
}

struct Folder {
    kind: Kind,
    /// An index into the folders. That of `/` is its own.
    parent: usize,
    entries: BTreeMap<Box<[u8]>, Entry>,
}

impl Folder {
    fn new(kind: Kind, parent: usize) -> Self {
        Self {
            kind,
            parent,
            entries: BTreeMap::new(),
        }
    }
}

#[derive(Clone)]
enum Entry {
    /// With its index.
    Folder(usize),
    /// With its target.
    Link(Vec<u8>),
    File,
    Missing,
}

impl Default for Resolver {
    fn default() -> Self {
        Self {
            folders: vec![Folder::new(Kind::Folder, 0)],
        }
    }
}

impl Resolver {
    /// `path` is absolute, and need not exist.
    pub fn resolve(&mut self, path: &Path) -> Result<Resolved> {
        let path = path.as_os_str().as_bytes();
        if path.len() >= libc::PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG);
        }
        let mut resolved = Resolved {
            path: PathBuf::with_capacity(path.len()),
            kind: Kind::Folder,
            links: Vec::new(),
        };
        resolved.path.push("/");
        self.follow(path, 0, &mut resolved)?;
        Ok(resolved)
    }

    /// Goes along `path`, from the folder with this index. Returns the last one that it has entered.
    fn follow(&mut self, path: &[u8], mut folder: usize, so_far: &mut Resolved) -> Result<usize> {
        if path.starts_with(b"/") {
            so_far.path.push("/");
            (folder, so_far.kind) = (0, Kind::Folder);
        }
        for name in path.split(|&byte| byte == b'/') {
            let entry = match (name, so_far.kind) {
                (b"" | b".", _) => continue,
                (_, Kind::File) => return Err(Errno::NOTDIR),
                (b"..", Kind::Missing) => return Err(Errno::NOENT),
                (b"..", _) => {
                    so_far.path.pop();
                    Entry::Folder(self.folders[folder].parent)
                }
                (name, kind) => {
                    so_far.path.push(OsStr::from_bytes(name));
                    match kind {
                        Kind::Missing => Entry::Missing,
                        _ => self.entry(folder, name, &so_far.path)?,
                    }
                }
            };
            match entry {
                Entry::Folder(index) => (folder, so_far.kind) = (index, self.folders[index].kind),
                Entry::File => so_far.kind = Kind::File,
                Entry::Missing => so_far.kind = Kind::Missing,
                Entry::Link(_) if so_far.links.len() == MOST_LINKS => return Err(Errno::LOOP),
                Entry::Link(target) => {
                    so_far.links.push(so_far.path.clone());
                    so_far.path.pop();
                    folder = self.follow(&target, folder, so_far)?;
                }
            }
        }
        Ok(folder)
    }

    /// What the folder with this index has under `name`, whose whole path is `path`.
    fn entry(&mut self, folder: usize, name: &[u8], path: &Path) -> Result<Entry> {
        if let Some(known) = self.folders[folder].entries.get(name) {
            return Ok(known.clone());
        }
        let entry = match lstat(path).map(|found| found.st_mode) {
            Ok(mode) if FileType::from_raw_mode(mode).is_symlink() => {
                Entry::Link(readlink(path, [])?.into_bytes())
            }
            Ok(mode) if Kind::of(mode).is_folder() => {
                self.folders.push(Folder::new(Kind::of(mode), folder));
                Entry::Folder(self.folders.len() - 1)
            }
            Ok(_) => return Ok(Entry::File),
            Err(Errno::NOENT) => Entry::Missing,
            Err(errno) => return Err(errno),
        };
        let entries = &mut self.folders[folder].entries;
        Ok(entries.entry(name.into()).or_insert(entry).clone())
    }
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

/// Visits a folder's entries with no allocation for each, until `visit` breaks or the listing fails.
pub fn visit_entries(
    folder: BorrowedFd<'_>,
    visit: &mut dyn FnMut(&CStr, FileType) -> ControlFlow<()>,
) {
    let mut buffer = Vec::with_capacity(8 << 10);
    let mut entries = RawDir::new(folder, buffer.spare_capacity_mut());
    while let Some(Ok(entry)) = entries.next() {
        let name = entry.file_name();
        if !matches!(name.to_bytes(), b"." | b"..") && visit(name, entry.file_type()).is_break() {
            break;
        }
    }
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
    let mut start = Vec::with_capacity(most.min(4096) as usize);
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
