//! The cgroup of `--cgroup`: the limits that it holds, and what it counts.

mod folder;

pub use folder::Cgroup;

use crate::error::Error;
use crate::limit::{Breach, Limit};
use crate::log::BestEffort;
use std::path::Path;

impl Cgroup {
    /// Makes a child of `delegated` that holds the job to so many bytes and threads.
    pub fn new(delegated: &Path, memory: Option<u64>, threads: Option<u64>) -> Result<Self, Error> {
        let needed = [memory.map(|_| "memory"), threads.map(|_| "pids")];
        let cgroup = Self::create(delegated, &Vec::from_iter(needed.into_iter().flatten()))?;
        cgroup.set("cgroup.max.descendants", 1)?;
        if let Some(bytes) = memory {
            cgroup.set("memory.max", bytes)?;
            // Without this the kernel would kill one process, and the others would run on.
            cgroup.set("memory.oom.group", 1)?;
            cgroup
                .set("memory.swap.max", 0)
                .or_log("keep the job from swapping");
        }
        if let Some(threads) = threads {
            cgroup.set("pids.max", threads)?;
        }
        Ok(cgroup)
    }

    /// Whether the job can swap out memory that the cgroup does not count.
    pub(super) fn leaves_swap_open(&self) -> bool {
        rustix::system::sysinfo().totalswap > 0
            && self.value("memory.max").is_some()
            && self.value("memory.swap.max").is_none()
    }

    /// In nanoseconds, of every process that has ever been in it.
    pub(super) fn cpu_time(&self) -> u64 {
        self.keyed("cpu.stat", "usage_usec").unwrap_or(0) * 1000
    }

    /// In bytes, cached files included. `None` before Linux 5.19.
    pub(super) fn peak_memory(&self) -> Option<u64> {
        self.value("memory.peak")
    }

    /// Whether the job has needed more than `limit` of memory that the kernel can't reclaim.
    pub(super) fn memory_breach(&self, limit: u64) -> Option<Breach> {
        // The local events leave out a shortage in a cgroup above this one.
        let ran_out = self.keyed("memory.events.local", "oom") > Some(0);
        // TCP buffers are charged even past the limit, and never call for a kill.
        let forced = || {
            let size = |kind| self.keyed("memory.stat", kind).unwrap_or(0);
            self.value("memory.current") > Some(limit)
                && size("sock") + size("anon") + size("shmem") > limit
        };
        (ran_out || forced()).then(|| Breach {
            limit: Limit::Memory,
            value: limit,
            seen: self.peak_memory().unwrap_or(0).max(limit),
        })
    }
}
