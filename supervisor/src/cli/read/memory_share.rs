//! `--memory 80%`: a share of the container's limit, or else of the machine's memory.

use crate::units::{Flaw, scaled, trim};
use std::path::Path;

/// The parts into which one per cent is divided.
const PARTS: u64 = 1_000_000;

/// In bytes. `percent` is the text before the `%`.
pub fn parse(percent: &str) -> Result<u64, Flaw> {
    let (percent, whole) = (trim(percent), u128::from(100 * PARTS));
    let digits = percent.strip_prefix('-').unwrap_or(percent);
    match scaled(digits, PARTS).ok_or(Flaw::Malformed)? {
        parts if parts == 0 || digits != percent => Err(Flaw::Negative),
        parts if parts > whole => Err(Flaw::TooLarge),
        parts => Ok(((u128::from(available()) * parts / whole) as u64).max(1)),
    }
}

fn available() -> u64 {
    let info = rustix::system::sysinfo();
    let machine = info.totalram.saturating_mul(info.mem_unit.into());
    let memberships = read("/proc/self/cgroup").unwrap_or_else(|| "0::/".into());
    // The memory controller is in one hierarchy alone, and that of cgroup v2 is listed last.
    let limit = memberships.lines().find_map(cgroup_limit);
    limit.map_or(machine, |limit| limit.min(machine))
}

/// The lowest memory limit of a cgroup and its ancestors, from a line of /proc/self/cgroup. In a
/// container the mount's root is the container's own cgroup, which the last ancestor finds.
fn cgroup_limit(membership: &str) -> Option<u64> {
    let (controllers, cgroup) = membership.split_once(':')?.1.split_once(':')?;
    let (mount, file) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max"),
        v1 if v1.split(',').any(|name| name == "memory") => {
            ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
        }
        _ => return None,
    };
    let limit = |cgroup: &Path| {
        let text = read(&format!("{mount}{}/{file}", cgroup.display()));
        text?.trim().parse().ok()
    };
    Path::new(cgroup).ancestors().filter_map(limit).min()
}

fn read(path: &str) -> Option<String> {
    std::fs::read_to_string(path).ok()
}
