//! Reads the job's place and what the policy is to enforce there.

use super::source::{Given, Sources};
use crate::cli::Id;
use crate::error::{Error, Quoted, reason};
use curfew_policy::{Mode, Policy};
use std::path::{Path, PathBuf};

pub const MODES: [(&str, Mode); 4] = [
    ("enforce", Mode::Enforce),
    ("strict", Mode::Strict),
    ("warn", Mode::Warn),
    ("off", Mode::Off),
];

/// Also returns the allowed rules as they were given.
pub fn read(sources: &Sources<'_>) -> Result<(Policy, Vec<String>), Error> {
    let (mut allow, mut names) = (Vec::new(), Vec::new());
    for list in sources.flags(Id::Allow).chain(sources.variable(Id::Allow)) {
        for name in list.items() {
            let unknown = |why| {
                list.refuse(format_args!(
                    "is refused, since {} is no rule: {why}",
                    Quoted(&name)
                ))
            };
            allow.push(name.parse().map_err(unknown)?);
            names.push(name);
        }
    }
    // A working directory that has been deleted is still one to run in, but it is no workspace.
    let cwd = sources.given(Id::Cwd, directory)?;
    let cwd = cwd
        .or_else(|| std::env::current_dir().ok())
        .unwrap_or_else(|| "/".into());
    let mut roots = sources
        .flags(Id::Root)
        .map(directory)
        .collect::<Result<Vec<_>, _>>()?;
    if roots.is_empty() && cwd != Path::new("/") {
        roots.push(cwd.clone());
    }
    let mode = sources.value(Id::Policy, |given| given.choose(&MODES))?;
    Ok((
        Policy {
            mode,
            allow,
            cwd,
            roots,
            home: None,
            scratch: None,
        },
        names,
    ))
}

/// An existing path, made absolute, with its symlinks resolved.
pub fn resolve(given: Given<'_>) -> Result<PathBuf, Error> {
    std::fs::canonicalize(given.value)
        .map_err(|cause| given.refuse(format_args!("cannot be used: {}", reason(cause))))
}

fn directory(given: Given<'_>) -> Result<PathBuf, Error> {
    let path = resolve(given)?;
    if path.is_dir() {
        Ok(path)
    } else {
        Err(given.refuse(format_args!("is not a directory")))
    }
}
