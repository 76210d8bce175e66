//! The debug log: lines on stderr, written only if `CURFEW_DEBUG` is set and not empty.

use std::fmt;
use std::io::Write;

pub fn write(line: fmt::Arguments<'_>) {
    if std::env::var_os("CURFEW_DEBUG").is_some_and(|value| !value.is_empty()) {
        // One write, so that the two processes' lines don't mix. A log can't log its own failure.
        let _ = std::io::stderr().write_all(format!("supervisor: debug: {line}\n").as_bytes());
    }
}

/// Writes one line to the debug log, from a format string.
macro_rules! debug {
    ($($format:tt)*) => { $crate::log::write(format_args!($($format)*)) };
}
pub(crate) use debug;

pub trait BestEffort {
    /// Goes on after a step that may fail, and logs "cannot {operation}: {why}" if it did.
    fn or_log(self, operation: &str);
}

impl<T, E: fmt::Display> BestEffort for Result<T, E> {
    fn or_log(self, operation: &str) {
        if let Err(cause) = self {
            debug!("cannot {operation}: {cause}");
        }
    }
}
