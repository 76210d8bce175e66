//! The kernel calls, each behind a safe function.

use core::ffi::{CStr, c_char};
use core::ptr;
use curfew_common::rlimit::Rlimit;
use curfew_launcher::errno::Errno;
use linux_raw_sys::errno::{EAGAIN, EINTR, EIO};
use linux_raw_sys::general::*;
use linux_raw_sys::prctl::*;
use syscalls::Sysno;

const SIGNAL_SET_BYTES: usize = 8;

/// # Safety
/// Each argument that `call` takes as a pointer must be valid for what it does with it.
#[inline(always)]
pub unsafe fn kernel(call: Sysno, [a, b, c, d]: [usize; 4]) -> Result<usize, Errno> {
    // SAFETY: the caller's promise.
    let result = unsafe { syscalls::raw::syscall5(call as usize, a, b, c, d, 0) };
    match result as isize {
        error @ -4095..0 => Err(Errno(-error as u32)),
        _ => Ok(result),
    }
}

/// Makes one of this file's calls that take no pointer.
fn plain(call: Sysno, [a, b, c]: [u32; 3]) -> Result<(), Errno> {
    // SAFETY: no argument is a pointer, and no Rust value owns an fd in this program.
    unsafe { kernel(call, [a as usize, b as usize, c as usize, 0]) }.map(drop)
}

pub fn address<T: ?Sized>(pointer: *const T) -> usize {
    pointer.cast::<u8>().expose_provenance()
}

/// The arguments and environment that the kernel left on the stack.
pub struct Process {
    /// Ends with a null pointer.
    argv: &'static mut [*const c_char],
    envp: *const *const c_char,
}

impl Process {
    /// # Safety
    /// `stack` is the stack pointer at the process's entry, and this is called once.
    pub unsafe fn new(stack: *mut usize) -> Self {
        // SAFETY: the ABI puts argc there, then argv and envp, each ending in a null pointer.
        let len = unsafe { stack.read() } + 1;
        let argv = stack.wrapping_add(1).cast::<*const c_char>();
        Self {
            // SAFETY: as above; nothing else refers to the array.
            argv: unsafe { core::slice::from_raw_parts_mut(argv, len) },
            envp: argv.wrapping_add(len),
        }
    }

    pub fn argument(&self, index: usize) -> Option<&'static CStr> {
        let pointer = *self.argv.get(index).filter(|pointer| !pointer.is_null())?;
        // SAFETY: argv's strings end in a NUL and are never changed or freed.
        Some(unsafe { CStr::from_ptr(pointer) })
    }

    pub fn arguments(&self) -> impl ExactSizeIterator<Item = &'static [u8]> {
        (0..self.argv.len() - 1).map(|index| self.argument(index).map_or(&[][..], CStr::to_bytes))
    }

    /// The rest of the first variable that starts with `prefix`.
    pub fn variable(&self, prefix: &[u8]) -> Option<&'static [u8]> {
        // SAFETY: reading stops at envp's null pointer.
        let pointers = (0..).map(|index| unsafe { self.envp.wrapping_add(index).read() });
        // SAFETY: envp's strings end in a NUL and are never changed or freed.
        let text = |pointer| unsafe { CStr::from_ptr(pointer) }.to_bytes();
        pointers
            .take_while(|pointer| !pointer.is_null())
            .find_map(|pointer| text(pointer).strip_prefix(prefix))
    }

    /// Runs `file` with the arguments from `first` on.
    pub fn exec(&self, file: &CStr, first: usize) -> Errno {
        let argv = self.argv.get(first..).filter(|argv| !argv.is_empty());
        let argv = argv.map_or(0, |argv| address(argv));
        // SAFETY: a C string, and two null-terminated arrays of them.
        let result = unsafe { kernel(Sysno::execve, [address(file), argv, address(self.envp), 0]) };
        result.err().unwrap_or(Errno(EIO))
    }

    /// Has the shell run `file`, a script with no `#!` line, by borrowing two slots of argv.
    pub fn exec_script(&mut self, file: &CStr, first: usize) -> Errno {
        const SHELL: &CStr = c"/bin/sh";
        let start = first.saturating_sub(1);
        let original = self.swap(start, [SHELL.as_ptr(), file.as_ptr()]);
        self.exec(SHELL, start);
        self.swap(start, original);
        Errno(linux_raw_sys::errno::ENOEXEC)
    }

    fn swap(&mut self, start: usize, mut pair: [*const c_char; 2]) -> [*const c_char; 2] {
        if let Some([first, second, _, ..]) = self.argv.get_mut(start..) {
            core::mem::swap(first, &mut pair[0]);
            core::mem::swap(second, &mut pair[1]);
        }
        pair
    }
}

