//! The keeper: the job's parent and subreaper, which holds every limit.
//!
//! It lives outside the caller's process group with all signals blocked, so killing or stopping
//! the supervisor disarms nothing.

use crate::context::RunContext;
use crate::denial::Denial;
use crate::error::{Context, Error};
use crate::event_loop::{EventLoop, Finished, Registry, Rules};
use crate::hints;
use crate::lifeline::Receiver;
use crate::limit::Limit;
use crate::log::BestEffort;
use crate::output::{LAST_CALL, TeeFile, WriteDeadline};
use crate::result::{Cause, JobResult, ReaderDeadlines};
use crate::start::{self, KillPipes};
use crate::sys::signal::SignalSet;
use crate::sys::spawn::Group;
use rustix::fd::OwnedFd;
use rustix::process::{Signal, set_parent_process_death_signal};
use std::cell::Cell;
use std::time::Duration;

/// How long stderr's reader is waited for when no job ran.
const REFUSAL_WAIT: Duration = Duration::from_secs(1);

/// Runs the job, delivers its result and returns the exit status. The job gets the `passed` fds.
pub fn run(context: &RunContext<'_>, lifeline: &Receiver, passed: Vec<OwnedFd>) -> u8 {
    let (spec, group) = (context.spec, context.group());
    SignalSet::all().block();
    context.leave_callers_group(context.isolation().is_some());
    // So that `pkill supervisor` hits only the front.
    rustix::thread::set_name(c"curfew-keeper").or_log("name the keeper");
    let mut deadlines = ReaderDeadlines {
        result: WriteDeadline {
            at: None,
            lifeline: Some(lifeline),
            cancel_grace: spec.cancel_grace,
        },
        stderr: WriteDeadline::default().within(REFUSAL_WAIT),
    };

    // First, so that the policy can read the scripts that are copied in.
    let filled = fill_fresh_folder(context, lifeline);
    let scratch = context.scratch_path();
    let policy = spec
        .policy
        .for_job(&spec.environment.variables(scratch, &[]), scratch);
    let verdict = policy.check(context.command);
    let mut result = if let Some(cause) = filled
        .err()
        .or(policy.refusal(&verdict).map(Cause::Blocked))
    {
        let mut result = JobResult::unstarted(cause);
        result.note_cleanup(context.tidy());
        result
    } else {
        context
            .result_writer
            .warn(&verdict, WriteDeadline::default().within(LAST_CALL));
        run_job(context, group, lifeline, passed, &mut deadlines).unwrap_or_else(|error| {
            // Waiting for a FIFO on stdin takes long enough for a cancel to have come first.
            let mut result = JobResult::unstarted(
                lifeline
                    .cancel()
                    .map_or(Cause::Failed(error), Cause::Cancelled),
            );
            result.note_cleanup(context.tidy());
            result
        })
    };
    result.set_verdict(verdict);
    if let Some(fresh) = &context.fresh {
        let room = spec.limits.get(Limit::Disk);
        result.set_copied_out(fresh.copy_out(result.exit_code.is_some(), room));
        result.note_cleanup(fresh.folder.remove());
    }
    context
        .result_writer
        .deliver(result, deadlines, spec.user.as_ref())
}

fn fill_fresh_folder(context: &RunContext<'_>, lifeline: &Receiver) -> Result<(), Cause> {
    let Some(fresh) = &context.fresh else {
        return Ok(());
    };
    let cancel = Cell::new(None);
    let filled = fresh.fill(&|| {
        cancel.set(lifeline.cancel());
        cancel.get().is_some()
    });
    filled.map_err(|error| cancel.get().map_or(Cause::Failed(error), Cause::Cancelled))
}

/// Fails only before the job has a process.
fn run_job<'a>(
    context: &'a RunContext<'a>,
    group: Group,
    lifeline: &'a Receiver,
    passed: Vec<OwnedFd>,
    deadlines: &mut ReaderDeadlines<'a>,
) -> Result<JobResult, Error> {
    if let Some(scratch) = &context.scratch {
        scratch.create()?;
    }
    // If the front is killed while we are stopped, this lets us go on to end the job.
    let _ = set_parent_process_death_signal(Some(Signal::CONT));
    if let Some(cancel) = lifeline.cancel() {
        let mut result = JobResult::unstarted(Cause::Cancelled(cancel));
        result.note_cleanup(context.tidy());
        return Ok(result);
    }
    let kill_pipes = KillPipes::new()?;
    let (mut started, tracker, reporters) = start::start(context, group, &kill_pipes, passed)?;
    if group == Group::Callers(None) {
        // The job has inherited the caller's group by now.
        let _ = rustix::process::setpgid(None, None);
    }
    // Otherwise we would keep the caller's directory from being unmounted.
    let _ = rustix::process::chdir(c"/");
    let registry = Registry::new(lifeline)
        .cannot("wait for the job")
        .inspect_err(|_| _ = started.job.destroy())?;

    let event_loop = EventLoop::new(rules(context), started, registry, lifeline);
    let Finished {
        mut outcome,
        launch,
        cancel,
        readers_deadline,
    } = event_loop.run(|took_sigkill| {
        let tidied = context.tidy();
        if took_sigkill {
            crate::scratch::remove_abandoned(&context.spec.environment.variables(None, &[]));
        }
        tidied
    });
    deadlines.stderr = WriteDeadline {
        at: readers_deadline,
        lifeline: Some(lifeline),
        cancel_grace: Some(LAST_CALL),
    };
    // Half a result is of no use, so only a cancel ends the wait for its reader.
    if let Some(cancel) = cancel {
        deadlines.result = deadlines.result.after(cancel);
    }
    if outcome.cause.is_none() && !launch.ran() {
        outcome.cause = Some(start::diagnosis::unlaunched(context, &launch));
    }
    let mut result = JobResult::from_outcome(outcome, &launch);
    if context.spec.wants_result {
        tracker.report(&launch, &mut result);
    }
    hints::add(context, &launch, &mut result);
    reporters
        .into_iter()
        .for_each(|report| report(&launch, &mut result));
    let hosts = result.denied_hosts.iter();
    result
        .denials
        .extend(hosts.map(|host| Denial::connect(host, host)));
    result.controls = launch.launched().then(|| tracker.controls(launch));
    Ok(result)
}

fn rules<'a>(context: &'a RunContext<'a>) -> Rules<'a> {
    let spec = context.spec;
    Rules {
        limits: spec.limits,
        grace: spec.grace,
        cancel_grace: spec.cancel_grace,
        linger: spec.linger,
        signals: &spec.signals,
        same_group: spec.same_group,
        wants_result: spec.wants_result,
        keeps_stdout: context.result_writer.uses_stdout(),
        relays_raw: !spec.capture && !spec.plain,
        tee: context.tee.map(|fd| TeeFile {
            fd,
            has_old_content: context.tee_has_old_content,
        }),
        tee_limit: spec.tee_limit,
        terminal: context.terminal.as_ref(),
        has_pty: context.has_pty,
        stop_reports: context.stop_reports.as_ref(),
    }
}
