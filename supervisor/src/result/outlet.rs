//! Hands the result to the caller, in each form that it asked for.

use super::place::{Place, share_a_file};
use super::{Record, json};
use crate::cli::{Arguments, Id};
use crate::error::{Error, reason};
use crate::output::{Patience, Writer, say};
use curfew_policy::Verdict;
use rustix::stdio::{stderr, stdout};

/// How long each kind of reader is waited for.
#[derive(Clone, Copy, Default)]
pub struct Waiting<'a> {
    pub for_result: Patience<'a>,
    pub for_stderr: Patience<'a>,
}

pub struct Outlet {
    json: bool,
    quiet: bool,
    places: Vec<Place>,
}

impl Outlet {
    /// Opens what it can, so that a place that fails can still be reported to the others.
    pub fn open(arguments: &Arguments) -> (Self, Result<(), Error>) {
        // With no command, the file's name is more likely the command, and must not be emptied.
        let has_command = arguments.has(Id::Shell) || !arguments.command.is_empty();
        let inputs = arguments
            .last(Id::Stdin)
            .into_iter()
            .chain(arguments.command.iter().map(|word| &**word));
        let fd = arguments.last(Id::ResultFd).map(Place::fd);
        let file = arguments
            .last(Id::Result)
            .filter(|_| has_command)
            .map(|path| Place::file(path.as_ref(), inputs));
        let mut outlet = Self {
            json: arguments.has(Id::Json),
            quiet: arguments.has(Id::Quiet),
            places: Vec::new(),
        };
        let mut opened = Ok(());
        for place in [fd, file].into_iter().flatten() {
            opened = opened.and(place.map(|place| outlet.places.push(place)));
        }
        (outlet, opened)
    }

    /// Tells of findings that do not block the job, as under `--policy warn`.
    pub fn warn(&self, verdict: &Verdict, patience: Patience<'_>) {
        if let ([first, others @ ..], false) = (&verdict.findings[..], self.quiet || self.json) {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {} more", others.len())
            };
            say(&format_args!("warning: {first}{more}"), false, patience);
        }
    }

    /// Returns the exit status.
    pub fn deliver(&self, mut record: Record, waiting: Waiting<'_>) -> u8 {
        for place in &self.places {
            let written = json::short(&record).and_then(|mut line| {
                let unfinished = record
                    .streams
                    .iter_mut()
                    .enumerate()
                    .find(|(index, stream)| place.follows(*index) && stream.mid_line);
                if let Some((_, stream)) = unfinished {
                    stream.mid_line = false;
                    line.insert(0, b'\n');
                }
                place.write(&line, waiting.for_result)
            });
            note_failure(&mut record, written);
        }
        if self.json {
            let written = json::write_full(&record, &mut Writer::new(stdout(), waiting.for_result));
            note_failure(&mut record, written);
        }
        if let Some(message) = record
            .ending
            .message
            .as_ref()
            .filter(|_| record.announce && !self.quiet)
        {
            let [out, error] = &record.streams;
            // With `2>&1` or on a terminal, an unfinished line on stdout is in the way too.
            let mid_line = error.mid_line || out.mid_line && share_a_file(stdout(), stderr());
            say(message, mid_line, waiting.for_stderr);
        }
        record.ending.exit_status
    }
}

fn note_failure(record: &mut Record, written: std::io::Result<()>) {
    match written {
        // A caller that has closed its end wants only the exit status.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            record.fail(&format!("cannot write the result: {}", reason(error)))
        }
        _ => {}
    }
}
