//! Checks one command, and whatever stands behind it.

use super::scripts::Run;
use super::{Checker, Stdin, derived};
use crate::command::find::Find;
use crate::command::interpreter::operand_source;
use crate::command::options::Options;
use crate::command::wrapper::{self, Rest};
use crate::command::{Language, is_computed, program_name};
use crate::directory::Directory;
use crate::report::Origin;
use crate::text::{Text, excerpt, listed};

impl Checker<'_> {
    pub(super) fn command(
        &mut self,
        mut words: &[Text],
        stdin: Stdin<'_>,
        origin: &Origin,
        shell_directory: &mut Directory,
    ) {
        // Set once a wrapper has started a process, whose moves do not reach the shell.
        let mut own_directory = None;
        let mut origin = origin.clone();
        let depth = self.variables.depth();
        while let [program, arguments @ ..] = words {
            let is_wrapped = own_directory.is_some();
            let directory = own_directory.as_mut().unwrap_or(&mut *shell_directory);
            let (name, line) = (program_name(program), program.line());
            origin.is_derived |= is_computed(&program_name(&program.as_written()));
            let origin = &origin;
            if program.contains(&b'/') {
                self.executed(words, origin, directory);
            }
            if is_computed(&name) {
                self.report.list_unknown_program(origin, line);
                // Such a word is often `sudo` or nothing, and the command follows it.
                let is_command = |word: &Text| {
                    word.is_literal() && !word.contains(&b'/') || word.starts_with(b"/")
                };
                if program.is_unknown() && arguments.first().is_some_and(is_command) {
                    words = arguments;
                    continue;
                }
                break;
            }
            self.apply_literal_rules(&name, words, origin, directory);
            self.apply_harm_rules(&name, words, origin, directory);
            if let Some(language) = Language::of_program(&name) {
                let source = language.source(arguments);
                self.interpreter(
                    language,
                    source,
                    arguments,
                    stdin,
                    origin,
                    &mut directory.child(),
                    line,
                );
                break;
            }
            let Some(wrapped) = wrapper::unwrap(&name, arguments) else {
                self.builtin(&name, words, stdin, origin, directory);
                break;
            };
            if let Some(argument) = &wrapped.doubt {
                let reason = format_args!(
                    "it is not certain what `{}` runs, given `{argument}`",
                    excerpt(&name)
                );
                self.report.list_unchecked(reason, origin, line);
            }
            if wrapped.rest != Rest::Builtin {
                let from = match wrapped.rest {
                    Rest::Elsewhere => &Directory::default(),
                    _ => &*directory,
                };
                let child = self.child_directory(wrapped.chdir.as_ref(), from);
                if !is_wrapped {
                    self.variables.enter();
                }
                self.variables.assign_words(wrapped.assignments, true);
                if self.wrapped_code(
                    program,
                    &wrapped,
                    stdin,
                    origin,
                    own_directory.insert(child),
                ) {
                    break;
                }
            }
            words = wrapped.words;
        }
        self.variables.leave_to(depth);
    }

    /// Checks a program that is named by its path, in case it is a script.
    fn executed(&mut self, words: &[Text], origin: &Origin, directory: &Directory) {
        let depth = self.variables.depth();
        self.variables.enter_program(&[], &derived(words));
        self.script(&words[0], Run::Executed, origin, &mut directory.child());
        self.variables.leave_to(depth);
    }

    /// Checks a command whose words were put together from those of another.
    pub(super) fn nested_command(
        &mut self,
        words: &[Text],
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
    ) {
        let size = words.iter().map(|word| word.len() + 1).sum();
        if let Some(origin) = self.descend(size, origin, words.first().map_or(1, Text::line)) {
            let weight = words.iter().map(Text::weight).sum();
            self.holding(weight, |this| {
                this.command(words, stdin, &origin, directory)
            });
        }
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
                Some(to) => self.change_directory(to, directory),
                None => self.change_directory(&Text::new(b"~", line), directory),
            },
            b"pushd" => {
                directory.push();
                match arguments {
                    [dashes, to] if dashes.is("--") => self.change_directory(to, directory),
                    [to] if !to.starts_with(b"+") && !to.starts_with(b"-") => {
                        self.change_directory(to, directory)
                    }
                    // Its other forms rotate the stack.
                    _ => directory.change(None, false),
                }
            }
            b"popd" => directory.pop(),
            b"eval" => {
                if !arguments.iter().all(Text::is_literal) {
                    self.variables.note_foreign_code();
                }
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
                    let origin = &Origin {
                        in_trap: true,
                        ..origin.clone()
                    };
                    self.variables.enter();
                    self.variables.defer();
                    self.code(Language::Shell, code, origin, &mut directory.clone());
                }
            }
            b"." | b"source" if !operands().is_empty() => {
                self.variables.note_foreign_code();
                self.source(
                    Language::Shell,
                    operand_source(operands()),
                    stdin,
                    &distant(),
                    directory,
                    line,
                );
            }
            b"find" => self.find(&Find::of(arguments), origin, directory, line),
            b"fd" | b"fdfind" => self.find(&Find::of_fd(arguments), origin, directory, line),
            _ => self.variables.run_builtin(name, arguments),
        }
    }
}
