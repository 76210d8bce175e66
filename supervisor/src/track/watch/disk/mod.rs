//! Holds `--disk`: the space that the job adds to its folders.
//!
//! The filesystems' own totals say when to look. A walk, made in short slices between the event
//! loop's other work, finds the figure. If that is over the limit, the job is paused and walked
//! again, since a walk beside a running job can meet files that never existed at the same time.

mod filesystems;
mod ledger;
mod reservations;

pub use reservations::Reservations;

use super::memory_files::held_by_job;
use super::walk::{self, Visitor, Walk};
use crate::error::{Context, Error, Quoted, invalid};
use crate::log::BestEffort;
use crate::sys::process::reaped_account;
use crate::track::Setup;
use crate::track::job::Job;
use crate::track::procfs::{Entry, Process, keyed_number};
use ledger::Ledger;
use rustix::fd::AsFd;
use rustix::fs::{Mode, OFlags};
use rustix::io::Result;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const PARTIAL_WALK: &str =
    "the job's folders were too large to walk in full after its end, so disk_bytes may be too low";
const ESTIMATED_DELETIONS: &str = "the job is within --disk only by what it deleted before its large workspace was measured, which was estimated from the filesystem's free space";

/// How many steps of the first walk are taken before the job starts. That covers a small workspace.
/// Where a filesystem's total can't stand in for the rest, all of them are.
const STEPS_BEFORE_START: usize = 256;

/// The longest that a walk keeps the event loop waiting.
const SLICE: Duration = Duration::from_millis(1);

/// Unless the limit is at stake, the first walk rests this long after each slice.
const REST_AFTER_SLICE: Duration = Duration::from_millis(9);

/// Later walks are this many times their own length apart, and no closer than the second.
const ROUTINE: (u32, Duration) = (100, Duration::from_millis(250));

/// After a pause that found the job within its limit, it runs this many times as long unpaused.
const REST_AFTER_PAUSE: u32 = 5;

/// What a job is taken to be able to write, in bytes per microsecond.
const WRITE_RATE: u64 = 4096;

/// The shortest and the longest time between two looks at the filesystems.
const LOOK_INTERVAL: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(100)];

/// Where it is only for the figure, the last walk meets this many old entries, and one more for each
/// KiB that was written and each 100 µs that the job ran.
const LAST_WALK_ENTRIES: u64 = 512;

/// Larger than any filesystem, and small enough for sums that don't overflow.
const MOST_REQUESTED: u64 = 1 << 61;

/// The longest that the last walk delays the result.
const LAST_WALK_TIMEOUT: Duration = Duration::from_secs(10);

/// All sizes are in bytes.
pub struct Disk {
    limit: u64,
    places: Vec<PathBuf>,
    user: Option<(u32, u32)>,
    reservations: Reservations,
    /// The least that a `fallocate` would add which waits for the current walk.
    requested: Option<u64>,
    ledger: Ledger,
    walk: Option<Walk>,
    /// Whether the walk runs without rests, because the limit is at stake.
    urgent: bool,
    walk_began: Instant,
    walk_cost: Duration,
    /// What the last whole walk found, and the part of that which no entry showed.
    added: i64,
    adjustment: i64,
    /// The filesystems' `risen` when that walk began, and when the current one did.
    risen_at_added: u64,
    risen_at_walk: u64,
    /// The most that a paused job was found to have added, if that was over the limit.
    proven: Option<u64>,
    next: Instant,
    next_walk: Instant,
    next_pause: Instant,
}

/// What a job that is gone has added.
pub struct Total {
    pub bytes: u64,
    /// Why that may be too low.
    pub caveat: Option<&'static str>,
}

