//! The launcher's `--limits`, which it must read as serde_json does, and its report on them.
#![no_main]

use curfew_common::rlimit::Rlimit;
use curfew_fuzz::Text;
use curfew_launcher::limits::{Limits, Request};
use curfew_launcher::report::Report;
use serde_json::{Map, Value};

/// The launcher refuses values that nest deeper.
const MAX_DEPTH: usize = 32;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let limits = Limits::parse(text);
    let (well_formed, requests) = (
        limits.well_formed(),
        Rlimit::ALL.map(|it| limits.request(it)),
    );
    let (report, mut line) = (Report::apply(limits, |_, value| Ok(value)), Text::default());
    report.write_json(&mut line);
    let written: Value = serde_json::from_slice(&line.0).unwrap();
    assert_eq!(report.applied(), written["status"] == "applied");

    let plain = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut object: Map<String, Value> = match serde_json::from_slice(plain) {
        Ok(object) => object,
        // 1e999 is JSON, but no f64.
        Err(error) if error.to_string().contains("out of range") => return,
        Err(_) => return assert!(!well_formed && !report.applied()),
    };
    if !well_formed {
        let brackets = text.iter().filter(|byte| b"[{".contains(byte)).count();
        return assert!(brackets > MAX_DEPTH && !report.applied());
    }
    let expected = Rlimit::ALL.map(|limit| match object.remove(limit.key()) {
        None | Some(Value::Null) => Request::Leave,
        Some(value) => match value.as_i64() {
            Some(number @ 1..) => Request::Set(number as u64),
            _ => Request::Invalid,
        },
    });
    assert_eq!(requests, expected);
    let valid = object.is_empty() && !expected.contains(&Request::Invalid);
    assert_eq!(report.applied(), valid);
});
