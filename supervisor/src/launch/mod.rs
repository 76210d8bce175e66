//! Starts the launcher, and reads what it reports.

mod command;
mod kill_pipes;
pub mod launcher;
mod report;

pub use kill_pipes::KillPipes;
pub use report::{LaunchReport, Rlimits};

use crate::command::Command;
use crate::error::{Context, Error};
use crate::plan::Plan;
use crate::sandbox::Sandbox;
use crate::stdio;
use crate::sys::spawn::{Child, spawn};
use curfew_common::VERSION;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::process::Pid;
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct Launch<'a> {
    pub launcher: &'a Path,
    pub command: &'a Command,
    pub plan: &'a Plan,
    /// For fds 0 to 2. `None` leaves it ours.
    pub standard: [Option<BorrowedFd<'a>>; 3],
    /// The job's other fds. Our copies are closed once it has them.
    pub passed: Vec<OwnedFd>,
    /// The `cgroup.procs` of the cgroup to start in.
    pub cgroup: Option<BorrowedFd<'a>>,
    pub kill_pipes: &'a KillPipes,
    pub core_dumps: bool,
}

impl Launch<'_> {
    /// Returns when the launcher has been exec'd, or its process has failed before that.
    pub fn spawn(self, sandbox: &mut Sandbox) -> Result<(Pid, LaunchReport), Error> {
        let (plan, mut passed) = (self.plan, self.passed);
        let (report_pipe, report) = stdio::pipe()?;
        // The launcher closes the report's fd before its exec, which may yet fail.
        let notes = rustix::io::fcntl_dupfd_cloexec(&report, 0).cannot("make a pipe")?;
        let rlimits = plan
            .limits
            .rlimits
            .iter()
            .map(|(rlimit, value)| format!("\"{}\":{value}", rlimit.key()));
        let mut argv: Vec<OsString> = vec![
            self.launcher.into(),
            format!("--supervisor={VERSION}:{}", notes.as_raw_fd()).into(),
            "--limits".into(),
            format!("{{{}}}", rlimits.collect::<Vec<_>>().join(",")).into(),
            "--report-fd".into(),
            report.as_raw_fd().to_string().into(),
        ];
        argv.append(&mut sandbox.launcher_options);
        argv.push("--".into());
        command::append(self.command, &mut argv, &mut passed)?;
        passed.extend(sandbox.launcher_fds.drain(..).chain([report]));
        let variables = plan.environment.variables(&sandbox.variables).into_iter();
        let child = Child {
            argv: &c_strings(argv.iter().map(|word| word.as_bytes()))?,
            envp: &c_strings(
                variables.map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()),
            )?,
            cgroup: self.cgroup,
            group: plan.group,
            placement: &std::mem::take(&mut sandbox.placement),
            core_dumps: self.core_dumps,
            standard: self.standard,
            passed: &passed
                .iter()
                .chain([&notes])
                .map(AsFd::as_fd)
                .collect::<Vec<_>>(),
            kill_pipes: self.kill_pipes.ends(),
            notes: notes.as_fd(),
        };
        let leader = spawn(&child).cannot("start a process for the job")?;
        Ok((
            leader,
            LaunchReport::new(report_pipe, plan.required.clone()),
        ))
    }
}

fn c_strings(strings: impl Iterator<Item = impl Into<Vec<u8>>>) -> Result<Vec<CString>, Error> {
    strings
        .map(CString::new)
        .collect::<Result<_, _>>()
        .cannot("pass on an argument")
}
