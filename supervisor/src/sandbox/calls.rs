//! Turns the plan's rules on system calls into a seccomp filter.
//!
//! A refusal has the errno that the kernel itself gives where the thing is absent or takes a
//! privilege, since programs carry on only after those.

use crate::broker::{PRIORITY, SCHEDULING, served_calls, unserved_calls};
use crate::network::filter as network;
use crate::plan::{CallRule, Plan, Service};
use crate::seccomp::Argument::{HasAnyBit, HasNoBit, In, NotIn, NotNull};
use crate::seccomp::{Argument, Call, Filter, calls, compat_calls, legacy_calls};
use libc::{
    EACCES, ENOSYS, EOPNOTSUPP, EPERM, SECCOMP_RET_ERRNO, SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF,
};
use linux_raw_sys::general::{
    __O_TMPFILE, F_SETOWN, F_SETOWN_EX, O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY,
};
use linux_raw_sys::ioctl::*;

/// The pid by which a call names its caller.
const ITSELF: u32 = 0;

/// Each call that opens a file, and the index of its flags. Its mode follows them.
const OPENS: [([Call; 1], u32); 2] = [(legacy_calls![open], 1), (calls![openat], 2)];

/// They set a file's flags, project id or generation number.
const FILE_IOCTLS: [u32; 7] = [
    FS_IOC_SETFLAGS,
    FS_IOC32_SETFLAGS,
    FS_IOC_FSSETXATTR,
    FS_IOC_SETVERSION,
    FS_IOC32_SETVERSION,
    EXT4_IOC_SETVERSION,
    EXT4_IOC32_SETVERSION,
];

/// The numbers that name the supervisor to a system call.
pub struct SupervisorIds {
    /// The keeper and its threads.
    pub keeper: Vec<u32>,
    pub front: u32,
    /// The keeper's process group, and the front's.
    pub groups: Vec<u32>,
}

/// The refusals come first, since the first rule that matches decides.
pub fn filter(plan: &Plan, ids: &SupervisorIds) -> Filter {
    let mut filter = Filter::default();
    plan.calls
        .iter()
        .for_each(|&rule| refuse(&mut filter, rule, ids));
    plan.services
        .iter()
        .for_each(|&service| hand_to_broker(&mut filter, service));
    if plan.is_traced {
        filter.add(&crate::denials::traced_calls(), &[], SECCOMP_RET_TRACE);
    }
    filter
}

fn refuse(filter: &mut Filter, rule: CallRule, ids: &SupervisorIds) {
    let not_permitted = SECCOMP_RET_ERRNO | EPERM as u32;
    match rule {
        CallRule::SignalOwnGroup => filter.deny(&calls![kill], &[In(0, vec![0])], EPERM),
        CallRule::SignalSupervisor => signals_to_supervisor(filter, ids),
        CallRule::KeepersRlimits => filter.deny(
            &calls![prlimit64],
            &[In(0, ids.keeper.clone()), NotNull(2)],
            EPERM,
        ),
        CallRule::OthersRlimits => others_rlimits(filter, not_permitted),
        CallRule::OthersScheduling => others_scheduling(filter, not_permitted),
        CallRule::Affinity => filter.deny(&calls![sched_setaffinity], &[], EPERM),
        CallRule::TruncateByPath => truncation(filter),
        CallRule::Metadata => filter.deny(
            &[&served_calls()[..], &unserved_calls()].concat(),
            &[],
            EPERM,
        ),
        CallRule::SetgidModes => chmod_with(filter, libc::S_ISGID, not_permitted),
        CallRule::Typing => filter.deny(&calls![ioctl], &[In(1, vec![TIOCSTI, TIOCLINUX])], EPERM),
        CallRule::NetworkSockets => network::allow_only(filter, &[]),
        CallRule::NonIpSockets => network::allow_only(filter, &network::IP_FAMILIES),
        CallRule::AddressableSockets => addressable_sockets(filter),
        CallRule::SystemVIpc => system_v_ipc(filter),
        CallRule::Sharing => sharing(filter),
        CallRule::Fork => {
            // Not EAGAIN, at which shells wait and try again.
            filter.deny(&legacy_calls![fork, vfork], &[], EPERM);
            filter.deny_clone(HasNoBit(0, libc::CLONE_THREAD as u32), EPERM);
        }
        // At ENOSYS, programs do without a ring, and every libc falls back to `clone`.
        CallRule::Rings => filter.deny(&calls![io_uring_setup], &[], ENOSYS),
        CallRule::Clone3 => filter.deny(&calls![clone3], &[], ENOSYS),
    }
}

