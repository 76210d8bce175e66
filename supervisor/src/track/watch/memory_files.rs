//! Memory that stays allocated whether or not a process maps it: memfds, deleted tmpfs files,
//! System V segments, and all that is on a tmpfs of the job's own.

use super::walk::{BLOCK, FileId, file_id, status};
use crate::sys::clock::own_cpu_time;
use crate::track::procfs::{self, Entry, Process, UnlinkedFile, number};
use crate::track::{Namespaces, Setup};
use rustix::fd::OwnedFd;
use rustix::fs::{Dev, fstat, fstatvfs, makedev};
use rustix::io::Result;
use rustix::process::{Pid, getpid};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// A scan is made this often even if the host's shared memory seems unchanged.
const RESCAN: Duration = Duration::from_millis(250);

/// Unless the limit is at stake, scans are this many times their own CPU time apart.
const REST: u32 = 20;

/// Files in memory that the keeper holds for the job. Any thread may change the list.
pub type HeldFiles = Arc<Mutex<Vec<File>>>;

#[derive(Default)]
pub struct MemoryFiles {
    /// The nameless files that `--pass-fd` gave the job, which we no longer hold.
    passed: Vec<FileId>,
    held: HeldFiles,
    /// Where the job has them, every System V object that we see is its own.
    namespaces: Option<Namespaces>,
    /// When the job started, in seconds since 1970.
    started: u64,
    /// What the last scan found.
    bytes: u64,
    files: BTreeSet<FileId>,
    segments: BTreeSet<u64>,
    last_scan: Option<Scan>,
}

struct Scan {
    ended: Instant,
    cost: Duration,
    host_bytes: u64,
}

impl MemoryFiles {
    pub fn new(setup: Setup) -> Self {
        let passed = if setup.inherits_fds {
            held_by_us().unwrap_or_default()
        } else {
            Vec::new()
        };
        let started = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        Self {
            passed,
            held: setup.held_files,
            namespaces: setup.namespaces,
            started,
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Scans if that is due, since listing every fd at every sample would be slow. Returns whether a
    /// change is still waiting for its scan. `headroom` is what is left of the budget.
    pub fn refresh(&mut self, members: &[Process], headroom: u64) -> Result<bool> {
        if let Some(last) = &self.last_scan {
            let (host_bytes, age) = (host_shared_memory(), last.ended.elapsed());
            let changed = host_bytes != last.host_bytes;
            let urgent = host_bytes.saturating_sub(last.host_bytes) > headroom;
            if !urgent && (age < last.cost * REST || !changed && age < RESCAN) {
                return Ok(changed);
            }
        }
        self.scan(members).map(|_| false)
    }

    /// Returns the bytes that they take now.
    pub fn scan(&mut self, members: &[Process]) -> Result<u64> {
        let (start, host_bytes) = (own_cpu_time(), host_shared_memory());
        self.bytes =
            self.scan_open_files(members)? + self.scan_segments(members)? + self.private_bytes()?;
        self.last_scan = Some(Scan {
            ended: Instant::now(),
            cost: own_cpu_time().saturating_sub(start),
            host_bytes,
        });
        Ok(self.bytes)
    }

    /// What is still there when the job's processes are gone.
    pub fn left_behind(&mut self) -> u64 {
        let possible =
            self.namespaces.is_some() || !self.segments.is_empty() || !self.held_sizes().is_empty();
        if possible {
            self.scan(&[]).unwrap_or(0)
        } else {
            0
        }
    }

    /// The lines of sizes for each mapping in `smaps` whose pages [`Self::bytes`] already counts.
    pub fn mappings_in<'a>(&self, smaps: &'a [u8]) -> Vec<&'a [u8]> {
        let private: Vec<Dev> = self.private_devices().collect();
        let (mut mappings, mut offset, mut counted_from) = (Vec::new(), 0, None);
        for line in smaps.split_inclusive(|&byte| byte == b'\n') {
            if let Some((file, is_segment)) = mapped_file(line) {
                mappings.extend(counted_from.map(|from| &smaps[from..offset]));
                let counted = if is_segment {
                    self.segments.contains(&file.1)
                } else {
                    self.files.contains(&file) || private.contains(&file.0)
                };
                counted_from = counted.then_some(offset);
            }
            offset += line.len();
        }
        mappings.extend(counted_from.map(|from| &smaps[from..]));
        mappings
    }

    fn private_filesystems(&self) -> impl Iterator<Item = &OwnedFd> {
        self.namespaces
            .iter()
            .flat_map(|namespaces| &namespaces.filesystems)
    }

    fn private_devices(&self) -> impl Iterator<Item = Dev> {
        let device = |root| Some(fstat(root).ok()?.st_dev);
        self.private_filesystems().filter_map(device)
    }

    fn held_sizes(&self) -> BTreeMap<FileId, u64> {
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let files = held.iter().filter_map(|file| status(file, c"").ok());
        files
            .map(|file| (file_id(&file), file.stx_blocks * BLOCK))
            .collect()
    }

    fn scan_open_files(&mut self, members: &[Process]) -> Result<u64> {
        let private: Vec<Dev> = self.private_devices().collect();
        let mut sizes = self.held_sizes();
        for file in held_by_job(members)? {
            let id = file_id(&file.status);
            if file.is_in_memory && !private.contains(&id.0) && !self.passed.contains(&id) {
                sizes.insert(id, file.status.stx_blocks * BLOCK);
            }
        }
        self.files = sizes.keys().copied().collect();
        Ok(sizes.values().sum())
    }

