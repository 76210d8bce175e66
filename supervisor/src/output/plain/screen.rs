//! The text that a terminal would show.
//!
//! Escape sequences (ECMA-48) are dropped. The current line is held back until its newline, because
//! the job may still redraw it.

const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const ESCAPE: u8 = 0x1b;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    /// After ESC.
    Escape,
    /// After ESC and an intermediate byte, as in `ESC ( B`.
    Intermediate,
    /// After `ESC [`, with the number read so far.
    ControlSequence(u16),
    /// In a window title, a hyperlink's address or the like.
    ControlString,
}

#[derive(Default)]
pub struct Screen {
    state: State,
    line: Vec<u8>,
    longest_line: usize,
    /// The cursor is back at the start of the line, so the next text replaces it.
    returned: bool,
    /// How many characters at the line's end the next text replaces.
    backspaces: usize,
    /// An earlier form of this line has been replaced.
    redrawn: bool,
    /// The start of this line has been passed on, and can't be taken back.
    start_passed: bool,
}

impl Screen {
    pub fn new(longest_line: usize) -> Self {
        Self {
            longest_line,
            ..Self::default()
        }
    }

    /// Forgets the current line.
    pub fn clear(&mut self) {
        *self = Self::new(self.longest_line);
    }

    /// Appends to `out` the text that `bytes` make final. They may end inside a sequence.
    pub fn filter(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) {
        while let [first, rest @ ..] = bytes {
            if self.state == State::Text && !is_control(*first) {
                let end = bytes.iter().position(|&byte| is_control(byte));
                let (text, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
                self.put(text, out);
                bytes = rest;
            } else {
                self.step(*first, out);
                bytes = rest;
            }
        }
    }

    /// Whether an unfinished line is held back that looks like a prompt, not like a progress bar.
    pub fn holds_prompt(&self) -> bool {
        !self.line.is_empty() && !self.returned && !self.redrawn
    }

    /// Passes on the unfinished line as it stands.
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        // Spaces drawn over a line are the oldest way to erase it.
        if self.redrawn && self.line.iter().all(|&byte| byte == b' ') {
            self.line.clear();
        }
        self.start_passed |= !self.line.is_empty();
        out.append(&mut self.line);
    }

    fn step(&mut self, byte: u8, out: &mut Vec<u8>) {
        use State::*;
        self.state = match (self.state, byte) {
            (_, ESCAPE) => Escape,
            // A newline ends any sequence, so that a broken one swallows no more than its line.
            (_, b'\n') => {
                self.flush(out);
                out.push(b'\n');
                (self.returned, self.backspaces) = (false, 0);
                (self.redrawn, self.start_passed) = (false, false);
                Text
            }
            (ControlString, BELL) => Text,
            (ControlString, _) => ControlString,
            (state, b'\r') => {
                self.returned = true;
                state
            }
            (state, BACKSPACE) => {
                self.backspaces += 1;
                state
            }
            (state, BELL | SHIFT_OUT | SHIFT_IN) => state,
            (Escape, b'[') => ControlSequence(0),
            (Escape, b']' | b'P' | b'X' | b'^' | b'_' | b'k') => ControlString,
            (Escape | Intermediate, b' '..=b'/') => Intermediate,
            (Escape | Intermediate, b'0'..=b'~') => Text,
            (ControlSequence(number), b'0'..=b'9') => ControlSequence(
                number
                    .saturating_mul(10)
                    .saturating_add((byte - b'0').into()),
            ),
            (state @ ControlSequence(_), b' '..=b'?') => state,
            (ControlSequence(number), b'@'..=b'~') => {
                self.apply(byte, number, out);
                Text
            }
            _ => {
                self.put(&[byte], out);
                Text
            }
        };
    }

    /// Follows the control sequences that move within a line or erase it.
    fn apply(&mut self, function: u8, number: u16, out: &mut Vec<u8>) {
        const CURSOR_RIGHT: u8 = b'C';
        const CURSOR_LEFT: u8 = b'D';
        const CURSOR_TO_COLUMN: u8 = b'G';
        const ERASE_IN_SCREEN: u8 = b'J';
        const ERASE_IN_LINE: u8 = b'K';
        match (function, number) {
            (CURSOR_TO_COLUMN, 0 | 1) => self.returned = true,
            (CURSOR_TO_COLUMN | CURSOR_RIGHT, _) => self.returned = false,
            (CURSOR_LEFT, _) => self.backspaces += usize::from(number.max(1)),
            (ERASE_IN_LINE | ERASE_IN_SCREEN, 0) => self.erase_from_cursor(out),
            (ERASE_IN_LINE, _) => {
                self.returned = true;
                self.erase_from_cursor(out);
            }
            _ => {}
        }
    }

