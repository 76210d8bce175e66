//! The kernel calls that rustix does not make safe.

pub mod allocator;
pub mod clock;
pub mod fd;
pub mod file_access;
pub mod folder;
pub mod fork;
pub mod interface;
pub mod landlock;
pub mod namespace;
pub mod notify;
pub mod process;
pub mod ptrace;
pub mod signal;
pub mod spawn;
pub mod time_slice;

use rustix::io::{Errno, Result};

/// Turns a libc call's -1 into the error that it left.
fn checked<T: Into<i64> + Copy>(value: T) -> Result<T> {
    if value.into() == -1 {
        Err(last_errno())
    } else {
        Ok(value)
    }
}

fn last_errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}

/// C structs of plain numbers and pointers, for which all zeroes are a valid value.
trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: this private trait is only for such structs.
        unsafe { std::mem::zeroed() }
    }
}

impl Plain for libc::flock {}
impl Plain for libc::itimerspec {}
impl Plain for libc::rusage {}
impl Plain for libc::sched_attr {}
impl Plain for libc::sigaction {}
impl Plain for libc::sigevent {}
impl Plain for libc::sigset_t {}
impl Plain for libc::timespec {}
