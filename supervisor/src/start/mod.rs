//! The keeper's steps from a plan to a running job.

pub mod diagnosis;

use crate::command::Command;
use crate::denials::Tracer;
use crate::error::{Context, Error};
use crate::event_loop::Started;
use crate::launch::{KillPipes, Launch};
use crate::lifeline::Receiver;
use crate::limit::Limit;
use crate::log::BestEffort;
use crate::outcome::Cause;
use crate::output::{LAST_CALL, Stream, WriteDeadline};
use crate::plan;
use crate::run::Run;
use crate::sandbox::namespaces::PendingSetup;
use crate::sandbox::{Denied, Sandbox, Threads, ThreadsError, View};
use crate::settings::PassedFds;
use crate::sys::spawn::Group;
use crate::track::{Cgroup, Setup, Tracking};
use crate::{policy, stdio, sys};
use curfew_policy::Verdict;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{
    Pid, PidfdFlags, Signal, pidfd_open, set_parent_process_death_signal, setpgid,
};
use rustix::stdio::{stderr, stdin, stdout};
use std::cell::Cell;
use std::path::PathBuf;
use std::time::Instant;

/// A job that has a process.
pub struct Running {
    pub started: Started,
    pub denied: Denied,
    /// Their closing kills the job.
    pub kill_pipes: KillPipes,
}

/// Starts the job, which gets the `passed` fds. `setup` is present if the keeper is in new namespaces.
/// The error says why there is no job. `verdict` is set once the policy has one.
pub fn start(
    run: &mut Run<'_>,
    lifeline: &Receiver,
    setup: Option<PendingSetup>,
    mut passed: Vec<OwnedFd>,
    verdict: &mut Verdict,
) -> Result<Running, Cause> {
    // Before anything is made, so that we outlive a SIGKILL to that group and can remove it. If the
    // front is killed while we are stopped, SIGCONT lets us go on to end the job.
    leave_callers_group(run);
    set_parent_process_death_signal(Some(Signal::CONT)).or_log("follow the front");

    // Mounts and rules can be given only to what exists. The view is built before any thread starts,
    // since a process with threads can't change its mount namespace.
    let view = match setup {
        // Only a failure of the view is one of the namespaces.
        Some(setup) => setup.complete(|| match make_folders(run) {
            Ok(()) => build_view(run).map(Ok),
            Err(error) => Ok(Err(error)),
        })?,
        None => make_folders(run).map(|()| None)?,
    };

    // The policy reads the scripts that are copied in, and nothing costlier is set up for a command
    // that it blocks.
    fill_fresh_folder(run, lifeline)?;
    check_policy(run, verdict)?;

    // The seccomp filter names the threads. Starting them may change the plan, so from here it is final.
    let threads = start_threads(run)?;
    let (settings, plan) = (run.settings, &run.plan);

    // Opening the input may wait for a FIFO's writer, so a cancel is looked for on both sides of it.
    // The Landlock ruleset has rules for the job's fds.
    lifeline
        .cancel()
        .map_or(Ok(()), |cancel| Err(Cause::Cancelled(cancel)))?;
    if settings.passed_fds != PassedFds::All {
        sys::fd::hide_inherited();
    }
    let (io, fds) = stdio::connect(settings, plan, run.terminal.as_ref()).map_err(|error| {
        lifeline
            .cancel()
            .map_or(Cause::Failed(error), Cause::Cancelled)
    })?;
    let standard = fds.list(&io);
    let given = standard
        .into_iter()
        .zip([stdin(), stdout(), stderr()])
        .map(|(fd, own)| fd.unwrap_or(own));
    let all_fds: Vec<_> = given.chain(passed.iter().map(AsFd::as_fd)).collect();
    let mut sandbox = Sandbox::new(settings, plan, view.as_ref(), threads, run.front, &all_fds)?;

    // A session's variables may hold the proxy's address, which is known only now.
    let in_session = resume_session(run, &sandbox, &mut passed)?;

    // Last before the job, since `--disk` takes its baseline here.
    let tracking = prepare_tracking(run, &mut sandbox)?;

    // The launcher waits for the tracer, without which each call that it traces would fail.
    let gate = plan
        .is_traced
        .then(|| hold_launcher(&mut sandbox))
        .transpose()?;
    let kill_pipes = KillPipes::new()?;
    let at = Instant::now();
    let launch = Launch {
        launcher: &run.launcher,
        command: in_session.as_ref().unwrap_or(run.command),
        plan,
        standard,
        passed,
        cgroup: run.resources.cgroup.get().map(|cgroup| cgroup.entrance()),
        kill_pipes: &kill_pipes,
        core_dumps: settings.core_dumps,
    };
    let (leader, launch) = launch.spawn(&mut sandbox)?;
    let inode = |stream: &Stream| Some(rustix::fs::fstat(stream.source()?).ok()?.st_ino);
    let (mut job, watch) = tracking.follow(
        leader,
        plan.group,
        &|| io.streams.iter().filter_map(inode).collect(),
        at,
    );
    let mut tracer = None;
    if gate.is_some() {
        match job
            .expect_traps()
            .and_then(|()| Tracer::attach(leader, plan.mounts.is_some()))
        {
            Ok(attached) => tracer = Some(attached),
            // The launcher has failed or was killed, and the event loop will say which.
            Err(_) if ends_at_once(leader) => {}
            Err(errno) => {
                job.destroy().or_log("end the job");
                Err(errno).cannot("trace the job for --explain")?
            }
        }
    }
    drop(gate);

    // The job has inherited the caller's group and directory by now. We would keep the latter from
    // being unmounted.
    if plan.group == Group::Callers(None) {
        setpgid(None, None).or_log("leave the caller's group");
    }
    rustix::process::chdir(c"/").or_log("leave the caller's directory");
    Ok(Running {
        started: Started {
            at,
            job,
            watch,
            io,
            launch,
            tracer,
        },
        denied: sandbox.denied,
        kill_pipes,
    })
}

