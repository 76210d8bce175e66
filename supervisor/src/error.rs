//! Errors, each one sentence for the user.

use std::ffi::OsStr;
use std::sync::Arc;
use std::{fmt, io};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A flag, a variable, a profile or a file of the caller's that can't be used.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot {operation}: {}", without_number(cause))]
    System {
        operation: String,
        cause: Arc<io::Error>,
    },
    /// An error of a module's own type, such as the plan's refusal.
    #[error(transparent)]
    Typed(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn typed(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Typed(Arc::new(error))
    }
}

/// Makes an [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($format:tt)*) => { $crate::error::Error::Invalid(format!($($format)*)) };
}
pub(crate) use invalid;

pub trait Context<T> {
    /// Names the operation that failed, as in "cannot {operation}: {why}".
    fn cannot(self, operation: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, operation: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|cause| Error::System {
            operation: operation.to_string(),
            cause: Arc::new(cause.into()),
        })
    }
}

/// The system's words for an error, without its number.
pub fn reason(cause: impl Into<io::Error>) -> String {
    without_number(&cause.into())
}

fn without_number(cause: &io::Error) -> String {
    let text = cause.to_string();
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
