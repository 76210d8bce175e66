//! Bytes that remember which line of the outermost file each came from.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::caps;
use crate::hole::Hole;

/// Stands for a part that is only known at run time. No argument or path can hold this byte.
pub const HOLE: u8 = 0;

const EXCERPT_CHARACTERS: usize = 100;
/// Enough for one more character than an excerpt shows.
const EXCERPT_BYTES: usize = 4 * (EXCERPT_CHARACTERS + 1);

const BOM: &[u8] = b"\xef\xbb\xbf";

/// How far past a mark a line is found by counting newlines.
const STRIDE: usize = 128;

/// Code, or one word of a command with its quotes removed. A word can be scanned again as code.
#[derive(Clone, Debug, Default)]
pub struct Text {
    bytes: Vec<u8>,
    line: u32,
    /// The line that the next byte is on, unless a mark says otherwise.
    end_line: u32,
    /// Boxed, since most words have none.
    notes: Option<Box<Notes>>,
    /// Whether a leading `~` was quoted, and so does not mean the home directory.
    pub(crate) quoted_tilde: bool,
    /// Whether it has an unquoted list in braces, which bash expands.
    pub(crate) has_braces: bool,
}

/// Each list ascends by offset.
#[derive(Clone, Debug, Default)]
struct Notes {
    /// Offsets with their line: where that does not follow from the newlines before them, and after
    /// each newline that lies more than [`STRIDE`] bytes past the last mark.
    marks: Vec<(u32, u32)>,
    /// What is known of some of the holes.
    holes: Vec<(u32, Arc<Hole>)>,
    /// The parts that the code does not spell out, since they are the values of variables.
    derived: Vec<Range<u32>>,
}

impl Text {
    /// A file or a command-line argument, counted from line 1, without a BOM or CRLF line ends.
    pub fn source(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let mut text = Self::empty(1);
        text.bytes.reserve(bytes.len());
        for (row, line) in rows(bytes).zip(1..) {
            match row.strip_suffix(b"\r\n") {
                Some(row) => {
                    text.push_row(row, line);
                    text.push_row(b"\n", line);
                }
                None => text.push_row(row, line),
            }
        }
        text
    }

    pub(crate) fn empty(line: u32) -> Self {
        Self {
            line,
            end_line: line,
            ..Self::default()
        }
    }

    pub(crate) fn new(bytes: &[u8], line: u32) -> Self {
        let mut text = Self::empty(line);
        text.push(bytes, line);
        text
    }

    pub(crate) fn hole(line: u32) -> Self {
        Self::new(&[HOLE], line)
    }

    pub(crate) fn of_hole(hole: Hole, line: u32) -> Self {
        let mut text = Self::empty(line);
        text.push_hole(Arc::new(hole), line);
        text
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

    pub(crate) fn holes(&self) -> &[(u32, Arc<Hole>)] {
        self.notes.as_ref().map_or(&[], |notes| &notes.holes)
    }

    /// What is known of the hole that is all of it.
    pub(crate) fn sole_hole(&self) -> Option<&Hole> {
        self.holes()
            .first()
            .filter(|_| self.len() == 1)
            .map(|(_, hole)| &**hole)
    }

    /// About how many bytes it takes.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>()
            + self.len()
            + size_of_val(self.marks())
            + size_of_val(self.holes())
            + size_of_val(self.derived())
    }

    fn derived(&self) -> &[Range<u32>] {
        self.notes.as_ref().map_or(&[], |notes| &notes.derived)
    }

    /// Whether any of it is the value of a variable.
    pub(crate) fn is_derived(&self) -> bool {
        !self.derived().is_empty()
    }

    /// The same, as the value of a variable.
    pub(crate) fn into_derived(mut self) -> Self {
        let whole = 0..self.len() as u32;
        if !whole.is_empty() {
            self.notes.get_or_insert_default().derived = vec![whole];
        }
        self
    }

    /// What the code spells out of it, with a hole for each value of a variable.
    pub(crate) fn as_written(&self) -> Self {
        let (mut written, mut at) = (Self::empty(self.line), 0);
        for part in self.derived() {
            written.copy(self, at..part.start as usize);
            written.extend(&[HOLE]);
            at = part.end as usize;
        }
        written.copy(self, at..self.len());
        written.quoted_tilde = self.quoted_tilde;
        written
    }

