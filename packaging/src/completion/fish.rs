//! For fish.

use super::subcommands;
use crate::program::{Flag, Program, RUN, Value};

pub fn script(program: &Program) -> String {
    let (name, subcommands) = (program.name, subcommands(program));
    let mut script = format!(
        r#"function __curfew_{name}_in
    set -l words (commandline -opc)
    set -l form {RUN}
    contains -- "$words[2]" {subcommands}; and set form $words[2]
    contains -- -- $words; and set form job
    contains -- $form $argv
end

function __curfew_{name}_job
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
end

complete -c {name} -f
complete -c {name} -n '__curfew_{name}_in job' -a '(__curfew_{name}_job)'
"#
    );
    for (subcommand, purpose) in &program.subcommands {
        let (first, purpose) = ("test (count (commandline -opc)) = 1", quote(purpose));
        script += &format!("complete -c {name} -n '{first}' -a {subcommand} -d {purpose}\n");
    }
    for flag in &program.flags {
        let (forms, options) = (flag.forms.join(" "), options(flag));
        script += &format!("complete -c {name} -n '__curfew_{name}_in {forms}' {options}\n");
    }
    script
}

fn options(flag: &Flag) -> String {
    let name = |name: &String| match name.strip_prefix("--") {
        Some(long) => format!("-l {long} "),
        None => format!("-s {} ", &name[1..]),
    };
    let names: String = flag.names.iter().map(name).collect();
    let value = match flag.offers() {
        Value::Absent => String::new(),
        Value::Free => "-x ".into(),
        Value::File => "-r -F ".into(),
        Value::Folder => "-x -a '(__fish_complete_directories)' ".into(),
        Value::OneOf(choices) => format!("-x -a '{}' ", choices.join(" ")),
    };
    format!("{names}{value}-d {}", quote(&flag.help))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}
