//! The soak: many seeded jobs at once, each checked for all that Curfew promises.

mod bytes;
mod case;
mod outcome;
mod run;
mod work;
mod worker;

use case::Case;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use worker::Worker;

const AT_ONCE: u64 = 50;

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if words == [worker::FLAG] {
        worker::serve();
        return ExitCode::SUCCESS;
    }
    let numbers: Result<Vec<u64>, _> = words.iter().map(|word| word.parse()).collect();
    let (jobs, seed, only) = match numbers.as_deref() {
        Ok([]) => (10_000, 1, None),
        Ok(&[jobs @ (1..)]) => (jobs, 1, None),
        Ok(&[jobs @ (1..), seed]) => (jobs, seed, None),
        Ok(&[jobs @ (1..), seed, only]) => (jobs, seed, Some(only)),
        _ => {
            eprintln!("usage: scripts/soak [JOBS [SEED [ONLY]]]");
            return ExitCode::from(2);
        }
    };

    let endings = soak(jobs, seed, only);
    for (ending, count) in &endings {
        println!("{count:6} {ending}");
    }
    let passed: u64 = endings.values().sum();
    println!("{passed} passed, {} failed", jobs - passed);
    ExitCode::from(u8::from(passed < jobs))
}

/// Prints each failure as it comes, and counts the ways in which the other jobs ended.
fn soak(jobs: u64, seed: u64, only: Option<u64>) -> BTreeMap<String, u64> {
    // Once, or every worker would compile the fixtures.
    curfew_tests::staged("");
    let (next, endings) = (AtomicU64::new(0), Mutex::new(BTreeMap::new()));
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&turn| turn < jobs);
    let drive = || {
        let mut worker = Worker::start();
        for index in std::iter::from_fn(take).map(|turn| only.unwrap_or(turn)) {
            match worker.run(seed, index) {
                Ok(ending) => *endings.lock().unwrap().entry(ending).or_default() += 1,
                Err(why) => {
                    let case = Case::new(seed, index);
                    println!("FAILED {why}\n  {case}\n  replay: scripts/soak 200 {seed} {index}");
                    worker = Worker::start();
                }
            }
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE.min(jobs)).for_each(|_| _ = scope.spawn(drive)));
    endings.into_inner().unwrap()
}
