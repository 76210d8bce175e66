//! Any bytes as Python code, which covers the parser as the policy uses it.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use curfew_policy::Command;

libfuzzer_sys::fuzz_target!(|code: &[u8]| {
    let argv = [
        "python3".into(),
        "-c".into(),
        OsString::from_vec(code.to_vec()),
    ];
    curfew_fuzz::check(Command::Argv(&argv));
});
