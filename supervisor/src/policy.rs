//! The static check's settings as plain data, and the check of a job's command.

use crate::command::{Command, is_bourne_shell};
use curfew_policy::{Mode, Policy, Verdict};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The values of `--policy`.
pub const MODES: [(&str, Mode); 4] = [
    ("enforce", Mode::Enforce),
    ("strict", Mode::Strict),
    ("warn", Mode::Warn),
    ("off", Mode::Off),
];

#[derive(Clone, Debug)]
pub struct PolicySettings {
    /// With the caller's HOME and TMPDIR, and no scratch folder.
    pub base: Policy,
}

impl PolicySettings {
    /// The same for a job with these variables. A shell with no HOME looks the user up, and finds
    /// what is most likely the caller's.
    pub fn for_job(&self, variables: &[(&OsStr, &OsStr)], scratch: Option<&Path>) -> Self {
        let path_in = |wanted: &str| {
            let is_wanted =
                |(name, value): &&(&OsStr, &OsStr)| *name == wanted && !value.is_empty();
            variables
                .iter()
                .find(is_wanted)
                .map(|(_, value)| PathBuf::from(value))
        };
        let mut base = self.base.clone();
        base.home = path_in("HOME").or(base.home);
        base.tmpdir = path_in("TMPDIR");
        base.scratch = scratch.map(Into::into);
        Self { base }
    }

    pub fn check(&self, command: &Command) -> Verdict {
        use curfew_policy::Command::{Argv, Shell};
        match command {
            Command::Argv(words) => self.base.check(Argv(words)),
            Command::Shell {
                shell,
                option: None,
                text,
                ..
            } if is_bourne_shell(shell) => self.base.check(Shell(text.as_encoded_bytes())),
            // Such as `--shell python3`, `#!/bin/sh -u` or `#!/usr/bin/env bash`.
            Command::Shell {
                shell,
                option,
                text,
                ..
            } => {
                let mut words: Vec<OsString> = vec![shell.clone()];
                words.extend(option.clone());
                words.extend(["-c".into(), text.clone()]);
                self.base.check(Argv(&words))
            }
        }
    }

    /// Why the job is blocked and what to do about it, or `None` if it is allowed.
    pub fn refusal(&self, verdict: &Verdict) -> Option<String> {
        verdict.refusal_with(&self.base.levels)
    }

    /// As the value of `CURFEW_RULE`.
    pub fn rule_levels(&self) -> String {
        let settings = self.base.levels.settings.iter().map(ToString::to_string);
        settings.collect::<Vec<_>>().join(",")
    }

    pub fn mode_name(&self) -> &'static str {
        let found = MODES.iter().find(|(_, mode)| *mode == self.base.mode);
        found.map_or("", |&(name, _)| name)
    }
}
