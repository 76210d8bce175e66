//! Turns flags and variables into checked settings.

mod containment;
mod environment;
mod limits;
mod policy;
mod source;

pub use containment::{Confine, Containment, User};
pub use limits::AUTO;

use crate::cli::{Arguments, Id};
use crate::error::{Error, Quoted, error};
use crate::limit::{Limits, SPECS};
use crate::sys;
use crate::units::Unit;
use curfew_policy::Policy;
use environment::Environment;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;
use source::Sources;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    Shell(OsString),
    Argv(Vec<OsString>),
}

impl Command {
    pub fn read(arguments: &Arguments) -> Result<Self, Error> {
        match (arguments.last(Id::Shell), arguments.command.first()) {
            (Some(text), None) => Ok(Self::Shell(text.into())),
            (None, Some(_)) => Ok(Self::Argv(arguments.command.clone())),
            (None, None) => Err(error!(
                "no command: give -- COMMAND or -c 'SHELL TEXT'; see --help"
            )),
            (Some(_), Some(extra)) => Err(error!(
                "-c takes one argument, but {} follows: quote the whole text",
                Quoted(extra)
            )),
        }
    }

    pub fn argv(&self) -> Vec<&OsStr> {
        match self {
            Self::Shell(text) => vec!["/bin/sh".as_ref(), "-c".as_ref(), text],
            Self::Argv(words) => words.iter().map(OsString::as_os_str).collect(),
        }
    }

    pub fn for_policy(&self) -> curfew_policy::Command<'_> {
        match self {
            Self::Shell(text) => curfew_policy::Command::Shell(text.as_encoded_bytes()),
            Self::Argv(words) => curfew_policy::Command::Argv(words),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    Null,
    File(PathBuf),
    Inherit,
}

pub struct Settings {
    pub limits: Limits,
    pub grace: Duration,
    pub cancel_grace: Duration,
    pub capture: bool,
    /// Whether the result is written anywhere.
    pub wants_result: bool,
    /// Whether the job runs on past the output limit.
    pub truncate: bool,
    pub environment: Environment,
    pub scratch: bool,
    pub cwd: Option<PathBuf>,
    pub input: Input,
    pub same_group: bool,
    pub die_with_parent: bool,
    pub containment: Containment,
    pub launcher: Option<PathBuf>,
    policy: Policy,
    allowed_rules: Vec<String>,
    callers_home: Option<PathBuf>,
}

impl Settings {
    pub fn read(arguments: &Arguments) -> Result<Self, Error> {
        Self::with_environment(arguments, &sys::process::environment())
    }

    /// The policy alone, so that a bad limit in the environment does not stop a check.
    pub fn read_policy(arguments: &Arguments) -> Result<Policy, Error> {
        arguments.mistake.clone().map_or(Ok(()), Err)?;
        let caller = sys::process::environment();
        let (policy, _) = policy::read(&Sources::new(arguments, &caller))?;
        Ok(Policy {
            home: home(&caller),
            ..policy
        })
    }

