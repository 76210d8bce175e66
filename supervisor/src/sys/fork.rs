//! Forking, and the starting of threads, which rules it out.

use super::checked;
use super::process::exit;
use rustix::io::{Errno, Result};
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::UnshareFlags;
use std::sync::atomic::{AtomicBool, Ordering};

/// Set before the second thread exists, so every thread sees it.
static HAS_THREADS: AtomicBool = AtomicBool::new(false);

/// Whether this process has ever started a thread.
pub fn has_threads() -> bool {
    HAS_THREADS.load(Ordering::Relaxed)
}

/// Which of the two processes this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forked {
    /// With the child's pid.
    Parent(Pid),
    Child,
}

/// Forks a child, into new `namespaces` if any are given.
///
/// # Safety
/// This process has one thread. Otherwise the child would get the other threads' locks and data in
/// whatever state they were in. `namespaces` holds only `NEW*` flags.
unsafe fn fork(namespaces: UnshareFlags) -> Result<Forked> {
    let pid = if namespaces.is_empty() {
        // SAFETY: the caller's promise.
        checked(unsafe { libc::fork() })?
    } else {
        let flags = namespaces.bits() as usize | libc::SIGCHLD as usize;
        // SAFETY: with no stack and nothing shared this is `fork`, but for the fork handlers, of
        // which this program has none.
        checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?
            as i32
    };
    Ok(Pid::from_raw(pid).map_or(Forked::Child, Forked::Parent))
}

/// Forks a child, into new `namespaces` if any are given. Fails with EDEADLK once this process has
/// started a thread.
pub fn fork_if_single_threaded(namespaces: UnshareFlags) -> Result<Forked> {
    let allowed = UnshareFlags::NEWUSER
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWCGROUP;
    if !allowed.contains(namespaces) {
        return Err(Errno::INVAL);
    }
    if has_threads() {
        return Err(Errno::DEADLK);
    }
    // SAFETY: both conditions were just checked, since a process gets its second thread only from
    // `spawn_thread`.
    unsafe { fork(namespaces) }
}

/// Starts a thread that nobody joins. It is the only way in which this program may get its second.
pub fn spawn_thread(
    builder: std::thread::Builder,
    run: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    HAS_THREADS.store(true, Ordering::Relaxed);
    builder.spawn(run).map(drop)
}

/// Whether `trial` is true in a forked child, which keeps its effects from this process.
pub fn holds_in_child(trial: impl FnOnce() -> bool) -> bool {
    match fork_if_single_threaded(UnshareFlags::empty()) {
        Ok(Forked::Child) => exit((!trial()).into()),
        Ok(Forked::Parent(child)) => {
            let end = waitpid(Some(child), WaitOptions::empty());
            matches!(end, Ok(Some((_, end))) if end.exit_status() == Some(0))
        }
        Err(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_has_started_a_thread_does_not_fork() {
        spawn_thread(std::thread::Builder::new(), || {}).unwrap();
        let forked = fork_if_single_threaded(UnshareFlags::empty());
        if forked == Ok(Forked::Child) {
            exit(0);
        }
        assert_eq!(forked, Err(Errno::DEADLK));
    }
}
