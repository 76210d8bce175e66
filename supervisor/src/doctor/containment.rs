//! What `doctor` tries of the containment. Each trial is a real job, whose result has its plan's promises.

use super::{Check, Pair, Trial, require};
use crate::error::reason;
use crate::plan::{OPEN_SIGNALS, OPEN_TRACING};
use crate::report::OutcomeKind;
use crate::units::spell_cpus;
use rustix::process::{getegid, geteuid};
use serde_json::Value;

const NOBODY: u32 = 65534;

#[rustfmt::skip]
pub fn checks(pair: &Pair) -> Vec<Check> {
    let plain = pair.run(&[]).map_err(|_| "no job runs".to_owned());
    let shield = |layer| plain.clone().and_then(|result| held_by(&result, "shield", layer, "Landlock"));
    let scopes_signals = plain.clone().and_then(|result| caveat(&result, "signal scope").map_or(Ok(()), Err));
    let held = |flags: &[&str], key, layer| pair.run(flags).map_err(|failure| failure.message).and_then(|result| held_by(&result, key, layer, "Linux 7.1"));
    let network = ["--network", "loopback", "--allow-host", "localhost"];
    let confined = pair.run(&["--confine", "write", "--root", "/"]).map_err(|failure| failure.message);
    let renames = confined.as_ref().is_ok_and(|result| caveat(result, "EXDEV").is_none());
    let cpus = rustix::thread::sched_getaffinity(None).map_err(reason).and_then(|set| pair.works(&["--cpus", &spell_cpus(&set)]));
    let launcher = pair.launcher.to_string_lossy();
    vec![
        Check::new("no_new_privs", shield("no_new_privs").and(shield("capabilities")), "the job gains nothing by setuid, and has at most Docker's capabilities", "the job may keep or gain privileges"),
        Check::new("landlock", shield("landlock"), "the job can't trace outsiders or read their environment", OPEN_TRACING),
        Check::new("signal_scope", shield("landlock").and(scopes_signals), "the job can't signal anything outside itself", OPEN_SIGNALS),
        Check::new("confine", confined.map(drop), if renames { "--confine works" } else { "--confine works, but no file can be renamed into another folder" }, "without namespaces, --confine and --profile agent refuse to run the job"),
        Check::new("seccomp", pair.works(&["--no-network"]), "--no-network works", "--no-network refuses to run the job"),
        Check::new("socket_broker", pair.works(&network), "--network loopback and --allow-host work without --isolate", "without --isolate, --network loopback and --allow-host refuse to run the job"),
        Check::new("net_namespace", held(&[&network[..], &["--isolate", "always"]].concat(), "network", "namespaces"), "under --isolate, --network loopback and --allow-host give the job a loopback of its own", "--isolate gives the job no loopback of its own"),
        Check::new("user", try_user(pair), "--user works", "--user refuses to run the job"),
        Check::new("namespaces", pair.works(&["--isolate", "always"]), "--isolate works, and --read-only and --hide inside a root", "--isolate always refuses to run the job, and --isolate auto does without"),
        Check::new("read_only", pair.works(&["--isolate", "auto", "--cwd", "/", "--read-only", &launcher]), "--read-only and --hide work", "--read-only and --hide refuse to run the job"),
        Check::new("socket_scope", held(&["--no-outside-sockets"], "no_outside_sockets", "landlock"), "--sockets leaves the job its own sockets, and --allow-socket works", "--sockets roots is not held, and --sockets none denies the job's own named sockets too"),
        Check::new("untrusted", pair.works(&["--profile", "untrusted", "--cwd", "/", "--read", &launcher]), "--profile untrusted and --no-sharing work", "--profile untrusted refuses to run the job"),
        Check::new("no_fork", pair.works(&["--no-fork"]), "--no-fork works", "--no-fork refuses to run the job"),
        Check::new("cpus", cpus, "--cpus works", "--cpus refuses to run the job"),
    ]
}

/// If the layer does not hold the flag, the last caveat with `word` in it says why.
fn held_by(result: &Value, flag: &str, layer: &str, word: &str) -> Trial {
    let by = result["enforcement"][flag]["by"].as_array();
    let why = caveat(result, word).unwrap_or_else(|| "the kernel refused it".into());
    require(by.is_some_and(|by| by.contains(&layer.into())), &why)
}

fn caveat(result: &Value, word: &str) -> Option<String> {
    let mut caveats = result["caveats"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str);
    caveats
        .rfind(|caveat| caveat.contains(word))
        .map(Into::into)
}

fn try_user(pair: &Pair) -> Trial {
    let is_nobody = (geteuid().as_raw(), getegid().as_raw()) == (NOBODY, NOBODY);
    match pair.run(&["--user", &(NOBODY - u32::from(is_nobody)).to_string()]) {
        // The ids were changed, and the trial's program is closed to that user.
        Err(failure) if failure.outcome == OutcomeKind::NotStarted => Ok(()),
        other => other.map(drop).map_err(|failure| failure.message),
    }
}
