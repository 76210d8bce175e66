//! Starts the launcher. The child borrows our memory until its exec, and allocates nothing.

use super::signal::{SignalSet, set_pipe_owner};
use super::time_slice::TimeSlice;
use super::{checked, landlock, last_errno};
use crate::log::BestEffort;
use curfew_common::exit;
use curfew_common::note::{Note, Step};
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, FdFlags, Result, fcntl_setfd};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use rustix::param::page_size;
use rustix::process::{Pid, Resource, Rlimit, fchdir, getpid, setpgid, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin, stdout};
use rustix::termios::tcsetpgrp;
use rustix::thread::{CpuSet, move_into_link_name_space, sched_setaffinity};
use std::ffi::{CStr, CString, c_char, c_int, c_void};

/// The process group that the job starts in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Group {
    /// Its own, in a new session.
    #[default]
    Session,
    /// Its own, in our session, and in the foreground of its terminal if `foreground`.
    Terminal { foreground: bool },
    /// The caller's: `None` if we never left it.
    Callers(Option<Pid>),
}

/// Where the containment puts the job's process, before it becomes the launcher.
#[derive(Default)]
pub struct Placement {
    pub namespaces: Vec<OwnedFd>,
    /// Its working directory, unless that is ours.
    pub directory: Option<OwnedFd>,
    /// Its input as those namespaces show it.
    pub stdin: Option<OwnedFd>,
    /// The caller's, where ours is shorter.
    pub time_slice: Option<TimeSlice>,
    pub cpus: Option<CpuSet>,
    /// A Landlock ruleset, and the rights to add to it for the process's own folder in /proc.
    pub own_proc: Option<(OwnedFd, u32)>,
}

pub struct Child<'a> {
    /// The first is the program's path.
    pub argv: &'a [CString],
    pub envp: &'a [CString],
    /// The `cgroup.procs` of the cgroup to move into.
    pub cgroup: Option<BorrowedFd<'a>>,
    pub group: Group,
    pub placement: &'a Placement,
    /// Whether it keeps our limit on core dumps.
    pub core_dumps: bool,
    /// For fds 0 to 2. `None` leaves it ours.
    pub standard: [Option<BorrowedFd<'a>>; 3],
    /// These stay open, under their numbers.
    pub passed: &'a [BorrowedFd<'a>],
    /// Both ends of each pipe whose closing kills the job's process group.
    pub kill_pipes: [BorrowedFd<'a>; 4],
    /// Where a step that fails before the launcher runs is noted.
    pub notes: BorrowedFd<'a>,
}

struct Prepared<'a> {
    child: &'a Child<'a>,
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
}

/// The child's stack. It lies above a page that can't be touched, so an overflow kills the child,
/// and does not write over the memory that it shares with us.
struct Stack {
    base: *mut c_void,
    bytes: usize,
}

impl Stack {
    fn new() -> Result<Self> {
        const USABLE: usize = 64 << 10;
        let (guard, writable) = (page_size(), ProtFlags::READ | ProtFlags::WRITE);
        let (bytes, flags) = (guard + USABLE, MapFlags::PRIVATE | MapFlags::STACK);
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let base = unsafe { mmap_anonymous(std::ptr::null_mut(), bytes, writable, flags) }?;
        let stack = Self { base, bytes };
        // SAFETY: the first page of that mapping, to which nothing refers.
        unsafe { mprotect(base, guard, MprotectFlags::empty()) }?;
        Ok(stack)
    }

    fn top(&self) -> *mut c_void {
        self.base.wrapping_byte_add(self.bytes)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the child has left it.
        unsafe { munmap(self.base, self.bytes) }.or_log("free the child's stack");
    }
}

pub fn spawn(child: &Child<'_>) -> Result<Pid> {
    let pointers = |strings: &[CString]| {
        strings
            .iter()
            .map(|string| string.as_ptr())
            .chain([std::ptr::null()])
            .collect()
    };
    let prepared = Prepared {
        child,
        argv: pointers(child.argv),
        envp: pointers(child.envp),
    };
    let stack = Stack::new()?;
    let top = stack.top();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: we are suspended until the child execs or exits, so `prepared` and the stack outlive
    // its use of them. It only makes kernel calls.
    let pid = checked(unsafe {
        libc::clone(enter, top, flags, (&raw const prepared).cast_mut().cast())
    })?;
    Pid::from_raw(pid).ok_or(Errno::CHILD)
}

