//! How long the job may go unwatched: briefly near a limit, and long far from all.

use std::time::Duration;

/// What one core can fault in, in bytes per microsecond.
const FILL_RATE: u64 = 4096;

const SHORTEST: Duration = Duration::from_millis(1);
pub const BUSY: Duration = Duration::from_millis(20);
/// A job that ends before this is never sampled, unless a budget is tiny.
pub const FIRST_SAMPLE: Duration = Duration::from_millis(10);
/// The longest between two samples of a job that runs.
const SLOWEST: Duration = Duration::from_millis(100);
/// The shortest and the longest between two readings of a sleeping job's CPU clocks. A wake-up costs
/// some 50 µs.
const QUIET: [Duration; 2] = [Duration::from_millis(55), Duration::from_millis(250)];

/// How long after a sample that took `cost` the next one may wait, if no budget can be at stake. It
/// keeps the watch of a large job near 1 % of a core. A young job's peaks would suffer by it.
pub fn rest_after(cost: Duration, age: Duration) -> Duration {
    (cost * 100).min(age / 2).min(SLOWEST)
}

/// What is left of the budgets.
#[derive(Clone, Copy)]
pub struct Headroom {
    /// In nanoseconds.
    pub cpu: Option<u64>,
    pub memory: Option<u64>,
    /// How many cores the job may soon be using.
    pub cores: u64,
}

impl Headroom {
    /// The soonest that the job could use it up.
    pub fn lasts(self) -> Duration {
        let cpu = self.cpu.map(|nanoseconds| nanoseconds / 1000);
        let micros = cpu
            .into_iter()
            .chain(self.memory.map(|bytes| bytes / FILL_RATE))
            .min();
        micros.map_or(Duration::MAX, |micros| {
            Duration::from_micros(micros / self.cores)
        })
    }

    /// For a job that is running. `cost` is what the last sample took.
    pub fn while_busy(self, cost: Duration) -> Duration {
        const REST: u32 = 20;
        let relaxed = (cost * REST).clamp(BUSY, SLOWEST);
        self.lasts().clamp(SHORTEST, relaxed)
    }

    /// For a job that sleeps. An alarm on each process's CPU clock wakes us sooner. But the kernel
    /// checks those only at a tick, so a process can fork unnoticed, and the child has no alarm.
    /// `other` is the soonest that another limit could be broken.
    pub fn while_quiet(self, other: Option<Duration>) -> Duration {
        self.lasts()
            .min(other.unwrap_or(Duration::MAX))
            .clamp(QUIET[0], QUIET[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_budget_sets_the_pace() {
        let pace = |cpu_millis: u64, mebibytes: u64| {
            let headroom = Headroom {
                cpu: Some(cpu_millis * 1_000_000),
                memory: Some(mebibytes << 20),
                cores: 2,
            };
            headroom.while_busy(Duration::ZERO).as_millis()
        };
        assert_eq!(
            [pace(9000, 1024), pace(10, 1024), pace(9000, 32), pace(0, 0)],
            [20, 5, 4, 1]
        );
    }
}
