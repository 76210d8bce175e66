//! The static check of a job's command.

use crate::command::{Command, is_bourne_shell};
use curfew_policy::Command::{Argv, Shell};
use curfew_policy::{Policy, Verdict};
use std::ffi::OsString;

pub fn check(policy: &Policy, command: &Command) -> Verdict {
    match command {
        Command::Argv(words) => policy.check(Argv(words)),
        Command::Shell {
            shell,
            option: None,
            text,
            ..
        } if is_bourne_shell(shell) => policy.check(Shell(text.as_encoded_bytes())),
        // Such as `--shell python3`, `#!/bin/sh -u` or `#!/usr/bin/env bash`.
        Command::Shell {
            shell,
            option,
            text,
            ..
        } => {
            let mut words: Vec<OsString> = vec![shell.clone()];
            words.extend(option.clone());
            words.extend(["-c".into(), text.clone()]);
            policy.check(Argv(&words))
        }
    }
}
