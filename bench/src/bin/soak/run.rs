//! Runs a case as its caller would, and checks that it leaves nothing behind.

use crate::case::{Blow, Case, RESULT_FILE, Report, Victim};
use crate::host::HOST;
use curfew_bench::family;
use curfew_tests::{PATIENCE, Running, TestDir, parse_result};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, pidfd_open,
    pidfd_send_signal, waitid,
};
use serde_json::Value;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;
use std::{env, fs};

pub struct Seen {
    /// The supervisor's, or -N if signal N killed it.
    pub status: i32,
    pub streams: [Vec<u8>; 2],
    pub result: Option<Value>,
    /// Of the supervisor and the job together.
    pub cpu_time: Duration,
}

pub fn observe(case: &Case) -> Seen {
    let dir = if case.unprivileged {
        TestDir::unprivileged()
    } else {
        TestDir::new()
    };
    let cpu_before = family::reaped_cpu_time();
    let mut running = Running::start(
        dir.command(&case.line())
            .env("HOME", dir.path("../home"))
            .process_group(0),
    );
    let readers = [
        read(running.0.stdout.take().unwrap(), case.slow_reader),
        read(running.0.stderr.take().unwrap(), case.slow_reader),
    ];
    case.blow.inspect(|blow| strike(blow, running.pid()));

    let patience = env::var("SOAK_PATIENCE").map_or(PATIENCE, |seconds| {
        Duration::from_secs(seconds.parse().unwrap())
    });
    let returned = family::exits_within(running.pid(), patience);
    assert!(returned, "hang: the supervisor has not returned");
    let status = running.status();

    // Only the keeper of a killed supervisor may be left, for as long as it takes to clean up.
    let killed = status == -Signal::KILL.as_raw();
    let orphans = family::reap_all(if killed { patience } else { Duration::ZERO });
    let both_killed = killed && case.blow.is_some_and(|blow| blow.victim == Victim::Both);
    let file = fs::read(dir.path(RESULT_FILE)).unwrap_or_default();
    let after = format!("after status {status} {}", String::from_utf8_lossy(&file));
    let orphans = orphans.unwrap_or_else(|| panic!("survivor: {after}"));
    let (folders, mounts) = (HOST.folders_left(&dir), HOST.mounts_left());
    assert!(mounts.is_empty(), "mount left: {mounts:?} {after}");
    if both_killed {
        // Nobody was left to reap the job, or to remove its scratch folder and its cgroup.
        // A cgroup has an inner one, and would otherwise be blamed on this worker's next job.
        for folder in &folders {
            let _ = fs::remove_dir(folder.join("job"));
            let _ = fs::remove_dir(folder);
        }
    } else {
        assert!(orphans <= killed.into(), "zombie: {orphans} {after}");
        assert!(folders.is_empty(), "folder left: {folders:?} {after}");
    }

    let streams = readers.map(|reader| reader.join().unwrap());
    let text = match case.report {
        Report::StatusOnly => Vec::new(),
        Report::Json => streams[0].clone(),
        Report::File => file,
    };
    // Nobody waits for the reader of a killed supervisor.
    let cut_short = killed && case.report == Report::Json && !text.ends_with(b"\n");
    let result = (!text.is_empty() && !cut_short).then(|| parse_result(&text));
    Seen {
        status,
        streams,
        result,
        cpu_time: family::reaped_cpu_time() - cpu_before,
    }
}

/// A slow reader starts late, and takes odd amounts with pauses between them.
fn read(mut source: impl Read + Send + 'static, slow: bool) -> JoinHandle<Vec<u8>> {
    let (amount, millis) = if slow { (40_001, 3) } else { (u64::MAX, 0) };
    spawn(move || {
        let mut all = Vec::new();
        sleep(Duration::from_millis(millis * 20));
        while (&mut source).take(amount).read_to_end(&mut all).unwrap() > 0 {
            sleep(Duration::from_millis(millis));
        }
        all
    })
}

/// The supervisor is not reaped yet, so its pid and its group are still its own.
fn strike(blow: &Blow, supervisor: Pid) {
    if family::exits_within(supervisor, blow.after) {
        return;
    }
    match blow.victim {
        Victim::Supervisor => kill_process(supervisor, blow.signal).unwrap(),
        Victim::Group => kill_process_group(supervisor, blow.signal).unwrap(),
        Victim::Both => {
            kill_process(supervisor, Signal::STOP).unwrap();
            // A front that has not stopped yet could still fork a keeper.
            let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            waitid(WaitId::Pid(supervisor), options).unwrap();
            strike_keeper(blow.signal, supervisor);
            kill_process(supervisor, blow.signal).unwrap();
        }
        Victim::Keeper => {
            while !strike_keeper(blow.signal, supervisor)
                && !family::exits_within(supervisor, Duration::from_micros(100))
            {}
        }
    }
}

/// Returns false if there is no keeper, as during start-up.
fn strike_keeper(signal: Signal, supervisor: Pid) -> bool {
    let keeper = || family::children(supervisor).first().copied();
    let Some(pid) = keeper() else {
        return false;
    };
    // The second look shows that the fd is not of a stranger that has taken over the pid.
    pidfd_open(pid, PidfdFlags::empty())
        .is_ok_and(|fd| keeper() == Some(pid) && pidfd_send_signal(fd, signal).is_ok())
}
