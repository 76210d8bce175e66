//! Hints: what Curfew did that may explain what the job saw, each with the flag that changes it.

use super::{JobResult, OutcomeKind};
use crate::denial::{Denial, Operation};
use crate::error::Quoted;
use crate::launch::LaunchReport;
use crate::limit::Limit;
use crate::outcome::Observations;
use crate::plan::Plan;
use crate::settings::Settings;
use crate::units::Unit;
use curfew_common::note::Step;
use curfew_common::rlimit::Rlimit;

/// How a shell reports a child that died of SIGXFSZ.
const SIGXFSZ_STATUS: u8 = 128 + libc::SIGXFSZ as u8;
const SHELLS_SIGXFSZ_NOTICE: &str = "File size limit exceeded";
/// How many denials get a hint each.
const MOST_DENIALS: usize = 5;

const UNREAD_INPUT: &str =
    "the input piped to the supervisor was not read: -i passes it to the job";
const ADDRESS_SPACE: &str =
    "an address-space limit also counts memory that is only reserved: --memory limits real use";

pub fn add(
    settings: &Settings,
    plan: &Plan,
    launch: &LaunchReport,
    seen: &Observations,
    result: &mut JobResult,
) {
    if !launch.ran() {
        return;
    }
    let mut hints = denials(result);
    hints.extend(
        [
            closed_file(plan, seen),
            leftovers(result),
            file_size(launch, result),
            unrelated_group(settings),
        ]
        .into_iter()
        .flatten(),
    );
    hints.extend(seen.session_loss.iter().map(|why| {
        format!("the command's directory and variables did not carry over, since {why}")
    }));
    if seen.has_unread_input {
        result.announce(UNREAD_INPUT);
        hints.push(UNREAD_INPUT.into());
    }
    if result.exit_status != 0 {
        hints.extend(network(seen, result));
    }
    if result.failed_by_itself() {
        if settings.limits.get(Limit::AddressSpace).is_some() {
            result.remark(ADDRESS_SPACE);
            hints.push(ADDRESS_SPACE.into());
        }
        hints.extend(
            [
                open_files(launch, result),
                missing_home(plan, seen, result),
                withheld(settings),
                refused_call(settings, plan, launch, result),
            ]
            .into_iter()
            .flatten(),
        );
    }
    result.hints = hints;
}

fn denials(result: &JobResult) -> Vec<String> {
    let word = |denial: &Denial| {
        let attempt = match denial.operation {
            Operation::Read => "reading",
            Operation::Write => "writing to",
            Operation::Execute => "running",
            Operation::Connect => "a connection to",
        };
        let is_plain = |word: &str| {
            word.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte))
        };
        let flags = denial.allow.iter().map(|word| {
            if is_plain(word) {
                word.clone()
            } else {
                Quoted(word).to_string()
            }
        });
        let detail = denial
            .detail
            .as_ref()
            .map(|detail| format!(" ({detail})"))
            .unwrap_or_default();
        format!(
            "the job was denied {attempt} {}{detail}: {} allows it",
            Quoted(&denial.target),
            flags.collect::<Vec<_>>().join(" ")
        )
    };
    let mut hints: Vec<_> = result.denials.iter().take(MOST_DENIALS).map(word).collect();
    if let (Some(last), more @ 1..) = (
        hints.last_mut(),
        result.denials.len().saturating_sub(MOST_DENIALS),
    ) {
        *last += &format!("; the result's denials list {more} more");
    }
    hints
}

fn closed_file(plan: &Plan, seen: &Observations) -> Option<String> {
    let ((path, owner), uid) = (seen.closed_file.as_ref()?, plan.credentials.uid);
    Some(format!(
        "the mode of {}, which belongs to uid {owner}, kept the job's uid {uid} out: change its mode or owner, or give --user {owner}",
        Quoted(path)
    ))
}

/// What the proxy and the broker saw, beyond the connections that they refused.
fn network(seen: &Observations, result: &JobResult) -> Vec<String> {
    let (network, mut hints) = (&seen.network, Vec::new());
    if let Some(host) = network.untunnelled_https.first() {
        hints.push(format!("a program asked the proxy for https://{host} without CONNECT, which it can't serve: use one that tunnels, as curl does"));
    }
    if network.tried_to_serve {
        hints.push(
            "the job tried to serve on a port, which it can't: --network loopback lets it".into(),
        );
    }
    if network.made_datagram_socket && result.output_mentions(&["roken pipe", "EPIPE"]) {
        hints.push("the job made a UDP socket, on which it can't send: with --isolate and --network loopback it can, on loopback".into());
    }
    if network.unreadable_caller {
        hints.push("a process of the job was not dumpable, as after a change of user, and may have been refused a connection for that; under --isolate it can connect".into());
    }
    hints
}

/// A uid alone is also taken as the gid, which may belong to another account.
fn unrelated_group(settings: &Settings) -> Option<String> {
    let user = settings.user.as_ref()?;
    let (uid, name) = (user.uid, user.account_with_other_group.as_ref()?.display());
    Some(format!(
        "--user {uid} ran the job in group {uid}, which is not that user's own: --user {name} gives its groups and HOME"
    ))
}

/// The two refusals that have no path or host to be listed under.
fn refused_call(
    settings: &Settings,
    plan: &Plan,
    launch: &LaunchReport,
    result: &JobResult,
) -> Option<String> {
    let is_refused = result.output_mentions(&["ermission denied", "not permitted", "EPERM"]);
    if settings.containment.no_fork && (is_refused || result.output_mentions(&["fork"])) {
        return Some(
            "the command may have tried to start a process, which --no-fork denies".into(),
        );
    }
    let only_shield_forbids =
        launch.held(Step::Landlock) && plan.files.is_none() && !settings.containment.allows_mounts;
    let tried_to_mount = is_refused && result.output_mentions(&["mount", "propagation", "bwrap:"]);
    (only_shield_forbids && tried_to_mount).then(|| "the job may have tried to mount, which the shield denies even in a namespace of its own: --allow-mounts lets it".into())
}

fn leftovers(result: &JobResult) -> Option<String> {
    let exited = matches!(result.outcome, OutcomeKind::Exited | OutcomeKind::Signaled);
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

fn missing_home(plan: &Plan, seen: &Observations, result: &JobResult) -> Option<String> {
    const COMPLAINTS: [&str; 6] = [
        "HOME",
        "home dir",
        "home folder",
        "~/",
        "identity unknown",
        "tell me who you are",
    ];
    let is_missed = seen.command_names_home || result.output_mentions(&COMPLAINTS);
    (plan.environment.get("HOME").is_none() && is_missed).then(|| {
        "the job had no HOME, which may be why it failed: give it one with --home DIR or --scratch, or use --profile agent".into()
    })
}

fn withheld(settings: &Settings) -> Option<String> {
    let names = settings.environment.withheld.join(",");
    (!names.is_empty()).then(|| format!("the job got {names} without the credentials in it, which it may have needed: --allow-env {names} passes them on"))
}
