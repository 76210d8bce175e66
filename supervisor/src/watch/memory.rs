//! The memory of the whole job. Cheap bounds decide most samples; the exact count is for the rest.

use super::footprint::{Footprint, count_once};
use rustix::io::Result;
use std::time::Instant;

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

    /// The peak, with what fell between samples. The kernel's `largest` resident size is exact for
    /// one process, but it includes mapped files and survives exec; the page faults bound that.
    pub fn final_peak(&self, largest: u64, faulted: u64) -> u64 {
        let reach = self.reach.max(self.ceiling + faulted);
        self.peak
            .max(largest.saturating_sub(self.exempt).min(reach))
    }

    fn growth(&self, now: &[Footprint]) -> u64 {
        let grown = |one: &Footprint| {
            let place = self
                .last
                .binary_search_by_key(&one.process.pid.as_raw_pid(), |then| {
                    then.process.pid.as_raw_pid()
                });
            match place
                .ok()
                .map(|place| &self.last[place])
                .filter(|then| then.identity() == one.identity())
            {
                Some(then) => one.held().saturating_sub(then.held()),
                None if one.process.forked => 0,
                None => one.held(),
            }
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
    fn an_unsampled_job_is_judged_by_both_accounts() {
        let unsampled = Memory::default();
        assert_eq!(
            unsampled.final_peak(50 * MIB, 900 * MIB),
            50 * MIB,
            "it reused its memory"
        );
        assert_eq!(
            unsampled.final_peak(200 * MIB, 12 * MIB),
            12 * MIB,
            "it mapped a file"
        );
    }
}
