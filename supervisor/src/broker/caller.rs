//! The thread of the job that is waiting in a call, as /proc shows it.

use crate::sys::file_access::with_file_access_of;
use crate::track::procfs::read_whole;
use rustix::fd::{OwnedFd, RawFd};
use rustix::fs::{CWD, Dir, Mode, OFlags, open, stat};
use rustix::io::{Errno, Result, pread};
use rustix::process::{getegid, geteuid};

/// A thread id. What is read through it counts only if its call is still waiting afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller(pub u32);

impl Caller {
    /// Whether its memory and fds can be inspected.
    pub fn is_readable(self) -> bool {
        self.read(0, &mut []) != Err(Errno::ACCESS)
    }

    /// Fills `buffer` from the caller's memory. EACCES means that its process is not dumpable.
    pub fn read(self, address: u64, buffer: &mut [u8]) -> Result<()> {
        let path = format!("/proc/{}/mem", self.0);
        let memory =
            self.inspect(|| open(&path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()))?;
        match pread(memory, &mut *buffer, address) {
            Ok(size) if size == buffer.len() => Ok(()),
            _ => Err(Errno::FAULT),
        }
    }

    /// A C string of the caller's, without its NUL.
    pub fn read_string(self, mut address: u64) -> Result<Vec<u8>> {
        // The page after the string's end may not be mapped, and most paths are short.
        const STEP: u64 = 256;
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let part = &mut [0; STEP as usize][..(STEP - address % STEP) as usize];
            self.read(address, part)?;
            let end = memchr::memchr(0, part);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text);
            }
            address = address.wrapping_add(part.len() as u64);
        }
        Err(Errno::NAMETOOLONG)
    }

    /// An O_PATH fd for what the caller has open as `fd`. AT_FDCWD is its working directory.
    pub fn open_fd(self, fd: RawFd) -> Result<OwnedFd> {
        if fd == libc::AT_FDCWD {
            return self.open_link("cwd");
        }
        self.open_link(&format!("fd/{fd}")).map_err(|errno| {
            if errno == Errno::NOENT {
                Errno::BADF
            } else {
                errno
            }
        })
    }

    /// The same for a link in its /proc folder, such as `root`.
    pub fn open_link(self, name: &str) -> Result<OwnedFd> {
        let path = format!("/proc/{}/{name}", self.0);
        self.inspect(|| open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()))
    }

    /// The number on the line that starts with `label`, in a file of its /proc folder.
    pub fn field(self, file: &str, label: &str) -> Option<u32> {
        let path = format!("/proc/{}/{file}", self.0);
        let text = self.inspect(|| read_whole(CWD, &path)).ok()?;
        let value = text
            .split(|&byte| byte == b'\n')
            .find_map(|line| line.strip_prefix(label.as_bytes()))?;
        str::from_utf8(value).ok()?.trim().parse().ok()
    }

    /// The inode number of the socket that the caller has open as `fd`.
    pub fn socket(self, fd: RawFd) -> Result<u64> {
        // Reading the link, unlike following it, can't hang on a network file system.
        let path = format!("/proc/{}/fd/{fd}", self.0);
        let link = self.inspect(|| rustix::fs::readlink(&path, Vec::new()))?;
        let number = link
            .to_str()
            .ok()
            .and_then(|link| link.strip_prefix("socket:[")?.strip_suffix(']'));
        number
            .and_then(|number| number.parse().ok())
            .ok_or(Errno::NOTSOCK)
    }

    /// An fd under which the caller has the socket with this inode number.
    pub fn find_socket(self, inode: u64) -> Option<RawFd> {
        let path = format!("/proc/{}/fd", self.0);
        let folder =
            self.inspect(|| open(&path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()));
        let entries = folder.and_then(Dir::new).ok()?.map_while(Result::ok);
        let mut fds = entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
        fds.find(|&fd| self.socket(fd) == Ok(inode))
    }

    /// Does something under the caller's uid and gid, so that what it makes belongs to them.
    pub fn on_behalf<T>(self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let folder = stat(format!("/proc/{}", self.0))?;
        let ids = (folder.st_uid, folder.st_gid);
        if ids == (geteuid().as_raw(), getegid().as_raw()) {
            return action();
        }
        with_file_access_of(ids.0, ids.1, action)
    }

    /// Root in a container lacks CAP_SYS_PTRACE, and can inspect another user only under its ids.
    fn inspect<T>(self, action: impl Fn() -> Result<T>) -> Result<T> {
        match action() {
            Err(Errno::ACCESS | Errno::PERM) => self.on_behalf(action),
            other => other,
        }
    }
}
