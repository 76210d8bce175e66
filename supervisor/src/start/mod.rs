//! Starts the job, through the launcher.

mod controls;
pub mod launcher;
mod rlimits;
mod standard;

pub use controls::{Controls, Report};

use crate::contain::{Barriers, Front, Places};
use crate::error::{Context, Error};
use crate::host::Host;
use crate::job::Job;
use crate::output::Stream;
use crate::settings::{Command, Settings};
use crate::sys;
use crate::sys::spawn::{Child, Group};
use curfew_common::VERSION;
use rustix::fd::{AsFd, AsRawFd};
use rustix::stdio::{stderr, stdin, stdout};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// All that a job is started from.
pub struct Plan<'a> {
    pub settings: &'a Settings,
    pub command: &'a Command,
    pub scratch: Option<&'a Path>,
    pub launcher: &'a Path,
    pub group: Group,
    pub front: Front,
    pub host: Host,
}

pub struct Started {
    pub at: Instant,
    pub job: Job,
    pub streams: [Stream; 2],
    pub controls: Controls,
}

impl Plan<'_> {
    pub fn start(&self) -> Result<Started, Error> {
        let settings = self.settings;
        sys::fd::hide_inherited();
        let (report_pipe, report) = standard::pipe()?;
        // The launcher closes the report's fd before its exec, which may yet fail.
        let notes = rustix::io::fcntl_dupfd_cloexec(&report, 0).cannot("make a pipe")?;
        let input = standard::input(&settings.input)?;
        let streams = [
            standard::output(settings, stdout())?,
            standard::output(settings, stderr())?,
        ];
        let standard = [
            input.as_ref().map(AsFd::as_fd),
            streams[0].writer(),
            streams[1].writer(),
        ];

        let places = Places {
            writable: settings
                .roots()
                .iter()
                .map(PathBuf::as_path)
                .chain(self.scratch)
                .collect(),
            readable: &settings.containment.readable,
            standard: std::array::from_fn(|index| {
                standard[index].unwrap_or([stdin(), stdout(), stderr()][index])
            }),
        };
        let barriers = Barriers::build(&settings.containment, &places, self.front)?;
        let options = [
            format!("--supervisor={VERSION}:{}", notes.as_raw_fd()),
            "--limits".into(),
            rlimits::to_json(&settings.limits, self.host),
            "--report-fd".into(),
            report.as_raw_fd().to_string(),
        ];
        let options = options
            .iter()
            .chain(&barriers.arguments)
            .map(String::as_bytes)
            .chain([&b"--"[..]]);
        let command = self.command.argv().into_iter().map(OsStrExt::as_bytes);
        let argv = [self.launcher.as_os_str().as_bytes()]
            .into_iter()
            .chain(options)
            .chain(command);
        let variables = settings.environment.variables(self.scratch).into_iter();
        let envp =
            variables.map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        let cwd = c_strings(settings.cwd.iter().map(|path| path.as_os_str().as_bytes()))?;
        let passed = [Some(&report), Some(&notes), barriers.ruleset.as_ref()];

        let child = Child {
            argv: &c_strings(argv)?,
            envp: &c_strings(envp)?,
            cwd: cwd.first().map(CString::as_c_str),
            group: self.group,
            standard,
            passed: &passed
                .into_iter()
                .flatten()
                .map(AsFd::as_fd)
                .collect::<Vec<_>>(),
            notes: notes.as_fd(),
        };
        let at = Instant::now();
        let leader = sys::spawn::spawn(&child).cannot("start a process for the job")?;
        let inode = |stream: &Stream| Some(rustix::fs::fstat(stream.source()?).ok()?.st_ino);
        Ok(Started {
            at,
            job: Job::new(leader, self.group, self.host, || {
                streams.iter().filter_map(inode).collect()
            }),
            streams,
            controls: Controls::new(report_pipe, barriers.required, barriers.scopes_signals),
        })
    }
}

fn c_strings(strings: impl Iterator<Item = impl Into<Vec<u8>>>) -> Result<Vec<CString>, Error> {
    strings
        .map(CString::new)
        .collect::<Result<_, _>>()
        .cannot("pass on an argument")
}
