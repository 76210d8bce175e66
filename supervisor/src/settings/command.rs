//! Reads the command: an argv, or text for a shell.

use super::text_file;
use crate::cli::{Arguments, Id};
use crate::error::{Context, Error, Quoted, error};
use crate::spec::Command;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

pub fn read(arguments: &Arguments) -> Result<Command, Error> {
    let text = match (
        arguments.last(Id::Shell),
        arguments.last(Id::Script),
        arguments.command.first(),
    ) {
        (None, None, Some(_)) => return Ok(Command::Argv(arguments.command.clone())),
        (Some(text), None, None) => text.into(),
        (None, Some(path), None) => {
            read_script(path).cannot(format_args!("run --script {}", Quoted(path)))?
        }
        (None, None, None) => {
            return Err(error!(
                "no command: give -- COMMAND or -c 'SHELL TEXT'; see --help"
            ));
        }
        (Some(_), Some(_), _) => {
            return Err(error!(
                "-c and --script both give the text to run: give one"
            ));
        }
        (Some(_), None, Some(extra)) => {
            return Err(error!(
                "-c takes one argument, but {} follows: quote the whole text",
                Quoted(extra)
            ));
        }
        (None, Some(_), Some(extra)) => {
            return Err(error!(
                "--script takes one file, but {} follows",
                Quoted(extra)
            ));
        }
    };
    Ok(Command::Shell {
        shell: shell(arguments)?,
        text,
    })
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

fn read_script(path: &OsStr) -> io::Result<OsString> {
    let text = text_file::read(path)?;
    if text.contains(&0) {
        return Err(io::Error::other(
            "it has a NUL byte, which shell text can't hold",
        ));
    }
    // Where only some lines end in CRLF, the CRs are data, as in a here-document.
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    if lines.any(|line| line.ends_with(b"\n") && !line.ends_with(b"\r\n")) {
        return Ok(OsString::from_vec(text));
    }
    Ok(OsString::from_vec(text_file::with_unix_line_ends(&text)))
}
