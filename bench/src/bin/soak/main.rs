//! The soak: many seeded jobs at once, each checked for all that Curfew promises.

mod bytes;
mod case;
mod features;
mod guest;
mod host;
mod outcome;
mod run;
mod work;
mod worker;

use case::Case;
use curfew_bench::kept::Kept;
use curfew_bench::load::Load;
use host::HOST;
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use worker::Worker;

const USAGE: &str = "usage: scripts/soak [[--guests] JOBS [SEED [ONLY]]]";

/// How many jobs make a part, whose result is kept.
const PART: u64 = 10_000;

/// How often each thing came up, in jobs that passed.
#[derive(Default)]
struct Tally {
    endings: BTreeMap<String, u64>,
    features: BTreeMap<String, u64>,
}

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args().skip(1).collect();
    if words == [worker::FLAG] {
        worker::serve();
        return ExitCode::SUCCESS;
    }
    let in_guests = words.first().is_some_and(|word| word == "--guests");
    words.drain(..usize::from(in_guests));
    let numbers: Result<Vec<u64>, _> = words.iter().map(|word| word.parse()).collect();
    let (jobs, seed, only) = match numbers.as_deref() {
        Ok([]) if !in_guests => (10_000, 1, None),
        Ok(&[jobs @ (1..)]) => (jobs, 1, None),
        Ok(&[jobs @ (1..), seed]) => (jobs, seed, None),
        Ok(&[jobs @ (1..), seed, only]) => (jobs, seed, Some(only)),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };

    if in_guests {
        return ExitCode::from(u8::from(!guest::soak_each(&words)));
    }

    let Tally { endings, features } = if jobs > PART && only.is_none() {
        soak_in_parts(jobs, seed)
    } else {
        soak(0..jobs, seed, only)
    };
    for (feature, count) in &features {
        println!("{count:6} with {feature}");
    }
    for (ending, count) in &endings {
        println!("{count:6} {ending}");
    }
    let passed: u64 = endings.values().sum();
    println!("{passed} passed, {} failed", jobs - passed);
    ExitCode::from(u8::from(passed < jobs))
}

fn soak_in_parts(jobs: u64, seed: u64) -> Tally {
    let (kept, mut total) = (Kept::open(), Tally::default());
    for first in (0..jobs).step_by(PART as usize) {
        let text = kept.part(&first.to_string(), || {
            let tally = soak(first..jobs.min(first + PART), seed, None);
            serde_json::to_string(&[tally.endings, tally.features]).unwrap()
        });
        let counts: [BTreeMap<String, u64>; 2] = serde_json::from_str(&text).unwrap();
        for (sums, counts) in [&mut total.endings, &mut total.features]
            .into_iter()
            .zip(counts)
        {
            counts
                .into_iter()
                .for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
        println!("{} of {jobs} have run", jobs.min(first + PART));
    }
    kept.finish();
    total
}

/// Prints each failure as it comes, and counts the other jobs.
fn soak(indices: Range<u64>, seed: u64, only: Option<u64>) -> Tally {
    let jobs = indices.end - indices.start;
    let (next, tally) = (AtomicU64::new(0), Mutex::new(Tally::default()));
    let load = OnceLock::new();
    let take = || {
        let turn = next.fetch_add(1, Ordering::Relaxed);
        // The last quarter runs beside threads that keep every core busy.
        if turn > jobs - jobs / 4 {
            load.get_or_init(Load::start);
        }
        (turn < jobs).then_some(only.unwrap_or(indices.start + turn))
    };
    let drive = || {
        let mut worker = Worker::start();
        for index in std::iter::from_fn(take) {
            match worker.run(seed, index) {
                Ok((ending, features)) => {
                    let mut tally = tally.lock().unwrap();
                    *tally.endings.entry(ending).or_default() += 1;
                    for feature in features {
                        *tally.features.entry(feature).or_default() += 1;
                    }
                }
                Err(why) => {
                    let (case, again) = (
                        Case::new(seed, index),
                        if HOST.is_guest { "--guests 20" } else { "200" },
                    );
                    println!(
                        "FAILED {why}\n  {case}\n  replay: scripts/soak {again} {seed} {index}"
                    );
                    worker = Worker::start();
                }
            }
        }
    };
    let at_once = if HOST.is_guest { 6 } else { 50 };
    std::thread::scope(|scope| (0..jobs.min(at_once)).for_each(|_| _ = scope.spawn(drive)));
    tally.into_inner().unwrap()
}
