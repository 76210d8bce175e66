//! Reads processes from /proc.

use crate::sys;
use rustix::buffer::spare_capacity;
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{
    AtFlags, CWD, Dir, Mode, OFlags, Statx, StatxFlags, fstat, fstatfs, openat, readlinkat, statx,
};
use rustix::io::{Errno, Result};
use rustix::process::{Pid, Signal, getpid, kill_process, pidfd_send_signal};
use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// Whether /proc is mounted, and numbers processes as we do.
pub fn is_usable() -> bool {
    let link = readlinkat(CWD, c"/proc/self", Vec::new());
    link.is_ok_and(|link| pid(link.as_bytes()) == Some(getpid()))
}

/// A pid is reused, but not with the same start time.
pub type Identity = (Pid, u64);

/// A process at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub start: u64,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    state: u8,
    pub threads: u64,
    /// It has not run an exec since it was forked, so it may share its parent's memory.
    pub forked: bool,
    /// Its first thread has begun to exit.
    pub exiting: bool,
    /// In nanoseconds, by its own threads and by the children that it has reaped.
    pub own_cpu: u64,
    pub reaped_cpu: u64,
    /// Page faults: its own and those children's.
    pub faults: u64,
    /// In bytes.
    pub address_space: u64,
    pub resident_pages: u64,
}

impl Process {
    pub fn identity(&self) -> Identity {
        (self.pid, self.start)
    }

    /// A process whose first thread has exited looks like a zombie while the others run on.
    pub fn is_live(&self) -> bool {
        !self.first_thread_exited() || self.threads > 1
    }

    pub fn first_thread_exited(&self) -> bool {
        matches!(self.state, b'Z' | b'X')
    }

    pub fn is_runnable(&self) -> bool {
        self.state == b'R'
    }

    /// By a signal, or by a debugger.
    pub fn is_stopped(&self) -> bool {
        matches!(self.state, b'T' | b't')
    }

    /// `tick` is the length, in nanoseconds, of the unit in which `stat` counts CPU time.
    pub fn parse(pid: Pid, stat: &[u8], tick: u64) -> Option<Self> {
        const PF_EXITING: u64 = 0x4;
        const PF_FORKNOEXEC: u64 = 0x40;
        // The name, in parentheses, can hold any bytes.
        let after_name = stat.get(stat.iter().rposition(|&byte| byte == b')')? + 2..)?;
        let fields: Vec<&[u8]> = after_name.split(|&byte| byte == b' ').take(22).collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        let count = |index| field(index).and_then(number);
        Some(Self {
            pid,
            state: *field(3)?.first()?,
            parent: self::pid(field(4)?),
            group: self::pid(field(5)?),
            session: self::pid(field(6)?),
            forked: count(9)? & PF_FORKNOEXEC != 0,
            exiting: count(9)? & PF_EXITING != 0,
            faults: count(10)? + count(11)? + count(12)? + count(13)?,
            own_cpu: (count(14)? + count(15)?) * tick,
            reaped_cpu: (count(16)? + count(17)?) * tick,
            threads: count(20)?,
            start: count(22)?,
            address_space: count(23)?,
            resident_pages: count(24)?,
        })
    }
}

/// The item for the same process as `wanted`, in a list that is sorted by pid.
pub fn find<'a, T>(
    sorted: &'a [T],
    process: fn(&T) -> &Process,
    wanted: &Process,
) -> Option<&'a T> {
    let place = sorted.binary_search_by_key(&wanted.pid.as_raw_pid(), |item| {
        process(item).pid.as_raw_pid()
    });
    Some(&sorted[place.ok()?]).filter(|item| process(item).start == wanted.start)
}

/// One process's folder. It keeps meaning that process, even if the pid is reused.
///
/// A process that is gone or hidden reads as `None` or as empty. Only our own lack of fds or memory
/// is an error.
pub struct Entry {
    pid: Pid,
    folder: OwnedFd,
}

impl Entry {
    pub fn open(pid: Pid) -> Result<Option<Self>> {
        Ok(open(CWD, &format!("/proc/{pid}"))?.map(|folder| Self { pid, folder }))
    }

    /// The folder that shows a process's memory and fds. Once its first thread has exited, only
    /// the folders of its other threads do.
    pub fn of_resources(process: &Process) -> Result<Option<Self>> {
        let entry = Self::open(process.pid)?;
        let Some(whole) = entry.as_ref().filter(|_| process.first_thread_exited()) else {
            return Ok(entry);
        };
        let Some(thread) = whole.threads()?.pop() else {
            return Ok(None);
        };
        let folder = open(&whole.folder, &format!("task/{thread}"))?;
        Ok(folder.map(|folder| Self {
            pid: process.pid,
            folder,
        }))
    }

