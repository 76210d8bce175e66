//! A static check that catches common mistakes in a job's shell and Python code before it runs.
//!
//! [`shell`] and `python` turn code into what it would do, `command` knows what each program makes
//! of its arguments, `expand` gives variables their values, and `checker` follows one into the
//! other and applies the rules.

#![forbid(unsafe_code)]

mod caps;
mod checker;
mod command;

mod directory;
mod escape;
mod expand;
mod glob;
mod hole;
mod levels;
mod policy;
mod python;
mod reach;
mod report;
mod rule;
mod script;
pub mod shell;
mod text;
mod verdict;
mod workspace;

pub use command::interpreter::is_shell;
pub use levels::{Level, Levels, RuleLevel};
pub use policy::{Command, MOST_WORDS, Mode, Policy};
pub use rule::{RuleSet, rule_ids};
pub use shell::bash_syntax;
pub use text::Text;
pub use verdict::{Finding, Unchecked, Verdict};
