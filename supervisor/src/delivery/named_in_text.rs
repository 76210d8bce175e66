//! Finds a file among the words of shell text, so that we don't overwrite what the job reads.

use super::file::same_file;
use rustix::fs::{Stat, stat};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Longer text has only this many of its different words looked up.
const MOST_WORDS: usize = 4096;

/// Whether a word of `text`, or a quoted part of it, is a path from `cwd` to `file`.
pub fn names(text: &[u8], cwd: &Path, file: &Stat) -> bool {
    let is_quote = |byte: &u8| b"'\"".contains(byte);
    let ends_word =
        |byte: &u8| byte.is_ascii_whitespace() || is_quote(byte) || b";&|<>()`=".contains(byte);
    let words: BTreeSet<_> = text.split(ends_word).chain(text.split(is_quote)).collect();
    let mut paths = words.into_iter().take(MOST_WORDS).map(OsStr::from_bytes);
    paths.any(|path| same_file(file, stat(cwd.join(path))))
}
