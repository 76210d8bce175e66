//! Bytes that remember which line of the outermost file each came from.

use std::ops::{Deref, Range};

/// Stands for a part that is only known at run time. No argument or path can hold this byte.
pub const HOLE: u8 = 0;

const BOM: &[u8] = b"\xef\xbb\xbf";

/// Code, or one word of a command with its quotes removed. A word can be scanned again as code.
#[derive(Clone, Debug, Default)]
pub struct Text {
    bytes: Vec<u8>,
    line: u32,
    /// Offsets at which the line changes, ascending, each with its new line.
    marks: Vec<(u32, u32)>,
    /// Whether a leading `~` was quoted, and so does not mean the home directory.
    pub(crate) quoted_tilde: bool,
}

impl Text {
    /// A file or a command-line argument, counted from line 1, without a BOM or CRLF line ends.
    pub fn source(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let mut text = Self::empty(1);
        text.bytes.reserve(bytes.len());
        for (row, line) in bytes.split_inclusive(|&b| b == b'\n').zip(1..) {
            match row.strip_suffix(b"\r\n") {
                Some(row) => {
                    text.push(row, line);
                    text.push(b"\n", line);
                }
                None => text.push(row, line),
            }
        }
        text
    }

    pub(crate) fn empty(line: u32) -> Self {
        Self {
            line,
            ..Self::default()
        }
    }

    pub(crate) fn new(bytes: &[u8], line: u32) -> Self {
        Self {
            bytes: bytes.to_vec(),
            ..Self::empty(line)
        }
    }

    pub(crate) fn hole(line: u32) -> Self {
        Self::new(&[HOLE], line)
    }

    /// The line on which it starts.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Whether all of it is known before the job runs.
    pub fn is_literal(&self) -> bool {
        !self.bytes.contains(&HOLE)
    }

    /// Whether none of it is known before the job runs.
    pub(crate) fn is_unknown(&self) -> bool {
        !self.is_literal() && self.iter().all(|&b| b == HOLE || b.is_ascii_whitespace())
    }

    pub(crate) fn line_at(&self, offset: usize) -> u32 {
        self.marks[..self.marks_through(offset)]
            .last()
            .map_or(self.line, |mark| mark.1)
    }

    fn marks_through(&self, offset: usize) -> usize {
        self.marks.partition_point(|mark| mark.0 as usize <= offset)
    }

    pub(crate) fn push(&mut self, bytes: &[u8], line: u32) {
        if !bytes.is_empty() && line != self.last_line() {
            self.marks.push((self.bytes.len() as u32, line));
        }
        self.bytes.extend_from_slice(bytes);
    }

    /// Adds bytes to the line that it ends on.
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn last_line(&self) -> u32 {
        self.marks.last().map_or(self.line, |mark| mark.1)
    }

    pub(crate) fn copy(&mut self, from: &Text, range: Range<usize>) {
        let (mut start, mut line) = (range.start, from.line_at(range.start));
        for &(offset, next_line) in &from.marks[from.marks_through(start)..] {
            if offset as usize >= range.end {
                break;
            }
            self.push(&from[start..offset as usize], line);
            (start, line) = (offset as usize, next_line);
        }
        self.push(&from[start..range.end], line);
    }

    pub(crate) fn append(&mut self, other: &Text) {
        self.copy(other, 0..other.len());
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let mut part = Self::empty(self.line_at(range.start));
        part.copy(self, range);
        part
    }

    pub(crate) fn join(parts: &[Text], separator: &[u8]) -> Self {
        let mut whole = Self::empty(parts.first().map_or(1, Text::line));
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                whole.extend(separator);
            }
            whole.append(part);
        }
        whole
    }

    /// The words that a shell would split it into, or `None` if a quote is left open.
    pub(crate) fn split_words(&self) -> Option<Vec<Text>> {
        let words = shell_words::split(&String::from_utf8_lossy(self)).ok()?;
        Some(
            words
                .iter()
                .map(|word| Self::new(word.as_bytes(), self.line))
                .collect(),
        )
    }

    pub(crate) fn is(&self, literal: &str) -> bool {
        self.bytes == literal.as_bytes()
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Whether `name` is one of the space-separated names in `list`.
pub fn listed(name: &[u8], list: &str) -> bool {
    !name.is_empty()
        && list
            .as_bytes()
            .split(|&b| b == b' ')
            .any(|entry| entry == name)
}

/// The length of the run of bytes at the start that pass `test`.
pub fn run_length(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&b| !test(b)).unwrap_or(bytes.len())
}

/// The start of a command or path, fit for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const LONGEST: usize = 100;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * LONGEST + 4)]);
    let mut chars = start.chars().map(|c| match c {
        '\0' => '…',
        c if c.is_control() => ' ',
        c => c,
    });
    let mut shown: String = chars.by_ref().take(LONGEST).collect();
    if chars.next().is_some() {
        shown.push('…');
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_keeps_the_lines_of_its_source() {
        let text = Text::source(b"\xef\xbb\xbfa\r\nbb\r\n\r\nc");
        assert_eq!(&*text, b"a\nbb\n\nc");
        let part = text.slice(3..7);
        assert_eq!([0, 1, 2, 3].map(|at| part.line_at(at)), [2, 2, 3, 4]);
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(b"a\nb \0"), "a b …");
        assert_eq!(excerpt("é".repeat(5000).as_bytes()).chars().count(), 101);
    }
}
