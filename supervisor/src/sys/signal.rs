//! Signal masks, dispositions and waits.

use super::{Plain, checked};
use crate::log::BestEffort;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use rustix::io::Result;
use rustix::process::{Pid, Signal};
use std::ffi::c_int;
use std::mem::offset_of;
use std::ptr;
use std::time::Duration;

/// SIGRTMIN as shells and glibc's programs number it. musl starts at 35, and leaves 34 out of its sets.
pub const FIRST_REAL_TIME: i32 = 34;
/// The highest number on the architectures that Curfew runs on.
pub const LAST: i32 = 64;

/// As the kernel takes one: a bit for each signal, from 1 up.
pub struct SignalSet(u64);

fn bit(number: i32) -> u64 {
    1 << (number - 1)
}

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = Signal>) -> Self {
        Self(
            signals
                .into_iter()
                .fold(0, |set, signal| set | bit(signal.as_raw())),
        )
    }

    /// But for the two that every libc keeps for its threads.
    pub fn all() -> Self {
        Self(!(bit(32) | bit(33)))
    }

    pub fn without(self, signal: Signal) -> Self {
        Self(self.0 & !bit(signal.as_raw()))
    }

    pub fn block(&self) {
        self.mask(libc::SIG_BLOCK);
    }

    /// Returns the mask from before.
    pub fn unblock(&self) -> Self {
        self.mask(libc::SIG_UNBLOCK)
    }

    /// Blocks these signals and no others.
    pub fn block_only(&self) {
        self.mask(libc::SIG_SETMASK);
    }

    /// Returns the mask from before.
    fn mask(&self, how: c_int) -> Self {
        let mut old = 0u64;
        // SAFETY: two valid sets of that size.
        unsafe {
            libc::syscall(
                libc::SYS_rt_sigprocmask,
                how,
                &self.0,
                &mut old,
                size_of::<u64>(),
            )
        };
        Self(old)
    }
}

/// Signals that are read, one at a time, instead of being delivered.
pub struct SignalQueue(OwnedFd);

