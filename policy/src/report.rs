//! Gathers what a check finds, and puts it in source order.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::rc::Rc;

use crate::caps;
use crate::levels::{Level, Levels};
use crate::rule::Rule;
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
    /// Whether it is the text of a `trap`, where cleaning up by `kill` and `rm -rf` is usual.
    pub in_trap: bool,
    /// Whether only the value of a variable leads to it. What breaks a literal rule there is
    /// listed as unchecked.
    pub is_derived: bool,
    /// Whether it is in a script to which the literal rules have been applied before.
    pub is_repeat: bool,
    /// How many levels of code lead to it.
    pub depth: usize,
}

impl Origin {
    /// The same, but derived if `condition` holds.
    pub fn derived_if(&self, condition: bool) -> Self {
        Self {
            is_derived: self.is_derived || condition,
            ..self.clone()
        }
    }

    fn path(&self) -> Option<String> {
        self.file.as_deref().map(String::from)
    }
}

const UNKNOWN_PROGRAM: &str = "the program is only known at run time";

enum Entry {
    Finding(Finding),
    Warning(Finding),
    Unchecked(Unchecked),
}

/// How much of the list of findings, or of warnings, is used.
#[derive(Default)]
struct Tally {
    count: usize,
    bytes: usize,
    is_full: bool,
}

pub struct Report<'a> {
    levels: &'a Levels,
    /// Each with the line that orders it among its neighbours.
    entries: Vec<(Option<u32>, Entry)>,
    findings: Tally,
    warnings: Tally,
    unchecked: usize,
    /// Places that are not to be listed again.
    known_unchecked: BTreeSet<(Option<String>, Option<u32>, String)>,
}

impl<'a> Report<'a> {
    pub fn new(levels: &'a Levels) -> Self {
        Self {
            levels,
            entries: Vec::new(),
            findings: Tally::default(),
            warnings: Tally::default(),
            unchecked: 0,
            known_unchecked: BTreeSet::new(),
        }
    }

    pub fn is_on(&self, rule: &Rule) -> bool {
        self.levels.of(rule) != Level::Off
    }

    pub fn add_finding(
        &mut self,
        rule: &Rule,
        what: impl Display,
        origin: &Origin,
        line: Option<u32>,
    ) {
        if rule.is_literal && origin.is_repeat || !self.is_on(rule) {
            return;
        }
        if rule.is_literal && origin.is_derived {
            let reason = format_args!("{what} is only reached through a variable");
            return self.list_unchecked(reason, origin, line.unwrap_or(1));
        }
        let warns = origin.distant
            || rule.is_literal && origin.in_trap
            || self.levels.of(rule) == Level::Warn;
        let tally = if warns {
            &mut self.warnings
        } else {
            &mut self.findings
        };
        if tally.is_full {
            return;
        }
        let space = if rule.why.is_empty() { "" } else { " " };
        let mut detail = format!("{what}{space}{}", rule.why);
        if self.levels.advises(rule.id) {
            detail = format!("{detail}; instead, {}", rule.advice);
        }
        detail.shrink_to_fit();
        let path = origin.path();
        tally.count += 1;
        tally.bytes += detail.len() + path.as_ref().map_or(0, String::len);
        if let Err(cap) = caps::FINDINGS
            .admit(tally.count)
            .and(caps::FINDING_BYTES.admit(tally.bytes))
        {
            tally.is_full = true;
            return self.list_unchecked(
                format_args!("{cap}, so no more are listed"),
                origin,
                line.unwrap_or(1),
            );
        }
        let finding = Finding {
            rule: rule.id,
            detail,
            path,
            line,
        };
        let kind = if warns {
            Entry::Warning
        } else {
            Entry::Finding
        };
        self.entries.push((line, kind(finding)));
    }

    /// Notes code that goes unread at `line`.
    pub fn list_unchecked(&mut self, reason: impl Display, origin: &Origin, line: u32) {
        self.add_unchecked(reason, origin.path(), Some(line), line);
    }

    /// Notes that the program at `line` is not known. That is listed once for a line, and only if
    /// nothing else there is unchecked.
    pub fn list_unknown_program(&mut self, origin: &Origin, line: u32) {
        self.list_unchecked(UNKNOWN_PROGRAM, origin, line);
        if self.unchecked <= caps::UNCHECKED.most {
            self.known_unchecked
                .insert((origin.path(), Some(line), UNKNOWN_PROGRAM.into()));
        }
    }

    /// Notes that the whole of a script, which is run at `line`, goes unread.
    pub fn list_unread_file(&mut self, reason: impl Display, path: String, line: u32) {
        self.add_unchecked(reason, Some(path), None, line);
    }

    fn add_unchecked(
        &mut self,
        reason: impl Display,
        path: Option<String>,
        line: Option<u32>,
        order: u32,
    ) {
        let reason = reason.to_string();
        if !self.known_unchecked.is_empty()
            && self
                .known_unchecked
                .contains(&(path.clone(), line, reason.clone()))
        {
            return;
        }
        self.unchecked += 1;
        let reason = match caps::UNCHECKED.admit(self.unchecked) {
            Ok(()) => reason,
            Err(cap) if self.unchecked == cap.most + 1 => format!("{cap}, so no more are listed"),
            Err(_) => return,
        };
        self.entries.push((
            Some(order),
            Entry::Unchecked(Unchecked { path, line, reason }),
        ));
    }

    /// Marks the start of the entries that [`Self::end_script`] or [`Self::drop_repeats`] will take.
    pub fn position(&self) -> usize {
        self.entries.len()
    }

    /// Keeps one entry of each kind for a place in code that was read once for each of several values.
    pub fn drop_repeats(&mut self, start: usize) {
        let mut seen = BTreeSet::new();
        let mut entries = self.entries.split_off(start);
        entries.retain(|(_, entry)| {
            seen.insert(match entry {
                Entry::Finding(it) => (it.rule, false, it.path.clone(), it.line),
                Entry::Warning(it) => (it.rule, true, it.path.clone(), it.line),
                Entry::Unchecked(it) => ("", false, it.path.clone(), it.line),
            })
        });
        self.entries.append(&mut entries);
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
        let others = verdict
            .unchecked
            .iter()
            .filter(|it| it.reason != UNKNOWN_PROGRAM);
        let explained: BTreeSet<_> = others.map(|it| (it.path.clone(), it.line)).collect();
        verdict.unchecked.retain(|it| {
            it.reason != UNKNOWN_PROGRAM || !explained.contains(&(it.path.clone(), it.line))
        });
        verdict
    }
}
