//! What a C runtime would supply: the entry point, and the routines that the compiler calls.

use crate::sys::{self, Process};
use core::arch::naked_asm;
use curfew_common::exit;

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("xor ebp, ebp", "mov rdi, rsp", "call {}", sym enter)
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    naked_asm!("mov x29, xzr", "mov x0, sp", "bl {}", sym enter)
}

unsafe extern "C" fn enter(stack: *mut usize) -> ! {
    // SAFETY: `_start` passes the stack pointer that the kernel gave it.
    sys::exit(crate::main(unsafe { Process::new(stack) }))
}

#[panic_handler]
fn fail_closed(_: &core::panic::PanicInfo<'_>) -> ! {
    sys::exit(exit::ERROR)
}

// Without LTO, the prebuilt `core` still refers to this. Nothing unwinds, so it is never called.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

// The routines below go through volatile accesses, or the compiler would turn each loop into a
// call to the routine itself.

unsafe fn load(base: *const u8, index: usize) -> u8 {
    // SAFETY: callers keep `index` inside what their C contract makes readable.
    unsafe { base.wrapping_add(index).read_volatile() }
}

unsafe fn store(base: *mut u8, index: usize, byte: u8) {
    // SAFETY: callers keep `index` inside what their C contract makes writable.
    unsafe { base.wrapping_add(index).write_volatile(byte) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    for step in 0..len {
        let index = if to.addr() < from.addr() {
            step
        } else {
            len - 1 - step
        };
        // SAFETY: `from` has `len` bytes.
        let byte = unsafe { load(from, index) };
        // SAFETY: `to` has `len` bytes.
        unsafe { store(to, index, byte) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: memmove's contract is the weaker one.
    unsafe { memmove(to, from, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    for index in 0..len {
        // SAFETY: `to` has `len` bytes.
        unsafe { store(to, index, byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: both sides have `len` bytes.
    let at = |side, index| i32::from(unsafe { load(side, index) });
    let mut differences = (0..len).map(|index| at(left, index) - at(right, index));
    differences.find(|&difference| difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: the contracts are the same.
    unsafe { memcmp(left, right, len) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(string: *const u8) -> usize {
    let mut len = 0;
    // SAFETY: reading stops at the string's NUL.
    while unsafe { load(string, len) } != 0 {
        len += 1;
    }
    len
}
