//! Where `--result` and `--result-fd` send the short result, and `--tee` its copy of the output.

use super::file::{ResultFile, is_regular, same_file};
use super::named_in_text;
use crate::accounts::User;
use crate::cli::read::callers_file;
use crate::cli::{Arguments, Id};
use crate::error::{Context, Error, Quoted, invalid};
use crate::output::{TeeFile, WriteDeadline, Writer};
use crate::paths::CallersFile;
use crate::sys;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use rustix::fs::{OFlags, Stat, fcntl_getfl, fstat, stat};
use rustix::stdio::{stderr, stdin, stdout};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

pub enum Destination {
    Inherited(BorrowedFd<'static>),
    /// A device or a FIFO.
    Special(OwnedFd),
    File(ResultFile),
}

impl Destination {
    /// `path` is /dev/fd/N.
    pub fn fd(path: &OsStr) -> Result<Self, Error> {
        let number = path.to_string_lossy().replacen("/dev/fd/", "", 1);
        let fd = sys::fd::number_in(path.as_ref()).and_then(writable);
        fd.map(Self::Inherited).ok_or_else(|| {
            invalid!(
                "--result-fd {} is not the number of an fd that is open for writing",
                Quoted(number)
            )
        })
    }

    /// Empties the file, so that an old result is never taken for this one.
    pub fn file(path: &Path, arguments: &Arguments) -> Result<Self, Error> {
        let named = callers_file(arguments, Id::Result, path.as_ref())?;
        match already_open("--result", path, arguments)? {
            Some(fd) => Ok(Self::Inherited(fd)),
            None => Self::open(&named).cannot(format_args!("write --result {}", Quoted(path))),
        }
    }

    fn open(named: &CallersFile) -> io::Result<Self> {
        let file = named.open(OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
        if is_regular(&fstat(&file)?) {
            ResultFile::new(file, &named.given).map(Self::File)
        } else {
            Ok(Self::Special(file))
        }
    }

    /// 0 if it is our stdout and 1 if it is our stderr, where the job's output comes before it.
    pub fn standard_stream(&self) -> Option<usize> {
        match self {
            Self::Inherited(fd) if matches!(fd.as_raw_fd(), 1 | 2) => {
                Some(fd.as_raw_fd() as usize - 1)
            }
            _ => None,
        }
    }

    pub fn write(
        &self,
        line: &[u8],
        deadline: WriteDeadline<'_>,
        user: Option<&User>,
    ) -> io::Result<()> {
        match self {
            Self::Inherited(fd) => Writer::new(*fd, deadline).write_all(line),
            Self::Special(fd) => Writer::new(fd.as_fd(), deadline).write_all(line),
            Self::File(file) => file.write(line, user),
        }
    }
}

/// The file of `--tee`. It stays open for as long as we run, and the copy empties it later.
pub fn open_tee(arguments: &Arguments) -> Result<Option<TeeFile>, Error> {
    let Some(path) = arguments.last(Id::Tee).map(Path::new) else {
        return Ok(None);
    };
    let named = callers_file(arguments, Id::Tee, path.as_ref())?;
    let inherited = already_open("--tee", path, arguments)?;
    let file = match inherited {
        // epoll takes each fd only once, and stdout or stderr may be registered already.
        Some(fd) => fd.try_clone_to_owned(),
        None => {
            let result = arguments.last(Id::Result).and_then(|path| stat(path).ok());
            if result.is_some_and(|result| is_regular(&result) && same_file(&result, stat(path))) {
                return Err(invalid!("--tee and --result both name {}", Quoted(path)));
            }
            named.open(OFlags::WRONLY | OFlags::CREATE)
        }
    };
    let file = file.cannot(format_args!("write --tee {}", Quoted(path)))?;
    let has_content = fstat(&file).is_ok_and(|file| is_regular(&file) && file.st_size > 0);
    Ok(Some(TeeFile {
        fd: OwnedFd::as_fd(Box::leak(Box::new(file))),
        has_old_content: has_content && inherited.is_none(),
    }))
}

fn writable(fd: RawFd) -> Option<BorrowedFd<'static>> {
    let fd = sys::fd::inherited(fd).ok()?;
    let flags = fcntl_getfl(fd).ok()?;
    flags
        .intersects(OFlags::WRONLY | OFlags::RDWR)
        .then_some(fd)
}

/// The inherited fd that `path` stands for, or `None` if it is a file to empty. It refuses one that
/// the job is to read.
fn already_open(
    flag: &str,
    path: &Path,
    arguments: &Arguments,
) -> Result<Option<BorrowedFd<'static>>, Error> {
    if let Some(fd) = sys::fd::number_in(path) {
        let refusal = || invalid!("{flag} {} is not open for writing", Quoted(path));
        return writable(fd).map(Some).ok_or_else(refusal);
    }
    let Ok(existing) = stat(path) else {
        return Ok(None);
    };
    // As with /dev/stderr, where emptying the file would wipe the caller's log.
    let own = [stdout(), stderr()]
        .into_iter()
        .find(|own| same_file(&existing, fstat(own)));
    let named = [Id::Stdin, Id::Script, Id::Profile]
        .into_iter()
        .filter_map(|id| arguments.last(id));
    let mut inputs = named.chain(arguments.command.iter().map(|word| &**word));
    if own.is_none()
        && is_regular(&existing)
        && existing.st_size > 0
        && (same_file(&existing, fstat(stdin()))
            || inputs.any(|input| same_file(&existing, stat(input)))
            || is_in_command_text(&existing, arguments))
    {
        return Err(invalid!(
            "{flag} {} is also the job's input or one of its arguments, which it would overwrite",
            Quoted(path)
        ));
    }
    Ok(own)
}

/// Whether the command's words, its `-c` text or its script name `file`, as seen from `--cwd`.
fn is_in_command_text(file: &Stat, arguments: &Arguments) -> bool {
    const MOST_SCRIPT_BYTES: i64 = 1 << 20;
    let cwd = Path::new(arguments.last(Id::Cwd).unwrap_or(".".as_ref()));
    // Reading anything but a regular file would use it up.
    let is_small_file = |path: &&OsStr| {
        stat(*path).is_ok_and(|it| is_regular(&it) && it.st_size <= MOST_SCRIPT_BYTES)
    };
    let script = arguments.last(Id::Script).filter(is_small_file);
    let script = script.and_then(|path| std::fs::read(path).ok());
    let words = arguments.command.iter().map(|word| &**word);
    let texts = words.chain(arguments.last(Id::Shell));
    let mut texts = texts.map(OsStr::as_encoded_bytes).chain(script.as_deref());
    texts.any(|text| named_in_text::names(text, cwd, file))
}
