//! Takes the place of the crate with which rustpython-parser decodes `"\N{NAME}"`.
//!
//! The policy blanks the contents of strings before it parses, so the parser never looks up a name,
//! and the table would only make the supervisor larger.

#![no_std]

pub fn character(_name: &str) -> Option<char> {
    None
}
