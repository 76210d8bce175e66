//! Looks at this machine, as far as the settings make it matter. It changes nothing.

pub mod accounting;
mod patterns;
mod places;
mod redact;
mod system;
mod toolchain;

pub use places::find as places;
pub use toolchain::{interpreter_of, search_path};

use crate::accounts::callers_home;
use crate::command::Command;
use crate::error::Error;
use crate::host::{CallersTerminal, CgroupFolder, Host, Lacks};
use crate::settings::Settings;
use crate::terminal::Terminal;
use crate::track::Cgroup;
use crate::{scratch, sys};
use rustix::fs::{Access, fstat};
use rustix::process::{getegid, geteuid};
use rustix::stdio::stdout;
use rustix::thread::{CapabilitySet, capabilities};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// `caller` is the supervisor's own environment, and `terminal` the one on stdin under `-i`.
pub fn host(
    settings: &Settings,
    command: Option<&Command>,
    caller: &[(&OsStr, &OsStr)],
    terminal: Option<&Terminal>,
) -> Result<Host, Error> {
    let (rules, user) = (&settings.containment, settings.user.as_ref());
    let capabilities = capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    let uid = geteuid().as_raw();

    let fresh = settings
        .fresh
        .as_ref()
        .map(|_| scratch::name_folder(user))
        .transpose()?;
    let home = if rules.confine.is_some() {
        callers_home(caller)
    } else {
        None
    };
    let mut finder = places::Finder::start(rules, fresh, home)?;
    finder.add_system(settings, command);
    let mut places = finder.finish()?;
    if settings.scratch || rules.confine.is_some() || !places.redactions.is_empty() {
        places.scratch = Some(scratch::name_scratch(user));
    }
    if let Some(user) = user.filter(|user| user.is_auto) {
        places.closed_folders = system::closed_folders(&places, user);
    }

    let other_user = user.filter(|user| user.uid != 0 && user.uid != uid);
    Ok(Host {
        landlock: sys::landlock::abi(),
        lacks: Lacks::default(),
        uid,
        gid: getegid().as_raw(),
        capabilities,
        callers_group: sys::process::group_of(None),
        terminal: terminal.map(|it| CallersTerminal {
            is_controlling: it.controlling,
            is_given_at_start: it.given_at_start,
        }),
        stdout_is_closed_terminal: other_user.is_some_and(|user| {
            rustix::termios::isatty(stdout())
                && fstat(stdout()).is_ok_and(|it| !user.may(Access::WRITE_OK, &it))
        }),
        accounting: accounting::probe(settings, capabilities)?,
        cgroup: settings.cgroup.as_deref().map(cgroup_folder),
        places,
    })
}

fn cgroup_folder(folder: &Path) -> CgroupFolder {
    let entrances = folder
        .ancestors()
        .map_while(|it| it.join("cgroup.procs").metadata().ok());
    CgroupFolder {
        mount_point: Cgroup::mount_point(folder).unwrap_or(folder).into(),
        owners: entrances.map(|file| file.uid()).collect(),
    }
}
