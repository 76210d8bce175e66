//! `--explain`: sees each call that names a path return, and notes those that were refused.
//!
//! Seccomp stops only such calls for the tracer. A seccomp listener could only predict their result,
//! and a signal would interrupt them.

use super::Access;
use crate::broker::Caller;
use crate::log::BestEffort;
use crate::paths::of_fd;
use crate::seccomp::{Call, calls, legacy_calls};
use crate::sys::ptrace::{self, Resume};
use rustix::fd::RawFd;
use rustix::process::Pid;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Further attempts are not noted.
const MOST_ATTEMPTS: usize = 4096;

/// Where a call has a path: the index of a folder's fd, if it takes one, and that of the pointer.
type Naming = (Option<usize>, usize);
const PATH: Naming = (None, 0);
const AT: Naming = (Some(0), 1);

#[derive(Clone, Copy)]
enum Purpose {
    /// With the index of its flags.
    Open(usize),
    /// With the index of a `struct open_how`, which starts with the flags.
    OpenHow(usize),
    /// The pointer is to a `struct sockaddr`.
    Socket(Access),
    Plain(Access),
}

#[rustfmt::skip]
const CALLS: [(Call, &[Naming], Purpose); 28] = {
    use Access::*;
    use Purpose::*;
    [
        (legacy_calls![open][0], &[PATH], Open(1)),
        (calls![openat][0], &[AT], Open(2)),
        (calls![openat2][0], &[AT], OpenHow(2)),
        (legacy_calls![creat][0], &[PATH], Plain(Write)),
        (calls![truncate][0], &[PATH], Plain(Write)),
        (calls![execve][0], &[PATH], Plain(Execute)),
        (calls![execveat][0], &[AT], Plain(Execute)),
        (legacy_calls![mkdir][0], &[PATH], Plain(MakeFolder)),
        (calls![mkdirat][0], &[AT], Plain(MakeFolder)),
        (legacy_calls![rmdir][0], &[PATH], Plain(ChangeEntry)),
        (legacy_calls![unlink][0], &[PATH], Plain(ChangeEntry)),
        (calls![unlinkat][0], &[AT], Plain(ChangeEntry)),
        (legacy_calls![mknod][0], &[PATH], Plain(ChangeEntry)),
        (calls![mknodat][0], &[AT], Plain(ChangeEntry)),
        (legacy_calls![rename][0], &[PATH, (None, 1)], Plain(ChangeEntry)),
        (calls![renameat][0], &[AT, (Some(2), 3)], Plain(ChangeEntry)),
        (calls![renameat2][0], &[AT, (Some(2), 3)], Plain(ChangeEntry)),
        (legacy_calls![link][0], &[(None, 1)], Plain(ChangeEntry)),
        (calls![linkat][0], &[(Some(2), 3)], Plain(ChangeEntry)),
        (legacy_calls![symlink][0], &[(None, 1)], Plain(ChangeEntry)),
        (calls![symlinkat][0], &[(Some(1), 2)], Plain(ChangeEntry)),
        // Without namespaces these go to the broker, which notes its own refusals.
        (legacy_calls![chmod][0], &[PATH], Plain(ChangeMetadata)),
        (calls![fchmodat][0], &[AT], Plain(ChangeMetadata)),
        (legacy_calls![chown][0], &[PATH], Plain(ChangeMetadata)),
        (calls![fchownat][0], &[AT], Plain(ChangeMetadata)),
        (calls![utimensat][0], &[AT], Plain(ChangeMetadata)),
        (calls![connect][0], &[(None, 1)], Socket(Connect)),
        (calls![bind][0], &[(None, 1)], Socket(ChangeEntry)),
    ]
};

pub fn traced_calls() -> [Call; CALLS.len()] {
    CALLS.map(|(call, ..)| call)
}

#[derive(Default)]
pub struct Tracer {
    /// Whether mounts hide paths from the job, so that ENOENT can be a refusal.
    notes_missing: bool,
    /// The call that each thread is in.
    running: BTreeMap<i32, libc::seccomp_data>,
    pub refused: Vec<(PathBuf, Access)>,
    noted: BTreeSet<(PathBuf, Access)>,
}

impl Tracer {
    pub fn attach(pid: Pid, notes_missing: bool) -> rustix::io::Result<Self> {
        ptrace::seize(pid).map(|()| Self {
            notes_missing,
            ..Self::default()
        })
    }

