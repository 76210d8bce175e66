//! Gathers what a check finds, and puts it in source order.

use std::fmt::Display;
use std::rc::Rc;

use crate::caps;
use crate::rule::{Allow, Rule};
use crate::verdict::{Finding, Unchecked, Verdict};

/// Where the code being checked stands, seen from the job's command.
#[derive(Clone, Default)]
pub struct Origin {
    /// `None` for the command's own text.
    pub file: Option<Rc<str>>,
    /// Whether it is, or stands in, a script that is run.
    pub in_script: bool,
    /// Whether it is so far from the command that a finding is only a warning.
    pub distant: bool,
    /// How many levels of code lead to it.
    pub depth: usize,
}

impl Origin {
    fn path(&self) -> Option<String> {
        self.file.as_deref().map(String::from)
    }
}

enum Entry {
    Finding(Finding),
    Warning(Finding),
    Unchecked(Unchecked),
}

pub struct Report<'a> {
    allow: &'a [Allow],
    /// Each with the line that orders it among its neighbours.
    entries: Vec<(Option<u32>, Entry)>,
    findings: usize,
    warnings: usize,
    unchecked: usize,
}

impl<'a> Report<'a> {
    pub fn new(allow: &'a [Allow]) -> Self {
        Self {
            allow,
            entries: Vec::new(),
            findings: 0,
            warnings: 0,
            unchecked: 0,
        }
    }

    pub fn find(&mut self, rule: &Rule, what: impl Display, origin: &Origin, line: Option<u32>) {
        if self.allow.iter().any(|allow| allow.covers(rule.id)) {
            return;
        }
        let count = if origin.distant {
            &mut self.warnings
        } else {
            &mut self.findings
        };
        *count += 1;
        if let Err(cap) = caps::FINDINGS.admit(*count) {
            if *count == cap.most + 1 {
                self.skip(
                    format_args!("{cap}, so no more are listed"),
                    origin,
                    line.unwrap_or(1),
                );
            }
            return;
        }
        let detail = format!("{what} {}", rule.why);
        let finding = Finding {
            rule: rule.id,
            detail,
            path: origin.path(),
            line,
        };
        let kind = if origin.distant {
            Entry::Warning
        } else {
            Entry::Finding
        };
        self.entries.push((line, kind(finding)));
    }

    /// Notes code that goes unread at `line`.
    pub fn skip(&mut self, reason: impl Display, origin: &Origin, line: u32) {
        self.add_unchecked(reason, origin.path(), Some(line), line);
    }

    /// Notes that the whole of a script, which is run at `line`, goes unread.
    pub fn skip_file(&mut self, reason: impl Display, path: String, line: u32) {
        self.add_unchecked(reason, Some(path), None, line);
    }

    fn add_unchecked(
        &mut self,
        reason: impl Display,
        path: Option<String>,
        line: Option<u32>,
        order: u32,
    ) {
        self.unchecked += 1;
        let reason = match caps::UNCHECKED.admit(self.unchecked) {
            Ok(()) => reason.to_string(),
            Err(cap) if self.unchecked == cap.most + 1 => format!("{cap}, so no more are listed"),
            Err(_) => return,
        };
        self.entries.push((
            Some(order),
            Entry::Unchecked(Unchecked { path, line, reason }),
        ));
    }

    /// Marks the start of a script's entries, for [`Self::end_script`].
    pub fn start_script(&self) -> usize {
        self.entries.len()
    }

    /// Orders a script's entries, and keeps them together at the `line` that runs it.
    pub fn end_script(&mut self, start: usize, line: u32) {
        let entries = &mut self.entries[start..];
        // Heredocs and Python functions are read out of turn.
        entries.sort_by_key(|entry| entry.0);
        entries.iter_mut().for_each(|entry| entry.0 = Some(line));
    }

    /// Everything found, in a verdict that has yet to be decided.
    pub fn finish(mut self) -> Verdict {
        self.end_script(0, 1);
        let mut verdict = Verdict::default();
        for (_, entry) in self.entries {
            match entry {
                Entry::Finding(finding) => verdict.findings.push(finding),
                Entry::Warning(warning) => verdict.warnings.push(warning),
                Entry::Unchecked(unchecked) => verdict.unchecked.push(unchecked),
            }
        }
        verdict
    }
}
