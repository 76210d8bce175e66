//! Keeps the lines of a stream in which the job says that it was refused something.

use memchr::memmem::Finder;
use std::collections::BTreeSet;

/// How programs word it.
pub const REFUSED: &[&str] = &[
    "ermission denied",
    "ead-only file system",
    "peration not permitted",
    "AccessDeniedException",
    "' is denied",
    "resource busy",
];
/// What a job sees in place of a path that a mount hides.
pub const MISSING: &[&str] = &["o such file or directory"];

/// Of a flood, the first and the last half of this many are kept.
const MOST_COMPLAINTS: usize = 512;
const LONGEST_LINE: usize = 2048;
const LINES_BEFORE: usize = 3;

#[derive(Debug, PartialEq, Eq)]
pub struct Complaint {
    pub line: Vec<u8>,
    /// The few lines before it.
    pub before: Vec<u8>,
}

#[derive(Default)]
pub struct Complaints {
    phrases: Vec<&'static str>,
    /// Made at the first output, since that probes the CPU, which is slow in a VM.
    finders: Vec<Finder<'static>>,
    /// The end of what was searched, and then the line that is not complete yet.
    text: Vec<u8>,
    searched: usize,
    found: Vec<Complaint>,
}

impl Complaints {
    pub fn with(phrases: &[&'static str]) -> Self {
        Self {
            phrases: phrases.into(),
            ..Self::default()
        }
    }

    pub fn read(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        self.finders.extend(self.phrases.drain(..).map(Finder::new));
        if self.finders.is_empty() {
            return;
        }
        self.text.extend_from_slice(bytes);
        if let Some(last) = memchr::memrchr(b'\n', &self.text[self.searched..]) {
            self.search_up_to(self.searched + last + 1);
        }
        let excess = self.text.len().saturating_sub(2 * LONGEST_LINE);
        self.text.drain(..excess);
        self.searched = self.searched.saturating_sub(excess);
    }

    pub fn finish(mut self) -> Vec<Complaint> {
        self.search_up_to(self.text.len());
        self.found
    }

    fn search_up_to(&mut self, end: usize) {
        let (text, start) = (&self.text[..end], self.searched);
        let line_start =
            |at: usize| memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        let hits = self
            .finders
            .iter()
            .flat_map(|finder| finder.find_iter(&text[start..]).take(MOST_COMPLAINTS));
        for first in BTreeSet::from_iter(hits.map(|at| line_start(start + at))) {
            let line = text[first..]
                .split(|&byte| byte == b'\n')
                .next()
                .unwrap_or_default();
            let earlier = (0..LINES_BEFORE).fold(first, |at, _| line_start(at.saturating_sub(1)));
            if line.len() <= LONGEST_LINE {
                if self.found.len() == MOST_COMPLAINTS {
                    self.found.remove(MOST_COMPLAINTS / 2);
                }
                let before = &text[earlier.max(first.saturating_sub(LONGEST_LINE))..first];
                self.found.push(Complaint {
                    line: without_colours(line),
                    before: without_colours(before),
                });
            }
        }
        self.searched = end;
    }
}

fn without_colours(text: &[u8]) -> Vec<u8> {
    let mut parts = text.split(|&byte| byte == 0x1b);
    let mut plain = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        plain.extend(
            part.iter()
                .skip_while(|byte| !byte.is_ascii_alphabetic())
                .skip(1),
        );
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_is_found_however_the_stream_is_cut() {
        let text = b"1\n2\n3\n4\n\x1b[31mx\x1b[0m: Permission denied\nok\ny: Read-only file system";
        for size in 1..text.len() {
            let mut complaints = Complaints::with(REFUSED);
            text.chunks(size).for_each(|chunk| complaints.read(chunk));
            let [first, second] = &complaints.finish()[..] else {
                panic!("{size}")
            };
            assert_eq!(
                (&first.before[..], &first.line[..]),
                (&b"2\n3\n4\n"[..], &b"x: Permission denied"[..])
            );
            assert_eq!(second.line, b"y: Read-only file system");
        }
    }
}