impl Disk {
    /// To be called just before the job starts.
    pub fn new(limit: u64, setup: &Setup) -> std::result::Result<Self, Error> {
        if setup.job_folders.is_empty() {
            return Err(invalid!(
                "--disk needs a folder to measure, and the working directory is /: name one with --root or --cwd"
            ));
        }
        let resolve = |place: &PathBuf| place.canonicalize().unwrap_or_else(|_| place.clone());
        let now = Instant::now();
        let mut disk = Self {
            limit,
            places: setup.job_folders.iter().map(resolve).collect(),
            user: setup.user,
            reservations: setup.reservations.clone(),
            requested: None,
            walk_began: now,
            ledger: Ledger::default(),
            walk: None,
            urgent: false,
            walk_cost: Duration::ZERO,
            added: 0,
            adjustment: 0,
            risen_at_added: 0,
            risen_at_walk: 0,
            proven: None,
            next: now,
            next_walk: now + ROUTINE.1,
            next_pause: now,
        };
        disk.reservations.start(&disk.places, limit);
        disk.ledger.filesystems.leave_out(&setup.callers_files);
        for place in &disk.places {
            let open = |path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
            if let Some(nearest) = place.ancestors().find_map(|path| open(path).ok()) {
                let status = walk::status(&nearest, c"")
                    .cannot(format_args!("measure {} for --disk", Quoted(place)))?;
                disk.ledger.enter(nearest.as_fd(), &status);
            }
        }
        disk.begin_walk(&[], false)
            .cannot("measure the folders for --disk")?;
        let mut steps = 0..STEPS_BEFORE_START;
        if disk.walk_while(|ledger| steps.next().is_some() || ledger.filesystems.some_total_lags) {
            disk.end_walk(&[]);
        }
        disk.ledger.note_job_start();
        disk.next = Instant::now() + disk.look_interval().min(REST_AFTER_SLICE);
        Ok(disk)
    }

    /// When [`Self::check`] is due. It never is while a job that has not run since `asleep_since`
    /// was walked after that, and found within its limit.
    pub fn next(&self, asleep_since: Option<Instant>) -> Option<Instant> {
        if self.new_request().is_some() {
            return Some(self.walk_began);
        }
        let is_settled = self.walk.is_none()
            && self.added <= self.threshold()
            && asleep_since.is_some_and(|since| self.walk_began >= since);
        if is_settled { None } else { Some(self.next) }
    }

    /// The size of a `fallocate` for which a walk is still to begin.
    fn new_request(&self) -> Option<u64> {
        if self.requested.is_some() || self.holds_job() {
            return None;
        }
        self.reservations.waiting()
    }

    /// Whether it has paused the job, and is still counting.
    pub fn holds_job(&self) -> bool {
        self.walk.is_some() && self.ledger.walk.job_is_paused
    }

    /// Does one slice of work. If that proves the job to be over the limit, it returns what the job
    /// has added, and leaves it paused.
    pub fn check(&mut self, job: &mut Job, most_processes: u64) -> Result<Option<u64>> {
        let now = Instant::now();
        self.ledger.filesystems.look();
        self.ledger.walk.job_is_paused &= job.is_paused();
        let request = self.new_request();
        self.requested = self.requested.or(request);
        let at_stake = self.is_at_stake() || request.is_some();
        // A leisurely walk may be past the place where the job writes, so it starts again.
        let restarts = at_stake && !self.urgent || request.is_some();
        if restarts || self.walk.is_none() && now >= self.next_walk {
            self.begin_walk(&job.members(most_processes)?, false)?;
            self.urgent = at_stake;
        }

        let (threshold, job_is_paused) = (self.threshold(), self.holds_job());
        let ended = self.walk.is_some() && self.walk_while(|_| now.elapsed() < SLICE);
        let mut suspected = if ended {
            self.end_walk(&job.members(most_processes)?);
            self.added
        } else {
            self.walk.as_ref().map_or(self.added, |_| {
                self.ledger.walk.grown + self.adjustment.min(0)
            })
        };
        if self.ledger.walk.shut_out && !self.ledger.walk.job_is_paused {
            suspected = suspected.max(self.ledger.filesystems.net);
        }

        let mut breach = None;
        if job_is_paused && ended && self.added > threshold {
            let requested = self.requested.take().unwrap_or(0).min(MOST_REQUESTED);
            self.proven = Some((self.added + requested as i64) as u64);
            self.reservations.refuse_all();
            breach = self.proven;
        } else if job_is_paused && ended {
            job.resume();
            self.next_pause = Instant::now() + self.walk_cost * REST_AFTER_PAUSE;
        } else if !job_is_paused && suspected > threshold && now >= self.next_pause {
            job.pause(most_processes)?;
            self.begin_walk(&job.members(most_processes)?, true)?;
            self.urgent = true;
        }
        if ended && self.added <= threshold && self.requested.take().is_some() {
            self.reservations
                .grant((self.threshold() - self.added) as u64);
        }
        self.reservations.lower_room(self.headroom());
        self.next = Instant::now()
            + match self.walk {
                Some(_) if self.urgent => Duration::ZERO,
                Some(_) => self.look_interval().min(REST_AFTER_SLICE),
                None => self.look_interval(),
            };
        Ok(breach)
    }

