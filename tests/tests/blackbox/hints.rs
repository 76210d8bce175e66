//! Hints: when they are given, and when they are not.

use curfew_tests::{TestDir, assert_has};
use serde_json::json;

fn hints(arguments: &str) -> String {
    TestDir::new().json(arguments)["hints"].to_string()
}

#[test]
fn a_job_with_nothing_to_explain_gets_none() {
    for arguments in [
        "true",
        "false",
        "-c 'echo \"a &> b\" $HOME Too many open files'",
        "--wall 0.05 job hang",
    ] {
        assert_eq!(hints(arguments), "[]", "{arguments}");
    }
}

#[test]
fn leftovers_that_were_ended_are_named() {
    let hints = hints("job leave settled hang then");
    assert!(
        hints.contains("1 process") && hints.contains("('job')"),
        "{hints}"
    );
}

#[test]
fn a_limit_that_a_child_met_is_guessed_at() {
    for (arguments, flag) in [
        (
            "--file-size 1k -c 'head -c 9999 /dev/zero >copy; echo done'",
            "--file-size none",
        ),
        (
            "--file-size 1k -c 'trap \"\" XFSZ; head -c 9999 /dev/zero >copy'",
            "--file-size none",
        ),
        (
            "--open-files 8 -- paste /dev/null /dev/null /dev/null /dev/null /dev/null /dev/null /dev/null",
            "--open-files",
        ),
        ("-c 'test -d \"$HOME\"'", "--home"),
    ] {
        let hints = hints(arguments);
        assert!(
            hints.contains(flag) && hints.contains("may"),
            "{arguments}: {hints}"
        );
    }
    assert_eq!(hints("--scratch -c 'test -f \"$HOME\"'"), "[]");
}

#[test]
fn exit_153_alone_does_not_prove_that_a_file_was_too_large() {
    // Outside /tmp, where a full file is looked for in any case.
    let dir = TestDir::new_in(env!("CARGO_TARGET_TMPDIR"));
    let result = dir.json("-c 'exit 153'");
    assert_has(
        &result,
        json!({"outcome": "exited", "exit_status": 153, "limit": null}),
    );
    assert!(result["hints"][0].as_str().unwrap().contains("may have"));
    let result = dir.json("--file-size 1k -c 'head -c 9999 /dev/zero >copy; exit $?'");
    assert_has(&result, json!({"limit": "file_size", "exit_status": 123}));
}

#[test]
fn hints_reach_stderr_only_when_asked_for() {
    let dir = TestDir::new();
    let stderr = |flags: &str| {
        dir.run(&format!("supervisor {flags} job leave settled hang then"))
            .err()
    };
    assert!(stderr("--hints").starts_with("supervisor: hint: "));
    assert_eq!(
        [
            stderr(""),
            stderr("--hints -q"),
            stderr("--profile ci --no-hints")
        ],
        ["", "", ""]
    );
}

#[test]
fn a_rule_that_only_warns_reaches_stderr_with_the_hints() {
    let dir = TestDir::new();
    let stderr = |flags: &str| {
        dir.run(&format!(
            "supervisor {flags} --rule shell=warn -c 'true || nohup true'"
        ))
        .err()
    };
    assert!(stderr("--hints").starts_with("supervisor: warning: shell.blocked_command.nohup"));
    assert_eq!(stderr(""), "");
}
