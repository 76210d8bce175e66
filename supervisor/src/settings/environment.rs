//! The job's environment.

use super::source::{Given, Sources, is_ours};
use crate::cli::Id;
use crate::error::{Error, Quoted};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const ALWAYS_PASSED: [&str; 5] = ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"];

pub struct Environment {
    /// The names that the user let through.
    pub allowed: Vec<String>,
    /// Of two entries with one name, the later wins.
    passed: Vec<(OsString, OsString)>,
    set: Vec<(OsString, OsString)>,
}

impl Environment {
    pub fn read(sources: &Sources<'_>, caller: &[(&OsStr, &OsStr)]) -> Result<Self, Error> {
        let lists = sources.flags(Id::AllowEnv);
        let lists = lists
            .chain(sources.variable(Id::AllowEnv))
            .chain(sources.ksadk("ENV_ALLOWLIST"));
        let mut allowed = Vec::new();
        for list in lists {
            for name in list.items() {
                allowed.push(check_name(list, name)?);
            }
        }

        let inherit = sources.arguments.has(Id::InheritEnv);
        let wanted = |name: &OsStr| {
            ALWAYS_PASSED.iter().any(|known| name == *known)
                || allowed.iter().any(|known| name == known.as_str())
                || inherit && !is_ours(name)
        };
        let defaults = [("PATH", "/bin:/usr/bin"), ("LANG", "C.UTF-8"), ("CI", "1")];
        let defaults = defaults
            .iter()
            .filter(|(name, _)| !(inherit && *name == "CI"));
        let mut passed: Vec<_> = defaults
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        // Backwards, since of a name that stands twice `getenv` finds the first.
        let from_caller = caller.iter().rev().filter(|(name, _)| wanted(name));
        passed.extend(from_caller.map(|(name, value)| (name.into(), value.into())));

        let set = sources
            .flags(Id::Env)
            .map(assignment)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            allowed,
            passed,
            set,
        })
    }

    /// Each variable once, sorted by name.
    pub fn variables<'a>(&'a self, scratch: Option<&'a Path>) -> Vec<(&'a OsStr, &'a OsStr)> {
        let borrow =
            |(name, value): &'a (OsString, OsString)| (name.as_os_str(), value.as_os_str());
        let scratch =
            scratch.map(|path| ["HOME", "TMPDIR"].map(|name| (name.as_ref(), path.as_ref())));
        let layers = self
            .passed
            .iter()
            .map(borrow)
            .chain(scratch.into_iter().flatten());
        let mut variables: Vec<(&OsStr, &OsStr)> = Vec::new();
        for entry in layers.chain(self.set.iter().map(borrow)) {
            match variables.binary_search_by_key(&entry.0, |&(name, _)| name) {
                Ok(place) => variables[place] = entry,
                Err(place) => variables.insert(place, entry),
            }
        }
        variables
    }
}

fn check_name(list: Given<'_>, name: String) -> Result<String, Error> {
    let identifier = !name.starts_with(|char: char| char.is_ascii_digit())
        && name
            .chars()
            .all(|char| char.is_ascii_alphanumeric() || char == '_');
    let why = if !identifier {
        "is no variable name: give names of letters, digits and _, with commas between them"
    } else if is_ours(name.as_ref()) {
        "is one of the supervisor's own settings, which a job never inherits"
    } else {
        return Ok(name);
    };
    Err(list.refuse(format_args!("is refused, since {} {why}", Quoted(&name))))
}

fn assignment(given: Given<'_>) -> Result<(OsString, OsString), Error> {
    let mut parts = given.value.as_bytes().splitn(2, |&byte| byte == b'=');
    match (parts.next().map(<[u8]>::trim_ascii), parts.next()) {
        (Some(name @ [_, ..]), Some(value)) => Ok((
            OsStr::from_bytes(name).into(),
            OsStr::from_bytes(value).into(),
        )),
        _ => Err(given.refuse(format_args!(
            "is not NAME=VALUE; to pass a variable on, use --allow-env"
        ))),
    }
}
