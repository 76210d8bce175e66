//! What requests and responses share: reading a head's fields, and passing them on.

use httparse::{EMPTY_HEADER, Header};
use std::collections::BTreeSet;

/// Fields about one connection, which a proxy does not pass on. Our own `Connection` names the first.
const HOP_BY_HOP: [&str; 8] = [
    "close",
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

/// These stay even if `Connection` names them, since the body is passed on as they describe it.
const FRAMING: [&str; 2] = ["content-length", "transfer-encoding"];

/// Ends a head. With one request to a connection, each request gets a verdict of its own.
pub const CLOSE: &[u8] = b"Connection: close\r\n\r\n";

/// A value and the number of bytes that it took, or `None` if more bytes are needed.
pub type Parsed<T> = Option<(T, usize)>;

/// Room for every field of the head that `bytes` start with.
pub fn room_for_fields(bytes: &[u8]) -> Vec<Header<'_>> {
    vec![EMPTY_HEADER; bytes.iter().filter(|&&byte| byte == b'\n').count()]
}

pub fn is_among(field: &Header<'_>, names: &[&str]) -> bool {
    names
        .iter()
        .any(|name| field.name.eq_ignore_ascii_case(name))
}

/// The items of all fields with this name, each of which is a list with commas.
pub fn items<'a>(fields: &[Header<'a>], name: &str) -> impl Iterator<Item = &'a [u8]> {
    fields
        .iter()
        .filter(move |field| is_among(field, &[name]))
        .flat_map(|field| field.value.split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|item| !item.is_empty())
}

/// The lines of the fields that are meant for the far end, less those in `without`.
pub fn end_to_end(fields: &[Header<'_>], without: &[&str]) -> Vec<u8> {
    let named: BTreeSet<_> = items(fields, "connection")
        .map(<[u8]>::to_ascii_lowercase)
        .collect();
    let mut text = Vec::new();
    for field in fields {
        let is_named = named.contains(field.name.to_ascii_lowercase().as_bytes())
            && !is_among(field, &FRAMING);
        if !is_named && !is_among(field, &HOP_BY_HOP) && !is_among(field, without) {
            text.extend(line(field.name, field.value));
        }
    }
    text
}

/// Ends a head that asks for, or agrees to, a switch to one of these protocols.
pub fn upgrade_to(protocols: &[&[u8]]) -> Vec<u8> {
    let mut text = line("Upgrade", &protocols.join(&b", "[..]));
    text.extend(b"Connection: Upgrade\r\n\r\n");
    text
}

/// A value that was folded over several lines goes on as one.
fn line(name: &str, value: &[u8]) -> Vec<u8> {
    let parts: Vec<_> = value
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .collect();
    [name.as_bytes(), b": ", &parts.join(&b' '), b"\r\n"].concat()
}
