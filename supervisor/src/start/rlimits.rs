//! The rlimits that hold, or back, the job's limits.

use crate::host::Host;
use crate::limit::{Limit, Limits, SPECS};
use crate::settings::AUTO;
use crate::units::SECOND;
use curfew_common::rlimit::MAX_VALUE;

/// The launcher's `--limits`.
pub fn to_json(limits: &Limits, host: Host) -> String {
    let member = |spec: &crate::limit::Spec| {
        let value = match (spec.limit, limits.get(spec.limit)?) {
            (Limit::Cpu, nanoseconds) => nanoseconds.div_ceil(SECOND),
            // RLIMIT_DATA counts what is only reserved, so it is a last resort.
            (Limit::Memory, _) if host.proc => return None,
            (Limit::Processes, _) => return None,
            (Limit::Nproc, AUTO) => {
                automatic_nproc(limits.get(Limit::Processes)?, host_threads(host))
            }
            (_, value) => value,
        };
        Some(format!("\"{}\":{value}", spec.rlimit?.key()))
    };
    format!(
        "{{{}}}",
        SPECS
            .iter()
            .filter_map(member)
            .collect::<Vec<_>>()
            .join(",")
    )
}

/// RLIMIT_NPROC counts every thread of the uid, in other containers too. This leaves room for all
/// that may be the uid's now, for the job's own threads, and for other jobs that start beside it.
fn automatic_nproc(processes: u64, host_threads: u64) -> u64 {
    processes
        .saturating_mul(64)
        .max(4096)
        .saturating_add(host_threads)
        .min(MAX_VALUE)
}

fn host_threads(host: Host) -> u64 {
    let info = rustix::system::sysinfo();
    // The count has 16 bits. Their stacks alone take 1 GiB, so only a large host can overflow it.
    let large = info.totalram.saturating_mul(info.mem_unit.into()) >= 32 << 30;
    let exact = || {
        let load = std::fs::read_to_string("/proc/loadavg").ok()?;
        load.split_once('/')?.1.split(' ').next()?.parse().ok()
    };
    (large && host.proc)
        .then(exact)
        .flatten()
        .unwrap_or(0)
        .max(info.procs.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_rlimit_is_only_for_a_job_that_cannot_be_watched() {
        let mut limits = Limits::default();
        limits.set(Limit::Cpu, Some(SECOND + 1));
        limits.set(Limit::Memory, Some(5));
        limits.set(Limit::Nproc, Some(AUTO));
        let json = |proc| {
            to_json(
                &limits,
                Host {
                    subreaper: true,
                    proc,
                },
            )
        };
        assert_eq!(json(true), r#"{"cpu_seconds":2}"#);
        assert_eq!(json(false), r#"{"cpu_seconds":2,"data_bytes":5}"#);
    }

    #[test]
    fn the_automatic_nproc_has_room_and_never_overflows() {
        assert_eq!(automatic_nproc(1, 100), 4196);
        assert_eq!(automatic_nproc(1000, 100), 64_100);
        assert_eq!(automatic_nproc(MAX_VALUE, 100), MAX_VALUE);
    }
}
