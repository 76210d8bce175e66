//! What a leftover's open files say about its work. Nothing is taken from any of them.

use super::sockets::{self, Socket, SocketTable};
use crate::sys::file_access::with_file_access_of;
use crate::track::procfs::read_whole;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::{AsFd, OwnedFd, RawFd};
use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, Stat, Statx, StatxFlags, fcntl_getfl, fstat, major,
    minor, open, openat, statx, tell,
};
use rustix::io::{Errno, Result, ioctl_fionread};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{PipeFlags, SpliceFlags, pipe_with, tee};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// How many of a process's fds are examined.
const MOST_FDS: usize = 128;

/// A file's device and inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(u32, u32, u64);

impl FileId {
    pub fn of(file: &Stat) -> Self {
        Self(major(file.st_dev), minor(file.st_dev), file.st_ino)
    }

    fn from_status(status: &Statx) -> Self {
        Self(status.stx_dev_major, status.stx_dev_minor, status.stx_ino)
    }
}

/// The state of a pipe that feeds a process, from the least work left to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    /// It is empty, and someone could still write to it.
    Open,
    /// It is empty, and has no writer.
    Ended,
    Unread,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OpenFiles {
    /// Its stdin, if that is a pipe or socket that the job made, or a FIFO that it reads.
    pub feed: Option<Feed>,
    /// Another pipe that it could read holds data.
    pub unread_pipe: bool,
    /// It has a folder open, a file that it has not read to the end, or one to write on fd 3 or above.
    pub works_on_files: bool,
    /// It has a connection to a server, and reads a file that was written lately.
    pub uploads: bool,
    pub stdout_is_full: bool,
    /// Its stdout and stderr both led to a process that is gone.
    pub unheard: bool,
    /// It has a connection over the network.
    pub connected: bool,
    pub listens_on_port: bool,
    pub listens_on_path: bool,
}

/// One fd of another process.
struct Fd {
    number: RawFd,
    status: Statx,
    flags: OFlags,
    position: u64,
    /// Our own fd for the same pipe or socket, if we can get one.
    handle: Option<OwnedFd>,
}

pub struct Inspector {
    job_input: Option<FileId>,
    /// Read at most once for each look, since that walks all of the kernel's sockets.
    table: Option<SocketTable>,
}

impl Inspector {
    pub fn new(job_input: Option<FileId>) -> Self {
        Self {
            job_input,
            table: None,
        }
    }

    pub fn start_over(&mut self) {
        self.table = None;
    }

    /// `None` if we may not look, as at a setuid program.
    pub fn through_proc(&mut self, pid: Pid) -> Option<OpenFiles> {
        let folder = open(format!("/proc/{pid}"), READ, Mode::empty()).ok()?;
        let owner = fstat(&folder).ok()?;
        // Root in a container may not look into another user's process, but that user may.
        let list = || list_through_proc(&folder, pid);
        let fds = list().or_else(|_| with_file_access_of(owner.st_uid, owner.st_gid, list));
        Some(self.summarise(&fds.ok()?, Some(&folder)))
    }

    /// `None` if the kernel lends us no fds of that process.
    pub fn through_pidfd(&mut self, pid: Pid) -> Option<OpenFiles> {
        let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
        let mut fds = Vec::new();
        for number in 0..MOST_FDS as RawFd {
            match pidfd_getfd(&process, number, PidfdGetfdFlags::empty()) {
                Ok(copy) => fds.push(Fd {
                    number,
                    status: status(&copy, "").ok()?,
                    flags: fcntl_getfl(&copy).ok()?,
                    position: tell(&copy).unwrap_or(0),
                    handle: Some(copy),
                }),
                Err(Errno::BADF) => {}
                Err(_) => return None,
            }
        }
        Some(self.summarise(&fds, None))
    }

    fn summarise(&mut self, fds: &[Fd], folder: Option<&OwnedFd>) -> OpenFiles {
        let mut files = OpenFiles::default();
        let (mut unheard_outputs, mut reads_new_file) = (0, false);
        for fd in fds {
            if Some(FileId::from_status(&fd.status)) == self.job_input {
                continue;
            }
            let reads = !fd.flags.contains(OFlags::WRONLY);
            let writes = fd.flags.intersects(OFlags::WRONLY | OFlags::RDWR);
            let is_stream = match fd.file_type() {
                FileType::Fifo => true,
                FileType::Socket => {
                    let socket = self.identify(fd, folder);
                    files.connected |= socket == Socket::Connection;
                    files.listens_on_port |= socket == Socket::Port;
                    files.listens_on_path |= socket == Socket::Path;
                    // Node and ksh join processes by socket pairs.
                    socket == Socket::Other && fd.number <= 2
                }
                FileType::Directory => {
                    files.works_on_files = true;
                    false
                }
                FileType::RegularFile => {
                    let has_more = !writes && fd.position < fd.status.stx_size;
                    files.works_on_files |= has_more || writes && fd.number > 2;
                    reads_new_file |= !writes && fd.was_written_lately();
                    false
                }
                _ => false,
            };
            if !is_stream {
                continue;
            }
            if matches!(fd.number, 1 | 2) && writes {
                let state = fd.output_state();
                files.stdout_is_full |= fd.number == 1 && state.is_empty();
                unheard_outputs += usize::from(state.intersects(PollFlags::ERR | PollFlags::HUP));
            } else if reads && (fd.number == 0 || !writes && fd.is_named_pipe()) {
                files.feed = files.feed.max(Some(fd.feed()));
            } else if reads {
                files.unread_pipe |= fd.has_unread_data();
            }
        }
        files.unheard = unheard_outputs == 2;
        files.uploads = files.connected && reads_new_file;
        files
    }

