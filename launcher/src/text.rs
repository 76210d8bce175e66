//! Writing and reading text without `core::fmt`, which would double the binary.

use core::num::NonZeroU64;

pub trait Write {
    fn put(&mut self, bytes: &[u8]);

    fn put_number(&mut self, number: u64) {
        if let Some(leading) = NonZeroU64::new(number / 10) {
            self.put_number(leading.get());
        }
        self.put(&[b'0' + (number % 10) as u8]);
    }

    /// Writes a user's bytes so that they stay on one line.
    fn put_quoted(&mut self, bytes: &[u8]) {
        self.put(b"'");
        for &byte in bytes {
            self.put(&[if byte.is_ascii_control() { b'?' } else { byte }]);
        }
        self.put(b"'");
    }
}

#[cfg(test)]
impl Write for Vec<u8> {
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// A number written in digits alone.
pub fn number(digits: &[u8], radix: u32) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &digit| {
        let digit = char::from(digit).to_digit(radix)?;
        value.checked_mul(radix.into())?.checked_add(digit.into())
    })
}

/// Splits at the first `separator`.
pub fn split(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = bytes.splitn(2, |&byte| byte == separator);
    parts.next().zip(parts.next())
}

/// Decodes `hex` into the start of `buffer`, and returns that part.
pub fn unhex<'a>(hex: &[u8], buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let (pairs, []) = hex.as_chunks::<2>() else {
        return None;
    };
    let bytes = buffer.get_mut(..pairs.len())?;
    for (byte, pair) in bytes.iter_mut().zip(pairs) {
        *byte = number(pair, 16)? as u8;
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_trip() {
        for value in [0, 9, 10, 120, u64::MAX] {
            let mut text = Vec::new();
            text.put_number(value);
            assert_eq!(text, value.to_string().as_bytes());
            assert_eq!(number(&text, 10), Some(value));
        }
    }

    #[test]
    fn only_digits_that_fit_are_a_number() {
        for text in ["", "+1", "-1", "1 ", "1a", "18446744073709551616"] {
            assert_eq!(number(text.as_bytes(), 10), None, "{text}");
        }
    }

    #[test]
    fn hex_must_be_whole_and_fit() {
        assert_eq!(unhex(b"00fF", &mut [0; 3]), Some(&[0, 255][..]));
        for hex in ["0", "0g", "000000"] {
            assert_eq!(unhex(hex.as_bytes(), &mut [0; 2]), None, "{hex}");
        }
    }
}
