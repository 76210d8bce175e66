//! Hosts that lack a mechanism: jobs still run, and the result and `doctor` say what is weaker.

use curfew_tests::{TestDir, assert_has, needs_landlock, needs_root, staged};
use serde_json::{Value, json};

fn failing_checks(dir: &TestDir, caller: &str) -> Vec<String> {
    let diagnosis: Value =
        serde_json::from_slice(&dir.run(&format!("{caller} doctor --json")).stdout).unwrap();
    let failing = diagnosis["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["works"] == false);
    failing
        .map(|check| check["name"].as_str().unwrap().to_owned())
        .collect()
}

fn has_caveat(result: &Value, word: &str) -> bool {
    result["caveats"]
        .as_array()
        .unwrap()
        .iter()
        .any(|caveat| caveat.as_str().unwrap().contains(word))
}

#[test]
fn limits_and_cleanup_hold_without_each_mechanism() {
    let dir = TestDir::unprivileged();
    for errno in ["EPERM", "ENOSYS"] {
        let all = ["pidfd", "subreaper", "close_range", "landlock"]
            .map(|name| format!("deny {name} {errno}"));
        for host in all.iter().chain([&all.join(" ")]) {
            let run = |arguments: &str| {
                let result = dir
                    .run(&format!(
                        "caller {host} -- supervisor --json --grace 20ms {arguments}"
                    ))
                    .result();
                dir.assert_clean();
                result
            };
            let result = run(
                "job leave ignore 15 orphan quiet settled hang then leave setsid orphan settled hang then exit 3",
            );
            assert_has(&result, json!({"exit_status": 3, "cleanup_error": null}));
            assert_eq!(has_caveat(&result, "subreaper"), host.contains("subreaper"));
            if host.contains("landlock") {
                assert!(
                    has_caveat(&result, "Landlock")
                        && !result["enforcement"]["shield"]
                            .to_string()
                            .contains("landlock")
                );
            }
            let job = "job leave ignore 15 setsid settled hang then begun hang";
            let result = dir.once_begun(|wall| run(&format!("--wall {wall} {job}")));
            assert_eq!(result["limit"], "wall_time");
            assert_eq!(
                run("--memory 20M job children 3 alloc 10 hang")["limit"],
                "memory"
            );
        }
    }
}

#[test]
fn doctor_names_each_missing_mechanism() {
    if !needs_landlock(6) {
        return;
    }
    let dir = TestDir::unprivileged();
    let usual = failing_checks(&dir, "supervisor");
    for (denied, expected) in [
        ("pidfd", &["pidfd"][..]),
        ("subreaper", &["subreaper"]),
        ("close_range", &["close_range"]),
        (
            "landlock_restrict",
            &[
                "landlock",
                "signal_scope",
                "confine",
                "socket_broker",
                "socket_scope",
                "untrusted",
            ],
        ),
        (
            "seccomp",
            &[
                "seccomp",
                "socket_broker",
                "net_namespace",
                "untrusted",
                "no_fork",
                "cpus",
            ],
        ),
    ] {
        let mut failing =
            failing_checks(&dir, &format!("caller deny {denied} EPERM -- supervisor"));
        failing.retain(|name| !usual.contains(name));
        failing.sort();
        let mut expected = expected.to_vec();
        expected.sort();
        assert_eq!(failing, expected);
    }
    assert!(usual.contains(&"user".into()) && !usual.contains(&"rlimit_nproc".into()));
    let broken = dir.run("supervisor doctor --launcher nowhere");
    assert!(
        broken.status == 125 && broken.out().starts_with("NO  launcher"),
        "{}",
        broken.out()
    );
}

#[test]
fn a_root_with_nothing_but_the_pair_and_a_job() {
    if !needs_root() {
        return;
    }
    let dir = TestDir::new();
    for name in ["supervisor", "launcher", "job"] {
        dir.script(name, std::fs::read(staged(name)).unwrap());
    }
    let caller = "caller dup 700 chroot . uid 65534 -- /supervisor";
    let run = |arguments: &str| {
        let result = dir
            .run(&format!("{caller} --json --grace 20ms {arguments}"))
            .result();
        dir.assert_clean();
        result
    };
    let result = run(
        "--memory 50M /job read leave ignore 15 setsid orphan settled hang then alloc 10 say ok alloc 100",
    );
    let expected = json!({
        "exit_code": 99, "stdout": "ok\n", "cleanup_error": null,
        "usage": {"peak_memory_bytes": null, "peak_processes": null, "leftover_processes": null},
        "enforcement": {"memory": {"value": 50 << 20, "by": ["rlimit"]}, "cpu": {"by": ["rlimit"]}},
    });
    assert_has(&result, expected);
    assert!(has_caveat(&result, "/proc"));
    assert_has(
        &run("--cpu 0.5 /job spin 9000"),
        json!({"limit": "cpu_time", "enforcement": {"cpu": {"value": 1}}}),
    );
    // Its empty stdin is a pipe here, which must not make it a helper.
    assert_has(
        &run("--grace 50 /job leave setsid trap 15 settled hang then"),
        json!({"stdout": "got 15\n", "exit_status": 0, "message": null}),
    );
    assert!(failing_checks(&dir, caller).contains(&"proc".into()));

    let blind =
        "caller deny subreaper EPERM deny close_range EPERM chroot . close 0 -- /supervisor --json";
    assert_eq!(
        dir.run(&format!(
            "{blind} /job leave ignore 15 settled hang then exit 3"
        ))
        .result()["exit_status"],
        3
    );
    dir.assert_clean();
    let escaped = dir
        .run(&format!(
            "{blind} /job leave setsid settled sleep 5000 then"
        ))
        .result();
    assert!(
        escaped["cleanup_error"]
            .as_str()
            .unwrap()
            .contains("still holds")
    );
}

#[test]
fn the_proc_of_another_pid_namespace_is_not_trusted() {
    if !needs_root() || !curfew_tests::needs_programs(&["unshare"]) {
        return;
    }
    let dir = TestDir::new();
    let result = dir.run("unshare --pid --fork supervisor --json --same-group job leave setsid settled hang then").result();
    assert!(
        result["exit_status"] == 0 && has_caveat(&result, "/proc"),
        "{result}"
    );
}
