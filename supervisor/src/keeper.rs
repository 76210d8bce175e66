//! The keeper: the job's parent and subreaper, which holds every limit.
//!
//! It lives outside the caller's process group with all signals blocked, so killing or stopping
//! the supervisor disarms nothing.

use crate::contain::Front;
use crate::error::{Context, Error};
use crate::event_loop::{EventLoop, Poller};
use crate::host::Host;
use crate::lifeline::Receiver;
use crate::output::{LAST_CALL, Patience};
use crate::result::{Cause, Outlet, Record, Waiting};
use crate::scratch::Scratch;
use crate::settings::{Command, Settings};
use crate::start::Plan;
use crate::sys::signal::SignalSet;
use crate::sys::spawn::Group;
use crate::terminal::Terminal;
use std::path::Path;
use std::time::Duration;

/// What the front process hands over.
pub struct Order<'a> {
    pub settings: &'a Settings,
    pub command: &'a Command,
    pub launcher: &'a Path,
    pub outlet: &'a Outlet,
    pub scratch: Option<&'a Scratch>,
    pub terminal: Option<&'a Terminal>,
    pub front: Front,
    /// Whether /proc is usable.
    pub proc: bool,
}

impl Order<'_> {
    /// Leaves the place as it was, once the job is gone.
    pub fn tidy(&self) -> Result<(), String> {
        self.terminal.inspect(|terminal| terminal.restore());
        self.scratch.map_or(Ok(()), Scratch::remove)
    }

    /// The terminal, if the job is to have its foreground.
    pub fn lent_terminal(&self) -> Option<&Terminal> {
        // A foreground group that we can't name is one that we could not give back.
        let lends = !self.settings.same_group && self.front.group.is_some();
        self.terminal
            .filter(|terminal| terminal.controlling && lends)
    }

    fn group(&self) -> Group {
        let on_terminal = self.terminal.is_some_and(|terminal| terminal.controlling);
        match self.lent_terminal() {
            None if self.settings.same_group || on_terminal => Group::Callers(self.front.group),
            Some(terminal) => Group::Terminal {
                foreground: terminal.caller_is_foreground(),
            },
            None => Group::Session,
        }
    }
}

/// Runs the job, delivers its result and returns the exit status.
pub fn run(order: &Order<'_>, lifeline: &Receiver) -> u8 {
    let group = order.group();
    step_aside(group);
    let listening = Patience {
        deadline: None,
        lifeline: Some(lifeline),
        cancel_grace: order.settings.cancel_grace,
    };
    let mut waiting = Waiting {
        for_result: listening,
        for_stderr: Patience::default().within(Duration::from_secs(1)),
    };

    let scratch = order.scratch.map(Scratch::path);
    let verdict = order
        .settings
        .policy(scratch)
        .check(order.command.for_policy());
    let mut record = if let Some(refusal) = verdict.refusal() {
        Record::unstarted(Cause::Blocked(refusal))
    } else {
        order
            .outlet
            .warn(&verdict, Patience::default().within(LAST_CALL));
        see_through(order, group, lifeline, &mut waiting).unwrap_or_else(|error| {
            // Waiting for a FIFO on stdin takes long enough for a cancel to have come first.
            let mut record = Record::unstarted(
                lifeline
                    .cancel()
                    .map_or(Cause::Failed(error), Cause::Cancelled),
            );
            record.note_cleanup(order.tidy());
            record
        })
    };
    record.verdict = verdict;
    order.outlet.deliver(record, waiting)
}

fn step_aside(group: Group) {
    SignalSet::all().block();
    // The job can only inherit a group that we can't name, so then we stay in it.
    if group != Group::Callers(None) {
        let _ = rustix::process::setpgid(None, None);
    }
    // So that `pkill supervisor` hits only the front.
    let _ = rustix::thread::set_name(c"curfew-keeper");
}

/// Fails only before the job has a process.
fn see_through<'a>(
    order: &Order<'_>,
    group: Group,
    lifeline: &'a Receiver,
    waiting: &mut Waiting<'a>,
) -> Result<Record, Error> {
    if let Some(cancel) = lifeline.cancel() {
        return Ok(Record::unstarted(Cause::Cancelled(cancel)));
    }
    let settings = order.settings;
    let plan = Plan {
        settings,
        command: order.command,
        scratch: order.scratch.map(Scratch::path),
        launcher: order.launcher,
        group,
        front: order.front,
        host: Host {
            subreaper: Host::adopt_orphans(),
            proc: order.proc,
        },
    };
    order
        .scratch
        .map_or(Ok(()), |scratch| scratch.create(settings.containment.user))?;
    let mut started = plan.start()?;
    let poller = Poller::new(lifeline)
        .cannot("wait for the job")
        .inspect_err(|_| _ = started.job.destroy())?;
    let finished = EventLoop::new(&plan, started, poller, lifeline, order.lent_terminal())
        .run(|| order.tidy());
    waiting.for_stderr = Patience {
        deadline: finished.delivery_deadline,
        lifeline: Some(lifeline),
        cancel_grace: LAST_CALL,
    };
    // Half a result is of no use, so only a cancel ends the wait for its reader.
    waiting.for_result = finished.cancel.map_or(waiting.for_result, |cancel| {
        waiting.for_result.after(cancel)
    });
    Ok(Record::finished(&plan, finished))
}
