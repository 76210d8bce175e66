//! `--session-fd`: carries a shell's directory, exported variables and functions from job to job.
//!
//! Jobs write that state, so none of it becomes a setting or a variable of the supervisor or the
//! launcher. The job's own shell restores it, where it can do nothing that the command could not.

mod listing;
mod per_job;
mod script;
mod state;

pub use per_job::Variables;

use crate::command::Command;
use crate::error::{Context, Error, Quoted};
use listing::Report;
use per_job::PerJobValues;
use rustix::fd::{AsRawFd, OwnedFd, RawFd};
use rustix::fs::{MemfdFlags, OFlags, SealFlags, SeekFrom};
use state::State;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The shells whose `export -p` can be read back.
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "mksh"];
/// Scripts pick smaller numbers for their own fds, or 100 and 200 for `flock`. From 64 up the kernel
/// would enlarge our table of fds, which takes milliseconds once there are threads.
const FIRST_FD: RawFd = 53;
const MAX_REPORT_BYTES: u64 = 4 << 20;

/// Something that decides what a job may do, and that a job might change for the next one.
pub struct Pin {
    /// As a message names it.
    pub name: String,
    pub value: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a session's shell is bash or a POSIX sh, which {} is not", Quoted(.0))]
    Shell(OsString),
    #[error("the file of --session-fd holds no session: start with an empty regular file")]
    NoState,
    #[error(
        "{0} has changed since the session began, and it decides what jobs may do: restore it, or open a new session"
    )]
    Changed(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::typed(refusal)
    }
}

/// Why the next job starts as this one did.
#[derive(Debug, thiserror::Error)]
pub enum NotCarried {
    #[error("it did not exit by itself")]
    Ended,
    #[error("it replaced its shell by exec, or left by exit after setting its own EXIT trap")]
    NoReport,
    #[error("the variables are too large to pass to a program")]
    TooLarge,
    #[error("they could not be saved: {0}")]
    Io(#[from] io::Error),
}

pub struct Session {
    file: File,
    /// Whether the file is open for writing. Otherwise the job changes nothing.
    saves: bool,
    state: State,
    started: OnceCell<Started>,
}

/// What it takes to read the report of a shell that was started.
struct Started {
    report: File,
    /// The job's variables before the state was restored.
    initial: BTreeMap<Vec<u8>, Vec<u8>>,
    per_job: PerJobValues,
}

impl Session {
    /// Notes each pin that is new to the session, and refuses one that has changed.
    pub fn open(file: File, command: &Command, pins: Vec<Pin>) -> Result<Self, Error> {
        if let Command::Shell { shell, .. } = command {
            let name = Path::new(shell).file_name().unwrap_or_default();
            if !SHELLS.iter().any(|known| name == *known) {
                return Err(Refusal::Shell(shell.clone()).into());
            }
        }
        let state = State::read(&file).cannot("read the file of --session-fd")?;
        let mut state = state.ok_or(Refusal::NoState)?;
        let known = state.pins.len();
        for Pin { name, value } in pins {
            let first = state.pins.entry(name.clone().into_bytes());
            if *first.or_insert_with(|| value.clone()) != value {
                return Err(Refusal::Changed(name).into());
            }
        }
        let flags = rustix::fs::fcntl_getfl(&file).cannot("read the file of --session-fd")?;
        let saves = flags.contains(OFlags::RDWR);
        if saves && state.pins.len() > known {
            state
                .write(&file)
                .cannot("write the file of --session-fd")?;
        }
        Ok(Self {
            file,
            saves,
            state,
            started: OnceCell::new(),
        })
    }

