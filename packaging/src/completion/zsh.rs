//! For zsh's completion system.

use super::{pattern, subcommands};
use crate::program::{Flag, Program, RUN, Value};
use shell_words::quote;

pub fn script(program: &Program) -> String {
    let form_case = |form| {
        let first = if form == RUN {
            format!("1::subcommand:({})", subcommands(program))
        } else {
            "1: :".into()
        };
        let specs = program.flags_of(form).flat_map(specs).chain([first]);
        let lines: Vec<_> = specs.map(|spec| quote(&spec).into_owned()).collect();
        let lines = lines.join(" \\\n    ");
        format!("{}) _arguments \\\n    {lines} ;;\n", pattern(form))
    };
    let forms: String = program.forms().map(form_case).collect();
    format!(
        "#compdef {}

local dashes=${{words[(ie)--]}}
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
case $words[2] in
{forms}esac
",
        program.name
    )
}

fn specs(flag: &Flag) -> impl Iterator<Item = String> {
    let action = match flag.offers() {
        Value::Absent => None,
        Value::Free => Some(" ".into()),
        Value::File => Some("_files".into()),
        Value::Folder => Some("_files -/".into()),
        Value::OneOf(choices) => Some(format!("({})", choices.join(" "))),
    };
    let help = flag.help.replace(']', "\\]").replace(':', "\\:");
    let value = flag.value.replace(':', "\\:");
    flag.names.iter().map(move |name| match &action {
        None => format!("*{name}[{help}]"),
        Some(action) if name.starts_with("--") => format!("*{name}=[{help}]:{value}:{action}"),
        Some(action) => format!("*{name}[{help}]:{value}:{action}"),
    })
}
