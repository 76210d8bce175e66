//! Checks what a wrapper runs, where that is more than the command in its last words.

use std::slice;

use super::{Checker, NO_STDIN, Stdin};
use crate::caps;
use crate::command::Language;
use crate::command::find::Find;
use crate::command::interpreter::{Source, operand_source};
use crate::command::printer::Stream;
use crate::command::tree::Sweep;
use crate::command::wrapper::{Rest, Wrapped};
use crate::directory::Directory;
use crate::hole::{Emptiness, Hole};
use crate::report::Origin;
use crate::script::language_by_extension;
use crate::text::{Text, excerpt};

const PLACEHOLDER: &[u8] = b"{}";

impl Checker<'_> {
    /// Checks the code that a wrapper runs. Returns false if `wrapped.words` are a plain command,
    /// which the caller has yet to check.
    pub(super) fn wrapped_code(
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
        for code in &wrapped.code {
            let source = Source::Inline(code.clone(), &[]);
            self.interpreter(Language::Shell, source, &[], stdin, origin, directory, line);
        }
        if let Some(text) = &wrapped.split {
            match text.split_words() {
                Some(split) => {
                    let all = [slice::from_ref(program), &split, words].concat();
                    self.nested_command(&all, stdin, origin, directory);
                }
                None => self.report.list_unchecked(
                    "the text of `env -S` was not split into words",
                    origin,
                    line,
                ),
            }
            return true;
        }
        let (language, source) = match (wrapped.rest, words) {
            _ if wrapped.shell => (Language::Shell, Source::Stdin),
            (_, [name, arguments @ ..]) if wrapped.module => {
                (Language::Python, Source::Module(name.clone(), arguments))
            }
            (Rest::ShellText, _) => (
                Language::Shell,
                Source::Inline(Text::join(words, b" "), &[]),
            ),
            (Rest::ShellArguments, _) if wrapped.code.is_empty() => {
                (Language::Shell, Language::Shell.source(words))
            }
            (Rest::Python, _) => (Language::Python, operand_source(words)),
            (Rest::CommandOrPython, [first, ..]) if names_python(first) => {
                (Language::Python, operand_source(words))
            }
            (Rest::Command | Rest::Builtin | Rest::Elsewhere | Rest::CommandOrPython, _) => {
                return false;
            }
            (Rest::Fed, _) => {
                self.xargs(wrapped, stdin, origin, directory);
                return true;
            }
            (Rest::Parallel, _) => {
                self.parallel(wrapped, stdin, origin, directory, line);
                return true;
            }
            (Rest::Flake, [package, arguments @ ..]) => {
                let start = package
                    .iter()
                    .rposition(|b| b"#/".contains(b))
                    .map_or(0, |at| at + 1);
                let arguments = arguments.iter().skip_while(|word| word.is("--")).cloned();
                let all: Vec<_> = [package.slice(start..package.len())]
                    .into_iter()
                    .chain(arguments)
                    .collect();
                self.nested_command(&all, stdin, origin, directory);
                return true;
            }
            (Rest::Unread, _) => {
                let reason = format_args!("what `{}` runs is not read", excerpt(program));
                self.report.list_unchecked(reason, origin, line);
                return true;
            }
            (Rest::Data | Rest::ShellTexts | Rest::ShellArguments | Rest::Flake, _) => return true,
        };
        self.interpreter(language, source, &[], stdin, origin, directory, line);
        true
    }

    pub(super) fn find(
        &mut self,
        find: &Find<'_>,
        origin: &Origin,
        directory: &Directory,
        line: u32,
    ) {
        let found = find.found(directory, line);
        if find.deletes {
            let sweep = Sweep {
                recursive: false,
                ..Sweep::removal("find -delete")
            };
            self.sweep(sweep, &found, origin, directory, line);
        }
        for &(command, elsewhere) in &find.actions {
            let directory = if elsewhere {
                &Directory::default()
            } else {
                directory
            };
            let (placeholder, inputs) = (Some(PLACEHOLDER), slice::from_ref(&found));
            let has_placeholder = command
                .iter()
                .any(|word| word.occurrences(PLACEHOLDER).next().is_some());
            let placeholder = placeholder.filter(|_| has_placeholder || !find.appends);
            self.run_for_inputs(
                command,
                placeholder,
                inputs,
                origin,
                directory,
                Self::fed_command,
            );
        }
    }

    fn xargs(
        &mut self,
        wrapped: &Wrapped<'_>,
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &Directory,
    ) {
        let placeholder = wrapped.placeholder.as_deref();
        if let Some(program) = wrapped.words.first() {
            let inputs = self.piped_inputs(stdin, placeholder, directory, program.line());
            self.run_for_inputs(
                wrapped.words,
                placeholder,
                &inputs,
                origin,
                directory,
                Self::fed_command,
            );
        }
    }

    fn parallel(
        &mut self,
        wrapped: &Wrapped<'_>,
        stdin: Stdin<'_>,
        origin: &Origin,
        directory: &mut Directory,
        line: u32,
    ) {
        let is_separator = |word: &Text| word.starts_with(b":::");
        let (template, sources) = wrapped.words.split_at(
            wrapped
                .words
                .iter()
                .position(is_separator)
                .unwrap_or(wrapped.words.len()),
        );
        if template.is_empty() && sources.is_empty() {
            return self.interpreter(
                Language::Shell,
                Source::Stdin,
                &[],
                stdin,
                origin,
                directory,
                line,
            );
        }
        let (mut inputs, mut from_files) = (Vec::new(), false);
        for word in sources {
            if is_separator(word) {
                from_files = word.starts_with(b"::::");
            } else {
                inputs.push(if from_files {
                    Text::hole(word.line())
                } else {
                    word.clone()
                });
            }
        }
        // With no command, each input is one.
        if template.is_empty() {
            return inputs
                .iter()
                .for_each(|input| self.fed_text(slice::from_ref(input), origin, directory));
        }
        let placeholder = wrapped.placeholder.as_deref().unwrap_or(PLACEHOLDER);
        let is_used = |word: &Text| word.occurrences(placeholder).next().is_some();
        let placeholder = template.iter().any(is_used).then_some(placeholder);
        if sources.is_empty() {
            inputs = self.piped_inputs(stdin, placeholder, directory, line);
        }
        let quoted: Vec<_> = inputs.iter().map(Text::quoted).collect();
        let mut template = template.to_vec();
        // It runs the command for one input at a time, which matters to `sh -c`.
        if placeholder.is_none() && inputs.len() <= caps::CHOICES.most {
            template.push(Text::new(PLACEHOLDER, line));
        }
        let placeholder =
            placeholder.or((inputs.len() <= caps::CHOICES.most).then_some(PLACEHOLDER));
        self.run_for_inputs(
            &template,
            placeholder,
            &quoted,
            origin,
            directory,
            Self::fed_text,
        );
    }

    /// The words that `xargs` takes from its stdin.
    fn piped_inputs(
        &mut self,
        stdin: Stdin<'_>,
        placeholder: Option<&[u8]>,
        directory: &Directory,
        line: u32,
    ) -> Vec<Text> {
        let known = match stdin() {
            Stream::Text(text) => text.split_blanks(),
            Stream::Listed(words) => self.variables.printed_by(words, directory),
            _ => None,
        };
        known
            .filter(|inputs| !inputs.is_empty())
            .map(|inputs| super::derived(&inputs))
            .unwrap_or_else(|| {
                let spelling = excerpt(placeholder.unwrap_or_default());
                vec![Text::of_hole(
                    Hole::unknown(&spelling, Emptiness::Never),
                    line,
                )]
            })
    }

    /// Runs `template` with each input for `placeholder`, or else once with all inputs after it.
    fn run_for_inputs(
        &mut self,
        template: &[Text],
        placeholder: Option<&[u8]>,
        inputs: &[Text],
        origin: &Origin,
        directory: &Directory,
        run: fn(&mut Self, &[Text], &Origin, &Directory),
    ) {
        let line = template.first().map_or(1, Text::line);
        let Some(placeholder) = placeholder.filter(|placeholder| !placeholder.is_empty()) else {
            return run(self, &[template, inputs].concat(), origin, directory);
        };
        if let Err(cap) = caps::CHOICES.admit(inputs.len()) {
            self.report.list_unchecked(
                format_args!("the inputs of a command are {cap}"),
                origin,
                line,
            );
        }
        let uses: usize = template
            .iter()
            .map(|word| word.occurrences(placeholder).count())
            .sum();
        let start = self.report.position();
        for input in inputs.iter().take(caps::CHOICES.most) {
            if self.descend(uses * input.weight(), origin, line).is_some() {
                let words: Vec<_> = template
                    .iter()
                    .map(|word| word.replace(placeholder, input))
                    .collect();
                run(self, &words, origin, directory);
            }
        }
        if inputs.len() > 1 {
            self.report.drop_repeats(start);
        }
    }

    fn fed_command(&mut self, words: &[Text], origin: &Origin, directory: &Directory) {
        self.nested_command(words, NO_STDIN, origin, &mut directory.child());
    }

    fn fed_text(&mut self, words: &[Text], origin: &Origin, directory: &Directory) {
        let text = Text::join(words, b" ");
        let (line, source) = (text.line(), Source::Inline(text, &[]));
        self.interpreter(
            Language::Shell,
            source,
            &[],
            NO_STDIN,
            origin,
            &mut directory.child(),
            line,
        );
    }
}
