//! Sleeping, and other processes' CPU clocks, which anyone may read and set timers on.

use super::{Plain, checked};
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};
use std::ffi::c_int;
use std::time::Duration;

/// The kernel's id for the scheduler's clock of a whole process.
fn clock(pid: Pid) -> libc::clockid_t {
    !pid.as_raw_pid() << 3 | 2
}

/// The CPU time that a process's own threads have used, in nanoseconds.
pub fn cpu_time(pid: Pid) -> Option<u64> {
    let mut time = libc::timespec::zeroed();
    // SAFETY: the kernel writes one timespec.
    checked(unsafe { libc::clock_gettime(clock(pid), &mut time) }).ok()?;
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// The CPU time that this thread has used. Unlike the wall clock, it leaves out waits for a CPU.
pub fn own_cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.try_into().unwrap_or_default()
}

/// Sleeps for `time`, or until a signal handler runs. `std::thread::sleep` would sleep on.
pub fn sleep_until_signal(time: Duration) {
    if !time.is_zero() {
        let _time_left = rustix::thread::nanosleep(&time.try_into().unwrap_or_default());
    }
}

/// Sends us SIGCHLD once a process has used some more CPU time.
pub struct CpuAlarm(c_int);

impl CpuAlarm {
    pub fn set(pid: Pid, after: Duration) -> Option<Self> {
        let mut event = libc::sigevent::zeroed();
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGCHLD;
        let mut id: c_int = 0;
        // SAFETY: the kernel reads one sigevent and writes one timer id.
        checked(unsafe {
            libc::syscall(
                libc::SYS_timer_create,
                clock(pid),
                &raw const event,
                &raw mut id,
            )
        })
        .ok()?;
        let alarm = Self(id);
        let mut timer = libc::itimerspec::zeroed();
        timer.it_value.tv_sec = after.as_secs() as _;
        timer.it_value.tv_nsec = after.subsec_nanos().into();
        // SAFETY: the kernel reads one itimerspec, and no old one is asked for.
        checked(unsafe { libc::syscall(libc::SYS_timer_settime, id, 0, &raw const timer, 0usize) })
            .ok()?;
        Some(alarm)
    }
}

impl Drop for CpuAlarm {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and no argument is a pointer.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