    fn identify(&mut self, socket: &Fd, folder: Option<&OwnedFd>) -> Socket {
        match (&socket.handle, folder) {
            (Some(handle), _) => sockets::identify(handle),
            (None, Some(folder)) => {
                let table = self.table.get_or_insert_with(|| SocketTable::read(folder));
                table.identify(socket.status.stx_ino)
            }
            (None, None) => Socket::Other,
        }
    }
}

impl Fd {
    fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.status.stx_mode.into())
    }

    fn is_named_pipe(&self) -> bool {
        const PIPEFS_MAGIC: u64 = 0x5049_5045;
        let system = self.handle.as_ref().map(rustix::fs::fstatfs);
        matches!(system, Some(Ok(system)) if system.f_type as u64 != PIPEFS_MAGIC)
    }

    /// This tells what a job has made from the libraries and archives that its programs keep open.
    fn was_written_lately(&self) -> bool {
        const LATELY_SECONDS: i64 = 600;
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
        self.status.stx_size > 0 && now.tv_sec - self.status.stx_mtime.tv_sec < LATELY_SECONDS
    }

    fn has_unread_data(&self) -> bool {
        matches!(self.handle.as_ref().map(ioctl_fionread), Some(Ok(1..)))
    }

    /// Where we can't tell, it has ended, which gives its reader the time to finish.
    fn feed(&self) -> Feed {
        let Some(handle) = &self.handle else {
            return Feed::Ended;
        };
        let peeked = if self.file_type() == FileType::Socket {
            recv(handle, &mut [0; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT).map(|(_, len)| len)
        } else {
            // `poll` shows no hang-up on a FIFO that was opened after its last writer left.
            pipe_with(PipeFlags::CLOEXEC)
                .and_then(|(_reader, writer)| tee(handle, writer, 1, SpliceFlags::NONBLOCK))
        };
        match peeked {
            Ok(1..) => Feed::Unread,
            Err(Errno::AGAIN) => Feed::Open,
            Ok(0) | Err(_) => Feed::Ended,
        }
    }

    /// Empty if it is full. A socket that we can't get at mostly led to the parent, which is gone.
    fn output_state(&self) -> PollFlags {
        let Some(handle) = &self.handle else {
            return match self.file_type() {
                FileType::Socket => PollFlags::HUP,
                _ => PollFlags::OUT,
            };
        };
        let mut asked = [PollFd::new(handle, PollFlags::OUT)];
        poll(&mut asked, Some(&Timespec::default())).map_or(PollFlags::OUT, |_| asked[0].revents())
    }
}

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// It asks nothing of a file server, which might hang.
fn status(folder: impl AsFd, name: &str) -> Result<Statx> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    statx(folder, name, flags, StatxFlags::BASIC_STATS)
}

fn list_through_proc(folder: &OwnedFd, pid: Pid) -> Result<Vec<Fd>> {
    let entries = Dir::new(openat(folder, c"fd", READ, Mode::empty())?)?.map_while(Result::ok);
    let numbers = entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok());
    let mut fds = Vec::new();
    for number in numbers.take(MOST_FDS) {
        match read_through_proc(folder, pid, number) {
            Ok(fd) => fds.push(fd),
            Err(Errno::ACCESS) => return Err(Errno::ACCESS),
            // It was closed meanwhile.
            Err(_) => {}
        }
    }
    Ok(fds)
}

fn read_through_proc(folder: &OwnedFd, pid: Pid, number: RawFd) -> Result<Fd> {
    let (link, info) = (format!("fd/{number}"), format!("fdinfo/{number}"));
    let info = read_whole(folder, &info)?;
    let info = String::from_utf8_lossy(&info);
    let field = |name: &str, radix| {
        let digits = info.lines().find_map(|line| line.strip_prefix(name))?;
        u64::from_str_radix(digits.trim(), radix).ok()
    };
    let mut fd = Fd {
        number,
        status: status(folder, &link)?,
        flags: OFlags::from_bits_retain(field("flags:", 8).unwrap_or(0) as u32),
        position: field("pos:", 10).unwrap_or(0),
        handle: None,
    };
    fd.handle = match fd.file_type() {
        // The same end as the process has, so that the other end sees no change.
        FileType::Fifo if !fd.flags.contains(OFlags::PATH) => {
            let flags = fd.flags & OFlags::RWMODE | OFlags::NONBLOCK | OFlags::CLOEXEC;
            openat(folder, &link, flags | OFlags::NOCTTY, Mode::empty()).ok()
        }
        // A socket can't be opened by name. Docker's filter refuses this way too.
        FileType::Socket => pidfd_open(pid, PidfdFlags::empty())
            .and_then(|process| pidfd_getfd(process, number, PidfdGetfdFlags::empty()))
            .ok(),
        _ => None,
    };
    Ok(fd)
}
