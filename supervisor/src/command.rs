//! What the job runs.

use std::ffi::{OsStr, OsString};
use std::path::Path;

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    /// Text for a shell, or for another interpreter that `--shell` or a `#!` line names.
    Shell {
        shell: OsString,
        /// The argument on the `#!` line.
        option: Option<OsString>,
        text: OsString,
        handover: Handover,
    },
    Argv(Vec<OsString>),
}

/// How the text reaches its interpreter.
#[derive(Debug, PartialEq, Eq)]
pub enum Handover {
    /// By `-c`, with the name that a shell is to have as `$0`.
    Inline(Option<OsString>),
    /// The interpreter opens this file, which holds the text.
    File(OsString),
    /// The interpreter opens a copy of the text.
    Copy,
}

impl Command {
    /// Text that `shell -c` runs.
    pub fn inline(shell: OsString, text: OsString) -> Self {
        Self::Shell {
            shell,
            option: None,
            text,
            handover: Handover::Inline(None),
        }
    }

    /// The program that the launcher execs.
    pub fn program(&self) -> &OsStr {
        match self {
            Self::Shell { shell, .. } => shell,
            Self::Argv(words) => words.first().map_or(OsStr::new(""), AsRef::as_ref),
        }
    }

    /// The argv, or the text as one word.
    pub fn words(&self) -> &[OsString] {
        match self {
            Self::Shell { text, .. } => std::slice::from_ref(text),
            Self::Argv(words) => words,
        }
    }
}

/// Whether the program is named like sh, bash or one of their kin.
pub fn is_bourne_shell(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default();
    curfew_policy::is_shell(name.as_encoded_bytes())
}
