//! The model-labelled cases in `data/cases.jsonl`.
//!
//! `command` is shell text or an argv, and `files` lie in the root. `rule` must be among the
//! findings, at `line` if given; `null` means allowed. `warning` must be among the warnings.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::project::Project;

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Command {
    Shell(String),
    Argv(Vec<String>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    command: Command,
    rule: Option<String>,
    line: Option<u32>,
    warning: Option<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
}

#[test]
fn every_labelled_case_gets_its_verdict() {
    let rows = include_str!("../data/cases.jsonl").lines();
    assert_eq!(rows.clone().count(), 88);
    for row in rows {
        let case: Case = serde_json::from_str(row).unwrap();
        let project = Project::new();
        for (name, content) in &case.files {
            project.write(name, content);
        }
        let verdict = match &case.command {
            Command::Shell(text) => project.shell(text),
            Command::Argv(words) => {
                project.argv(&words.iter().map(String::as_str).collect::<Vec<_>>())
            }
        };
        assert_eq!(verdict.allowed, case.rule.is_none(), "{row}\n{verdict:?}");
        if let Some(rule) = case.rule {
            let mut found = verdict
                .findings
                .iter()
                .filter(|finding| finding.rule == rule);
            assert!(
                found.any(|finding| case.line.is_none() || finding.line == case.line),
                "{row}\n{verdict:?}"
            );
        }
        let warning = verdict.warnings.first().map(|warning| warning.rule);
        assert_eq!(warning, case.warning.as_deref(), "{row}");
    }
}