    /// Lets a tracee go on that has stopped with this wait status. Returns the signal, if it is one
    /// that stops its whole process.
    pub fn on_stop(&mut self, pid: Pid, status: i32) -> Option<i32> {
        const CALL_RETURNED: i32 = libc::SIGTRAP | 0x80;
        const EVENT_STOP: i32 = 128;
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let how = match (event, signal) {
            (libc::PTRACE_EVENT_SECCOMP, _) => {
                self.on_entry(pid);
                Resume::UntilCallReturns
            }
            (0, CALL_RETURNED) => {
                self.on_return(pid);
                Resume::Freely(0)
            }
            (0, signal) => Resume::Freely(signal),
            (EVENT_STOP, libc::SIGSTOP | libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU) => {
                Resume::WhenContinued
            }
            _ => {
                // As after an exec that has worked, whose return is of no interest.
                self.running.remove(&pid.as_raw_pid());
                Resume::Freely(0)
            }
        };
        ptrace::resume(pid, how).or_log("resume a traced process");
        matches!(how, Resume::WhenContinued).then_some(signal)
    }

    fn on_entry(&mut self, pid: Pid) {
        if let Ok(info) = ptrace::call_info(pid) {
            let [number, args @ .., _] = info.words;
            let call = libc::seccomp_data {
                nr: number as i32,
                arch: info.arch,
                instruction_pointer: 0,
                args,
            };
            self.running.insert(pid.as_raw_pid(), call);
        }
    }

    fn on_return(&mut self, pid: Pid) -> Option<()> {
        let call = self.running.remove(&pid.as_raw_pid())?;
        let errno = (ptrace::call_info(pid).ok()?.words[0] as i32).wrapping_neg();
        let is_missing = errno == libc::ENOENT && self.notes_missing;
        if !is_missing && ![libc::EACCES, libc::EPERM, libc::EROFS, libc::EBUSY].contains(&errno) {
            return None;
        }
        for (path, access) in attempts_of(Caller(pid.as_raw_pid() as u32), &call)? {
            let access = if is_missing { Access::Find } else { access };
            // Most of what a program looks for is missing on the host too.
            let may_be_refusal = !is_missing || path.exists();
            if may_be_refusal
                && self.noted.len() < MOST_ATTEMPTS
                && self.noted.insert((path.clone(), access))
            {
                self.refused.push((path, access));
            }
        }
        Some(())
    }
}

/// Each path that a call names, made absolute, and what it does with it.
pub(super) fn attempts_of(
    caller: Caller,
    call: &libc::seccomp_data,
) -> Option<Vec<(PathBuf, Access)>> {
    let &(_, namings, purpose) = CALLS.iter().find(|(known, ..)| known.is(call))?;
    let access = match purpose {
        Purpose::Plain(access) | Purpose::Socket(access) => access,
        Purpose::Open(_) | Purpose::OpenHow(_) => access_of(open_flags(caller, call)?),
    };
    let attempt = |&(folder, pointer): &Naming| {
        let name = match purpose {
            Purpose::Socket(_) => socket_path(caller, call.args[pointer], call.args[pointer + 1])?,
            _ => caller.read_string(call.args[pointer]).ok()?,
        };
        let path = Path::new(OsStr::from_bytes(&name));
        if path.is_absolute() {
            return Some((path.into(), access));
        }
        let fd = folder.map_or(libc::AT_FDCWD, |index| call.args[index] as RawFd);
        let start = std::fs::read_link(of_fd(&caller.open_fd(fd).ok()?)).ok()?;
        Some((start.join(path), access))
    };
    namings.iter().map(attempt).collect()
}

/// `None` unless the call opens a file.
pub(super) fn open_flags(caller: Caller, call: &libc::seccomp_data) -> Option<i32> {
    match CALLS.iter().find(|(known, ..)| known.is(call))?.2 {
        Purpose::Plain(_) | Purpose::Socket(_) => None,
        Purpose::Open(index) => Some(call.args[index] as i32),
        Purpose::OpenHow(index) => {
            let mut flags = [0; 8];
            caller.read(call.args[index], &mut flags).ok()?;
            Some(u64::from_ne_bytes(flags) as i32)
        }
    }
}

fn access_of(open_flags: i32) -> Access {
    if open_flags & libc::O_CREAT != 0 && open_flags & libc::O_EXCL != 0 {
        Access::ChangeEntry
    } else if open_flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) != 0 {
        Access::Write
    } else {
        Access::Read
    }
}

/// `None` unless it is the address of a UNIX socket with a path.
fn socket_path(caller: Caller, address: u64, size: u64) -> Option<Vec<u8>> {
    let bytes = &mut [0; size_of::<libc::sockaddr_un>()]
        [..(size as u32 as usize).min(size_of::<libc::sockaddr_un>())];
    caller.read(address, bytes).ok()?;
    let path = bytes
        .strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?
        .split(|&byte| byte == 0)
        .next()?;
    (!path.is_empty()).then(|| path.into())
}