    pub fn process(&self) -> Result<Option<Process>> {
        let tick = crate::units::SECOND / rustix::param::clock_ticks_per_second();
        let process = self
            .read("stat")?
            .and_then(|stat| Process::parse(self.pid, &stat, tick));
        // The clock counts nanoseconds, where `stat` has hundredths of a second.
        let exact = |process: Process| sys::clock::cpu_time(self.pid).unwrap_or(process.own_cpu);
        Ok(process.map(|process| Process {
            own_cpu: exact(process),
            ..process
        }))
    }

    pub fn threads(&self) -> Result<Vec<Pid>> {
        numbered(open(&self.folder, "task")?)
    }

    /// The children of one thread; `None` also if the kernel has no such file.
    pub fn children(&self, thread: Pid) -> Result<Option<Vec<Pid>>> {
        let list = self.read(&format!("task/{thread}/children"))?;
        Ok(list.map(|list| list.split(|&byte| byte == b' ').filter_map(pid).collect()))
    }

    /// Whether its stdout or stderr is one of the pipes with these inode numbers.
    pub fn writes_to(&self, pipes: &[u64]) -> bool {
        [c"fd/1", c"fd/2"]
            .into_iter()
            .filter_map(|name| readlinkat(&self.folder, name, Vec::new()).ok())
            .any(|link| {
                pipes
                    .iter()
                    .any(|inode| link.as_bytes() == format!("pipe:[{inode}]").as_bytes())
            })
    }

    /// Whether its stdout is the same pipe or socket as ours, as far as we may look.
    pub fn shares_our_stdout(&self) -> bool {
        let its = self.with_ptrace_access(|| readlinkat(&self.folder, c"fd/1", Vec::new()));
        its.is_ok() && its == readlinkat(CWD, c"/proc/self/fd/1", Vec::new())
    }

    /// The files that it holds open and that have no name: memfds, and deleted files. `None` if we
    /// may not look.
    pub fn unlinked_files(&self) -> Result<Option<Vec<UnlinkedFile>>> {
        tolerate(self.with_ptrace_access(|| {
            let mut fds = Dir::new(openat(&self.folder, c"fd", READ, Mode::empty())?)?;
            let mut files = Vec::new();
            while let Some(Ok(fd)) = fds.read() {
                // Reading the link asks nothing of the file's own filesystem, which might hang.
                let path = match readlinkat(fds.fd()?, fd.file_name(), Vec::new()) {
                    Ok(path) if path.as_bytes().ends_with(b" (deleted)") => Some(path),
                    Err(Errno::NAMETOOLONG) => None,
                    Err(Errno::ACCESS) => return Err(Errno::ACCESS),
                    _ => continue,
                };
                let file = openat(
                    fds.fd()?,
                    fd.file_name(),
                    OFlags::PATH | OFlags::CLOEXEC,
                    Mode::empty(),
                );
                files.extend(
                    file.ok()
                        .and_then(|file| UnlinkedFile::examine(&file, path)),
                );
            }
            Ok(files)
        }))
    }

    /// Returns whether the kernel took them all.
    pub fn signal(&self, signals: &[Signal]) -> bool {
        let send = |&signal: &Signal| match pidfd_send_signal(&self.folder, signal) {
            Err(errno) if errno != Errno::SRCH => kill_process(self.pid, signal).is_ok(),
            sent => sent.is_ok(),
        };
        signals.iter().map(send).fold(true, |all, sent| all & sent)
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        tolerate(self.with_ptrace_access(|| read_whole(&self.folder, name)))
    }

    /// Root without CAP_SYS_PTRACE, as in Docker, may not inspect another user's process. The kernel
    /// checks the filesystem ids for that, so a denied `action` is tried again under the owner's.
    fn with_ptrace_access<T>(&self, action: impl Fn() -> Result<T>) -> Result<T> {
        match action() {
            Err(Errno::ACCESS) => {
                let owner = fstat(&self.folder)?;
                sys::file_access::with_file_access_of(owner.st_uid, owner.st_gid, action)
            }
            outcome => outcome,
        }
    }
}

/// An open file that has no name.
pub struct UnlinkedFile {
    /// Whether its pages are memory, and not on a disk.
    pub is_in_memory: bool,
    /// Its last path with ` (deleted)` after it, or `None` if that is too long to show.
    pub former_path: Option<PathBuf>,
    pub status: Statx,
}

