//! Where the launcher is.

use crate::error::{Context, Error};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What to do about a launcher that is missing or wrong.
pub const MEND: &str =
    "put the launcher of this release beside the supervisor, or name it with --launcher";

/// An absolute path, since the job may run elsewhere.
pub fn locate(given: Option<&Path>) -> Result<PathBuf, Error> {
    match given {
        Some(path) => std::path::absolute(path).cannot("use --launcher"),
        None => Ok(own_path()?.with_file_name("launcher")),
    }
}

/// This executable, with symlinks resolved.
pub fn own_path() -> Result<PathBuf, Error> {
    // Without /proc, the kernel still tells which path it was given to exec.
    let from_exec = |_| {
        std::fs::canonicalize(std::ffi::OsStr::from_bytes(
            rustix::param::linux_execfn().to_bytes(),
        ))
    };
    std::env::current_exe()
        .or_else(from_exec)
        .cannot("find this executable, beside which the launcher lies")
}
