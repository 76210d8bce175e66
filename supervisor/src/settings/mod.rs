//! Turns flags, variables and a profile into a checked [`JobSpec`].

pub mod command;
mod env_file;
mod environment;
mod fresh;
mod limits;
mod planted;
mod policy;
mod signals;
mod source;
mod text_file;
mod user;

pub use crate::policy::PolicySettings;
pub use planted::refuse_planted_link;
pub use source::{Given, Sources, variable};

use crate::cli::{Arguments, Id};
use crate::environment::Environment;
use crate::error::{Error, error};
use crate::limit::SPECS;
use crate::output::Overflow;
use crate::spec::{Input, JobSpec, PassedFds};
use crate::units::Unit;
use crate::{contain, sys};
use rustix::process::Pid;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;
use std::ffi::OsStr;
use std::time::Duration;

/// `caller` is the supervisor's own environment.
pub fn read(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<JobSpec, Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    let sources = Sources::new(arguments, caller);
    // Inputs are often symlinks of the caller's own, so --stdin is held to this only on request.
    let opened_by_us = [Id::Tee, Id::Script, Id::EnvFile]
        .into_iter()
        .chain(sources.has(Id::NoSharing).then_some(Id::Stdin));
    for id in opened_by_us {
        refuse_planted_link(arguments, id)?;
    }
    let input = read_input(&sources)?;
    let capture = sources.has(Id::Json);
    let pty = sources.has(Id::Pty);
    if pty && sources.has(Id::SameGroup) {
        return Err(error!(
            "--pty puts the job in a new session, so it can't stay in the caller's group: give --pty or --same-group"
        ));
    }
    // Counting output takes pipes, and a shell behind pipes is not interactive.
    let on_terminal =
        input == Input::Inherit && !capture && [stdin(), stdout(), stderr()].iter().all(isatty);
    let user = user::read(&sources, fresh::is_wanted(&sources))?;
    let fresh = fresh::read(&sources, caller, user.as_ref())?;
    let overflows = [
        ("kill", Overflow::Kill),
        ("truncate", Overflow::Truncate),
        ("stdout", Overflow::KillForStdout),
    ];
    let mut policy = PolicySettings::read(&sources, caller)?;
    if let Some(fresh) = &fresh {
        if !sources.has(Id::Root) {
            policy.base.roots.clear();
        }
        policy.base.roots.insert(0, fresh.path.clone());
        policy.base.cwd = fresh.path.clone();
    }
    // Claimed now, so that --pass-fd can refuse the same number by name.
    let tee_fd = arguments.last(Id::Tee).map(AsRef::as_ref);
    let _ = tee_fd.and_then(sys::fd::number_in).map(sys::fd::inherited);
    let mut spec = JobSpec {
        limits: limits::read(&sources, on_terminal)?,
        grace: limits::read_grace(&sources)?,
        cancel_grace: limits::read_cancel_grace(&sources)?,
        linger: limits::read_linger(&sources)?,
        signals: signals::read(&sources)?,
        capture,
        wants_result: capture || sources.has(Id::Result) || sources.has(Id::ResultFd),
        overflow: sources.value(Id::OnOutputLimit, |given| given.choose(&overflows))?,
        merge: pty || sources.has(Id::Merge),
        pty,
        pipes: sources.has(Id::Pipes),
        plain: sources.has(Id::Plain),
        tee: sources.has(Id::Tee),
        tee_limit: limits::read_tee_limit(&sources)?,
        environment: Environment::read(&sources, caller, user.as_ref())?,
        scratch: sources.has(Id::Scratch) || user.as_ref().is_some_and(|user| user.is_auto),
        cwd: (sources.has(Id::Cwd) || fresh.is_some()).then(|| policy.base.cwd.clone()),
        fresh,
        // Only --confine has a use for a profile's.
        writable: read_writable(
            sources
                .list(Id::Write)
                .into_iter()
                .filter(|given| sources.has(Id::Confine) || !given.is_from_profile()),
        )?,
        writable_by_name: read_writable(
            sources
                .list(Id::Write)
                .into_iter()
                .filter(|given| !given.is_from_profile()),
        )?,
        input,
        passed_fds: read_passed_fds(&sources)?,
        core_dumps: sources.has(Id::CoreDumps),
        same_group: sources.has(Id::SameGroup),
        die_with_parent: sources.has(Id::DieWithParent) || sources.has(Id::Parent),
        parent: sources.given(Id::Parent, parse_pid)?,
        user,
        cgroup: sources
            .given(Id::Cgroup, |given| {
                (!given.is("none")).then(|| given.path()).transpose()
            })?
            .flatten(),
        shield: !sources.has(Id::NoShield),
        access: contain::Access::default(),
        mechanisms: Vec::new(),
        launcher: arguments.last(Id::Launcher).map(Into::into),
        policy,
    };
    spec.access = contain::Access::read(&sources, &mut spec)?;
    spec.mechanisms = contain::read(&sources, &spec)?;
    spec.scratch |= spec
        .mechanisms
        .iter()
        .any(|mechanism| mechanism.needs_scratch());
    Ok(spec)
}

