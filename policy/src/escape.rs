//! Backslash escapes, which `$'…'`, `printf` and Python strings share.

use std::ops::Range;

use crate::text::{Text, run_length};

/// Appends `range` of `from` to `out` with its escapes decoded.
pub fn unescape(from: &Text, range: Range<usize>, out: &mut Text) {
    let mut at = range.start;
    while at < range.end {
        let plain = at + run_length(&from[at..range.end], |b| b != b'\\');
        out.copy(from, at..plain);
        at = plain;
        if at < range.end {
            at += 1 + decode(&from[at + 1..range.end], from.line_at(at), out);
        }
    }
}

/// Decodes the escape whose backslash stood before `rest`, and returns how much of `rest` it took.
fn decode(rest: &[u8], line: u32, out: &mut Text) -> usize {
    const LETTERS: &[u8] = b"abefnrtv\\'\"";
    const MEANINGS: &[u8] = b"\x07\x08\x1b\x0c\n\r\t\x0b\\'\"";
    let first = rest.first().copied().unwrap_or_default();
    if let Some(index) = LETTERS.iter().position(|&letter| letter == first) {
        out.push(&MEANINGS[index..=index], line);
        return 1;
    }
    let (skip, radix, most) = match first {
        b'\n' => return 1,
        b'0'..=b'7' => (0, 8, 3),
        b'x' => (1, 16, 2),
        b'u' => (1, 16, 4),
        b'U' => (1, 16, 8),
        _ => (0, 8, 0),
    };
    let digits = rest[skip..]
        .iter()
        .take(most)
        .map_while(|&b| char::from(b).to_digit(radix));
    let (count, value) = digits.fold((0, 0), |(count, value), d| (count + 1, value * radix + d));
    if count == 0 {
        out.push(b"\\", line);
        return 0;
    }
    match char::from_u32(value) {
        Some(c) if most > 3 => out.push(c.encode_utf8(&mut [0; 4]).as_bytes(), line),
        _ => out.push(&[value as u8], line),
    }
    skip + count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_escapes_are_decoded_and_others_kept() {
        let from = Text::source(br"\x6b\151\u006c\U0000006c\t\q\xg\");
        let mut out = Text::empty(1);
        unescape(&from, 0..from.len(), &mut out);
        assert_eq!(&*out, b"kill\t\\q\\xg\\");
    }
}
