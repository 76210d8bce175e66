//! The rlimits that hold, or back, the job's limits.

use super::host::under_rlimit;
use super::{Enforced, Status, Usage};
use crate::limit::{AUTO, Breach, Limit, Limits, Spec, UNLIMITED};
use crate::output::Summary;
use crate::spec::JobSpec;
use crate::start::LaunchReport;
use crate::sys::fork::holds_in_child;
use crate::units::SECOND;
use curfew_common::rlimit::{MAX_VALUE, Rlimit};
use rustix::process::{Resource, getuid};
use rustix::thread::{CapabilitySet, capabilities};

/// What dash, bash and busybox print when a child dies of SIGXFSZ.
pub const SHELLS_SIGXFSZ_NOTICE: &str = "File size limit exceeded";

/// The rlimit for one limit, where nothing else holds it.
pub fn plain(row: &Spec, limits: &Limits) -> Option<u64> {
    Some(match (row.limit, limits.get(row.limit)?) {
        (Limit::Cpu, nanoseconds) => nanoseconds.div_ceil(SECOND),
        // It shares RLIMIT_NPROC with `--nproc`, whose row sets that.
        (Limit::Processes, _) => return None,
        // The rlimit counts every thread of the uid, in other containers too. This leaves room for
        // all that may be the uid's now.
        (Limit::Nproc, AUTO) => {
            let own = automatic_threads(limits.get(Limit::Processes)?);
            own.saturating_add(host_threads()).min(MAX_VALUE)
        }
        (_, value) => value,
    })
}

/// For a limit that only its rlimit holds.
pub fn enforcement(
    row: &Spec,
    asked: u64,
    spec: &JobSpec,
    launch: &LaunchReport,
) -> Option<Enforced> {
    let applied = row.rlimit.and_then(|rlimit| launch.applied(rlimit));
    let binds = |_: &u64| row.limit != Limit::Nproc || nproc_binds(spec);
    let enforced = held_at(applied.filter(binds), applied.unwrap_or(asked));
    // Neither word sets an rlimit when there is no process limit to back, or no hard limit to reach.
    (![AUTO, UNLIMITED].contains(&enforced.value)).then_some(enforced)
}

/// Where an rlimit binds, its value is the true one: it may be rounded or clamped.
pub fn held_at(binding: Option<u64>, asked: u64) -> Enforced {
    binding.map_or(
        Enforced {
            value: asked,
            by: Vec::new(),
        },
        |value| Enforced::by("rlimit", value),
    )
}

/// RLIMIT_NPROC does not bind the host's root, or a process with either of two capabilities there.
pub fn nproc_binds(spec: &JobSpec) -> bool {
    const INITIAL_USER_NAMESPACE: &str = "user:[4026531837]";
    if let Some(user) = spec
        .user
        .as_ref()
        .filter(|user| user.uid != getuid().as_raw())
    {
        return user.uid != 0;
    }
    let namespace = std::fs::read_link("/proc/self/ns/user");
    if !namespace.is_ok_and(|name| name.as_os_str() == INITIAL_USER_NAMESPACE) {
        // Our uid here says nothing of our uid on the host, so we try.
        return under_rlimit(Resource::Nproc, 0, || holds_in_child(|| true)) == Ok(false);
    }
    let exempting = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE;
    let keeps_exemption =
        !spec.shield && capabilities(None).is_ok_and(|sets| sets.effective.intersects(exempting));
    !getuid().is_root() && !keeps_exemption
}

/// The threads that `--nproc auto` allows a job of so many processes.
pub fn automatic_threads(processes: u64) -> u64 {
    const FOR_EACH_PROCESS: u64 = 64;
    const LEAST: u64 = 4096;
    processes.saturating_mul(FOR_EACH_PROCESS).max(LEAST)
}

fn host_threads() -> u64 {
    let info = rustix::system::sysinfo();
    // The count has 16 bits. Their stacks alone take 1 GiB, so only a large host can overflow it.
    let large = info.totalram.saturating_mul(info.mem_unit.into()) >= 32 << 30;
    let exact = || {
        let load = std::fs::read_to_string("/proc/loadavg").ok()?;
        load.split_once('/')?.1.split(' ').next()?.parse().ok()
    };
    large
        .then(exact)
        .flatten()
        .unwrap_or(0)
        .max(info.procs.into())
}

/// The rlimit that the command died of. A shell passes a child's death on as 128+N, but any job can
/// exit with that number, so it counts only with other evidence.
pub fn fatal_rlimit(
    status: Status,
    launch: &LaunchReport,
    usage: &Usage,
    streams: &[Summary],
) -> Option<Breach> {
    let noticed =
        |stream: &Summary| String::from_utf8_lossy(&stream.recent).contains(SHELLS_SIGXFSZ_NOTICE);
    let (limit, value, seen) = match i32::from(status.shell_code()) - 128 {
        libc::SIGXFSZ if matches!(status, Status::Signaled(_)) || streams.iter().any(noticed) => {
            (Limit::FileSize, launch.applied(Rlimit::FileSize)?, None)
        }
        libc::SIGXCPU => (
            Limit::Cpu,
            launch.applied(Rlimit::Cpu)?.saturating_mul(SECOND),
            usage.cpu,
        ),
        _ => return None,
    };
    let seen = seen.map_or(value, |cpu| cpu.as_nanos() as u64);
    // The kernel counts CPU time in ticks, so it can fire a little early; far earlier, it didn't.
    (seen >= value / 2).then_some(Breach { limit, value, seen })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limit::Value::Fixed;

    #[test]
    fn the_automatic_nproc_has_room_and_never_overflows() {
        assert_eq!([1, 1000].map(automatic_threads), [4096, 64_000]);
        let mut limits = Limits::default();
        limits.set(Limit::Nproc, Some(Fixed(AUTO)));
        limits.set(Limit::Processes, Some(Fixed(MAX_VALUE)));
        assert_eq!(plain(Limit::Nproc.spec(), &limits), Some(MAX_VALUE));
    }
}
