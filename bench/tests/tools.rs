//! Runs the three tools by their scripts, and shows that each check of the soak can fail.

use curfew_tests::{
    TestDir, is_root, needs, needs_landlock, needs_programs, needs_release_check, repository,
    staged,
};
use std::path::Path;
use std::process::Command;

fn needs_namespaces() -> bool {
    let flags = ["--map-current-user", "--pid", "--fork", "--mount-proc"];
    let tried = Command::new("unshare").args(flags).arg("true").output();
    needs("user namespaces", tried.is_ok_and(|it| it.status.success()))
}

fn needs_peers() -> bool {
    needs_namespaces() && needs_programs(&["prlimit", "tini-static", "bwrap", "curl"])
}

fn script(name: &str, arguments: &[&str], dist: &Path) -> Command {
    let mut command = Command::new(repository().join("scripts").join(name));
    command.args(arguments).env("CURFEW_DIST", dist);
    command
}

#[track_caller]
fn printed(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    stdout
}

/// The tool prints every table that the page has a place for.
fn assert_fits(printed: &str, page: &str) {
    let page = std::fs::read_to_string(repository().join(page)).unwrap();
    let markers = page
        .lines()
        .filter_map(|line| line.strip_prefix("<!-- /")?.strip_suffix(" -->"));
    // A quick run gives no verdicts.
    let expected: Vec<_> = markers.filter(|&name| name != "targets").collect();
    let names: Vec<_> = printed
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    assert!(
        expected.len() > 1 && expected.iter().all(|name| names.contains(name)),
        "{names:?} lacks one of {expected:?}"
    );
}

#[test]
fn the_benchmark_runs_every_part() {
    if needs_release_check() && needs_peers() && needs_programs(&["strace", "go", "python3"]) {
        let tables = printed(&mut script("bench", &["--quick"], &staged("")), 0);
        assert_fits(&tables, "docs/performance.md");
    }
}

#[test]
fn the_comparison_tells_the_tools_apart() {
    if !needs_peers() || !needs_landlock(4) {
        return;
    }
    let tables = printed(&mut script("compare", &["--quick"], &staged("")), 0);
    assert_fits(&tables, "docs/comparison.md");
    let row = |label| {
        let line = tables.lines().find(|line| line.contains(label)).unwrap();
        line.split('|')
            .map(str::trim)
            .skip(2)
            .take(5)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        row("daemon")[..4],
        ["ended", "ended", "survives", "survives"]
    );
    assert_eq!(
        row("loopback"),
        ["denied", "denied", "allowed", "allowed", "denied"]
    );
    assert_eq!(
        row("System V"),
        ["allowed", "denied", "allowed", "allowed", "denied"]
    );
    assert_eq!(
        row("one server")[1..3],
        ["reaches only the first", "reaches both"]
    );
}

/// A flood that is relayed whole, with no signal and no fault.
const RELAYED_FLOOD: [&str; 3] = ["1", "1", "8878"];
/// The same under `--json`.
const CAPTURED_FLOOD: [&str; 3] = ["1", "1", "8921"];

/// A job that spins for 40 ms under `--cpu 50ms`.
const NEAR_CPU_BUDGET: [&str; 3] = ["1", "1", "66124"];

/// A soak of one job, under a shell script in the supervisor's place. `$real` is the true one.
fn soak_with(dir: &TestDir, stand_in: &str, job: [&str; 3]) -> Command {
    let real = staged("supervisor");
    dir.script(
        "supervisor",
        format!("#!/bin/sh\nreal='{}'\n{stand_in}\n", real.display()),
    );
    dir.script("launcher", "");
    script("soak", &job, &dir.path(""))
}

#[test]
fn the_soak_passes_a_faithful_stand_in_and_catches_each_broken_one() {
    if !needs_namespaces() {
        return;
    }
    let dir = TestDir::new();
    for job in [RELAYED_FLOOD, CAPTURED_FLOOD] {
        let report = printed(&mut soak_with(&dir, r#"exec "$real" "$@""#, job), 0);
        assert!(
            report.ends_with("flood: exited\n1 passed, 0 failed\n"),
            "{report}"
        );
    }

    let overcharged = &mut soak_with(&dir, "job spin 60; exit 123", NEAR_CPU_BUDGET);
    let report = printed(overcharged, 0);
    assert!(report.contains("just under a budget: cpu_time"), "{report}");

    // Only root can mount, in the soak's own mount namespace.
    let mounting = r#"mount -t tmpfs leak "$TMPDIR"; exec "$real" "$@""#;
    let leak = is_root().then(|| ("mount left:", mounting.into(), RELAYED_FLOOD));
    let filtered = |filter| format!(r#""$real" "$@" >out; status=$?; {filter} <out; exit $status"#);
    let garbled = |from, to| filtered(format!("LC_ALL=C sed 's/{from}/{to}/'"));
    // The shell kills an orphan, and waits until it is a zombie.
    let zombie = r#"pid=$(job hang >&2 & echo $!); kill $pid
        until grep -q ') Z' /proc/$pid/stat; do :; done"#;
    for (check, stand_in, job) in [
        ("hang:", "exec job hang".into(), RELAYED_FLOOD),
        (
            "survivor:",
            r#"job hang & exec "$real" "$@""#.into(),
            RELAYED_FLOOD,
        ),
        ("zombie:", zombie.into(), RELAYED_FLOOD),
        (
            "folder left:",
            r#"mkdir "$TMPDIR/x"; exec "$real" "$@""#.into(),
            RELAYED_FLOOD,
        ),
        (
            "wrong outcome:",
            r#""$real" "$@"; exit 100"#.into(),
            RELAYED_FLOOD,
        ),
        ("wrong outcome:", "exit 123".into(), NEAR_CPU_BUDGET),
        ("lost byte:", filtered("head -c -1".into()), RELAYED_FLOOD),
        ("lost byte:", garbled("abc", "acb"), RELAYED_FLOOD),
        ("lost byte:", garbled("abcd", "acbd"), CAPTURED_FLOOD),
        ("invalid result:", filtered("true".into()), CAPTURED_FLOOD),
        (
            "invalid result:",
            garbled(r#"stdout_truncated":false"#, r#"stdout_truncated":true"#),
            CAPTURED_FLOOD,
        ),
        (
            "schema",
            garbled(r#""usage""#, r#""other""#),
            CAPTURED_FLOOD,
        ),
    ]
    .into_iter()
    .chain(leak)
    {
        let mut soak = soak_with(&dir, &stand_in, job);
        soak.envs((check == "hang:").then_some(("SOAK_PATIENCE", "1")));
        let report = printed(&mut soak, 1);
        let end = format!(
            "replay: scripts/soak 200 1 {}\n0 passed, 1 failed\n",
            job[2]
        );
        assert!(
            report.contains(check) && report.ends_with(&end),
            "{stand_in}: {report}"
        );
    }
}
