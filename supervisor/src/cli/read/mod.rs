//! Turns flags, variables and a profile into checked [`Settings`]. Where a value came from ends here.

mod callers_file;
pub mod command;
mod containment;
mod env_file;
mod environment;
mod fresh;
mod limits;
mod memory_share;
mod policy;
pub mod session;
mod signals;
mod source;
mod spare_uid;
mod text_file;
mod user;
mod variables;

pub use callers_file::callers_file;
pub use variables::to_variables;

use crate::cli::{Arguments, Id};
use crate::environment::Environment;
use crate::error::{Error, invalid};
use crate::limit::Limit;
use crate::log::BestEffort;
use crate::paths::CallersFile;
use crate::settings::{Containment, Input, Overflow, Parent, PassedFds, Settings};
use crate::sys;
use crate::units::Unit;
use curfew_policy::Policy;
use rustix::process::Pid;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;
use source::{Given, Sources};
use std::ffi::OsStr;

const OVERFLOWS: [(&str, Overflow); 3] = [
    ("kill", Overflow::Kill),
    ("truncate", Overflow::Truncate),
    ("stdout", Overflow::KillForStdout),
];

/// `caller` is the supervisor's own environment.
pub fn settings(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<Settings, Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    let sources = Sources::new(arguments, caller);
    let input = read_input(&sources)?;
    let (capture, pty) = (sources.has(Id::Json), sources.has(Id::Pty));
    if pty && sources.has(Id::SameGroup) {
        return Err(invalid!(
            "--pty puts the job in a new session, so it can't stay in the caller's group: give --pty or --same-group"
        ));
    }
    // Counting output takes pipes, and a shell behind pipes is not interactive.
    let on_terminal =
        input == Input::Inherit && !capture && [stdin(), stdout(), stderr()].iter().all(isatty);
    let overflow = sources.value(Id::OnOutputLimit, |given| given.choose(&OVERFLOWS))?;
    let mut limits = limits::read(&sources, on_terminal)?;
    // What a profile does to shorten the output would wreck a person's screen.
    let cap = sources.list(Id::Limit(Limit::Output)).pop();
    if on_terminal && overflow == Overflow::Truncate && cap.is_some_and(|it| it.is_from_profile()) {
        limits.set(Limit::Output, None);
    }
    let user = user::read(&sources, fresh::is_wanted(&sources))?;
    let fresh = fresh::read(&sources, caller)?;
    // Claimed now, so that --pass-fd can refuse the same number by name.
    let tee_fd = arguments
        .last(Id::Tee)
        .and_then(|path| sys::fd::number_in(path.as_ref()));
    tee_fd
        .map(sys::fd::inherited)
        .transpose()
        .or_log("claim the fd of --tee");
    let read_cgroup = |given: Given<'_>| {
        if given.is("none") {
            Ok(None)
        } else {
            given.path().map(Some)
        }
    };
    Ok(Settings {
        limits,
        grace: limits::read_grace(&sources)?,
        cancel_grace: limits::read_cancel_grace(&sources)?,
        linger: limits::read_linger(&sources)?,
        signals: signals::read(&sources)?,
        capture,
        wants_result: capture || sources.has(Id::Result),
        overflow,
        merge: pty || sources.has(Id::Merge),
        pty,
        pipes: sources.has(Id::Pipes),
        plain: sources.has(Id::Plain) && (!on_terminal || sources.is_typed(Id::Plain)),
        tee: sources.has(Id::Tee),
        tee_limit: limits::read_tee_limit(&sources)?,
        environment: Environment::read(&sources, caller, user.as_ref(), pty || on_terminal)?,
        scratch: sources.has(Id::Scratch) || user.as_ref().is_some_and(|user| user.is_auto),
        fresh,
        input,
        passed_fds: read_passed_fds(&sources)?,
        core_dumps: sources.has(Id::CoreDumps),
        same_group: sources.has(Id::SameGroup),
        parent: read_parent(&sources)?,
        user,
        cgroup: sources.given(Id::Cgroup, read_cgroup)?.flatten(),
        containment: containment::read(&sources)?,
        launcher: arguments.last(Id::Launcher).map(Into::into),
        policy: policy::read(&sources, caller)?,
    })
}

/// All that `check` needs, so that a bad limit in the environment does not stop it.
pub fn policy(
    arguments: &Arguments,
    caller: &[(&OsStr, &OsStr)],
) -> Result<(Policy, Containment), Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    let sources = Sources::new(arguments, caller);
    Ok((
        policy::read(&sources, caller)?,
        containment::read(&sources)?,
    ))
}

/// A process that is named beats `--die-with-parent`, wherever that stands.
fn read_parent(sources: &Sources<'_>) -> Result<Option<Parent>, Error> {
    let mut parent = None;
    for given in sources.list(Id::Parent) {
        if given.is_spelled(Id::DieWithParent) {
            parent.get_or_insert(Parent::Current);
            continue;
        }
        let number = Unit::Count.parse(&given.text()).ok();
        let pid = number.and_then(|number| Pid::from_raw(number.try_into().ok()?));
        parent =
            Some(Parent::Named(pid.ok_or_else(|| {
                given.refuse(format_args!("is not a process id"))
            })?));
    }
    Ok(parent)
}

fn read_input(sources: &Sources<'_>) -> Result<Input, Error> {
    let typed = [Id::Stdin, Id::Interactive].map(|id| sources.is_typed(id));
    let guards_secrets = sources.has(Id::NoSharing) || sources.has(Id::Hide);
    match (
        sources.arguments.last(Id::Stdin),
        sources.has(Id::Interactive),
        typed,
    ) {
        (_, _, [true, true]) => Err(invalid!(
            "--stdin and -i both name the job's input: give one"
        )),
        (None, true, _) | (_, _, [false, true]) => Ok(Input::Inherit),
        (Some(path), ..) if guards_secrets => {
            callers_file(sources.arguments, Id::Stdin, path).map(Input::File)
        }
        // Inputs are often symlinks of the caller's own.
        (Some(path), ..) => Ok(Input::File(CallersFile {
            given: path.into(),
            resolved: None,
        })),
        (None, false, _) => Ok(Input::Null),
    }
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
        settings(&Arguments::with_environment(line, &pairs), &pairs)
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
            let variables = settings.environment.variables(&[]);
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
    }
}
