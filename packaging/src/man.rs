//! A man page.

use crate::program::{Flag, Program};
use curfew_common::VERSION;

pub fn page(program: &Program, date: &str) -> String {
    let Program { name, partner, .. } = program;
    let gist = program.summary.split('.').next().unwrap_or_default();
    let mut lines = vec![
        format!(".TH {} 1 {date} \"Curfew {VERSION}\"", name.to_uppercase()),
        ".SH NAME".into(),
        format!(
            "{name} \\- {}{}",
            gist[..1].to_lowercase(),
            text(&gist[1..])
        ),
        ".SH SYNOPSIS\n.nf".into(),
    ];
    let synopsis = |rest: &&str| format!("\\fB{name}\\fR {}", literal(rest));
    lines.extend(program.synopses.iter().map(synopsis));
    lines.push(format!(".fi\n.SH DESCRIPTION\n{}", text(program.summary)));
    for (subcommand, purpose) in &program.subcommands {
        lines.push(format!(".TP\n.B {subcommand}\n{}", text(purpose)));
    }

    lines.push(".SH OPTIONS".into());
    lines.extend(program.values.map(text));
    for flags in program.flags.chunk_by(|a, b| a.heading == b.heading) {
        lines.extend(flags[0].heading.map(|heading| format!(".SS {heading}")));
        lines.extend(flags.iter().map(entry));
    }

    lines.push(format!(".SH EXIT STATUS\n{}", text(program.exit_status)));
    lines.push(".SH EXAMPLES\n.nf".into());
    lines.extend(program.examples.iter().copied().map(literal));
    lines.push(format!(".fi\n.SH SEE ALSO\n.BR {partner} (1)\n"));
    lines.join("\n")
}

fn entry(flag: &Flag) -> String {
    let mut entry = format!(".TP\n\\fB{}\\fR", literal(&flag.names.join(", ")));
    if !flag.value.is_empty() {
        entry += &format!(" \\fI{}\\fR", literal(flag.value));
    }
    entry += &format!("\n{}", text(&flag.help));
    if let Some(default) = flag.default {
        entry += &format!("\n[default: \\fB{default}\\fR]");
    }
    if let Some(variable) = &flag.variable {
        entry += &format!("\n[variable: \\fB{variable}\\fR]");
    }
    entry
}

/// Prose, which the reader fills anew. Source lines are kept short, as linters ask.
fn text(prose: &str) -> String {
    let lines = prose.lines().map(literal).collect::<Vec<_>>().join("\n");
    let break_after =
        |lines: String, mark| lines.replace(&format!("{mark} "), &format!("{mark}\n"));
    ".,;".chars().fold(lines, break_after)
}

/// One line that must look as it is typed.
fn literal(line: &str) -> String {
    let line = line.replace('\\', "\\e").replace('-', "\\-");
    let guard = if line.starts_with('.') { "\\&" } else { "" };
    format!("{guard}{}", line.replace('\'', "\\(aq"))
}
