//! The memory of one process, and of several with each page counted once.

use crate::procfs::{Entry, Process, kilobyte_lines};
use crate::sys::process::share_memory;
use rustix::io::Result;
use rustix::param::page_size;

/// What one process has resident or swapped out, in bytes. Other processes may hold the same pages.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub process: Process,
    pub anonymous: u64,
    pub shared: u64,
    pub files: u64,
}

impl Footprint {
    /// What counts against the budget.
    pub fn held(&self) -> u64 {
        self.anonymous + self.shared
    }

    /// One for each live address space among `members`.
    pub fn of_all(members: &[Process]) -> Result<Vec<Self>> {
        let mut footprints = Vec::new();
        for process in members
            .iter()
            .filter(|process| process.is_live() && !borrows_memory(process, members))
        {
            footprints.extend(Self::read(process)?);
        }
        Ok(footprints)
    }

    fn read(process: &Process) -> Result<Option<Self>> {
        let Some(status) = read(process, "status")? else {
            return Ok(None);
        };
        let size = |names: &[&str]| kilobyte_lines(&status, names);
        // gVisor has only the sum, which is too high but never too low.
        let anonymous = size(&["RssAnon", "VmSwap"]).or_else(|| size(&["VmRSS"]));
        Ok(anonymous.map(|anonymous| Self {
            process: *process,
            anonymous,
            shared: size(&["RssShmem"]).unwrap_or(0),
            files: size(&["RssFile"]).unwrap_or(0),
        }))
    }
}

/// The memory of all of them, each page once. It takes about 25 µs for each MiB that they map.
pub fn count_once(footprints: &[Footprint]) -> Result<u64> {
    let mut shares = Vec::new();
    for footprint in footprints {
        let rollup = read(&footprint.process, "smaps_rollup")?;
        let share =
            rollup.and_then(|text| kilobyte_lines(&text, &["Pss_Anon", "Pss_Shmem", "SwapPss"]));
        // A process that denies us the file pays for all that it maps.
        shares.push(share.unwrap_or(footprint.held()));
    }
    // Pages that one let go of meanwhile may also be in the share of one that was read after it.
    let mut total = 0;
    for (footprint, share) in footprints.iter().zip(shares) {
        let still_held = Footprint::read(&footprint.process)?.map_or(0, |now| now.held());
        total += share.saturating_sub(footprint.held().saturating_sub(still_held));
    }
    Ok(total)
}

/// Whether it runs in its parent's address space, as between `vfork` and exec.
fn borrows_memory(process: &Process, members: &[Process]) -> bool {
    let parent = || {
        members
            .iter()
            .find(|parent| Some(parent.pid) == process.parent)
    };
    let sizes = |process: &Process| (process.address_space, process.resident_pages);
    // Docker denies `kcmp`. A real fork starts without its parent's file pages, so its sizes differ.
    let alike = |parent: &Process| {
        let ((space, pages), (parents_space, parents_pages)) = (sizes(process), sizes(parent));
        space == parents_space && pages.abs_diff(parents_pages) * (page_size() as u64) < 64 << 10
    };
    process.forked
        && parent().is_some_and(|parent| {
            share_memory(process.pid, parent.pid).unwrap_or_else(|_| alike(parent))
        })
}

fn read(process: &Process, name: &str) -> Result<Option<Vec<u8>>> {
    let Some(entry) = Entry::open(process.pid)? else {
        return Ok(None);
    };
    // Once the first thread has exited, only the others show the memory.
    match process
        .first_thread_exited()
        .then(|| entry.threads())
        .transpose()?
        .as_deref()
    {
        Some([.., thread]) => entry.read(&format!("task/{thread}/{name}")),
        _ => entry.read(name),
    }
}
