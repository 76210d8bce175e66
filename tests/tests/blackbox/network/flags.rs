//! The flags themselves, and hosts that can't hold them. No job here sends anything.

use curfew_tests::{Guest, Kernel, TestDir, assert_has, needs_guests, needs_landlock};
use serde_json::{Value, json};

#[test]
fn a_bad_host_or_proxy_is_named_before_the_job_starts() {
    let dir = TestDir::new();
    for (line, words) in [
        (
            "supervisor --network local",
            ["--network", "all, loopback, none"],
        ),
        (
            "supervisor --allow-host https://a.test/",
            ["https://a.test/", "no scheme"],
        ),
        (
            "supervisor --allow-host a.test:http",
            ["a.test:http", "a port"],
        ),
        (
            "supervisor --allow-host '*'",
            ["--allow-host", "*.example.org"],
        ),
        ("supervisor --allow-host ''", ["--allow-host", "empty"]),
        (
            "env HTTPS_PROXY=socks5://me:secret@localhost supervisor --allow-host a.test",
            ["HTTPS_PROXY", "http://"],
        ),
    ] {
        let finished = dir.run(&format!("{line} touch ran"));
        finished.assert_says("supervisor", 125, &words);
        assert!(!dir.path("ran").exists() && !finished.err().contains("secret"));
    }
}

#[test]
fn the_last_mode_wins_and_hosts_add_up() {
    if !needs_landlock(4) {
        return;
    }
    let dir = TestDir::new();
    dir.write("hosts", "--no-network\r\n--allow-host a.test\r\n");
    for (flags, mode, hosts) in [
        ("--no-network --network all", Value::Null, Value::Null),
        (
            "--network loopback --no-network",
            json!("none"),
            Value::Null,
        ),
        (
            "--no-network --network ' Loopback'",
            json!("loopback"),
            Value::Null,
        ),
        ("--network all --allow-host a.test", json!("none"), json!(1)),
        (
            "--profile ./hosts --allow-host 'b.test, c.test:443'",
            json!("none"),
            json!(3),
        ),
        (
            "--profile ./hosts --network loopback",
            json!("loopback"),
            json!(1),
        ),
        (
            "--profile ./hosts --network none",
            json!("none"),
            Value::Null,
        ),
        ("--profile ./hosts --network all", Value::Null, Value::Null),
    ] {
        let enforcement = &dir.json(&format!("{flags} true"))["enforcement"];
        let values = ["network", "allow_host"].map(|key| &enforcement[key]["value"]);
        assert_eq!(values, [&mode, &hosts], "{flags}");
    }
}

#[test]
fn a_host_with_neither_way_runs_nothing() {
    if !needs_landlock(4) {
        return;
    }
    let dir = TestDir::unprivileged();
    for (host, reason) in [
        ("caller deny landlock ENOSYS --", "Linux 6.7"),
        ("caller deny landlock_restrict EPERM --", "Landlock"),
        ("caller deny seccomp EPERM --", "seccomp"),
        (
            "supervisor --policy off --network loopback",
            "outer supervisor",
        ),
    ] {
        for (flag, value) in [("--network", "loopback"), ("--allow-host", "a.test")] {
            dir.run(&format!("{host} supervisor {flag} {value} touch ran"))
                .assert_says("supervisor", 125, &[flag, reason]);
            assert!(!dir.path("ran").exists());
        }
    }
}

#[test]
fn each_kernel_gives_the_rule_or_refuses() {
    if !needs_guests() {
        return;
    }
    let job = "--network loopback connects timer 20 1";
    let served = json!({"stdout": "{\"connected\": 20, \"interrupted\": 0}\n"});
    let old = Guest::user(Kernel::Linux6_1);
    old.shell(&format!("supervisor {job}")).assert_says(
        "supervisor",
        125,
        &["--isolate", "Linux 6.7"],
    );
    assert_has(
        &old.json(&format!("--isolate always {job}")),
        served.clone(),
    );
    assert_has(&Guest::user(Kernel::Linux6_12).json(job), served);
}

#[test]
fn the_keepers_threads_are_no_way_to_signal_it() {
    if !needs_landlock(4) {
        return;
    }
    let job = "-c 'cd /proc/$PPID/task; for id in *; do job probe $id; done'";
    let result = TestDir::unprivileged().json(&format!("--allow-host a.test {job}"));
    assert_eq!(result["stdout"], "EPERM\n".repeat(3));
}
