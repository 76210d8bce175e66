//! Holds `fallocate` to `--disk`.
//!
//! It takes any amount of space in microseconds, and with FALLOC_FL_KEEP_SIZE not even RLIMIT_FSIZE
//! bounds it. So where a seccomp listener holds the call, the listener's thread asks here first. A
//! call that fits the room that is known to be left goes on. Any other waits for a new walk.

use crate::log::BestEffort;
use crate::track::watch::walk::{BLOCK, is_file, status};
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::process::{Signal, getpid, kill_process};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub struct Reservations(Arc<Mutex<State>>);

/// All sizes are in bytes.
#[derive(Default)]
struct State {
    folders: Vec<PathBuf>,
    room: u64,
    walk: Progress,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    NotWanted,
    /// For a call that would add at least this much.
    Wanted(u64),
    /// It has measured the room, and no call has gone on since.
    Done,
    FoundJobOver,
}

impl Reservations {
    /// Whether the job may reserve `length` bytes in `file`. If not, the call is to fail with ENOSPC,
    /// and the job is being ended for `--disk`. `None` means that the answer takes a walk: ask again
    /// soon, and about no other call before.
    pub fn allows(&self, file: BorrowedFd<'_>, length: u64) -> Option<bool> {
        let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let Some(file) = status(file, c"").ok().filter(is_file) else {
            return Some(true);
        };
        let mut state = self.lock();
        // A path can be too long to read.
        if path.is_ok_and(|path| !state.folders.iter().any(|folder| path.starts_with(folder))) {
            return Some(true);
        }
        // What the file has already may lie in the range.
        let least = length.saturating_sub(file.stx_blocks * BLOCK);
        match state.walk {
            Progress::FoundJobOver => return Some(false),
            Progress::Wanted(_) => return None,
            Progress::NotWanted if length <= state.room => {}
            Progress::Done if least <= state.room => {}
            _ => {
                state.walk = Progress::Wanted(least);
                kill_process(getpid(), Signal::CHILD).or_log("wake the event loop");
                return None;
            }
        }
        (state.room, state.walk) = (state.room.saturating_sub(length), Progress::NotWanted);
        Some(true)
    }

    pub(super) fn start(&self, folders: &[PathBuf], room: u64) {
        let mut state = self.lock();
        (state.folders, state.room) = (folders.into(), room);
    }

    /// The least that a call which waits for a walk would add.
    pub(super) fn waiting(&self) -> Option<u64> {
        match self.lock().walk {
            Progress::Wanted(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The job may have written meanwhile, and left only this.
    pub(super) fn lower_room(&self, room: u64) {
        let mut state = self.lock();
        if state.walk == Progress::NotWanted {
            state.room = state.room.min(room);
        }
    }

    /// A walk that began after the call found this much room, which is enough.
    pub(super) fn grant(&self, room: u64) {
        let mut state = self.lock();
        (state.room, state.walk) = (room, Progress::Done);
    }

    pub(super) fn refuse_all(&self) {
        self.lock().walk = Progress::FoundJobOver;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
