//! Checks the code that a shell or Python is started on.

use std::mem::replace;
use std::os::unix::ffi::OsStrExt;
use std::slice;

use super::scripts::Run;
use super::{Checker, PendingInterpreter, Stdin, derived};
use crate::command::interpreter::Source;
use crate::command::printer::Stream;
use crate::command::{Language, program_name};
use crate::directory::{Directory, Place};
use crate::report::Origin;
use crate::text::{Text, listed};

/// The wrappers that `python -m` can start.
const WRAPPER_MODULES: &str =
    "coverage cprofile profile pdb uv poetry pdm pipenv hatch pipx dotenv";

impl Checker<'_> {
    /// As [`Self::source`], for a new process whose own arguments are `arguments`.
    #[expect(clippy::too_many_arguments)]
    pub(super) fn interpreter(
        &mut self,
        language: Language,
        source: Source<'_>,
        arguments: &[Text],
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
        line: u32,
    ) {
        let positional = match &source {
            _ if language != Language::Shell => &[][..],
            Source::Inline(_, positional) => positional,
            Source::Script(words) => &derived(words),
            _ => &[],
        };
        let options = &arguments[..arguments.len().saturating_sub(positional.len())];
        let depth = self.variables.depth();
        self.variables.enter_program(options, positional);
        self.source(language, source, stdin, origin, directory, line);
        self.variables.leave_to(depth);
    }

    /// Checks the code that an interpreter, which is started at `line`, takes from `source`.
    pub(super) fn source(
        &mut self,
        language: Language,
        source: Source<'_>,
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
        line: u32,
    ) {
        let run = Run::Interpreted(language);
        match source {
            Source::Inline(code, _) => {
                let (earlier, from) = (self.pending.take(), directory.current.clone());
                self.code(language, &code, origin, directory);
                if let Some(pending) = replace(&mut self.pending, earlier) {
                    self.feed(pending, stdin, origin, &from, line);
                }
            }
            Source::Script(words) => self.script(&words[0], run, origin, directory),
            Source::Stdin => match stdin() {
                Stream::Inherited => {
                    let place = directory.current.clone();
                    self.pending
                        .get_or_insert(PendingInterpreter { language, place });
                }
                Stream::Empty => {}
                Stream::File(path) if path.is("/dev/null") => {}
                Stream::File(path) => self.script(&path, run, origin, directory),
                Stream::Text(code) => self.code(language, &code, origin, directory),
                Stream::Listed(_) | Stream::Unknown => {
                    self.report
                        .list_unchecked("the code comes from a pipe", origin, line)
                }
            },
            Source::Module(name, arguments) => {
                self.module(&name, origin, directory);
                if listed(&program_name(&name), WRAPPER_MODULES) {
                    let words = [slice::from_ref(&name), arguments].concat();
                    self.nested_command(&words, stdin, origin, directory);
                }
            }
            Source::Nothing => {}
        }
    }

    /// Checks the code that `pending` gets from the stdin of a command that starts in `from`.
    pub(super) fn feed(
        &mut self,
        pending: PendingInterpreter,
        stdin: Stdin<'_>,
        origin: &Origin,
        from: &Place,
        line: u32,
    ) {
        // A file is opened before the code around the pending can move.
        let file = match stdin() {
            Stream::File(path) => Some(match self.workspace.enter(&path, from) {
                Some(place) => Text::new(place.as_os_str().as_bytes(), path.line()),
                None => Text::hole(path.line()),
            }),
            _ => None,
        };
        let stdin = || file.clone().map_or_else(stdin, Stream::File);
        let directory = &mut Directory::at(pending.place);
        self.source(
            pending.language,
            Source::Stdin,
            &stdin,
            origin,
            directory,
            line,
        );
    }
}