    /// For a job that is gone after `wall`, before its scratch folder is removed.
    pub fn settle(&mut self, wall: Duration) -> Total {
        self.ledger.filesystems.look();
        let (risen, written) = (self.ledger.filesystems.risen, reaped_account().written);
        self.requested = None;
        let left_no_trace =
            self.ledger.filesystems.never_moved() && written == 0 && self.ledger.walk.grown <= 0;
        if left_no_trace && !self.ledger.has_baseline() {
            // The workspace is large, and a walk of a part of it would tell no more.
            return Total {
                bytes: 0,
                caveat: None,
            };
        }
        let unmeasured = !self.ledger.has_baseline() && written > self.limit;
        let at_stake = self.is_at_stake() || self.added > self.threshold() || unmeasured;
        let effort = LAST_WALK_ENTRIES + risen.max(written) / 1024 + wall.as_micros() as u64 / 100;
        let deadline = Instant::now() + LAST_WALK_TIMEOUT;
        self.begin_walk(&[], true).or_log("begin the last walk");
        let (limit, must_finish) = (self.limit as i64, self.proven.is_none());
        let ended = self.walk_while(|ledger| {
            let needed = must_finish && (at_stake || ledger.walk.grown > limit);
            (needed || ledger.walk.old_entries < effort) && Instant::now() < deadline
        });
        let found = if ended {
            self.end_walk(&[]);
            self.added
        } else {
            self.walk = None;
            self.added.max(self.ledger.walk.grown).min(limit)
        };
        let caveat = if !ended && risen.max(written) > 0 {
            Some(PARTIAL_WALK)
        } else if found <= limit && found + self.ledger.credit() > limit {
            Some(ESTIMATED_DELETIONS)
        } else {
            None
        };
        let bytes = self.proven.unwrap_or(0).max(found.max(0) as u64);
        Total { bytes, caveat }
    }

    /// The limit, or once that is broken, the size at which the job loses its grace. A
    /// `fallocate` that is waiting takes its share off.
    fn threshold(&self) -> i64 {
        let beyond = |proven| proven + super::runaway_margin(self.limit);
        let bytes = self
            .proven
            .map_or(self.limit, beyond)
            .min(MOST_REQUESTED - 1);
        bytes as i64 - self.requested.unwrap_or(0).min(MOST_REQUESTED) as i64
    }

    /// What the filesystems may still take before the job could be over. The floor keeps a job that
    /// lives just under its limit from being walked nonstop.
    fn headroom(&self) -> u64 {
        let left = (self.threshold().saturating_sub(self.added).max(0) as u64).max(self.limit / 32);
        (left + 1).saturating_sub(self.ledger.filesystems.risen - self.risen_at_added)
    }

    fn is_at_stake(&self) -> bool {
        self.headroom() == 0
    }

    pub fn look_interval(&self) -> Duration {
        Duration::from_micros(self.headroom() / WRITE_RATE)
            .clamp(LOOK_INTERVAL[0], LOOK_INTERVAL[1])
    }

    fn begin_walk(&mut self, members: &[Process], job_is_paused: bool) -> Result<()> {
        self.walk = Some(Walk::new(&self.places, self.user));
        self.walk_began = Instant::now();
        (self.walk_cost, self.risen_at_walk) = (Duration::ZERO, self.ledger.filesystems.risen);
        self.ledger.begin_walk(job_is_paused);
        for file in held_by_job(members)? {
            let is_inside = |path: PathBuf| self.places.iter().any(|place| path.starts_with(place));
            if !file.is_memfd() && file.former_path.is_none_or(is_inside) {
                self.ledger.visit(&file.status);
            }
        }
        Ok(())
    }

    /// Returns whether the walk reached its end.
    fn walk_while(&mut self, go_on: impl FnMut(&Ledger) -> bool) -> bool {
        let start = Instant::now();
        let ended = self
            .walk
            .as_mut()
            .is_none_or(|walk| walk.run_while(&mut self.ledger, go_on));
        self.walk_cost += start.elapsed();
        ended
    }

    fn end_walk(&mut self, members: &[Process]) {
        self.ledger.filesystems.look();
        self.added = self.ledger.end_walk(|| bytes_written(members));
        self.adjustment = self.added - self.ledger.walk.grown;
        (self.walk, self.urgent, self.risen_at_added) = (None, false, self.risen_at_walk);
        self.next_walk = Instant::now() + (self.walk_cost * ROUTINE.0).max(ROUTINE.1);
    }
}

/// The kernel's count of what the job has written to any disk, overwrites included.
fn bytes_written(members: &[Process]) -> u64 {
    let of_one = |process: &Process| {
        keyed_number(
            &Entry::open(process.pid).ok()??.read("io").ok()??,
            "write_bytes:",
        )
    };
    reaped_account().written + members.iter().filter_map(of_one).sum::<u64>()
}
