//! Reads the file of `--script` or `--env-file`.

use crate::signals::CANCELLING;
use crate::sys::{self, signal::SignalSet};
use rustix::fd::RawFd;
use rustix::fs::OFlags;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::Path;

const MAX_BYTES: u64 = 64 << 20;

/// The inherited fd that a path such as `-` or /dev/fd/3 stands for.
pub fn fd_named_by(path: &OsStr) -> Option<RawFd> {
    if path == "-" || path == "/dev/stdin" {
        Some(0)
    } else {
        sys::fd::number_in(Path::new(path))
    }
}

/// All that the file holds, without a byte order mark. An inherited fd is kept from the job.
pub fn read(path: &OsStr) -> io::Result<Vec<u8>> {
    let file = match fd_named_by(path) {
        Some(fd) => sys::fd::inherited(fd)?.try_clone_to_owned()?,
        None => sys::fd::open_named(Path::new(path), OFlags::RDONLY)?,
    };
    let mut bytes = Vec::new();
    // The writer may stall, and there is no job yet for a signal to cancel.
    let mask = SignalSet::of(CANCELLING).unblock();
    let read = sys::fd::Blocking(file)
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes);
    mask.block_only();
    if read? as u64 > MAX_BYTES {
        let why = format!("it is larger than {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::other(why));
    }
    match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(io::Error::other("it is UTF-16: save it as UTF-8"))
        }
        [0xef, 0xbb, 0xbf, ..] => Ok(bytes.split_off(3)),
        _ => Ok(bytes),
    }
}

/// The text with LF for each line end. A CR ends a line only before an LF, or in a text that has no
/// other line end but a final one. Elsewhere it is data.
pub fn with_unix_line_ends(text: &[u8]) -> Vec<u8> {
    let has_lf_lines = text.trim_ascii_end().contains(&b'\n');
    let line_end = if has_lf_lines { b'\n' } else { b'\r' };
    let mut lines = Vec::new();
    for mut line in text.split(|&byte| byte == line_end || byte == b'\n') {
        // A file that was converted twice has CR CR LF.
        while let Some(rest) = line.strip_suffix(b"\r") {
            line = rest;
        }
        lines.push(line);
    }
    lines.join(&b'\n')
}
