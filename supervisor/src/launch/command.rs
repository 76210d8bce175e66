//! The command's own part of the launcher's arguments.

use crate::command::{Command, Handover};
use crate::error::{Context, Error};
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use std::ffi::OsString;
use std::io::Write;

/// The kernel's limit on one argument, with its NUL.
const MAX_ARGUMENT_BYTES: usize = 128 << 10;

/// A copy of the text, where one is needed, is a sealed memfd that is added to `passed`.
pub fn append(
    command: &Command,
    argv: &mut Vec<OsString>,
    passed: &mut Vec<OwnedFd>,
) -> Result<(), Error> {
    let Command::Shell {
        shell,
        option,
        text,
        handover,
    } = command
    else {
        argv.extend_from_slice(command.words());
        return Ok(());
    };
    let mut path_of_copy = || {
        let copy = seal(text.as_encoded_bytes()).cannot("hold the text of --script")?;
        let path = format!("/proc/self/fd/{}", copy.as_raw_fd());
        passed.push(copy);
        Ok::<_, Error>(path)
    };
    argv.push(shell.clone());
    argv.extend(option.clone());
    match handover {
        Handover::File(path) => argv.push(path.clone()),
        Handover::Inline(name) if text.len() < MAX_ARGUMENT_BYTES => {
            argv.push("-c".into());
            if matches!(text.as_encoded_bytes(), [b'-' | b'+', ..]) {
                argv.push("--".into());
            }
            argv.push(text.clone());
            argv.extend(name.clone());
        }
        Handover::Inline(Some(name)) => {
            let source = format!(". {}", path_of_copy()?);
            argv.extend(["-c".into(), source.into(), name.clone()]);
        }
        Handover::Inline(None) | Handover::Copy => argv.push(path_of_copy()?.into()),
    }
    Ok(())
}

fn seal(text: &[u8]) -> std::io::Result<OwnedFd> {
    let mut file = std::fs::File::from(memfd_create(
        c"script",
        MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
    )?);
    file.write_all(text)?;
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
    )?;
    Ok(file.into())
}
