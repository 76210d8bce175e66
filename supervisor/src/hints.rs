//! Hints: what Curfew did that may explain what the job saw, each with the flag that changes it.
//! The containment mechanisms add their own.

use crate::context::RunContext;
use crate::error::Quoted;
use crate::limit::Limit;
use crate::result::{JobResult, Outcome};
use crate::settings::variable;
use crate::spec::{Input, JobSpec};
use crate::start::LaunchReport;
use crate::units::Unit;
use curfew_common::rlimit::Rlimit;

/// What dash, bash and busybox print when a child dies of SIGXFSZ.
const SHELLS_SIGXFSZ_NOTICE: &str = "File size limit exceeded";

/// How a shell reports a child that died of SIGXFSZ.
const SIGXFSZ_STATUS: u8 = 128 + libc::SIGXFSZ as u8;

pub fn add(context: &RunContext<'_>, launch: &LaunchReport, result: &mut JobResult) {
    if !launch.ran() {
        return;
    }
    let mut hints = vec![leftovers(result), file_size(launch, result)];
    if let Some(remark) = unread_input(context.spec) {
        result.announce(&remark);
        hints.push(Some(remark));
    }
    if result.failed_by_itself() {
        if let Some(remark) = address_space(context.spec) {
            result.remark(&remark);
            hints.push(Some(remark));
        }
        hints.extend([
            open_files(launch, result),
            missing_home(context, result),
            withheld(context.spec),
        ]);
    }
    result.hints.extend(hints.into_iter().flatten());
}

fn leftovers(result: &JobResult) -> Option<String> {
    let exited = matches!(result.outcome, Outcome::Exited | Outcome::Signaled);
    let count = result
        .usage
        .leftover_processes
        .filter(|&count| exited && count > 0)?;
    let (noun, was) = if count == 1 {
        ("process", "was")
    } else {
        ("processes", "were")
    };
    let mut names: Vec<_> = result
        .leftover_names
        .iter()
        .map(|name| Quoted(name).to_string())
        .collect();
    names.sort();
    names.dedup();
    let names = if names.is_empty() {
        String::new()
    } else {
        format!(" ({})", names.join(", "))
    };
    Some(format!(
        "{count} {noun} that the command left running{names} {was} ended, since nothing outlives a job: use a server in the command that starts it, or give leftovers longer to stop with --grace"
    ))
}

fn file_size(launch: &LaunchReport, result: &JobResult) -> Option<String> {
    let limit = launch.applied(Rlimit::FileSize)?;
    let flags = "raise it with --file-size, or lift it with --file-size none";
    if result.limit == Some(Limit::FileSize) {
        return Some("some runtimes, such as .NET 8, die under any file-size limit, and need --file-size none".into());
    }
    let is_likely = result.output_mentions(&[SHELLS_SIGXFSZ_NOTICE])
        || result.failed_by_itself()
            && (result.exit_status == SIGXFSZ_STATUS
                || result.output_mentions(&["ile too large", "EFBIG", "SIGXFSZ"]));
    is_likely.then(|| {
        let limit = Unit::Size.human(limit);
        format!("a process may have met the file-size limit of {limit}, and left a file cut short: {flags}")
    })
}

fn open_files(launch: &LaunchReport, result: &JobResult) -> Option<String> {
    let limit = launch.applied(Rlimit::OpenFiles)?;
    let hint = || {
        format!(
            "a process may have met the limit of {limit} open files: raise it with --open-files"
        )
    };
    result
        .output_mentions(&["oo many open files", "EMFILE"])
        .then(hint)
}

fn missing_home(context: &RunContext<'_>, result: &JobResult) -> Option<String> {
    const COMPLAINTS: [&str; 6] = [
        "HOME",
        "home dir",
        "home folder",
        "~/",
        "identity unknown",
        "tell me who you are",
    ];
    let has_home = variable(
        &context
            .spec
            .environment
            .variables(context.scratch_path(), &[]),
        "HOME",
    )
    .is_some();
    let words = context.command.words();
    let uses_home = || {
        words
            .iter()
            .map(|word| word.to_string_lossy())
            .any(|word| word.contains("HOME") || word.contains('~'))
    };
    (!has_home && (result.output_mentions(&COMPLAINTS) || uses_home())).then(|| {
        "the job had no HOME, which may be why it failed: give it one with --home DIR or --scratch, or use --profile agent".into()
    })
}

fn withheld(spec: &JobSpec) -> Option<String> {
    let names = spec.environment.withheld.join(",");
    (!names.is_empty()).then(|| {
        format!("the job may have needed {names}, which it did not get because of credentials in a URL: --allow-env {names} passes that on")
    })
}

fn unread_input(spec: &JobSpec) -> Option<String> {
    let stdin = rustix::stdio::stdin();
    let unread = spec.input == Input::Null
        && !rustix::termios::isatty(stdin)
        && rustix::io::ioctl_fionread(stdin).is_ok_and(|bytes| bytes > 0);
    unread.then(|| "the input piped to the supervisor was not read: -i passes it to the job".into())
}

fn address_space(spec: &JobSpec) -> Option<String> {
    spec.limits.get(Limit::AddressSpace)?;
    Some(
        "an address-space limit also counts memory that is only reserved: --memory limits real use"
            .into(),
    )
}
