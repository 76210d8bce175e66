//! Completions. Each offers the flags of the subcommand that was typed, and a command after `--`.

mod bash;
mod fish;
mod zsh;

pub use bash::script as bash;
pub use fish::script as fish;
pub use zsh::script as zsh;

use crate::program::{Program, RUN};

/// The `case` pattern of a form, where [`RUN`] comes last and takes all else.
fn pattern(form: &str) -> &str {
    if form == RUN { "*" } else { form }
}

fn subcommands(program: &Program) -> String {
    let names: Vec<_> = program.forms().filter(|&form| form != RUN).collect();
    names.join(" ")
}
