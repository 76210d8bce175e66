//! Script files: what language they are in, and reading them without ever blocking.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::caps;
use crate::command::{self, Language};
use crate::text::{Text, run_length};

/// The kernel reads no more of a shebang line.
const HEAD: usize = 256;
const INSTALLED: [&str; 6] = [
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/usr/local/sbin",
];

pub fn language_by_extension(name: &[u8]) -> Option<Language> {
    let dot = name.iter().rposition(|&b| b == b'.')?;
    match &name[dot + 1..].to_ascii_lowercase()[..] {
        b"sh" | b"bash" => Some(Language::Shell),
        b"py" => Some(Language::Python),
        _ => None,
    }
}

/// Whether it is one of the system's programs, which are not searched for a shebang.
pub fn is_installed(path: &Path) -> bool {
    path.parent().is_some_and(|folder| {
        INSTALLED
            .iter()
            .any(|installed| folder == Path::new(installed))
    })
}

/// The language of a file that is executed: its shebang's, or else `by_name`.
pub fn language_of(code: &Text, by_name: Option<Language>) -> Option<Language> {
    if code.starts_with(b"\x7fELF") {
        return None;
    }
    if !code.starts_with(b"#!") {
        return by_name;
    }
    let end = run_length(&code[..code.len().min(HEAD)], |b| b != b'\n' && b != b'\r');
    let words = code.slice(2..end).split_words()?;
    // The interpreter may stand behind `env -S`, `busybox` or `uv run`.
    words
        .iter()
        .find_map(|word| match &command::program_name(word)[..] {
            b"uv" => Some(Language::Python),
            name => Language::of_program(name),
        })
}

pub struct Script {
    file: File,
    bytes: Vec<u8>,
}

impl Script {
    /// Opens a regular file and reads its start.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Merely opening a device can have effects. The flags cover a file swapped meanwhile.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let mut bytes = Vec::with_capacity(HEAD);
        (&file).take(HEAD as u64).read_to_end(&mut bytes)?;
        Ok(Self { file, bytes })
    }

    pub fn head(&self) -> Text {
        Text::source(&self.bytes)
    }

    pub fn read(mut self, language: Language) -> io::Result<Text> {
        let cap = caps::SOURCE_BYTES;
        let size = usize::try_from(self.file.metadata()?.len()).unwrap_or(usize::MAX);
        cap.admit(size)
            .map_err(|cap| io::Error::other(format!("it is {cap}")))?;
        self.bytes.reserve(size);
        // A file can hold more than its size says.
        self.file
            .take(cap.most as u64)
            .read_to_end(&mut self.bytes)?;
        if language == Language::Python {
            // Python also ends a line at a lone CR.
            for at in 0..self.bytes.len() {
                if self.bytes[at] == b'\r' && self.bytes.get(at + 1) != Some(&b'\n') {
                    self.bytes[at] = b'\n';
                }
            }
        }
        Ok(Text::source(&self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shebang_outranks_the_name() {
        for (head, language) in [
            ("#!/bin/bash -eu\r\n", Some(Language::Shell)),
            ("#! /usr/bin/env -S python3.12 -u\n", Some(Language::Python)),
            (
                "#!/usr/bin/env -S uv run --script\n",
                Some(Language::Python),
            ),
            ("#!/usr/bin/env node\n", None),
            ("\x7fELF", None),
            ("echo\n", Some(Language::Shell)),
        ] {
            assert_eq!(
                language_of(&Text::source(head.as_bytes()), Some(Language::Shell)),
                language,
                "{head}"
            );
        }
    }
}
