//! The life of a running job: its output, its clocks and budgets, and the way it is stopped.

mod poller;

pub use poller::Poller;

use crate::error::{Context, Error};
use crate::job::{Job, Status};
use crate::lifeline::{Cancel, Message, Receiver};
use crate::limit::{Breach, Limit};
use crate::output::{LAST_CALL, Stream, Summary};
use crate::settings::Settings;
use crate::signals::CANCELLING;
use crate::start::{Controls, Plan, Report, Started};
use crate::terminal::Terminal;
use crate::watch::{self, Usage, Watch};
use poller::Event;
use rustix::process::{Signal, kill_process};
use std::time::{Duration, Instant};

/// How often to look for the end of a job that does not announce it.
const RECHECK: Duration = Duration::from_millis(5);

/// Why we ended the job. The first one stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Limit(Breach),
    Cancel(Cancel),
    /// The launcher did not report that the controls were applied.
    Launch,
    Fault(Error),
}

/// What is known of a job that is over.
pub struct Finished {
    pub stop: Option<Stop>,
    pub status: Option<Status>,
    pub streams: [Summary; 2],
    pub controls: Controls,
    pub scopes_signals: bool,
    pub usage: Usage,
    pub cleanup: Result<(), String>,
    /// The last cancel that came, even after the end.
    pub cancel: Option<Cancel>,
    /// How long a reader may still be waited for.
    pub delivery_deadline: Option<Instant>,
}

pub struct EventLoop<'a> {
    plan: &'a Plan<'a>,
    settings: &'a Settings,
    lifeline: &'a Receiver,
    terminal: Option<&'a Terminal>,
    poller: Poller,
    job: Job,
    streams: [Stream; 2],
    controls: Controls,
    scopes_signals: bool,
    watch: Watch,
    started: Instant,
    /// `None` while we wait for a reader, which is not idle time.
    last_output: Option<Instant>,
    stop: Option<Stop>,
    cancel: Option<Cancel>,
    /// Whether every process has been asked to end.
    asked_to_end: bool,
    leftovers: Option<u64>,
    term_at: Option<Instant>,
    kill_at: Option<Instant>,
}

