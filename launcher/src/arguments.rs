//! The command line.

use crate::text::{self, Write};

pub const HELP: &str = "\
Usage: launcher --limits JSON [OPTION]... [--] COMMAND [ARG]...

Sets rlimits, reads them back, and execs COMMAND. If one fails, COMMAND does not run.

  --limits JSON     an object of integers from 1 to 2^63-1, or null to leave one alone:
                    cpu_seconds, address_space_bytes, max_processes, max_open_files,
                    max_file_bytes, stack_bytes, data_bytes
  --report-fd N     write a JSON report to fd N, and close it
  --user UID:GID    take these ids, and no supplementary groups
  --groups GID[,GID]   with --user, take these supplementary groups, at most 1024
  --shield          try to set no_new_privs and drop to Docker's default capabilities
  --capabilities HEX   set no_new_privs, and keep only the capabilities in this mask
  --landlock-fd N   enforce this Landlock ruleset (--try-landlock-fd: if possible)
  --seccomp HEX     install this seccomp program (--try-seccomp: if possible)
                    Rulesets and programs add up, to at most 8 of each.
  --notify N:HEX    install this seccomp program, and send its listener to the socket N
  --await-fd N      first wait for the end of the pipe N, as for a tracer to attach
  --supervisor VERSION:N   write start-up notes to fd N, and die with the parent
  --help, --version

Exit status: COMMAND's; 125 if the arguments or limits failed; 126 if the exec did.

Example: launcher --limits '{\"cpu_seconds\": 10}' --report-fd 2 -- make
";

