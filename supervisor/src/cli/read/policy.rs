//! Reads what the policy is to enforce.

use super::source::{Given, Sources};
use crate::cli::Id;
use crate::environment::variable;
use crate::error::{Error, Quoted};
use curfew_policy::{Level, Levels, Mode, Policy, RuleLevel};
use std::ffi::OsStr;

pub const MODES: [(&str, Mode); 4] = [
    ("enforce", Mode::Enforce),
    ("strict", Mode::Strict),
    ("warn", Mode::Warn),
    ("off", Mode::Off),
];

/// Where the job works is left to the plan.
pub fn read(sources: &Sources<'_>, caller: &[(&OsStr, &OsStr)]) -> Result<Policy, Error> {
    let home = sources.given(Id::Home, |given| given.absolute_path())?;
    Ok(Policy {
        mode: sources.value(Id::Policy, |given| given.choose(&MODES))?,
        levels: read_levels(sources)?,
        cwd: "/".into(),
        roots: Vec::new(),
        home: home.or_else(|| variable(caller, "HOME").map(Into::into)),
        tmpdir: variable(caller, "TMPDIR").map(Into::into),
        scratch: None,
    })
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
