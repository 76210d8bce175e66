//! Follows the steps of shell text, with the directory and the stdin that each command gets.

use std::mem::{replace, take};

use super::{Checker, Reader};
use crate::command::printer;
use crate::directory::Directory;
use crate::report::Origin;
use crate::rule;
use crate::shell::{Input, Scanner, Scope, Simple, Step};
use crate::text::Text;

/// What a step leaves for the next one.
#[derive(Default)]
enum Last {
    #[default]
    Nothing,
    /// A `cd` away from here.
    Cd(Directory),
    /// The end of a block, whose redirections come as a command without words.
    Block(Reader),
}

impl Checker<'_> {
    pub(super) fn shell(&mut self, text: &Text, origin: &Origin, directory: &mut Directory) {
        let mut outer = Vec::new();
        let mut list_start = directory.clone();
        let mut last = Last::Nothing;
        for batch in Scanner::new(text) {
            for step in &batch {
                let previous = match (step, take(&mut last)) {
                    (Step::Run(simple), Last::Block(reader)) if redirects_stdin(simple) => {
                        let stdin = || printer::input(simple, &batch);
                        self.feed(reader, &stdin, origin, &directory.current, text.line());
                        Last::Nothing
                    }
                    (_, Last::Block(reader)) => {
                        self.reader.get_or_insert(reader);
                        Last::Nothing
                    }
                    (_, previous) => previous,
                };
                match step {
                    Step::Run(simple) => {
                        last = self.simple(simple, &batch, previous, origin, directory)
                    }
                    Step::Background { operator, line } => {
                        let what = format_args!("`{operator}`");
                        self.report
                            .find(&rule::BACKGROUND, what, origin, Some(*line));
                        if *operator == "&" {
                            *directory = list_start.clone();
                        }
                    }
                    Step::Separator => list_start = directory.clone(),
                    Step::Enter => outer.push((
                        directory.clone(),
                        replace(&mut list_start, directory.clone()),
                        self.reader.take(),
                    )),
                    Step::Leave(scope) => {
                        let (before, earlier);
                        (before, list_start, earlier) = outer.pop().unwrap_or_default();
                        last =
                            replace(&mut self.reader, earlier).map_or(Last::Nothing, Last::Block);
                        match scope {
                            Scope::Apart => *directory = before,
                            Scope::Conditional => directory.merge(&before),
                            Scope::Inline => {}
                        }
                    }
                    Step::Unreadable { reason, line } => self.report.skip(reason, origin, *line),
                }
            }
        }
        if let Last::Block(reader) = last {
            self.reader.get_or_insert(reader);
        }
    }

    fn simple(
        &mut self,
        simple: &Simple,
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
        self.command(
            &simple.words,
            &|| printer::input(simple, batch),
            origin,
            directory,
        );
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
