//! Where the launcher is.

use crate::error::{Context, Error};
use crate::sys;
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
    std::env::current_exe()
        .or_else(|_| std::fs::canonicalize(sys::process::exec_path()))
        .cannot("find this executable, beside which the launcher lies")
}
