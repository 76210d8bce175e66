//! Words and their quotes.

use crate::caps;
use crate::escape::unescape;
use crate::shell::bash::Braces;
use crate::shell::cursor::is_delimiter;
use crate::shell::scanner::Scanner;
use crate::text::{HOLE, Text, run_length};

/// The quotes that an expansion stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Double,
    Heredoc,
}

fn is_special(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'`' | b'$')
}

/// Whether `rest`, in the default of `"${x:-…}"`, starts with an apostrophe that is only text.
/// Bash pairs them, which hides a `"`, but still expands what stands between.
fn is_text_quote(rest: &[u8]) -> bool {
    match rest {
        [b'\'', after @ ..] => {
            after.get(run_length(after, |b| !b"'}$`".contains(&b))) != Some(&b'\'')
        }
        _ => rest.starts_with(b"$'"),
    }
}

impl Scanner<'_> {
    /// Scans a word and returns it without its quotes, with a hole for each expansion.
    pub(super) fn word(&mut self) -> Text {
        let mut word = Text::empty(self.cursor.line());
        word.quoted_tilde = !self.cursor.sees("~");
        if self.cursor.sees("~+") || self.cursor.sees("~-") {
            self.note_bash("~+");
        }
        word.has_braces = self.finish_word(&mut word).expands;
        if word.has_braces {
            self.note_bash("{a,b}");
        }
        self.hold();
        word
    }

    pub(super) fn finish_word(&mut self, word: &mut Text) -> Braces {
        let mut braces = Braces::default();
        // The last byte scanned, unless it was quoted or part of an expansion.
        let mut last_plain = None;
        while let Some(byte) = self.cursor.peek() {
            let previous = last_plain.take();
            if is_special(byte) {
                self.special(word);
            } else if !is_delimiter(byte) {
                let start = word.len();
                self.cursor
                    .take_plain(|b| is_special(b) || is_delimiter(b), word);
                braces.read(&word[start..]);
                if word[start..].windows(2).any(|pair| pair == b"[^") {
                    self.note_bash("[^…]");
                }
                last_plain = word.last().copied();
            } else if self.cursor.sees_process_substitution() {
                self.note_bash(if byte == b'<' { "<(" } else { ">(" });
                self.cursor.advance(2);
                self.substitution(b')');
                word.extend(&[HOLE]);
            } else if byte == b'(' && previous == Some(b'=') {
                self.note_bash("name=(…)");
                self.descend(|this| _ = this.array());
                word.extend(&[HOLE]);
            } else if byte == b'('
                && previous.is_some_and(|b| b"?*+@!".contains(&b))
                && !self.cursor.sees("()")
            {
                // An extended pattern.
                self.note_bash("@(…)");
                self.cursor.advance(1);
                self.bracketed(b'(', b')');
                word.extend(b"(*)");
            } else {
                break;
            }
        }
        braces
    }

    /// Scans the escape, quotes or expansion that comes next outside quotes.
    fn special(&mut self, out: &mut Text) {
        let line = self.cursor.line();
        if self.cursor.eat("\\\n") {
        } else if self.cursor.eat("\\") {
            self.cursor.take(1, out);
        } else if self.cursor.eat("'") {
            let Some(length) = self.cursor.rest().iter().position(|&b| b == b'\'') else {
                return self.unclosed("`'`", line);
            };
            self.cursor.take(length, out);
            self.note_quoted_from(line);
            self.cursor.advance(1);
        } else if self.cursor.eat("$'") {
            self.note_bash("$'…'");
            let Some(length) = self.cursor.distance_to(b'\'') else {
                return self.unclosed("`$'`", line);
            };
            unescape(
                self.cursor.text,
                self.cursor.at..self.cursor.at + length,
                out,
            );
            self.cursor.advance(length + 1);
        } else if self.cursor.sees("$\"") {
            self.note_bash("$\"…\"");
            self.cursor.advance(1);
        } else if self.cursor.eat("\"") {
            self.quoted(Quoting::Double, out);
            self.note_quoted_from(line);
        } else {
            self.expansion(Quoting::Bare, out);
        }
    }

    /// Scans past the closing `"`, or to the end of a heredoc's body.
    pub(super) fn quoted(&mut self, quoting: Quoting, out: &mut Text) {
        let line = self.cursor.line();
        let double = quoting == Quoting::Double;
        loop {
            match self.cursor.rest() {
                [] if double => return self.unclosed("`\"`", line),
                [] => return,
                [b'"', ..] if double => return self.cursor.advance(1),
                [b'\\', b'\n', ..] => self.cursor.advance(2),
                [b'\\', next @ (b'$' | b'`' | b'\\' | b'"'), ..] if double || *next != b'"' => {
                    self.cursor.advance(1);
                    self.cursor.take(1, out);
                }
                [b'$' | b'`', ..] => self.expansion(quoting, out),
                _ => self.cursor.take_plain(is_special, out),
            }
        }
    }

    /// Scans `(…)`. Returns its words, or a hole for them if they are many.
    pub(super) fn array(&mut self) -> Vec<Text> {
        let (line, mut words, mut count) = (self.cursor.line(), Vec::new(), 0);
        self.cursor.advance(1);
        loop {
            self.skip_lines();
            match self.cursor.peek() {
                None => break self.unclosed("an array", line),
                Some(b')') => break self.cursor.advance(1),
                Some(b'(') => {
                    self.cursor.advance(1);
                    self.bracketed(b'(', b')');
                }
                Some(_) if self.cursor.sees_word() => {
                    count += 1;
                    if count <= caps::CHOICES.most {
                        words.push(self.word());
                    } else {
                        self.finish_word(&mut Text::default());
                    }
                }
                Some(_) => self.cursor.advance(1),
            }
        }
        if words.len() < count {
            vec![Text::hole(line)]
        } else {
            words
        }
    }

    /// Scans data, in which only expansions run, past the `close` of a bracket that is open.
    pub(super) fn bracketed(&mut self, open: u8, close: u8) {
        self.data(Some(open), close, true, None);
    }

    /// As [`Self::bracketed`]. Brackets nest only if `open` is given. The data goes to `out`.
    pub(super) fn data(
        &mut self,
        open: Option<u8>,
        close: u8,
        single_quotes: bool,
        mut out: Option<&mut Text>,
    ) {
        self.descend(|this| {
            let (line, mut depth) = (this.cursor.line(), 1_usize);
            while depth > 0 {
                let Some(byte) = this.cursor.peek() else {
                    return this.unclosed("a bracket", line);
                };
                let is_plain_quote = !single_quotes && is_text_quote(this.cursor.rest());
                if is_special(byte) && !is_plain_quote {
                    this.special(out.as_deref_mut().unwrap_or(&mut Text::default()));
                } else {
                    depth = depth + usize::from(Some(byte) == open) - usize::from(byte == close);
                    match out.as_deref_mut().filter(|_| depth > 0) {
                        Some(out) => this.cursor.take(1, out),
                        None => this.cursor.advance(1),
                    }
                }
            }
        });
    }
}