    fn put(&mut self, text: &[u8], out: &mut Vec<u8>) {
        self.erase_from_cursor(out);
        self.line.extend_from_slice(text);
        if self.line.len() > self.longest_line {
            self.flush(out);
        }
    }

    fn erase_from_cursor(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.returned) {
            self.redrawn |= !self.line.is_empty();
            if std::mem::take(&mut self.start_passed) {
                self.redrawn = true;
                out.append(&mut self.line);
                out.push(b'\n');
            }
            self.line.clear();
        }
        for _ in 0..std::mem::take(&mut self.backspaces).min(self.line.len()) {
            // A character is at most four bytes, so this takes no time on text that is not UTF-8.
            let last = self.line.iter().rev().take(3);
            let continuation = last.take_while(|&&byte| is_continuation(byte)).count();
            self.line
                .truncate(self.line.len().saturating_sub(continuation + 1));
        }
    }
}

/// Other control characters, such as tab and NUL, are data.
fn is_control(byte: u8) -> bool {
    matches!(
        byte,
        BELL | BACKSPACE | b'\n' | b'\r' | SHIFT_OUT | SHIFT_IN | ESCAPE
    )
}

/// Whether this is a later byte of a UTF-8 character.
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::super::LONGEST_LINE;
    use super::*;
    use proptest::prelude::*;

    fn plain(bytes: &[u8], read_size: usize, longest_line: usize) -> Vec<u8> {
        let (mut filter, mut out) = (Screen::new(longest_line), Vec::new());
        for chunk in bytes.chunks(read_size) {
            filter.filter(chunk, &mut out);
            assert!(filter.line.len() <= longest_line);
        }
        filter.flush(&mut out);
        out
    }

    #[test]
    fn only_the_text_is_left_however_it_is_split() {
        for (written, expected) in [
            ("\x1b[1;31mred\x1b[m\x1b[K\x1b(B\x0f\x07.\r\n", "red.\n"),
            ("\x1b[?25l\x1b[38:5:1m€\tb\0\x1b7\x1b=", "€\tb\0"),
            ("\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b", "ab"),
            ("\x1b]unterminated\nnext\x1b[3\nlast\x1b", "\nnext\nlast"),
            ("\x1bé", "é"),
            ("one\n 10%\r 50%\r100%\ntwo\r\r\n", "one\n100%\ntwo\n"),
            ("a long form\rshort\r", "short"),
            ("bar\r   \r", ""),
            ("bar\r\x1b[Kdone\n⠙\x1b[1G\x1b[0K", "done\n"),
            ("old\x1b[2Knew\x1b[999Dnewer\n", "newer\n"),
            ("> \r\x1b[2Ctyped", "> typed"),
            ("N\x08N_\x08é wait €\x08|\x08ok\x08\n", "Né wait ok\n"),
            ("  \n\n", "  \n\n"),
        ] {
            for read_size in 1..=written.len() {
                let text = plain(written.as_bytes(), read_size, LONGEST_LINE);
                assert_eq!(String::from_utf8_lossy(&text), expected, "{written:?}");
            }
        }
    }

    #[test]
    fn a_line_too_long_to_hold_is_passed_on_whole() {
        assert_eq!(plain(b"0123456789\ra\rb\n", 3, 4), b"0123456789\nb\n");
    }

    proptest! {
        #![proptest_config(crate::output::seeded_tests())]

        #[test]
        fn no_input_grows_or_keeps_a_control(text in "[a€ \r\n\x08\x1b\\[\\]9KGD\x07]{0,60}", read_size in 1..20usize, longest in 1..40usize) {
            let out = plain(text.as_bytes(), read_size, longest);
            prop_assert!(out.len() <= text.len());
            prop_assert!(out.iter().all(|&byte| byte == b'\n' || !is_control(byte)));
        }
    }
}
