//! The keeper: the job's parent and subreaper, which holds every limit.
//!
//! It lives outside the caller's process group with all signals blocked, so killing or stopping
//! the supervisor disarms nothing.

use crate::delivery::ReaderDeadlines;
use crate::denials::{self, Access, Judge, Obstacle, Tracer};
use crate::error::Context;
use crate::event_loop::{EventLoop, Finished, Registry, Rules};
use crate::lifeline::Receiver;
use crate::limit::Limit;
use crate::log::BestEffort;
use crate::outcome::{Cause, Observations, Outcome};
use crate::output::{LAST_CALL, WriteDeadline};
use crate::report::JobResult;
use crate::run::Run;
use crate::sandbox::Denied;
use crate::sandbox::namespaces::PendingSetup;
use crate::settings::Input;
use crate::start::{self, Running, diagnosis};
use crate::sys::signal::SignalSet;
use crate::track::Status;
use crate::{scratch, thread};
use curfew_policy::Verdict;
use rustix::fd::OwnedFd;
use rustix::stdio::stdin;
use std::time::Duration;

/// How long stderr's reader is waited for when no job ran.
const REFUSAL_WAIT: Duration = Duration::from_secs(1);

/// How long the folders of supervisors that ran inside the job may take to remove.
const REMOVAL_WAIT: Duration = Duration::from_secs(30);

/// Runs the job, delivers its result and returns the exit status. The job gets the `passed` fds.
pub fn keep(
    mut run: Run<'_>,
    lifeline: &Receiver,
    setup: Option<PendingSetup>,
    passed: Vec<OwnedFd>,
) -> u8 {
    SignalSet::all().block();
    // So that `pkill supervisor` hits only the front.
    rustix::thread::set_name(c"curfew-keeper").or_log("name the keeper");
    let settings = run.settings;
    let mut deadlines = ReaderDeadlines {
        result: WriteDeadline {
            at: None,
            lifeline: Some(lifeline),
            cancel_grace: settings.cancel_grace,
        },
        stderr: WriteDeadline::default().within(REFUSAL_WAIT),
    };
    let mut verdict = Verdict::default();
    let running = start::start(&mut run, lifeline, setup, passed, &mut verdict);
    let mut result = running
        .and_then(|running| supervise(&run, running, lifeline, &mut deadlines))
        .unwrap_or_else(|cause| {
            let mut result = JobResult::unstarted(cause);
            result.note_cleanup(run.resources.tidy());
            result
        });
    result.set_verdict(verdict);
    if let Some(fresh) = &run.resources.fresh {
        let room = settings.limits.get(Limit::Disk);
        result.set_copied_out(fresh.copy_out(result.exit_code.is_some(), room));
        result.note_cleanup(fresh.folder.remove());
    }
    let status = run
        .result_writer
        .deliver(result, deadlines, settings.user.as_ref());
    // The process is about to exit, and freeing would only delay the caller.
    std::mem::forget(run);
    status
}

fn supervise<'a>(
    run: &Run<'_>,
    running: Running,
    lifeline: &'a Receiver,
    deadlines: &mut ReaderDeadlines<'a>,
) -> Result<JobResult, Cause> {
    let Running {
        mut started,
        denied,
        kill_pipes: _held,
    } = running;
    let registry = Registry::new(lifeline).cannot("wait for the job");
    let registry = registry.inspect_err(|_| started.job.destroy().or_log("end the job"))?;
    let Finished {
        mut outcome,
        launch,
        cancel,
        readers_deadline,
        tracer,
    } = EventLoop::new(rules(run), started, registry, lifeline).run(|took_sigkill| {
        let tidied = run.resources.tidy();
        if took_sigkill {
            let variables = run.settings.environment.variables(&[]);
            scratch::remove_abandoned(&[], &variables, REMOVAL_WAIT);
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
    let mut seen = observe(run, &outcome, denied, tracer);
    if outcome.cause.is_none() && !launch.ran() {
        outcome.cause = Some(diagnosis::unlaunched(run, &launch, &mut seen));
    } else if let Some(session) = &run.session {
        let exited = outcome.cause.is_none() && matches!(outcome.status, Some(Status::Exited(_)));
        seen.session_loss = session.save(exited).err().map(|why| why.to_string());
    }
    Ok(JobResult::of(
        run.settings,
        &run.plan,
        outcome,
        launch,
        seen,
    ))
}

/// Gathers what the job was refused.
fn observe(
    run: &Run<'_>,
    outcome: &Outcome,
    denied: Denied,
    tracer: Option<Tracer>,
) -> Observations {
    let mut seen = Observations::default();
    if let Some(guard) = &run.resources.git {
        seen.denials
            .extend(guard.borrow().undone.iter().map(denials::of_git_guard));
    }
    if let Some((observer, rules)) = denied
        .network
        .zip(run.settings.containment.network.as_ref())
    {
        seen.network = observer.observed();
        seen.denials
            .extend(denials::of_network(rules, &seen.network));
    }
    let mut judge = Judge::new(&run.plan, run.host.places.home.as_deref());
    if run.settings.wants_result || run.result_writer.shows_hints() {
        diagnosis::note_passed_over(run, &mut seen);
    }
    let traced = tracer.into_iter().flat_map(|tracer| tracer.refused);
    let brokered = denied.brokered.iter().flat_map(|record| record.list());
    let attempts = traced.chain(brokered).chain(
        denied
            .metadata
            .list()
            .into_iter()
            .map(|path| (path, Access::ChangeMetadata)),
    );
    let mut obstacles: Vec<_> = attempts
        .filter_map(|(path, access)| judge.obstacle(&path, access, true))
        .collect();
    if !run.plan.is_traced {
        for stream in &outcome.streams {
            obstacles.extend(denials::read_complaints(&mut judge, &stream.complaints));
        }
    }
    for obstacle in obstacles {
        match obstacle {
            Obstacle::Rule(denial) => seen.denials.add(denial),
            Obstacle::Permissions { path, owner } => {
                seen.closed_file.get_or_insert((path, owner));
            }
        }
    }
    seen.has_unread_input = run.settings.input == Input::Null
        && !rustix::termios::isatty(stdin())
        && rustix::io::ioctl_fionread(stdin()).is_ok_and(|bytes| bytes > 0);
    let mut words = run
        .command
        .words()
        .iter()
        .map(|word| word.as_encoded_bytes());
    seen.command_names_home =
        words.any(|word| word.contains(&b'~') || word.windows(4).any(|part| part == b"HOME"));
    seen.thread_failures = thread::failures();
    seen
}

fn rules<'a>(run: &'a Run<'_>) -> Rules<'a> {
    let settings = run.settings;
    Rules {
        limits: settings.limits,
        grace: settings.grace,
        cancel_grace: settings.cancel_grace,
        linger: settings.linger,
        signals: &settings.signals,
        same_group: settings.same_group,
        wants_result: settings.wants_result,
        has_own_launcher: settings.launcher.is_none(),
        keeps_stdout: run.result_writer.uses_stdout(),
        relays_raw: !settings.capture && !settings.plain,
        tee: run.tee,
        tee_limit: settings.tee_limit,
        terminal: run.terminal.as_ref(),
        has_pty: run.plan.has_pty,
        stop_reports: run.stop_reports.as_ref(),
        git_guard: run.resources.git.as_ref(),
    }
}
