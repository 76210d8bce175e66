//! The memory of the whole job. Cheap bounds decide most samples; the exact count is for the rest.

use super::footprint::{Footprint, count_once};
use super::memory_files::MemoryFiles;
use super::peak::PeakEstimate;
use crate::sys::clock::own_cpu_time;
use crate::sys::process::Account;
use crate::track::procfs::{Process, find};
use rustix::io::Result;
use std::time::Instant;

/// Exact counts that only refine the peak are this many times their own CPU time apart: while the
/// peak rises, and once it has stopped.
const REST_WHILE_RISING: u32 = 3;
const REST: u32 = 20;

/// A doubt too small to be worth an exact count.
fn margin(bytes: u64) -> u64 {
    (bytes / 32).max(512 << 10)
}

/// All sizes are in bytes.
#[derive(Default)]
pub struct Memory {
    limit: Option<u64>,
    files: MemoryFiles,
    /// The most that a sample found the job to hold.
    pub peak: u64,
    between_samples: PeakEstimate,
    /// An upper bound on what it mapped at the last sample, apart from `files`.
    mapped_ceiling: u64,
    /// Whether it has grown since the last exact count.
    grown: bool,
    /// An exact count that only refines the peak waits until then.
    next_count: Option<Instant>,
    /// Whether such a count, or a scan of `files`, is waiting for its turn.
    count_waits: bool,
    scan_waits: bool,
    /// Whether a process that denies us its proportional sizes has left a count in doubt.
    pub in_doubt: bool,
    /// Sorted by pid.
    last: Vec<Footprint>,
}

/// How much an exact count is needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    None,
    /// It would refine the peak, and the last one is long enough ago.
    Peak,
    /// The job may be over its limit.
    Limit,
    /// The same, and it is growing fast.
    LimitAndGrowing,
}

impl Memory {
    pub fn new(limit: Option<u64>, files: MemoryFiles) -> Self {
        Self {
            limit,
            files,
            between_samples: PeakEstimate::new(limit),
            ..Self::default()
        }
    }

    /// The job held no more than this at the last sample.
    pub fn ceiling(&self) -> u64 {
        self.mapped_ceiling + self.files.bytes()
    }

    /// The first half of a sample: reads the cheap bounds. `faulted` is the size of the pages that the
    /// job has faulted on since the last sample.
    pub fn bound(&mut self, members: &[Process], faulted: u64) -> Result<Urgency> {
        let mut now = Footprint::of_all(members)?;
        now.sort_unstable_by_key(|footprint| footprint.process.pid.as_raw_pid());
        let (limit, files_before) = (self.limit.unwrap_or(u64::MAX), self.files.bytes());
        self.between_samples.close_interval(faulted);
        self.scan_waits = self
            .files
            .refresh(members, limit.saturating_sub(self.ceiling()))?;

        let (least, most) = bounds(&now);
        // Copying a shared page shows only as a fault, and a huge page mostly as size. A file that
        // was closed may still be mapped.
        let larger = self.growth(&now);
        let growth = faulted.max(larger) + files_before.saturating_sub(self.files.bytes());
        self.mapped_ceiling = (self.mapped_ceiling + growth).clamp(least, most);
        self.grown |= growth > 0 || self.files.bytes() > files_before;

        let could_be_over = |bytes| least <= limit && bytes > limit;
        let could_be_peak = self.ceiling() > least.max(self.peak) + margin(self.peak);
        self.count_waits =
            self.grown && (could_be_peak || could_be_over(most + self.files.bytes()));
        self.last = now;
        let rested = self.next_count.is_none_or(|next| Instant::now() >= next);
        Ok(match could_be_over(self.ceiling()) {
            true if larger.min(faulted) > limit / 16 => Urgency::LimitAndGrowing,
            true => Urgency::Limit,
            false if self.count_waits && rested => Urgency::Peak,
            false => Urgency::None,
        })
    }

    /// The second half. Returns what the job holds: at least that, unless `exact`.
    pub fn conclude(&mut self, members: &[Process], exact: bool) -> Result<u64> {
        let (least, _) = bounds(&self.last);
        let held = if exact {
            self.count(members, least)?
        } else {
            least
        };
        self.peak = self.peak.max(held);
        self.between_samples
            .open_interval(&self.last, self.ceiling());
        Ok(held)
    }

    /// Whether sampling must go on even if the job sleeps.
    pub fn has_work_waiting(&self) -> bool {
        self.count_waits || self.scan_waits
    }

    /// The peak of a job that is gone, with what fell between samples and what it left behind.
    pub fn final_peak(&mut self, account: &Account, faulted: u64) -> u64 {
        self.between_samples.close_interval(faulted);
        self.peak
            .max(self.between_samples.peak(account))
            .max(self.files.left_behind())
    }

    fn count(&mut self, members: &[Process], least: u64) -> Result<u64> {
        let (start, now) = (own_cpu_time(), &self.last);
        // Only what the files held both before and after was there together with the mapped pages.
        let scan = |files: &mut MemoryFiles| match files.bytes() {
            0 => Ok(0),
            _ => files.scan(members),
        };
        let files_before = scan(&mut self.files)?;
        let mapped = count_once(now, &self.files)?;
        let files = files_before.min(scan(&mut self.files)?);

        // Where proportional sizes are denied, page faults still bound what forks have made their
        // own. gVisor counts no faults.
        let (certain, mut most) = (
            mapped.certain.max(least),
            mapped.certain + mapped.unreadable,
        );
        if now.iter().any(|one| one.process.faults > 0) {
            most = most.min(self.mapped_ceiling);
            self.in_doubt |= most > certain + 4 * margin(certain);
        }
        (self.mapped_ceiling, self.grown, self.count_waits) = (most.max(certain), false, false);

        let bytes = self.mapped_ceiling + files;
        let rising = bytes > self.peak + margin(self.peak);
        let rest = if rising { REST_WHILE_RISING } else { REST };
        self.next_count = Some(Instant::now() + own_cpu_time().saturating_sub(start) * rest);
        Ok(bytes)
    }

    /// How much larger the processes are than at the last sample. `now` is sorted by pid.
    fn growth(&self, now: &[Footprint]) -> u64 {
        let inherited = |child: &Footprint| {
            let pid = |one: &Footprint| one.process.pid.as_raw_pid();
            let parent = now.binary_search_by_key(&child.process.parent?.as_raw_pid(), pid);
            Some(now[parent.ok()?].held())
        };
        let grown = |one: &Footprint| {
            let before = match find(&self.last, |then| &then.process, &one.process) {
                Some(then) => then.held(),
                None if one.process.forked => inherited(one).unwrap_or(one.held()),
                None => 0,
            };
            one.held().saturating_sub(before)
        };
        // A fork copies page tables without a fault.
        let tables = |all: &[Footprint]| all.iter().map(|one| one.page_tables).sum::<u64>();
        now.iter().map(grown).sum::<u64>() + tables(now).saturating_sub(tables(&self.last))
    }
}

/// The least and the most that these can map. Processes that have exec'd share no anonymous page.
fn bounds(footprints: &[Footprint]) -> (u64, u64) {
    let separate = footprints
        .iter()
        .filter(|one| !one.process.forked)
        .map(|one| one.anonymous)
        .sum();
    let anonymous = footprints
        .iter()
        .map(|one| one.anonymous)
        .fold(separate, u64::max);
    let page_tables: u64 = footprints.iter().map(|one| one.page_tables).sum();
    (
        anonymous + page_tables,
        footprints.iter().map(Footprint::held).sum(),
    )
}
