//! Starts the job, through the launcher.

mod command;
pub mod diagnosis;
mod kill_pipes;
pub mod launcher;
mod reopen;
mod report;
mod standard;
mod tracking;

pub use kill_pipes::KillPipes;
pub use report::{LaunchReport, Requirement, Rlimits};
pub use standard::{JobIo, needs_pty};

use crate::contain::{self, Reporter};
use crate::context::RunContext;
use crate::error::{Context, Error};
use crate::output::Stream;
use crate::spec::PassedFds;
use crate::sys;
use crate::sys::spawn::{Child, Group};
use crate::track::{Job, Reservations, Watch};
use curfew_common::VERSION;
use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::stdio::{stderr, stdin, stdout};
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;
use tracking::Enforcement;

pub struct Started {
    pub at: Instant,
    pub job: Job,
    pub watch: Watch,
    pub io: JobIo,
    pub launch: LaunchReport,
}

/// The job gets the `passed` fds, and our copies are closed.
pub fn start<'a>(
    context: &'a RunContext<'a>,
    group: Group,
    kill_pipes: &KillPipes,
    mut passed: Vec<OwnedFd>,
) -> Result<(Started, Enforcement, Vec<Reporter<'a>>), Error> {
    let spec = context.spec;
    if spec.passed_fds != PassedFds::All {
        sys::fd::hide_inherited();
    }
    let (report_pipe, report) = standard::pipe()?;
    // The launcher closes the report's fd before its exec, which may yet fail.
    let notes = rustix::io::fcntl_dupfd_cloexec(&report, 0).cannot("make a pipe")?;
    let (io, fds) = standard::connect(context)?;
    let standard = fds.list(&io);
    let own = [stdin(), stdout(), stderr()];
    let sandbox = contain::prepare(
        context,
        std::array::from_fn(|index| standard[index].unwrap_or(own[index])),
        &passed,
    )?;
    let (enforcement, tracker) =
        tracking::prepare(context, sandbox.namespaces, Reservations::default())?;

    let mut argv: Vec<OsString> = vec![
        context.launcher.clone().into(),
        format!("--supervisor={VERSION}:{}", notes.as_raw_fd()).into(),
        "--limits".into(),
        enforcement.rlimits_json().into(),
        "--report-fd".into(),
        report.as_raw_fd().to_string().into(),
    ];
    argv.extend(sandbox.launcher_options);
    argv.push("--".into());
    command::append(context.command, &mut argv, &mut passed)?;
    passed.extend(sandbox.launcher_fds.into_iter().chain([report]));
    let variables = spec
        .environment
        .variables(context.scratch_path(), &sandbox.variables);
    let envp = variables
        .into_iter()
        .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    let cwd = c_strings(spec.cwd.iter().map(|path| path.as_os_str().as_bytes()))?;

    let child = Child {
        argv: &c_strings(argv.iter().map(|word| word.as_bytes()))?,
        envp: &c_strings(envp)?,
        cwd: cwd.first().map(CString::as_c_str),
        cgroup: context.cgroup.get().map(|cgroup| cgroup.entrance()),
        group,
        placement: &sandbox.placement,
        core_dumps: spec.core_dumps,
        standard,
        passed: &passed
            .iter()
            .chain([&notes])
            .map(AsFd::as_fd)
            .collect::<Vec<_>>(),
        kill_pipes: kill_pipes.ends(),
        notes: notes.as_fd(),
    };
    let at = Instant::now();
    let leader = sys::spawn::spawn(&child).cannot("start a process for the job")?;
    // The tracker may need fds at once.
    drop((passed, notes));
    let inode = |stream: &Stream| Some(rustix::fs::fstat(stream.source()?).ok()?.st_ino);
    let (job, watch) = tracker.follow(
        leader,
        group,
        &|| io.streams.iter().filter_map(inode).collect(),
        at,
    );
    let launch = LaunchReport::new(report_pipe, sandbox.required);
    Ok((
        Started {
            at,
            job,
            watch,
            io,
            launch,
        },
        enforcement,
        sandbox.reporters,
    ))
}

fn c_strings(strings: impl Iterator<Item = impl Into<Vec<u8>>>) -> Result<Vec<CString>, Error> {
    strings
        .map(CString::new)
        .collect::<Result<_, _>>()
        .cannot("pass on an argument")
}
