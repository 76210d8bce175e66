//! Reads the command: an argv, or text for a shell.

mod line_ends;
mod script;
mod sh;

use crate::cli::{Arguments, Id};
use crate::command::Command;
use crate::error::{Error, Quoted, error};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub fn read(arguments: &Arguments) -> Result<Command, Error> {
    match (
        arguments.last(Id::Shell),
        arguments.last(Id::Script),
        arguments.command.first(),
    ) {
        (None, None, Some(_)) => Ok(Command::Argv(arguments.command.clone())),
        (Some(text), None, None) => {
            let shell = sh::able_to_run(shell(arguments)?, text.as_bytes())?;
            Ok(Command::inline(shell, text.into()))
        }
        (None, Some(path), None) => script::read(arguments, path),
        (None, None, None) => Err(error!(
            "no command: give -- COMMAND or -c 'SHELL TEXT'; see --help"
        )),
        (Some(_), Some(_), _) => Err(error!(
            "-c and --script both give the text to run: give one"
        )),
        (Some(_), None, Some(extra)) => Err(error!(
            "-c takes one argument, but {} follows: quote the whole text",
            Quoted(extra)
        )),
        (None, Some(_), Some(extra)) => Err(error!(
            "--script takes one file, but {} follows",
            Quoted(extra)
        )),
    }
}

pub fn shell(arguments: &Arguments) -> Result<OsString, Error> {
    let given = arguments
        .last(Id::ShellProgram)
        .unwrap_or(Id::ShellProgram.flag().default.as_ref());
    match given.as_bytes().trim_ascii() {
        b"" => Err(error!("--shell needs a program, such as bash")),
        program => Ok(OsStr::from_bytes(program).into()),
    }
}
