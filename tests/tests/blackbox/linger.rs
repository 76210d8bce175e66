//! `--linger`: helpers finish, other leftovers are ended at once, and a loss is never a success.

use curfew_tests::{
    Running, TestDir, assert_has, needs_namespaces, needs_programs, needs_root, wait_until,
};
use rustix::process::Signal;
use serde_json::{Value, json};

/// With this `--linger`, a wait for the wrong leftover outlasts the harness's patience.
const LONG: &str = "--linger 100 --policy off --shell bash";

/// Each leaves a helper that puts `data` and a newline in `out`, well after the command's exit.
const HELPERS: [&str; 8] = [
    "echo data > >(sleep .3; cat >out)",
    // It has read everything, and waits as for a server's answer.
    "echo data > >(cat >part; sleep .3; mv part out)",
    "exec > >(tail -1 >part; sleep .3; mv part out); echo data",
    // Its input ends only when the other leftover does.
    "exec > >(tail -1 >part; sleep .3; mv part out); sleep 100 & echo data",
    "exec > >(tail -1 >part; sleep .3; mv part out); job leave ignore 15 settled hang then; echo data",
    "echo data | { sleep .3; cat; } | cat >out &",
    "(echo data | { cat >part; sleep .3; }; mv part out) &",
    "rm -f p; mkfifo p; { cat >part; sleep .3; mv part out; } <p & echo data >p",
];

fn run(dir: &TestDir, before: &str, flags: &str, text: &str) -> Value {
    let line = format!("{before} supervisor --json {LONG} {flags} -c");
    let result = Running::start(dir.command(&line).arg(text))
        .finish()
        .result();
    dir.assert_clean();
    result
}

#[track_caller]
fn assert_finishes(dir: &TestDir, before: &str, flags: &str, text: &str) {
    let result = run(dir, before, flags, text);
    assert_has(&result, json!({"exit_status": 0, "message": null}));
    let out = std::fs::read(dir.path("out")).unwrap_or_default();
    assert_eq!(out, b"data\n", "{before} {flags} {text}");
    std::fs::remove_file(dir.path("out")).unwrap();
}

#[test]
fn a_helper_finishes() {
    for text in HELPERS {
        assert_finishes(&TestDir::new(), "", "", text);
    }
}

#[test]
fn a_helper_finishes_however_the_job_is_followed() {
    let hosts = [
        ("", "--same-group --no-defaults"),
        ("", "--pty"),
        ("caller deny pidfd EPERM --", ""),
        ("caller deny subreaper EINVAL --", ""),
    ];
    for (before, flags) in hosts {
        assert_finishes(&TestDir::unprivileged(), before, flags, HELPERS[3]);
    }
    if needs_namespaces() {
        assert_finishes(&TestDir::unprivileged(), "", "--isolate always", HELPERS[3]);
    }
    if needs_root() {
        assert_finishes(&TestDir::new(), "", "--user 65534", HELPERS[5]);
    }
}

#[test]
fn a_helper_finishes_without_proc() {
    if needs_root() {
        let text = "echo data | { sleep .3; cat >out; } & sleep 100 &";
        assert_finishes(
            &TestDir::new(),
            "caller isolate -- sh -c 'mount -t tmpfs none /proc && exec \"$@\"' sh",
            "",
            text,
        );
    }
}

#[test]
fn output_through_tee_is_never_lost() {
    let dir = TestDir::new();
    for _ in 0..20 {
        let text = "exec > >(tee log) 2>&1; echo FATAL; exit 1";
        let expected = json!({"exit_status": 1, "stdout": "FATAL\n", "hints": [], "usage": {"leftover_processes": 0}});
        assert_has(&run(&dir, "", "", text), expected);
        assert_eq!(dir.read("log"), b"FATAL\n");
    }
}

#[test]
fn an_archive_is_whole() {
    let dir = TestDir::new();
    for text in [
        "seq 900000 | tee >(gzip -9 >o.gz) | wc -l",
        "seq 900000 >big; gzip -9 <big >o.gz &",
        "seq 900000 >big; (cat big | gzip -9 >part; mv part o.gz) &",
    ] {
        assert_has(&run(&dir, "", "", text), json!({"exit_status": 0}));
        assert_eq!(
            dir.shell("zcat o.gz | wc -l; rm o.gz").words(),
            "900000",
            "{text}"
        );
    }
}

