//! Tells what the job has added from what was there before it.
//!
//! A large workspace is not walked before the job starts. So an entry is the job's if it was born
//! since, and any other counts by its growth since a walk first met it: its *baseline*.
//!
//! What the job did to an entry before that meeting, no walk can see. Only the filesystem's total
//! shows it, and other programs move that too, so each doubt goes to the job.

use super::filesystems::Filesystems;
use crate::track::watch::walk::{
    BLOCK, FileId, Visitor, file_id, is_folder, since_1970, start_of_tick, status,
};
use rustix::fd::BorrowedFd;
use rustix::fs::{Statx, StatxFlags};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, SystemTime};

/// All sizes are in bytes.
#[derive(Default)]
pub struct Ledger {
    pub filesystems: Filesystems,
    /// A file time in this range may be from before or after the job's start. `None` until then.
    start: Option<Range<Duration>>,
    old: BTreeMap<FileId, OldEntry>,
    /// The sum of the baselines that the job may earn back by deleting.
    baseline: i64,
    /// Whether a walk has reached its end, and so has met all that was there before.
    has_baseline: bool,
    unseen: UnseenChanges,
    pub walk: Tally,
}

struct OldEntry {
    baseline: i64,
    /// If not, it was linked or moved in from outside, and takes no new space.
    was_here: bool,
    /// The number of the last walk that met it.
    walk: u32,
}

/// Bounds on what the job did to old entries before their baseline was taken.
#[derive(Default)]
struct UnseenChanges {
    /// Whether the first walk met a file or listed a folder that had changed since the job's start.
    any: bool,
    most_added: i64,
    most_freed: i64,
    /// What the job is credited with having freed. It never falls.
    freed: i64,
}

/// What the current walk has met so far.
#[derive(Default)]
pub struct Tally {
    number: u32,
    /// Whether the job is paused or gone, so that the walk sees one moment.
    pub job_is_paused: bool,
    new: BTreeSet<FileId>,
    pub old_entries: u64,
    /// New entries, and the growth of old ones.
    pub grown: i64,
    baseline_met: i64,
    /// Whether a folder that the job has changed could not be read.
    pub shut_out: bool,
}

impl Ledger {
    pub fn note_job_start(&mut self) {
        let earliest = start_of_tick();
        self.start = Some(earliest..SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    }

    pub fn has_baseline(&self) -> bool {
        self.has_baseline
    }

    pub fn begin_walk(&mut self, job_is_paused: bool) {
        self.walk = Tally {
            number: self.walk.number + 1,
            job_is_paused,
            ..Tally::default()
        };
    }

    /// Returns what the job has added, less what it has freed. `written` gives the kernel's count of
    /// its writes.
    pub fn end_walk(&mut self, written: impl FnOnce() -> u64) -> i64 {
        let seen_freed = self.baseline - self.walk.baseline_met;
        let found = self.walk.grown - seen_freed;
        let (totals, unseen) = (&self.filesystems, &mut self.unseen);
        if !std::mem::replace(&mut self.has_baseline, true) && unseen.any {
            unseen.most_freed = (found - totals.lowest).max(0);
            // A dip in the total shows a deletion, even if other programs have filled it since.
            unseen.freed = (-totals.lowest - seen_freed).clamp(0, unseen.most_freed);
        }
        let unexplained = totals.net - found;
        unseen.freed = unseen.freed.max((-unexplained).min(unseen.most_freed));
        // Against the job, the total is believed only as far as the job's own writes agree.
        let mut added = unexplained.clamp(0, unseen.most_added);
        if added > 0 {
            added = added.min((written() as i64 - found).max(0));
        }
        if self.walk.job_is_paused {
            // No later change is unseen, so any further rise is another program's.
            unseen.most_added = added;
        }
        found + added - unseen.freed
    }

    /// How much of the last figure the filesystems' totals took off, unconfirmed by any walk.
    pub fn credit(&self) -> i64 {
        self.unseen.freed
    }

    /// Whether the job has made an entry that has no baseline.
    fn is_new(&self, entry: &Statx) -> bool {
        let Some(start) = &self.start else {
            return false;
        };
        let has_birth = StatxFlags::from_bits_retain(entry.stx_mask).contains(StatxFlags::BTIME);
        match has_birth
            .then(|| since_1970(entry.stx_btime))
            .filter(|born| !born.is_zero())
        {
            Some(born) if born < start.start => false,
            Some(born) if born >= start.end => true,
            _ if self.has_baseline => true,
            // Born within a tick of the start: it is the job's if the filesystem has grown to match.
            Some(_) => self.filesystems.risen as i64 >= size(entry) / 2,
            None => false,
        }
    }

    fn may_have_changed(&self, entry: &Statx) -> bool {
        self.start
            .as_ref()
            .is_some_and(|start| since_1970(entry.stx_ctime) >= start.start)
    }

    fn take_baseline(&mut self, entry: &Statx) {
        let (baseline, was_here) = (size(entry), !self.has_baseline);
        if was_here {
            self.baseline += baseline;
            if self.may_have_changed(entry) {
                self.unseen.any = true;
                self.unseen.most_added += if is_folder(entry) { 0 } else { baseline };
            }
        }
        self.old.insert(
            file_id(entry),
            OldEntry {
                baseline,
                was_here,
                walk: 0,
            },
        );
    }
}

impl Visitor for Ledger {
    /// An entry that is met twice, by hard links or in two roots, counts once.
    fn visit(&mut self, entry: &Statx) -> bool {
        let id = file_id(entry);
        if self.filesystems.is_left_out(id) {
            return false;
        }
        if !self.old.contains_key(&id) && !self.walk.new.contains(&id) && !self.is_new(entry) {
            self.take_baseline(entry);
        }
        let baseline = match self.old.get_mut(&id) {
            Some(old) if old.walk != self.walk.number => {
                old.walk = self.walk.number;
                self.walk.old_entries += 1;
                self.walk.baseline_met += if old.was_here { old.baseline } else { 0 };
                old.baseline
            }
            None if self.walk.new.insert(id) => 0,
            _ => return false,
        };
        self.walk.grown += size(entry) - baseline;
        true
    }

    fn enter(&mut self, folder: BorrowedFd<'_>, status: &Statx) -> bool {
        self.filesystems.add(file_id(status).0, folder)
    }

    /// An entry that the job deleted before the listing reached it is never met.
    fn listed(&mut self, folder: BorrowedFd<'_>) {
        if self.start.is_some() && !self.has_baseline && !self.unseen.any {
            let is_old = |folder: &Statx| self.old.contains_key(&file_id(folder));
            self.unseen.any = status(folder, c"")
                .is_ok_and(|folder| is_old(&folder) && self.may_have_changed(&folder));
        }
    }

    fn may_unlock(&mut self, folder: &Statx) -> bool {
        let by_job = self.may_have_changed(folder);
        self.walk.shut_out |= by_job;
        by_job && self.walk.job_is_paused
    }
}

/// As `du` counts it, but that even an empty file takes an inode.
fn size(entry: &Statx) -> i64 {
    (entry.stx_blocks.max(1) * BLOCK) as i64
}
