//! `--plain`: turns what was written for a terminal into plain text, and leaves data alone.
//!
//! [`Screen`] does the turning. Beside it, the current line is kept as it was written, since it may
//! yet prove to be the start of binary data, or rows that end in a carriage return.

mod returns;
mod screen;

use returns::Returns;
use screen::Screen;
pub use screen::is_continuation;

/// A line is passed on once it is this long, so that memory stays bounded.
pub const LONGEST_LINE: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// `written` holds all of the current line.
    Undecided,
    /// The rest of the line is for the screen. With `in_doubt`, the forms that it drops may be data.
    Drawn { in_doubt: bool },
    /// The rest of the line passes unchanged.
    Rows,
    /// The rest of the stream passes unchanged.
    Binary,
}

pub struct PlainText {
    screen: Screen,
    mode: Mode,
    written: Vec<u8>,
    passes_binary: bool,
    /// The start of a UTF-8 character that the last read ended in.
    unfinished: Vec<u8>,
}

impl PlainText {
    /// `passes_binary` is of no use where the output becomes text anyway, as in a JSON result.
    pub fn new(longest_line: usize, passes_binary: bool) -> Self {
        Self {
            screen: Screen::new(longest_line),
            mode: Mode::Undecided,
            written: Vec::new(),
            passes_binary,
            unfinished: Vec::new(),
        }
    }

    /// Appends to `out` what `bytes` make final. They may end inside a sequence or a character.
    pub fn filter(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        if self.passes_binary && self.mode != Mode::Binary && self.is_binary(bytes) {
            self.pass_as_written(out);
            self.mode = Mode::Binary;
        }
        if self.mode == Mode::Binary {
            return out.extend_from_slice(bytes);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let ends_line = piece.ends_with(b"\n");
            if self.mode == Mode::Undecided {
                self.extend_undecided(piece, ends_line, out);
            } else if self.mode == Mode::Rows {
                out.extend_from_slice(piece);
            } else {
                self.screen.filter(piece, out);
            }
            if ends_line {
                self.mode = Mode::Undecided;
                self.written.clear();
            }
        }
    }

    /// Whether an unfinished line is held back that looks like a prompt, not like a progress bar.
    pub fn holds_prompt(&self) -> bool {
        self.screen.holds_prompt()
    }

    /// Passes on the unfinished line as it stands.
    pub fn show_prompt(&mut self, out: &mut Vec<u8>) {
        self.screen.flush(out);
        self.settle_on_screen(false);
    }

    /// The stream has ended.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        // A display ends its line when it is done, and a file of rows has no newline at all.
        match (self.mode, Returns::of(&self.written)) {
            (Mode::Undecided, Returns::Rows | Returns::Unclear) => self.pass_as_written(out),
            (Mode::Drawn { in_doubt: true }, _) => {
                out.extend(b"[... earlier forms of this line left out by --plain ...]\n");
                self.screen.flush(out);
            }
            _ => self.screen.flush(out),
        }
    }

    fn extend_undecided(&mut self, piece: &[u8], ends_line: bool, out: &mut Vec<u8>) {
        self.written.extend_from_slice(piece);
        let is_due = ends_line || self.written.len() > LONGEST_LINE;
        let returns = is_due.then(|| Returns::of(&self.written));
        if returns == Some(Returns::Rows) {
            self.pass_as_written(out);
            self.mode = Mode::Rows;
            return;
        }
        let before = out.len();
        self.screen.filter(piece, out);
        // What the screen has passed on can't be taken back.
        if is_due || out.len() > before {
            self.settle_on_screen(returns == Some(Returns::Unclear));
        }
    }

    fn settle_on_screen(&mut self, in_doubt: bool) {
        if self.mode == Mode::Undecided {
            self.mode = Mode::Drawn { in_doubt };
            self.written.clear();
        }
    }

    fn pass_as_written(&mut self, out: &mut Vec<u8>) {
        if self.mode == Mode::Undecided {
            out.append(&mut self.written);
        } else {
            self.screen.flush(out);
        }
        self.screen.clear();
    }

    /// Whether they hold a NUL, or anything that is not UTF-8.
    fn is_binary(&mut self, bytes: &[u8]) -> bool {
        self.unfinished.extend_from_slice(bytes);
        let valid = match str::from_utf8(&self.unfinished) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            Err(_) => return true,
        };
        self.unfinished.drain(..valid);
        bytes.contains(&0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn plain(bytes: &[u8], read_size: usize) -> Vec<u8> {
        let (mut filter, mut out) = (PlainText::new(LONGEST_LINE, true), Vec::new());
        for chunk in bytes.chunks(read_size) {
            filter.filter(chunk, &mut out);
        }
        filter.finish(&mut out);
        out
    }

    #[test]
    fn rows_are_kept_and_frames_are_not_however_they_are_split() {
        for (written, expected) in [
            ("a,b\r1,2\r3,4\r", None),
            ("a,b\r1,2", None),
            ("name;share\rx;10%\ry;90%\rdone\n", None),
            ("row 1\rrow 2\rrow 3\r", None),
            ("Dear Ann,\r\rthank you.\rBob\r\n", None),
            ("10%\r50%\r100%", Some("100%")),
            ("\rone\rtwo", Some("two")),
            ("step 9\rstep 10\rdone\n", Some("done\n")),
            (
                "epoch 1, loss 0.5\repoch 2, loss 0.4\n",
                Some("epoch 2, loss 0.4\n"),
            ),
            ("working\rdone\r\n€\r\n", Some("done\n€\n")),
            ("|\r/\r-\rok\n", Some("ok\n")),
        ] {
            for read_size in 1..=written.len() {
                let text = String::from_utf8(plain(written.as_bytes(), read_size)).unwrap();
                assert_eq!(text, expected.unwrap_or(written));
            }
        }
    }

    #[test]
    fn rows_past_the_longest_line_are_kept_or_their_loss_is_marked() {
        let table = "12,ab\r".repeat(LONGEST_LINE);
        assert!(plain(table.as_bytes(), 4096) == table.as_bytes());
        let text = plain("12\r".repeat(LONGEST_LINE).as_bytes(), 4096);
        assert!(text.starts_with(b"[... ") && text.ends_with(b"]\n12"));
    }

    proptest! {
        #![proptest_config(crate::output::seeded_tests())]

        #[test]
        fn binary_data_is_unchanged(start in "[a\r\x08\x1b\\[K]{0,20}", mark in prop::sample::select(vec![0u8, 0x8b, 0xff]), rest: Vec<u8>, read_size in 1..40usize) {
            let data = [start.as_bytes(), &[mark], &rest].concat();
            prop_assert_eq!(plain(&data, read_size), data);
        }
    }
}
