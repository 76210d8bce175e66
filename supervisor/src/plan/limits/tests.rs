use super::*;
use crate::host::Controllers;
use Limit::{AddressSpace, Cpu, Disk, Memory, Nproc, OpenFiles, Processes, Stack, Wall};

const MIB: u64 = 1 << 20;

/// An ordinary user on a current kernel.
pub const USER: Accounting = Accounting {
    has_proc: true,
    splits_resident_size: true,
    cgroup: None,
    data_limit_covers_mmap: true,
    strict_overcommit: false,
    uid: 1000,
    root_uid: Some(0),
    may_exceed_nproc: false,
    cores: 4,
    memory: 8192 * MIB,
    threads: 500,
    soft_stack_limit: 8 * MIB,
    hard_limits: [u64::MAX; Rlimit::ALL.len()],
};

const BUDGETS: [(Limit, u64); 4] = [
    (Cpu, SECOND / 2),
    (Memory, 256 * MIB),
    (Processes, 8),
    (Nproc, AUTO),
];

fn request(values: &[(Limit, u64)]) -> Request {
    let mut request = Request::default();
    for &(limit, value) in values {
        request.limits.set(limit, Some(value));
    }
    request
}

fn with_cgroup(memory: bool, pids: bool) -> Accounting {
    let cgroup = Some(Controllers { memory, pids });
    Accounting { cgroup, ..USER }
}

fn with_hard_limit(rlimit: Rlimit, value: u64) -> Accounting {
    let mut host = USER;
    host.hard_limits[rlimit as usize] = value;
    host
}

fn holders(request: &Request, host: &Accounting) -> String {
    let holds = choose(request, host).unwrap().holds;
    let lists: Vec<_> = holds.iter().map(|hold| hold.by.join("+")).collect();
    lists.join(", ")
}

#[test]
#[rustfmt::skip]
fn each_host_holds_the_budgets_in_its_own_way() {
    for (host, expected) in [
        (USER, "supervisor, supervisor, supervisor+rlimit, rlimit"),
        (Accounting { uid: 0, ..USER }, "supervisor, supervisor, supervisor, "),
        (Accounting { uid: 0, root_uid: None, ..USER }, "supervisor, supervisor, supervisor+rlimit, rlimit"),
        (Accounting { root_uid: Some(1000), ..USER }, "supervisor, supervisor, supervisor, "),
        (with_cgroup(true, true), "supervisor+cgroup, cgroup+supervisor, supervisor+cgroup, cgroup"),
        (Accounting { has_proc: false, ..USER }, "rlimit, rlimit, rlimit, rlimit"),
        (Accounting { has_proc: false, uid: 0, data_limit_covers_mmap: false, ..USER }, "rlimit, , , "),
    ] {
        assert_eq!(holders(&request(&BUDGETS), &host), expected, "{host:?}");
    }
}

#[test]
#[rustfmt::skip]
fn the_thread_limit_binds_by_the_jobs_own_privileges() {
    let threads = request(&[(Nproc, 5)]);
    let (root, capable) = (Accounting { uid: 0, ..USER }, Accounting { may_exceed_nproc: true, ..USER });
    assert_eq!(holders(&Request { other_uid: Some(7), ..threads }, &root), "rlimit");
    assert_eq!(holders(&threads, &capable), "rlimit");
    assert_eq!(holders(&Request { keeps_capabilities: true, ..threads }, &capable), "");
    let isolated = choose(&Request { isolated: true, keeper_threads: 2, ..threads }, &USER).unwrap();
    assert_eq!((isolated.rlimit(Rlimit::Processes), isolated.value(Nproc)), (Some(7), Some(5)));
}

#[test]
fn a_cgroup_is_refused_if_it_could_not_hold_the_limits() {
    let refusal = |host| choose(&request(&BUDGETS), &host).err();
    let missing = |name| Some(Refusal::MissingController(name));
    assert_eq!(refusal(with_cgroup(false, true)), missing("memory"));
    assert_eq!(refusal(with_cgroup(true, false)), missing("pids"));
    let blind = Accounting {
        has_proc: false,
        ..with_cgroup(true, true)
    };
    assert_eq!(refusal(blind), Some(Refusal::CgroupWithoutProc));
    assert!(choose(&request(&[(Cpu, 1)]), &with_cgroup(false, false)).is_ok());
}

#[test]
fn an_rlimit_is_reported_as_it_is_set() {
    let lowered = with_hard_limit(Rlimit::OpenFiles, 100);
    let files = choose(&request(&[(OpenFiles, 256)]), &lowered).unwrap();
    assert_eq!(files.value(OpenFiles), Some(100));

    let blind = Accounting {
        has_proc: false,
        ..USER
    };
    let rounded = choose(&request(&[(Cpu, SECOND / 2), (Disk, 1)]), &blind).unwrap();
    assert_eq!(rounded.value(Cpu), Some(SECOND));
    assert_eq!(rounded.caveats, [NO_PROC, NO_DELETED_FILES]);

    let behind = choose(&request(&[(Cpu, SECOND), (Wall, 9 * SECOND)]), &USER).unwrap();
    assert_eq!(behind.rlimits, [(Rlimit::Cpu, 42)]);
}

#[test]
fn the_automatic_nproc_has_room_and_never_overflows() {
    let rlimit = |processes| {
        let choice = choose(&request(&[(Nproc, AUTO), (Processes, processes)]), &USER);
        choice.unwrap().rlimit(Rlimit::Processes).unwrap()
    };
    assert_eq!([1, 1000, MAX_VALUE].map(rlimit), [4596, 64_500, MAX_VALUE]);
    assert_eq!(holders(&request(&[(Nproc, AUTO)]), &USER), "");
}

#[test]
#[rustfmt::skip]
fn an_unlimited_stack_is_finite_wherever_reserving_is_free() {
    for (other, host, soft) in [
        ((Memory, 256 * MIB), USER, 320 * MIB),
        ((Memory, MIB), USER, 17 * MIB),
        ((Memory, MIB), Accounting { soft_stack_limit: 64 * MIB, ..USER }, 64 * MIB),
        ((Cpu, 1), USER, 7168 * MIB),
        ((Cpu, 1), Accounting { memory: 1 << 40, ..USER }, 16 << 30),
        ((Cpu, 1), with_hard_limit(Rlimit::Stack, 4 * MIB), 4 * MIB),
        ((AddressSpace, 256 * MIB), USER, u64::MAX),
        ((Memory, MIB), Accounting { strict_overcommit: true, ..USER }, u64::MAX),
        ((Memory, MIB), Accounting { has_proc: false, ..USER }, u64::MAX),
    ] {
        let choice = choose(&request(&[(Stack, UNLIMITED), other]), &host).unwrap();
        assert_eq!(choice.soft_stack_limit, Some(soft), "{other:?} {host:?}");
        assert_eq!(choice.caveats.contains(&SMALL_THREAD_STACKS), soft == u64::MAX);
    }
}
