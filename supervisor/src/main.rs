//! The supervisor's entry point.
//!
//! Rust's own start-up is left out: it reads /proc, hides whether SIGPIPE was ignored, and aborts
//! if a standard fd is closed where there is no /dev/null.

#![no_main]

#[allow(unsafe_code)]
// SAFETY: `no_main` leaves this symbol to us, and the C runtime calls it once.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    curfew_supervisor::main()
}