    /// For the policy: the command as if `cd` and `export` were typed before it, on its first line.
    pub fn as_typed(&self, command: &Command, variables: &Variables<'_>) -> Command {
        let mut typed = script::as_typed(&self.state, &PerJobValues::new(variables));
        let shell = match command {
            Command::Shell { shell, text, .. } => {
                typed.extend(text.as_bytes());
                shell.clone()
            }
            Command::Argv(words) => {
                for word in words {
                    typed.extend(script::quote_on_one_line(word.as_bytes()));
                    typed.push(b' ');
                }
                "sh".into()
            }
        };
        Command::inline(shell, OsString::from_vec(typed))
    }

    /// What to start in place of `command`. The fds that it needs are added to `passed`.
    ///
    /// `variables` are all of the job's, and `own` those of them that were made for this job alone.
    pub fn wrap(
        &self,
        command: &Command,
        variables: &Variables<'_>,
        own: &Variables<'_>,
        passed: &mut Vec<OwnedFd>,
    ) -> io::Result<Command> {
        let per_job = PerJobValues::new(own);
        let mut setup = script::restore_variables(&self.state, &per_job);
        let (shell, run, arguments): (&OsStr, _, &[OsString]) = match command {
            Command::Shell { shell, text, .. } => {
                setup.extend(script::hold_text(text.as_bytes()));
                if self.saves {
                    let report = report_file()?;
                    passed.push(out_of_the_way(&report)?);
                    setup.extend(script::save_on_exit(passed[passed.len() - 1].as_raw_fd()));
                    let initial = variables
                        .iter()
                        .map(|(name, value)| (name.as_bytes().into(), value.as_bytes().into()));
                    self.started.get_or_init(|| Started {
                        report,
                        initial: initial.collect(),
                        per_job: per_job.clone(),
                    });
                    (shell, script::RUN_TEXT_AND_SAVE, &[])
                } else {
                    (shell, script::RUN_TEXT, &[])
                }
            }
            Command::Argv(words) => ("/bin/sh".as_ref(), script::RUN_ARGUMENTS, words),
        };
        setup.extend(script::restore_directory(&self.state, &per_job));
        let setup = out_of_the_way(&sealed_file(&setup)?)?;
        let text = format!(". /proc/self/fd/{} || exit; {run}", setup.as_raw_fd());
        passed.push(setup);
        let words = [shell.into(), "-c".into(), text.into(), shell.into()];
        Ok(Command::Argv([&words, arguments].concat()))
    }

    /// Saves what the job's shell ended with, if it `exited` by itself.
    pub fn save(&self, exited: bool) -> Result<(), NotCarried> {
        let Some(started) = self.started.get() else {
            return Ok(());
        };
        if !exited {
            return Err(NotCarried::Ended);
        }
        let length = rustix::fs::seek(&started.report, SeekFrom::Hole(0));
        let mut written = vec![0; length.map_err(io::Error::from)? as usize];
        started.report.read_exact_at(&mut written, 0)?;
        let report = Report::parse(&written).ok_or(NotCarried::NoReport)?;
        let state = self
            .state
            .after(report, &started.initial, &started.per_job)
            .ok_or(NotCarried::TooLarge)?;
        if state != self.state {
            state.write(&self.file)?;
        }
        Ok(())
    }
}

fn memory_file() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    Ok(rustix::fs::memfd_create(c"session", flags)?.into())
}

fn sealed_file(content: &[u8]) -> io::Result<File> {
    let mut file = memory_file()?;
    file.write_all(content)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW)?;
    Ok(file)
}

/// Its size is fixed, so that the job can't fill it past its limits.
fn report_file() -> io::Result<File> {
    let file = memory_file()?;
    let own_limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
    file.set_len(MAX_REPORT_BYTES.min(own_limit.unwrap_or(u64::MAX)))?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(file)
}

/// A copy of the fd, with a number that the command's redirections won't replace.
fn out_of_the_way(file: &File) -> io::Result<OwnedFd> {
    let own_limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let highest = own_limit.unwrap_or(u64::MAX).saturating_sub(4);
    let first = highest.min(FIRST_FD as u64) as RawFd;
    Ok(rustix::io::fcntl_dupfd_cloexec(file, first)?)
}
