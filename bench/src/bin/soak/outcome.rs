//! Whether the status and the result are among those that a case allows.

use crate::case::{Case, Report, Victim};
use crate::features::Network;
use crate::run::Seen;
use crate::work::{CPU, ERROR, Ending, OUTPUT, WALL, ending};
use rustix::process::Signal;
use serde_json::{Value, json};

pub fn check(case: &Case, seen: &Seen) -> Ending {
    let Seen { status, result, .. } = seen;
    let name = result
        .as_ref()
        .map(|result| result["limit"].as_str().or(result["outcome"].as_str()));
    let allowed = allowed(case, seen);
    let named = |ending: &&Ending| name.is_none_or(|name| name == Some(ending.name));
    let found = allowed
        .iter()
        .find(|ending| ending.status == *status && (*status < 0 || named(ending)));
    let Some(&found) = found else {
        panic!(
            "wrong outcome: status {status} and {} are none of {allowed:?}; stderr ends in {:?}",
            brief(seen),
            String::from_utf8_lossy(&seen.streams[1][seen.streams[1].len().saturating_sub(200)..])
        );
    };
    match result {
        // Its keeper may still have told how the job ended.
        Some(result) if *status == -Signal::KILL.as_raw() => {
            let clean = result["cleanup_error"].is_null();
            // In the caller's group, the job gets the SIGKILL itself.
            let hit = case.same_group && result["signal"] == "SIGKILL";
            let possible =
                hit || result["outcome"] == "cancelled" || allowed.iter().any(|it| named(&it));
            assert!(
                clean && possible,
                "wrong outcome: after SIGKILL, {}",
                brief(seen)
            );
        }
        Some(result) => {
            let wrong = contradiction(case, found, result);
            assert_eq!(
                wrong,
                None,
                "invalid result: for status {status}, {}",
                brief(seen)
            );
        }
        None => {
            let excused = case.report == Report::StatusOnly || *status < 0;
            assert!(
                excused,
                "invalid result: there is none, with status {status}"
            );
        }
    }
    found
}

fn allowed(case: &Case, seen: &Seen) -> Vec<Ending> {
    let mut endings = case.work.endings.clone();
    // When a VM's core is held up, the kernel may charge the process on it for the whole pause.
    let was_charged_more = case.work.cpu.is_some_and(|budget| seen.cpu_time > budget);
    endings.extend(was_charged_more.then_some(CPU));
    match case.blow.map(|blow| (blow.signal, blow.victim)) {
        None => {}
        Some((_, Victim::Keeper)) => endings.push(ERROR),
        // The keeper's death wakes the stopped front, which may be done before its own SIGKILL.
        Some((_, Victim::Both)) => endings.extend([ERROR, ending("killed", -9)]),
        Some((Signal::KILL, _)) => endings.push(ending("killed", -9)),
        Some(_) if case.features.forwards() => endings.extend([
            ending("signaled", 128 + 15),
            ending("exited", 99),
            // It came before there was a command to pass it to.
            ending("cancelled", 128 + 15),
            ending("killed before it began", -15),
        ]),
        Some((_, victim)) => {
            // The fixture exits 99 if the signal reaches a child that it waits for first.
            let statuses = [128 + 15, 128 + 9, case.work.code, 99];
            endings.extend(statuses.map(|status| ending("cancelled", status)));
            endings.push(ending("killed before it began", -15));
            // In the caller's group, the job may end of the signal before the keeper hears of it.
            if case.same_group && victim == Victim::Group {
                endings.extend([ending("signaled", 128 + 15), ending("exited", 99)]);
            }
        }
    }
    endings
}

/// The first key that does not fit the ending.
fn contradiction(case: &Case, ending: Ending, result: &Value) -> Option<&'static str> {
    let exited = ending.name == "exited";
    let elapsed = result["usage"]["wall_seconds"].as_f64();
    let wall = case.work.wall.map(|wall| wall.as_secs_f64());
    let has_dialed =
        exited && case.blow.is_none() && case.features.network == Some(Network::Allowlist);
    let fits = [
        (
            "denied_hosts",
            !has_dialed || result["denied_hosts"] == json!(["refused.test:443"]),
        ),
        ("exit_status", result["exit_status"] == ending.status),
        ("exit_code", !exited || result["exit_code"] == ending.status),
        ("message", exited || result["message"].is_string()),
        ("cleanup_error", result["cleanup_error"].is_null()),
        ("timed_out", result["timed_out"] == (ending.status == 124)),
        (
            "output_limit_exceeded",
            ending != OUTPUT || result["output_limit_exceeded"] == true,
        ),
        ("wall_seconds", ending != WALL || elapsed >= wall),
    ];
    fits.into_iter().find(|(_, fits)| !fits).map(|(key, _)| key)
}

fn brief(seen: &Seen) -> String {
    let Some(result) = &seen.result else {
        return "no result".into();
    };
    let keys = [
        "outcome",
        "limit",
        "exit_status",
        "exit_code",
        "message",
        "cleanup_error",
    ];
    keys.map(|key| format!("{key}={}", result[key])).join(" ")
}
