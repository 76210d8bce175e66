//! Reads `--script`, so that it runs as the file itself would.

use super::{line_ends, sh};
use crate::cli::read::{Sources, callers_file, text_file};
use crate::cli::{Arguments, Id};
use crate::command::{Command, Handover, is_bourne_shell};
use crate::error::{Context, Error, Quoted, invalid};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

#[derive(Debug, thiserror::Error)]
enum ScriptError {
    #[error("it has a NUL byte, which shell text can't hold")]
    Nul,
    #[error(
        "bash sets BASH_SOURCE only for a file that it reads itself, and this one has CRs or a byte order mark: save it with LF line ends"
    )]
    NeedsOwnFile,
}

/// The program that reads a script, and the one argument that a `#!` line can give it.
struct Interpreter {
    program: OsString,
    option: Option<OsString>,
}

pub fn read(arguments: &Arguments, path: &OsStr) -> Result<Command, Error> {
    let sources = Sources::new(arguments, &[]);
    let refuse = |why: ScriptError| invalid!("cannot run --script {}: {why}", Quoted(path));
    let file = callers_file(arguments, Id::Script, path)?;
    let saved = text_file::read(&file).cannot(format_args!("run --script {}", Quoted(path)))?;
    if saved.contains(&0) {
        return Err(refuse(ScriptError::Nul));
    }
    let text = text_file::without_byte_order_mark(&saved);
    // As in `bash FILE`, a shell that the caller names beats the `#!` line.
    let named = if sources.is_typed(Id::ShellProgram) {
        None
    } else {
        Interpreter::named_in(text)
    };
    let has_shebang = named.is_some();
    let mut interpreter = match named {
        Some(interpreter) => interpreter,
        None => Interpreter {
            program: super::shell(arguments)?,
            option: None,
        },
    };
    let file = name_for_job(&sources, path)?;

    let (text, handover) = if interpreter.is_shell() {
        let text = line_ends::to_unix(text);
        interpreter.program = sh::able_to_run(interpreter.program, &text)?;
        let asks_for_file = || curfew_policy::bash_syntax(&text).contains("$BASH_SOURCE");
        let handover = match file {
            Some(file) if text == saved && (!may_be_out_of_reach(&sources) || asks_for_file()) => {
                Handover::File(file)
            }
            Some(_) if asks_for_file() => return Err(refuse(ScriptError::NeedsOwnFile)),
            name => Handover::Inline(name),
        };
        (text, handover)
    } else if has_shebang {
        (text.into(), file.map_or(Handover::Copy, Handover::File))
    } else {
        (text.into(), Handover::Inline(None))
    };
    Ok(Command::Shell {
        shell: interpreter.program,
        option: interpreter.option,
        text: OsString::from_vec(text),
        handover,
    })
}

/// The script's path as the job can use it. `None` unless it is a regular file.
fn name_for_job(sources: &Sources<'_>, path: &OsStr) -> Result<Option<OsString>, Error> {
    if text_file::fd_named_by(path).is_some() || !Path::new(path).is_file() {
        return Ok(None);
    }
    let starts_elsewhere = sources.has(Id::Cwd) || may_be_out_of_reach(sources);
    if starts_elsewhere || matches!(path.as_bytes(), [b'-' | b'+', ..]) {
        let absolute = std::path::absolute(path).cannot("find the folder of --script")?;
        return Ok(Some(absolute.into()));
    }
    Ok(Some(path.into()))
}

/// Whether the job may be unable to open a file that the caller can.
fn may_be_out_of_reach(sources: &Sources<'_>) -> bool {
    let is_set = |id, harmless: &[&str]| {
        let last = sources.list(id).pop();
        last.is_some_and(|given| !harmless.iter().any(|word| given.is(word)))
    };
    is_set(Id::User, &[])
        || is_set(Id::Confine, &["write", "none"])
        || is_set(Id::Isolate, &["never", "fallback"])
}

impl Interpreter {
    /// Reads the `#!` line as Linux does: all that follows the program is one argument.
    fn named_in(text: &[u8]) -> Option<Self> {
        let (line, _) = text_file::lines(text).next()?;
        let mut parts = line
            .strip_prefix(b"#!")?
            .trim_ascii()
            .splitn(2, u8::is_ascii_whitespace);
        let program = OsStr::from_bytes(parts.next().filter(|name| !name.is_empty())?);
        let (program, option) = match parts.next().map(<[u8]>::trim_ascii) {
            Some(b"sh") if is_env(program) => ("sh".as_ref(), None),
            // It only ends the shell's options, and would make a file's name of `-c`.
            Some(b"-" | b"--") if is_bourne_shell(program) => (program, None),
            option => (program, option),
        };
        Some(Self {
            program: program.into(),
            option: option.map(|option| OsStr::from_bytes(option).into()),
        })
    }

    /// Whether it is a shell, or starts one as `env bash` and `env -S bash -e` do.
    fn is_shell(&self) -> bool {
        let option = self.option.as_deref().unwrap_or_default().as_bytes();
        let mut words = option.split(u8::is_ascii_whitespace).map(OsStr::from_bytes);
        is_bourne_shell(&self.program) || is_env(&self.program) && words.any(is_bourne_shell)
    }
}

fn is_env(program: &OsStr) -> bool {
    Path::new(program).ends_with("env")
}
