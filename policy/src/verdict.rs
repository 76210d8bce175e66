//! What a check answers, and how it reads.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::levels::Levels;

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub allowed: bool,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub detail: String,
    /// `None` for text given on the command line.
    pub path: Option<String>,
    pub line: Option<u32>,
}

/// Code that should have been read and could not be.
#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub reason: String,
}

impl Default for Verdict {
    fn default() -> Self {
        Self {
            allowed: true,
            findings: Vec::new(),
            warnings: Vec::new(),
            unchecked: Vec::new(),
        }
    }
}

impl Verdict {
    /// One line that says why the job is blocked and what lifts that, or `None` if it is allowed.
    pub fn refusal(&self) -> Option<String> {
        self.refusal_with(&Levels::default())
    }

    /// As [`Self::refusal`], after a check with `levels`. A rule that they set was chosen by someone
    /// other than the reader, so the line says what to do instead, and names no flag.
    pub fn refusal_with(&self, levels: &Levels) -> Option<String> {
        if self.allowed {
            return None;
        }
        let blocking = if self.findings.is_empty() {
            &self.warnings
        } else {
            &self.findings
        };
        let advised = blocking.iter().find(|finding| levels.advises(finding.rule));
        let (first, count) = match advised.or(blocking.first()) {
            Some(finding) => (finding.to_string(), blocking.len()),
            None => (self.unchecked.first()?.to_string(), self.unchecked.len()),
        };
        let more = if count > 1 {
            format!(", and {} more", count - 1)
        } else {
            String::new()
        };
        let policy = if self.findings.is_empty() {
            "strict policy"
        } else {
            "policy"
        };
        if advised.is_some() {
            return Some(format!("blocked by the {policy}: {first}{more}"));
        }
        if self.findings.is_empty() && !self.unchecked.is_empty() {
            return Some(format!(
                "blocked by the strict policy: {first}{more}; to run it anyway, pass --policy enforce"
            ));
        }
        let mut flags = String::new();
        for (index, id) in crate::rule::rule_ids()
            .filter(|&id| blocking.iter().any(|f| f.rule == id))
            .enumerate()
        {
            flags += if index > 0 { " --allow " } else { "--allow " };
            flags += id;
        }
        if blocking
            .iter()
            .any(|f| f.rule == crate::rule::CWD_OUTSIDE.id)
        {
            flags += ", or add the working directory with --root";
        }
        Some(format!(
            "blocked by the {policy}: {first}{more}; to run it anyway, pass {flags}"
        ))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, self.detail)?;
        write_place(f, self.path.as_deref(), self.line)
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        write_place(f, self.path.as_deref(), self.line)
    }
}

fn write_place(f: &mut fmt::Formatter<'_>, path: Option<&str>, line: Option<u32>) -> fmt::Result {
    if path.is_none() && line.is_none() {
        return Ok(());
    }
    f.write_str(" (")?;
    for c in path.unwrap_or("command").chars() {
        f.write_char(if c.is_control() { '?' } else { c })?;
    }
    match line {
        Some(line) => write!(f, ":{line})"),
        None => f.write_char(')'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(rule: &'static str, path: Option<&str>) -> Finding {
        Finding {
            rule,
            detail: "why".into(),
            path: path.map(Into::into),
            line: Some(3),
        }
    }

    #[test]
    fn a_refusal_is_one_line_that_lifts_every_finding() {
        let findings = vec![
            finding("shell.background_process", Some("a\nb.sh")),
            finding("python.process_control", None),
            finding("shell.background_process", None),
        ];
        assert_eq!(
            Verdict {
                allowed: false,
                findings,
                ..Verdict::default()
            }
            .refusal()
            .unwrap(),
            "blocked by the policy: shell.background_process: why (a?b.sh:3), and 2 more; to run it \
             anyway, pass --allow shell.background_process --allow python.process_control"
        );
        assert_eq!(Verdict::default().refusal(), None);
    }

    #[test]
    fn unchecked_code_points_to_the_mode() {
        let unchecked = vec![Unchecked {
            path: None,
            line: Some(1),
            reason: "unread".into(),
        }];
        assert_eq!(
            Verdict {
                allowed: false,
                unchecked,
                ..Verdict::default()
            }
            .refusal()
            .unwrap(),
            "blocked by the strict policy: unread (command:1); to run it anyway, pass --policy enforce"
        );
    }
}
