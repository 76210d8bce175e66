//! Reads `--session-fd`, and what the session must hold fixed.

use super::source::Sources;
use crate::cli::{Arguments, Id, flags};
use crate::command::Command;
use crate::error::{Context, Error, Quoted};
use crate::session::{Pin, Session};
use crate::sys;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The flags whose path gives a job access to whatever it leads to.
const GRANTING: [Id; 6] = [
    Id::Cwd,
    Id::Root,
    Id::Read,
    Id::Write,
    Id::AllowSocket,
    Id::Launcher,
];
/// Unlike dash, it can list its functions.
const BASH: &str = "/bin/bash";

/// A session's text runs with bash, if the host has it and `--shell` names no other.
pub fn read(arguments: &Arguments, command: &mut Command) -> Result<Option<Session>, Error> {
    let sources = Sources::new(arguments, &[]);
    let Some(fd) = sources.given(Id::SessionFd, |given| {
        let number = given.text().parse().ok().filter(|&number| number > 2);
        let fd = number.and_then(|number| sys::fd::inherited(number).ok());
        fd.ok_or_else(|| given.refuse(format_args!("is not the number of an open fd above 2")))
    })?
    else {
        return Ok(None);
    };
    if let Command::Shell { shell, .. } = command
        && !sources.has(Id::ShellProgram)
        && Path::new(BASH).exists()
    {
        *shell = BASH.into();
    }
    let file = fd.try_clone_to_owned().cannot("use --session-fd")?;
    Session::open(file.into(), command, pins(&sources)).map(Some)
}

/// A job that can write there could rewrite the profile, or put a symlink to `/` in a root's place.
fn pins(sources: &Sources<'_>) -> Vec<Pin> {
    let mut pins = Vec::new();
    for id in GRANTING {
        pins.extend(sources.list(id).into_iter().map(|given| {
            Pin {
                name: format!("{} {:?}", id.flag().name(), given.value),
                value: destination(given.value.as_ref())
                    .into_os_string()
                    .into_vec(),
            }
        }));
    }
    let arguments = sources.arguments;
    if let Some(path) = arguments.profile.as_ref().filter(|name| name.contains('/')) {
        let mut value = Vec::new();
        for flag in flags::all() {
            let entries = arguments.uses(flag.id);
            for entry in entries.filter(|entry| entry.profile_line.is_some()) {
                let given = entry.value.as_deref().map(OsStrExt::as_bytes);
                let length = given.map(<[u8]>::len);
                value.extend(format!("{} {length:?} ", flag.long).into_bytes());
                value.extend(given.unwrap_or_default());
            }
        }
        let name = format!("the profile {}", Quoted(path));
        pins.push(Pin { name, value });
    }
    pins
}

/// Where a path leads. The part of it that does not exist yet stays as it is.
fn destination(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolved = path.ancestors().find_map(|existing| {
        let mut resolved = existing.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(existing).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or(path)
}
