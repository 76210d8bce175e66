//! What Python code does that the policy cares about.

use crate::rule::Rule;
use crate::text::Text;

pub enum Effect {
    /// A rule is broken by what the string names.
    Breaks(&'static Rule, String),
    RemovesTree(Text),
    Launches(Box<Launch>),
    /// `exec` or `eval` of a literal.
    Evaluates(Text),
    ChangesDirectory(Text),
    EntersFunction,
    LeavesFunction,
    Unreadable(String),
}

/// A child process. Shell text comes as `sh -c TEXT`.
pub struct Launch {
    pub words: Vec<Text>,
    pub cwd: Option<Text>,
    pub input: Option<Text>,
}
