//! Syntax that bash has and a plain POSIX shell, such as dash, lacks.

use std::collections::BTreeSet;

use super::cursor::name_length;
use super::scanner::Scanner;
use super::step::Step;
use crate::text::{Text, listed, run_length};

const BUILTINS: &str = "source declare typeset let shopt pushd popd dirs mapfile readarray disown compgen complete builtin caller enable";

/// The variables that bash sets by itself. `BASH_VERSION` is left out: text that asks is portable.
const VARIABLES: &str = "$BASH_SOURCE $BASH_REMATCH $BASH_LINENO $BASH_COMMAND $BASH_SUBSHELL $BASHPID $PIPESTATUS $RANDOM $SRANDOM $SECONDS $EPOCHSECONDS $EPOCHREALTIME $UID $EUID $HOSTNAME $OSTYPE $HOSTTYPE $MACHTYPE $FUNCNAME $LINENO $SHLVL $SHELLOPTS $DIRSTACK $_";

/// Each builtin's option letters that dash lacks, with how to name their use.
const OPTIONS: [(&str, &str, &str); 14] = [
    ("read", "adeinNstu", "an option of read"),
    ("set", "ETBHP", "an option of set"),
    ("export", "fn", "an option of export"),
    ("readonly", "aAf", "an option of readonly"),
    ("local", "aAilnrux", "an option of local"),
    ("unset", "n", "an option of unset"),
    ("type", "afptP", "an option of type"),
    ("exec", "acl", "an option of exec"),
    ("wait", "fnp", "an option of wait"),
    ("trap", "lp", "an option of trap"),
    ("ulimit", "eiqux", "an option of ulimit"),
    ("jobs", "nrs", "an option of jobs"),
    ("umask", "p", "an option of umask"),
    ("printf", "v", "printf -v"),
];

/// How deep the text of `eval` and `trap` is followed.
const DEEPEST: usize = 4;

/// The constructs in the code of `text` that dash refuses or misreads, such as `&>` and `[[`.
///
/// Quoted text, comments and the prose of here-documents are data, and so is code that is handed
/// to another shell, as by `bash -c`.
pub fn bash_syntax(text: &[u8]) -> BTreeSet<&'static str> {
    let mut found = constructs(&Text::source(text), 0);
    // Bash does not let a text set these, so one that does was written for another shell.
    if text.windows(4).any(|part| part == b"UID=") {
        found.retain(|construct| !matches!(*construct, "$UID" | "$EUID"));
    }
    found
}

fn constructs(text: &Text, depth: usize) -> BTreeSet<&'static str> {
    let (mut scanner, mut found) = (Scanner::new(text), BTreeSet::new());
    for step in scanner.by_ref().flatten() {
        let Step::Run(command) = step else { continue };
        let prefixes = command.words.iter().take_while(|word| word.is("command"));
        let [name, arguments @ ..] = &command.words[prefixes.count()..] else {
            continue;
        };
        found.extend(bash_builtin(name, arguments));
        if listed(name, "eval trap") && depth < DEEPEST {
            found.extend(constructs(&Text::join(arguments, b" "), depth + 1));
        }
    }
    if scanner.shared.stopped {
        found.insert("a command too long or deep to be read");
    }
    found.append(&mut scanner.shared.bash);
    found
}

/// The builtin, or the use of one, that only bash has.
fn bash_builtin(name: &Text, arguments: &[Text]) -> Option<&'static str> {
    let has = |list| arguments.iter().any(|word| listed(word, list));
    let options = arguments
        .iter()
        .map_while(|word| word.strip_prefix(b"-").filter(|it| it != b"-"));
    let has_option = |letters: &str| {
        options
            .clone()
            .flatten()
            .any(|it| letters.as_bytes().contains(it))
    };
    let is_echo_option =
        |letters: &[u8]| !letters.is_empty() && letters.iter().all(|it| b"neE".contains(it));
    let echo_options = || {
        options
            .clone()
            .take_while(|letters| is_echo_option(letters))
    };
    let names_signal = |word: &Text| word.starts_with(b"SIG") || word.starts_with(b"-SIG");
    match &name[..] {
        b"set" if has("pipefail") => Some("pipefail"),
        b"set" if has("errtrace functrace posix braceexpand") => Some("an option of set"),
        b"[" | b"test" if arguments.len() > 2 && has("==") => Some("=="),
        b"[" | b"test" if arguments.len() > 1 && has("-v") => Some("test -v"),
        b"echo" if echo_options().any(|it| it != b"n") || echo_options().count() > 1 => {
            Some("echo -e")
        }
        b"printf"
            if arguments
                .first()
                .is_some_and(|format| is_bash_format(format)) =>
        {
            Some("a format of printf")
        }
        b"read" if arguments.iter().all(|word| word.starts_with(b"-")) => Some("read with no name"),
        b"trap" if has("ERR DEBUG RETURN") => Some("trap … ERR"),
        b"trap" | b"kill" if arguments.iter().any(names_signal) => Some("SIG…"),
        b"." if arguments.len() > 1 => Some("arguments to ."),
        _ => {
            let option = OPTIONS
                .iter()
                .find(|(builtin, letters, _)| name.is(builtin) && has_option(letters));
            option
                .map(|&(.., construct)| construct)
                .or_else(|| BUILTINS.split(' ').find(|builtin| name.is(builtin)))
        }
    }
}

