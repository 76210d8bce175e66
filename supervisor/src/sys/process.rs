//! This process, and facts about others.

use super::{Plain, checked};

use rustix::io::Result;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::process::Pid;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

/// Exits at once. Nothing is buffered, so there is nothing for `exit` to do.
pub fn exit(status: u8) -> ! {
    // SAFETY: it does not return.
    unsafe { libc::_exit(status.into()) }
}

/// The arguments that the C runtime gave to `main`. On musl, `std::env::args_os` has them only if
/// Rust's own start-up ran.
///
/// # Safety
/// `argv` holds `count` C strings that live as long as the process.
pub unsafe fn arguments(count: std::ffi::c_int, argv: *const *const c_char) -> Vec<&'static OsStr> {
    // SAFETY: the caller's promise.
    let pointers = unsafe { std::slice::from_raw_parts(argv, count as usize) };
    // SAFETY: the same.
    let word = |&pointer| OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes());
    pointers.iter().map(word).collect()
}

/// The environment, without the two copies of each variable that `std::env::vars_os` makes.
pub fn environment() -> Vec<(&'static OsStr, &'static OsStr)> {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: this program never changes its environment.
    let array = unsafe { environ };
    // SAFETY: reading stops at the array's null pointer.
    let pointers = (0..).map(|index| unsafe { array.wrapping_add(index).read() });
    let split = |pointer| {
        // SAFETY: each entry is a C string that lives as long as the process.
        let entry = unsafe { CStr::from_ptr(pointer) }.to_bytes();
        let equals = entry.iter().position(|&byte| byte == b'=')?;
        Some((
            OsStr::from_bytes(&entry[..equals]),
            OsStr::from_bytes(&entry[equals + 1..]),
        ))
    };
    pointers
        .take_while(|pointer| !pointer.is_null())
        .filter_map(split)
        .collect()
}

/// The path that we were exec'd by, which the kernel tells even without /proc.
pub fn exec_path() -> &'static OsStr {
    // SAFETY: no argument is a pointer.
    let address = unsafe { libc::getauxval(libc::AT_EXECFN) };
    let pointer = std::ptr::with_exposed_provenance::<c_char>(address as usize);
    // SAFETY: unless it is null, it is a C string on the first stack, which is never freed.
    let path = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    OsStr::from_bytes(path.unwrap_or_default().to_bytes())
}

/// A group or session that began outside our PID namespace has the id 0, which rustix can't return.
fn visible(id: libc::pid_t) -> Option<Pid> {
    Pid::from_raw(id.max(0))
}

/// gVisor's `setsid` returns 0, which rustix would take for a pid.
pub fn new_session() -> Result<()> {
    // SAFETY: it takes no argument.
    checked(unsafe { libc::setsid() }).map(drop)
}

pub fn group_of(pid: Option<Pid>) -> Option<Pid> {
    // SAFETY: no argument is a pointer.
    visible(unsafe { libc::getpgid(Pid::as_raw(pid)) })
}

pub fn session_of(pid: Option<Pid>) -> Option<Pid> {
    // SAFETY: no argument is a pointer.
    visible(unsafe { libc::getsid(Pid::as_raw(pid)) })
}

/// Whether two processes are one address space, as after a `vfork`.
pub fn share_memory(one: Pid, other: Pid) -> Result<bool> {
    const KCMP_VM: usize = 1;
    // SAFETY: no argument is a pointer.
    let order = unsafe {
        libc::syscall(
            libc::SYS_kcmp,
            one.as_raw_pid(),
            other.as_raw_pid(),
            KCMP_VM,
            0usize,
            0usize,
        )
    };
    checked(order).map(|order| order == 0)
}

/// Whether the kernel would give us `bytes` more of private, writable memory.
pub fn can_map(bytes: usize) -> bool {
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: a new mapping, at an address of the kernel's choice.
    let mapped =
        unsafe { mmap_anonymous(std::ptr::null_mut(), bytes, writable, MapFlags::PRIVATE) };
    // SAFETY: nothing refers to that mapping.
    mapped
        .and_then(|address| unsafe { munmap(address, bytes) })
        .is_ok()
}

/// The kernel's account of the children that we have reaped, and of those that they reaped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    /// In nanoseconds.
    pub cpu: u64,
    pub faults: u64,
    /// The most that any one of them had resident, mapped files included, in bytes.
    pub largest: u64,
    /// The bytes of file pages that they made dirty, by writing or through a mapping.
    pub written: u64,
}

pub fn reaped_account() -> Account {
    let mut usage = libc::rusage::zeroed();
    // SAFETY: the kernel writes one rusage.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    let nanoseconds = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
    Account {
        cpu: nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
        faults: (usage.ru_minflt + usage.ru_majflt) as u64,
        largest: usage.ru_maxrss as u64 * 1024,
        written: usage.ru_oublock as u64 * 512,
    }
}
