//! The life of a running job: waits for what happens, and acts on it.

mod end_of_stdout;
mod finish;
mod job_control;
mod leftovers;
mod registry;
mod relay;
mod rules;
mod shutdown;

pub use finish::Finished;
pub use registry::Registry;
pub use rules::Rules;

use crate::denials::Tracer;
use crate::error::{Context, Error};
use crate::launch::LaunchReport;
use crate::lifeline::{Cancel, Message, Receiver};
use crate::limit::{Breach, Limit};
use crate::outcome::{Cause, CutShort};
use crate::output::Tee;
use crate::stdio::JobIo;
use crate::track::{Job, Watch};
use registry::Event;
use relay::Relay;
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};
use shutdown::{EndSignal, Shutdown};
use std::time::{Duration, Instant};

/// How often to look for the end of a job that does not announce it.
const RECHECK: Duration = Duration::from_millis(5);

/// Our own launcher exits if it fails, so its report can wait this long. Waking us for each of its
/// writes would delay the command.
const REPORT_DELAY: Duration = Duration::from_millis(10);

const CLOCKS: [Limit; 2] = [Limit::Wall, Limit::Idle];

/// A job whose launcher has just been started.
pub struct Started {
    pub at: Instant,
    pub job: Job,
    pub watch: Watch,
    pub io: JobIo,
    pub launch: LaunchReport,
    pub tracer: Option<Tracer>,
}

pub struct EventLoop<'a> {
    rules: Rules<'a>,
    lifeline: &'a Receiver,
    registry: Registry,
    job: Job,
    relay: Relay,
    launch: LaunchReport,
    /// When to begin to read that, unless we have.
    follow_launch_at: Option<Instant>,
    tracer: Option<Tracer>,
    /// When next to see whether our stdout can be closed, once the job is done with it.
    release_stdout_at: Option<Instant>,
    watch: Watch,
    shutdown: Shutdown,
    started: Instant,
    /// CLOCK_MONOTONIC when the command's exit was seen.
    ended_at: Option<Duration>,
    /// How many processes besides the command we have asked to end.
    leftovers: Option<u64>,
    cut_short: Option<CutShort>,
    /// Whether a cancel has sent SIGTERM to the job's process group.
    group_had_term: bool,
    last_passed: Option<Signal>,
    /// Whether we have stopped the job because the front is stopped.
    suspended: bool,
}

fn monotonic_now() -> Duration {
    clock_gettime(ClockId::Monotonic)
        .try_into()
        .unwrap_or_default()
}

impl<'a> EventLoop<'a> {
    pub fn new(
        rules: Rules<'a>,
        started: Started,
        registry: Registry,
        lifeline: &'a Receiver,
    ) -> Self {
        let wall_deadline = rules
            .limits
            .duration(Limit::Wall)
            .map(|wall| started.at + wall);
        let report_delay = if rules.has_own_launcher {
            REPORT_DELAY
        } else {
            Duration::ZERO
        };
        let tee = rules.tee.map(|file| Tee::new(file, rules.tee_limit));
        Self {
            lifeline,
            registry,
            job: started.job,
            relay: Relay::new(started.io, tee, started.at),
            launch: started.launch,
            follow_launch_at: Some(started.at + report_delay),
            tracer: started.tracer,
            release_stdout_at: None,
            watch: started.watch,
            shutdown: Shutdown::new(wall_deadline, rules.grace, rules.cancel_grace),
            started: started.at,
            ended_at: None,
            leftovers: None,
            group_had_term: false,
            last_passed: None,
            suspended: false,
            cut_short: None,
            rules,
        }
    }