#[derive(Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "there is no heap to box it in")]
pub enum Action<'a> {
    Help,
    Version,
    Launch(Launch<'a>),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Launch<'a> {
    pub limits: &'a [u8],
    pub report_fd: Option<u32>,
    pub await_fd: Option<u32>,
    pub supervisor: Option<Supervisor<'a>>,
    pub shield: bool,
    pub user: Option<(u32, u32)>,
    /// A list that [`groups`] accepts, or nothing.
    pub groups: &'a [u8],
    /// The capabilities that the command may keep.
    pub capabilities: Option<u64>,
    pub landlock_fds: Layers<u32>,
    pub seccomp_hex: Layers<&'a [u8]>,
    /// The socket that gets the listener, and the seccomp program that notifies it.
    pub notify: Option<(u32, &'a [u8])>,
    /// Where the command starts in the arguments; their count if there is none.
    pub command: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Supervisor<'a> {
    pub version: &'a [u8],
    pub notes_fd: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wanted<T> {
    pub value: T,
    pub required: bool,
}

/// The values of an option that adds a restriction each time it is given, in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layers<T>([Option<Wanted<T>>; MAX_LAYERS]);

const MAX_LAYERS: usize = 8;

impl<T: Copy> Layers<T> {
    /// `None` if there is no room.
    fn push(&mut self, value: T, required: bool) -> Option<()> {
        let free = self.0.iter_mut().find(|slot| slot.is_none())?;
        *free = Some(Wanted { value, required });
        Some(())
    }

    pub fn iter(&self) -> impl Iterator<Item = Wanted<T>> {
        self.0.iter().map_while(|slot| *slot)
    }

    pub fn is_empty(&self) -> bool {
        self.0[0].is_none()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Error<'a> {
    NoLimits,
    TooOften(&'a [u8]),
    Unknown(&'a [u8]),
    NoValue(&'a [u8]),
    BadValue(&'a [u8], &'a [u8]),
}

impl Error<'_> {
    pub fn write(&self, out: &mut impl Write) {
        match *self {
            Self::NoLimits => out.put(b"--limits is required"),
            Self::Unknown(option) => {
                out.put(b"unknown option ");
                out.put_quoted(option);
            }
            Self::TooOften(option) => {
                out.put(option);
                out.put(b" is given too often");
            }
            Self::NoValue(option) => {
                out.put(option);
                out.put(b" needs a value");
            }
            Self::BadValue(option, value) => {
                out.put(option);
                out.put(b" does not take ");
                out.put_quoted(value);
            }
        }
        out.put(b"; see --help");
    }
}

/// Parses the arguments, the first of which is the program's name.
pub fn parse<'a>(
    mut rest: impl ExactSizeIterator<Item = &'a [u8]>,
) -> Result<Action<'a>, Error<'a>> {
    let count = rest.len();
    rest.next();
    let mut launch = Launch::default();
    let mut limits = None;
    loop {
        launch.command = count - rest.len();
        let Some(argument @ [b'-', _, ..]) = rest.next() else {
            break;
        };
        if is(argument, "--") {
            launch.command += 1;
            break;
        } else if is(argument, "--help") || is(argument, "-h") {
            return Ok(Action::Help);
        } else if is(argument, "--version") {
            return Ok(Action::Version);
        } else if is(argument, "--shield") {
            launch.shield = true;
            continue;
        }
        let (option, given) = match text::split(argument, b'=') {
            Some((option, value)) => (option, Some(value)),
            None => (argument, rest.next()),
        };
        let value = given.unwrap_or_default();
        let required = !option.starts_with(b"--try-");
        let accepted = if is(option, "--limits") {
            limits = Some(value);
            true
        } else if is(option, "--report-fd") {
            launch.report_fd = fd(value);
            launch.report_fd.is_some()
        } else if is(option, "--await-fd") {
            launch.await_fd = fd(value);
            launch.await_fd.is_some()
        } else if is(option, "--supervisor") {
            launch.supervisor = supervisor(value);
            launch.supervisor.is_some()
        } else if is(option, "--user") {
            launch.user = text::split(value, b':').and_then(|(uid, gid)| id(uid).zip(id(gid)));
            launch.user.is_some()
        } else if is(option, "--groups") {
            launch.groups = value;
            are_groups(value)
        } else if is(option, "--landlock-fd") || is(option, "--try-landlock-fd") {
            let added = fd(value).map(|fd| launch.landlock_fds.push(fd, required));
            added.unwrap_or(Some(())).ok_or(Error::TooOften(option))?;
            added.is_some()
        } else if is(option, "--seccomp") || is(option, "--try-seccomp") {
            let added = launch.seccomp_hex.push(value, required);
            added.ok_or(Error::TooOften(option))?;
            true
        } else if is(option, "--notify") {
            let parts = text::split(value, b':');
            launch.notify = parts.and_then(|(channel, hex)| Some((fd(channel)?, hex)));
            launch.notify.is_some()
        } else if is(option, "--capabilities") {
            let earlier = launch.capabilities.unwrap_or(u64::MAX);
            launch.capabilities = text::number(value, 16).map(|mask| mask & earlier);
            launch.capabilities.is_some()
        } else {
            return Err(Error::Unknown(option));
        };
        given.ok_or(Error::NoValue(option))?;
        accepted
            .then_some(())
            .ok_or(Error::BadValue(option, value))?;
    }
    launch.limits = limits.ok_or(Error::NoLimits)?;
    Ok(Action::Launch(launch))
}

// Out of line, because a `match` on byte strings compiles to a branch for every letter.
#[inline(never)]
fn is(argument: &[u8], name: &str) -> bool {
    argument == name.as_bytes()
}

fn supervisor(value: &[u8]) -> Option<Supervisor<'_>> {
    let (version, notes_fd) = text::split(value, b':')?;
    fd(notes_fd).map(|notes_fd| Supervisor { version, notes_fd })
}

fn fd(digits: &[u8]) -> Option<u32> {
    id(digits).filter(|&fd| i32::try_from(fd).is_ok())
}

pub const MAX_GROUPS: usize = 1024;

// Out of line, so that only its users touch the buffer's stack pages.
#[inline(never)]
fn are_groups(list: &[u8]) -> bool {
    groups(list, &mut [0; MAX_GROUPS]).is_some()
}

/// Reads ids with commas between them into the start of `buffer`, and returns that part.
pub fn groups<'a>(list: &[u8], buffer: &'a mut [u32]) -> Option<&'a [u32]> {
    let mut count = 0;
    for item in list
        .split(|&byte| byte == b',')
        .filter(|_| !list.is_empty())
    {
        *buffer.get_mut(count)? = id(item)?;
        count += 1;
    }
    buffer.get(..count)
}

/// To the kernel, the largest id means "leave it as it is".
fn id(digits: &[u8]) -> Option<u32> {
    let id = u32::try_from(text::number(digits.trim_ascii(), 10)?).ok()?;
    (id != u32::MAX).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Result<Action<'_>, Error<'_>> {
        let arguments: Vec<_> = line.split(' ').map(str::as_bytes).collect();
        parse(arguments.into_iter())
    }

    #[test]
    fn the_command_ends_the_options() {
        for (line, command) in [
            ("launcher --limits {} --report-fd 3 ls --help", 5),
            ("launcher --report-fd=3 --limits={} -- --help", 4),
            ("launcher --report-fd=3 --limits={}", 3),
        ] {
            let expected = Launch {
                limits: b"{}",
                report_fd: Some(3),
                command,
                ..Launch::default()
            };
            assert_eq!(parse_line(line), Ok(Action::Launch(expected)), "{line}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (line, error) in [
            ("launcher ls", Error::NoLimits),
            ("launcher --limits", Error::NoValue(b"--limits")),
            ("launcher --limit {}", Error::Unknown(b"--limit")),
            (
                "launcher --report-fd -1",
                Error::BadValue(b"--report-fd", b"-1"),
            ),
            (
                "launcher --user 4294967295:1",
                Error::BadValue(b"--user", b"4294967295:1"),
            ),
        ] {
            assert_eq!(parse_line(line), Err(error), "{line}");
        }
    }
}
