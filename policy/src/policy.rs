//! The settings of a check, and its entry point.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::checker::Checker;
use crate::report::Report;
use crate::rule::Allow;
use crate::text::Text;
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
    pub allow: Vec<Allow>,
    /// Absolute, with symlinks resolved.
    pub cwd: PathBuf,
    /// Absolute, with symlinks resolved. Empty if there is no root.
    pub roots: Vec<PathBuf>,
    /// What `~` means for the job, if that is known.
    pub home: Option<PathBuf>,
    /// The job's private folder, which may not exist yet. It is never outside the workspace.
    pub scratch: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Shell(&'a [u8]),
    Argv(&'a [OsString]),
}

impl Policy {
    pub fn check(&self, command: Command<'_>) -> Verdict {
        if self.mode == Mode::Off {
            return Verdict::default();
        }
        let workspace = Workspace::new(
            &self.cwd,
            &self.roots,
            self.home.as_deref(),
            self.scratch.as_deref(),
        );
        let checker = Checker::new(workspace, Report::new(&self.allow));
        let mut verdict = match command {
            Command::Shell(text) => checker.check_shell(&Text::source(text)),
            Command::Argv(argv) => {
                let words: Vec<_> = argv
                    .iter()
                    .map(|word| Text::source(word.as_bytes()))
                    .collect();
                checker.check_argv(&words)
            }
        };
        let doubtful = !verdict.warnings.is_empty() || !verdict.unchecked.is_empty();
        verdict.allowed = match self.mode {
            Mode::Enforce => verdict.findings.is_empty(),
            Mode::Strict => verdict.findings.is_empty() && !doubtful,
            Mode::Warn | Mode::Off => true,
        };
        verdict
    }
}
