//! A JSON reader that only borrows: it validates an object and yields its members as raw text.

use crate::text::number;

/// How deep a member's value may nest. No valid limit nests at all.
const MAX_DEPTH: u32 = 32;

/// The text between a string's quotes, with its escapes still in it.
#[derive(Clone, Copy)]
pub struct Key<'a>(pub &'a [u8]);

impl Key<'_> {
    /// Whether the string decodes to the ASCII letters and underscores of `name`.
    pub fn is(self, name: &str) -> bool {
        let mut reader = Reader(self.0);
        let same = |byte| {
            if reader.eat(b"\\u") {
                reader.code_unit() == Some(u64::from(byte))
            } else {
                reader.eat(&[byte])
            }
        };
        name.bytes().all(same) && reader.0.is_empty()
    }
}

/// Calls `visit` with each member of the one object in `text`. `None` if it is anything else.
pub fn members<'a>(text: &'a [u8], visit: &mut dyn FnMut(Key<'a>, &'a [u8])) -> Option<()> {
    core::str::from_utf8(text).ok()?;
    let mut reader = Reader(text);
    reader.eat("\u{feff}".as_bytes());
    reader.token(b'{').then_some(())?;
    reader.items(b'}', 0, visit)?;
    reader.skip_space();
    reader.0.is_empty().then_some(())
}

/// What is left to read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Reads the members or elements after an opening bracket, and the closing one.
    fn items(
        &mut self,
        close: u8,
        depth: u32,
        visit: &mut dyn FnMut(Key<'a>, &'a [u8]),
    ) -> Option<()> {
        if self.token(close) {
            return Some(());
        }
        loop {
            let mut key = Key(b"");
            if close == b'}' {
                self.token(b'"').then_some(())?;
                key = self.string()?;
                self.token(b':').then_some(())?;
            }
            self.skip_space();
            let start = self.0;
            self.value(depth)?;
            visit(key, self.since(start)?);
            if !self.token(b',') {
                return self.token(close).then_some(());
            }
        }
    }

    fn value(&mut self, depth: u32) -> Option<()> {
        (depth < MAX_DEPTH).then_some(())?;
        if self.eat(b"{") {
            self.items(b'}', depth + 1, &mut |_, _| {})
        } else if self.eat(b"[") {
            self.items(b']', depth + 1, &mut |_, _| {})
        } else if self.eat(b"\"") {
            self.string().map(drop)
        } else if self.eat(b"null") || self.eat(b"true") || self.eat(b"false") {
            Some(())
        } else {
            self.numeral()
        }
    }

    /// Reads a string whose opening quote has been read.
    fn string(&mut self) -> Option<Key<'a>> {
        let start = self.0;
        loop {
            let content = self.since(start)?;
            match self.next()? {
                b'"' => return Some(Key(content)),
                b'\\' => self.escape()?,
                ..b' ' => return None,
                _ => {}
            }
        }
    }

    fn escape(&mut self) -> Option<()> {
        let valid = match self.next()? {
            b'u' => match self.code_unit()? {
                0xd800..0xdc00 => self.eat(b"\\u") && matches!(self.code_unit()?, 0xdc00..0xe000),
                unit => !matches!(unit, 0xdc00..0xe000),
            },
            other => matches!(
                other,
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't'
            ),
        };
        valid.then_some(())
    }

    fn code_unit(&mut self) -> Option<u64> {
        number(self.0.split_off(..4)?, 16)
    }

    fn numeral(&mut self) -> Option<()> {
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _ = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        Some(())
    }

    fn digits(&mut self) -> Option<()> {
        self.0.first().filter(|byte| byte.is_ascii_digit())?;
        while let [b'0'..=b'9', rest @ ..] = self.0 {
            self.0 = rest;
        }
        Some(())
    }

    fn token(&mut self, byte: u8) -> bool {
        self.skip_space();
        self.eat(&[byte])
    }

    fn skip_space(&mut self) {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        let rest = self.0.strip_prefix(prefix);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn since(&self, start: &'a [u8]) -> Option<&'a [u8]> {
        start.get(..start.len() - self.0.len())
    }
}