impl UnlinkedFile {
    fn examine(file: &OwnedFd, path: Option<CString>) -> Option<Self> {
        const IN_MEMORY: [u32; 2] = [libc::TMPFS_MAGIC as u32, libc::HUGETLBFS_MAGIC as u32];
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
        let status = statx(
            file,
            c"",
            flags,
            StatxFlags::BASIC_STATS | StatxFlags::BTIME,
        )
        .ok()?;
        let mut unlinked = Self {
            is_in_memory: IN_MEMORY.contains(&(fstatfs(file).ok()?.f_type as u32)),
            former_path: path.map(|path| OsString::from_vec(path.into_bytes()).into()),
            status,
        };
        unlinked.is_in_memory |= unlinked.is_memfd();
        // A name may just end in " (deleted)". gVisor gives a memfd one link.
        (status.stx_nlink == 0 || unlinked.is_memfd()).then_some(unlinked)
    }

    pub fn is_memfd(&self) -> bool {
        let path = self
            .former_path
            .as_ref()
            .map(|path| path.as_os_str().as_encoded_bytes());
        path.is_some_and(|path| path.starts_with(b"/memfd:"))
    }
}

/// The number on the line `KEY NUMBER`.
pub fn keyed_number(text: &[u8], key: &str) -> Option<u64> {
    let mut lines = text.split(|&byte| byte == b'\n');
    number(lines.find_map(|line| line.strip_prefix(key.as_bytes())?.strip_prefix(b" "))?)
}

/// A file of /proc that is about the whole host, such as `meminfo`.
pub fn read_global(name: &str) -> Result<Option<Vec<u8>>> {
    tolerate(read_whole(CWD, &format!("/proc/{name}")))
}

/// The text of a file that states no size, as those of /proc and of a cgroup.
pub fn read_whole(folder: impl AsFd, name: &str) -> Result<Vec<u8>> {
    let file = openat(folder, name, READ, Mode::empty())?;
    let mut text = Vec::new();
    loop {
        text.reserve(2048);
        if rustix::io::read(&file, spare_capacity(&mut text))? == 0 {
            return Ok(text);
        }
    }
}

/// Every process on the host.
pub fn all() -> Result<Vec<Pid>> {
    numbered(open(CWD, "/proc")?)
}

/// The sum, in bytes, of the `Name: N kB` lines with these names. `None` if the first is missing.
pub fn kilobyte_lines(text: &[u8], names: &[&str]) -> Option<u64> {
    let value = |name: &&str| {
        let mut lines = text.split(|&byte| byte == b'\n');
        let rest = lines.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b":"))?;
        number(rest.strip_suffix(b"kB")?.trim_ascii())
    };
    let (first, others) = names.split_first()?;
    Some((value(first)? + others.iter().filter_map(value).sum::<u64>()) * 1024)
}

fn open(folder: impl AsFd, name: &str) -> Result<Option<OwnedFd>> {
    tolerate(openat(folder, name, READ, Mode::empty()))
}

fn numbered(folder: Option<OwnedFd>) -> Result<Vec<Pid>> {
    let entries = folder.map(Dir::new).transpose()?.into_iter().flatten();
    Ok(entries
        .map_while(Result::ok)
        .filter_map(|entry| pid(entry.file_name().to_bytes()))
        .collect())
}

/// Only our own lack of fds or memory is an error.
fn tolerate<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(errno @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => Err(errno),
        other => Ok(other.ok()),
    }
}

pub fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn pid(digits: &[u8]) -> Option<Pid> {
    Pid::from_raw(number(digits)?.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields() {
        let stat =
            b"7 (a) Z 1 (\xff\n) R 5 6 0 0 -1 4194368 1 2 3 4 10 20 30 40 20 0 2 0 99 4096 8 0\n";
        let process = Process::parse(Pid::from_raw(7).unwrap(), stat, 10).unwrap();
        assert!(process.is_live() && process.is_runnable() && process.forked);
        assert_eq!((process.parent, process.session), (Pid::from_raw(5), None));
        assert_eq!(
            (process.own_cpu, process.reaped_cpu, process.faults),
            (300, 700, 10)
        );
        assert_eq!(
            (process.threads, process.start, process.resident_pages),
            (2, 99, 8)
        );
    }

    #[test]
    fn sizes_are_found_by_their_whole_name() {
        let text = b"Pss:  9 kB\nPss_Anon:\t 2 kB\nSwapPss: 1 kB\n";
        assert_eq!(
            kilobyte_lines(text, &["Pss_Anon", "Pss_Shmem", "SwapPss"]),
            Some(3072)
        );
        assert_eq!(kilobyte_lines(text, &["Pss_", "Pss"]), None);
    }
}
