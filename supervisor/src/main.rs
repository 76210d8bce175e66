//! The supervisor's entry point.
//!
//! Rust's own start-up is left out: it reads /proc, hides whether SIGPIPE was ignored, and aborts
//! if a standard fd is closed where there is no /dev/null.

#![no_main]

use std::ffi::{c_char, c_int};

#[allow(unsafe_code)]
// SAFETY: `no_main` leaves this symbol to us, and the C runtime calls it once.
#[unsafe(no_mangle)]
extern "C" fn main(count: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: these are the C runtime's own arguments.
    let words = unsafe { curfew_supervisor::arguments(count, argv) };
    curfew_supervisor::run(words.into_iter().map(Into::into))
}

#[global_allocator]
static ALLOCATOR: curfew_supervisor::Allocator = curfew_supervisor::Allocator;
