//! Reads the flags that choose the job's variables.

use super::source::{Given, Sources, is_ours, variable};
use super::{env_file, text_file};
use crate::cli::Id;
use crate::environment::{Environment, Variable};
use crate::error::{Error, Quoted, reason};
use crate::spec::User;
use crate::units::trim;
use rustix::process::geteuid;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const ALWAYS_PASSED: [&str; 5] = ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT"];
const DEFAULTS: [(&str, &str); 3] = [("PATH", "/bin:/usr/bin"), ("LANG", "C.UTF-8"), ("CI", "1")];

/// For `--pty`, where the caller has no TERM.
const DEFAULT_TERM: &str = "xterm";

impl Environment {
    pub fn read(
        sources: &Sources<'_>,
        caller: &[(&OsStr, &OsStr)],
        user: Option<&User>,
    ) -> Result<Self, Error> {
        let (allowed, if_safe) = (
            names(sources, Id::AllowEnv)?,
            names(sources, Id::AllowSafeEnv)?,
        );
        let inherit = sources.has(Id::InheritEnv);
        let defaults = DEFAULTS
            .iter()
            .filter(|(name, _)| !(sources.has(Id::NoEnvDefaults) || inherit && *name == "CI"));
        let mut passed: Vec<Variable> = defaults
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut withheld = Vec::new();
        // Backwards, since of a name that stands twice `getenv` finds the first.
        for &(name, value) in caller.iter().rev() {
            let is_in = |list: &[&str]| list.iter().any(|known| name == *known);
            let wanted = ALWAYS_PASSED.iter().any(|known| name == *known)
                || inherit && !is_ours(name)
                || is_in(&allowed);
            let is_conditional = !wanted && is_in(&if_safe);
            if wanted || is_conditional && !has_url_credentials(value) {
                passed.push((name.into(), value.into()));
            } else if is_conditional {
                withheld.push(name.display().to_string());
            }
        }

        if sources.has(Id::Pty) {
            let kind = variable(caller, "TERM").unwrap_or(DEFAULT_TERM.as_ref());
            passed.push(("TERM".into(), kind.into()));
            // A pager would wait for a key that nobody can press.
            passed.extend((!sources.has(Id::Interactive)).then(|| ("PAGER".into(), "cat".into())));
        }

        let account = user.and_then(|user| user.account.as_ref());
        if let Some(account) = account {
            let has_logname = passed.iter().any(|(name, _)| name == "LOGNAME");
            passed.extend(has_logname.then(|| ("LOGNAME".into(), account.name.clone())));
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
        let variables = read_file(file, sources.arguments.last(Id::Script), caller)?;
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
    script: Option<&OsStr>,
    caller: &[(&OsStr, &OsStr)],
) -> Result<Vec<Variable>, Error> {
    let fd = text_file::fd_named_by(file.value);
    if fd.is_some() && fd == script.and_then(text_file::fd_named_by) {
        return Err(file.refuse(format_args!(
            "is the input of --script too: give each its own"
        )));
    }
    if fd.is_none() && file.path_if_present()?.is_none() {
        return Ok(Vec::new());
    }
    let unusable = |why: String| file.refuse(format_args!("cannot be used: {why}"));
    let bytes = text_file::read(file.value).map_err(|cause| unusable(reason(cause)))?;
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
            names.push(check_name(list, name)?);
        }
    }
    Ok(names)
}

/// As in `https://token@host/`, or `user:password@proxy:3128` with no scheme.
fn has_url_credentials(value: &OsStr) -> bool {
    fn user_info(url: &str) -> Option<&str> {
        Some(url.split(['/', ' ']).next()?.rsplit_once('@')?.0)
    }
    let text = value.to_string_lossy();
    text.split("://")
        .skip(1)
        .any(|url| user_info(url).is_some())
        || user_info(&text).is_some_and(|user| user.contains(':'))
}

fn check_name<'a>(list: Given<'_>, name: &'a str) -> Result<&'a str, Error> {
    let identifier = !name.starts_with(|char: char| char.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let why = if !identifier {
        "is no variable name: give names of letters, digits and _, with commas between them"
    } else if is_ours(name.as_ref()) {
        "is one of the supervisor's own settings, which a job never inherits"
    } else {
        return Ok(name);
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_urls_user_counts_as_credentials() {
        let has = |text: &str| super::has_url_credentials(text.as_ref());
        for text in [
            "https://t@h/",
            "me:pw@proxy:3128",
            "https://a/,https://me:pw@b/",
        ] {
            assert!(has(text), "{text}");
        }
        for text in [
            "me@corp.test",
            "--require @scope/x",
            "https://h/@scope",
            "/opt/python@3:/x",
        ] {
            assert!(!has(text), "{text}");
        }
    }
}
