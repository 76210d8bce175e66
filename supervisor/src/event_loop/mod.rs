//! The life of a running job: waits for what happens, and acts on it.

mod poller;
mod relay;
mod shutdown;

pub use poller::Poller;
pub use shutdown::Stop;

use crate::error::{Context, Error};
use crate::job::{Job, Status};
use crate::lifeline::{Cancel, Message, Receiver};
use crate::limit::{Breach, Limit, Limits};
use crate::output::{LAST_CALL, Stream, Summary};
use crate::signals::CANCELLING;
use crate::start::{Controls, Plan, Report, Started};
use crate::terminal::Terminal;
use crate::watch::{self, Usage, Watch};
use poller::Event;
use relay::Relay;
use rustix::process::{Pid, Signal, kill_process};
use shutdown::{Request, Shutdown};
use std::time::{Duration, Instant};

/// How often to look for the end of a job that does not announce it.
const RECHECK: Duration = Duration::from_millis(5);

const CLOCKS: [Limit; 2] = [Limit::Wall, Limit::Idle];

/// What is known of a job that is over.
pub struct Finished {
    pub stop: Option<Stop>,
    pub status: Option<Status>,
    pub streams: [Summary; 2],
    pub controls: Controls,
    pub usage: Usage,
    pub cleanup: Result<(), String>,
    /// The last cancel that came, even after the end.
    pub cancel: Option<Cancel>,
    /// Whether it was the end of a cancel's grace that brought the SIGKILL.
    pub outstayed_cancel: bool,
    /// How long a reader may still be waited for.
    pub delivery_deadline: Option<Instant>,
}

pub struct EventLoop<'a> {
    limits: Limits,
    /// Whether the job runs on past the output limit.
    truncate: bool,
    shares_group: bool,
    front: Pid,
    lifeline: &'a Receiver,
    terminal: Option<&'a Terminal>,
    poller: Poller,
    job: Job,
    relay: Relay,
    controls: Controls,
    /// Most jobs are over by then, and their report is read at the end with no wake-up for it.
    hear_launcher_at: Option<Instant>,
    watch: Watch,
    shutdown: Shutdown,
    started: Instant,
    leftovers: Option<u64>,
}

impl<'a> EventLoop<'a> {
    pub fn new(
        plan: &Plan<'_>,
        started: Started,
        poller: Poller,
        lifeline: &'a Receiver,
        terminal: Option<&'a Terminal>,
    ) -> Self {
        let (settings, limits) = (plan.settings, plan.settings.limits);
        let sampling = plan.host.proc && (watch::has_budget(&limits) || settings.wants_result);
        let wall_deadline = limits.duration(Limit::Wall).map(|wall| started.at + wall);
        Self {
            limits,
            truncate: settings.truncate,
            shares_group: settings.same_group,
            front: plan.front.pid,
            lifeline,
            terminal,
            poller,
            job: started.job,
            relay: Relay::new(started.streams, started.at),
            controls: started.controls,
            hear_launcher_at: Some(started.at + watch::FIRST_SAMPLE),
            watch: Watch::new(limits, sampling, started.at),
            shutdown: Shutdown::new(wall_deadline, settings.grace, settings.cancel_grace),
            started: started.at,
            leftovers: None,
        }
    }

    /// Sees the job to its end. `tidy` runs once it is gone, before a slow reader is waited for.
    pub fn run(mut self, tidy: impl FnOnce() -> Result<(), String>) -> Finished {
        if let Err(error) = self.supervise() {
            self.shutdown.abort(Stop::Fault(error), Instant::now());
        }
        let outstayed_cancel = self.shutdown.cancel_grace_ran_out(Instant::now());
        let destroyed = self.job.destroy().and_then(|()| self.check_for_escapees());
        let wall = self.started.elapsed();
        let cleanup = destroyed.and(tidy());
        self.relay.streams.iter_mut().for_each(Stream::seal);
        self.controls.receive();

        let (usage, overdrawn) = self.watch.settle(wall, self.leftovers);
        let stop = self.first_cause(overdrawn);
        let Shutdown {
            mut cancel,
            last_moment,
            ..
        } = self.shutdown;
        let delivery_deadline =
            self.relay
                .deliver(&mut self.poller, self.lifeline, &mut cancel, last_moment);
        Finished {
            stop,
            status: self.job.status(),
            streams: self.relay.streams.map(Stream::into_summary),
            controls: self.controls,
            usage,
            cleanup,
            cancel,
            outstayed_cancel,
            delivery_deadline,
        }
    }

