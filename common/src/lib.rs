//! What the launcher and the supervisor must agree on.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod exit;
pub mod note;
pub mod rlimit;

/// The release that both binaries belong to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
