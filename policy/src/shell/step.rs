//! What the scanner yields.

use crate::text::Text;

#[derive(Debug)]
pub enum Step {
    Run(Simple),
    /// `&` or `coproc`.
    Background {
        operator: &'static str,
        line: u32,
    },
    /// A `;` or newline, which ends what a later `&` would put in the background.
    Separator,
    /// Starts a part that the matching [`Step::Leave`] ends.
    Enter,
    Leave(Scope),
    /// A syntax error or a cap.
    Unreadable {
        reason: String,
        line: u32,
    },
}

/// What a `cd` in a part of a script means for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Nothing: a subshell, a substitution or the definition of a function.
    Apart,
    /// It may have happened: a branch or the body of a loop.
    Conditional,
    /// It holds: a `{ }` group.
    Inline,
}

/// A simple command, without its assignments.
#[derive(Debug, Default)]
pub struct Simple {
    pub words: Vec<Text>,
    pub input: Input,
    pub output: Option<Output>,
    /// Whether it is a stage of a pipeline, and so runs in a subshell.
    pub piped: bool,
    /// Whether `||` comes before it.
    pub after_or: bool,
}

#[derive(Debug, Default)]
pub enum Input {
    #[default]
    Inherited,
    /// A heredoc or here-string.
    Text(Text),
    File(Text),
    /// A pipe, with the index in its batch of the simple command that feeds it, if one does.
    Pipe(Option<usize>),
}

/// A file that stdout is redirected to.
#[derive(Debug)]
pub struct Output {
    pub path: Text,
    pub append: bool,
}
