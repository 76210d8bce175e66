//! The settings of a check, and its entry point.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::caps;
use crate::checker::Checker;
use crate::levels::Levels;
use crate::report::Report;
use crate::verdict::Verdict;
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Findings block.
    #[default]
    Enforce,
    /// Warnings and unchecked code block too.
    Strict,
    /// Everything is listed and nothing blocks.
    Warn,
    /// Nothing is read.
    Off,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    pub levels: Levels,
    /// Absolute, with symlinks resolved.
    pub cwd: PathBuf,
    /// Absolute, with symlinks resolved. Empty if there is no root.
    pub roots: Vec<PathBuf>,
    /// What `~` means for the job, if that is known.
    pub home: Option<PathBuf>,
    /// The job's `TMPDIR`, which is treated like `/tmp`.
    pub tmpdir: Option<PathBuf>,
    /// The job's private folder, which may not exist yet. It is never outside the workspace.
    pub scratch: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Shell(&'a [u8]),
    Argv(&'a [OsString]),
}

/// The words of a [`Command::Argv`] past this many are not read, and are listed as unchecked.
pub const MOST_WORDS: usize = caps::SHELL_WORDS.most;

impl Policy {
    pub fn check(&self, command: Command<'_>) -> Verdict {
        if self.mode == Mode::Off {
            return Verdict::default();
        }
        let checker = Checker::new(Workspace::new(self), Report::new(&self.levels));
        let mut verdict = checker.check(command).finish();
        let doubtful = !verdict.warnings.is_empty() || !verdict.unchecked.is_empty();
        verdict.allowed = match self.mode {
            Mode::Enforce => verdict.findings.is_empty(),
            Mode::Strict => verdict.findings.is_empty() && !doubtful,
            Mode::Warn | Mode::Off => true,
        };
        verdict
    }
}
