//! Finds out what this host has for measuring a job and bounding it.

use crate::error::Error;
use crate::host::Accounting;
use crate::limit::{Limit, UNLIMITED};
use crate::log::BestEffort;
use crate::settings::Settings;
use crate::sys;
use crate::track::procfs::{self, kilobyte_lines, read_global};
use crate::track::{Cgroup, usable_cores};
use curfew_common::rlimit::Rlimit as Key;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, getuid, setrlimit};
use rustix::thread::CapabilitySet;

/// A fact that takes reading a file, and that can't matter to `settings`, gets its usual value.
pub fn probe(settings: &Settings, capabilities: CapabilitySet) -> Result<Accounting, Error> {
    let has_proc = procfs::is_usable() && children_share_our_pids();
    let info = rustix::system::sysinfo();
    let memory = info.totalram.saturating_mul(info.mem_unit.into());
    let unlimited_stack = settings.limits.get(Limit::Stack) == Some(UNLIMITED);
    Ok(Accounting {
        has_proc,
        splits_resident_size: !settings.wants_result || splits_resident_size(),
        cgroup: settings
            .cgroup
            .as_deref()
            .map(Cgroup::controllers)
            .transpose()?,
        data_limit_covers_mmap: has_proc || data_limit_covers_mmap(),
        strict_overcommit: unlimited_stack
            && read_global("sys/vm/overcommit_memory") == Ok(Some(b"2\n".into())),
        uid: getuid().as_raw(),
        root_uid: if has_proc { root_uid() } else { Some(0) },
        may_exceed_nproc: !settings.containment.shield && may_exceed_nproc(capabilities),
        cores: usable_cores(),
        memory,
        threads: machines_threads(info.procs, memory),
        soft_stack_limit: getrlimit(Resource::Stack).current.unwrap_or(u64::MAX),
        hard_limits: Key::ALL.map(|key| getrlimit(resource(key)).maximum.unwrap_or(u64::MAX)),
    })
}

/// After `unshare --pid` they don't, and /proc would show the keeper strangers under its job's pids.
fn children_share_our_pids() -> bool {
    let link = |name| rustix::fs::readlink(name, Vec::new());
    match link(c"/proc/self/ns/pid_for_children") {
        Ok(theirs) => link(c"/proc/self/ns/pid") == Ok(theirs),
        // The link is there, and leads nowhere until that namespace has a process.
        Err(_) => rustix::fs::lstat(c"/proc/self/ns/pid_for_children").is_err(),
    }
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
fn may_exceed_nproc(capabilities: CapabilitySet) -> bool {
    const FIRST_USER_NAMESPACE: &str = "user:[4026531837]";
    let lifting = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE;
    let in_another = || {
        std::fs::read_link("/proc/self/ns/user")
            .is_ok_and(|name| name.as_os_str() != FIRST_USER_NAMESPACE)
    };
    capabilities.intersects(lifting) && !in_another()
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
