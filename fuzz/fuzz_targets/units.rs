//! Durations, sizes and counts.
#![no_main]

use curfew_common::rlimit::MAX_VALUE;
use curfew_supervisor::units::{Flaw, SECOND, Unit};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for unit in [Unit::Duration, Unit::Size, Unit::Count] {
        let parsed = unit.parse(text);
        assert_eq!(
            unit.parse(&format!(" {}\n", text.to_ascii_uppercase())),
            parsed
        );
        let Ok(value) = parsed else {
            continue;
        };
        assert!(value <= MAX_VALUE);
        assert_eq!(unit.parse(&unit.exact(value)), Ok(value));
        // A message rounds up, so that nothing over a limit reads as within it.
        let shown = unit.parse(&unit.human(value));
        assert!(shown.map_or_else(|flaw| flaw == Flaw::TooLarge, |shown| shown >= value));
        agree_with_floats(unit, text, value);
    }
});

/// A number with one letter after it, or none, worked out another way.
fn agree_with_floats(unit: Unit, text: &str, value: u64) {
    let number = text.trim_end_matches(['h', 'm', 'k', 'g']);
    let scale = match (unit, &text[number.len()..]) {
        (Unit::Duration, "") => SECOND,
        (Unit::Duration, "m") => 60 * SECOND,
        (Unit::Duration, "h") => 3600 * SECOND,
        (Unit::Size, "k") => 1 << 10,
        (Unit::Size, "m") => 1 << 20,
        (Unit::Size, "g") => 1 << 30,
        _ => 1,
    };
    if let Ok(number) = number.parse::<f64>() {
        let expected = number * scale as f64;
        assert!((expected - value as f64).abs() <= 1.0 + expected * 1e-12);
    }
}