fn leave_callers_group(run: &Run<'_>) {
    if run.plan.has_pty {
        sys::process::new_session().or_log("start a session");
    } else if run.plan.group != Group::Callers(None) {
        // The job can only inherit a group that we can't name, so then we stay in it for now.
        setpgid(None, None).or_log("leave the caller's group");
    }
}

fn make_folders(run: &Run<'_>) -> Result<(), Error> {
    run.resources.writable.make();
    for folder in run.resources.own_folders() {
        folder.create()?;
    }
    let mut files = run.resources.scratch.iter().flat_map(|scratch| {
        run.plan
            .scratch_files
            .iter()
            .map(move |file| (scratch, file))
    });
    files.try_for_each(|(scratch, (name, content))| scratch.add_file(name, content))
}

fn build_view(run: &Run<'_>) -> Result<Option<View>, Error> {
    run.plan
        .mounts
        .as_ref()
        .map(|mounts| View::build(mounts, &run.plan.cwd))
        .transpose()
}

fn fill_fresh_folder(run: &Run<'_>, lifeline: &Receiver) -> Result<(), Cause> {
    let Some(fresh) = &run.resources.fresh else {
        return Ok(());
    };
    let cancel = Cell::new(None);
    let filled = fresh.fill(&|| {
        cancel.set(lifeline.cancel());
        cancel.get().is_some()
    });
    filled.map_err(|error| cancel.get().map_or(Cause::Failed(error), Cause::Cancelled))
}

