//! The front: the process that the caller started. It forks the keeper, passes signals on to it,
//! and exits with its status. Each of the two cleans up if the other is killed.

mod job_control;
mod relay;

use crate::cli::Arguments;
use crate::context::{Front, RunContext};
use crate::error::{Context, Error, error};
use crate::result::{JobResult, ReaderDeadlines, ResultWriter, open_tee};
use crate::scratch::{FreshFolder, Scratch, remove_abandoned};
use crate::signals::{self, CANCELLING};
use crate::spec::{Command, Input, JobSpec, PassedFds, User};
use crate::start::{launcher, needs_pty};
use crate::sys::signal::{
    SignalQueue, SignalSet, restore_default, set_pipe_owner, signal_on_hang_up,
};
use crate::sys::{self, process::group_of};
use crate::terminal::{StopReports, Terminal};
use crate::track::{Cgroup, Orphans};
use crate::{contain, keeper, lifeline, output, settings};
use job_control::JobControl;
use relay::SignalRelay;
use rustix::fd::{AsFd, OwnedFd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{
    DumpableBehavior, Pid, Signal, getpid, getppid, set_dumpable_behavior,
    set_parent_process_death_signal,
};
use std::cell::OnceCell;
use std::ffi::OsStr;

/// Runs one job, and returns the exit status.
pub fn run(arguments: &Arguments, environment: &[(&OsStr, &OsStr)]) -> u8 {
    let parent = getppid();
    // They wait for the job. This also turns a failed write's SIGPIPE or SIGXFSZ into an error, and
    // lets us set the terminal up from the background.
    SignalSet::all().without(Signal::TSTP).block();
    // If it is ignored, the kernel throws our children's statuses away.
    restore_default(Signal::CHILD);

    let (writer, opened) = ResultWriter::open(arguments);
    let supervised = settings::read(arguments, environment).and_then(|spec| {
        opened?;
        let command = settings::command::read(arguments)?;
        supervise(&spec, &command, &writer, open_tee(arguments)?, parent)
    });
    supervised.unwrap_or_else(|error| deliver(&writer, JobResult::failed(error), None))
}

fn supervise(
    spec: &JobSpec,
    command: &Command,
    result_writer: &ResultWriter,
    tee: Option<output::TeeFile>,
    parent: Option<Pid>,
) -> Result<u8, Error> {
    let caller = spec
        .die_with_parent
        .then(|| follow_caller(spec.parent.or(parent)))
        .transpose()?;
    if spec.shield {
        // This hides our environment and memory from the job, even where there is no Landlock.
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    }
    let terminal = (spec.input == Input::Inherit)
        .then(Terminal::on_stdin)
        .flatten();
    let mut context = RunContext {
        spec,
        command,
        result_writer,
        scratch: spec
            .scratch
            .then(|| Scratch::name(spec.user.as_ref()))
            .transpose()?,
        fresh: (spec.fresh.as_ref())
            .map(|fresh| FreshFolder::open(fresh, spec.user.as_ref()))
            .transpose()?,
        launcher: launcher::locate(spec.launcher.as_deref())?,
        cgroup: OnceCell::new(),
        tee: tee.map(|file| file.fd),
        tee_has_old_content: tee.is_some_and(|file| file.has_old_content),
        has_pty: needs_pty(spec, terminal.as_ref()),
        terminal,
        stop_reports: None,
        front: Front {
            pid: getpid(),
            group: group_of(None),
        },
        isolated: OnceCell::new(),
    };
    if context.job_control_terminal().is_some() {
        context.stop_reports = Some(StopReports::new()?);
    }
    let passed = take_passed_fds(&spec.passed_fds);
    let orphans = Orphans::adopt();
    let (sender, receiver) = lifeline::new()?;
    let (wake_up, held_by_keeper) = wake_up_pipe(context.front.pid)?;

    let queue = SignalQueue::new(&SignalSet::all()).cannot("wait for signals")?;
    let Some(keeper) = contain::fork_keeper(&context)? else {
        drop((sender, wake_up));
        sys::process::exit(keeper::run(&context, &receiver, passed));
    };
    drop((receiver, held_by_keeper, passed));
    if !result_writer.uses_stdout() {
        output::release_stdout();
    }
    if context.own_folders().next().is_some() {
        // Here it does not delay the job.
        remove_abandoned(&[]);
    }
    // Otherwise we would keep the caller's directory from being unmounted.
    let _ = rustix::process::chdir(c"/");

    let mut relay = SignalRelay {
        queue,
        routing: &spec.signals,
        lifeline: &sender,
        caller,
        job_control: JobControl::new(&sender, context.job_control_terminal()),
        stop_reports: context.stop_reports.as_ref(),
    };
    let end = relay.run_until_exit_of(keeper);
    let Some(signal) = end.terminating_signal() else {
        sys::process::exit(end.exit_status().unwrap_or_default() as u8);
    };
    let destroyed = orphans.destroy();
    spec.cgroup
        .as_deref()
        .inspect(|folder| Cgroup::remove_abandoned(folder));
    if let Some(terminal) = &context.terminal {
        terminal.restore(false);
    }
    let mut result = JobResult::lost(error!(
        "the supervisor's keeper process died of {}, which ends the job",
        signals::name(signal)
    ));
    result.note_cleanup(destroyed.and(context.tidy()));
    if let Some(fresh) = &context.fresh {
        result.note_cleanup(fresh.folder.remove());
    }
    Ok(deliver(result_writer, result, spec.user.as_ref()))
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
    let _ = set_pipe_owner(ours.as_fd(), front.as_raw_pid());
    let _ = signal_on_hang_up(ours.as_fd(), Signal::CONT);
    Ok((ours, keepers))
}

/// Arranges to be woken when the calling process may have ended.
fn follow_caller(caller: Option<Pid>) -> Result<Pid, Error> {
    // It also comes when only the spawning thread ends, so it is just a cue to look. SIGCONT gets
    // through even if we are stopped.
    set_parent_process_death_signal(Some(Signal::CONT)).cannot("arrange --die-with-parent")?;
    caller.ok_or_else(|| {
        error!(
            "--die-with-parent can't see the calling process, which is outside this PID namespace"
        )
    })
}

/// With no job left, a signal may as well end a wait for the reader in the usual way.
fn deliver(writer: &ResultWriter, result: JobResult, user: Option<&User>) -> u8 {
    SignalSet::of(CANCELLING).unblock();
    writer.deliver(result, ReaderDeadlines::default(), user)
}