    /// Returns when the job is gone, or when it is time for SIGKILL.
    fn supervise(&mut self) -> Result<(), Error> {
        self.relay
            .register(&mut self.registry)
            .cannot("wait for the job")?;
        self.watch_for_end_of_stdout(self.started);
        self.start_job_control();
        loop {
            let events = self
                .registry
                .wait(self.next_deadline(), self.next_look())
                .cannot("wait for the job")?;
            events.into_iter().for_each(|event| self.handle(event));
            if self.job.has_backlog() {
                self.reap();
            }
            let now = self.relay.pump();
            if self.relay.hang_up_if_unread() {
                self.hang_up();
            }
            if let Some(breach) = self.output_breach() {
                self.on_limit(breach, now);
            }
            if self.job.status().is_some() && self.job.is_gone() {
                if !self.shutdown.begun {
                    self.leftovers = Some(self.job.dismissed());
                }
                return Ok(());
            }
            if self.follow_launch_at.take_if(|at| now >= *at).is_some()
                && let Some(pipe) = self.launch.pipe()
            {
                self.registry
                    .on_readable(pipe, Event::LaunchReport)
                    .cannot("wait for the launcher")?;
            }
            self.release_stdout_if_due(now);
            self.check_clocks(now);
            self.advance_shutdown(now)?;
            self.check_budgets(now)?;
            if let Some(guard) = self
                .rules
                .git_guard
                .filter(|it| now >= it.borrow().next_check())
            {
                guard.borrow_mut().check_running();
            }
            if self.shutdown.kill_is_due(now) {
                return Ok(());
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let at_once = self.job.has_backlog().then_some(self.started);
        let unannounced = self.shutdown.begun && !self.job.is_gone_when_childless();
        let recheck = unannounced.then(|| Instant::now() + RECHECK);
        let clocks =
            CLOCKS.map(|limit| Some(self.clock_start(limit)? + self.rules.limits.duration(limit)?));
        [
            at_once,
            recheck,
            self.relay.next_deadline(),
            self.release_stdout_deadline(),
            self.shutdown.next_step(),
            self.job.next_look(),
        ]
        .into_iter()
        .chain(clocks)
        .flatten()
        .min()
    }

    /// When the next of the routine looks at the job is due.
    fn next_look(&self) -> Option<Instant> {
        let git = self.rules.git_guard.map(|it| it.borrow().next_check());
        let looks = [self.watch.next(), git, self.follow_launch_at];
        looks.into_iter().flatten().min()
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
                self.watch.on_sigchld(Instant::now());
            }
            Event::Lifeline => self.read_lifeline(),
            Event::LaunchReport => {
                self.launch.receive();
                if self.launch.has_failed() {
                    // Whatever runs now runs without its limits or containment.
                    self.shutdown.kill_now();
                }
            }
            of_a_stream => self.relay.handle(of_a_stream),
        }
    }

    fn reap(&mut self) {
        let mut stopped = self.job.reap();
        if let Some(tracer) = &mut self.tracer {
            for trap in self.job.take_traps() {
                let signal = tracer.on_stop(trap.pid, trap.status);
                stopped = stopped.or(signal.filter(|_| trap.is_of_command));
            }
        }
        if self.job.status().is_some() {
            self.ended_at.get_or_insert_with(monotonic_now);
        }
        if let Some(signal) = stopped {
            self.on_stop(signal);
        }
    }

    fn read_lifeline(&mut self) {
        while self.shutdown.cancel != Some(Cancel::FrontKilled) {
            match self.lifeline.receive() {
                None => return,
                Some(Message::Cancel(cancel)) => {
                    let exited = self.job.status().is_some();
                    if let Some(signal) = self.shutdown.on_cancel(cancel, exited, Instant::now()) {
                        let signal = self.rules.signals.rewrite(signal);
                        self.group_had_term |=
                            signal == Signal::TERM && !self.rules.signals.to_command;
                        if self.group_had_term {
                            self.job.remember_group(self.watch.most_processes());
                        }
                        self.send(&[signal, Signal::CONT]);
                    }
                }
                Some(Message::Suspend) => self.suspend(),
                Some(Message::Resume { foreground }) => self.resume(foreground),
                Some(Message::Pass(signal)) => {
                    if let (Signal::WINCH, Some(pty)) = (signal, self.relay.pty()) {
                        pty.follow_window();
                    }
                    let signal = self.rules.signals.rewrite(signal);
                    self.last_passed = Some(signal);
                    self.send(&[signal]);
                }
            }
        }
    }

    /// Sends signals that came for the job to whom `--signal-to` names.
    fn send(&mut self, signals: &[Signal]) {
        if self.rules.signals.to_command {
            self.job.signal_command(signals);
        } else {
            self.job.signal_group(signals);
        }
    }

    fn output_breach(&self) -> Option<Breach> {
        self.rules.limits.check(Limit::Output, self.relay.longest())
    }

    fn check_clocks(&mut self, now: Instant) {
        for limit in CLOCKS {
            let elapsed = self
                .clock_start(limit)
                .map(|since| (now - since).as_nanos() as u64);
            if let Some(breach) =
                elapsed.and_then(|elapsed| self.rules.limits.check(limit, elapsed))
            {
                // A command that has exited by now was not ended by this clock, unless its work goes on.
                self.reap();
                if self.job.status().is_none() || !self.job.helpers().is_empty() {
                    self.on_limit(breach, now);
                } else if self.job.next_look().is_some() {
                    self.end_leftovers(now);
                }
            }
        }
    }

    fn advance_shutdown(&mut self, now: Instant) -> Result<(), Error> {
        if self.job.status().is_some() {
            self.attend_to_leftovers(now)?;
        }
        if self.shutdown.term_is_due(now) {
            self.job
                .signal_all(&[Signal::TERM], self.watch.most_processes(), false);
        }
        Ok(())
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
            Some(breach) if self.watch.is_runaway(&breach) => {
                self.leftovers
                    .get_or_insert(self.watch.headcount().saturating_sub(1));
                self.shutdown.abort(Cause::Limit(breach), now);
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

    fn ask_to_end(&mut self, request: Option<EndSignal>) {
        let Some(EndSignal {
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
}
