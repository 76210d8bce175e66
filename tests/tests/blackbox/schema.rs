//! The published schemas. The harness also holds every other test's results to them.

use curfew_tests::schema::{ANSWER, RESULT, Schema};
use curfew_tests::{TestDir, parse_answer, repository};
use serde_json::{Value, json};
use std::fs;

/// One with an entry in every list.
fn rich_result() -> Value {
    let dir = TestDir::new();
    dir.write("broken.py", "def (");
    let text = "true || { python3 broken.py; nohup true; trap \"nohup true\" 0; }";
    dir.json(&format!("--policy warn -c '{text}'"))
}

#[test]
fn stored_results_of_version_1_stay_valid() {
    let stored = fs::read_to_string(repository().join("tests/data/results-v1.jsonl")).unwrap();
    let schema = Schema::published("result");
    for line in stored.lines() {
        let result = serde_json::from_str(line).unwrap();
        assert_eq!(schema.validate(&result), Ok(()), "{line}");
    }
    assert_eq!(stored.lines().count(), 7);
}

#[test]
fn an_added_key_passes_for_users_and_fails_the_tests() {
    let (result, published) = (rich_result(), Schema::published("result"));
    for object in [
        "",
        "/controls",
        "/controls/applied",
        "/usage",
        "/enforcement",
        "/enforcement/wall",
        "/findings/0",
        "/warnings/0",
        "/unchecked/0",
    ] {
        let mut later = result.clone();
        later.pointer_mut(object).unwrap()["novelty"] = json!(1);
        assert_eq!(published.validate(&later), Ok(()));
        assert!(RESULT.validate(&later).unwrap_err().contains("novelty"));
    }
}

#[test]
fn a_missing_key_or_a_wrong_value_is_invalid() {
    let (result, published) = (rich_result(), Schema::published("result"));
    for key in result.as_object().unwrap().keys() {
        let mut broken = result.clone();
        broken[key] = json!([[]]);
        assert!(published.validate(&broken).is_err(), "any {key} passes");
        broken.as_object_mut().unwrap().remove(key);
        // Stored results of the first release lack the later keys, and must stay valid.
        let is_later = [
            "profile",
            "hints",
            "denials",
            "copied_out",
            "denied_hosts",
            "tee_bytes",
            "tee_truncated",
        ]
        .contains(&key.as_str());
        assert_eq!(published.validate(&broken).is_ok(), is_later, "{key}");
    }
    for (key, value) in [("outcome", "limit"), ("limit", "memory")] {
        let mut torn = result.clone();
        torn[key] = json!(value);
        assert!(published.validate(&torn).is_err(), "{key} alone passes");
    }
}

#[test]
fn the_answers_of_check_are_valid() {
    let dir = TestDir::new();
    dir.write("broken.py", "def (");
    let questions = [
        json!({"command": ["true"]}),
        json!({"command": "python3 broken.py; nohup true; trap 'nohup true' 0"}),
        json!({"command": 7}),
    ];
    dir.write("in", questions.map(|line| format!("{line}\n")).concat());
    let batch = dir.shell("supervisor check --batch <in").stdout;
    let lines = batch.split_inclusive(|&byte| byte == b'\n');
    let [fine, blocked, bad] = &lines.map(parse_answer).collect::<Vec<_>>()[..] else {
        panic!("not three answers");
    };
    let single = dir.run("supervisor check --json -- true");
    assert_eq!(&parse_answer(&single.stdout), fine);
    assert!(bad["error"].is_string());

    for list in ["findings", "warnings", "unchecked"] {
        let mut later = blocked.clone();
        later[list][0]["novelty"] = json!(1);
        assert_eq!(Schema::published("check").validate(&later), Ok(()));
        assert!(ANSWER.validate(&later).is_err());
    }
}
