//! `--no-sharing`: nothing is shared with, or left for, another job. What namespaces can make the
//! job's own is its own, and the rest is denied. Other mechanisms see to /dev/shm and to sockets.

use super::seccomp::{Argument, Call, calls, compat_calls};
use super::{Mechanism, Sandbox, boxed};
use crate::doctor::{Check, Pair};
use crate::error::Error;
use crate::settings::{Sources, variable};
use crate::spec::JobSpec;
use curfew_common::note::Step;
use libc::{EACCES, ENOSYS, EOPNOTSUPP, EPERM};
use linux_raw_sys::ioctl::*;
use std::ffi::OsString;

const DENIED: &str = "without namespaces, --no-sharing denies System V IPC and message queues, and with --confine also /tmp, /dev/shm and new terminals";
const OPEN_FILES: &str = "without --confine, the job shares every file of its uid";

const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

struct NoSharing;

pub fn read(_: &Sources<'_>, spec: &JobSpec) -> Result<Option<Box<dyn Mechanism>>, Error> {
    Ok(spec.access.no_sharing.then(|| boxed(NoSharing)))
}

impl Mechanism for NoSharing {
    fn prepare<'a>(&'a self, sandbox: &mut Sandbox<'a, '_>) -> Result<(), Error> {
        sandbox.require(Step::Seccomp, "--no-sharing needs seccomp");
        let isolated = sandbox.context.isolation().is_some();
        let confined = sandbox.context.spec.access.confine.is_some();
        deny_everywhere(sandbox);
        if !isolated {
            deny_ipc(sandbox);
            deny_scheduling_others(sandbox);
        }
        if confined && !isolated {
            super::metadata::guard(sandbox);
            point_java_at_scratch(sandbox);
        }
        sandbox.on_finish(move |launch, result| {
            let mut by = launch.holders(&[Step::Seccomp]);
            by.extend(isolated.then_some("namespaces"));
            result.enforce("no_sharing", true, by);
            if !confined {
                result.caveat(OPEN_FILES);
            }
            if !isolated {
                result.caveat(DENIED);
            }
            let missed = result.output_mentions(&["SemLock", "sem_open", "shm", "createTempFile", "/tmp/"]);
            if !isolated && result.failed_by_itself() && missed && result.output_mentions(&super::DENIALS) {
                result.hints.push("the job may have needed /dev/shm or /tmp, which --no-sharing denies without namespaces: point it at $TMPDIR, or share them with --write /dev/shm or --write /tmp".into());
            }
        });
        Ok(())
    }
}

/// Java ignores TMPDIR, and /tmp is denied.
fn point_java_at_scratch(sandbox: &mut Sandbox<'_, '_>) {
    let context = sandbox.context;
    let Some(scratch) = context.scratch_path() else {
        return;
    };
    let mut options = OsString::from("-Djava.io.tmpdir=\"");
    options.extend([scratch.as_os_str(), "\"".as_ref()]);
    let variables = context
        .spec
        .environment
        .variables(None, &sandbox.prepared.variables);
    if let Some(earlier) = variable(&variables, JAVA_OPTIONS) {
        options.extend([" ".as_ref(), earlier]);
    }
    sandbox
        .prepared
        .variables
        .push((JAVA_OPTIONS.into(), options));
}

fn deny_everywhere(sandbox: &mut Sandbox<'_, '_>) {
    let filter = &mut sandbox.seccomp;
    // The session keyring is the caller's in any namespace, and a ring makes calls past this filter.
    filter.deny(
        &calls![add_key, request_key, keyctl, io_uring_setup],
        &[],
        ENOSYS,
    );
    // Programs take this to mean a file system without extended attributes, and go on.
    let xattrs = calls![
        setxattr,
        lsetxattr,
        fsetxattr,
        setxattrat,
        removexattr,
        lremovexattr,
        fremovexattr,
        removexattrat,
        file_setattr
    ];
    filter.deny(&xattrs, &[], EOPNOTSUPP);
    // In a user namespace of its own, the job could hold memory in places that nobody counts.
    let new_user = Argument::HasAnyBit(0, libc::CLONE_NEWUSER as u32);
    filter.deny(&calls![unshare], std::slice::from_ref(&new_user), EPERM);
    filter.deny_clone(new_user, EPERM);
    filter.deny(
        &calls![ioctl],
        &[Argument::In(1, SHARING_IOCTLS.into())],
        EPERM,
    );
}

/// They type into a terminal, or set a file's flags, project id or generation number.
const SHARING_IOCTLS: [u32; 9] = [
    TIOCSTI,
    TIOCLINUX,
    FS_IOC_SETFLAGS,
    FS_IOC32_SETFLAGS,
    FS_IOC_FSSETXATTR,
    FS_IOC_SETVERSION,
    FS_IOC32_SETVERSION,
    EXT4_IOC_SETVERSION,
    EXT4_IOC32_SETVERSION,
];

fn deny_ipc(sandbox: &mut Sandbox<'_, '_>) {
    let common = calls![
        shmget, shmat, shmctl, semget, semctl, msgget, msgsnd, msgrcv, msgctl, mq_open, mq_unlink
    ];
    // An id can be guessed, so the calls that only use one count too.
    #[cfg(target_arch = "x86_64")]
    let semaphores: Vec<Call> = [
        &super::seccomp::native_calls![semop, semtimedop][..],
        &compat_calls![ipc],
    ]
    .concat();
    #[cfg(target_arch = "aarch64")]
    let semaphores: Vec<Call> = calls![semop, semtimedop].into();
    let all = [&common[..], &semaphores, &compat_calls![semtimedop_time64]].concat();
    sandbox.seccomp.deny(&all, &[], EACCES);
}

/// A process may change the priority and CPUs of any other of its uid. 0 names the caller.
fn deny_scheduling_others(sandbox: &mut Sandbox<'_, '_>) {
    const IOPRIO_WHO_PROCESS: u32 = 1;
    let filter = &mut sandbox.seccomp;
    let is_not = |index, value| [Argument::NotIn(index, vec![value])];
    let by_pid = calls![
        sched_setaffinity,
        sched_setscheduler,
        sched_setparam,
        sched_setattr
    ];
    filter.deny(&by_pid, &is_not(0, 0), EPERM);
    filter.deny(&calls![setpriority, ioprio_set], &is_not(1, 0), EPERM);
    filter.deny(
        &calls![setpriority],
        &is_not(0, libc::PRIO_PROCESS as _),
        EPERM,
    );
    filter.deny(&calls![ioprio_set], &is_not(0, IOPRIO_WHO_PROCESS), EPERM);
}

pub fn checks(pair: &Pair) -> Vec<Check> {
    vec![Check::new(
        "untrusted",
        pair.works(&["--profile", "untrusted", "--cwd", "/", "--root", "/"]),
        "--profile untrusted and --no-sharing work",
        "--profile untrusted refuses to run the job",
    )]
}
