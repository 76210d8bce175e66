//! The manual's page of flags.

use curfew_supervisor::cli::flags::{Flag, SECTIONS};
use curfew_supervisor::cli::help;

const INTRODUCTION: &str = "\
# Flags

<!-- Generated from the flag table. Run scripts/generate to update it. -->

A default stands in brackets. The values of a flag with `…` add up when it is repeated. [Usage](usage.md) has the syntax of values.
";

pub fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (heading, flags) in SECTIONS {
        page += &format!("\n## {heading}\n\n");
        page.extend(flags.iter().map(entry));
    }
    page
}

fn entry(flag: &Flag) -> String {
    let repeats = if flag.is_list { "…" } else { "" };
    let text = flag.help.replace('*', "\\*");
    let mut entry = format!("- `{}`{repeats}: {text}", help::usage(flag));
    if !flag.default.is_empty() {
        entry += &format!(" [`{}`]", flag.default);
    }
    if flag.has_variable() {
        entry += &format!(" (`{}`)", flag.variable());
    }
    entry + "\n"
}
