//! Keeps a job with many busy processes from outrunning the memory limit.
//!
//! Each of them gets as much CPU time as the keeper, so one sample beside them can last long enough
//! for them to take a gigabyte. While the host's memory rises fast, the keeper therefore only
//! *looks* at the host's total, which is one small read. When that could mean a breach, it stops the
//! job and counts. The total includes other programs, so it never decides the verdict.

use crate::track::procfs::{kilobyte_lines, read_global};
use rustix::io::Result;
use std::time::{Duration, Instant};

/// Memory rises fast if it would reach the limit this soon. No sample is put off for longer.
pub const LOOKAHEAD: Duration = Duration::from_secs(1);

/// Stops that find the job within its limit may cost it this long, and one part in so many of its time.
const FALSE_ALARMS: (Duration, u32) = (Duration::from_millis(500), 20);

/// All sizes are in bytes.
#[derive(Default)]
pub struct HostMemory {
    /// When the last look was, and the host's total then.
    last_look: Option<(Instant, u64)>,
    /// How much that rises in one [`LOOKAHEAD`], to judge by the last few looks.
    rate: u64,
    /// Upper bounds on the job's memory: its size at the last sample, and at the last exact count,
    /// each with every rise of the host's total since.
    since_sample: u64,
    since_count: u64,
    /// The host's number of threads at the last sample.
    threads: u16,
    /// The CPU time of the counts that found the stopped job within its limit.
    wasted: Duration,
}

impl HostMemory {
    /// Looks at the host's total. The first look is to be made as the job starts.
    pub fn look(&mut self) -> Result<()> {
        let text = read_global("meminfo")?.unwrap_or_default();
        let total = kilobyte_lines(&text, &["AnonPages", "Shmem", "PageTables"]).unwrap_or(0);
        let now = Instant::now();
        let Some((then, earlier)) = self.last_look.replace((now, total)) else {
            self.note_sample(0, true);
            return Ok(());
        };
        let rise = total.saturating_sub(earlier);
        let rate = rise as f64 * LOOKAHEAD.div_duration_f64(now - then);
        self.rate = (self.rate / 2).max(rate as u64);
        self.since_sample += rise;
        self.since_count += rise;
        Ok(())
    }

    /// The most that the job is likely to hold now.
    pub fn estimate(&self) -> u64 {
        self.since_sample.min(self.since_count)
    }

    pub fn is_heading_for(&self, limit: u64) -> bool {
        self.estimate().saturating_add(self.rate) > limit
    }

    /// How many more threads the host has than at the last sample.
    pub fn new_threads(&self) -> u64 {
        let change = rustix::system::sysinfo().procs.wrapping_sub(self.threads) as i16;
        change.max(0) as u64
    }

    /// Whether a job that has run for `elapsed` may be stopped again.
    pub fn allows_stop(&self, elapsed: Duration) -> bool {
        self.wasted < FALSE_ALARMS.0 + elapsed / FALSE_ALARMS.1
    }

    /// A sample found that the job holds no more than `ceiling`.
    pub fn note_sample(&mut self, ceiling: u64, exact: bool) {
        self.threads = rustix::system::sysinfo().procs;
        self.since_sample = ceiling;
        self.since_count = if exact {
            ceiling
        } else {
            self.since_count.min(ceiling)
        };
    }

    /// The job was stopped, and found within its limit at this cost in CPU time.
    pub fn note_false_alarm(&mut self, cost: Duration) {
        self.wasted += cost;
    }
}
