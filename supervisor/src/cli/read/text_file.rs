//! Reads the file of `--script` or `--env-file`.

use crate::paths::CallersFile;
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

/// All that the file holds. An inherited fd is kept from the job.
pub fn read(named: &CallersFile) -> io::Result<Vec<u8>> {
    let file = match fd_named_by(named.given.as_ref()) {
        Some(fd) => sys::fd::inherited(fd)?.try_clone_to_owned()?,
        None => named.open(OFlags::RDONLY)?,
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
        _ => Ok(bytes),
    }
}

pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Each line with its end, which is LF, CRLF, CR or, for the last, nothing. The CR CR LF of a file
/// that was converted twice is one end.
pub fn lines(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    text.split_inclusive(|&byte| byte == b'\n').flat_map(|row| {
        let mut length = row.len();
        if row.ends_with(b"\n") {
            length -= 1;
            length -= row[..length]
                .iter()
                .rev()
                .take_while(|&&byte| byte == b'\r')
                .count();
        }
        let (content, end) = row.split_at(length);
        let last = content
            .iter()
            .rposition(|&byte| byte == b'\r')
            .map_or(0, |at| at + 1);
        let earlier = content[..last].split_inclusive(|&byte| byte == b'\r');
        earlier
            .map(|line| line.split_at(line.len() - 1))
            .chain([(&content[last..], end)])
    })
}
