//! Nothing of a job is left, however it hides. `TestDir::json` fails if anything is.

use curfew_tests::{TestDir, assert_has, needs_programs, needs_root};
use serde_json::json;

/// Ways for a child to linger, each ending in the state that it lingers in.
const LINGERING: [&str; 6] = [
    "settled hang",
    "setsid settled hang",
    "setsid orphan setsid orphan quiet settled hang",
    "ignore 15 ignore 1 setsid settled hang",
    "settled raise 19 hang",
    "setsid behead settled hang",
];

#[test]
fn a_child_that_holds_stdout_does_not_hold_the_result() {
    let result =
        TestDir::new().json("--grace 50 job leave say child settled hang then say parent exit 3");
    let expected = json!({"outcome": "exited", "exit_code": 3, "stdout": "child\nparent\n", "usage": {"leftover_processes": 1}});
    assert_has(&result, expected);
}

#[test]
fn no_child_outlives_the_command_or_a_limit() {
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        for child in LINGERING {
            for flags in ["", "--same-group", "--no-defaults --no-shield"] {
                let result = dir.json(&format!("{flags} --grace 20ms job leave {child} then"));
                assert_has(&result, json!({"exit_status": 0, "cleanup_error": null}));
            }
            let job = format!("job leave {child} then begun hang");
            let result =
                dir.once_begun(|wall| dir.json(&format!("--wall {wall} --grace 20ms {job}")));
            assert_eq!(result["exit_status"], 124);
        }
    }
}

#[test]
fn each_leftover_gets_one_sigterm_and_its_grace() {
    let stopped = "leave trap 15 setsid settled raise 19 hang then";
    let nested = "leave setsid trap 15 fork 1 settled hang then";
    let in_group = "leave report 15 settled sleep 9000 sleep 100 then";
    for (children, count) in [(stopped, 1), (in_group, 1), (nested, 2)] {
        let result = TestDir::new().json(&format!("--grace 50 job {children}"));
        assert_eq!(result["stdout"], "got 15\n".repeat(count), "{children}");
    }
}

/// The kernel goes through the whole group each time, so once for each member would be quadratic.
#[test]
fn a_group_of_orphans_is_not_signalled_once_for_each_member() {
    if !needs_programs(&["strace"]) {
        return;
    }
    let dir = TestDir::new();
    dir.write(
        "many",
        "trap '' TERM; for _ in $(seq 100); do sleep 60 & done",
    );
    let traced = "strace -f -o calls -e trace=kill -e signal=none";
    let finished = dir.run(&format!(
        "{traced} supervisor --processes 200 --grace 0 sh many"
    ));
    assert_eq!(finished.status, 0, "{}", finished.err());
    dir.assert_clean();
    let calls = String::from_utf8(dir.read("calls")).unwrap();
    assert!(
        (1..50).contains(&calls.matches("kill(-").count()),
        "{calls}"
    );
}

#[test]
fn a_job_that_keeps_forking_is_caught() {
    if !needs_root() {
        return;
    }
    let dir = TestDir::new();
    for hop in ["hop", "hop-sessions"] {
        for flags in ["", "--same-group"] {
            for _ in 0..5 {
                let result = dir.json_isolated("", &format!("{flags} --processes none --grace 20ms job leave ignore 15 settled {hop} then"));
                assert_has(&result, json!({"exit_status": 0, "cleanup_error": null}));
            }
        }
    }
}

#[test]
fn a_process_that_cannot_be_killed_is_reported() {
    let dir = TestDir::new();
    let run = |job: &str| {
        let mut command = dir.command(&format!(
            "caller deny kill EPERM -- supervisor -i --result r {job}"
        ));
        let mut running = curfew_tests::Running::start(command.stdin(std::process::Stdio::piped()));
        // The survivor ends when its stdin does.
        let _input = running.0.stdin.take();
        running.status();
        dir.result("r")
    };
    let result = run("job leave settled read then");
    assert_has(
        &result,
        json!({"outcome": "error", "exit_status": 125, "exit_code": 0}),
    );
    assert!(
        result["cleanup_error"]
            .as_str()
            .unwrap()
            .contains("may not be signalled")
    );
    let result = run("--wall 0.1 job read");
    assert!(result["exit_status"] == 124 && result["cleanup_error"].is_string());
}

#[test]
fn the_scratch_folder_is_private_and_always_removed() {
    let dir = TestDir::unprivileged();
    dir.write("kept/file", "");
    let result = dir.json(r#"--scratch -c 'test "$HOME" = "$TMPDIR" && ls -A ~ && stat -c %a ~'"#);
    assert_eq!(result["stdout"], "700\n");
    for (mess, status) in [
        (
            "cd; mkdir -p 0/1/0 1/0/a; touch 2 0/1/0/f 1/0/a/f; chmod 0 0/1/0 0/1 0 .",
            0,
        ),
        ("ln -s \"$PWD/kept\" ~/link; : >begun; sleep 60", 124),
        ("rmdir ~; ln -s \"$PWD/kept\" ~", 0),
        (
            "cd; d=$(printf d/%.0s $(seq 1000)); for i in 1 2 3 4 5 6; do mkdir -p new/$d; [ -d d ] && mv d new/$d; mv new/d d; done",
            0,
        ),
    ] {
        dir.write("mess.sh", mess);
        let run = |wall| dir.json(&format!("--scratch --wall {wall} sh mess.sh"));
        assert_has(
            &if status == 124 {
                dir.once_begun(run)
            } else {
                run(50.0)
            },
            json!({"exit_status": status, "cleanup_error": null}),
        );
    }
    assert!(dir.path("kept/file").exists());
}
