//! The memory of the whole job. Cheap bounds decide most samples; the exact count is for the rest.

use super::footprint::{Footprint, count_once};
use crate::procfs::find;
use rustix::io::Result;
use std::time::Instant;

/// About what a program's libraries and start-up add to its size and its faults.
const UNEXPLAINED: u64 = 6 << 20;

/// A doubt too small to be worth an exact count.
fn margin(bytes: u64) -> u64 {
    (bytes / 32).max(512 << 10)
}

#[derive(Default)]
pub struct Memory {
    /// The most that the job was found to hold.
    peak: u64,
    /// It held no more than this at the last sample.
    pub ceiling: u64,
    /// It held no more than this at any time, to judge by its page faults.
    reach: u64,
    /// The most that one process had resident and that does not count, such as mapped files.
    exempt: u64,
    /// Whether it has grown since it was last known for sure.
    grown: bool,
    /// An exact count that only refines the peak waits until then.
    next_count: Option<Instant>,
    /// Such a count is waiting.
    pub postponed: bool,
    /// Sorted by pid.
    last: Vec<Footprint>,
}

impl Memory {
    /// Returns what the job holds at least. `faulted` is the size of the pages that it has faulted
    /// on since the last sample.
    pub fn update(
        &mut self,
        mut now: Vec<Footprint>,
        faulted: u64,
        limit: Option<u64>,
    ) -> Result<u64> {
        let (mut known, sum) = bounds(&now);
        // Copying a shared page shows only as a fault, and a huge page mostly as size.
        let growth = faulted.max(self.growth(&now));
        self.reach = self.reach.max(self.ceiling + faulted);
        self.ceiling = (self.ceiling + growth).clamp(known, sum);
        self.grown |= growth > 0;

        let over = |bytes| limit.is_some_and(|limit| known <= limit && bytes > limit);
        let may_be_peak = self.ceiling > known.max(self.peak) + margin(self.peak);
        let start = Instant::now();
        self.postponed = self.grown && (may_be_peak || over(sum));
        if over(self.ceiling) || self.postponed && self.next_count.is_none_or(|next| start >= next)
        {
            known = known.max(count_once(&now)?);
            let rest = if known > self.peak + margin(self.peak) {
                3
            } else {
                20
            };
            self.next_count = Some(Instant::now() + start.elapsed() * rest);
            (self.ceiling, self.grown, self.postponed) = (known, false, false);
        }

        let exempt = |one: &Footprint| one.files + one.held().saturating_sub(self.ceiling);
        self.exempt = now.iter().map(exempt).fold(self.exempt, u64::max);
        self.peak = self.peak.max(known);
        now.sort_unstable_by_key(|footprint| footprint.process.pid.as_raw_pid());
        self.last = now;
        Ok(known)
    }

    /// The peak, with what fell between samples. `faulted` is since the last sample, and
    /// `ever_faulted` since the start.
    ///
    /// The kernel's `largest` resident size is exact for one process, but it includes mapped files
    /// and survives exec. Those cost few page faults, so it is believed as far as faults explain it.
    pub fn final_peak(
        &self,
        largest: u64,
        faulted: u64,
        ever_faulted: u64,
        limit: Option<u64>,
    ) -> u64 {
        let reach = self.reach.max(self.ceiling + faulted);
        let resident = largest.saturating_sub(self.exempt);
        let explained = resident <= reach + UNEXPLAINED;
        let estimate = if explained || self.peak == 0 {
            resident.min(reach)
        } else {
            0
        };
        // The faults of a job that reuses its memory could explain anything, so they convict nobody.
        let proven = explained && ever_faulted <= estimate + UNEXPLAINED;
        self.peak
            .max(estimate.min(limit.filter(|_| !proven).unwrap_or(u64::MAX)))
    }

    fn growth(&self, now: &[Footprint]) -> u64 {
        let grown = |one: &Footprint| match find(&self.last, |then| &then.process, &one.process) {
            Some(then) => one.held().saturating_sub(then.held()),
            None if one.process.forked => 0,
            None => one.held(),
        };
        now.iter().map(grown).sum()
    }
}

/// The least and the most that these can hold. Processes that have exec'd share no anonymous page.
fn bounds(footprints: &[Footprint]) -> (u64, u64) {
    let separate = footprints
        .iter()
        .filter(|one| !one.process.forked)
        .map(|one| one.anonymous)
        .sum();
    let least = footprints
        .iter()
        .map(|one| one.anonymous)
        .fold(separate, u64::max);
    (least, footprints.iter().map(Footprint::held).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn only_faults_that_explain_the_peak_convict() {
        let peak = |largest, faulted, limit: u64| {
            let sampled = Memory {
                peak: 9 * MIB,
                ceiling: 9 * MIB,
                ..Memory::default()
            };
            sampled.final_peak(
                largest * MIB,
                faulted * MIB,
                (faulted + 9) * MIB,
                Some(limit * MIB),
            ) / MIB
        };
        assert_eq!(peak(50, 40, 32), 49, "it allocated");
        assert_eq!(peak(200, 12, 32), 9, "it mapped a file");
        assert_eq!(
            peak(50, 900, 32),
            32,
            "it reused its memory, and may have mapped a file"
        );
        assert_eq!(peak(50, 900, 99), 50);
    }
}
