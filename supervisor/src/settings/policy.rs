//! Reads where the job works, and what the policy is to enforce there.

use super::source::{Given, Sources, variable};
use crate::cli::{Arguments, Id};
use crate::contain::landlock::ABI_SIGNALS;
use crate::error::{Error, Quoted};
use crate::policy::{MODES, PolicySettings};
use crate::sys;
use curfew_policy::{Level, Levels, Policy, RuleLevel};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

impl PolicySettings {
    /// For `check`, which a bad limit in the environment does not stop.
    pub fn read_alone(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<Self, Error> {
        arguments.mistake.clone().map_or(Ok(()), Err)?;
        Self::read(&Sources::new(arguments, caller), caller)
    }

    pub fn read(sources: &Sources<'_>, caller: &[(&OsStr, &OsStr)]) -> Result<Self, Error> {
        let mut levels = read_levels(sources)?;
        levels.shielded = levels.depend_on_shield()
            && !sources.has(Id::NoShield)
            && sys::landlock::abi().is_ok_and(|abi| abi >= ABI_SIGNALS);
        // A working directory that has been deleted is still one to run in, but it is no workspace.
        let cwd = sources.given(Id::Cwd, |given| directory(given, given.path()?))?;
        let cwd = cwd
            .or_else(|| std::env::current_dir().ok())
            .unwrap_or_else(|| "/".into());
        let mut roots = Vec::new();
        for given in sources.list(Id::Root) {
            roots.extend(
                given
                    .path_if_present()?
                    .map(|path| directory(given, path))
                    .transpose()?,
            );
        }
        if !sources.has(Id::Root) && cwd != Path::new("/") {
            roots.push(cwd.clone());
        }
        let home = sources.given(Id::Home, |given| given.absolute_path())?;
        let base = Policy {
            mode: sources.value(Id::Policy, |given| given.choose(&MODES))?,
            levels,
            cwd,
            roots,
            home: home.or_else(|| variable(caller, "HOME").map(Into::into)),
            tmpdir: variable(caller, "TMPDIR").map(Into::into),
            scratch: None,
        };
        Ok(Self { base })
    }
}

/// `--allow RULE` is `--rule RULE=off`, placed after every `--rule` of its own source.
fn read_levels(sources: &Sources<'_>) -> Result<Levels, Error> {
    let off = |rules: &str| {
        let (rules, level) = (rules.parse()?, Level::Off);
        Ok(RuleLevel { rules, level })
    };
    let mut settings = read_items(sources.list(Id::Rule), str::parse, "sets no rule")?;
    settings.extend(read_items(sources.list(Id::Allow), off, "is no rule")?);
    settings.sort_by_key(|(given, _)| given.strength());
    Ok(Levels {
        is_from_profile: settings.iter().any(|(given, _)| given.is_from_profile()),
        settings: settings.into_iter().map(|(_, setting)| setting).collect(),
        shielded: false,
    })
}

/// The comma-separated items of the `lists`, each with its list.
fn read_items<'a>(
    lists: Vec<Given<'a>>,
    parse: impl Fn(&str) -> Result<RuleLevel, String>,
    fault: &str,
) -> Result<Vec<(Given<'a>, RuleLevel)>, Error> {
    let mut items = Vec::new();
    for list in lists {
        for item in list.items() {
            let refuse = |why| {
                list.refuse(format_args!(
                    "is refused, since {} {fault}: {why}",
                    Quoted(&item)
                ))
            };
            items.push((list, parse(&item).map_err(refuse)?));
        }
    }
    Ok(items)
}

fn directory(given: Given<'_>, path: PathBuf) -> Result<PathBuf, Error> {
    if path.is_dir() {
        Ok(path)
    } else {
        Err(given.refuse(format_args!("is not a directory")))
    }
}
