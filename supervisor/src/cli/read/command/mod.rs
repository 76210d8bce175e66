//! Reads the command: an argv, or text for a shell.

mod line_ends;
mod script;
mod sh;

use super::text_file;
use crate::cli::{Arguments, Id};
use crate::command::Command;
use crate::error::Context;
use crate::error::{Error, Quoted, invalid};
use crate::paths::CallersFile;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

pub fn read(arguments: &Arguments) -> Result<Command, Error> {
    let long_text = arguments.last(Id::TextFd).map(read_text_fd).transpose()?;
    match (
        long_text.as_deref().or(arguments.last(Id::Shell)),
        arguments.last(Id::Script),
        arguments.command.first(),
    ) {
        (None, None, Some(_)) => Ok(Command::Argv(arguments.command.clone())),
        (Some(text), None, None) => {
            let shell = sh::able_to_run(shell(arguments)?, text.as_bytes())?;
            Ok(Command::inline(shell, text.into()))
        }
        (None, Some(path), None) => script::read(arguments, path),
        (None, None, None) => Err(invalid!(
            "no command: give -- COMMAND or -c 'SHELL TEXT'; see --help"
        )),
        (Some(_), Some(_), _) => Err(invalid!(
            "-c and --script both give the text to run: give one"
        )),
        (Some(_), None, Some(extra)) => Err(invalid!(
            "-c takes one argument, but {} follows: quote the whole text",
            Quoted(extra)
        )),
        (None, Some(_), Some(extra)) => Err(invalid!(
            "--script takes one file, but {} follows",
            Quoted(extra)
        )),
    }
}

fn read_text_fd(number: &OsStr) -> Result<OsString, Error> {
    let given = Path::new("/dev/fd").join(number);
    let text = text_file::read(&CallersFile {
        given,
        resolved: None,
    });
    match text.cannot(format_args!("read --text-fd {}", Quoted(number)))? {
        text if text.contains(&0) => Err(invalid!(
            "the text of --text-fd has a NUL byte, which shell text can't hold"
        )),
        text => Ok(OsString::from_vec(text)),
    }
}

pub fn shell(arguments: &Arguments) -> Result<OsString, Error> {
    let given = arguments
        .last(Id::ShellProgram)
        .unwrap_or(Id::ShellProgram.flag().default.as_ref());
    match given.as_bytes().trim_ascii() {
        b"" => Err(invalid!("--shell needs a program, such as bash")),
        program => Ok(OsStr::from_bytes(program).into()),
    }
}
