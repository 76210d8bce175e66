//! Reads a call of the `chmod`, `chown`, `utime` or `setxattr` family out of the job.

use crate::broker::Caller;
use crate::seccomp::{Call, calls, compat_calls, is_compat, legacy_calls};
use crate::sys::notify::Notification;
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use rustix::fd::{AsFd, OwnedFd, RawFd};
use rustix::fs::{
    Gid, Mode, OFlags, ResolveFlags, Timespec, Timestamps, UTIME_NOW, Uid, XattrFlags, openat2,
};
use rustix::io::{Errno, Result};

pub struct Request {
    pub target: Target,
    pub change: Change,
}

pub enum Change {
    Mode(Mode),
    Owner(Option<Uid>, Option<Gid>),
    Times(Timestamps),
    /// Its name, its value, and whether it must be new or old.
    SetAttribute(Vec<u8>, Vec<u8>, XattrFlags),
    RemoveAttribute(Vec<u8>),
}

/// A file as the `*at` calls name one.
pub struct Target {
    fd: RawFd,
    /// `None` for the fd's own file.
    path: Option<Vec<u8>>,
    follows_link: bool,
}

/// How a call names its file, in its first arguments.
#[derive(Clone, Copy)]
enum Naming {
    Path,
    /// A path whose last link is not followed.
    Link,
    Fd,
    /// A folder's fd and a path, and the index of the argument that has the flags.
    At(Option<usize>),
}

/// What its next arguments say.
#[derive(Clone, Copy)]
enum Form {
    Mode,
    Owner,
    /// Two times, each with so many nanoseconds in the unit of its fraction, or with none.
    Times(Option<i64>),
    /// The same in nanoseconds, with 64-bit numbers for a 32-bit program.
    LongTimes,
    SetAttribute,
    RemoveAttribute,
}

#[cfg(target_arch = "x86_64")]
const UTIME: Call = calls![utime][0];
#[cfg(not(target_arch = "x86_64"))]
const UTIME: Call = Call([None, None]);

/// Without a suffix, the 32-bit calls for owners take 16-bit ids.
const SHORT_IDS: [Call; 3] = [
    legacy_calls![chown][0],
    legacy_calls![lchown][0],
    calls![fchown][0],
];

#[rustfmt::skip]
const CALLS: [(Call, Naming, Form); 22] = [
    (legacy_calls![chmod][0], Naming::Path, Form::Mode),
    (calls![fchmod][0], Naming::Fd, Form::Mode),
    (calls![fchmodat][0], Naming::At(None), Form::Mode),
    (calls![fchmodat2][0], Naming::At(Some(3)), Form::Mode),
    (SHORT_IDS[0].native(), Naming::Path, Form::Owner),
    (SHORT_IDS[1].native(), Naming::Link, Form::Owner),
    (SHORT_IDS[2].native(), Naming::Fd, Form::Owner),
    (compat_calls![chown32][0], Naming::Path, Form::Owner),
    (compat_calls![lchown32][0], Naming::Link, Form::Owner),
    (compat_calls![fchown32][0], Naming::Fd, Form::Owner),
    (calls![fchownat][0], Naming::At(Some(4)), Form::Owner),
    (UTIME, Naming::Path, Form::Times(None)),
    (legacy_calls![utimes][0], Naming::Path, Form::Times(Some(1000))),
    (legacy_calls![futimesat][0], Naming::At(None), Form::Times(Some(1000))),
    (calls![utimensat][0], Naming::At(Some(3)), Form::Times(Some(1))),
    (compat_calls![utimensat_time64][0], Naming::At(Some(3)), Form::LongTimes),
    (calls![setxattr][0], Naming::Path, Form::SetAttribute),
    (calls![lsetxattr][0], Naming::Link, Form::SetAttribute),
    (calls![fsetxattr][0], Naming::Fd, Form::SetAttribute),
    (calls![removexattr][0], Naming::Path, Form::RemoveAttribute),
    (calls![lremovexattr][0], Naming::Link, Form::RemoveAttribute),
    (calls![fremovexattr][0], Naming::Fd, Form::RemoveAttribute),
];

pub fn served_calls() -> [Call; CALLS.len()] {
    CALLS.map(|(call, ..)| call)
}

/// The oldest and the newest calls of these families, which every program can do without.
pub fn unserved_calls() -> Vec<Call> {
    [
        SHORT_IDS.map(Call::compat),
        calls![setxattrat, removexattrat, file_setattr],
    ]
    .concat()
}

