//! The front: the process that the caller started. It forks the keeper, passes signals on to it,
//! and exits with its status. Each of the two cleans up if the other is killed.

mod job_control;
mod relay;

use crate::accounts::User;
use crate::cli::{Arguments, read};
use crate::delivery::{ReaderDeadlines, ResultWriter, open_tee};
use crate::error::{Context, Error, invalid};
use crate::launch::launcher;
use crate::log::BestEffort;
use crate::plan::plan;
use crate::report::JobResult;
use crate::run::{Resources, Run};
use crate::sandbox::Front;
use crate::sandbox::namespaces::{Side, fork_isolated, fork_plainly};
use crate::scratch::remove_abandoned;
use crate::settings::{Input, Parent, PassedFds};
use crate::signals::{self, CANCELLING};
use crate::sys::signal::{
    SignalQueue, SignalSet, restore_default, set_pipe_owner, signal_on_hang_up,
};
use crate::sys::time_slice::TimeSlice;
use crate::terminal::{StopReports, Terminal};
use crate::track::{Cgroup, Orphans};
use crate::{denials, keeper, lifeline, output, probe, sys};
use job_control::JobControl;
use relay::SignalRelay;
use rustix::fd::{AsFd, OwnedFd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{
    DumpableBehavior, Pid, Signal, getpid, getppid, set_dumpable_behavior,
    set_parent_process_death_signal,
};
use std::ffi::OsStr;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("the supervisor's keeper process died of {}, which ends the job", signals::name(*.0))]
struct KeeperDied(i32);

/// Runs one job, and returns the exit status.
pub fn run(arguments: &Arguments, environment: &[(&OsStr, &OsStr)]) -> u8 {
    let parent = getppid();
    // They wait for the job. This also turns a failed write's SIGPIPE or SIGXFSZ into an error, and
    // lets us set the terminal up from the background.
    SignalSet::all().without(Signal::TSTP).block();
    // If it is ignored, the kernel throws our children's statuses away.
    restore_default(Signal::CHILD);

    let (writer, opened) = ResultWriter::open(arguments);
    let supervised = read::settings(arguments, environment).and_then(|settings| {
        opened?;
        let mut command = read::command::read(arguments)?;
        let session = read::session::read(arguments, &mut command)?;
        let terminal = if settings.input == Input::Inherit {
            Terminal::on_stdin()
        } else {
            None
        };
        let host = probe::host(&settings, Some(&command), environment, terminal.as_ref())?;
        let plan = plan(&settings, &host)?;
        let run = Run {
            settings: &settings,
            command: &command,
            session,
            result_writer: &writer,
            launcher: launcher::locate(settings.launcher.as_deref())?,
            tee: open_tee(arguments)?,
            terminal,
            stop_reports: plan.has_job_control.then(StopReports::new).transpose()?,
            front: Front {
                pid: getpid(),
                group: host.callers_group,
                callers_time_slice: TimeSlice::shorten(),
            },
            resources: Resources::name(&settings, &host, &plan)?,
            host,
            plan,
        };
        supervise(run, parent)
    });
    supervised.unwrap_or_else(|error| deliver(&writer, JobResult::failed(error), None))
}

fn supervise(mut run: Run<'_>, parent: Option<Pid>) -> Result<u8, Error> {
    let settings = run.settings;
    let caller = settings
        .parent
        .map(|named| follow_caller(named, parent))
        .transpose()?;
    if run.plan.credentials.shield {
        // This hides our environment and memory from the job, even where there is no Landlock.
        set_dumpable_behavior(DumpableBehavior::NotDumpable).or_log("hide our memory");
    }
    let passed = take_passed_fds(&settings.passed_fds);
    let orphans = Orphans::adopt();
    let (sender, receiver) = lifeline::new()?;
    let (wake_up, held_by_keeper) = wake_up_pipe(run.front.pid)?;
    let queue = SignalQueue::new(&SignalSet::all()).cannot("wait for signals")?;
    let keeper = match fork_keeper(&mut run)? {
        Side::Front(keeper) => keeper,
        Side::Keeper(setup) => {
            drop((sender, wake_up));
            sys::process::exit(keeper::keep(run, &receiver, setup, passed));
        }
    };
    drop((receiver, held_by_keeper, passed));
    if !run.result_writer.uses_stdout() {
        output::release_stdout();
    }
    let own: Vec<_> = run.resources.own_folders().collect();
    if !own.is_empty() {
        // Here it does not delay the job, but signals wait for it.
        remove_abandoned(&own, &[], Duration::from_secs(2));
    }
    // Otherwise we would keep the caller's directory from being unmounted.
    rustix::process::chdir(c"/").or_log("leave the caller's directory");

    let mut relay = SignalRelay {
        queue,
        routing: &settings.signals,
        lifeline: &sender,
        caller,
        job_control: JobControl::new(
            &sender,
            run.terminal.as_ref().filter(|_| run.plan.has_job_control),
        ),
        stop_reports: run.stop_reports.as_ref(),
    };
    let end = relay.run_until_exit_of(keeper);
    match end.terminating_signal() {
        None => sys::process::exit(end.exit_status().unwrap_or_default() as u8),
        Some(signal) => Ok(clean_up_after_keeper(&run, orphans, signal)),
    }
}

