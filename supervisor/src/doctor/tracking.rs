//! What `doctor` tries of the ways to follow a job.

use super::{Check, Pair, Trial, require};
use crate::error::reason;
use crate::plan::limits::{NO_PROC, ROUGH_MEMORY};
use crate::probe::accounting;
use crate::track::procfs::{self, Entry, kilobyte_lines};
use crate::track::{Cgroup, NO_SUBREAPER, adopt_orphans, listed_children};
use rustix::process::{Resource, Signal, getpid, pidfd_send_signal};
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

#[rustfmt::skip]
pub fn checks(pair: &Pair) -> Vec<Check> {
    let has_proc = procfs::is_usable();
    let own = Entry::open(getpid()).ok().flatten().filter(|_| has_proc);
    let rollup = own
        .and_then(|own| own.read("smaps_rollup").ok()?)
        .and_then(|text| kilobyte_lines(&text, &["Pss_Anon"]));
    // In a child, as the keeper is: gVisor accepts the call from PID 1 alone.
    let subreaper = crate::sys::fork::holds_in_child(adopt_orphans);
    vec![
        Check::new("proc", require(has_proc, "it is not mounted for this PID namespace"), "CPU time, memory and processes are limited for the whole job", NO_PROC),
        Check::new("subreaper", require(subreaper, "the kernel refused it"), "every descendant is cleaned up, however it detached", NO_SUBREAPER),
        Check::new("children", require(has_proc && matches!(listed_children(), Ok(Some(_))), "/proc has no children files"), "watching reads only the job's own processes", "finding the job's processes takes a search of all, which is slower"),
        Check::new("smaps_rollup", require(rollup.is_some(), "/proc gives no Pss_Anon"), "shared memory counts once, and mapped files are free", if accounting::splits_resident_size() { "pages that forks share count once for each" } else { ROUGH_MEMORY }),
        Check::new("pidfd", try_pidfd(), "a signal can't hit a stranger that has taken over a pid", "signals go by pid, just after the process was seen to be the job's"),
        Check::new("rlimit_nproc", try_nproc(pair), "the kernel backs --processes with a hard bound", "only sampling holds --processes, so a fork storm can overshoot it further"),
        Check::new("rlimit_data", require(accounting::data_limit_covers_mmap(), "it does not cover mmap"), "without /proc, each process's memory would still be bounded", "without /proc, nothing would hold --memory"),
        Check::new("disk", pair.works(&["--disk", "1M", "--scratch"]), "--disk works", "--disk refuses to run the job"),
        Check::new("cgroup", try_cgroup(), "this user has a cgroup v2 folder with the memory and pids controllers to name with --cgroup", "--cgroup has no folder nearby to work with, so memory is held by sampling"),
    ]
}

/// Only looks, since no cgroup is touched unless it is named. A process can be moved only within a
/// tree that is delegated as a whole, so the folder is ours or one above it.
fn try_cgroup() -> Trial {
    let own = std::fs::read_to_string("/proc/self/cgroup").map_err(reason)?;
    let path = own
        .lines()
        .find_map(|line| line.strip_prefix("0::/"))
        .ok_or("there is no cgroup v2")?;
    let folder = Path::new("/sys/fs/cgroup").join(path);
    require(
        folder.ancestors().any(Cgroup::is_delegated),
        "none at or above our own is delegated",
    )
}

fn try_pidfd() -> Trial {
    require(procfs::is_usable(), "it is used through /proc")?;
    let own = std::fs::File::open("/proc/self").map_err(reason)?;
    pidfd_send_signal(own, Signal::URG).map_err(reason)
}

fn try_nproc(pair: &Pair) -> Trial {
    let mut command = Command::new(&pair.supervisor);
    command.arg("--version").stdin(Stdio::inherit());
    let started =
        accounting::under_rlimit(Resource::Nproc, 0, || command.output()).map_err(reason)?;
    require(
        started.is_err_and(|error| error.kind() == ErrorKind::WouldBlock),
        "it does not bind this user",
    )
}
