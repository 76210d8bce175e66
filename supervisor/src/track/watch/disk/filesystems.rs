//! How full the filesystems under the job's folders are. Other programs write there too, so this
//! tells when a walk is worth making, and is never the verdict.

use crate::track::watch::walk::{BLOCK, FileId, file_id, regular_files, status};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{Dev, fstatvfs};
use std::collections::btree_map::{BTreeMap, Entry};

/// All sizes are in bytes.
#[derive(Default)]
pub struct Filesystems {
    /// A folder on each, and the space that was in use at the last look.
    watched: BTreeMap<Dev, (OwnedFd, i64)>,
    /// The files on them that the supervisor writes for the caller, each with its size at the last
    /// look. Their growth is left out.
    callers_files: BTreeMap<FileId, (BorrowedFd<'static>, i64)>,
    /// Whether one of them reports freed space only later, as btrfs, ZFS and NFS do.
    pub some_total_lags: bool,
    /// The change since the job started, and the lowest that this has been.
    pub net: i64,
    pub lowest: i64,
    /// The sum of all increases.
    pub risen: u64,
}

impl Filesystems {
    /// Watches the filesystem of a folder. Returns false if it stores nothing, as /proc.
    pub fn add(&mut self, device: Dev, folder: BorrowedFd<'_>) -> bool {
        if let Entry::Vacant(place) = self.watched.entry(device) {
            let (Some(used), Ok(folder)) = (used(folder), folder.try_clone_to_owned()) else {
                return false;
            };
            self.some_total_lags |= !has_prompt_total(folder.as_fd());
            place.insert((folder, used));
        }
        true
    }

    pub fn leave_out(&mut self, callers_files: &[BorrowedFd<'static>]) {
        let with_size = |(fd, file): (_, rustix::fs::Statx)| {
            (file_id(&file), (fd, (file.stx_blocks * BLOCK) as i64))
        };
        self.callers_files = regular_files(callers_files).map(with_size).collect();
    }

    pub fn is_left_out(&self, file: FileId) -> bool {
        self.callers_files.contains_key(&file)
    }

    pub fn look(&mut self) {
        for (device, (folder, last)) in &mut self.watched {
            let now = used(folder.as_fd()).unwrap_or(*last);
            let mut change = now - std::mem::replace(last, now);
            for (id, (fd, last)) in &mut self.callers_files {
                if id.0 == *device
                    && let Ok(file) = status(*fd, c"")
                    && file_id(&file) == *id
                {
                    let now = (file.stx_blocks * BLOCK) as i64;
                    change -= now - std::mem::replace(last, now);
                }
            }
            self.net += change;
            self.risen += change.max(0) as u64;
        }
        self.lowest = self.lowest.min(self.net);
    }

    /// Whether no look has found any change.
    pub fn never_moved(&self) -> bool {
        (self.risen, self.net) == (0, 0) && !self.some_total_lags
    }
}

fn has_prompt_total(folder: BorrowedFd<'_>) -> bool {
    const PROMPT: [u32; 4] = [
        libc::EXT4_SUPER_MAGIC as u32,
        libc::XFS_SUPER_MAGIC as u32,
        libc::TMPFS_MAGIC as u32,
        // It does not tell what lies below it, which is nearly always one of the above.
        libc::OVERLAYFS_SUPER_MAGIC as u32,
    ];
    // A tmpfs of unlimited size keeps no total.
    rustix::fs::fstatfs(folder).is_ok_and(|filesystem| {
        PROMPT.contains(&(filesystem.f_type as u32)) && filesystem.f_blocks > 0
    })
}

fn used(folder: BorrowedFd<'_>) -> Option<i64> {
    const STORE_NOTHING: [u32; 6] = [
        libc::PROC_SUPER_MAGIC as u32,
        libc::SYSFS_MAGIC as u32,
        libc::CGROUP_SUPER_MAGIC as u32,
        libc::CGROUP2_SUPER_MAGIC as u32,
        libc::DEBUGFS_MAGIC as u32,
        libc::TRACEFS_MAGIC as u32,
    ];
    if STORE_NOTHING.contains(&(rustix::fs::fstatfs(folder).ok()?.f_type as u32)) {
        return None;
    }
    let usage = fstatvfs(folder).ok()?;
    let blocks = usage
        .f_blocks
        .saturating_sub(usage.f_bfree)
        .saturating_mul(usage.f_frsize);
    let inodes = usage
        .f_files
        .saturating_sub(usage.f_ffree)
        .saturating_mul(BLOCK);
    // No real filesystem is near this bound, which keeps the sums of a made-up size from overflowing.
    Some(blocks.saturating_add(inodes).min(1 << 60) as i64)
}
