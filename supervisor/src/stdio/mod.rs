//! The job's fds 0 to 2: which are the caller's own, and which are pipes or a pty of ours.

mod reopen;

use crate::error::{Context, Error, Quoted, invalid};
use crate::limit::Limit;
use crate::output::complaints::{self, Complaints};
use crate::output::{InputRelay, LONGEST_LINE, PlainText, Stream, Window, file_type, share_a_file};
use crate::plan::Plan;
use crate::settings::{Input, Settings, Sockets};
use crate::sys;
use crate::sys::spawn::Group;
use crate::terminal::{Pty, Terminal};
use reopen::{
    OtherUser, ReadablePipe, is_stream_socket, readable_copy, share_pipe, through_dev_tty,
};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{Access, FileType, OFlags, Stat, fcntl_setfl, fstat};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

/// Our side of the job's fds.
#[derive(Default)]
pub struct JobIo {
    pub streams: [Stream; 2],
    pub input: Option<InputRelay>,
    /// What the job reads as its stdin. Where there is no /dev/null, even an empty one is a pipe.
    pub job_input: Option<Stat>,
    /// Whether the caller gives it any input.
    pub has_input: bool,
    pub pty: Option<Pty>,
    pub readable_pipe: Option<ReadablePipe>,
    /// A file that we hold does not count toward the job's budgets.
    pub input_copy: Option<OwnedFd>,
}

/// The job's side.
#[derive(Default)]
pub struct JobFds {
    /// For fds 0 to 2, where they are neither the caller's own nor the writer of a stream.
    opened: [Option<OwnedFd>; 3],
    /// Whether fd 2 is a copy of fd 1.
    merged: bool,
}

impl JobFds {
    /// `None` leaves an fd ours.
    pub fn list<'a>(&'a self, io: &'a JobIo) -> [Option<BorrowedFd<'a>>; 3] {
        let [input, output, errors] = self.opened.each_ref().map(|fd| Some(fd.as_ref()?.as_fd()));
        let output = output.or(io.streams[0].writer());
        let errors = if self.merged {
            output.or(Some(stdout()))
        } else {
            errors.or(io.streams[1].writer())
        };
        [input, output, errors]
    }
}

/// A pipe whose read end, ours, does not block.
pub fn pipe() -> Result<(OwnedFd, OwnedFd), Error> {
    let (read, write) = pipe_with(PipeFlags::CLOEXEC).cannot("make a pipe")?;
    fcntl_setfl(&read, OFlags::NONBLOCK).cannot("make a pipe")?;
    Ok((read, write))
}

/// `terminal` is the one on stdin, under `-i`.
pub fn connect(
    settings: &Settings,
    plan: &Plan,
    terminal: Option<&Terminal>,
) -> Result<(JobIo, JobFds), Error> {
    let mut builder = Builder {
        settings,
        plan,
        terminal,
        user: OtherUser::of(settings),
        io: JobIo::default(),
        fds: JobFds::default(),
    };
    if plan.has_pty {
        builder.connect_pty()?;
    } else {
        builder.connect_output(0, stdout())?;
    }
    builder.connect_stderr()?;
    if builder.fds.opened[0].is_none() {
        builder.connect_input()?;
    }
    let input = builder.fds.opened[0].as_ref().map_or(stdin(), AsFd::as_fd);
    builder.io.job_input = Some(fstat(input).cannot("examine the job's input")?);
    builder.io.has_input = settings.input != Input::Null;
    Ok((builder.io, builder.fds))
}

struct Builder<'a> {
    settings: &'a Settings,
    plan: &'a Plan,
    terminal: Option<&'a Terminal>,
    user: Option<OtherUser<'a>>,
    io: JobIo,
    fds: JobFds,
}

