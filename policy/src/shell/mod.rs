//! A one-pass scanner of POSIX sh and bash that yields the commands that would run.
//!
//! It builds no tree. Compound commands are a stack of open blocks, and only substitutions recurse.

mod bash;
mod cursor;
mod grammar;
mod note;
mod scanner;
mod step;

pub use bash::bash_syntax;
pub(crate) use cursor::{assigned_names, name_length};
pub(crate) use note::Note;
pub use scanner::{Scanner, quoted_line_ends};
pub use step::{Input, Output, Scope, Simple, Step};