impl Request {
    /// `None` for any other call.
    pub fn decode(call: &Notification) -> Option<Result<Self>> {
        let &(_, naming, form) = CALLS.iter().find(|(known, ..)| known.is(&call.data))?;
        let (caller, arguments) = (Caller(call.pid), call.data.args);
        let [first, second, ..] = arguments;
        let is_of_times = matches!(form, Form::Times(_) | Form::LongTimes);
        let (target, rest) = match naming {
            Naming::Path => (Target::read(caller, AT_FDCWD, first, 0), 1),
            Naming::Link => (
                Target::read(caller, AT_FDCWD, first, AT_SYMLINK_NOFOLLOW),
                1,
            ),
            Naming::Fd => (Target::of_fd(first as RawFd), 1),
            Naming::At(_) if second == 0 && is_of_times => (Target::of_fd(first as RawFd), 2),
            Naming::At(flags) => (
                Target::read(
                    caller,
                    first as RawFd,
                    second,
                    flags.map_or(0, |index| arguments[index] as i32),
                ),
                2,
            ),
        };
        let rest = &arguments[rest..];
        let change = match form {
            Form::Mode => Ok(Change::Mode(Mode::from_raw_mode(rest[0] as u32))),
            Form::Owner => Ok(owner(rest[0], rest[1])),
            Form::Times(unit) => times(
                caller,
                rest[0],
                unit,
                if is_compat(&call.data) { 4 } else { 8 },
            ),
            Form::LongTimes => times(caller, rest[0], Some(1), 8),
            Form::SetAttribute => set_attribute(caller, rest),
            Form::RemoveAttribute => caller.read_string(rest[0]).map(Change::RemoveAttribute),
        };
        Some(target.and_then(|target| change.map(|change| Self { target, change })))
    }
}

fn owner(uid: u64, gid: u64) -> Change {
    let changed = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
    Change::Owner(
        changed(uid).map(Uid::from_raw),
        changed(gid).map(Gid::from_raw),
    )
}

/// A null pointer means now. `width` is the size of each number.
fn times(caller: Caller, address: u64, unit: Option<i64>, width: usize) -> Result<Change> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let mut times = [now; 2];
    if address != 0 {
        let size = width * (1 + usize::from(unit.is_some()));
        let bytes = &mut [0; 32][..2 * size];
        caller.read(address, bytes)?;
        let number = |bytes: &[u8]| match bytes[..width].try_into() {
            Ok(long) => i64::from_ne_bytes(long),
            Err(_) => bytes
                .first_chunk()
                .map_or(0, |short| i32::from_ne_bytes(*short).into()),
        };
        times = [&bytes[..size], &bytes[size..]].map(|time| Timespec {
            tv_sec: number(time),
            tv_nsec: unit.map_or(0, |unit| number(&time[width..]).saturating_mul(unit)),
        });
    }
    let [last_access, last_modification] = times;
    Ok(Change::Times(Timestamps {
        last_access,
        last_modification,
    }))
}

fn set_attribute(caller: Caller, arguments: &[u64]) -> Result<Change> {
    const XATTR_SIZE_MAX: u64 = 64 << 10;
    let (name, address, size, flags) = (arguments[0], arguments[1], arguments[2], arguments[3]);
    if size > XATTR_SIZE_MAX {
        return Err(Errno::TOOBIG);
    }
    let mut value = vec![0; size as usize];
    caller.read(address, &mut value)?;
    Ok(Change::SetAttribute(
        caller.read_string(name)?,
        value,
        XattrFlags::from_bits_retain(flags as u32),
    ))
}

impl Target {
    fn of_fd(fd: RawFd) -> Result<Self> {
        if fd < 0 {
            Err(Errno::BADF)
        } else {
            Ok(Self {
                fd,
                path: None,
                follows_link: true,
            })
        }
    }

    fn read(caller: Caller, mut fd: RawFd, address: u64, flags: i32) -> Result<Self> {
        if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
            return Err(Errno::INVAL);
        }
        let mut path = caller.read_string(address)?;
        let follows_link = flags & AT_SYMLINK_NOFOLLOW == 0;
        if let Some((named, rest)) = through_own_fd(&path) {
            if rest.is_empty() && follows_link {
                return Self::of_fd(named);
            }
            if !rest.is_empty() {
                (fd, path) = (named, [b".", rest].concat());
            }
        }
        let path = Some(path).filter(|path| !path.is_empty() || flags & AT_EMPTY_PATH == 0);
        Ok(Self {
            fd,
            path,
            follows_link,
        })
    }

    pub fn open(&self, caller: Caller) -> Result<OwnedFd> {
        let Some(path) = &self.path else {
            return caller.open_fd(self.fd);
        };
        // Through /proc/PID/root, a path could lead to another container's folder of the same name.
        let (start, resolve) = match path.first() {
            Some(b'/') => (
                caller.open_link("root")?,
                ResolveFlags::NO_MAGICLINKS | ResolveFlags::IN_ROOT,
            ),
            _ => (caller.open_fd(self.fd)?, ResolveFlags::NO_MAGICLINKS),
        };
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::NOFOLLOW, !self.follows_link);
        loop {
            match openat2(start.as_fd(), &path[..], flags, Mode::empty(), resolve) {
                // A rename somewhere raced with a `..` in the path.
                Err(Errno::AGAIN) => {}
                opened => return opened,
            }
        }
    }
}

/// The fd that a path such as /dev/fd/3/name starts from, and the rest. For us it would be our own.
fn through_own_fd(path: &[u8]) -> Option<(RawFd, &[u8])> {
    if let Some(fd) = ["/dev/stdin", "/dev/stdout", "/dev/stderr"]
        .iter()
        .position(|name| path == name.as_bytes())
    {
        return Some((fd as RawFd, b""));
    }
    let folders = ["/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/"];
    let rest = folders
        .iter()
        .find_map(|folder| path.strip_prefix(folder.as_bytes()))?;
    let (number, rest) = rest.split_at(rest.iter().take_while(|&&byte| byte != b'/').count());
    Some((str::from_utf8(number).ok()?.parse().ok()?, rest))
}
