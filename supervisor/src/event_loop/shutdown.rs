//! Decides why a job ends, and which signal is due when. It touches no process.

use crate::lifeline::Cancel;
use crate::limit::{Breach, Limit};
use crate::outcome::Cause;
use rustix::process::Signal;
use std::time::{Duration, Instant};

/// A signal for every process of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndSignal {
    pub signal: Signal,
    /// Those in the job's group at the cancel have had it already.
    pub spare_group: bool,
}

#[derive(Default)]
pub struct Shutdown {
    grace: Duration,
    cancel_grace: Option<Duration>,
    /// When the wall clock and the grace have both run out.
    pub last_moment: Option<Instant>,
    /// The first reason to end the job. Later ones do not replace it.
    pub cause: Option<Cause>,
    /// The last cancel, even if something else came first.
    pub cancel: Option<Cancel>,
    /// Whether every process has been asked to end. The clocks have stopped then.
    pub begun: bool,
    cancel_ends: Option<Instant>,
    term_at: Option<Instant>,
    kill_at: Option<Instant>,
}

impl Shutdown {
    pub fn new(
        wall_deadline: Option<Instant>,
        grace: Duration,
        cancel_grace: Option<Duration>,
    ) -> Self {
        let last_moment = wall_deadline.map(|deadline| deadline + grace);
        Self {
            grace,
            cancel_grace,
            last_moment,
            ..Self::default()
        }
    }

    pub fn next_step(&self) -> Option<Instant> {
        self.term_at.into_iter().chain(self.kill_at).min()
    }

    pub fn term_is_due(&mut self, now: Instant) -> bool {
        self.term_at.take_if(|term_at| now >= *term_at).is_some()
    }

    pub fn kill_is_due(&self, now: Instant) -> bool {
        self.kill_at.is_some_and(|kill_at| now >= kill_at)
    }

    pub fn cancel_grace_ran_out(&self, now: Instant) -> bool {
        self.kill_is_due(now) && self.kill_at == self.cancel_ends
    }

    pub fn on_limit(&mut self, breach: Breach, now: Instant) -> Option<EndSignal> {
        self.cause.get_or_insert(Cause::Limit(breach));
        self.kill_by(now + self.grace);
        let over_cpu = breach.limit == Limit::Cpu;
        let request = self.begin(if over_cpu { Signal::XCPU } else { Signal::TERM }, false)?;
        // Sent together, SIGTERM would overtake SIGXCPU.
        self.term_at = over_cpu.then(|| now + self.grace / 2);
        Some(request)
    }

    /// The command has exited, and left processes behind.
    pub fn on_leftovers(&mut self, now: Instant, group_had_term: bool) -> Option<EndSignal> {
        // After a cancel they share its grace, and need no second SIGTERM.
        if self.cancel.is_none() {
            self.kill_at.get_or_insert(now + self.grace);
        }
        self.begin(Signal::TERM, group_had_term)
    }

    /// Returns the signal for the job's group. A command that has exited was not cancelled.
    pub fn on_cancel(&mut self, cancel: Cancel, exited: bool, now: Instant) -> Option<Signal> {
        self.cancel = Some(cancel);
        if !exited {
            self.cause.get_or_insert(Cause::Cancelled(cancel));
        }
        let signal = cancel.signal();
        self.cancel_ends = self
            .cancel_ends
            .or(self.cancel_grace.map(|grace| now + grace));
        let deadlines = [
            self.kill_at,
            signal.map_or(Some(now), |_| self.cancel_ends),
            self.last_moment,
        ];
        self.kill_at = deadlines.into_iter().flatten().min();
        signal
    }

    /// Ends the job with no grace.
    pub fn abort(&mut self, cause: Cause, now: Instant) {
        self.cause.get_or_insert(cause);
        self.begun = true;
        self.kill_by(now);
    }

    /// The same, for a cause that the launcher's report will give.
    pub fn kill_now(&mut self) {
        self.begun = true;
        self.kill_by(Instant::now());
    }

    fn begin(&mut self, signal: Signal, spare_group: bool) -> Option<EndSignal> {
        (!std::mem::replace(&mut self.begun, true)).then_some(EndSignal {
            signal,
            spare_group,
        })
    }

    fn kill_by(&mut self, time: Instant) {
        self.kill_at = self.kill_at.into_iter().chain([time]).min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const TERM: Cancel = Cancel::Signal(Signal::TERM);

    /// With a wall clock of 10 s, a grace of 1 s and a cancel's of 5 s.
    fn start() -> (Shutdown, Instant) {
        let now = Instant::now();
        (
            Shutdown::new(Some(now + SECOND * 10), SECOND, Some(SECOND * 5)),
            now,
        )
    }

    fn breach(limit: Limit) -> Breach {
        Breach {
            limit,
            value: 1,
            seen: 2,
        }
    }

    #[test]
    fn the_first_cause_stands_and_the_job_is_asked_once() {
        let (mut shutdown, now) = start();
        assert_eq!(
            shutdown.on_limit(breach(Limit::Wall), now).unwrap().signal,
            Signal::TERM
        );
        assert_eq!(
            shutdown.on_limit(breach(Limit::Cpu), now + SECOND / 2),
            None
        );
        assert_eq!(shutdown.on_leftovers(now, false), None);
        shutdown.on_cancel(TERM, false, now);
        assert!(matches!(shutdown.cause, Some(Cause::Limit(it)) if it == breach(Limit::Wall)));
        assert_eq!(shutdown.next_step(), Some(now + SECOND));
    }

    #[test]
    fn leftovers_share_a_cancels_grace_but_a_limit_cuts_it() {
        let (mut shutdown, now) = start();
        shutdown.on_cancel(TERM, false, now);
        assert!(shutdown.on_leftovers(now, true).unwrap().spare_group);
        assert_eq!(shutdown.next_step(), Some(now + SECOND * 5));
        shutdown.on_limit(breach(Limit::Output), now);
        assert_eq!(shutdown.next_step(), Some(now + SECOND));
        assert!(matches!(shutdown.cause, Some(Cause::Cancelled(TERM))));
        assert!(!shutdown.cancel_grace_ran_out(now + SECOND * 9));
    }

    #[test]
    fn a_late_cancel_buys_no_time_past_the_wall_clock() {
        let (mut shutdown, now) = start();
        shutdown.on_cancel(TERM, true, now + SECOND * 9);
        assert_eq!(shutdown.next_step(), Some(now + SECOND * 11));
        assert!(shutdown.cause.is_none());
    }
}