fn hand_to_broker(filter: &mut Filter, service: Service) {
    let notify = SECCOMP_RET_USER_NOTIF;
    match service {
        Service::Metadata => {
            filter.deny(&unserved_calls(), &[], ENOSYS);
            filter.add(&served_calls(), &[], notify);
        }
        Service::SetgidFolders => chmod_with(filter, libc::S_ISGID, notify),
        Service::Terminals => {
            filter.add(
                &calls![ioctl],
                &[In(1, vec![TIOCSPTLCK, TIOCGPTPEER])],
                notify,
            );
            for (open, flags) in OPENS {
                filter.add(
                    &open,
                    &[
                        HasAnyBit(flags, O_RDWR),
                        HasNoBit(flags, O_CREAT | O_EXCL | __O_TMPFILE),
                    ],
                    notify,
                );
            }
        }
        Service::SharedMemory => shared_memory(filter),
        Service::Rlimits => others_rlimits(filter, notify),
        Service::Scheduling => others_scheduling(filter, notify),
        Service::Affinity => filter.add(&calls![sched_setaffinity], &[], notify),
        Service::Reservations => {
            let frees = (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_COLLAPSE_RANGE) as u32;
            filter.add(&calls![fallocate], &[HasNoBit(1, frees)], notify);
        }
        Service::Sockets => network::notify_broker(filter),
    }
}

/// Only the calls that `shm_open`, `sem_open` and `tmpfile` make, since a signal can interrupt each that waits.
fn shared_memory(filter: &mut Filter) {
    let notify = SECCOMP_RET_USER_NOTIF;
    let reading = (libc::O_NOFOLLOW | libc::O_CLOEXEC) as u32;
    // musl adds these two.
    let with_musls = reading | libc::O_NONBLOCK as u32 | linux_raw_sys::general::O_LARGEFILE;
    for (open, flags) in OPENS {
        filter.add(&open, &[HasAnyBit(flags, O_RDWR)], notify);
        filter.add(&open, &[In(flags, vec![reading, with_musls])], notify);
    }
    filter.add(&legacy_calls![link, unlink], &[], notify);
    if cfg!(target_arch = "aarch64") {
        filter.add(
            &calls![linkat, unlinkat],
            &[In(0, vec![libc::AT_FDCWD as u32])],
            notify,
        );
    }
}

fn others_rlimits(filter: &mut Filter, action: u32) {
    filter.add(
        &calls![prlimit64],
        &[NotIn(0, vec![ITSELF]), NotNull(2)],
        action,
    );
}

fn others_scheduling(filter: &mut Filter, action: u32) {
    const IOPRIO_WHO_PROCESS: u32 = 1;
    let is_not = |index, value| [NotIn(index, vec![value])];
    filter.deny(
        &calls![setpriority],
        &is_not(0, libc::PRIO_PROCESS as _),
        EPERM,
    );
    filter.deny(&calls![ioprio_set], &is_not(0, IOPRIO_WHO_PROCESS), EPERM);
    filter.add(&PRIORITY, &is_not(1, ITSELF), action);
    filter.add(&SCHEDULING, &is_not(0, ITSELF), action);
}

/// For a kernel whose Landlock has no signal scope.
fn signals_to_supervisor(filter: &mut Filter, ids: &SupervisorIds) {
    const EVERYONE: u32 = -1i32 as u32;
    let mut targets = [&ids.keeper[..], &[ids.front, EVERYONE]].concat();
    targets.extend(ids.groups.iter().map(|group| group.wrapping_neg()));
    let by_number = calls![
        kill,
        tkill,
        tgkill,
        rt_sigqueueinfo,
        rt_tgsigqueueinfo,
        pidfd_open
    ];
    filter.deny(&by_number, &[In(0, targets.clone())], EPERM);
    // It also takes an open /proc/PID, which seccomp can't look behind. Programs fall back to `kill`.
    filter.deny(&calls![pidfd_send_signal], &[], ENOSYS);
    // From inside one of our groups, `kill(0)` would reach us.
    filter.deny(&calls![setpgid], &[In(1, ids.groups.clone())], EPERM);
    // An fd's owner gets the signal that F_SETSIG names. Three calls name the owner in memory.
    let fcntl = [&calls![fcntl][..], &compat_calls![fcntl64]].concat();
    filter.deny(&fcntl, &[In(1, vec![F_SETOWN]), In(2, targets)], EPERM);
    filter.deny(&fcntl, &[In(1, vec![F_SETOWN_EX])], EPERM);
    filter.deny(&calls![ioctl], &[In(1, vec![FIOSETOWN, SIOCSPGRP])], EPERM);
}

