//! Hands the result to the caller, in each form that it asked for.

mod destination;
mod file;
mod named_in_text;

pub use destination::open_tee;

use crate::accounts::User;
use crate::cli::{Arguments, Id};
use crate::error::{Error, reason};
use crate::output::{WriteDeadline, Writer, say, share_a_file};
use crate::report::{JobResult, json};
use curfew_policy::Verdict;
use destination::Destination;
use rustix::stdio::{stderr, stdout};

/// How long each kind of reader is waited for.
#[derive(Clone, Copy, Default)]
pub struct ReaderDeadlines<'a> {
    pub result: WriteDeadline<'a>,
    pub stderr: WriteDeadline<'a>,
}

/// It is made before the other settings are checked, so that it can report a mistake in them.
pub struct ResultWriter {
    json: bool,
    quiet: bool,
    hints: bool,
    profile: Option<String>,
    destinations: Vec<Destination>,
}

impl ResultWriter {
    /// Opens what it can, so that a destination that fails can still be reported to the others.
    pub fn open(arguments: &Arguments) -> (Self, Result<(), Error>) {
        // With no command, the file's name is more likely the command, and must not be emptied.
        let has_command = arguments.has_text() || !arguments.command.is_empty();
        // It may go to a file, and to an fd of `--result-fd` too.
        let last = |spelling| {
            let uses = arguments
                .uses(Id::Result)
                .rfind(|entry| entry.spelled == spelling);
            uses?.value.as_deref()
        };
        let fd = last(Id::ResultFd).map(Destination::fd);
        let file = last(Id::Result)
            .filter(|_| has_command)
            .map(|path| Destination::file(path.as_ref(), arguments));
        let mut writer = Self {
            json: arguments.has(Id::Json),
            quiet: arguments.has(Id::Quiet),
            hints: arguments.has(Id::Hints),
            profile: arguments.profile.clone(),
            destinations: Vec::new(),
        };
        let mut opened = Ok(());
        for destination in [fd, file].into_iter().flatten() {
            opened =
                opened.and(destination.map(|destination| writer.destinations.push(destination)));
        }
        (writer, opened)
    }

    /// Whether a result is to be written to our stdout.
    pub fn uses_stdout(&self) -> bool {
        let mut destinations = self.destinations.iter();
        self.json || destinations.any(|destination| destination.standard_stream() == Some(0))
    }

    pub fn shows_hints(&self) -> bool {
        self.hints || rustix::termios::isatty(stderr())
    }

    /// Tells of findings that do not block the job, as under `--policy warn`, and with `--hints` of
    /// warnings too.
    pub fn warn(&self, verdict: &Verdict, deadline: WriteDeadline<'_>) {
        let warnings = verdict.warnings.iter().filter(|_| self.hints);
        let listed: Vec<_> = verdict.findings.iter().chain(warnings).collect();
        if let ([first, others @ ..], false) = (&listed[..], self.quiet || self.json) {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {} more", others.len())
            };
            say(&format_args!("warning: {first}{more}"), false, deadline);
        }
    }

    /// Returns the exit status. `user` is the job's, whose files may be in the result's way.
    pub fn deliver(
        &self,
        mut result: JobResult,
        deadlines: ReaderDeadlines<'_>,
        user: Option<&User>,
    ) -> u8 {
        result.profile = self.profile.clone();
        let captured = [result.stdout.take(), result.stderr.take()];
        for destination in &self.destinations {
            let written = json::short(result.clone()).and_then(|mut line| {
                let stream = destination.standard_stream();
                if stream.is_some_and(|index| std::mem::take(&mut result.mid_line[index])) {
                    line.insert(0, b'\n');
                }
                destination.write(&line, deadlines.result, user)
            });
            note_failure(&mut result, written);
        }
        if self.json {
            [result.stdout, result.stderr] = captured.map(|text| Some(text.unwrap_or_default()));
            let written = json::write_full(&result, &mut Writer::new(stdout(), deadlines.result));
            note_failure(&mut result, written);
        }
        if !self.quiet {
            self.tell_stderr(&result, deadlines.stderr);
        }
        result.exit_status
    }

    fn tell_stderr(&self, result: &JobResult, deadline: WriteDeadline<'_>) {
        let message = result.message.clone().filter(|_| result.announce);
        let shows_hints = !result.hints.is_empty() && self.shows_hints();
        let hints = result
            .hints
            .iter()
            .filter(|hint| shows_hints && !message.iter().any(|said| said.contains(*hint)))
            .map(|hint| format!("hint: {hint}"));
        for (index, line) in message.iter().cloned().chain(hints).enumerate() {
            let [out, error] = result.mid_line;
            // With `2>&1` or on a terminal, an unfinished line on stdout is in the way too.
            say(
                &line,
                index == 0 && (error || out && share_a_file(stdout(), stderr())),
                deadline,
            );
        }
    }
}

fn note_failure(result: &mut JobResult, written: std::io::Result<()>) {
    match written {
        // A caller that has closed its end wants only the exit status.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            result.fail(&format!("cannot write the result: {}", reason(error)))
        }
        _ => {}
    }
}
