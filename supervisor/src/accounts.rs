//! Users and groups, read from /etc/passwd and /etc/group. A static binary can't load NSS modules.

use crate::sys::file_access::{Fallible, with_file_access_of};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const PASSWD: &str = "/etc/passwd";
const GROUP: &str = "/etc/group";

/// A line of /etc/passwd.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub name: OsString,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

/// The ids of `--user`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    /// The supplementary groups.
    pub groups: Vec<u32>,
    /// `None` if the user was given as a number.
    pub account: Option<Account>,
    /// The account that has the uid, if the gid is only a copy of that uid and not the account's.
    pub account_with_other_group: Option<OsString>,
    /// Whether `--user auto` chose it. Such a user has no home, and so gets a scratch folder.
    pub is_auto: bool,
}

impl User {
    /// Whether the mode of a file grants this user any of the `wanted` access.
    pub fn may(&self, wanted: rustix::fs::Access, file: &rustix::fs::Stat) -> bool {
        let rwx = if file.st_uid == self.uid {
            file.st_mode >> 6
        } else if file.st_gid == self.gid || self.groups.contains(&file.st_gid) {
            file.st_mode >> 3
        } else {
            file.st_mode
        };
        rwx & wanted.bits() != 0
    }

    /// Runs `work` with this user's access to files, in place of ours.
    pub fn with_file_access<T: Fallible>(&self, work: impl FnOnce() -> T) -> T {
        with_file_access_of(self.uid, self.gid, work)
    }
}

impl std::fmt::Display for User {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.uid, self.gid)
    }
}

/// What `read` makes of each line's fields, where it makes anything, up to `most` times.
fn records<T>(path: &str, most: usize, read: impl Fn(&[&[u8]]) -> Option<T>) -> Vec<T> {
    let text = std::fs::read(path).unwrap_or_default();
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines
        .filter(|line| !line.starts_with(b"#"))
        .filter_map(|line| read(&line.split(|&byte| byte == b':').collect::<Vec<_>>()))
        .take(most)
        .collect()
}

/// To the kernel, the largest id means "leave it as it is".
fn id(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits)
        .ok()?
        .parse()
        .ok()
        .filter(|&id| id != u32::MAX)
}

/// The first account that is `wanted`.
pub fn find_user(wanted: impl Fn(&Account) -> bool) -> Option<Account> {
    let accounts = records(PASSWD, 1, |fields| match *fields {
        [name, _, uid, gid, _, home, ..] => Some(Account {
            name: OsStr::from_bytes(name).into(),
            uid: id(uid)?,
            gid: id(gid)?,
            home: OsStr::from_bytes(if home.is_empty() { b"/" } else { home }).into(),
        })
        .filter(&wanted),
        _ => None,
    });
    accounts.into_iter().next()
}

pub fn find_group(name: &OsStr) -> Option<u32> {
    let gids = records(GROUP, 1, |fields| match *fields {
        [group, _, gid, ..] if group == name.as_bytes() => id(gid),
        _ => None,
    });
    gids.first().copied()
}

/// The groups that list this user as a member.
pub fn groups_of(user: &OsStr) -> Vec<u32> {
    let lists = |members: &[u8]| {
        members
            .split(|&byte| byte == b',')
            .any(|member| member == user.as_bytes())
    };
    records(GROUP, usize::MAX, |fields| match *fields {
        [_, _, gid, members] if lists(members) => id(gid),
        _ => None,
    })
}

/// Every number that is a listed uid or gid.
pub fn listed_ids() -> Vec<u32> {
    let column = |path, index: usize| records(path, usize::MAX, |fields| id(fields.get(index)?));
    [column(PASSWD, 2), column(PASSWD, 3), column(GROUP, 2)].concat()
}

/// What `~` means to the caller, as a shell works it out.
pub fn callers_home(environment: &[(&OsStr, &OsStr)]) -> Option<PathBuf> {
    let listed = || {
        let uid = rustix::process::getuid().as_raw();
        Some(find_user(|account| account.uid == uid)?.home)
    };
    let home = environment.iter().find(|(name, _)| *name == "HOME");
    home.filter(|(_, value)| !value.is_empty())
        .map(|(_, value)| value.into())
        .or_else(listed)
}
