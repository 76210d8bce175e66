//! What the job runs.

use std::ffi::OsString;

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    Shell { shell: OsString, text: OsString },
    Argv(Vec<OsString>),
}

impl Command {
    /// The argv, or the text as one word.
    pub fn words(&self) -> &[OsString] {
        match self {
            Self::Shell { text, .. } => std::slice::from_ref(text),
            Self::Argv(words) => words,
        }
    }
}