    /// Returns when the job is gone, or when it is time for SIGKILL.
    fn supervise(&mut self) -> Result<(), Error> {
        self.poller
            .attend_streams(&self.relay.streams)
            .cannot("wait for the job")?;
        loop {
            let events = self
                .poller
                .wait(self.next_deadline())
                .cannot("wait for the job")?;
            events
                .into_iter()
                .flatten()
                .for_each(|event| self.handle(event));
            if self.job.has_backlog() {
                self.reap();
            }
            let now = self.relay.pump();
            if let Some(breach) = self.output_breach() {
                self.on_limit(breach, now);
            }
            if self.job.status().is_some() && self.job.is_gone() {
                self.leftovers = self.leftovers.or((!self.shutdown.begun).then_some(0));
                return Ok(());
            }
            if self.hear_launcher_at.take_if(|time| now >= *time).is_some() {
                self.poller
                    .attend_controls(&self.controls)
                    .cannot("wait for the launcher")?;
            }
            self.check_clocks(now);
            self.advance_shutdown(now);
            self.check_budgets(now)?;
            if self.shutdown.kill_is_due(now) {
                return Ok(());
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let at_once = (self.job.has_backlog() || self.relay.has_backlog()).then_some(self.started);
        let unannounced = self.shutdown.begun && !self.job.announces_its_end();
        let recheck = unannounced.then(|| Instant::now() + RECHECK);
        let clocks =
            CLOCKS.map(|limit| Some(self.clock_start(limit)? + self.limits.duration(limit)?));
        [
            at_once,
            recheck,
            self.hear_launcher_at,
            self.watch.next(),
            self.shutdown.next_step(),
        ]
        .into_iter()
        .chain(clocks)
        .flatten()
        .min()
    }

    /// When a time limit began to run, if it is running.
    fn clock_start(&self, limit: Limit) -> Option<Instant> {
        match limit {
            _ if self.shutdown.begun => None,
            Limit::Idle => self
                .relay
                .silent_since()
                .filter(|_| self.shutdown.cancel.is_none()),
            _ => Some(self.started),
        }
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
                    // Whatever runs now runs without its controls.
                    self.shutdown.abort(Stop::Launch, self.started);
                }
            }
            of_a_stream => self.relay.handle(of_a_stream),
        }
    }

    fn reap(&mut self) {
        let stopped = self.job.reap();
        let by_terminal = matches!(stopped, Some(libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU));
        if let (Some(terminal), Some(group), true, None) = (
            self.terminal,
            self.job.group(),
            by_terminal,
            self.shutdown.cancel,
        ) {
            if terminal.caller_is_foreground() {
                // `fg` sends nothing to a job that is running, so this is how we learn of it.
                return self.pass(Signal::CONT);
            }
            // The caller's shell waits for the front process, so that must stop too.
            terminal.reclaim(group);
            let _ = kill_process(self.front, Signal::TSTP);
        }
    }

    fn hear_front(&mut self) {
        while self.shutdown.cancel != Some(Cancel::FrontKilled) {
            match self.lifeline.receive() {
                None => return,
                Some(Message::Cancel(cancel)) => {
                    let exited = self.job.status().is_some();
                    if let Some(signal) = self.shutdown.on_cancel(cancel, exited, Instant::now()) {
                        if signal == Signal::TERM {
                            self.job.remember_group(self.watch.most_processes());
                        }
                        self.job.signal_group(&[signal, Signal::CONT]);
                    }
                }
                Some(Message::Pass(signal)) => self.pass(signal),
            }
        }
    }

    fn pass(&mut self, signal: Signal) {
        if let (Signal::CONT, Some(terminal), Some(group)) =
            (signal, self.terminal, self.job.group())
        {
            terminal.lend(group);
        }
        self.job.signal_group(&[signal]);
    }

    fn output_breach(&self) -> Option<Breach> {
        self.limits
            .check(Limit::Output, self.relay.longest())
            .filter(|_| !self.truncate)
    }

    fn check_clocks(&mut self, now: Instant) {
        for limit in CLOCKS {
            let elapsed = self
                .clock_start(limit)
                .map(|since| (now - since).as_nanos() as u64);
            if let Some(breach) = elapsed.and_then(|elapsed| self.limits.check(limit, elapsed)) {
                // A command that has exited by now was not ended by this clock.
                self.reap();
                if self.job.status().is_none() {
                    self.on_limit(breach, now);
                }
            }
        }
    }

    fn advance_shutdown(&mut self, now: Instant) {
        if self.job.status().is_some() {
            let request = self.shutdown.on_leftovers(now);
            self.ask_to_end(request);
        }
        if self.shutdown.term_is_due(now) {
            self.job
                .signal_all(&[Signal::TERM], self.watch.most_processes(), false);
        }
    }

    fn check_budgets(&mut self, now: Instant) -> Result<(), Error> {
        if self.watch.next().is_none_or(|next| now < next) {
            return Ok(());
        }
        match self
            .watch
            .sample(&mut self.job, now)
            .cannot("watch the job")?
        {
            Some(breach) if watch::is_runaway(&breach) => {
                self.leftovers
                    .get_or_insert(self.watch.headcount().saturating_sub(1));
                self.shutdown.abort(Stop::Limit(breach), now);
            }
            Some(breach) => self.on_limit(breach, now),
            None => {}
        }
        Ok(())
    }

    fn on_limit(&mut self, breach: Breach, now: Instant) {
        let request = self.shutdown.on_limit(breach, now);
        self.ask_to_end(request);
    }

    fn ask_to_end(&mut self, request: Option<Request>) {
        let Some(Request {
            signal,
            spare_group,
        }) = request
        else {
            return;
        };
        let signals = [signal, Signal::CONT];
        // A lone command that hangs is the usual timeout, and a search of /proc would only delay it.
        self.leftovers = if self.watch.is_one_sleeper() && self.job.signal_command(&signals) {
            Some(0)
        } else {
            self.job
                .signal_all(&signals, self.watch.most_processes(), spare_group)
        };
    }

    /// Without a subreaper, an open pipe is the only trace of a process that we could not find.
    fn check_for_escapees(&mut self) -> Result<(), String> {
        let held = |stream: &mut Stream| stream.has_writer(LAST_CALL);
        if !self.job.announces_its_end() && self.relay.streams.iter_mut().any(held) {
            return Err("a process that could not be found still holds the job's output".into());
        }
        Ok(())
    }

    /// What ended the job or, if nothing did, what its final account shows.
    fn first_cause(&mut self, overdrawn: Option<Breach>) -> Option<Stop> {
        let unlaunched = (!self.controls.ran()).then_some(Stop::Launch);
        let stop = self.shutdown.stop.take().or(unlaunched);
        if stop != Some(Stop::Launch) || self.controls.report != Report::Missing {
            return stop.or(self.output_breach().or(overdrawn).map(Stop::Limit));
        }
        // A signal to a shared group, or from the terminal, can hit the launcher before it reports.
        let died_of =
            |signal: &Signal| self.job.status() == Some(Status::Signaled(signal.as_raw()));
        let signalled = CANCELLING.into_iter().find(died_of).map(Cancel::Signal);
        if self.shares_group && signalled.is_none() {
            // If that was SIGKILL, the front is dying of it too.
            self.lifeline.wait(Duration::from_secs(1));
        }
        self.shutdown.cancel = self.lifeline.cancel().or(self.shutdown.cancel);
        self.shutdown
            .cancel
            .or(signalled)
            .map(Stop::Cancel)
            .or(stop)
    }
}