pub fn exit(status: u8) -> ! {
    loop {
        let _ = plain(Sysno::exit_group, [status.into(), 0, 0]);
    }
}

pub fn write_all(fd: u32, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        // SAFETY: the kernel reads `bytes.len()` bytes.
        match unsafe { kernel(Sysno::write, [fd as usize, address(bytes), bytes.len(), 0]) } {
            Ok(0) => return Err(Errno(EIO)),
            Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
            Err(Errno(EAGAIN | EINTR)) => {
                let mut poll = pollfd {
                    fd: fd as i32,
                    events: POLLOUT as i16,
                    revents: 0,
                };
                // SAFETY: one pollfd, and no timeout or mask.
                unsafe { kernel(Sysno::ppoll, [address(&raw mut poll), 1, 0, 0]) }?;
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

/// Waits until a pipe is readable, as it is at its end, and closes it.
pub fn await_end(fd: u32) {
    let mut poll = pollfd {
        fd: fd as i32,
        events: POLLIN as i16,
        revents: 0,
    };
    // SAFETY: one pollfd, and no timeout or mask.
    while unsafe { kernel(Sysno::ppoll, [address(&raw mut poll), 1, 0, 0]) } == Err(Errno(EINTR)) {}
    let _ = close(fd);
}

pub fn close(fd: u32) -> Result<(), Errno> {
    plain(Sysno::close, [fd, 0, 0])
}

pub fn close_on_exec(fd: u32) -> Result<(), Errno> {
    plain(Sysno::fcntl, [fd, F_SETFD, FD_CLOEXEC])
}

pub fn exists(path: &CStr) -> bool {
    let arguments = [AT_FDCWD as usize, address(path), F_OK as usize, 0];
    // SAFETY: the kernel reads a C string.
    unsafe { kernel(Sysno::faccessat, arguments) }.is_ok()
}

/// Returns the soft and hard limit, and then sets them if `new` is given.
pub fn rlimit(limit: Rlimit, new: Option<&[u64; 2]>) -> Result<[u64; 2], Errno> {
    let resource = match limit {
        Rlimit::Cpu => RLIMIT_CPU,
        Rlimit::AddressSpace => RLIMIT_AS,
        Rlimit::Processes => RLIMIT_NPROC,
        Rlimit::OpenFiles => RLIMIT_NOFILE,
        Rlimit::FileSize => RLIMIT_FSIZE,
        Rlimit::Stack => RLIMIT_STACK,
        Rlimit::Data => RLIMIT_DATA,
    };
    let mut old = [0u64; 2];
    let new = address(new.map_or(ptr::null(), ptr::from_ref));
    // SAFETY: both arrays have the layout of `struct rlimit64`, and `new` may be null.
    unsafe {
        kernel(
            Sysno::prlimit64,
            [0, resource as usize, new, address(&raw mut old)],
        )
    }?;
    Ok(old)
}

fn mask_signals(how: u32, set: u64) {
    let arguments = [how as usize, address(&raw const set), 0, SIGNAL_SET_BYTES];
    // SAFETY: the kernel reads one signal set.
    let _ = unsafe { kernel(Sysno::rt_sigprocmask, arguments) };
}

pub fn block_write_signals() {
    mask_signals(SIG_BLOCK, 1 << (SIGPIPE - 1) | 1 << (SIGXFSZ - 1));
}

pub fn reset_signals() {
    let default = [0usize; 4];
    for signal in 1..=_NSIG as usize {
        let arguments = [signal, address(&raw const default), 0, SIGNAL_SET_BYTES];
        // SAFETY: zeroes are a `struct sigaction` for SIG_DFL. SIGKILL and SIGSTOP just fail.
        let _ = unsafe { kernel(Sysno::rt_sigaction, arguments) };
    }
    mask_signals(SIG_SETMASK, 0);
}

pub fn die_with_parent() {
    let _ = plain(Sysno::prctl, [PR_SET_PDEATHSIG, SIGKILL, 0]);
}

pub fn set_no_new_privs() -> Result<(), Errno> {
    plain(Sysno::prctl, [PR_SET_NO_NEW_PRIVS, 1, 0])
}

pub fn drop_bounding_capability(capability: u32) -> Result<(), Errno> {
    plain(Sysno::prctl, [PR_CAPBSET_DROP, capability, 0])
}

/// Drops every capability that is not in `mask`. The ambient set follows by itself.
pub fn keep_capabilities(mask: u64) -> Result<(), Errno> {
    let mut header = [_LINUX_CAPABILITY_VERSION_3, 0];
    let mut sets = [[0u32; 3]; 2];
    let mut call = |call, sets: &mut [[u32; 3]; 2]| {
        // SAFETY: a version 3 header and its two halves of three sets each.
        unsafe {
            kernel(
                call,
                [address(&raw mut header), address(ptr::from_mut(sets)), 0, 0],
            )
        }
    };
    call(Sysno::capget, &mut sets)?;
    let held = sets;
    for (half, mask) in sets.iter_mut().zip([mask as u32, (mask >> 32) as u32]) {
        half.iter_mut().for_each(|set| *set &= mask);
    }
    if sets == held {
        Ok(())
    } else {
        call(Sysno::capset, &mut sets).map(drop)
    }
}

/// The supplementary groups, if they fit in `buffer`.
pub fn groups(buffer: &mut [u32]) -> Option<&[u32]> {
    let arguments = [buffer.len(), address(ptr::from_mut(buffer)), 0, 0];
    // SAFETY: the kernel writes at most `buffer.len()` gids, and fails if there are more.
    let count = unsafe { kernel(Sysno::getgroups, arguments) }.ok()?;
    buffer.get(..count)
}

pub fn set_groups(groups: &[u32]) -> Result<(), Errno> {
    // SAFETY: the kernel reads `groups.len()` gids.
    unsafe { kernel(Sysno::setgroups, [groups.len(), address(groups), 0, 0]) }.map(drop)
}

pub fn set_ids(uid: u32, gid: u32) -> Result<(), Errno> {
    plain(Sysno::setresgid, [gid; 3])?;
    plain(Sysno::setresuid, [uid; 3])
}

pub fn enforce_landlock(ruleset: u32) -> Result<(), Errno> {
    plain(Sysno::landlock_restrict_self, [ruleset, 0, 0])
}

/// A `struct sock_fprog`.
#[repr(C)]
pub struct Program(u16, *const [u8; 8]);

impl Program {
    pub fn new(instructions: &[[u8; 8]]) -> Self {
        Self(instructions.len() as u16, instructions.as_ptr())
    }
}

pub fn install_seccomp(instructions: &[[u8; 8]]) -> Result<(), Errno> {
    const SECCOMP_MODE_FILTER: usize = 2;
    let program = Program::new(instructions);
    let arguments = [
        PR_SET_SECCOMP as usize,
        SECCOMP_MODE_FILTER,
        address(&raw const program),
        0,
    ];
    // SAFETY: `Program` is a `struct sock_fprog`, which the kernel copies and checks.
    unsafe { kernel(Sysno::prctl, arguments) }.map(drop)
}