    fn marks(&self) -> &[(u32, u32)] {
        self.notes.as_ref().map_or(&[], |notes| &notes.marks)
    }

    pub(crate) fn line_at(&self, offset: usize) -> u32 {
        if self.notes.is_none() && self.end_line == self.line {
            return self.line;
        }
        let offset = offset.min(self.len().saturating_sub(1));
        let mark = self.marks()[..self.marks_through(offset)].last();
        let (start, line) = mark.map_or((0, self.line), |&(start, line)| (start as usize, line));
        let counted = &self[start..offset.min(start + STRIDE)];
        line + counted.iter().filter(|&&b| b == b'\n').count() as u32
    }

    fn marks_through(&self, offset: usize) -> usize {
        self.marks()
            .partition_point(|mark| mark.0 as usize <= offset)
    }

    /// Adds bytes that all stand on `line`.
    pub(crate) fn push(&mut self, bytes: &[u8], line: u32) {
        rows(bytes).for_each(|row| self.push_row(row, line));
    }

    /// Adds bytes of which only the last may be a newline.
    fn push_row(&mut self, row: &[u8], line: u32) {
        if !row.is_empty() && line != self.end_line {
            self.mark(line);
        }
        self.bytes.extend_from_slice(row);
        if row.ends_with(b"\n") {
            self.end_line += 1;
            if self.len() - self.marks().last().map_or(0, |mark| mark.0 as usize) > STRIDE {
                self.mark(self.end_line);
            }
        }
    }

    fn mark(&mut self, line: u32) {
        let offset = self.len() as u32;
        self.notes
            .get_or_insert_default()
            .marks
            .push((offset, line));
        self.end_line = line;
    }

    pub(crate) fn push_hole(&mut self, hole: Arc<Hole>, line: u32) {
        let offset = self.len() as u32;
        self.notes
            .get_or_insert_default()
            .holes
            .push((offset, hole));
        self.push_row(&[HOLE], line);
    }

