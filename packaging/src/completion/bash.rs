//! For bash, with or without the bash-completion package.

use super::{pattern, subcommands};
use crate::program::{Flag, Program, Value};

pub fn script(program: &Program) -> String {
    let (name, subcommands) = (program.name, subcommands(program));
    let values: String = program.flags.iter().filter_map(value_case).collect();
    let form_case = |form| {
        let flags: Vec<_> = program.flags_of(form).map(|f| f.names.join(" ")).collect();
        format!("    {}) words='{}' ;;\n", pattern(form), flags.join(" "))
    };
    let forms: String = program.forms().map(form_case).collect();
    format!(
        r#"# shellcheck shell=bash
_curfew_{name}_offers() {{
    local current=${{2#=}} previous=$3 index words
    for ((index = 1; index < COMP_CWORD; index++)); do
        [[ ${{COMP_WORDS[index]}} == -- ]] || continue
        if ((index == COMP_CWORD - 1)); then compgen -c -- "$current"; else compgen -f -- "$current"; fi
        return
    done
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    case $previous in
{values}    esac
    case ${{COMP_WORDS[1]}} in
{forms}    esac
    ((COMP_CWORD > 1)) || words+=' {subcommands}'
    compgen -W "$words" -- "$current"
}}

_curfew_{name}() {{
    mapfile -t COMPREPLY < <(_curfew_{name}_offers "$@")
}}

complete -o filenames -F _curfew_{name} {name}
"#
    )
}

fn value_case(flag: &Flag) -> Option<String> {
    let compgen = |source: &str| format!("compgen {source} -- \"$current\"; ");
    let offer = match flag.offers() {
        Value::Absent => return None,
        Value::Free => String::new(),
        Value::File => compgen("-f"),
        Value::Folder => compgen("-d"),
        Value::OneOf(choices) => compgen(&format!("-W '{}'", choices.join(" "))),
    };
    Some(format!(
        "    {}) {offer}return ;;\n",
        flag.names.join(" | ")
    ))
}
