//! `--disk`: the space that the job adds to its folders.

use curfew_tests::{Bundle, Guest, Kernel, TestDir, assert_has, needs_guests};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

fn added(result: &Value) -> u64 {
    result["usage"]["disk_bytes"].as_u64().unwrap()
}

fn run(dir: &TestDir, flags: &str, text: &str) -> Value {
    dir.json(&format!("--disk 8M --policy off {flags} -c '{text}'"))
}

#[track_caller]
fn assert_over(result: &Value) {
    assert_has(
        result,
        json!({"outcome": "limit", "limit": "disk", "exit_status": 123, "cleanup_error": null}),
    );
    assert!(added(result) > 8 * MIB, "{result}");
}

#[track_caller]
fn assert_passed(result: &Value) {
    assert_has(result, json!({"outcome": "exited", "exit_status": 0}));
}

/// More entries than are measured before the job starts, and a large file below them.
fn large_workspace() -> TestDir {
    let dir = TestDir::unprivileged();
    let text = "mkdir -p old/deep && head -c 20M /dev/zero >old/deep/big && seq 3000 | xargs touch";
    // File times are coarse, so one from the last tick could be the job's.
    assert_eq!(dir.shell(&format!("{text} && sleep 0.02")).status, 0);
    dir
}

#[test]
fn each_way_to_fill_the_disk_ends_the_job() {
    for text in [
        "mkdir a; cd a; head -c 10M /dev/zero | split -b 4k -a 4",
        "fallocate -l 5M a; fallocate -l 5M b",
        "exec greedy nameless 5 . nameless 5 . hold",
        "exec 3>a; rm a; head -c 9M /dev/zero >&3",
        "head -c 9M /dev/zero >~/a",
        "mkdir a; exec 3>a/b; chmod 0 a; head -c 9M /dev/zero >&3",
        "d=$(printf d/%.0s $(seq 300)); mkdir -p $d d/$d e; fallocate -l 5M $d/a; fallocate -l 5M e/a",
    ] {
        let dir = TestDir::unprivileged();
        let result = run(&dir, "--scratch", &format!("{text}; sleep 40"));
        assert_over(&result);
        assert!(result["message"].as_str().unwrap().contains("--disk"));
        assert_has(
            &result,
            json!({"signal": "SIGTERM", "enforcement": {"disk": {"value": 8 * MIB, "by": ["supervisor"]}}}),
        );
        dir.shell("chmod -R u+rwx .");
    }
}

#[test]
fn a_job_that_ends_between_checks_is_still_named() {
    for dir in [TestDir::unprivileged(), large_workspace()] {
        assert_over(&dir.json("--disk 8M fallocate -l 9M a"));
        assert_over(&run(&dir, "", "head -c 9M /dev/zero >b"));
        assert_over(&run(&dir, "--scratch", "fallocate -l 9M ~/a"));
    }
}

/// This rests on the filesystem's own total, so it needs one where nothing else is deleted meanwhile.
#[test]
fn growth_of_a_file_that_no_walk_has_reached_yet_counts() {
    if needs_guests() {
        let text = "mkdir old; head -c 4M /dev/zero >old/big; seq 400 | xargs touch
            supervisor --json --disk 8M -c 'dd if=/dev/zero bs=1M count=9 >>old/big'";
        assert_over(&Guest::user(Kernel::Linux6_1).shell(text).result());
    }
}

#[test]
fn a_job_that_rewrites_or_cleans_up_is_left_alone() {
    for text in [
        "for i in $(seq 20); do head -c 6M /dev/zero >a; done",
        "for i in $(seq 10); do for f in a b; do head -c 6M /dev/zero >$f; rm $f; done; done",
        "for i in $(seq 50); do for f in a b; do fallocate -l 6M $f; : >$f; done; done",
        "head -c 6M /dev/zero >a; ln a b; ln a c; truncate -s 60M sparse; sleep 0.3",
    ] {
        assert_passed(&run(&TestDir::unprivileged(), "", text));
    }
}

