//! The main claims on Debian's own kernels, as root and as an ordinary user.

use curfew_tests::{Guest, Kernel, assert_has, needs_guests, parse_result};
use serde_json::{Value, json};

#[test]
fn each_guest_is_as_the_tests_suppose() {
    for guest in Guest::all() {
        let finished = guest.shell_clean(
            r#"uname -r | cut -d. -f1,2; id -u; job landlock-abi; echo $?; ls /sys/class/net
            grep -c '^/dev/vda / ext4' /proc/mounts; cat "$CGROUP/cgroup.controllers"
            mkdir "$CGROUP/child"; sh -c 'echo 0 >"$CGROUP/child/cgroup.procs"' && rmdir "$CGROUP/child"
            echo complaint >/dev/stderr; exit 7"#,
        );
        let version = guest.kernel.name().split('-').next().unwrap();
        let uid = if guest.is_root { 0 } else { 1000 };
        let abi = guest.kernel.landlock_abi();
        assert_eq!(
            (finished.status, finished.out(), &*finished.err()),
            (
                7,
                format!("{version}\n{uid}\n{abi}\nlo\n1\ncpu memory pids\n"),
                "complaint\n"
            )
        );
    }
}

#[test]
fn what_a_script_leaves_in_a_guest_is_noticed_and_removed() {
    if !needs_guests() {
        return;
    }
    let guest = Guest::user(Kernel::USUAL);
    let report = guest.report("job leave settled hang then; mkdir /tmp/folder $CGROUP/child");
    for leftover in ["job leave settled hang", "/tmp/folder", "delegated/child"] {
        assert!(report.left.contains(leftover), "{}", report.left);
    }
    assert_eq!(guest.shell_clean("pidof job").out(), "");
}

/// Jobs over each limit, all in one script: a call to a guest is costly.
#[test]
fn every_limit_holds_and_is_named() {
    let cases = [
        ("--wall 100ms job ignore 15 fork 2 hang", "wall_time"),
        ("--idle 100ms job hang", "idle_time"),
        ("--cpu 300ms job children 2 spin 50000", "cpu_time"),
        ("--memory 30M job fork 3 alloc 12 hang", "memory"),
        ("--processes 5 job storm-sessions 4 hang", "processes"),
        ("--output 1k job out 2000 hang", "output"),
        ("--file-size 1k -c 'exec job out 2000 >file'", "file_size"),
    ];
    for guest in Guest::all() {
        let results = results(guest, &cases.map(|case| case.0));
        for (result, (_, limit)) in results.iter().zip(cases) {
            assert_has(result, json!({"limit": limit, "cleanup_error": null}));
        }
    }
}

#[test]
fn a_job_under_its_limits_is_not_named() {
    let jobs = [
        "--cpu 1 job spin 700 exit 3",
        "--memory 40M job share 24 children 3 touch sleep 200",
        "--memory 40M job reserve 900 alloc 24 sleep 200 exit 3",
        "--processes 4 job threads 20 fork 3 sleep 200 exit 3",
        "--output 1k job out 1024 exit 3",
    ];
    for guest in Guest::all() {
        for result in results(guest, &jobs) {
            assert_has(&result, json!({"outcome": "exited", "limit": null}));
        }
    }
}

#[test]
fn nothing_outlives_the_command() {
    let jobs = [
        "--scratch job leave ignore 15 setsid orphan settled hang then",
        "job leave setsid settled raise 19 hang then",
        "--same-group job leave ignore 15 storm-sessions 3 settled hang then",
        "--processes none job leave ignore 15 settled hop-sessions then",
    ];
    for guest in Guest::all() {
        for result in results(guest, &jobs) {
            assert_has(&result, json!({"exit_status": 0, "cleanup_error": null}));
        }
    }
}

#[test]
fn a_cancel_reaches_the_job_and_a_killed_supervisor_leaves_nothing() {
    let text = r#"mkfifo pipe
        for signal in TERM KILL; do
            supervisor -q --scratch --cancel-grace 100 job leave setsid settled hang then trap 15 ready hang >pipe &
            { read -r ready; kill -$signal $!; cat; } <pipe
            wait $!; echo $?
        done 2>/dev/null
        while pidof supervisor >/dev/null; do sleep 0.05; done"#;
    for guest in Guest::all() {
        assert_eq!(guest.shell_clean(text).out(), "got 15\n0\n137\n");
    }
}

#[test]
fn containment_holds_or_the_result_says_what_is_missing() {
    let jobs = [
        "--no-network job socket 2 1 socket 1 1",
        "-c 'job probe $PPID'",
        "true",
        "--confine write job create new create /var/tmp/new",
    ];
    for guest in Guest::all() {
        let [offline, signalling, plain, confined] = &results(guest, &jobs)[..] else {
            unreachable!()
        };
        assert_eq!(offline["stdout"], "EPERM\nok\n");
        assert_eq!(signalling["stdout"], "EPERM\n");

        let has_landlock = guest.kernel.landlock_abi() > 0;
        let claims_landlock = plain["enforcement"]["shield"]
            .to_string()
            .contains("landlock");
        assert_eq!(claims_landlock, has_landlock, "{plain}");
        if has_landlock {
            assert_has(
                confined,
                json!({"exit_status": 0, "stdout": "ok\nEACCES\n"}),
            );
        } else {
            assert!(plain["caveats"].to_string().contains("Landlock"), "{plain}");
            assert_has(confined, json!({"exit_status": 125, "exit_code": null}));
        }
    }
}

/// The result of `supervisor --json` with each of these arguments. Nothing may be left behind.
#[track_caller]
fn results(guest: Guest, jobs: &[&str]) -> Vec<Value> {
    let lines = jobs
        .iter()
        .map(|job| format!("supervisor --json -q {job}\n"));
    let finished = guest.shell_clean(&lines.collect::<String>());
    let lines = finished.stdout.split_inclusive(|&byte| byte == b'\n');
    let results: Vec<_> = lines.map(parse_result).collect();
    assert_eq!(results.len(), jobs.len(), "{}", finished.err());
    results
}
