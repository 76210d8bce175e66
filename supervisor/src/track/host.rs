//! Finds out what this host offers a tracker.

use super::cgroup::Cgroup;
use super::choice::{Host, Request};
use super::procfs::{self, Entry, kilobyte_lines, read_global};
use crate::error::Error;
use crate::limit::{Limit, UNLIMITED};
use crate::log::BestEffort;
use crate::sys;
use curfew_common::rlimit::Rlimit as Key;
use rustix::fs::{Mode, OFlags};
use rustix::process::{
    Pid, Resource, Rlimit, getpid, getrlimit, getuid, set_child_subreaper, setrlimit,
};
use rustix::thread::{CapabilitySet, capabilities};
use std::path::Path;

impl Host {
    /// Looks at the host, and at the folder of `--cgroup`. A fact that takes reading a file, and that
    /// can't matter to `request`, gets its usual value. The caller becomes a subreaper.
    pub fn probe(request: &Request, cgroup: Option<&Path>) -> Result<Self, Error> {
        let has_proc = procfs::is_usable();
        let info = rustix::system::sysinfo();
        let memory = info.totalram.saturating_mul(info.mem_unit.into());
        let unlimited_stack = request.limits.get(Limit::Stack) == Some(UNLIMITED);
        Ok(Self {
            has_proc,
            splits_resident_size: !request.wants_report || splits_resident_size(),
            allows_subreaper: adopt_orphans(),
            cgroup: cgroup.map(Cgroup::controllers).transpose()?,
            data_limit_covers_mmap: has_proc || data_limit_covers_mmap(),
            strict_overcommit: unlimited_stack
                && read_global("sys/vm/overcommit_memory") == Ok(Some(b"2\n".into())),
            uid: getuid().as_raw(),
            root_uid: if has_proc { root_uid() } else { Some(0) },
            may_exceed_nproc: request.keeps_capabilities && may_exceed_nproc(),
            cores: usable_cores(),
            memory,
            threads: machines_threads(info.procs, memory),
            keeper_threads: if request.isolated {
                own_threads().unwrap_or(1)
            } else {
                1
            },
            soft_stack_limit: getrlimit(Resource::Stack).current.unwrap_or(u64::MAX),
            hard_limits: Key::ALL.map(|key| getrlimit(resource(key)).maximum.unwrap_or(u64::MAX)),
        })
    }
}

/// Makes this process a subreaper, if it can. Orphans then become our children, so having no child
/// means that the job is gone.
pub fn adopt_orphans() -> bool {
    set_child_subreaper(Some(Pid::INIT)).is_ok() || getpid().is_init()
}

pub fn usable_cores() -> u64 {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into())
}

/// Runs `trial` with one of our own soft limits lowered to `value`.
pub fn under_rlimit<T>(
    resource: Resource,
    value: u64,
    trial: impl FnOnce() -> T,
) -> rustix::io::Result<T> {
    let original = getrlimit(resource);
    setrlimit(
        resource,
        Rlimit {
            current: Some(value),
            ..original
        },
    )?;
    let outcome = trial();
    setrlimit(resource, original).or_log("restore an rlimit");
    Ok(outcome)
}

/// gVisor, and Linux before 4.7, apply RLIMIT_DATA to `brk` alone.
pub fn data_limit_covers_mmap() -> bool {
    under_rlimit(Resource::Data, 4096, || sys::process::can_map(1 << 20)) == Ok(false)
}

/// Whether /proc tells anonymous memory from mapped files.
pub fn splits_resident_size() -> bool {
    let status = read_global("self/status").ok().flatten();
    status.is_some_and(|status| kilobyte_lines(&status, &["RssAnon"]).is_some())
}

/// /proc belongs to the machine's root in every user namespace.
fn root_uid() -> Option<u32> {
    const SHOWN_IF_UNMAPPED: u32 = 65534;
    let owner = rustix::fs::stat(c"/proc").map_or(0, |folder| folder.st_uid);
    // O_NOATIME is refused on a file whose owner has no uid here.
    let flags = OFlags::NOATIME | OFlags::CLOEXEC;
    if owner == SHOWN_IF_UNMAPPED && rustix::fs::open(c"/proc", flags, Mode::empty()).is_err() {
        return None;
    }
    Some(owner)
}

/// Either of two capabilities lifts RLIMIT_NPROC, but only in the first user namespace.
fn may_exceed_nproc() -> bool {
    const FIRST_USER_NAMESPACE: &str = "user:[4026531837]";
    let lifting = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE;
    let in_another = || {
        std::fs::read_link("/proc/self/ns/user")
            .is_ok_and(|name| name.as_os_str() != FIRST_USER_NAMESPACE)
    };
    capabilities(None).is_ok_and(|sets| sets.effective.intersects(lifting)) && !in_another()
}

/// `sysinfo` counts them in 16 bits. So many stacks alone take 1 GiB, so only a large machine can
/// overflow that.
fn machines_threads(by_sysinfo: u16, memory: u64) -> u64 {
    let exact = || {
        let load = std::fs::read_to_string("/proc/loadavg").ok()?;
        load.split_once('/')?.1.split(' ').next()?.parse().ok()
    };
    let by_proc = if memory >= 32 << 30 { exact() } else { None };
    by_proc.unwrap_or(0).max(by_sysinfo.into())
}

fn own_threads() -> Option<u64> {
    Some(Entry::open(getpid()).ok()??.process().ok()??.threads)
}

fn resource(key: Key) -> Resource {
    match key {
        Key::Cpu => Resource::Cpu,
        Key::AddressSpace => Resource::As,
        Key::Processes => Resource::Nproc,
        Key::OpenFiles => Resource::Nofile,
        Key::FileSize => Resource::Fsize,
        Key::Stack => Resource::Stack,
        Key::Data => Resource::Data,
    }
}
