//! Tracing a job, for `--explain`.

use super::checked;
use rustix::io::Result;
use rustix::process::Pid;

/// `struct ptrace_syscall_info`, with its union as plain words.
#[derive(Default)]
#[repr(C)]
pub struct CallInfo {
    operation: u32,
    pub arch: u32,
    pointers: [u64; 2],
    /// At a seccomp stop, the call's number and its arguments. At its exit, the first is its result.
    pub words: [u64; 8],
}

/// How a stopped tracee goes on.
#[derive(Clone, Copy)]
pub enum Resume {
    /// With this signal, or 0 for none.
    Freely(i32),
    UntilCallReturns,
    /// It stays stopped, as an untraced process would, until SIGCONT.
    WhenContinued,
}

/// Traces a process and all its descendants. They are killed if we die.
pub fn seize(pid: Pid) -> Result<()> {
    use libc::*;
    let descendants = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    request(
        PTRACE_SEIZE as _,
        pid,
        descendants
            | PTRACE_O_TRACESECCOMP
            | PTRACE_O_TRACESYSGOOD
            | PTRACE_O_TRACEEXEC
            | PTRACE_O_EXITKILL,
    )
}

pub fn resume(pid: Pid, how: Resume) -> Result<()> {
    match how {
        Resume::Freely(signal) => request(libc::PTRACE_CONT as _, pid, signal),
        Resume::UntilCallReturns => request(libc::PTRACE_SYSCALL as _, pid, 0),
        Resume::WhenContinued => request(libc::PTRACE_LISTEN as _, pid, 0),
    }
}

pub fn call_info(pid: Pid) -> Result<CallInfo> {
    const PTRACE_GET_SYSCALL_INFO: usize = 0x420e;
    let (mut info, pid) = (CallInfo::default(), pid.as_raw_pid() as usize);
    // SAFETY: the kernel writes at most as many bytes as it is told, into a struct of plain numbers.
    checked(unsafe {
        libc::syscall(
            libc::SYS_ptrace,
            PTRACE_GET_SYSCALL_INFO,
            pid,
            size_of::<CallInfo>(),
            &raw mut info,
        )
    })?;
    Ok(info)
}

fn request(request: usize, pid: Pid, data: i32) -> Result<()> {
    // SAFETY: no request of this file's that comes here takes a pointer.
    checked(unsafe {
        libc::syscall(
            libc::SYS_ptrace,
            request,
            pid.as_raw_pid() as usize,
            0usize,
            data as usize,
        )
    })
    .map(drop)
}
