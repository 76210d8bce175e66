//! Explains a job that did not start, or that the kernel ended.

use super::ending::Cause;
use crate::error::{Quoted, error, reason};
use crate::job::Status;
use crate::limit::{Breach, Limit};
use crate::settings::{Confine, Input, Settings};
use crate::start::{Controls, Plan, Report, launcher::MEND};
use crate::units::SECOND;
use crate::watch::Usage;
use curfew_common::note::Step;
use curfew_common::rlimit::Rlimit;
use curfew_common::{VERSION, exit};
use rustix::io::Errno;
use std::os::unix::ffi::OsStrExt;

/// Why the command did not run.
pub fn unlaunched(plan: &Plan<'_>, controls: &Controls) -> Cause {
    let launcher = Quoted(&plan.launcher);
    let containment = &plan.settings.containment;
    let explain = |step: Step| {
        let errno = controls.failure(step)?;
        let why = reason(errno);
        Some(Cause::Failed(match step {
            Step::Command => return Some(not_started(plan, errno)),
            Step::Version => error!("the launcher {launcher} is not version {VERSION}: {MEND}"),
            Step::Setup => error!("cannot set up the job's process: {why}"),
            Step::Directory => error!("cannot enter --cwd: {why}"),
            Step::Launcher => error!("cannot run the launcher {launcher} ({why}): {MEND}"),
            Step::User => error!("--user was refused by the kernel: {why}"),
            Step::Landlock if containment.confine.is_some() => {
                error!("--confine needs Landlock, which was refused: {why}")
            }
            Step::Seccomp if containment.no_network => {
                error!("--no-network needs seccomp, which was refused: {why}")
            }
            _ => return None,
        }))
    };
    Step::ALL.into_iter().find_map(explain).unwrap_or_else(|| {
        Cause::Failed(match &controls.report {
            Report::Missing => error!("the launcher {launcher} sent no report: {MEND}"),
            Report::Unfinished | Report::Invalid => {
                error!("the launcher {launcher} sent a garbled report: {MEND}")
            }
            Report::Read(report) if report["status"] == "applied" => {
                error!("the launcher {launcher} did not confirm the containment: {MEND}")
            }
            Report::Read(report) => {
                let lists = ["failed", "unsupported"].map(|key| report[key].as_array());
                let names: Vec<_> = lists
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|name| name.as_str())
                    .collect();
                error!(
                    "the launcher could not apply {}, so the job did not run",
                    Quoted(names.join(", "))
                )
            }
        })
    })
}

fn not_started(plan: &Plan<'_>, errno: Errno) -> Cause {
    let name = plan.command.argv().first().copied().unwrap_or_default();
    let has = |byte| name.as_bytes().contains(&byte);
    let path = plan.settings.cwd.clone().unwrap_or_default().join(name);
    let hint = match errno {
        Errno::NOENT if has(b'/') && path.is_file() => {
            "; the file is there, so its interpreter is missing, or its #! line ends in CRLF"
        }
        Errno::NOENT if !has(b'/') && path.is_file() => {
            "; to run a file in the working directory, put ./ before it"
        }
        Errno::NOENT if has(b' ') => "; to run shell text, use -c",
        Errno::ACCESS if plan.settings.containment.confine == Some(Confine::All) => {
            "; under --confine all, a program outside the roots needs --read"
        }
        _ => "",
    };
    match errno {
        Errno::NOENT => Cause::NotStarted(
            exit::NOT_FOUND,
            format!("command not found: {}{hint}", Quoted(name)),
        ),
        _ => Cause::NotStarted(
            exit::CANNOT_RUN,
            format!("cannot run {}: {}{hint}", Quoted(name), reason(errno)),
        ),
    }
}

/// The rlimit that the command died of. A shell passes such a death on as 128+N.
pub fn fatal_rlimit(status: Status, controls: &Controls, usage: &Usage) -> Option<Breach> {
    let (limit, value, seen) = match i32::from(status.shell_code()) - 128 {
        libc::SIGXFSZ => (Limit::FileSize, controls.applied(Rlimit::FileSize)?, None),
        libc::SIGXCPU => (
            Limit::Cpu,
            controls.applied(Rlimit::Cpu)?.saturating_mul(SECOND),
            usage.cpu,
        ),
        _ => return None,
    };
    let seen = seen.map_or(value, |cpu| cpu.as_nanos() as u64);
    // The kernel counts CPU time in ticks, so it can fire a little early; far earlier, it didn't.
    (seen >= value / 2).then_some(Breach { limit, value, seen })
}

/// Settings that may be why a job failed.
pub fn hints(settings: &Settings) -> impl Iterator<Item = &'static str> {
    let stdin = rustix::stdio::stdin();
    let unread = settings.input == Input::Null
        && !rustix::termios::isatty(stdin)
        && rustix::io::ioctl_fionread(stdin).is_ok_and(|bytes| bytes > 0);
    let hints = [
        (
            unread,
            "the input piped to the supervisor was not read: -i passes it to the job",
        ),
        (
            settings.limits.get(Limit::AddressSpace).is_some(),
            "an address-space limit also counts memory that is only reserved: --memory limits real use",
        ),
    ];
    hints
        .into_iter()
        .filter_map(|(applies, hint)| applies.then_some(hint))
}