#[test]
fn a_leftover_that_only_waits_is_ended_at_once() {
    let dir = TestDir::new();
    for text in [
        "sleep 100 &",
        "(sleep 100; echo late) &",
        "sleep 100 | cat | cat &",
        "(sleep 100 | gzip >log) &",
        "yes | sleep 100 &",
        "echo a | while read a; do sleep 100 & done",
        "while :; do sleep .01; done 3>log &",
        "while :; do :; done &",
        "mkfifo p; cat <>p &",
    ] {
        let result = run(&dir, "", "--wall 40", text);
        assert_has(&result, json!({"exit_status": 0, "message": null}));
        assert!(
            result["usage"]["leftover_processes"].as_u64() > Some(0),
            "{text}"
        );
    }
    // The caller's input is not the job's data.
    let text = format!("echo input | supervisor {LONG} -i job leave settled hang then");
    assert_eq!(dir.shell(&text).status, 0);
}

#[test]
fn a_server_on_a_pipe_is_no_helper() {
    if !needs_programs(&["perl"]) {
        return;
    }
    let server = "use IO::Socket; $s = IO::Socket::INET->new(Listen => 1, LocalAddr => q(127.0.0.1)); mkdir q(up); sleep 100";
    for before in ["", "caller deny pidfd EPERM --"] {
        let text = format!("echo '{server}' | perl & until [ -d up ]; do sleep .01; done");
        let expected = json!({"exit_status": 0, "usage": {"leftover_processes": 1}});
        assert_has(&run(&TestDir::new(), before, "", &text), expected);
    }
}

/// The command goes on only once its helper has started.
const STUCK: &str =
    "echo data > >(touch up; sleep 100; cat >out); until [ -e up ]; do sleep .01; done";

#[test]
fn a_helper_that_is_cut_short_is_no_success() {
    for (flags, end, status) in [
        ("--linger 0.2", "", 125),
        ("--linger 0", "", 125),
        ("--linger 0.2", "exit 3", 3),
    ] {
        let result = run(&TestDir::new(), "", flags, &format!("{STUCK}; {end}"));
        assert_has(&result, json!({"exit_status": status}));
        let message = result["message"].as_str().unwrap();
        assert!(
            message.contains("'bash'") && message.contains("--linger"),
            "{message}"
        );
    }
}

#[test]
fn every_limit_holds_while_a_helper_works() {
    for (flags, helper, limit) in [
        ("--wall 1", "sleep 100; cat", "wall_time"),
        ("--idle 1", "sleep 100; cat", "idle_time"),
        ("--cpu 0.3", "while :; do :; done", "cpu_time"),
        ("--output 1k", "sleep .2; yes", "output"),
    ] {
        let result = run(&TestDir::new(), "", flags, &format!("echo > >({helper})"));
        assert_has(&result, json!({"outcome": "limit", "limit": limit}));
    }
}

#[test]
fn a_cancel_ends_the_wait_for_a_helper() {
    let dir = TestDir::new();
    let text =
        "echo > >(while kill -0 $$; do sleep .01; done 2>&-; sleep .2; echo ready; sleep 100; cat)";
    let mut running = Running::start(dir.command(&format!("supervisor {LONG} -c")).arg(text));
    assert_eq!(running.line(), "ready");
    running.signal(Signal::TERM);
    running
        .finish()
        .assert_says("supervisor", 125, &["cut short"]);
    wait_until("nothing is left", || dir.is_clean());
}

#[test]
fn gits_detached_maintenance_finishes() {
    if !needs_programs(&["git"]) {
        return;
    }
    let dir = TestDir::new();
    let commit = "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a";
    // Two packs are over this limit, so the next commit has them joined.
    let set_up = format!(
        "git init -q; for i in 1 2; do {commit}; git -c gc.autoDetach=false repack -q; done; git config gc.autoPackLimit 1"
    );
    let quiet =
        "export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=maintenance.auto GIT_CONFIG_VALUE_0=false";
    assert_eq!(dir.shell(&format!("{quiet}; {set_up}")).status, 0);
    for _ in 0..5 {
        let expected = json!({"exit_status": 0, "hints": [], "usage": {"leftover_processes": 0}});
        assert_has(&run(&dir, "", "", commit), expected);
        assert_eq!(
            dir.shell("ls .git/objects/pack/*.pack | wc -l").words(),
            "1"
        );
    }
}
