//! A second process in the same address space.
//!
//! A fork would copy the page tables, fault the program in again and tear both down, which is a
//! third of the supervisor's whole cost. The price is that only one of the two may use the heap.

use super::{checked, heap, process};
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::io::{Errno, Result};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
use rustix::process::{Pid, WaitStatus};
use std::ffi::{c_int, c_void};

/// Less than a huge page, so that the kernel never backs it with one.
const STACK: usize = 1792 << 10;
const GUARD: usize = 64 << 10;

struct Task<'a> {
    work: &'a (dyn Fn() -> u8 + Sync),
    unwanted: BorrowedFd<'a>,
}

/// Runs `work` in a child, which has its own copy of every fd but `unwanted` and exits with the
/// result. Meanwhile this process runs `attend`.
///
/// # Safety
/// This is the only thread. `attend` returns the child's end, once it has reaped it. It does not
/// allocate, and makes no libc call that can fail: the child has the use of our heap and
/// thread-locals, `errno` among them.
pub unsafe fn run(
    work: &(dyn Fn() -> u8 + Sync),
    unwanted: BorrowedFd<'_>,
    attend: impl FnOnce(Pid) -> WaitStatus,
) -> Result<WaitStatus> {
    let task = Task { work, unwanted };
    let argument = (&raw const task).cast_mut().cast();
    let flags = libc::CLONE_VM | libc::SIGCHLD;
    // SAFETY: the stack is the child's alone, and by the caller's promise `task` outlives the child.
    let cloned =
        new_stack().and_then(|top| checked(unsafe { libc::clone(enter, top, flags, argument) }));
    let child = match cloned {
        Ok(pid) => Pid::from_raw(pid).ok_or(Errno::CHILD)?,
        // Emulators share memory only between threads.
        Err(_) => {
            // SAFETY: the caller promises that there is no other thread.
            let pid = checked(unsafe { libc::fork() })?;
            Pid::from_raw(pid).unwrap_or_else(|| task.perform())
        }
    };
    let end = attend(child);
    if end.signaled() {
        heap::abandon();
    }
    Ok(end)
}

extern "C" fn enter(task: *mut c_void) -> c_int {
    // SAFETY: `run` passes its `Task`.
    unsafe { &*task.cast::<Task<'_>>() }.perform()
}

impl Task<'_> {
    fn perform(&self) -> ! {
        // SAFETY: its owner is in the parent's frames, to which the child never returns.
        unsafe { rustix::io::close(self.unwanted.as_raw_fd()) };
        process::exit((self.work)())
    }
}

/// Returns its top.
fn new_stack() -> Result<*mut c_void> {
    let (access, flags) = (
        ProtFlags::READ | ProtFlags::WRITE,
        MapFlags::PRIVATE | MapFlags::STACK,
    );
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let bottom = unsafe { mmap_anonymous(std::ptr::null_mut(), STACK, access, flags) }?;
    // SAFETY: nothing refers to that mapping yet.
    unsafe { mprotect(bottom, GUARD, MprotectFlags::empty()) }?;
    Ok(bottom.wrapping_byte_add(STACK))
}