extern "C" fn enter(prepared: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its `Prepared`.
    let prepared = unsafe { &*prepared.cast::<Prepared<'_>>() };
    let Err((step, errno)) = exec(prepared);
    let note = Note {
        step,
        errno: errno.raw_os_error() as u8,
    };
    let _ = rustix::io::write(prepared.child.notes, &note.encode());
    exit::ERROR.into()
}

fn exec(prepared: &Prepared<'_>) -> std::result::Result<std::convert::Infallible, (Step, Errno)> {
    let Prepared { child, argv, envp } = prepared;
    if let Some(procs) = child.cgroup {
        rustix::io::write(procs, b"0").map_err(|errno| (Step::Cgroup, errno))?;
    }
    set_up(child).map_err(|errno| (Step::Setup, errno))?;
    // Another mount namespace may have nothing at the launcher's path.
    let is_moving = !child.placement.namespaces.is_empty();
    let launcher = is_moving.then(|| open_path(&child.argv[0])).transpose();
    let launcher = launcher.map_err(|errno| (Step::Launcher, errno))?;
    place(child.placement).map_err(|errno| (Step::Setup, errno))?;
    (child.placement.directory.as_ref())
        .map_or(Ok(()), fchdir)
        .map_err(|errno| (Step::Directory, errno))?;
    SignalSet::of([]).block_only();
    match launcher {
        // SAFETY: null-terminated arrays of C strings.
        Some(file) => unsafe { libc::fexecve(file.as_raw_fd(), argv.as_ptr(), envp.as_ptr()) },
        // SAFETY: the same.
        None => unsafe { libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()) },
    };
    Err((Step::Launcher, last_errno()))
}

fn open_path(path: &CStr) -> Result<OwnedFd> {
    open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

fn place(placement: &Placement) -> Result<()> {
    for namespace in &placement.namespaces {
        move_into_link_name_space(namespace.as_fd(), None)?;
    }
    if let Some((ruleset, rights)) = &placement.own_proc {
        // Without a /proc there is nothing to write to.
        let _ =
            open_path(c"/proc/self").and_then(|own| landlock::grant(ruleset, own.as_fd(), *rights));
    }
    placement.stdin.as_ref().map_or(Ok(()), dup2_stdin)?;
    placement.time_slice.map_or(Ok(()), TimeSlice::restore)?;
    placement
        .cpus
        .map_or(Ok(()), |cpus| sched_setaffinity(None, &cpus))
}

fn set_up(child: &Child<'_>) -> Result<()> {
    match child.group {
        Group::Session => super::process::new_session()?,
        Group::Terminal { .. } => setpgid(None, None)?,
        Group::Callers(None) => {}
        Group::Callers(group) => setpgid(None, group)?,
    }
    let own = getpid().as_raw_pid();
    let owner = if matches!(child.group, Group::Callers(_)) {
        own
    } else {
        -own
    };
    for end in child.kill_pipes {
        // gVisor may refuse, and the parent-death signal still covers the command.
        let _ = set_pipe_owner(end, owner);
    }
    let [input, output, error] = child.standard;
    input.map_or(Ok(()), dup2_stdin)?;
    output.map_or(Ok(()), dup2_stdout)?;
    error.map_or(Ok(()), dup2_stderr)?;
    if child.group == (Group::Terminal { foreground: true }) {
        // A pty is not always the job's stdin.
        tcsetpgrp(stdin(), getpid()).or_else(|_| tcsetpgrp(stdout(), getpid()))?;
    }
    for fd in child.passed {
        fcntl_setfd(fd, FdFlags::empty())?;
    }
    if child.core_dumps {
        Ok(())
    } else {
        forbid_core_dumps()
    }
}

/// A `core_pattern` that pipes to a program ignores every limit but 1, which is also too small for
/// a core file. An inherited hard limit of 0 may not be ours to raise.
fn forbid_core_dumps() -> Result<()> {
    let limit = |bytes| Rlimit {
        current: Some(bytes),
        maximum: Some(bytes),
    };
    setrlimit(Resource::Core, limit(1)).or_else(|_| setrlimit(Resource::Core, limit(0)))
}