impl<'a> EventLoop<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        started: Started,
        poller: Poller,
        lifeline: &'a Receiver,
        terminal: Option<&'a Terminal>,
    ) -> Self {
        let settings = plan.settings;
        let budgeted = watch::BUDGETS
            .iter()
            .any(|&limit| settings.limits.get(limit).is_some());
        let sampling = plan.host.proc && (budgeted || settings.wants_result);
        Self {
            plan,
            settings,
            lifeline,
            terminal,
            poller,
            job: started.job,
            streams: started.streams,
            controls: started.controls,
            scopes_signals: started.scopes_signals,
            watch: Watch::new(settings.limits, sampling, started.at),
            started: started.at,
            last_output: Some(started.at),
            stop: None,
            cancel: None,
            asked_to_end: false,
            leftovers: None,
            term_at: None,
            kill_at: None,
        }
    }

    /// Sees the job to its end. `tidy` runs once it is gone, before a slow reader is waited for.
    pub fn run(mut self, tidy: impl FnOnce() -> Result<(), String>) -> Finished {
        if let Err(error) = self.supervise() {
            self.stop.get_or_insert(Stop::Fault(error));
        }
        let destroyed = self.job.destroy().and_then(|()| self.check_for_escapees());
        let wall = self.started.elapsed();
        let cleanup = destroyed.and(tidy());
        self.streams.iter_mut().for_each(Stream::seal);
        self.controls.receive();

        let (usage, overdrawn) = self.watch.settle(wall, self.leftovers);
        let unlaunched = (!self.controls.ran()).then_some(Stop::Launch);
        let late_cause = unlaunched.or(self.output_breach().or(overdrawn).map(Stop::Limit));
        let stop = match self.stop.take().or(late_cause) {
            Some(Stop::Launch) => {
                Some(self.interrupted_launch().map_or(Stop::Launch, Stop::Cancel))
            }
            other => other,
        };
        let delivery_deadline = self.deliver_output();
        Finished {
            stop,
            status: self.job.status(),
            streams: self.streams.map(Stream::into_summary),
            controls: self.controls,
            scopes_signals: self.scopes_signals,
            usage,
            cleanup,
            cancel: self.cancel,
            delivery_deadline,
        }
    }

    /// Returns when the job is gone, or when it is time for SIGKILL.
    fn supervise(&mut self) -> Result<(), Error> {
        self.poller
            .attend(&self.controls, &self.streams)
            .cannot("wait for the job")?;
        loop {
            for event in self
                .poller
                .wait(self.next_deadline())
                .cannot("wait for the job")?
                .into_iter()
                .flatten()
            {
                self.handle(event);
            }
            if self.job.has_backlog() {
                self.reap();
            }
            let now = self.relay();
            if let Some(breach) = self.output_breach() {
                self.stop_for(Stop::Limit(breach), now);
            }
            if self.job.status().is_some() && self.job.is_gone() {
                self.leftovers = self.leftovers.or((!self.asked_to_end).then_some(0));
                return Ok(());
            }
            self.enforce(now)?;
            if self.kill_at.is_some_and(|kill_at| now >= kill_at) {
                return Ok(());
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let backlog = self.job.has_backlog() || self.streams.iter().any(|stream| stream.ready);
        let at_once = backlog.then_some(self.started);
        let unannounced = self.asked_to_end && !self.job.announces_its_end();
        let recheck = unannounced.then(|| Instant::now() + RECHECK);
        let clocks = [Limit::Wall, Limit::Idle]
            .map(|limit| self.clock(limit).map(|(since, time)| since + time));
        [
            at_once,
            recheck,
            self.watch.next(),
            self.term_at,
            self.kill_at,
        ]
        .into_iter()
        .chain(clocks)
        .flatten()
        .min()
    }

    /// When a time limit began to run, and its length. `None` if it is not running.
    fn clock(&self, limit: Limit) -> Option<(Instant, Duration)> {
        let since = match limit {
            _ if self.asked_to_end => None,
            Limit::Idle => self.last_output.filter(|_| self.cancel.is_none()),
            _ => Some(self.started),
        };
        since.zip(self.settings.limits.duration(limit))
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Child => {
                self.reap();
                self.watch.stir(Instant::now());
            }
            Event::Lifeline => self.hear_front(),
            Event::Controls => {
                self.controls.receive();
                if self.controls.has_failed() {
                    // Whatever runs now runs without its controls, so it gets no grace.
                    self.stop.get_or_insert(Stop::Launch);
                    self.kill_by(self.started);
                }
            }
            Event::Output(index) => self.streams[index].ready = true,
            Event::Room(index) => {
                self.streams[index].ready |= self.streams[index].waits_for_reader()
            }
            Event::Ended(index) => self.streams[index].ended(),
            Event::ReaderClosed(index) => self.streams[index].reader_closed(),
        }
    }

    fn reap(&mut self) {
        let stopped = self.job.reap();
        let by_terminal = stopped
            .is_some_and(|signal| [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].contains(&signal));
        if let Some((terminal, group)) = self
            .terminal
            .zip(self.job.group())
            .filter(|_| by_terminal && self.cancel.is_none())
        {
            // The caller's shell waits for the front process, so that must stop too.
            terminal.reclaim(group);
            let _ = kill_process(self.plan.front.pid, Signal::TSTP);
        }
    }

    fn hear_front(&mut self) {
        while self.cancel != Some(Cancel::FrontKilled) {
            match self.lifeline.receive() {
                None => return,
                Some(Message::Cancel(cancel)) => self.cancel(cancel, Instant::now()),
                Some(Message::Pass(signal)) => {
                    if let (Signal::CONT, Some(terminal), Some(group)) =
                        (signal, self.terminal, self.job.group())
                    {
                        terminal.lend(group);
                    }
                    self.job.signal_group(&[signal]);
                }
            }
        }
    }

    /// Moves output along, and returns the time after it.
    fn relay(&mut self) -> Instant {
        let total = |streams: &[Stream; 2]| streams[0].total() + streams[1].total();
        let before = total(&self.streams);
        self.streams.iter_mut().for_each(Stream::pump);
        let now = Instant::now();
        if self.streams.iter().any(Stream::waits_for_reader) {
            self.last_output = None;
        } else if self.last_output.is_none() || total(&self.streams) > before {
            self.last_output = Some(now);
        }
        now
    }

    fn output_breach(&self) -> Option<Breach> {
        let most = self.streams[0].total().max(self.streams[1].total());
        self.settings
            .limits
            .check(Limit::Output, most)
            .filter(|_| !self.settings.truncate)
    }

    fn enforce(&mut self, now: Instant) -> Result<(), Error> {
        for limit in [Limit::Wall, Limit::Idle] {
            let elapsed = self
                .clock(limit)
                .map(|(since, _)| (now - since).as_nanos() as u64);
            if let Some(breach) =
                elapsed.and_then(|elapsed| self.settings.limits.check(limit, elapsed))
            {
                // A command that has exited by now was not ended by this clock.
                self.reap();
                if self.job.status().is_none() {
                    self.stop_for(Stop::Limit(breach), now);
                }
            }
        }
        if self.job.status().is_some() && !self.asked_to_end {
            // After a cancel, leftovers share its grace, and need no second SIGTERM.
            let had_sigterm = matches!(
                self.cancel,
                Some(Cancel::Signal(Signal::TERM) | Cancel::CallerGone)
            );
            self.ask_to_end(Signal::TERM, had_sigterm);
            self.kill_at.get_or_insert(now + self.settings.grace);
        }
        if self.term_at.take_if(|term_at| now >= *term_at).is_some() {
            self.job
                .signal_all(&[Signal::TERM], self.watch.most_processes(), false);
        }
        if self.watch.next().is_some_and(|next| now >= next)
            && let Some(breach) = self
                .watch
                .sample(&mut self.job, now)
                .cannot("watch the job")?
        {
            if watch::is_runaway(&breach) {
                self.leftovers
                    .get_or_insert(self.watch.headcount().saturating_sub(1));
                self.asked_to_end = true;
                self.kill_by(now);
            }
            self.stop_for(Stop::Limit(breach), now);
        }
        Ok(())
    }

    fn stop_for(&mut self, stop: Stop, now: Instant) {
        let over_cpu = matches!(
            stop,
            Stop::Limit(Breach {
                limit: Limit::Cpu,
                ..
            })
        );
        self.stop.get_or_insert(stop);
        self.kill_by(now + self.settings.grace);
        if !self.asked_to_end {
            // Sent together, SIGTERM would overtake SIGXCPU.
            self.term_at = over_cpu.then(|| now + self.settings.grace / 2);
            self.ask_to_end(if over_cpu { Signal::XCPU } else { Signal::TERM }, false);
        }
    }

    fn ask_to_end(&mut self, signal: Signal, spare_group: bool) {
        self.asked_to_end = true;
        self.leftovers = self.job.signal_all(
            &[signal, Signal::CONT],
            self.watch.most_processes(),
            spare_group,
        );
    }

    fn cancel(&mut self, cancel: Cancel, now: Instant) {
        self.cancel = Some(cancel);
        if self.job.status().is_none() {
            self.stop.get_or_insert(Stop::Cancel(cancel));
        }
        let signal = match cancel {
            Cancel::Signal(signal) => signal,
            Cancel::CallerGone => Signal::TERM,
            Cancel::FrontKilled => return self.kill_by(now),
        };
        self.job.signal_group(&[signal, Signal::CONT]);
        self.kill_by(now + self.settings.cancel_grace);
        self.last_moment().inspect(|&last| self.kill_by(last));
    }

    fn kill_by(&mut self, time: Instant) {
        self.kill_at = Some(self.kill_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// When the wall clock and the grace have both run out.
    fn last_moment(&self) -> Option<Instant> {
        self.settings
            .limits
            .duration(Limit::Wall)
            .map(|wall| self.started + wall + self.settings.grace)
    }

    /// A signal to a shared group, or from the terminal, can hit the launcher before it has reported.
    fn interrupted_launch(&mut self) -> Option<Cancel> {
        self.cancel = self.lifeline.cancel().or(self.cancel);
        let died_of =
            |signal: &Signal| self.job.status() == Some(Status::Signaled(signal.as_raw()));
        let cancel = self
            .cancel
            .or(CANCELLING.into_iter().find(died_of).map(Cancel::Signal));
        cancel.filter(|_| self.controls.report == Report::Missing)
    }

    /// Without a subreaper, an open pipe is the only trace of a process that we could not find.
    fn check_for_escapees(&self) -> Result<(), String> {
        if !self.job.announces_its_end()
            && self
                .streams
                .iter()
                .any(|stream| stream.has_writer(LAST_CALL))
        {
            return Err("a process that could not be found still holds the job's output".into());
        }
        Ok(())
    }

    /// Waits for slow readers, and returns the time at which that is given up.
    fn deliver_output(&mut self) -> Option<Instant> {
        let last_call = || Instant::now() + LAST_CALL;
        let mut deadline = self.last_moment().map(|last| last.max(last_call()));
        loop {
            self.streams.iter_mut().for_each(Stream::pump);
            if self.cancel.is_some() {
                deadline = deadline.into_iter().chain([last_call()]).min();
            }
            let waiting = self.streams.iter().any(Stream::waits_for_reader);
            if !waiting || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return deadline;
            }
            let at_once = self
                .streams
                .iter()
                .any(|stream| stream.ready)
                .then_some(self.started);
            let Ok(events) = self.poller.wait(at_once.or(deadline)) else {
                return deadline;
            };
            for event in events.into_iter().flatten() {
                match event {
                    Event::Lifeline => self.cancel = self.lifeline.cancel().or(self.cancel),
                    Event::Room(_) | Event::ReaderClosed(_) => self.handle(event),
                    _ => {}
                }
            }
        }
    }
}
