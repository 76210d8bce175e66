//! Turns the plan's Landlock ruleset into the kernel's, which the launcher enforces.

use crate::error::{Context, Error, Quoted};
use crate::log::BestEffort;
use crate::output::file_type;
use crate::paths::{open_resolved, visit_entries};
use crate::plan::landlock::{OF_A_FILE, READ, Ruleset, WRITE_FILE};
use crate::sys::landlock::{create, grant};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{FileType, Mode, OFlags, fcntl_getfl, openat};
use rustix::io::{Errno, Result};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;

/// A path from some folder, and the rights that it is not to get.
type Withheld<'a> = (&'a [u8], u32);

/// `open_files` are fds with the rights that their files are to get.
pub fn build(
    ruleset: &Ruleset,
    open_files: &[(BorrowedFd<'_>, u32)],
) -> std::result::Result<OwnedFd, Error> {
    let made = create(ruleset.handled, ruleset.denied_tcp, ruleset.scopes)
        .cannot("make a Landlock ruleset")?;
    for rule in &ruleset.grants {
        let start = rule.path.as_os_str().len();
        let withheld: Vec<_> = rule
            .withheld
            .iter()
            .map(|(path, rights)| (&path.as_os_str().as_bytes()[start..], *rights))
            .collect();
        match open_resolved(&rule.path, OFlags::PATH)
            .and_then(|place| grant_around(&made, place.as_fd(), rule.rights, &withheld))
        {
            Err(Errno::NOENT) => {}
            // One device may be a link to another, as /dev/ptmx is in a container.
            Err(Errno::LOOP) if rule.path.starts_with("/dev") => {}
            other => other.cannot(format_args!("open {} to the job", Quoted(&rule.path)))?,
        }
    }
    for &(file, rights) in open_files {
        // This fails for a pipe or a memfd, which Landlock does not guard anyway.
        grant_file_or_folder(&made, file, rights & ruleset.handled)
            .or_log("let the job open an fd again");
    }
    Ok(made)
}

/// Scripts open their fds again, as /dev/stdout or /dev/fd/N. Each may be opened as it is open.
pub fn rights_of_open_file(fd: BorrowedFd<'_>) -> Option<u32> {
    match fcntl_getfl(fd).ok()? & (OFlags::RWMODE | OFlags::PATH) {
        _ if matches!(file_type(fd), FileType::Directory | FileType::Socket) => None,
        OFlags::RDONLY => Some(READ),
        OFlags::WRONLY => Some(WRITE_FILE),
        OFlags::RDWR => Some(READ | WRITE_FILE),
        _ => None,
    }
}

/// Grants `rights` to all that is at or beneath `place` and not withheld.
fn grant_around(
    ruleset: &OwnedFd,
    place: BorrowedFd<'_>,
    rights: u32,
    withheld: &[Withheld<'_>],
) -> Result<()> {
    let split = withheld
        .iter()
        .fold(0, |all, (_, denied)| all | denied & rights);
    if rights & !split != 0 {
        grant_file_or_folder(ruleset, place, rights & !split)?;
    }
    if split == 0 {
        return Ok(());
    }
    let mut by_entry = BTreeMap::<&[u8], Vec<Withheld<'_>>>::new();
    for &(path, denied) in withheld {
        let path = path.strip_prefix(b"/").unwrap_or(path);
        let (name, rest) = path.split_at(path.iter().take_while(|&&byte| byte != b'/').count());
        by_entry.entry(name).or_default().push((rest, denied));
    }
    // An entry that takes no rule stays closed.
    let grant_entry = |name: &[u8], rights: u32, inner: &[Withheld<'_>]| {
        let entry = openat(
            place,
            name,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        );
        entry
            .and_then(|entry| grant_around(ruleset, entry.as_fd(), rights, inner))
            .or_log("grant a folder's entry");
    };
    for (name, inner) in &mut by_entry {
        let whole = inner.extract_if(.., |(rest, _)| rest.is_empty());
        let rights = whole.fold(split, |rights, (_, denied)| rights & !denied);
        if rights != 0 {
            grant_entry(name, rights, inner);
        }
    }
    let Ok(folder) = openat(
        place,
        c".",
        OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    ) else {
        return Ok(());
    };
    visit_entries(folder.as_fd(), &mut |name, kind| {
        match kind {
            // A rule on a symlink grants nothing.
            FileType::Symlink => {}
            _ if by_entry.contains_key(name.to_bytes()) => {}
            FileType::Directory | FileType::Unknown => grant_entry(name.to_bytes(), split, &[]),
            _ => grant_entry(name.to_bytes(), split & OF_A_FILE, &[]),
        }
        ControlFlow::Continue(())
    });
    Ok(())
}

fn grant_file_or_folder(ruleset: &OwnedFd, place: BorrowedFd<'_>, rights: u32) -> Result<()> {
    match grant(ruleset, place, rights) {
        Err(Errno::INVAL) if rights & OF_A_FILE == 0 => Ok(()),
        Err(Errno::INVAL) => grant(ruleset, place, rights & OF_A_FILE),
        other => other,
    }
}
