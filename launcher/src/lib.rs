//! The launcher's logic: safe code with no heap and no kernel calls.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod arguments;
pub mod errno;
mod json;
pub mod limits;
pub mod report;
pub mod search;
pub mod text;
