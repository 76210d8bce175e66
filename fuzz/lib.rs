//! What the fuzz targets share.

use curfew_policy::{Command, Mode, Policy};

/// Checks `command` in a workspace that does not exist, so that no file is read.
pub fn check(command: Command<'_>) {
    let policy = Policy {
        mode: Mode::Strict,
        levels: Default::default(),
        cwd: "/nonexistent/work".into(),
        roots: vec!["/nonexistent/work".into()],
        home: None,
        scratch: None,
        tmpdir: None,
    };
    let verdict = policy.check(command);
    assert_eq!(verdict.refusal().is_none(), verdict.allowed);
    let findings = verdict.findings.iter().chain(&verdict.warnings);
    let unchecked = verdict.unchecked.iter().map(ToString::to_string);
    for line in findings.map(ToString::to_string).chain(unchecked) {
        assert!(!line.contains('\n'), "{line}");
    }
}

/// Collects what the launcher writes.
#[derive(Default)]
pub struct Text(pub Vec<u8>);

impl curfew_launcher::text::Write for Text {
    fn put(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }
}
