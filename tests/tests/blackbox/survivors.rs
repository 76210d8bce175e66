//! Nothing stays behind when the supervisor's own processes die, or lack the usual privileges.

use curfew_tests::{Running, TestDir, assert_has, needs_programs, needs_root, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

/// Returns the front, and the pids of the front and the keeper.
fn start(dir: &TestDir, flags: &str, child: &str) -> (Running, [Pid; 2]) {
    let mut running = dir.start(&format!(
        "supervisor {flags} job leave {child} settled hang then ids hang"
    ));
    let keeper = running.line().split(' ').nth(1).unwrap().parse().unwrap();
    let pids = [running.pid(), Pid::from_raw(keeper).unwrap()];
    (running, pids)
}

fn stop(pid: Pid) {
    kill_process(pid, Signal::STOP).unwrap();
    let stat = format!("/proc/{pid}/stat");
    wait_until("it has stopped", || {
        std::fs::read_to_string(&stat).unwrap().contains(") T ")
    });
}

#[test]
fn the_jobs_group_dies_when_both_processes_are_killed() {
    let dir = TestDir::new();
    for order in [[0, 1], [1, 0]] {
        let (_running, pids) = start(&dir, "", "");
        // Stopped, neither can clean up after the other.
        pids.into_iter().for_each(stop);
        for index in order {
            let _ = kill_process(pids[index], Signal::KILL);
        }
        wait_until("the job is gone", || dir.is_clean());
    }
}

#[test]
fn a_process_that_is_being_forked_dies_with_the_group() {
    let dir = TestDir::new();
    for _ in 0..300 {
        let mut running = dir.start("supervisor --processes none hopper plain job ids hang");
        let keeper = running.line().split(' ').nth(1).unwrap().parse().unwrap();
        let pids = [running.pid(), Pid::from_raw(keeper).unwrap()];
        for signal in [Signal::STOP, Signal::KILL] {
            for pid in pids {
                let _ = kill_process(pid, signal);
            }
        }
        running.status();
    }
    wait_until("every job is gone", || dir.is_clean());
}

#[test]
fn a_job_that_takes_the_supervisors_memory_away_does_not_outlive_it() {
    if !needs_programs(&["prlimit"]) {
        return;
    }
    let dir = TestDir::unprivileged();
    let front = "$(cut -d' ' -f4 /proc/$PPID/stat)";
    let starve = format!("for pid in {front} $PPID; do prlimit --as=1 --pid $pid; done");
    dir.write(
        "job.sh",
        format!("job leave settled hang then; {starve}; job out 9000000 hang"),
    );
    // Capturing that much needs memory that the keeper can't get.
    let finished = dir.run("supervisor --no-shield --json --output none sh job.sh");
    assert!(finished.status != 0 && finished.stdout.len() < 9_000_000);
    wait_until("the job is gone", || dir.is_clean());
}

#[test]
fn the_job_ends_when_one_process_is_killed_while_the_other_is_stopped() {
    let dir = TestDir::new();
    for killed in [0, 1] {
        let (_running, pids) = start(&dir, "--scratch", "ignore 1 setsid");
        // The front first, or it would let the keeper go on.
        pids.into_iter().for_each(stop);
        kill_process(pids[killed], Signal::KILL).unwrap();
        wait_until("the job and its scratch folder are gone", || dir.is_clean());
    }
}

#[test]
fn an_outer_supervisor_removes_the_scratch_folder_of_an_inner_one_that_it_killed() {
    let dir = TestDir::unprivileged();
    dir.write(
        "inner.sh",
        "trap '' TERM; (cd; seq 3000 | xargs touch); echo ready; sleep 60",
    );
    let mut beside = dir.start("supervisor --scratch -c 'echo $HOME; sleep 60'");
    let in_use = beside.line();
    dir.shell("mkdir ../tmp/curfew-job-notes");
    let outer = dir.start_ready(
        "env -u TMPDIR supervisor --cancel-grace 0 -- env TMPDIR=../tmp supervisor --scratch sh inner.sh",
    );
    outer.signal(Signal::TERM);
    outer.finish();
    std::fs::remove_dir(dir.path("../tmp/curfew-job-notes")).expect("a look-alike was spared");
    let left: Vec<_> = std::fs::read_dir(dir.path("../tmp"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert!(
        left.len() == 1 && in_use.ends_with(left[0].to_str().unwrap()),
        "{left:?}"
    );
}

#[test]
fn an_unfinished_scratch_folder_is_removed_only_once_it_is_old() {
    let dir = TestDir::unprivileged();
    let listed = dir.shell(
        "(cd ../tmp; mkdir .curfew-job-0123456789abcdef .curfew-job-fedcba9876543210; touch -d yesterday .c*0)
        supervisor --scratch true; ls -A ../tmp",
    );
    assert_eq!(listed.out(), ".curfew-job-0123456789abcdef\n");
}

#[test]
fn scratch_and_result_work_for_another_user_with_three_capabilities() {
    if !needs_root() || !needs_programs(&["setpriv"]) {
        return;
    }
    let dir = TestDir::new();
    dir.shell("mkdir -m 777 out");
    let mess = "mv out old; mkdir out; echo {} >out/r; chmod 500 out; cd; mkdir -p a/b; touch a/b/c; chmod 0 a/b a";
    let three = "setpriv --bounding-set -all,+setuid,+setgid,+kill";
    let finished = dir.run(&format!(
        "{three} supervisor --user 1000 --scratch --result out/r -c '{mess}'"
    ));
    assert_eq!(finished.status, 0, "{}", finished.err());
    assert_has(
        &dir.result("out/r"),
        json!({"exit_code": 0, "cleanup_error": null}),
    );
    dir.assert_clean();
}

#[test]
fn the_scratch_remover_changes_no_mode_by_a_name_that_could_be_a_symlink() {
    if !needs_programs(&["strace"]) {
        return;
    }
    let dir = TestDir::unprivileged();
    dir.script(
        "lock",
        "#!/bin/sh\ncd; umask 0; mkdir -p locked/inner; chmod 0 \"$HOME/locked\"",
    );
    assert_eq!(
        dir.run("strace -f -o calls supervisor --no-shield --scratch ./lock")
            .status,
        0
    );
    dir.assert_clean();
    let calls = String::from_utf8_lossy(&dir.read("calls")).into_owned();
    assert!(
        calls.contains("\"locked\", AT_REMOVEDIR"),
        "the removal was not traced"
    );
    // Plain fchmodat takes no flags, and so follows a symlink.
    assert!(
        !calls
            .lines()
            .any(|call| call.contains(" fchmodat(") && call.contains(", \"locked\""))
    );
}
