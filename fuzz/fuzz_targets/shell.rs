//! Any bytes as shell text.

#![no_main]

use curfew_policy::shell::{Scanner, Step};
use curfew_policy::{Command, Text};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut open = 0_usize;
    for step in Scanner::new(&Text::source(text)).flatten() {
        match step {
            Step::Enter => open += 1,
            Step::Leave(_) => open = open.checked_sub(1).expect("left what was not entered"),
            _ => {}
        }
    }
    assert_eq!(open, 0);
    curfew_fuzz::check(Command::Shell(text));
});
