//! The shell text that restores a state, and that reports the one at the end.
//!
//! It uses only builtins, so it starts no process and needs no PATH. `command` gets past a function
//! of the same name, and keeps an error from ending a POSIX shell.

use super::per_job::PerJobValues;
use super::state::State;
use rustix::fd::RawFd;

// `eval` on line 1 keeps the text's line numbers, and keeps an unclosed quote or here-document from
// taking in what follows.
pub const RUN_TEXT: &str = r#"eval "$curfew_text""#;
/// The call covers a text that replaces the EXIT trap with its own.
pub const RUN_TEXT_AND_SAVE: &str = r#"eval "$curfew_text"; { curfew_save; } 2>/dev/null"#;
pub const RUN_ARGUMENTS: &str = r#"exec "$@""#;

/// [`super::listing::Report`] reads what this writes. It runs once, and keeps the exit status.
///
/// `$PWD` keeps the symlinks that `cd` went through, but misses a rename of the directory. One that was
/// removed keeps its old name, so that the next command does not run elsewhere.
const SAVE: &str = r#"
curfew_start=$PWD
curfew_save() {
    set -- "$?" "${curfew_start-}"
    set +aeuvx
    trap '' XFSZ
    unset curfew_start curfew_text
    unset -f curfew_save
    {
        command export -p
        set -- "$@" "$PWD"
        [ "$PWD" -ef . ] || command cd -P /proc/self/cwd
        case $PWD in /proc/self/cwd | '') PWD=$3 ;; esac
        command printf '\0'
        [ "$PWD" = "$2" ] || command printf %s "$PWD"
        command printf '\0'
        [ -z "$BASH_VERSION" ] || { trap - DEBUG ERR RETURN; command declare -f; }
        command printf '\0.\0'
        [ -z "$BASH_VERSION" ] || command declare -p
        command printf '\0.\0'
    } 1<>/proc/self/fd/REPORT
    curfew_save() { return; }
    return "$1"
}
trap '{ curfew_save || :; } 2>/dev/null' EXIT
"#;

pub fn save_on_exit(report: RawFd) -> Vec<u8> {
    SAVE.replace("REPORT", &report.to_string()).into()
}

pub fn hold_text(text: &[u8]) -> Vec<u8> {
    // `eval` would take a leading dash for an option.
    let space: &[u8] = if text.starts_with(b"-") { b"' '" } else { b"" };
    [b"curfew_text=", space, &quote(text), b"\n"].concat()
}

pub fn restore_variables(state: &State, per_job: &PerJobValues) -> Vec<u8> {
    let mut script = b"{\n:\n".to_vec();
    if !state.functions.is_empty() {
        // A function may have been defined with extglob on, and can't be parsed without.
        script.extend(b"[ -z \"${BASH_VERSION-}\" ] || { shopt -s extglob; command eval ");
        script.extend(quote(&per_job.fill(&state.functions)));
        script.extend(b"; shopt -u extglob; }\n");
    }
    for (name, value) in &state.variables {
        script.extend(restore_variable(name, value.as_deref(), per_job));
    }
    script.extend(b"} 2>/dev/null\n:\n");
    script
}

fn restore_variable(name: &[u8], value: Option<&[u8]>, per_job: &PerJobValues) -> Vec<u8> {
    let Some(value) = value else {
        return [b"command unset -v ", name, b"\n"].concat();
    };
    // The bare name is for bash's UID, which can be exported but not assigned.
    let value = quote(&per_job.fill(value));
    [b"command export ", name, b" ", name, b"=", &value, b"\n"].concat()
}

/// A command that was meant for one directory must not run in another.
pub fn restore_directory(state: &State, per_job: &PerJobValues) -> Vec<u8> {
    let Some(cwd) = &state.cwd else {
        return Vec::new();
    };
    let (cwd, mut script) = (quote(cwd), b"command cd -- ".to_vec());
    script.extend(&cwd);
    script.extend(b" 2>/dev/null || { command printf ");
    script.extend(b"'The working directory %s cannot be entered, so the command did not run.\\n' ");
    script.extend(&cwd);
    script.extend(b" >&2; exit 1; }\n");
    if let Some((name, value)) = state.variables.get_key_value(&b"OLDPWD"[..]) {
        script.extend(restore_variable(name, value.as_deref(), per_job));
    }
    script
}

/// The directory and the variables as commands on one line, with no newline at its end.
pub fn as_typed(state: &State, per_job: &PerJobValues) -> Vec<u8> {
    let mut line = Vec::new();
    if let Some(cwd) = &state.cwd {
        line.extend([b"cd ", &quote_on_one_line(cwd)[..], b"; "].concat());
    }
    for (name, value) in &state.variables {
        line.extend(match value {
            Some(value) => {
                let value = quote_on_one_line(&per_job.fill(value));
                [b"export ", &name[..], b"=", &value, b"; "].concat()
            }
            None => [b"unset ", &name[..], b"; "].concat(),
        });
    }
    line
}

fn quote(text: &[u8]) -> Vec<u8> {
    let parts: Vec<_> = text.split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
}

/// With bash's `$'\n'` for each newline.
pub fn quote_on_one_line(text: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').map(quote).collect();
    lines.join(&br"$'\n'"[..])
}