    /// A segment is the job's if one of its processes made it.
    fn scan_segments(&mut self, members: &[Process]) -> Result<u64> {
        let rows = ipc_table("shm", ["shmid", "cpid", "ctime", "rss", "swap"])?;
        let earlier = std::mem::take(&mut self.segments);
        let mut bytes = 0;
        for [id, creator, changed, resident, swapped] in rows {
            let is_creator = |process: &Process| Pid::from_raw(creator as i32) == Some(process.pid);
            // The kernel stamps it from a clock that lags by up to a tick.
            let is_new = changed + 1 >= self.started;
            if self.namespaces.is_some()
                || earlier.contains(&id)
                || is_new && members.iter().any(is_creator)
            {
                self.segments.insert(id);
                bytes += resident + swapped;
            }
        }
        Ok(bytes)
    }

    /// The job's own tmpfs mounts and message queues.
    fn private_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for root in self.private_filesystems() {
            let usage = fstatvfs(root)?;
            bytes += (usage.f_blocks - usage.f_bfree) * usage.f_frsize;
        }
        if self.namespaces.is_some() {
            bytes += ipc_table("msg", ["cbytes"])?.iter().flatten().sum::<u64>();
        }
        Ok(bytes)
    }
}

/// The nameless files that these processes hold open. Those that we hold too are the caller's,
/// passed on as a standard stream, and are left out.
pub fn held_by_job(members: &[Process]) -> Result<Vec<UnlinkedFile>> {
    let mut files = Vec::new();
    for process in members.iter().filter(|process| process.is_live()) {
        files.extend(held_by(Entry::of_resources(process)?)?);
    }
    if !files.is_empty() {
        let own = held_by_us()?;
        files.retain(|file| !own.contains(&file_id(&file.status)));
    }
    Ok(files)
}

fn held_by_us() -> Result<Vec<FileId>> {
    let files = held_by(Entry::open(getpid())?)?;
    Ok(files.iter().map(|file| file_id(&file.status)).collect())
}

fn held_by(process: Option<Entry>) -> Result<Vec<UnlinkedFile>> {
    let files = process.map(|entry| entry.unlinked_files()).transpose()?;
    Ok(files.flatten().unwrap_or_default())
}

/// All the pages of tmpfs files, memfds and shared anonymous memory on the host, in bytes.
fn host_shared_memory() -> u64 {
    let info = rustix::system::sysinfo();
    info.sharedram * u64::from(info.mem_unit)
}

/// These columns of each row of a table in /proc/sysvipc.
fn ipc_table<const N: usize>(name: &str, columns: [&str; N]) -> Result<Vec<[u64; N]>> {
    let text = procfs::read_global(&format!("sysvipc/{name}"))?.unwrap_or_default();
    let mut rows = text.split(|&byte| byte == b'\n').map(words);
    let header = rows.next().unwrap_or_default();
    let places = columns.map(|column| header.iter().position(|&word| word == column.as_bytes()));
    let cells = |row: Vec<&[u8]>| places.map(|place| number(row.get(place?)?));
    let complete = rows
        .map(cells)
        .filter(|cells| cells.iter().all(Option::is_some));
    Ok(complete
        .map(|cells| cells.map(Option::unwrap_or_default))
        .collect())
}

fn words(line: &[u8]) -> Vec<&[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
        .collect()
}

/// From the first line of a mapping in `smaps`: its file, and whether that is a System V segment,
/// whose inode number is its id.
fn mapped_file(line: &[u8]) -> Option<(FileId, bool)> {
    let words = words(line);
    let [_addresses, _access, _offset, device, inode, path @ ..] = &words[..] else {
        return None;
    };
    let (major, minor) = str::from_utf8(device).ok()?.split_once(':')?;
    let hex = |digits| u32::from_str_radix(digits, 16).ok();
    let is_segment = path.first().is_some_and(|path| path.starts_with(b"/SYSV"));
    Some((
        (makedev(hex(major)?, hex(minor)?), number(inode)?),
        is_segment,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_the_keeper_holds_counts_once_until_it_lets_go() {
        use std::io::Write;
        let mut file =
            File::from(rustix::fs::memfd_create("held", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
        file.write_all(&vec![1; 2 << 20]).unwrap();
        let setup = Setup::default();
        let held = setup.held_files.clone();
        let mut files = MemoryFiles::new(setup);
        held.lock()
            .unwrap()
            .extend([file.try_clone().unwrap(), file]);
        // This process stands in for a job that has it open too.
        let job = Entry::open(getpid()).unwrap().unwrap().process().unwrap();
        assert_eq!(files.scan(job.as_slice()), Ok(2 << 20));
        assert_eq!(files.left_behind(), 2 << 20);
        held.lock().unwrap().clear();
        assert_eq!(files.scan(&[]), Ok(0));
    }

    #[test]
    fn a_segment_is_not_taken_for_the_memfd_with_its_number() {
        let smaps = b"1000-2000 rw-s 00000000 00:01 7   /SYSV00000000 (deleted)\nPss: 1 kB\nVmFlags: rd wr sh mr mw\n\
            2000-3000 rw-s 00000000 00:01 7   /memfd:a b (deleted)\nPss: 2 kB\n\
            3000-4000 rw-p 00000000 00:00 0\nPss: 4 kB\n";
        let files = MemoryFiles {
            files: [(makedev(0, 1), 7)].into(),
            ..MemoryFiles::default()
        };
        let size = |sizes| procfs::kilobyte_lines(sizes, &["Pss"]);
        let sizes: Vec<_> = files.mappings_in(smaps).into_iter().map(size).collect();
        assert_eq!(sizes, [Some(2048)]);
    }
}
