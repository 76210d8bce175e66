//! Checks one command, and whatever stands behind it.

use std::mem::replace;
use std::os::unix::ffi::OsStrExt;

use super::scripts::Run;
use super::{Checker, NO_STDIN, Reader, Stdin};
use crate::command::interpreter::{Source, operand_source};
use crate::command::options::Options;
use crate::command::printer::Stream;
use crate::command::risky::{Removal, kill_is_harmless};
use crate::command::wrapper::{self, Rest, Wrapped};
use crate::command::{Language, program_name};
use crate::directory::{Directory, Place};
use crate::report::Origin;
use crate::rule;
use crate::script::language_by_extension;
use crate::text::{Text, excerpt, listed};

impl Checker<'_> {
    pub(super) fn command(
        &mut self,
        mut words: &[Text],
        mut stdin: Stdin<'_>,
        origin: &Origin,
        shell_directory: &mut Directory,
    ) {
        // Set once a wrapper has started a process, whose moves do not reach the shell.
        let mut own_directory = None;
        while let [program, arguments @ ..] = words {
            let directory = own_directory.as_mut().unwrap_or(&mut *shell_directory);
            let name = program_name(program);
            self.apply_rules(&name, words, origin, directory);
            if program.contains(&b'/') {
                self.script(
                    program,
                    Run::Executed,
                    origin,
                    &mut Directory::at(directory.current.clone()),
                );
            }
            if let Some(language) = Language::of_program(&name) {
                let mut directory = Directory::at(directory.current.clone());
                return self.source(
                    language,
                    language.source(arguments),
                    stdin,
                    origin,
                    &mut directory,
                    program.line(),
                );
            }
            let Some(wrapped) = wrapper::unwrap(&name, arguments) else {
                return self.builtin(&name, words, stdin, origin, directory);
            };
            if wrapped.rest != Rest::Builtin {
                let from = directory
                    .current
                    .clone()
                    .filter(|_| wrapped.rest != Rest::Elsewhere);
                let directory =
                    own_directory.insert(self.child_directory(wrapped.chdir.as_ref(), &from));
                if self.wrapped_code(program, &wrapped, stdin, origin, directory) {
                    return;
                }
            }
            if wrapped.rest == Rest::Fed {
                stdin = NO_STDIN;
            }
            words = wrapped.words;
        }
    }

    fn apply_rules(&mut self, name: &[u8], words: &[Text], origin: &Origin, directory: &Directory) {
        let (line, arguments) = (words[0].line(), &words[1..]);
        let mut broken =
            rule::blocked_command(name).filter(|_| name != b"kill" || !kill_is_harmless(arguments));
        let removal = Some(name)
            .filter(|name| name == b"rm")
            .map(|_| Removal::of(arguments))
            .filter(|removal| removal.recursive);
        if removal.as_ref().is_some_and(|removal| removal.force) {
            broken = Some(&rule::FORCE_REMOVE);
        }
        if let Some(rule) = broken {
            self.report.find(rule, quote(words), origin, Some(line));
        }
        for target in removal.iter().flat_map(|removal| &removal.targets) {
            self.removal("rm -r", target, origin, &directory.current, line);
        }
    }

    /// Checks what a wrapper runs, and returns true, unless that is simply the command in its words.
    fn wrapped_code(
        &mut self,
        program: &Text,
        wrapped: &Wrapped<'_>,
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
    ) -> bool {
        let (words, line) = (wrapped.words, program.line());
        let names_python =
            |word: &Text| word.is("-") || language_by_extension(word) == Some(Language::Python);
        if let Some(code) = &wrapped.code {
            self.code(Language::Shell, code, origin, directory);
        } else if let Some(text) = &wrapped.split {
            let all = [
                std::slice::from_ref(program),
                &text.split_words().unwrap_or_default(),
                words,
            ]
            .concat();
            self.nested_command(&all, stdin, origin, directory);
        } else if wrapped.shell {
            self.source(
                Language::Shell,
                Source::Stdin,
                stdin,
                origin,
                directory,
                line,
            );
        } else if wrapped.rest == Rest::ShellText {
            let count = words
                .iter()
                .take_while(|word| !word.starts_with(b":::"))
                .count();
            self.code(
                Language::Shell,
                &Text::join(&words[..count], b" "),
                origin,
                directory,
            );
        } else if wrapped.rest == Rest::Python
            || wrapped.rest == Rest::CommandOrPython && words.first().is_some_and(names_python)
        {
            self.source(
                Language::Python,
                operand_source(words.first()),
                stdin,
                origin,
                directory,
                line,
            );
        } else {
            return wrapped.rest == Rest::Data;
        }
        true
    }

    fn nested_command(
        &mut self,
        words: &[Text],
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
    ) {
        let size = words.iter().map(|word| word.len() + 1).sum();
        if let Some(origin) = self.descend(size, origin, words.first().map_or(1, Text::line)) {
            self.command(words, stdin, &origin, directory);
        }
    }

    /// Checks the code that an interpreter, which is started at `line`, takes from `source`.
    fn source(
        &mut self,
        language: Language,
        source: Source<'_>,
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
        line: u32,
    ) {
        match source {
            Source::Inline(code) => {
                let (earlier, from) = (self.reader.take(), directory.current.clone());
                self.code(language, &code, origin, directory);
                if let Some(reader) = replace(&mut self.reader, earlier) {
                    self.feed(reader, stdin, origin, &from, line);
                }
            }
            Source::Script(path) => {
                self.script(path, Run::Interpreted(language), origin, directory)
            }
            Source::Stdin => match stdin() {
                Stream::Inherited => {
                    let place = directory.current.clone();
                    self.reader.get_or_insert(Reader { language, place });
                }
                Stream::Empty => {}
                Stream::File(path) if path.is("/dev/null") => {}
                Stream::File(path) => {
                    self.script(&path, Run::Interpreted(language), origin, directory)
                }
                Stream::Text(code) => self.code(language, &code, origin, directory),
                Stream::Unknown => self.report.skip("the code comes from a pipe", origin, line),
            },
            Source::Module(name, arguments) => {
                if let Some(tool) = wrapper::unwrap(&program_name(&name), arguments)
                    .filter(|tool| tool.rest == Rest::Python)
                {
                    self.wrapped_code(&name, &tool, stdin, origin, directory);
                } else {
                    self.module(&name, origin, directory);
                }
            }
            Source::Nothing => {}
        }
    }

    /// Checks the code that `reader` gets from the stdin of a command that starts in `from`.
    pub(super) fn feed(
        &mut self,
        reader: Reader,
        stdin: Stdin<'_>,
        origin: &Origin,
        from: &Place,
        line: u32,
    ) {
        // A file is opened before the code around the reader can move.
        let file = match stdin() {
            Stream::File(path) => Some(match self.workspace.enter(&path, from) {
                Some(place) => Text::new(place.as_os_str().as_bytes(), path.line()),
                None => Text::hole(path.line()),
            }),
            _ => None,
        };
        let stdin = || file.clone().map_or_else(stdin, Stream::File);
        let directory = &mut Directory::at(reader.place);
        self.source(
            reader.language,
            Source::Stdin,
            &stdin,
            origin,
            directory,
            line,
        );
    }

    /// Checks the commands that move the shell, or that run code in a way of their own.
    fn builtin(
        &mut self,
        name: &[u8],
        words: &[Text],
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
    ) {
        let (line, arguments) = (words[0].line(), &words[1..]);
        let operands = || Options::new(arguments, "").operands();
        let distant = || Origin {
            distant: true,
            ..origin.clone()
        };
        match name {
            b"cd" => match operands().first() {
                Some(to) if to.is("-") => directory.go_back(),
                Some(to) => directory.change(self.workspace.enter(to, &directory.current)),
                None => directory.change(self.workspace.enter(&Text::new(b"~", line), &None)),
            },
            b"pushd" => {
                // Its other forms rotate the stack.
                let to = match arguments {
                    [dashes, to] if dashes.is("--") => Some(to),
                    [to] if !to.starts_with(b"+") && !to.starts_with(b"-") => Some(to),
                    _ => None,
                };
                directory.push(to.and_then(|to| self.workspace.enter(to, &directory.current)));
            }
            b"popd" => directory.pop(),
            b"eval" => {
                let words =
                    &arguments[usize::from(arguments.first().is_some_and(|word| word.is("--")))..];
                self.code(Language::Shell, &Text::join(words, b" "), origin, directory);
            }
            b"trap"
                if !arguments
                    .first()
                    .is_some_and(|option| listed(option, "-l -p -P")) =>
            {
                if let [code, _, ..] = operands() {
                    self.code(Language::Shell, code, &distant(), &mut directory.clone());
                }
            }
            b"." | b"source" if !operands().is_empty() => {
                self.source(
                    Language::Shell,
                    operand_source(operands().first()),
                    stdin,
                    &distant(),
                    directory,
                    line,
                );
            }
            b"find" | b"fd" | b"fdfind" => {
                for (command, elsewhere) in wrapper::find_actions(name, arguments) {
                    let place = directory.current.clone().filter(|_| !elsewhere);
                    self.nested_command(command, NO_STDIN, origin, &mut Directory::at(place));
                }
            }
            _ => {}
        }
    }
}

/// The start of a command, as it could be typed.
fn quote(words: &[Text]) -> String {
    let shown = words.iter().take(16).map(|word| match excerpt(word) {
        shown if shown.contains(' ') || shown.is_empty() => shell_words::quote(&shown).into_owned(),
        shown => shown,
    });
    let more = if words.len() > 16 { " …" } else { "" };
    format!(
        "`{}`",
        excerpt((shown.collect::<Vec<_>>().join(" ") + more).as_bytes())
    )
}
