//! Reads results.

use serde_json::Value;

/// Parses one result, and checks what holds for every result.
#[track_caller]
pub fn parse_result(text: &[u8]) -> Value {
    let shown = String::from_utf8_lossy(&text[..text.len().min(3000)]);
    let line = text
        .strip_suffix(b"\n")
        .filter(|line| !line.contains(&b'\n'));
    let line = line.unwrap_or_else(|| panic!("not one line: {shown}"));
    let result: Value =
        serde_json::from_slice(line).unwrap_or_else(|error| panic!("{error}: {shown}"));
    assert_eq!(
        result["limit"].is_string(),
        result["outcome"] == "limit",
        "{shown}"
    );
    result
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
