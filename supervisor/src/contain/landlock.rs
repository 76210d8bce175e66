//! Builds the Landlock ruleset that the launcher enforces.

use crate::error::{Context, Error, Quoted};
use crate::output::file_type;
use crate::settings::Confine;
use crate::sys::landlock::{create, grant};
use linux_raw_sys::landlock::*;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{FileType, Mode, OFlags, open};
use rustix::io::Errno;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The first ABI that allows renaming across folders; under an older one, ordinary jobs break.
const ABI_RENAME: u32 = 2;
/// The first ABI that can stop `truncate`.
pub const ABI_CONFINE: u32 = 3;
pub const ABI_SIGNALS: u32 = 6;

const READ: u32 =
    LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE;
const WRITE_FILE: u32 = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_TRUNCATE;
const WRITE: u32 = WRITE_FILE
    | LANDLOCK_ACCESS_FS_REMOVE_DIR
    | LANDLOCK_ACCESS_FS_REMOVE_FILE
    | LANDLOCK_ACCESS_FS_MAKE_DIR
    | LANDLOCK_ACCESS_FS_MAKE_REG
    | LANDLOCK_ACCESS_FS_MAKE_SOCK
    | LANDLOCK_ACCESS_FS_MAKE_FIFO
    | LANDLOCK_ACCESS_FS_MAKE_SYM
    | LANDLOCK_ACCESS_FS_REFER;
/// Granted nowhere: a device node in the workspace would open the whole disk.
const MAKE_DEVICE: u32 = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;
/// The rights that a rule for a single file may have.
const OF_A_FILE: u32 = WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;

const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/etc", "/opt", "/proc", "/sys"];

/// Where a confined job may go.
pub struct Places<'a> {
    pub writable: Vec<&'a Path>,
    pub readable: &'a [PathBuf],
    /// Its fds 0 to 2, which scripts open again as /dev/stdin and so on.
    pub standard: [BorrowedFd<'a>; 3],
}

fn scopes(shield: bool, abi: u32) -> u32 {
    if shield && abi >= ABI_SIGNALS {
        LANDLOCK_SCOPE_SIGNAL
    } else {
        0
    }
}

/// A ruleset that leaves files alone. Any ruleset keeps the job from tracing outsiders.
pub fn shield(abi: u32) -> Option<OwnedFd> {
    match abi {
        ABI_SIGNALS.. => create(0, scopes(true, abi)).ok(),
        ABI_RENAME.. => {
            // It must handle some right, so it handles one that it grants everywhere.
            let ruleset = create(LANDLOCK_ACCESS_FS_REFER, 0).ok()?;
            grant_path(&ruleset, Path::new("/"), LANDLOCK_ACCESS_FS_REFER).ok()?;
            Some(ruleset)
        }
        _ => None,
    }
}

pub fn confine(
    confine: Confine,
    places: &Places<'_>,
    shield: bool,
    abi: u32,
) -> Result<OwnedFd, Error> {
    let read = if confine == Confine::All { READ } else { 0 };
    let ruleset = create(read | WRITE | MAKE_DEVICE, scopes(shield, abi))
        .cannot("make a Landlock ruleset for --confine")?;
    let open_up = |path: &Path, rights| {
        grant_path(&ruleset, path, rights).cannot(format_args!("open {} to the job", Quoted(path)))
    };
    for path in places.writable.iter().chain(&[Path::new("/dev/shm")]) {
        open_up(path, read | WRITE)?;
    }
    for device in DEVICES {
        open_up(device.as_ref(), read | WRITE_FILE)?;
    }
    if confine == Confine::All {
        let top = std::fs::read_dir("/").into_iter().flatten().flatten();
        let libraries = top
            .map(|entry| entry.path())
            .filter(|path| path.as_os_str().as_bytes().starts_with(b"/lib"));
        for path in libraries
            .chain(SYSTEM.map(PathBuf::from))
            .chain(places.readable.iter().cloned())
        {
            open_up(&path, READ)?;
        }
    }
    for (fd, rights) in places.standard.iter().zip([read, WRITE_FILE, WRITE_FILE]) {
        if file_type(fd) == FileType::RegularFile {
            // This fails for a file with no path, which Landlock does not guard anyway.
            let _ = grant(&ruleset, *fd, rights & OF_A_FILE);
        }
    }
    Ok(ruleset)
}

/// A path that this root lacks is no error.
fn grant_path(ruleset: &OwnedFd, path: &Path, rights: u32) -> rustix::io::Result<()> {
    match open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
        Ok(fd) if file_type(&fd) == FileType::Directory => grant(ruleset, fd.as_fd(), rights),
        Ok(fd) => grant(ruleset, fd.as_fd(), rights & OF_A_FILE),
        Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno),
    }
}
