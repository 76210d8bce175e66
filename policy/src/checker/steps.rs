//! Follows the steps of shell text, with the directory and the stdin that each command gets.

use std::mem::{replace, take};

use super::{Checker, PendingInterpreter};
use crate::command::printer;
use crate::directory::{Directory, Place};
use crate::hole::Emptiness;
use crate::report::Origin;
use crate::rule;
use crate::shell::{Input, Note, Scanner, Scope, Simple, Step};
use crate::text::{Text, listed};

/// What a step leaves for the next one.
#[derive(Default)]
enum Last {
    #[default]
    Nothing,
    /// A `cd` away from here.
    Cd(Directory),
    /// The end of a block, whose redirections come as a command without words.
    Block(PendingInterpreter),
}

impl Checker<'_> {
    pub(super) fn shell(&mut self, text: &Text, origin: &Origin, directory: &mut Directory) {
        let mut outer = Vec::new();
        let mut list_start = directory.clone();
        let mut last = Last::Nothing;
        let (held, depth) = (self.held, self.variables.depth());
        let mut scanner = Scanner::new(text);
        self.variables.survey(text);
        // The scope keeps the lists of `eval` and `source` apart from the list that they stand in.
        self.variables.enter();
        // The missing folder that a `cd` in this list leads to, unless a `||` handles the failure.
        let mut missing = None;
        while let Some(mut batch) = scanner.next() {
            // The words of a batch are at most a second copy of the text.
            let blocks = outer.len() * (size_of::<Directory>() + 2 * directory.weight());
            self.held = held + text.weight() + scanner.batch_weight() + blocks;
            let mut notes = scanner.take_notes().into_iter().peekable();
            for index in 0..batch.len() {
                let has_words =
                    matches!(&batch[index], Step::Run(simple) if !simple.words.is_empty());
                let (mut prefixes, mut is_function) = (Vec::new(), false);
                while let Some((_, note)) = notes.next_if(|(at, _)| *at <= index) {
                    match note {
                        Note::FunctionBody => is_function = true,
                        Note::Assignment(name, value) if has_words => prefixes.push((name, value)),
                        note => self.note(note, &mut missing, origin, directory),
                    }
                }
                let scopes = self.variables.depth();
                let other_readings = match &mut batch[index] {
                    Step::Run(simple) => self.expand(simple, prefixes, origin, directory),
                    _ => Vec::new(),
                };
                let step = &batch[index];
                let previous = match (step, take(&mut last)) {
                    (Step::Run(simple), Last::Block(pending)) if redirects_stdin(simple) => {
                        let stdin = || printer::input(simple, &batch);
                        self.feed(pending, &stdin, origin, &directory.current, text.line());
                        Last::Nothing
                    }
                    (_, Last::Block(pending)) => {
                        self.pending.get_or_insert(pending);
                        Last::Nothing
                    }
                    (_, previous) => previous,
                };
                match step {
                    Step::Run(simple) => {
                        last = self.simple(
                            simple,
                            &other_readings,
                            &batch,
                            previous,
                            origin,
                            directory,
                        );
                        self.variables.leave_to(scopes);
                        if matches!(last, Last::Cd(_)) {
                            let can_look = self.workspace.spend_steps(1).is_ok();
                            missing = directory
                                .current
                                .clone()
                                .filter(|path| can_look && !path.is_dir());
                        }
                    }
                    Step::Background { operator, line } => {
                        self.variables.end_and_or();
                        let what = format_args!("`{operator}`");
                        self.report
                            .add_finding(&rule::BACKGROUND, what, origin, Some(*line));
                        if *operator == "&" {
                            *directory = list_start.clone();
                        }
                    }
                    Step::Separator => {
                        let is_tested = self.variables.end_and_or();
                        if missing.is_some() && missing.take() == directory.current {
                            if is_tested {
                                *directory = Directory::default();
                            } else {
                                directory.is_doubtful = !self.variables.exits_on_error();
                            }
                        }
                        list_start = directory.clone();
                    }
                    Step::Enter => {
                        outer.push((
                            directory.clone(),
                            replace(&mut list_start, directory.clone()),
                            self.pending.take(),
                            scopes,
                        ));
                        self.variables.in_while_condition = false;
                        self.variables.enter();
                        if is_function {
                            self.variables.defer();
                        }
                    }
                    Step::Leave(scope) => {
                        if let Some(&(.., depth)) = outer.last() {
                            self.leave_block(depth, *scope);
                        }
                        let (before, earlier);
                        (before, list_start, earlier, _) = outer.pop().unwrap_or_default();
                        last =
                            replace(&mut self.pending, earlier).map_or(Last::Nothing, Last::Block);
                        match scope {
                            Scope::Apart => *directory = before,
                            Scope::Conditional => directory.merge(&before),
                            Scope::Inline => {}
                        }
                    }
                    Step::Unreadable { reason, line } => {
                        self.report.list_unchecked(reason, origin, *line)
                    }
                }
            }
            notes.for_each(|(_, note)| self.note(note, &mut missing, origin, directory));
        }
        self.held = held;
        self.leave_block(depth, Scope::Inline);
        if let Last::Block(pending) = last {
            self.pending.get_or_insert(pending);
        }
    }

    /// Leaves the scope that was entered while `depth` scopes were open.
    fn leave_block(&mut self, depth: usize, scope: Scope) {
        self.variables.end_and_or();
        self.variables.leave_to(depth + 1);
        self.variables.leave(scope);
    }

    fn note(&mut self, note: Note, missing: &mut Place, origin: &Origin, directory: &Directory) {
        match note {
            Note::Assignment(name, value) => {
                let values = self.variables.expand_value(&value, directory);
                self.variables.set(&name, values);
            }
            Note::Loop(name, words) if words.is_empty() => {
                self.variables.set_unknown(&name, Emptiness::Never)
            }
            Note::Loop(name, words) => {
                let values = self.variables.expand_command(&words, directory).concat();
                self.variables.set_loop(&name, values);
            }
            Note::Array(name, words) => {
                let lists = self.variables.expand_command(&words, directory);
                self.variables.set(
                    &name,
                    lists.iter().map(|list| Text::join(list, b" ")).collect(),
                );
            }
            Note::Test(word) => self.variables.note_test(&word),
            Note::Write(file) => {
                for file in self.variables.expand_value(&file, directory) {
                    self.write(
                        || format!("the redirection to {}", file.spelled()),
                        &file,
                        false,
                        origin,
                        directory,
                    );
                }
            }
            Note::Number(name) => self.variables.set_unknown(&name, Emptiness::Never),
            Note::While => self.variables.in_while_condition = true,
            Note::Branches => self.variables.start_branches(),
            Note::Else => self.variables.note_else(),
            Note::EndBranches => self.variables.end_branches(),
            Note::AndOr { is_or, after_test } => {
                missing.take_if(|_| is_or);
                self.variables.note_and_or(is_or, after_test);
            }
            Note::FunctionBody => {}
        }
    }

    /// Expands a command in place, and returns the other lists of words that it may have.
    /// If assignments come before its words, they are made in a new scope.
    fn expand(
        &mut self,
        simple: &mut Simple,
        prefixes: Vec<(Vec<u8>, Text)>,
        origin: &Origin,
        directory: &Directory,
    ) -> Vec<Vec<Text>> {
        let line = simple.words.first().map_or(1, Text::line);
        let input = match &mut simple.input {
            Input::Text(text) | Input::File(text) => Some(text),
            Input::Inherited | Input::Pipe(_) => None,
        };
        for text in input
            .into_iter()
            .chain(simple.output.as_mut().map(|output| &mut output.path))
        {
            *text = self.variables.expand_once(text, directory);
        }
        let mut readings = self.variables.expand_command(&simple.words, directory);
        simple.words = readings.remove(0);
        // What `IFS= read` and its kin assign must outlast the command, so they get no scope.
        let assigns = simple
            .words
            .first()
            .is_some_and(|name| listed(name, "read mapfile readarray printf"));
        if !prefixes.is_empty() && !assigns {
            self.variables.enter();
            for (name, value) in prefixes {
                let values = self.variables.expand_value(&value, directory);
                self.variables.set(&name, values);
                self.variables.export(&name);
            }
        }
        if let Some(cap) = self.variables.take_overrun() {
            self.report.list_unchecked(
                format_args!("the code is {cap}, so no more were followed"),
                origin,
                line,
            );
        }
        readings
    }

    fn simple(
        &mut self,
        simple: &Simple,
        other_readings: &[Vec<Text>],
        batch: &[Step],
        previous: Last,
        origin: &Origin,
        directory: &mut Directory,
    ) -> Last {
        let is_cd = simple.words.first().is_some_and(|name| name.is("cd"));
        let mut may_be_skipped = simple.after_or;
        // In `cd a || cd b`, the disk says which of the two moves the shell.
        if is_cd
            && simple.after_or
            && let Last::Cd(from) = previous
            && let Some(first) = &directory.current
        {
            if self
                .workspace
                .resolve(first)
                .is_ok_and(|path| path.is_dir())
            {
                return Last::Cd(from);
            }
            (*directory, may_be_skipped) = (from, false);
        }
        let before = directory.clone();
        let (stdin, start) = (&|| printer::input(simple, batch), self.report.position());
        self.command(&simple.words, stdin, origin, directory);
        for words in other_readings {
            let mut other = before.clone();
            self.nested_command(words, stdin, origin, &mut other);
            directory.merge(&other);
        }
        if !other_readings.is_empty() {
            self.report.drop_repeats(start);
        }
        self.note_drafts(simple, batch, origin, &before.current);
        if simple.piped {
            *directory = before;
        } else if may_be_skipped {
            directory.merge(&before);
        } else if is_cd {
            return Last::Cd(before);
        }
        Last::Nothing
    }
}

fn redirects_stdin(simple: &Simple) -> bool {
    simple.words.is_empty() && matches!(simple.input, Input::Text(_) | Input::File(_))
}