#[test]
fn what_was_there_before_is_not_the_jobs() {
    for text in [
        "echo more >>old/deep/big",
        "dd if=/dev/zero of=old/deep/big bs=1M count=20 conv=notrunc",
        "mv old new",
    ] {
        assert_passed(&run(&large_workspace(), "", &format!("{text}; sleep 0.3")));
    }
    for text in [
        "head -c 20M /dev/zero >big",
        "rm big; head -c 24M /dev/zero >other",
    ] {
        let dir = TestDir::new();
        dir.write("big", vec![1; 20 << 20]);
        assert_passed(&run(&dir, "", &format!("{text}; sleep 0.3")));
    }
}

#[test]
fn the_figure_is_what_the_job_left_in_all_of_its_folders() {
    let dir = TestDir::unprivileged();
    dir.shell("mkdir root elsewhere");
    let text = "for f in root/a later/a ~/a elsewhere/a; do mkdir -p later; head -c 1M /dev/zero >$f; done";
    let result = run(
        &dir,
        "--scratch --root root --root root --write later/",
        text,
    );
    assert_passed(&result);
    assert!(
        (3 * MIB..3 * MIB + MIB / 8).contains(&added(&result)),
        "{result}"
    );
    assert_eq!(added(&dir.json("--disk 1M true")), 0);
    assert_eq!(dir.json("true")["usage"]["disk_bytes"], Value::Null);
}

#[test]
fn a_large_workspace_that_is_left_alone_is_not_walked_first() {
    if !curfew_tests::needs_programs(&["strace"]) {
        return;
    }
    let dir = large_workspace();
    let traced = dir.shell("strace -f -o trace -e trace=statx,execve supervisor --disk 8M true");
    assert_eq!(traced.status, 0, "{}", traced.err());
    let trace = String::from_utf8(dir.read("trace")).unwrap();
    let before_launch = trace.split("execve(").nth(1).unwrap();
    assert!((1..300).contains(&before_launch.matches("statx(").count()));
}

#[test]
fn a_job_that_writes_on_through_its_grace_loses_it() {
    let text = "trap \"\" TERM; for i in $(seq 100); do head -c 2M /dev/zero >$i; sleep 0.02; done; sleep 40";
    let result = run(&TestDir::new(), "--grace 99", text);
    assert_over(&result);
    assert_eq!(result["signal"], "SIGKILL");
}

#[test]
fn a_profiles_shared_folders_are_not_the_jobs() {
    let dir = TestDir::new();
    dir.shell("mkdir root cache; mkdir -m 1777 shared");
    let [cache, shared] = ["cache", "shared"].map(|name| dir.path(name).display().to_string());
    dir.write("flags", format!("--write {cache} --write {shared}"));
    let fill = |flags: &str, folder: &str| {
        let text = format!("fallocate -l 9M $(mktemp -p {folder})");
        run(
            &dir,
            &format!("--profile ./flags --root root {flags}"),
            &text,
        )
    };
    assert_passed(&fill("", "cache"));
    assert_over(&fill("--write shared", "shared"));
    if curfew_tests::needs_landlock(1) {
        assert_over(&fill("--confine write", "cache"));
        let result = fill("--confine write", "shared");
        assert_passed(&result);
        assert!(result["caveats"].to_string().contains("--disk"), "{result}");
    }
}

#[test]
fn the_file_of_tee_is_not_the_jobs() {
    assert_passed(&TestDir::new().json("--disk 100k --tee log job out 500000"));
}

#[test]
fn it_is_refused_where_there_is_no_folder_to_measure() {
    let refused = TestDir::new().shell("cd /; supervisor --disk 1M true");
    refused.assert_says("supervisor", 125, &["--disk", "--root"]);
}

#[test]
fn it_holds_for_another_user_in_a_container() {
    let Some(bundle) = Bundle::ordinary() else {
        return;
    };
    assert_over(&bundle.json("--disk 8M --user 1000 --scratch -c 'exec greedy nameless 9 ~ hold'"));
}
