//! `supervisor check`, and the same check in front of a run. Only harmless commands are ever run.

use curfew_tests::{Finished, Running, TestDir, assert_has, parse_answer};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::{Value, json};
use std::io::Write;
use std::process::Stdio;

#[track_caller]
fn answer(finished: &Finished) -> Value {
    let answer = parse_answer(&finished.stdout);
    let status = if answer["allowed"] == true { 0 } else { 126 };
    assert_eq!(finished.status, status, "{}", finished.err());
    answer
}

#[track_caller]
fn check(dir: &TestDir, arguments: &str) -> Value {
    answer(&dir.run(&format!("supervisor check --json {arguments}")))
}

/// The answers of `--batch`, on a small stack.
#[track_caller]
fn batch(dir: &TestDir, questions: &str) -> Vec<Value> {
    dir.write("questions", questions);
    let finished = dir.shell("ulimit -s 512 && exec supervisor check --batch <questions");
    assert_eq!(finished.status, 0, "{}", finished.err());
    let lines = finished.stdout.split_inclusive(|&byte| byte == b'\n');
    lines.map(parse_answer).collect()
}

#[test]
fn every_labelled_case_gets_its_verdict() {
    for row in include_str!("../../../policy/tests/data/cases.jsonl").lines() {
        let (dir, case) = (TestDir::new(), row.parse::<Value>().unwrap());
        for (name, content) in case["files"].as_object().into_iter().flatten() {
            dir.write(name, content.as_str().unwrap());
        }
        let mut command = dir.command("supervisor check --json");
        match &case["command"] {
            Value::Array(words) => command
                .arg("--")
                .args(words.iter().map(|word| word.as_str().unwrap())),
            text => command.args(["-c", text.as_str().unwrap()]),
        };
        let answer = answer(&Running::start(&mut command).finish());
        let is_it = |finding: &Value| {
            finding["rule"] == case["rule"]
                && (case["line"].is_null() || finding["line"] == case["line"])
        };
        assert_eq!(answer["allowed"], case["rule"].is_null(), "{row}");
        assert_eq!(
            answer["findings"].as_array().unwrap().iter().any(is_it),
            case["rule"].is_string(),
            "{row}"
        );
        assert_eq!(answer["warnings"][0]["rule"], case["warning"], "{row}");
        assert_eq!(batch(&dir, row), [answer], "{row}");
    }
}

