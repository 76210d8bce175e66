//! Reads the flags that choose the job's variables.

use super::source::{Given, Sources, is_ours};
use super::{callers_file, env_file, text_file};
use crate::accounts::User;
use crate::cli::{Arguments, Id};
use crate::environment::{Environment, Variable, variable};
use crate::error::{Error, Quoted, reason};
use crate::secrets;
use crate::units::trim;
use rustix::process::geteuid;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const ALWAYS_PASSED: [&str; 5] = ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"];
const DEFAULTS: [(&str, &str); 3] = [("PATH", "/bin:/usr/bin"), ("LANG", "C.UTF-8"), ("CI", "1")];

/// For a job on a terminal, where the caller has no TERM.
const DEFAULT_TERM: &str = "xterm";

impl Environment {
    pub fn read(
        sources: &Sources<'_>,
        caller: &[(&OsStr, &OsStr)],
        user: Option<&User>,
        has_terminal: bool,
    ) -> Result<Self, Error> {
        let (allowed, if_safe) = (
            names(sources, Id::AllowEnv)?,
            names(sources, Id::AllowSafeEnv)?,
        );
        let inherit = sources.has(Id::InheritEnv);
        let ci_is_callers = inherit || if_safe.contains(&"CI");
        let defaults = DEFAULTS.iter().filter(|(name, _)| {
            !(sources.has(Id::NoEnvDefaults) || ci_is_callers && *name == "CI")
        });
        let mut passed: Vec<Variable> = defaults
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut withheld = Vec::new();
        // Backwards, since of a name that stands twice `getenv` finds the first.
        for &(name, value) in caller.iter().rev() {
            if inherit && !is_ours(name)
                || is_listed(&ALWAYS_PASSED, name)
                || is_listed(&allowed, name)
            {
                passed.push((name.into(), value.into()));
            } else if is_listed(&if_safe, name) {
                let safe = OsString::from_vec(secrets::remove(value.as_bytes()));
                if safe != value {
                    withheld.push(name.display().to_string());
                }
                passed.push((name.into(), safe));
            }
        }

        if has_terminal {
            let kind = variable(caller, "TERM").unwrap_or(DEFAULT_TERM.as_ref());
            passed.push(("TERM".into(), kind.into()));
            // A pager would wait for a key that nobody can press.
            if !sources.has(Id::Interactive) {
                passed.push(("PAGER".into(), "cat".into()));
            }
        }

        let account = user.and_then(|user| user.account.as_ref());
        if let Some(account) = account {
            if passed.iter().any(|(name, _)| name == "LOGNAME") {
                passed.push(("LOGNAME".into(), account.name.clone()));
            }
            passed.push(("USER".into(), account.name.clone()));
            passed.push(("HOME".into(), account.home.clone().into()));
        }
        // A typed flag that chooses the HOME beats a profile's --home.
        let has_own_home = |user: &User| user.account.is_some() || user.uid != geteuid().as_raw();
        let chosen_otherwise = sources.is_typed(Id::Scratch)
            || sources.is_typed(Id::User) && user.is_some_and(has_own_home);
        let home = sources.given(Id::Home, |given| given.absolute_path())?;
        let home = home.filter(|_| sources.is_typed(Id::Home) || !chosen_otherwise);
        let mut set = Vec::from_iter(home.map(|home| ("HOME".into(), home.into())));
        set.extend(assignments(sources, caller)?);
        Ok(Self {
            allowed: allowed.into_iter().map(Into::into).collect(),
            withheld,
            passed,
            set,
        })
    }
}

/// The variables of `--env-file` and `--env`. Within one source, `--env` wins wherever it stands.
fn assignments(sources: &Sources<'_>, caller: &[(&OsStr, &OsStr)]) -> Result<Vec<Variable>, Error> {
    let mut found = Vec::new();
    for file in sources.list(Id::EnvFile) {
        let variables = read_file(file, sources.arguments, caller)?;
        found.extend(variables.into_iter().map(|it| (file.strength(), it)));
    }
    for given in sources.list(Id::Env) {
        found.push((given.strength(), assignment(given)?));
    }
    found.sort_by_key(|&(strength, _)| strength);
    Ok(found.into_iter().map(|(_, variable)| variable).collect())
}

fn read_file(
    file: Given<'_>,
    arguments: &Arguments,
    caller: &[(&OsStr, &OsStr)],
) -> Result<Vec<Variable>, Error> {
    let fd = text_file::fd_named_by(file.value);
    if fd.is_some() && fd == arguments.last(Id::Script).and_then(text_file::fd_named_by) {
        return Err(file.refuse(format_args!(
            "is the input of --script too: give each its own"
        )));
    }
    if fd.is_none() && file.is_from_profile() && !Path::new(file.value).exists() {
        return Ok(Vec::new());
    }
    let unusable = |why: String| file.refuse(format_args!("cannot be used: {why}"));
    let named = callers_file(arguments, Id::EnvFile, file.value)?;
    let bytes = text_file::read(&named).map_err(|cause| unusable(reason(cause)))?;
    let entries = env_file::parse(&bytes).map_err(|why| unusable(why.to_string()))?;
    let with_value = |(name, value): env_file::Entry| {
        let callers = || caller.iter().find(|(known, _)| *known == name);
        let value = value.or_else(|| Some(callers()?.1.into()))?;
        Some((name, value))
    };
    Ok(entries.into_iter().filter_map(with_value).collect())
}

fn names<'a>(sources: &Sources<'a>, id: Id) -> Result<Vec<&'a str>, Error> {
    let mut names = Vec::new();
    for list in sources.list(id) {
        // A list that is not UTF-8 is refused for its replacement character.
        let text = list.value.to_str().unwrap_or("\u{fffd}");
        for name in text.split(',').map(trim).filter(|name| !name.is_empty()) {
            let prefix = name
                .strip_suffix('*')
                .filter(|it| id == Id::AllowSafeEnv && !it.is_empty());
            check_name(list, prefix.unwrap_or(name))?;
            names.push(name);
        }
    }
    Ok(names)
}

/// Whether `name` is in the list, or has the prefix of a `PREFIX*` there and no secret's name.
fn is_listed(list: &[&str], name: &OsStr) -> bool {
    list.iter().any(|entry| match entry.strip_suffix('*') {
        Some(prefix) => {
            let rest = name.as_bytes().strip_prefix(prefix.as_bytes());
            rest.is_some_and(|rest| !secrets::may_name_secret(rest)) && !is_ours(name)
        }
        None => name == *entry,
    })
}

fn check_name(list: Given<'_>, name: &str) -> Result<(), Error> {
    let identifier = !name.starts_with(|char: char| char.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let why = if !identifier {
        "is no variable name: give names of letters, digits and _, with commas between them"
    } else if is_ours(name.as_ref()) {
        "is one of the supervisor's own settings, which a job never inherits"
    } else {
        return Ok(());
    };
    Err(list.refuse(format_args!("is refused, since {} {why}", Quoted(name))))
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