impl Builder<'_> {
    /// Makes a pty the job's stdout, and perhaps its stdin.
    fn connect_pty(&mut self) -> Result<(), Error> {
        let (settings, keyboard) = (self.settings, self.terminal);
        let pty = match &settings.user {
            // devpts gives a pty to whoever makes it, which unlike a chown takes no CAP_CHOWN.
            Some(user) => user.with_file_access(Pty::open),
            None => Pty::open(),
        };
        let pty = pty.cannot("open a pty from /dev/ptmx")?;
        // A stand-in's output passes through the caller's terminal, which adds the CR itself.
        pty.set_up(keyboard, settings.pty || keyboard.is_some())
            .cannot("set up the pty")?;
        let (master, slave) = (|| duplicate(&pty.master), || duplicate(&pty.slave));
        self.io.streams[0] = self.stream(0, (master()?, slave()?), stdout());
        self.io.streams[0].from_pty = true;

        let is_stdin = keyboard.is_some() || settings.pty && settings.input == Input::Inherit;
        self.fds.opened[0] = is_stdin.then(slave).transpose()?;
        self.io.input = Some(if keyboard.is_some() {
            InputRelay::from_keyboard(duplicate(stdin())?, master()?)
        } else {
            let source = is_stdin.then(|| duplicate(stdin())).transpose()?;
            InputRelay::typed(source, master()?, slave()?)
        });
        self.io.pty = Some(pty);
        Ok(())
    }

    fn connect_stderr(&mut self) -> Result<(), Error> {
        // Where stdout is relayed only so that it can be opened again, `2>&1` keeps its order.
        let stays_joined = (self.user.is_some() || self.settings.pipes)
            && !self.settings.observes_output()
            && self.io.streams[0].source().is_some()
            && share_a_file(stdout(), stderr());
        self.fds.merged = self.settings.merge || stays_joined;
        if !self.fds.merged {
            self.connect_output(1, stderr())?;
        } else if !self.settings.merge {
            self.io.streams[1] = Stream::direct();
        }
        Ok(())
    }

    /// Connects stream `index`, which leads to `own`.
    fn connect_output(&mut self, index: usize, own: BorrowedFd<'static>) -> Result<(), Error> {
        // The job's RLIMIT_FSIZE would count all that is already in the caller's log.
        let is_capped_log = || {
            self.settings.limits.get(Limit::FileSize).is_some()
                && file_type(own) == FileType::RegularFile
        };
        let mut relayed = self.settings.observes_output() || is_capped_log();
        if !relayed && self.is_locked_out(own, Access::WRITE_OK) {
            self.fds.opened[index + 1] = self.shared_terminal(own);
            relayed = self.fds.opened[index + 1].is_none();
        }
        self.io.streams[index] = if relayed {
            let pipe = pipe()?;
            self.user.inspect(|_| share_pipe(&pipe.1));
            self.stream(index, pipe, own)
        } else {
            Stream::direct()
        };
        Ok(())
    }

    fn stream(&self, index: usize, ends: (OwnedFd, OwnedFd), own: BorrowedFd<'static>) -> Stream {
        let (settings, cap) = (self.settings, self.settings.limits.get(Limit::Output));
        let truncates = settings.overflow.truncates(index);
        // A line that alone is over a cap that ends the job must not wait for its newline.
        let longest_line = match cap {
            Some(cap) if !truncates => cap.min(LONGEST_LINE as u64) as usize,
            _ => LONGEST_LINE,
        };
        Stream::new(
            ends,
            (!settings.capture).then_some(own),
            settings
                .plain
                .then(|| PlainText::new(longest_line, !settings.capture)),
            Window::new(cap, truncates),
        )
        .keeping(Complaints::with(&self.complaint_phrases()))
    }

    /// How the job would word what its rules or its ids refuse it.
    fn complaint_phrases(&self) -> Vec<&'static str> {
        let plan = self.plan;
        let is_bounded = plan.files.is_some()
            || plan.credentials.differ_from_callers
            || self.settings.containment.sockets != Sockets::All;
        let hides_paths = is_bounded && plan.mounts.is_some();
        let lists = [
            (is_bounded, complaints::REFUSED),
            (hides_paths, complaints::MISSING),
        ];
        lists
            .into_iter()
            .filter(|&(applies, _)| applies)
            .flat_map(|(_, phrases)| phrases)
            .copied()
            .collect()
    }

    fn connect_input(&mut self) -> Result<(), Error> {
        let opened = open_input(&self.settings.input)?;
        let source = opened.as_ref().map_or(stdin(), AsFd::as_fd);
        self.fds.opened[0] = if self.is_locked_out(source, Access::READ_OK) {
            self.unlock_input(source)?.or(opened)
        } else {
            opened
        };
        Ok(())
    }

    /// Returns what the job gets in place of `source`, if anything.
    fn unlock_input(&mut self, source: BorrowedFd<'_>) -> Result<Option<OwnedFd>, Error> {
        if isatty(source) {
            return Ok(self.shared_terminal(source));
        }
        if self.settings.input != Input::Inherit && file_type(source) == FileType::RegularFile {
            // A pipe would not do for a job that seeks in its input, or maps it.
            self.io.input_copy = readable_copy(source);
            return self.io.input_copy.as_ref().map(duplicate).transpose();
        }
        self.io.readable_pipe = ReadablePipe::new(source);
        if self.io.readable_pipe.is_some() {
            return Ok(None);
        }
        let (read, write) = pipe_with(PipeFlags::CLOEXEC).cannot("make a pipe")?;
        fcntl_setfl(&write, OFlags::NONBLOCK).cannot("make a pipe")?;
        share_pipe(&read);
        let relay = InputRelay::to_pipe(duplicate(source)?, duplicate(&read)?, write);
        self.io.input = Some(relay);
        Ok(Some(read))
    }

    fn is_locked_out(&self, fd: BorrowedFd<'_>, access: Access) -> bool {
        self.settings.pipes && is_stream_socket(fd)
            || self.user.is_some_and(|user| user.is_locked_out(fd, access))
    }

    /// /dev/tty, if `fd` is our controlling terminal and will be the job's too.
    fn shared_terminal(&self, fd: BorrowedFd<'_>) -> Option<OwnedFd> {
        (self.plan.group != Group::Session)
            .then(|| through_dev_tty(fd))
            .flatten()
    }
}

fn duplicate(fd: impl AsFd) -> Result<OwnedFd, Error> {
    fd.as_fd().try_clone_to_owned().cannot("duplicate an fd")
}

/// `None` if the job's input is our own stdin.
fn open_input(input: &Input) -> Result<Option<OwnedFd>, Error> {
    match input {
        Input::Inherit => Ok(None),
        Input::Null => sys::fd::null(OFlags::RDONLY | OFlags::CLOEXEC)
            .map(Some)
            .cannot("open /dev/null"),
        Input::File(named) => {
            let path = &named.given;
            let file = named
                .open(OFlags::RDONLY)
                .cannot(format_args!("read --stdin {}", Quoted(path)))?;
            match file_type(&file) {
                FileType::Directory => Err(invalid!(
                    "cannot read --stdin {}: it is a directory",
                    Quoted(path)
                )),
                _ => Ok(Some(file)),
            }
        }
    }
}
