//! Secrets in XML: Maven keeps them in elements, and NuGet in attributes.

use super::is_secret;
use std::ops::Range;

/// NuGet reads none of a file in which a password is empty or missing.
const STAND_IN: &str = "redacted";

/// Empties each element or attribute that is named for a secret, and each value whose name or key is one.
pub fn remove(text: &[u8]) -> Vec<u8> {
    let (mut clean, mut last_name, mut is_in_api_keys) = (Vec::new(), &[][..], false);
    // Each piece is a tag without its `<`, the text after it, and the next `<`.
    for piece in text.split_inclusive(|&byte| byte == b'<') {
        let (attributes, tag_length) = read_tag(piece);
        let (tag, rest) = piece.split_at(tag_length);
        let content = rest.strip_suffix(b"<").unwrap_or(rest);
        let mut words = tag.split(|&byte| byte == b'>' || byte.is_ascii_whitespace());
        let name = match words.next().unwrap_or_default() {
            [b'/' | b'!', ..] => &[][..],
            _ if tag.ends_with(b"/>") => &[],
            b"value" => last_name,
            name => name,
        };
        if name == b"name" {
            last_name = content;
        }
        // There each key is the address of a server.
        is_in_api_keys = name.eq_ignore_ascii_case(b"apikeys")
            || is_in_api_keys && !tag.eq_ignore_ascii_case(b"/apikeys>");

        add_tag(&mut clean, tag, &attributes, is_in_api_keys);
        let start = if is_secret(name, content) {
            content.len()
        } else {
            0
        };
        clean.extend(&rest[start..]);
    }
    clean
}

/// Adds a tag without the secrets in its attributes.
fn add_tag(clean: &mut Vec<u8>, tag: &[u8], attributes: &[Attribute<'_>], is_api_key: bool) {
    let key = attributes.iter().find(|(name, _)| *name == b"key");
    let key = key.map_or(&[][..], |(_, place)| &tag[place.clone()]);
    let mut copied = 0;
    for (name, place) in attributes {
        let value = &tag[place.clone()];
        let (name, stand_in) = match (*name, value) {
            // NuGet reads a `%NAME%` from the environment.
            (b"key", _) | (b"value", [b'%', .., b'%']) => continue,
            (b"value", _) if is_api_key => (&b"key"[..], STAND_IN),
            (b"value", _) => (key, STAND_IN),
            (name, _) => (name, ""),
        };
        if is_secret(name, value) {
            clean.extend([&tag[copied..place.start], stand_in.as_bytes()].concat());
            copied = place.end;
        }
    }
    clean.extend(&tag[copied..]);
}

/// A name, and where its value stands.
type Attribute<'a> = (&'a [u8], Range<usize>);

/// The attributes of the tag that `piece` starts with, and its length.
fn read_tag(piece: &[u8]) -> (Vec<Attribute<'_>>, usize) {
    let (mut attributes, mut word_start, mut at) = (Vec::new(), 0, 0);
    while let Some(&byte) = piece.get(at) {
        at += 1;
        if byte == b'>' {
            return (attributes, at);
        }
        if matches!(byte, b'"' | b'\'')
            && let Some(before) = piece[word_start..at - 1]
                .trim_ascii_end()
                .strip_suffix(b"=")
            && let Some(length) = piece[at..].iter().position(|&next| next == byte)
        {
            let name = before
                .trim_ascii_end()
                .rsplit(u8::is_ascii_whitespace)
                .next();
            attributes.push((name.unwrap_or_default(), at..at + length));
            at += length + 1;
            word_start = at;
        }
    }
    (attributes, at)
}
