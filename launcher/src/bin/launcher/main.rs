//! Applies rlimits and containment, reports them, and execs a command.

#![no_std]
#![no_main]

mod contain;
#[allow(unsafe_code)]
mod listener;
#[allow(unsafe_code)]
mod runtime;
mod stream;
#[allow(unsafe_code)]
mod sys;

use curfew_common::note::Step;
use curfew_common::rlimit::Rlimit;
use curfew_common::{VERSION, exit};
use curfew_launcher::arguments::{self, Action, Launch};
use curfew_launcher::errno::Errno;
use curfew_launcher::limits::{self, Limits};
use curfew_launcher::report::{Failure, Report};
use curfew_launcher::search::search;
use curfew_launcher::text::Write;
use linux_raw_sys::errno::{EINVAL, ENOEXEC};
use stream::Stream;
use sys::Process;

fn main(mut process: Process) -> u8 {
    // A failed write must end in an exit status, not in a signal.
    sys::block_write_signals();
    match arguments::parse(process.arguments()) {
        Ok(Action::Help) => print(&[arguments::HELP]),
        Ok(Action::Version) => print(&["launcher (Curfew) ", VERSION, "\n"]),
        Ok(Action::Launch(launch)) => run(&launch, &mut process),
        Err(error) => complain(None, exit::ERROR, &|out| error.write(out)),
    }
}

/// Returns only if the command does not run.
fn run(launch: &Launch<'_>, process: &mut Process) -> u8 {
    let fail = |explain: &dyn Fn(&mut Stream)| complain(Some(launch), exit::ERROR, explain);
    let mut notes = Stream::new(launch.supervisor.map(|supervisor| supervisor.notes_fd));
    if launch
        .supervisor
        .is_some_and(|supervisor| supervisor.version != VERSION.as_bytes())
    {
        notes.note(Step::Version, Err(Errno(EINVAL)));
        let _ = notes.flush();
        return exit::ERROR;
    }

    if let Some(fd) = launch.await_fd {
        sys::await_end(fd);
    }
    let mut report = Report::apply(Limits::parse(launch.limits), set_limit);
    report.uncontained = contain::apply(launch, &mut notes).err();
    if let Some(supervisor) = launch.supervisor {
        // After the change of user, which clears it. If the parent is gone already, the flush fails.
        sys::die_with_parent();
        if notes
            .flush()
            .and(sys::close_on_exec(supervisor.notes_fd))
            .is_err()
        {
            return exit::ERROR;
        }
    }

    let written = write_report(&report, launch.report_fd);
    if !report.applied() {
        return fail(&|out| report.write_reason(out));
    }
    if let Err(errno) = written {
        return fail(&|out| {
            out.put(b"cannot write the report to --report-fd: ");
            errno.write_meaning(out);
        });
    }
    let Some(command) = process.argument(launch.command) else {
        return fail(&|out| out.put(b"no command to run; see --help"));
    };

    sys::reset_signals();
    let path = process.variable(b"PATH=");
    let exec = |file: &_| match process.exec(file, launch.command) {
        Errno(ENOEXEC) => process.exec_script(file, launch.command),
        errno => errno,
    };
    let errno = search(command, path, exec, sys::exists);
    sys::block_write_signals();
    notes.note(Step::Command, Err(errno));
    let _ = notes.flush();
    complain(Some(launch), exit::CANNOT_RUN, &|out| {
        out.put(b"cannot run ");
        out.put_quoted(command.to_bytes());
        out.put(b": ");
        errno.write_meaning(out);
    })
}

fn set_limit(limit: Rlimit, value: u64) -> Result<u64, Failure> {
    let [_, inherited_hard] = sys::rlimit(limit, None).map_err(Failure::Kernel)?;
    let wanted = limits::clamp(limit, value, inherited_hard);
    sys::rlimit(limit, Some(&wanted)).map_err(Failure::Kernel)?;
    match sys::rlimit(limit, None).map_err(Failure::Kernel)? {
        in_force if in_force == wanted => Ok(in_force[0]),
        _ => Err(Failure::Verification),
    }
}

fn write_report(report: &Report<'_>, fd: Option<u32>) -> Result<(), Errno> {
    let Some(fd) = fd else { return Ok(()) };
    let mut out = Stream::new(Some(fd));
    report.write_json(&mut out);
    out.flush()?;
    // The reason for a refusal is still to be written, and fd 2 may be where the report went.
    if report.applied() {
        sys::close(fd)
    } else {
        Ok(())
    }
}

fn print(parts: &[&str]) -> u8 {
    let mut out = Stream::new(Some(1));
    for part in parts {
        out.put(part.as_bytes());
    }
    out.flush().map_or(exit::ERROR, |()| 0)
}

/// Writes one line to stderr, unless a supervisor is there to say it, and returns `status`.
fn complain(launch: Option<&Launch<'_>>, status: u8, explain: &dyn Fn(&mut Stream)) -> u8 {
    if launch.is_none_or(|launch| launch.supervisor.is_none()) {
        let mut out = Stream::new(Some(2));
        out.put(b"launcher: ");
        explain(&mut out);
        out.put(b"\n");
        let _ = out.flush();
    }
    status
}
