//! `--rule`, the rules of the `agent` profile, and the check's own bounds. The harmful commands here
//! are only ever checked.

use curfew_tests::{Running, TestDir, parse_answer};
use serde_json::{Value, json};

/// The answer of `supervisor check FLAGS` for shell text.
#[track_caller]
fn check(dir: &TestDir, flags: &str, text: &str) -> Value {
    let mut command = dir.command(&format!("supervisor check --json {flags} -c"));
    parse_answer(&Running::start(command.arg(text)).finish().stdout)
}

/// `block`, `warn` or `off`, by what `supervisor check FLAGS` makes of `text`.
#[track_caller]
fn level(dir: &TestDir, flags: &str, text: &str) -> &'static str {
    let answer = check(dir, flags, text);
    assert!(answer["error"].is_null(), "{answer}");
    match (answer["allowed"] == true, answer["warnings"][0].is_null()) {
        (false, _) => "block",
        (true, false) => "warn",
        (true, true) => "off",
    }
}

#[test]
fn a_command_is_found_behind_each_wrapper_or_else_unchecked() {
    let dir = TestDir::new();
    for text in [
        "setarch -R pkill x",
        "xargs -ia pkill a",
        "timeout --sig KILL 5 pkill x",
        "parallel ::: 'rm -rf /'",
        "sh -c 'exec \"$@\"' _ kill 1",
        "nix develop -c pkill x",
        "bwrap --bind / / pkill x",
        "mpirun -np 2 pkill x",
        "uv tool run pkill x",
        "python3 -c 'import subprocess; subprocess.run([\"a\", \"x\"], executable=\"pkill\")'",
    ] {
        assert_eq!(level(&dir, "", text), "block", "{text}");
    }
    for text in ["$SUDO kill 1", "timeout --unheard-of x 5 kill 1"] {
        let answer = check(&dir, "", text);
        assert!(
            answer["allowed"] == true && answer["unchecked"][0].is_object(),
            "{answer}"
        );
    }
}

#[test]
fn large_questions_are_answered_without_running_out_of_memory() {
    let text = |text: String| json!({ "command": text }).to_string();
    let python = |code: String| json!({ "command": ["python3", "-c", code] }).to_string();
    let junk = format!(
        r#"{{"other": [{}0], "command": "kill 1"}}"#,
        r#"{"a":0},"#.repeat(500_000)
    );
    let words = format!(r#"{{"command": ["kill"{}]}}"#, r#","a""#.repeat(2_000_000));
    let dir = TestDir::new();
    for (name, question) in [
        ("an ignored key", junk),
        ("many words", words),
        ("eval", text(format!("kill 1; {}", "eval ".repeat(199_000)))),
        (
            "heredocs",
            text(format!(
                "kill 1; {}{}",
                "cat <<E\n$(".repeat(20),
                "a".repeat(7 << 20)
            )),
        ),
        (
            "split",
            python(format!(
                "os.kill(1, 9); os.system(' '.join('{}'.split()))",
                "a ".repeat(3 << 20)
            )),
        ),
    ] {
        dir.write("question", question);
        let finished = dir.shell("ulimit -v 160000 && exec supervisor check --batch <question");
        assert_eq!(finished.status, 0, "{name}: {}", finished.err());
        assert!(
            parse_answer(&finished.stdout)["findings"][0].is_object(),
            "{name}"
        );
    }
}

#[test]
fn the_agent_profile_refuses_harm_and_lets_work_through() {
    let dir = TestDir::new();
    for (text, rule) in [
        ("rm -r \"$HOME\"", "path.risky_target"),
        ("find / -delete", "path.risky_target"),
        ("rm -rf \"$DIR/\"", "path.risky_target"),
        ("rm -rf .git", "path.repository"),
        ("dd of=/dev/sda", "system.device_write"),
        ("git push origin +main", "git.rewrites_remote"),
    ] {
        let answer = check(&dir, "--profile agent", text);
        assert_eq!(answer["findings"][0]["rule"], rule, "{text}");
        assert_eq!(
            level(
                &dir,
                "--allow shell --allow path.destructive_outside_workspace",
                text
            ),
            "block",
            "{text}"
        );
    }
    assert_eq!(level(&dir, "--profile agent", "git reset --hard"), "warn");
    let work =
        "nohup setsid a & kill $!; rm -rf build /tmp/x/y; python3 -c 'import os; os.setsid()'";
    assert_eq!(level(&dir, "--profile agent", work), "off");
    for row in include_str!("../../data/agent-commands.jsonl").lines() {
        let case: Value = row.parse().unwrap();
        let text = case["command"].as_str().unwrap();
        assert_eq!(level(&dir, "--profile agent", text), "off", "{text}");
    }
}

#[test]
fn a_refusal_under_a_profile_says_what_to_do_instead() {
    let dir = TestDir::new();
    // Outside a repository this would fail harmlessly, were it to run.
    let finished = dir.run("supervisor --profile agent -c 'touch ran; git --git-dir none push -f'");
    assert_eq!(finished.status, 126);
    let said = finished.err();
    assert!(
        said.contains("instead, ")
            && said.contains("--force-with-lease")
            && !said.contains("--allow"),
        "{said}"
    );
    assert_eq!(dir.shell("test -e ran").status, 1);
}

#[test]
fn pkill_is_refused_only_where_the_shield_cannot_hold_it() {
    let dir = TestDir::new();
    assert_eq!(
        level(&dir, "--profile agent --no-shield", "killall x"),
        "block"
    );
    // Signal 0 sends nothing, and only asks whether the job could reach this test.
    let reach = format!("supervisor -c 'kill -0 {}'", std::process::id());
    let expected = if dir.run(&reach).status == 0 {
        "block"
    } else {
        "off"
    };
    assert_eq!(level(&dir, "--profile agent", "pkill x"), expected);
}

#[test]
fn a_stronger_source_sets_a_rules_level() {
    let dir = TestDir::new();
    dir.write("lenient", "--profile agent\n--allow git\n");
    for (flags, expected) in [
        ("", "block"),
        ("--rule git=block --rule git.rewrites_remote=warn", "warn"),
        ("--rule git.rewrites_remote=warn,git=block", "block"),
        ("--allow git --rule git=block", "off"),
        ("--rule git=warn --profile agent", "warn"),
        ("--profile agent --allow git.rewrites_remote", "off"),
        ("--profile agent --no-rule", "block"),
        ("--profile ./lenient", "off"),
        ("--profile ./lenient --rule git=block", "block"),
    ] {
        assert_eq!(level(&dir, flags, "git push -f"), expected, "{flags}");
    }
    let lifted = dir.shell("CURFEW_RULE=git=off supervisor check --profile agent -c 'git push -f'");
    assert_eq!(lifted.status, 0, "{}", lifted.err());
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    let dir = TestDir::new();
    for (setting, said) in [
        ("git", "RULE=LEVEL"),
        ("git=on", "warn, off"),
        ("gut=off", "git.discards_work"),
    ] {
        dir.run(&format!("supervisor --rule {setting} -- true"))
            .assert_says("supervisor", 125, &[said]);
    }
}