impl SignalQueue {
    pub fn new(signals: &SignalSet) -> Result<Self> {
        signals.block();
        // SAFETY: a valid set of that size.
        let fd = checked(unsafe {
            libc::syscall(
                libc::SYS_signalfd4,
                -1,
                &signals.0,
                size_of::<u64>(),
                libc::SFD_CLOEXEC,
            ) as c_int
        })?;
        // SAFETY: the fd is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// Waits for one. `None` if the wait was interrupted.
    pub fn next(&self) -> Option<Received> {
        use libc::signalfd_siginfo as Info;
        let mut info = [0; size_of::<Info>()];
        rustix::io::read(&self.0, &mut info).ok()?;
        let field = |offset: usize| Some(i32::from_ne_bytes(*info[offset..].first_chunk()?));
        Some(Received {
            signal: from_number(field(offset_of!(Info, ssi_signo))?)?,
            from_kernel: field(offset_of!(Info, ssi_code))? > 0,
            sender: Pid::from_raw(field(offset_of!(Info, ssi_pid))?),
        })
    }
}

impl AsFd for SignalQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[derive(Clone, Copy)]
pub struct Received {
    pub signal: Signal,
    /// As from a terminal's keys, and not from `kill`.
    pub from_kernel: bool,
    pub sender: Option<Pid>,
}

/// A named or real-time signal. `None` for those that libc keeps for itself.
pub fn from_number(number: i32) -> Option<Signal> {
    let is_real_time = (FIRST_REAL_TIME..=LAST).contains(&number);
    // SAFETY: libc leaves these to programs. musl sends 34 only for its `setuid` and kin, which we never call.
    let real_time = || is_real_time.then(|| unsafe { Signal::from_raw_unchecked(number) });
    Signal::from_named_raw(number).or_else(real_time)
}

/// Has the kernel send `signal` when the last fd for the other end of this pipe closes.
/// [`set_pipe_owner`] says to whom.
pub fn signal_on_hang_up(end: BorrowedFd<'_>, signal: Signal) -> Result<()> {
    const F_SETSIG: c_int = 10;
    // SAFETY: no argument is a pointer.
    checked(unsafe { libc::fcntl(end.as_raw_fd(), F_SETSIG, signal.as_raw()) })?;
    rustix::fs::fcntl_setfl(end, rustix::fs::OFlags::ASYNC)
}

/// `owner` is a pid, or a negated group id. The kernel holds the process or group itself, so a
/// reused number is never hit.
pub fn set_pipe_owner(end: BorrowedFd<'_>, owner: i32) -> Result<()> {
    // SAFETY: no argument is a pointer.
    checked(unsafe { libc::fcntl(end.as_raw_fd(), libc::F_SETOWN, owner) }).map(drop)
}

/// Whether a blocked signal has come, and is still to be read.
pub fn is_pending(signal: Signal) -> bool {
    let mut set = libc::sigset_t::zeroed();
    // SAFETY: a valid set.
    unsafe { libc::sigpending(&mut set) };
    // SAFETY: a valid set and signal.
    unsafe { libc::sigismember(&set, signal.as_raw()) == 1 }
}

pub fn is_ignored(signal: Signal) -> bool {
    let mut action = libc::sigaction::zeroed();
    // SAFETY: this only reads the action into a valid struct.
    unsafe { libc::sigaction(signal.as_raw(), ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

pub fn restore_default(signal: Signal) {
    swap_action(signal, &libc::sigaction::zeroed());
}

/// `action` is SIG_DFL, a function that does nothing, or one that this returned.
fn swap_action(signal: Signal, action: &libc::sigaction) -> libc::sigaction {
    let mut old = libc::sigaction::zeroed();
    // SAFETY: two valid structs, and the handler is harmless.
    unsafe { libc::sigaction(signal.as_raw(), action, &mut old) };
    old
}

/// Wakes an event loop at every SIGCHLD from now on.
pub fn wake_on_child(waker: mio::Waker) -> std::io::Result<()> {
    let wake = move || drop(waker.wake());
    // SAFETY: waking is a write to an eventfd, which is async-signal-safe and allocates nothing.
    unsafe { signal_hook::low_level::register(libc::SIGCHLD, wake) }?;
    SignalSet::of([Signal::CHILD]).unblock();
    Ok(())
}

/// Makes a blocking kernel call, and interrupts it if it takes longer than `limit`. An alarm that
/// the caller set before its exec is put back.
pub fn interrupt_after<T>(limit: Duration, call: impl FnOnce() -> Result<T>) -> Result<T> {
    extern "C" fn do_nothing(_: c_int) {}
    // Without SA_RESTART, so that the signal interrupts the call.
    let mut action = libc::sigaction::zeroed();
    action.sa_sigaction = do_nothing as *const () as libc::sighandler_t;
    let period = libc::timeval {
        tv_sec: limit.as_secs() as _,
        tv_usec: limit.subsec_micros().into(),
    };

    let mut saved = SavedAlarm {
        action: swap_action(Signal::ALARM, &action),
        mask: SignalSet::of([Signal::ALARM]).unblock(),
        timer: None,
    };
    // It repeats, in case it first rings before the call has begun.
    saved.timer = Some(swap_timer(&libc::itimerval {
        it_interval: period,
        it_value: period,
    })?);
    call()
}

/// How SIGALRM was set up. Dropping it puts that back.
struct SavedAlarm {
    action: libc::sigaction,
    mask: SignalSet,
    timer: Option<libc::itimerval>,
}

impl Drop for SavedAlarm {
    fn drop(&mut self) {
        // The timer first, so that ours can't ring under the old action.
        if let Some(timer) = &self.timer {
            swap_timer(timer).or_log("restore the alarm");
        }
        self.mask.block_only();
        swap_action(Signal::ALARM, &self.action);
    }
}

fn swap_timer(timer: &libc::itimerval) -> Result<libc::itimerval> {
    let mut old = *timer;
    // SAFETY: two valid structs.
    checked(unsafe { libc::setitimer(libc::ITIMER_REAL, timer, &mut old) }).map(|_| old)
}