/// Before Linux 6.2, Landlock lets a job empty any file that its uid may write.
fn truncation(filter: &mut Filter) {
    filter.deny(
        &[&calls![truncate][..], &compat_calls![truncate64]].concat(),
        &[],
        EACCES,
    );
    // Landlock checks only an open for writing. Both of these bits together mean no access at all.
    for (open, flags) in OPENS {
        let has = |bits| HasAnyBit(flags, bits);
        filter.deny(
            &open,
            &[has(O_TRUNC), HasNoBit(flags, O_WRONLY | O_RDWR)],
            EACCES,
        );
        filter.deny(&open, &[has(O_TRUNC), has(O_WRONLY), has(O_RDWR)], EACCES);
    }
    // Its flags are in memory, where seccomp can't see them. Programs fall back to `openat`.
    filter.deny(&calls![openat2], &[], ENOSYS);
}

/// Seccomp can't see an address, so the job gets only sockets that can't be given one.
fn addressable_sockets(filter: &mut Filter) {
    /// Set in SOCK_DGRAM and SOCK_RAW, which can send to any address, and in no connected type.
    const DATAGRAM_BIT: u32 = 2;
    const _: () = assert!((libc::SOCK_STREAM | libc::SOCK_SEQPACKET) as u32 & DATAGRAM_BIT == 0);
    let unix = || In(0, vec![libc::AF_UNIX as u32]);
    filter.deny(&calls![socket], &[unix()], EACCES);
    filter.deny(
        &calls![socketpair],
        &[unix(), HasAnyBit(1, DATAGRAM_BIT)],
        EACCES,
    );
    // Its arguments are in memory.
    #[cfg(target_arch = "x86_64")]
    filter.deny(&compat_calls![socketcall], &[], EACCES);
}

fn system_v_ipc(filter: &mut Filter) {
    let common = calls![
        shmget, shmat, shmctl, semget, semctl, msgget, msgsnd, msgrcv, msgctl, mq_open, mq_unlink
    ];
    // An id can be guessed, so the calls that only use one count too.
    #[cfg(target_arch = "x86_64")]
    let semaphores = [
        &crate::seccomp::native_calls![semop, semtimedop][..],
        &compat_calls![ipc],
    ]
    .concat();
    #[cfg(target_arch = "aarch64")]
    let semaphores = calls![semop, semtimedop];
    filter.deny(
        &[&common[..], &semaphores, &compat_calls![semtimedop_time64]].concat(),
        &[],
        EACCES,
    );
}

fn sharing(filter: &mut Filter) {
    // The session keyring is the caller's in any namespace. The others serve a stranger's program
    // mostly to attack the kernel, or to hold memory that nobody counts.
    filter.deny(
        &calls![
            add_key,
            request_key,
            keyctl,
            userfaultfd,
            perf_event_open,
            bpf
        ],
        &[],
        ENOSYS,
    );
    filter.deny(
        &[Call([Some(libc::SYS_memfd_secret as u32); 2])],
        &[],
        ENOSYS,
    );
    filter.deny_unknown();
    // Programs take this to mean a file system without extended attributes, and go on.
    let attributes = calls![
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
    filter.deny(&attributes, &[], EOPNOTSUPP);
    filter.deny(&calls![ioctl], &[In(1, FILE_IOCTLS.into())], EPERM);
    // In a user namespace of its own, the job could hold memory in places that nobody counts.
    let new_user = || HasAnyBit(0, libc::CLONE_NEWUSER as u32);
    filter.deny(&calls![unshare], &[new_user()], EPERM);
    filter.deny_clone(new_user(), EPERM);
    setuid_files(filter);
}

fn chmod_with(filter: &mut Filter, bit: u32, action: u32) {
    let by_path_or_fd = [legacy_calls![chmod], calls![fchmod]].concat();
    filter.add(&by_path_or_fd, &[HasAnyBit(1, bit)], action);
    filter.add(&calls![fchmodat, fchmodat2], &[HasAnyBit(2, bit)], action);
}

fn setuid_files(filter: &mut Filter) {
    let sets_id = |index| -> Argument { HasAnyBit(index, libc::S_ISUID | libc::S_ISGID) };
    chmod_with(filter, libc::S_ISUID, SECCOMP_RET_ERRNO | EPERM as u32);
    filter.deny(&legacy_calls![creat, mknod], &[sets_id(1)], EPERM);
    filter.deny(&calls![mknodat], &[sets_id(2)], EPERM);
    for (open, flags) in OPENS {
        filter.deny(
            &open,
            &[HasAnyBit(flags, O_CREAT | __O_TMPFILE), sets_id(flags + 1)],
            EPERM,
        );
    }
    // Its mode is in memory.
    filter.deny(&calls![openat2], &[], ENOSYS);
}