fn check_policy(run: &Run<'_>, verdict: &mut Verdict) -> Result<(), Cause> {
    let (settings, environment) = (run.settings, &run.plan.environment);
    let mut rules = plan::policy(
        &settings.policy,
        &settings.containment,
        &run.host.places,
        run.host.landlock,
    );
    // A shell with no HOME looks the user up, and finds what is most likely the caller's.
    rules.home = environment.get("HOME").map(PathBuf::from).or(rules.home);
    rules.tmpdir = environment.get("TMPDIR").map(PathBuf::from);
    rules.scratch.clone_from(&run.plan.scratch);
    let as_typed = run
        .session
        .as_ref()
        .map(|session| session.as_typed(run.command, &environment.variables(&[])));
    *verdict = policy::check(&rules, as_typed.as_ref().unwrap_or(run.command));
    if let Some(refusal) = verdict.refusal_with(&rules.levels) {
        return Err(Cause::Blocked(refusal));
    }
    run.result_writer
        .warn(verdict, WriteDeadline::default().within(LAST_CALL));
    Ok(())
}

fn start_threads(run: &mut Run<'_>) -> Result<Threads, Error> {
    loop {
        match Threads::start(run.settings, &run.plan, &mut run.host.lacks) {
            Ok(threads) => return Ok(threads),
            Err(ThreadsError::PlanAgain) => run.plan_again()?,
            Err(ThreadsError::Failed(error)) => return Err(error),
        }
    }
}

/// What to start in place of the command, if there is a session.
fn resume_session(
    run: &Run<'_>,
    sandbox: &Sandbox,
    passed: &mut Vec<OwnedFd>,
) -> Result<Option<Command>, Error> {
    let Some(session) = &run.session else {
        return Ok(None);
    };
    let (variables, lasting) = (
        run.plan.environment.variables(&sandbox.variables),
        run.settings.environment.variables(&[]),
    );
    let own: Vec<_> = variables
        .iter()
        .copied()
        .filter(|it| !lasting.contains(it))
        .collect();
    session
        .wrap(run.command, &variables, &own, passed)
        .map(Some)
        .cannot("resume the session")
}

fn prepare_tracking(run: &Run<'_>, sandbox: &mut Sandbox) -> Result<Tracking, Error> {
    let (settings, choice) = (run.settings, &run.plan.limits);
    if let Some(folder) = &settings.cgroup {
        let cgroup = Cgroup::new(
            folder,
            choice.value(Limit::Memory),
            choice.value(Limit::Nproc),
        )?;
        run.resources.cgroup.get_or_init(|| cgroup.into());
    }
    let setup = Setup {
        cgroup: run.resources.cgroup.get().cloned(),
        namespaces: sandbox.namespaces.take(),
        job_folders: run.plan.job_folders.clone(),
        held_files: sandbox.held_files.clone(),
        callers_files: [stdout(), stderr()]
            .into_iter()
            .chain(run.tee.map(|tee| tee.fd))
            .collect(),
        user: settings.user.as_ref().map(|user| (user.uid, user.gid)),
        inherits_fds: settings.passed_fds != PassedFds::Only(Vec::new()),
        reservations: sandbox.reservations.clone(),
    };
    Tracking::new(settings.limits, choice, setup)
}

/// The launcher does nothing until the returned fd is closed.
fn hold_launcher(sandbox: &mut Sandbox) -> Result<OwnedFd, Error> {
    let (launchers, ours) = pipe_with(PipeFlags::CLOEXEC).cannot("make a pipe")?;
    sandbox
        .launcher_options
        .push(format!("--await-fd={}", launchers.as_raw_fd()).into());
    sandbox.launcher_fds.push(launchers);
    Ok(ours)
}

/// Whether a child has exited, or is about to. It is left unreaped.
fn ends_at_once(child: Pid) -> bool {
    const TIME_TO_EXIT: Timespec = Timespec {
        tv_sec: 1,
        tv_nsec: 0,
    };
    pidfd_open(child, PidfdFlags::empty()).is_ok_and(|process| {
        poll(
            &mut [PollFd::new(&process, PollFlags::IN)],
            Some(&TIME_TO_EXIT),
        ) == Ok(1)
    })
}
