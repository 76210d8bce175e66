//! Errors, each one sentence for the user.

use std::ffi::OsStr;
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Makes an [`Error`] from a format string.
macro_rules! error {
    ($($format:tt)*) => { $crate::error::Error(format!($($format)*)) };
}
pub(crate) use error;

pub trait Context<T> {
    /// Names the operation that failed, as in "cannot {operation}: {why}".
    fn cannot(self, operation: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, operation: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|cause| error!("cannot {operation}: {}", reason(cause)))
    }
}

/// The system's words for an error, without its number.
pub fn reason(cause: impl Into<io::Error>) -> String {
    let text = cause.into().to_string();
    text.split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// Shows a user's bytes in a message: quoted, on one line, and of bounded length.
pub struct Quoted<T>(pub T);

impl<T: AsRef<OsStr>> fmt::Display for Quoted<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARS: usize = 200;
        let text = self.0.as_ref().to_string_lossy();
        let mut chars = text.chars();
        out.write_str("'")?;
        for char in chars.by_ref().take(MAX_CHARS) {
            if char.is_control() {
                write!(out, "{}", char.escape_default())?;
            } else {
                write!(out, "{char}")?;
            }
        }
        out.write_str(if chars.next().is_some() { "…'" } else { "'" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_stays_on_one_short_line() {
        assert_eq!(Quoted("é\r\n\x1b").to_string(), r"'é\r\n\u{1b}'");
        assert_eq!(Quoted("x".repeat(999)).to_string().chars().count(), 203);
    }
}
