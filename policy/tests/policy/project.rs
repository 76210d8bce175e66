//! A workspace in a temporary folder, and short ways to state a verdict.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use curfew_policy::{Command, Levels, Mode, Policy, Verdict};
use tempfile::TempDir;

pub struct Project {
    /// Holds the root, so that a test can put things outside it.
    _outside: TempDir,
    pub policy: Policy,
}

impl Project {
    pub fn new() -> Self {
        let outside = TempDir::new().unwrap();
        let base = outside.path().canonicalize().unwrap();
        let cwd = base.join("root");
        fs::create_dir(&cwd).unwrap();
        let policy = Policy {
            mode: Mode::Enforce,
            levels: Levels::default(),
            roots: vec![cwd.clone()],
            cwd,
            home: Some(base.join("home")),
            tmpdir: None,
            scratch: None,
        };
        Self {
            _outside: outside,
            policy,
        }
    }

    /// One with only ksadk's rules.
    pub fn literal() -> Self {
        Self::with_levels("path.risky_target=off path.repository=off system=off git=off")
    }

    /// One in which the space-separated `RULE=LEVEL` settings hold.
    pub fn with_levels(settings: &str) -> Self {
        let mut project = Self::new();
        let settings = settings.split(' ').map(|setting| setting.parse().unwrap());
        project.policy.levels.settings = settings.collect();
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.policy.cwd.join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn shell(&self, text: impl AsRef<[u8]>) -> Verdict {
        self.policy.check(Command::Shell(text.as_ref()))
    }

    pub fn argv(&self, words: &[&str]) -> Verdict {
        let words: Vec<_> = words.iter().map(OsString::from).collect();
        self.policy.check(Command::Argv(&words))
    }

    /// Asserts the [`summary`] of each shell text, and reports all that differ.
    #[track_caller]
    pub fn expect(&self, cases: &[(&str, &str)]) {
        compare(cases, |text| self.shell(text));
    }

    /// As [`Self::expect`], for the code of `python3 -c`.
    #[track_caller]
    pub fn expect_python(&self, cases: &[(&str, &str)]) {
        compare(cases, |code| self.argv(&["python3", "-c", code]));
    }
}

#[track_caller]
fn compare(cases: &[(&str, &str)], check: impl Fn(&str) -> Verdict) {
    let results = cases
        .iter()
        .map(|&(code, expected)| (code, expected, summary(&check(code))));
    let wrong: Vec<_> = results
        .filter(|case| case.1 != case.2)
        .map(|(code, expected, got)| format!("{code:?}: expected {expected:?}, got {got:?}"))
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Findings as `NAME@FILE:LINE`, then warnings with `~` before that, then unchecked places as
/// `?@FILE:LINE`. `NAME` is short for the rule. No file is given for the command, nor its line 1.
pub fn summary(verdict: &Verdict) -> String {
    let entry = |name: &str, path: &Option<String>, line: Option<u32>| match (path, line) {
        (None, None | Some(1)) => name.to_string(),
        (None, Some(line)) => format!("{name}@{line}"),
        (Some(path), None) => format!("{name}@{path}"),
        (Some(path), Some(line)) => format!("{name}@{path}:{line}"),
    };
    let findings = verdict
        .findings
        .iter()
        .map(|it| entry(short_name(it.rule), &it.path, it.line));
    let warnings = verdict
        .warnings
        .iter()
        .map(|it| format!("~{}", entry(short_name(it.rule), &it.path, it.line)));
    let unchecked = verdict
        .unchecked
        .iter()
        .map(|it| entry("?", &it.path, it.line));
    findings
        .chain(warnings)
        .chain(unchecked)
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn short_name(rule: &str) -> &str {
    match rule {
        "shell.recursive_force_remove" => "rf",
        "shell.background_process" => "bg",
        "python.process_control" => "control",
        "python.detached_process" => "detached",
        "path.cwd_outside_workspace" => "cwd",
        "path.destructive_outside_workspace" => "outside",
        "path.risky_target" => "risky",
        "path.repository" => "repository",
        "system.device_write" => "device",
        "git.rewrites_remote" => "remote",
        "git.discards_work" => "discards",
        _ => rule.strip_prefix("shell.blocked_command.").unwrap(),
    }
}
