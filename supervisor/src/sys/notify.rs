//! Seccomp user notification: the kernel holds a job's call until its listener answers.

use super::checked;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use rustix::io::{Errno, Result};
use rustix::thread::{SecureComputingMode, secure_computing_mode};

const NOTIF_RECV: u32 = 0xc050_2100;
const NOTIF_SEND: u32 = 0xc018_2101;
const NOTIF_ID_VALID: u32 = 0x4008_2102;
const NOTIF_ADDFD: u32 = 0x4018_2103;
const NOTIF_SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: usize = 1;

/// A call that a thread of the job is waiting in.
pub type Notification = libc::seccomp_notif;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The call returns this without running.
    Return(Result<()>),
    /// The kernel runs the call. It reads pointers and fds anew, so this must be safe whatever they hold.
    Proceed,
}

pub struct Listener(OwnedFd);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // From Linux 6.6, each side wakes the other on its own CPU. That shortens the time in which
        // a signal can interrupt a call.
        // SAFETY: this request takes a number.
        unsafe { libc::ioctl(fd.as_raw_fd(), NOTIF_SET_FLAGS as _, SYNC_WAKE_UP) };
        Self(fd)
    }

    /// Fails with ENOENT if the call was interrupted since the listener became readable.
    pub fn receive(&self) -> Result<Notification> {
        // SAFETY: a struct of plain numbers, which the kernel wants zeroed.
        let mut call: Notification = unsafe { std::mem::zeroed() };
        self.control(NOTIF_RECV, &mut call).map(|_| call)
    }

    /// While this holds, the caller's thread id can't have passed to another thread.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.control(NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Does nothing if the caller is gone.
    pub fn answer(&self, id: u64, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Return(result) => (result.err().map_or(0, |errno| -errno.raw_os_error()), 0),
            Answer::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let _ = self.control(
            NOTIF_SEND,
            &mut libc::seccomp_notif_resp {
                id,
                val: 0,
                error,
                flags,
            },
        );
    }

    /// Gives the caller a copy of `fd` as its call's result, and returns its number there. After a
    /// failure, such as EMFILE, the call still needs an answer.
    pub fn answer_with_fd(
        &self,
        id: u64,
        fd: BorrowedFd<'_>,
        close_on_exec: bool,
    ) -> Result<RawFd> {
        let mut addition = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        self.control(NOTIF_ADDFD, &mut addition)
    }

    fn control<T>(&self, request: u32, argument: &mut T) -> Result<i32> {
        assert_eq!(request as usize >> 16 & 0x3fff, size_of::<T>());
        // SAFETY: the kernel uses as many bytes as the request's number says, and any bytes are a
        // valid value of the structs of plain numbers that this file passes.
        checked(unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                request as _,
                std::ptr::from_mut(argument),
            )
        })
    }
}

/// Whether a listener can be had. `None` if only [`try_on_this_thread`] can tell, since a filter holds
/// us already, which may have the one listener.
pub fn probe() -> Option<Result<()>> {
    if secure_computing_mode() != Ok(SecureComputingMode::Disabled) {
        return None;
    }
    Some(match install_with_listener(None) {
        // The kernel has checked the flags by then.
        Err(Errno::FAULT) => Ok(()),
        other => other,
    })
}

/// Finds that out by putting a filter that allows everything on this thread.
pub fn try_on_this_thread() -> Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let mut allow = libc::sock_filter {
        code: (libc::BPF_RET | libc::BPF_K) as u16,
        jt: 0,
        jf: 0,
        k: libc::SECCOMP_RET_ALLOW,
    };
    let program = libc::sock_fprog {
        len: 1,
        filter: &raw mut allow,
    };
    install_with_listener(Some(&program))
}

fn install_with_listener(program: Option<&libc::sock_fprog>) -> Result<()> {
    // SAFETY: the kernel only copies the program, and checks each pointer.
    let listener = checked(unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
            program.map_or(std::ptr::null(), std::ptr::from_ref),
        )
    })?;
    // SAFETY: the fd is new, and nothing else owns it.
    drop(unsafe { OwnedFd::from_raw_fd(listener as RawFd) });
    Ok(())
}
