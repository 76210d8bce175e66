//! Signal masks, dispositions and waits.

use super::{Plain, checked};
use rustix::fd::{FromRawFd, OwnedFd};
use rustix::io::Result;
use rustix::process::Signal;
use std::ffi::c_int;
use std::ptr;
use std::time::Duration;

pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn of(signals: impl IntoIterator<Item = Signal>) -> Self {
        let mut set = libc::sigset_t::zeroed();
        for signal in signals {
            // SAFETY: a valid set and signal.
            unsafe { libc::sigaddset(&mut set, signal.as_raw()) };
        }
        Self(set)
    }

    pub fn all() -> Self {
        let mut set = libc::sigset_t::zeroed();
        // SAFETY: a valid set.
        unsafe { libc::sigfillset(&mut set) };
        Self(set)
    }

    pub fn block(&self) {
        self.mask(libc::SIG_BLOCK);
    }

    pub fn unblock(&self) {
        self.mask(libc::SIG_UNBLOCK);
    }

    /// Blocks these signals and no others.
    pub fn block_only(&self) {
        self.mask(libc::SIG_SETMASK);
    }

    fn mask(&self, how: c_int) {
        // SAFETY: a valid set, and no old one is asked for.
        unsafe { libc::sigprocmask(how, &self.0, ptr::null_mut()) };
    }
}

/// Signals that are read, one at a time, instead of being delivered.
pub struct SignalQueue(OwnedFd);

impl SignalQueue {
    pub fn new(signals: &SignalSet) -> Result<Self> {
        signals.block();
        // SAFETY: a valid set.
        let fd = checked(unsafe { libc::signalfd(-1, &signals.0, libc::SFD_CLOEXEC) })?;
        // SAFETY: the fd is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    /// Waits for one. `None` if the wait was interrupted.
    pub fn next(&self) -> Option<Signal> {
        let mut details = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.0, &mut details).ok()?;
        Signal::from_named_raw(i32::from_ne_bytes(*details.first_chunk()?))
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    let mut action = libc::sigaction::zeroed();
    // SAFETY: this only reads the action into a valid struct.
    unsafe { libc::sigaction(signal.as_raw(), ptr::null(), &mut action) };
    action.sa_sigaction == libc::SIG_IGN
}

pub fn restore_default(signal: Signal) {
    set_handler(signal, libc::SIG_DFL);
}

/// Without SA_RESTART, so that the signal interrupts a blocking call.
fn set_handler(signal: Signal, handler: libc::sighandler_t) {
    let mut action = libc::sigaction::zeroed();
    action.sa_sigaction = handler;
    // SAFETY: the handler is SIG_DFL or a function that does nothing.
    unsafe { libc::sigaction(signal.as_raw(), &action, ptr::null_mut()) };
}

/// Wakes an event loop at every SIGCHLD from now on.
pub fn wake_on_child(waker: mio::Waker) -> std::io::Result<()> {
    let wake = move || drop(waker.wake());
    // SAFETY: waking is a write to an eventfd, which is async-signal-safe and allocates nothing.
    unsafe { signal_hook::low_level::register(libc::SIGCHLD, wake) }?;
    SignalSet::of([Signal::CHILD]).unblock();
    Ok(())
}

/// Makes a blocking kernel call, and interrupts it if it takes longer than `limit`.
pub fn interrupt_after<T>(limit: Duration, call: impl FnOnce() -> Result<T>) -> Result<T> {
    extern "C" fn do_nothing(_: c_int) {}
    set_handler(Signal::ALARM, do_nothing as *const () as libc::sighandler_t);
    SignalSet::of([Signal::ALARM]).unblock();
    set_alarm(limit.max(Duration::from_millis(1)))?;
    let result = call();
    set_alarm(Duration::ZERO)?;
    result
}

/// The alarm repeats, in case it first rings before the call has begun.
fn set_alarm(period: Duration) -> Result<()> {
    let period = libc::timeval {
        tv_sec: period.as_secs() as _,
        tv_usec: period.subsec_micros().into(),
    };
    let timer = libc::itimerval {
        it_interval: period,
        it_value: period,
    };
    // SAFETY: a valid timer, and no old one is asked for.
    checked(unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) }).map(drop)
}
