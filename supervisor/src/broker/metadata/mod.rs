//! Keeps a job without namespaces from changing the modes, owners, times and attributes of files that
//! it can't write to. Landlock has no rule for them, and seccomp can't see a path. Denying them
//! everywhere would leave a linker's output not executable, so the broker makes each change itself.

mod request;

pub use request::{served_calls, unserved_calls};

use super::{Caller, Handler};
use crate::paths::of_fd;
use crate::plan::files::{FileRules, Level};
use crate::sys::notify::{Answer, Listener, Notification};
use curfew_proxy::Record;
use request::{Change, Request};
use rustix::fd::OwnedFd;
use rustix::fs::{
    AtFlags, FileType, Mode, chmod, chownat, fstat, removexattr, setxattr, utimensat,
};
use rustix::io::{Errno, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Metadata {
    /// `None` where mounts hold them, or there are none.
    pub rules: Option<FileRules>,
    pub only_folders_are_setgid: bool,
    pub refused: Record<PathBuf>,
}

impl Handler for Metadata {
    fn take(&mut self, listener: &Listener, call: &Notification) -> bool {
        let Some(request) = Request::decode(call) else {
            return false;
        };
        let caller = Caller(call.pid);
        let outcome = request.and_then(|request| {
            caller.on_behalf(|| {
                // From here on only this fd is used, so the job can't swap the file under the check.
                let file = request.target.open(caller)?;
                if !listener.is_waiting(call.id) || !self.may_change(&file) {
                    return Err(Errno::PERM);
                }
                let is_setgid =
                    matches!(request.change, Change::Mode(mode) if mode.contains(Mode::SGID));
                if is_setgid
                    && self.only_folders_are_setgid
                    && !FileType::from_raw_mode(fstat(&file)?.st_mode).is_dir()
                {
                    return Err(Errno::PERM);
                }
                apply(&request.change, &file)
            })
        });
        listener.answer(call.id, Answer::Return(outcome));
        true
    }
}

impl Metadata {
    fn may_change(&self, file: &OwnedFd) -> bool {
        let Some(rules) = &self.rules else {
            return true;
        };
        let Ok(path) = std::fs::read_link(of_fd(file)) else {
            return false;
        };
        // Pipes, sockets and memfds lie in no folder.
        let name = path.as_os_str().as_bytes();
        let is_nameless =
            path.is_relative() || name.starts_with(b"/memfd:") && name.ends_with(b" (deleted)");
        if is_nameless || rules.level_at(&path) == Level::Write {
            return true;
        }
        self.refused.add(path);
        false
    }
}

fn apply(change: &Change, file: &OwnedFd) -> Result<()> {
    // Few of these calls take an O_PATH fd, but each takes its name in /proc.
    match change {
        Change::Mode(mode) => chmod(of_fd(file), *mode),
        Change::Owner(uid, gid) => chownat(file, "", *uid, *gid, AtFlags::EMPTY_PATH),
        Change::Times(times) => utimensat(file, "", times, AtFlags::EMPTY_PATH),
        Change::SetAttribute(name, value, flags) => setxattr(of_fd(file), &name[..], value, *flags),
        Change::RemoveAttribute(name) => removexattr(of_fd(file), &name[..]),
    }
}