/// Only trying shows whether the host has namespaces to give.
fn fork_keeper(run: &mut Run<'_>) -> Result<Side, Error> {
    if run.plan.mounts.is_some() {
        match fork_isolated(run.host.capabilities) {
            Ok(side) => return Ok(side),
            Err(why) => run.host.lacks.namespaces = Some(why),
        }
        run.resources.own_folders().for_each(|folder| {
            folder
                .remove()
                .or_log("remove a folder that was made for the namespaces")
        });
        run.resources.writable.remove_unused();
        run.plan_again()?;
        run.resources = Resources::name(run.settings, &run.host, &run.plan)?;
    }
    fork_plainly()
}

fn clean_up_after_keeper(run: &Run<'_>, orphans: Orphans, signal: i32) -> u8 {
    let destroyed = orphans.destroy();
    if let Some(folder) = &run.settings.cgroup {
        Cgroup::remove_abandoned(folder);
    }
    if let Some(terminal) = &run.terminal {
        terminal.restore(false);
    }
    let mut result = JobResult::lost(Error::typed(KeeperDied(signal)));
    result.note_cleanup(destroyed.and(run.resources.tidy()));
    if let Some(guard) = &run.resources.git {
        result
            .denials
            .extend(guard.borrow().undone.iter().map(denials::of_git_guard));
    }
    if let Some(fresh) = &run.resources.fresh {
        result.note_cleanup(fresh.folder.remove());
    }
    deliver(run.result_writer, result, run.settings.user.as_ref())
}

/// The fds that we must close once the job has them, so that their readers see the job close them.
fn take_passed_fds(passed: &PassedFds) -> Vec<OwnedFd> {
    let numbers = match passed {
        PassedFds::Only(numbers) => numbers.clone(),
        PassedFds::All => sys::fd::list_open().unwrap_or_default(),
    };
    numbers
        .into_iter()
        .filter_map(sys::fd::take_inherited)
        .collect()
}

/// A pipe that sends us SIGCONT when the keeper's end of it closes. So we clean up after a keeper
/// that was killed even while we are stopped.
fn wake_up_pipe(front: Pid) -> Result<(OwnedFd, OwnedFd), Error> {
    let (ours, keepers) = pipe_with(PipeFlags::CLOEXEC).cannot("make a pipe")?;
    set_pipe_owner(ours.as_fd(), front.as_raw_pid())
        .and_then(|_| signal_on_hang_up(ours.as_fd(), Signal::CONT))
        .or_log("arm a pipe");
    Ok((ours, keepers))
}

/// Arranges to be woken when the calling process may have ended.
fn follow_caller(named: Parent, current: Option<Pid>) -> Result<Pid, Error> {
    let caller = match named {
        Parent::Named(pid) => Some(pid),
        Parent::Current => current,
    };
    // It also comes when only the spawning thread ends, so it is just a cue to look. SIGCONT gets
    // through even if we are stopped.
    set_parent_process_death_signal(Some(Signal::CONT)).cannot("arrange --die-with-parent")?;
    caller.ok_or_else(|| {
        invalid!(
            "--die-with-parent can't see the calling process, which is outside this PID namespace"
        )
    })
}

/// With no job left, a signal may as well end a wait for the reader in the usual way.
fn deliver(writer: &ResultWriter, result: JobResult, user: Option<&User>) -> u8 {
    SignalSet::of(CANCELLING).unblock();
    writer.deliver(result, ReaderDeadlines::default(), user)
}