/// Whether a format of `printf` has `\x41`, `\u…`, `\"`, `%q`, `%'d` or `%(…)T`.
fn is_bash_format(mut format: &[u8]) -> bool {
    loop {
        format = match format {
            [] => return false,
            [b'\\', b'x' | b'u' | b'U' | b'E' | b'"' | b'\'', ..]
            | [b'%', b'q' | b'(' | b'\'', ..] => return true,
            [b'\\' | b'%', _, rest @ ..] | [_, rest @ ..] => rest,
        }
    }
}

fn bash_variable(name: &[u8]) -> Option<&'static str> {
    VARIABLES
        .split(' ')
        .find(|variable| &variable.as_bytes()[1..] == name)
}

/// The bash-only form that `inside`, which follows a `${` or a `$`, starts with.
pub(super) fn bash_parameter(inside: &[u8], braced: bool) -> Option<&'static str> {
    let (name, after) = inside.split_at(name_length(inside));
    if let Some(variable) = bash_variable(name) {
        return Some(variable);
    }
    match (name, after) {
        _ if !braced => None,
        (b"", [b'!', next, ..]) if *next != b'}' => Some("${!name}"),
        (b"", [b'#', b'@' | b'*', ..]) => Some("${#@}"),
        (b"", [b'#', rest @ ..]) if rest.get(name_length(rest)) == Some(&b'[') => {
            Some("${name[…]}")
        }
        (b"", [b'@' | b'*' | b'0'..=b'9', operator @ ..]) | ([_, ..], operator) => {
            match &operator[run_length(operator, |b| b.is_ascii_digit())..] {
                [b'[', ..] => Some("${name[…]}"),
                [b'/', ..] => Some("${name/a/b}"),
                [b'^' | b',', ..] => Some("${name^^}"),
                [b'@', ..] => Some("${name@Q}"),
                [b':', next, ..] if !b"-=?+".contains(next) => Some("${name:offset}"),
                _ => None,
            }
        }
        _ => None,
    }
}

/// What only bash has in the expression of a `$((…))`. To dash, `++n` is just `n`.
pub(super) fn bash_arithmetic(code: &[u8]) -> Option<&'static str> {
    let has_operator = code.windows(2).any(|pair| match pair {
        b"++" | b"--" | b"**" | [b',' | b'[', _] => true,
        [base, b'#'] => base.is_ascii_digit(),
        _ => false,
    });
    let mut names = code.split(|&b| !b.is_ascii_alphanumeric() && b != b'_');
    if has_operator {
        Some("an operator in $((…))")
    } else {
        names.find_map(bash_variable)
    }
}

/// Watches the unquoted parts of a word for `{a,b}` and `{1..9}`.
#[derive(Default)]
pub(super) struct Braces {
    open: bool,
    has_list: bool,
    pub expands: bool,
}

impl Braces {
    pub fn read(&mut self, unquoted: &[u8]) {
        for (at, byte) in unquoted.iter().enumerate() {
            match byte {
                b'{' => self.open = true,
                b',' => self.has_list = self.open,
                b'.' if unquoted[at..].starts_with(b"..")
                    && !unquoted[at..].starts_with(b"../") =>
                {
                    self.has_list = self.open;
                }
                b'}' => {
                    self.expands |= self.has_list;
                    self.open = false;
                }
                _ => {}
            }
        }
    }
}

impl Scanner<'_> {
    pub(super) fn note_bash(&mut self, construct: &'static str) {
        self.shared.bash.insert(construct);
    }
}