    fn with_environment(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<Self, Error> {
        arguments.mistake.clone().map_or(Ok(()), Err)?;
        let sources = Sources::new(arguments, caller);
        let input = match (arguments.last(Id::Stdin), arguments.has(Id::Interactive)) {
            (Some(_), true) => {
                return Err(error!("--stdin and -i both name the job's input: give one"));
            }
            (Some(path), false) => Input::File(path.into()),
            (None, true) => Input::Inherit,
            (None, false) => Input::Null,
        };
        let capture = arguments.has(Id::Json);
        // Counting output takes pipes, and a shell behind pipes is not interactive.
        let on_terminal =
            input == Input::Inherit && !capture && [stdin(), stdout(), stderr()].iter().all(isatty);
        let (policy, allowed_rules) = policy::read(&sources)?;
        let containment = Containment::read(&sources, &policy.roots)?;
        let overflows = [("kill", false), ("truncate", true)];
        Ok(Self {
            limits: limits::read(&sources, on_terminal)?,
            grace: limits::read_grace(&sources, Id::Grace)?,
            cancel_grace: limits::read_grace(&sources, Id::CancelGrace)?,
            capture,
            wants_result: capture || arguments.has(Id::Result) || arguments.has(Id::ResultFd),
            truncate: sources.value(Id::OnOutputLimit, |given| given.choose(&overflows))?,
            environment: Environment::read(&sources, caller)?,
            scratch: arguments.has(Id::Scratch) || containment.confine.is_some(),
            cwd: arguments.has(Id::Cwd).then(|| policy.cwd.clone()),
            input,
            same_group: arguments.has(Id::SameGroup),
            die_with_parent: arguments.has(Id::DieWithParent),
            containment,
            launcher: arguments.last(Id::Launcher).map(Into::into),
            policy,
            allowed_rules,
            callers_home: home(caller),
        })
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.policy.roots
    }

    pub fn policy(&self, scratch: Option<&Path>) -> Policy {
        Policy {
            // A shell with no HOME looks the user up, and finds what is most likely the caller's.
            home: home(&self.environment.variables(scratch)).or_else(|| self.callers_home.clone()),
            scratch: scratch.map(Into::into),
            ..self.policy.clone()
        }
    }

    /// Every limit as a `CURFEW_X=value` line, and each other variable that is not at its default.
    pub fn to_variables(&self) -> String {
        let line = |id: Id, value: &str| format!("{}={value}\n", id.flag().variable());
        let limits = SPECS.iter().map(|spec| match self.limits.get(spec.limit) {
            None => line(Id::Limit(spec.limit), "none"),
            Some(AUTO) => line(Id::Limit(spec.limit), "auto"),
            Some(value) => line(Id::Limit(spec.limit), &spec.unit.exact(value)),
        });
        let grace = |id: Id, grace: Duration| match grace.as_nanos() as u64 {
            value if Unit::Duration.parse(id.flag().default) == Ok(value) => {
                (id, id.flag().default.into())
            }
            value => (id, Unit::Duration.exact(value)),
        };
        let mode = policy::MODES
            .iter()
            .filter(|(_, mode)| *mode == self.policy.mode);
        let others: [(Id, String); 5] = [
            grace(Id::Grace, self.grace),
            grace(Id::CancelGrace, self.cancel_grace),
            (Id::AllowEnv, self.environment.allowed.join(",")),
            (Id::Policy, mode.map(|&(name, _)| name).collect()),
            (Id::Allow, self.allowed_rules.join(",")),
        ];
        let changed = others
            .iter()
            .filter(|(id, value)| value != id.flag().default);
        limits
            .chain(changed.map(|(id, value)| line(*id, value)))
            .collect()
    }
}

fn home(variables: &[(&OsStr, &OsStr)]) -> Option<PathBuf> {
    let (_, value) = variables
        .iter()
        .find(|(name, value)| *name == "HOME" && !value.is_empty())?;
    Some(value.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limit::Limit;
    use crate::units::SECOND;

    fn read(line: &str, variables: &str) -> Result<Settings, Error> {
        let pairs = variables
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        let pairs: Vec<_> = pairs
            .map(|(name, value)| (name.as_ref(), value.as_ref()))
            .collect();
        Settings::with_environment(&Arguments::of(line), &pairs)
    }

    fn limit(line: &str, variables: &str, limit: Limit) -> Option<u64> {
        read(line, variables).unwrap().limits.get(limit)
    }

    #[test]
    fn a_flag_beats_our_variable_which_beats_ksadks() {
        let both = "CURFEW_WALL=2 KSADK_LOCAL_PROCESS_WALL_SECONDS=3";
        for (line, variables, seconds) in [
            ("--wall 9 --wall 1", both, 1),
            ("", both, 2),
            (
                "--no-defaults",
                "CURFEW_WALL= KSADK_LOCAL_PROCESS_WALL_SECONDS=3",
                3,
            ),
            ("", "", 900),
        ] {
            assert_eq!(limit(line, variables, Limit::Wall), Some(seconds * SECOND));
        }
        assert_eq!(limit("--wall NONE", both, Limit::Wall), None);
    }

    #[test]
    fn an_address_space_limit_replaces_the_memory_default() {
        assert_eq!(limit("--address-space 2G", "", Limit::Memory), None);
        assert_eq!(
            limit("--address-space none", "", Limit::Memory),
            Some(1 << 30)
        );
        assert_eq!(
            limit("--address-space 2G --memory 1k", "", Limit::Memory),
            Some(1024)
        );
    }

    #[test]
    fn printed_settings_read_back_the_same() {
        let line = "--cpu 1.25 --output none --grace 0 --allow-env A,B --policy warn --allow shell";
        let printed = read(line, "").unwrap().to_variables();
        assert!(printed.contains("CURFEW_CPU=1.25\n") && printed.contains("CURFEW_GRACE=0\n"));
        assert!(!printed.contains("CANCEL_GRACE"));
        assert_eq!(read("", &printed).unwrap().to_variables(), printed);
    }

    #[test]
    fn the_environment_is_built_in_layers() {
        let variables = |line| {
            let settings = read(line, "TZ=UTC TOKEN=t HOME=/h CURFEW_WALL=1").unwrap();
            let scratch = settings.scratch.then_some(Path::new("/s"));
            let variables = settings.environment.variables(scratch);
            let show = |(name, value): &(&OsStr, &OsStr)| {
                format!("{}={} ", name.display(), value.display())
            };
            variables
                .iter()
                .map(show)
                .collect::<String>()
                .replace("LANG=C.UTF-8 PATH=/bin:/usr/bin", "…")
        };
        assert_eq!(variables(""), "CI=1 … TZ=UTC ");
        assert_eq!(
            variables("--allow-env TOKEN,UNSET --env CI=a=b"),
            "CI=a=b … TOKEN=t TZ=UTC "
        );
        assert_eq!(variables("--inherit-env"), "HOME=/h … TOKEN=t TZ=UTC ");
        assert_eq!(
            variables("--inherit-env --scratch --env TMPDIR=/t"),
            "HOME=/s … TMPDIR=/t TOKEN=t TZ=UTC "
        );
    }
}