fn parse_pid(given: Given<'_>) -> Result<Pid, Error> {
    let number = Unit::Count
        .parse(&given.text())
        .ok()
        .and_then(|number| number.try_into().ok());
    number
        .and_then(Pid::from_raw)
        .ok_or_else(|| given.refuse(format_args!("is not a process id")))
}

fn read_input(sources: &Sources<'_>) -> Result<Input, Error> {
    let typed = [Id::Stdin, Id::Interactive].map(|id| sources.is_typed(id));
    match (
        sources.arguments.last(Id::Stdin),
        sources.has(Id::Interactive),
        typed,
    ) {
        (_, _, [true, true]) => Err(error!("--stdin and -i both name the job's input: give one")),
        (None, true, _) | (_, _, [false, true]) => Ok(Input::Inherit),
        (Some(path), ..) => Ok(Input::File(path.into())),
        (None, false, _) => Ok(Input::Null),
    }
}

/// A path that ends in `/` is a folder to be made if it is missing.
fn read_writable<'a>(
    list: impl IntoIterator<Item = Given<'a>>,
) -> Result<Vec<std::path::PathBuf>, Error> {
    let mut paths = Vec::new();
    for given in list {
        let to_be_made = given.value.as_encoded_bytes().ends_with(b"/")
            && !std::path::Path::new(given.value).exists();
        paths.extend(if to_be_made {
            Some(given.absolute_path()?)
        } else {
            given.path_if_present()?
        });
    }
    Ok(paths)
}

fn read_passed_fds(sources: &Sources<'_>) -> Result<PassedFds, Error> {
    let (mut fds, mut all) = (Vec::new(), false);
    for given in sources.list(Id::PassFd) {
        for item in given.items() {
            match Unit::Count
                .parse(&item)
                .ok()
                .and_then(|fd| fd.try_into().ok())
            {
                _ if item.eq_ignore_ascii_case("all") => all = true,
                Some(0..=2) => {
                    return Err(given.refuse(format_args!(
                        "is a standard stream: give 3 or higher, or -i for stdin"
                    )));
                }
                Some(fd) if sys::fd::is_inherited(fd) => fds.push(fd),
                _ => {
                    return Err(given.refuse(format_args!(
                        "is not all, or the number of an open fd that no other flag uses"
                    )));
                }
            }
        }
    }
    Ok(if all {
        PassedFds::All
    } else {
        PassedFds::Only(fds)
    })
}

/// Every limit as a `CURFEW_X=value` line, and each other variable that is not at its default.
pub fn to_variables(spec: &JobSpec, profile: Option<&str>) -> String {
    let line = |id: Id, value: &str| format!("{}={value}\n", id.flag().variable());
    let limits = SPECS
        .iter()
        .map(|row| line(Id::Limit(row.limit), &row.spell(spec.limits.get(row.limit))));
    let grace = |id: Id, grace: Option<Duration>| match grace.map(|grace| grace.as_nanos() as u64) {
        None => (id, "none".into()),
        Some(value)
            if Unit::Duration.parse(id.flag().default) == Ok(value) && profile.is_none() =>
        {
            (id, id.flag().default.into())
        }
        Some(value) => (id, Unit::Duration.exact(value)),
    };
    let others: [(Id, String); _] = [
        grace(Id::Grace, Some(spec.grace)),
        grace(Id::CancelGrace, spec.cancel_grace),
        (Id::AllowEnv, spec.environment.allowed.join(",")),
        (Id::Policy, spec.policy.mode_name().into()),
        (Id::Rule, spec.policy.rule_levels()),
        (Id::Profile, profile.unwrap_or_default().into()),
    ];
    // Beside a profile, even a default may be overriding something.
    let changed = others
        .iter()
        .filter(|(id, value)| value != id.flag().default || profile.is_some() && !value.is_empty());
    limits
        .chain(changed.map(|(id, value)| line(*id, value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limit::Limit;
    use crate::units::SECOND;
    use std::path::Path;

    fn read(line: &str, variables: &str) -> Result<JobSpec, Error> {
        let pairs = variables
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        let pairs: Vec<_> = pairs
            .map(|(name, value)| (name.as_ref(), value.as_ref()))
            .collect();
        super::read(&Arguments::with_environment(line, &pairs), &pairs)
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
        let printed = to_variables(&read(line, "").unwrap(), None);
        assert!(printed.contains("CURFEW_CPU=1.25\n") && printed.contains("CURFEW_GRACE=0\n"));
        assert!(!printed.contains("CANCEL_GRACE"));
        assert_eq!(to_variables(&read("", &printed).unwrap(), None), printed);
    }

    #[test]
    fn the_environment_is_built_in_layers() {
        let variables = |line| {
            let settings = read(line, "TZ=UTC TOKEN=t HOME=/h CURFEW_WALL=1").unwrap();
            let scratch = settings.scratch.then_some(Path::new("/s"));
            let variables = settings.environment.variables(scratch, &[]);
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
