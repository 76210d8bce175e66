//! The two formats of `--env-file`. No error shows any of the file's text, which may be secret.

use super::text_file::{lines, without_byte_order_mark};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// The kernel's limit on one `NAME=VALUE`, with its NUL.
const MAX_VARIABLE_BYTES: usize = 128 << 10;

/// A name with its value, or with none if the caller's is meant.
pub type Entry = (OsString, Option<OsString>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnvFileError {
    #[error("line {0} is not NAME=VALUE or NAME, with no space in the name and no `export`")]
    Line(usize),
    #[error("it has NUL bytes, but entry {0} is not NAME=VALUE with a NUL after it")]
    Record(usize),
    #[error("the value of {0} is longer than the 128 KiB that Linux allows")]
    TooLong(String),
}

/// Reads what `env -0` prints if there is a NUL, and otherwise lines, as `docker run` does.
pub fn parse(bytes: &[u8]) -> Result<Vec<Entry>, EnvFileError> {
    let entries = if bytes.contains(&0) {
        parse_records(bytes)?
    } else {
        parse_lines(bytes)?
    };
    for (name, value) in &entries {
        if name.len() + value.as_deref().map_or(0, OsStr::len) + 2 > MAX_VARIABLE_BYTES {
            let name = name.to_string_lossy().chars().take(100).collect();
            return Err(EnvFileError::TooLong(name));
        }
    }
    Ok(entries)
}

fn parse_records(bytes: &[u8]) -> Result<Vec<Entry>, EnvFileError> {
    let records = (1..).zip(bytes.split_inclusive(|&byte| byte == 0));
    records
        .map(
            |(number, record)| match record.strip_suffix(b"\0").map(split) {
                Some((name, Some(value))) if !name.is_empty() => Ok((name, Some(value))),
                _ => Err(EnvFileError::Record(number)),
            },
        )
        .collect()
}

fn parse_lines(bytes: &[u8]) -> Result<Vec<Entry>, EnvFileError> {
    let mut entries = Vec::new();
    for (number, (line, _)) in (1..).zip(lines(without_byte_order_mark(bytes))) {
        let line = line.trim_ascii_start();
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        let has_value = line.contains(&b'=');
        let (name, value) = split(if has_value { line } else { line.trim_ascii() });
        if name.is_empty() || name.as_bytes().iter().any(u8::is_ascii_whitespace) {
            return Err(EnvFileError::Line(number));
        }
        entries.push((name, value));
    }
    Ok(entries)
}

fn split(entry: &[u8]) -> Entry {
    let mut parts = entry
        .splitn(2, |&byte| byte == b'=')
        .map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}
