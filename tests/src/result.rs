//! Reads results.

use crate::schema::{ANSWER, RESULT, Schema};
use serde_json::Value;

/// Parses one result, and checks it against its schema.
#[track_caller]
pub fn parse_result(text: &[u8]) -> Value {
    parse_line(text, &RESULT)
}

/// Parses one answer of `check`, with its newline, and checks it against its schema.
#[track_caller]
pub fn parse_answer(text: &[u8]) -> Value {
    parse_line(text, &ANSWER)
}

#[track_caller]
fn parse_line(text: &[u8], schema: &Schema) -> Value {
    let shown = String::from_utf8_lossy(&text[..text.len().min(3000)]);
    let line = text
        .strip_suffix(b"\n")
        .filter(|line| !line.contains(&b'\n'));
    let line = line.unwrap_or_else(|| panic!("not one line: {shown}"));
    let value = serde_json::from_slice(line).unwrap_or_else(|error| panic!("{error}: {shown}"));
    if let Err(error) = schema.validate(&value) {
        panic!("{error}\n  in {shown}");
    }
    value
}

/// Asserts that `actual` has each of `expected`'s keys with that value, in nested objects too.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(keys) if !keys.is_empty() => keys
                .iter()
                .all(|(key, value)| actual.get(key).is_some_and(|actual| has(actual, value))),
            _ => actual == expected,
        }
    }
    assert!(
        has(actual, &expected),
        "expected {expected}\n  within {:.3000}",
        actual.to_string()
    );
}
