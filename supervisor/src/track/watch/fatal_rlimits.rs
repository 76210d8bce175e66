//! Names the rlimit that the command died of.
//!
//! Any job can send itself the kernel's signal, or exit with the 128+N by which a shell passes a
//! child's death on. So how it ended only says where to look, and the verdict needs evidence.

use super::walk::{FileId, Walk, file_id, is_file, regular_files, since_1970, start_of_tick};
use crate::limit::{Breach, Limit};
use crate::sys::process::reaped_account;
use crate::track::{Choice, Setup, Status};
use crate::units::SECOND;
use curfew_common::rlimit::Rlimit;
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::fs::Statx;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The longest that each of the two searches for a file delays the result. Folders that changed
/// last are searched first.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(500);

const SHARED_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub struct FatalRlimits {
    /// In nanoseconds.
    cpu: Option<u64>,
    file_size: Option<u64>,
    /// The job's own.
    folders: Vec<PathBuf>,
    callers_files: Vec<BorrowedFd<'static>>,
    user: Option<(u32, u32)>,
    /// No file that the job has changed has an earlier time.
    started: Duration,
}

impl FatalRlimits {
    pub fn new(choice: &Choice, setup: &Setup) -> Self {
        let private = setup.namespaces.iter().flat_map(|own| &own.filesystems);
        let private = private.map(|root| format!("/proc/self/fd/{}/.", root.as_raw_fd()).into());
        Self {
            cpu: choice
                .rlimit(Rlimit::Cpu)
                .map(|seconds| seconds.saturating_mul(SECOND)),
            file_size: choice.rlimit(Rlimit::FileSize),
            folders: private.chain(setup.job_folders.iter().cloned()).collect(),
            callers_files: setup.callers_files.clone(),
            user: setup.user,
            started: start_of_tick(),
        }
    }

    /// For a job that is gone, and has used `cpu`. Its folders must still be there.
    pub fn breach(&self, status: Status, cpu: Duration) -> Option<Breach> {
        let was_signaled = matches!(status, Status::Signaled(_));
        match i32::from(status.shell_code()) - 128 {
            libc::SIGXCPU if was_signaled => {
                let (value, seen) = (self.cpu?, cpu.as_nanos() as u64);
                // The kernel counts CPU time in ticks, so it can fire a little early.
                let limit = Limit::Cpu;
                (seen >= value / 10 * 9).then_some(Breach { limit, value, seen })
            }
            libc::SIGXFSZ => {
                let (limit, value) = (Limit::FileSize, self.file_size?);
                self.met_file_size(value, was_signaled).then_some(Breach {
                    limit,
                    value,
                    seen: value,
                })
            }
            _ => None,
        }
    }

    /// A write that meets the limit leaves a file of exactly that size. A seek or a `truncate` past
    /// it does not, so where the kernel reports the signal, any file that the job changed will do.
    fn met_file_size(&self, limit: u64, was_signaled: bool) -> bool {
        let is_full = |file: &Statx| file.stx_size == limit;
        was_signaled && reaped_account().written >= limit
            || self.has_changed_file(&self.folders, |file| was_signaled || is_full(file))
            || self.has_changed_file(&SHARED_FOLDERS.map(PathBuf::from), is_full)
    }

    fn has_changed_file(&self, folders: &[PathBuf], matches: impl Fn(&Statx) -> bool) -> bool {
        let callers: Vec<FileId> = regular_files(&self.callers_files)
            .map(|(_, file)| file_id(&file))
            .collect();
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let found = std::cell::Cell::new(false);
        let mut look = |entry: &Statx| {
            let has_changed = since_1970(entry.stx_mtime) >= self.started;
            if is_file(entry) && has_changed && !callers.contains(&file_id(entry)) && matches(entry)
            {
                found.set(true);
            }
        };
        Walk::new(folders, self.user)
            .run_while(&mut look, |_| !found.get() && Instant::now() < deadline);
        found.get()
    }
}
