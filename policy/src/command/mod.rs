//! What programs make of their arguments.

pub mod interpreter;
pub mod options;
pub mod printer;
pub mod risky;
pub mod wrapper;
mod wrappers;

pub use interpreter::Language;

/// The last part of a program's path, in lower case.
pub fn program_name(word: &[u8]) -> Vec<u8> {
    word.rsplit(|&b| b == b'/')
        .next()
        .unwrap_or(word)
        .to_ascii_lowercase()
}