#[test]
fn text_lists_everything_and_says_what_lifts_the_block() {
    let dir = TestDir::new();
    dir.write("job.py", "import os\n\nos.setsid()\n");
    let finished = dir.run(r#"supervisor check -c "python3 job.py & trap 'kill 0' 0; sh gone.sh""#);
    let output = finished.out();
    let shapes = [
        ("python.process_control: ", " (job.py:3)"),
        ("shell.background_process: ", " (command:1)"),
        ("warning: shell.blocked_command.kill: ", " (command:1)"),
        ("unchecked: ", " (gone.sh)"),
    ];
    assert_eq!(output.lines().count(), shapes.len(), "{output}");
    for (line, (start, end)) in output.lines().zip(shapes) {
        assert!(line.starts_with(start) && line.ends_with(end), "{line}");
    }
    finished.assert_says(
        "supervisor",
        126,
        &[
            "job.py:3",
            "1 more",
            "--allow python.process_control",
            "--allow shell.background_process",
        ],
    );

    let quiet = dir.run("supervisor check -- touch ran");
    assert_eq!(
        (quiet.status, quiet.out(), quiet.err()),
        (0, String::new(), String::new())
    );
    assert!(!dir.path("ran").exists());
}

#[test]
fn modes_and_allowed_rules_come_from_flags_or_variables() {
    let dir = TestDir::new();
    for (variables, flags, text, allowed, findings) in [
        ("", "", "nohup a &", false, 2),
        ("", "--allow shell.blocked_command", "nohup a &", false, 1),
        (
            "",
            "--allow shell.blocked_command.nohup --allow shell.background_process",
            "nohup a &",
            true,
            0,
        ),
        ("CURFEW_ALLOW=python,shell", "", "nohup a &", true, 0),
        (
            "CURFEW_ALLOW=shell.blocked_command.kill",
            "",
            "killall a",
            false,
            1,
        ),
        ("", "--policy warn", "nohup a &", true, 2),
        ("CURFEW_POLICY=off", "", "nohup a &", true, 0),
        (
            "CURFEW_POLICY=off",
            "--policy enforce",
            "nohup a &",
            false,
            2,
        ),
        ("", "", "sh gone.sh", true, 0),
        ("CURFEW_POLICY=strict", "", "sh gone.sh", false, 0),
        ("", "--policy strict", "trap kill 0", false, 0),
        ("", "--policy strict --allow shell", "trap kill 0", true, 0),
    ] {
        let line = format!("env {variables} supervisor check --json {flags} -c '{text}'");
        let answer = answer(&dir.run(&line));
        assert_eq!(answer["allowed"], allowed, "{line}");
        assert_eq!(
            answer["findings"].as_array().unwrap().len(),
            findings,
            "{line}"
        );
    }
    dir.run("supervisor check --allow shell.block -- true")
        .assert_says(
            "supervisor",
            125,
            &["--allow", "shell.block", "shell.background_process"],
        );
    dir.run("env CURFEW_POLICY=lax supervisor check -- true")
        .assert_says("supervisor", 125, &["CURFEW_POLICY", "lax", "strict"]);
}

#[test]
fn the_roots_and_the_working_directory_place_paths() {
    let dir = TestDir::new();
    dir.write("a/job.sh", "rm -r ../b/file\n");
    dir.write("b/file", "");
    for (arguments, rule) in [
        (
            "--cwd a -- sh job.sh",
            json!("path.destructive_outside_workspace"),
        ),
        ("--cwd a --root a --root b -- sh job.sh", Value::Null),
        (
            "--cwd a --root b -- true",
            json!("path.cwd_outside_workspace"),
        ),
        (
            "-c 'rm -r ~/data'",
            json!("path.destructive_outside_workspace"),
        ),
        ("--cwd / -c 'rm -r /srv/data'", Value::Null),
    ] {
        assert_eq!(
            check(&dir, arguments)["findings"][0]["rule"],
            rule,
            "{arguments}"
        );
    }
}

#[test]
fn batch_answers_each_line_as_it_comes() {
    let dir = TestDir::new();
    let mut running = Running::start(
        dir.command("supervisor check --batch")
            .stdin(Stdio::piped()),
    );
    for (question, allowed, understood) in [
        (r#"{"command": "kill 1"}"#, false, true),
        ("not JSON", false, false),
        (r#"{"command": [1]}"#, false, false),
        ("{\"command\": [\"echo\", \"kill 1\"]}\r", true, true),
    ] {
        writeln!(running.0.stdin.as_mut().unwrap(), "{question}").unwrap();
        let answer = parse_answer((running.line() + "\n").as_bytes());
        assert_eq!(answer["allowed"], allowed, "{question}");
        assert_eq!(answer["error"].is_null(), understood, "{question}");
    }
    assert_eq!(running.finish().status, 0);
}

#[test]
fn hostile_code_gets_an_answer_that_names_the_cap() {
    let python = |code: String| json!(["python3", "-c", code]);
    let commands = [
        json!("(".repeat(400_000)),
        json!("\"$(".repeat(30_000)),
        json!("eval ".repeat(20_000)),
        json!("#".repeat(9 << 20)),
        python("(".repeat(400_000)),
        python(format!("x{}", "+1".repeat(400_000))),
        python("f'{".repeat(30_000)),
    ];
    let questions = commands
        .each_ref()
        .map(|command| format!("{}\n", json!({"command": command})));
    let answers = batch(&TestDir::new(), &questions.concat());
    assert_eq!(answers.len(), commands.len());
    for answer in answers {
        assert_has(&answer, json!({"allowed": true, "findings": []}));
        assert!(
            answer["unchecked"][0]["reason"]
                .as_str()
                .unwrap()
                .contains("over the cap"),
            "{answer}"
        );
    }
}

#[test]
fn a_script_that_cannot_be_read_never_holds_the_check_up() {
    let dir = TestDir::unprivileged();
    mkfifoat(CWD, dir.path("fifo.sh"), Mode::from(0o666)).unwrap();
    dir.write("secret.sh", "kill 1\n");
    rustix::fs::chmod(dir.path("secret.sh"), Mode::empty()).unwrap();
    for name in ["fifo.sh", "secret.sh"] {
        let answer = check(&dir, &format!("-- sh {name}"));
        assert_eq!(answer["allowed"], true);
        assert_eq!(answer["unchecked"][0]["path"], name);
    }
}

#[test]
fn a_blocked_job_does_not_start() {
    let dir = TestDir::new();
    let job = "-c 'touch ran; true &'";
    dir.run(&format!("supervisor {job}")).assert_says(
        "supervisor",
        126,
        &["command:1", "--allow shell.background_process"],
    );
    let result = dir.json(job);
    assert_has(
        &result,
        json!({"outcome": "blocked", "exit_status": 126, "exit_code": null, "controls": null}),
    );
    assert_eq!(result["findings"], check(&dir, job)["findings"]);
    assert!(!dir.path("ran").exists());

    for (flags, findings) in [
        ("--allow shell.background_process", 0),
        ("--policy warn", 1),
        ("--policy off", 0),
    ] {
        let result = dir.json(&format!("{flags} {job}"));
        assert_has(&result, json!({"outcome": "exited", "exit_status": 0}));
        assert_eq!(result["findings"].as_array().unwrap().len(), findings);
        std::fs::remove_file(dir.path("ran")).unwrap();
    }
}

#[test]
fn a_warning_blocks_only_a_strict_run() {
    let dir = TestDir::new();
    dir.script("configure", "#!/bin/sh\ntrue &\nwait\n");
    let result = dir.json("-- ./configure");
    assert_has(&result, json!({"outcome": "exited", "findings": []}));
    assert_has(
        &result["warnings"][0],
        json!({"rule": "shell.background_process", "path": "configure", "line": 2}),
    );
    assert_has(
        &dir.json("--policy strict -- ./configure"),
        json!({"outcome": "blocked"}),
    );
}

#[test]
fn the_scratch_folder_is_the_jobs_to_clear() {
    let result = TestDir::new().json("--scratch -c 'mkdir ~/curfew-test && rm -r ~/curfew-test'");
    assert_has(&result, json!({"outcome": "exited", "exit_status": 0}));
}
