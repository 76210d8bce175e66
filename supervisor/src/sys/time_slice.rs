//! The time slice of the fair scheduler, which from Linux 6.12 any process may choose.
//!
//! A process with a shorter slice gets no more CPU time, but gets it sooner after it wakes. With every
//! core busy, each of our wake-ups would otherwise wait for a tick.

use super::{Plain, checked};
use rustix::io::Result;
use rustix::thread::{SecureComputingMode, secure_computing_mode};

const SHORT_NANOSECONDS: u64 = 300_000;

/// The scheduling attributes that the caller gave us.
#[derive(Clone, Copy)]
pub struct TimeSlice(libc::sched_attr);

impl TimeSlice {
    /// Shortens our slice and that of our future children, where the kernel offers that.
    pub fn shorten() -> Option<Self> {
        // Some filters, such as systemd's `~@resources`, answer `sched_setattr` with SIGSYS.
        if secure_computing_mode() != Ok(SecureComputingMode::Disabled) {
            return None;
        }
        let mut callers = libc::sched_attr::zeroed();
        let size = size_of_val(&callers);
        // SAFETY: the kernel writes at most `size` bytes.
        checked(unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut callers, size, 0) })
            .ok()?;
        // Older kernels report no slice. A flag may ask that children get the defaults.
        let is_plain = callers.sched_policy == libc::SCHED_OTHER as u32 && callers.sched_flags == 0;
        if !is_plain || callers.sched_runtime <= SHORT_NANOSECONDS {
            return None;
        }
        set(&libc::sched_attr {
            sched_runtime: SHORT_NANOSECONDS,
            ..callers
        })
        .ok()?;
        Some(Self(callers))
    }

    pub fn restore(self) -> Result<()> {
        set(&self.0)
    }
}

fn set(attributes: &libc::sched_attr) -> Result<()> {
    // SAFETY: the kernel reads one sched_attr, whose size it has filled in itself.
    checked(unsafe {
        libc::syscall(
            libc::SYS_sched_setattr,
            0,
            std::ptr::from_ref(attributes),
            0,
        )
    })
    .map(drop)
}