    /// Adds bytes to the line that it ends on.
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.push(bytes, self.end_line - u32::from(self.ends_with(b"\n")));
    }

    pub(crate) fn copy(&mut self, from: &Text, range: Range<usize>) {
        let holes = &from.holes()[from
            .holes()
            .partition_point(|hole| (hole.0 as usize) < range.start)..];
        for (offset, hole) in holes
            .iter()
            .take_while(|hole| (hole.0 as usize) < range.end)
        {
            let offset = offset - range.start as u32 + self.len() as u32;
            self.notes
                .get_or_insert_default()
                .holes
                .push((offset, hole.clone()));
        }
        let (first, end, base) = (range.start as u32, range.end as u32, self.len() as u32);
        let derived = &from.derived()[from.derived().partition_point(|part| part.end <= first)..];
        for part in derived
            .iter()
            .take_while(|part| part.start.max(first) < end)
        {
            let part = part.start.max(first) - first + base..part.end.min(end) - first + base;
            self.notes.get_or_insert_default().derived.push(part);
        }
        let mut push_rows = |bytes, first| {
            rows(bytes)
                .zip(first..)
                .for_each(|(row, line)| self.push_row(row, line))
        };
        let (mut start, mut line) = (range.start, from.line_at(range.start));
        for &(offset, next_line) in &from.marks()[from.marks_through(start)..] {
            if offset as usize >= range.end {
                break;
            }
            push_rows(&from[start..offset as usize], line);
            (start, line) = (offset as usize, next_line);
        }
        push_rows(&from[start..range.end], line);
    }

    /// A copy that stands on `line`.
    pub(crate) fn on_line(&self, line: u32) -> Self {
        let mut copy = Self::new(self, line);
        copy.quoted_tilde = self.quoted_tilde;
        if !self.holes().is_empty() || self.is_derived() {
            let notes = copy.notes.get_or_insert_default();
            (notes.holes, notes.derived) = (self.holes().into(), self.derived().into());
        }
        copy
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

    /// The words that a shell would split it into, unless a quote is left open or they are too many.
    pub(crate) fn split_words(&self) -> Option<Vec<Text>> {
        self.has_few_blanks().then_some(())?;
        let words = shell_words::split(&String::from_utf8_lossy(self)).ok()?;
        // The split loses the offsets, so a word counts as derived unless the code spells it out.
        let written = shell_words::split(&String::from_utf8_lossy(&self.as_written()));
        let written = BTreeSet::from_iter(written.unwrap_or_default());
        let to_text = |word: &String| {
            let text = Self::new(word.as_bytes(), self.line);
            if written.contains(word) {
                text
            } else {
                text.into_derived()
            }
        };
        Some(words.iter().map(to_text).collect())
    }

    /// Its parts between blanks, unless they are too many.
    pub(crate) fn split_blanks(&self) -> Option<Vec<Text>> {
        self.has_few_blanks().then_some(())?;
        let (mut words, mut at) = (Vec::new(), 0);
        for word in self.split(u8::is_ascii_whitespace) {
            if !word.is_empty() {
                words.push(self.slice(at..at + word.len()));
            }
            at += word.len() + 1;
        }
        Some(words)
    }

    fn has_few_blanks(&self) -> bool {
        self.iter()
            .filter(|byte| byte.is_ascii_whitespace())
            .count()
            < caps::SHELL_WORDS.most
    }

    /// It as one word of shell text. One with an apostrophe becomes a hole, since escapes would
    /// multiply in nested code.
    pub(crate) fn quoted(&self) -> Self {
        let mut text = Self::new(b"'", self.line);
        if self.contains(&b'\'') {
            text.extend(&[HOLE]);
        } else {
            text.append(self);
        }
        text.extend(b"'");
        text
    }

    /// The offsets of `part` in it, without overlaps. A `part` that is empty or long has none.
    pub(crate) fn occurrences(&self, part: &[u8]) -> impl Iterator<Item = usize> {
        const LONGEST: usize = 64;
        let mut at = if (1..=LONGEST).contains(&part.len()) {
            0
        } else {
            self.len()
        };
        std::iter::from_fn(move || {
            let found = (at..self.len()).find(|&start| self[start..].starts_with(part))?;
            at = found + part.len();
            Some(found)
        })
    }

    pub(crate) fn replace(&self, part: &[u8], with: &Text) -> Self {
        let (mut text, mut at) = (Self::empty(self.line), 0);
        text.quoted_tilde = self.quoted_tilde;
        for found in self.occurrences(part) {
            text.copy(self, at..found);
            text.append(&with.on_line(self.line_at(found)));
            at = found + part.len();
        }
        text.copy(self, at..self.len());
        text
    }

    /// Its start, fit for a message, with holes as the code spells them.
    pub(crate) fn spelled(&self) -> String {
        let (mut bytes, mut at) = (Vec::new(), 0);
        let end = self.len().min(EXCERPT_BYTES);
        for (offset, hole) in self
            .holes()
            .iter()
            .take_while(|hole| (hole.0 as usize) < end)
        {
            bytes.extend_from_slice(&self[at..*offset as usize]);
            bytes.extend_from_slice(hole.spelling.as_bytes());
            at = *offset as usize + 1;
        }
        bytes.extend_from_slice(&self[at..end]);
        excerpt(&bytes)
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

fn rows(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&b| b == b'\n')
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
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT_BYTES)]);
    let mut chars = start.chars().map(|c| match c {
        '\0' => '…',
        c if c.is_control() => ' ',
        c => c,
    });
    let mut shown: String = chars.by_ref().take(EXCERPT_CHARACTERS).collect();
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
    fn lines_are_right_between_marks() {
        let source: String = (0..300)
            .map(|length| "a".repeat(length % 150) + "\n")
            .collect();
        let text = Text::source(source.as_bytes());
        let part = text.slice(1000..text.len());
        let mut line = 1;
        for (at, byte) in source.bytes().enumerate() {
            assert_eq!(text.line_at(at), line);
            assert!(at < 1000 || part.line_at(at - 1000) == line);
            line += u32::from(byte == b'\n');
        }
    }

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(excerpt(b"a\nb \0"), "a b …");
        assert_eq!(excerpt("é".repeat(5000).as_bytes()).chars().count(), 101);
    }
}
