//! What the scanner tells, beside its steps, for following variables.

use std::mem;
use std::sync::Arc;

use super::scanner::Scanner;
use super::step::Step;
use crate::directory::PATH_MAX;
use crate::hole::{Hole, Kind};
use crate::text::{HOLE, Text, excerpt};

/// A substitution with more steps or words than this is not one that merely names a path.
const SMALL: usize = 32;

pub enum Note {
    Assignment(Vec<u8>, Text),
    /// `name=(…)`, with all its words.
    Array(Vec<u8>, Vec<Text>),
    /// The variable of a `for` loop, and its words.
    Loop(Vec<u8>, Vec<Text>),
    /// A word inside `[[ … ]]`.
    Test(Text),
    /// The target of an output redirection, of any fd.
    Write(Text),
    /// The block that is entered is the body of a function.
    FunctionBody,
    /// A variable that arithmetic assigns.
    Number(Vec<u8>),
    /// `while`: the commands up to the next block are its condition.
    While,
    /// `if` or `case`: the blocks up to [`Note::EndBranches`] are alternatives.
    Branches,
    /// `else` or `*)`: one of the alternatives is certain to run.
    Else,
    EndBranches,
    /// `&&` or `||`, with whether the command before it is `test` or one of its spellings.
    AndOr {
        is_or: bool,
        after_test: bool,
    },
}

impl Scanner<'_> {
    /// The notes on the last batch, each with the index of the step that it comes before.
    pub(crate) fn take_notes(&mut self) -> Vec<(usize, Note)> {
        let mut notes = mem::take(&mut self.shared.notes);
        notes.sort_by_key(|(index, _)| *index);
        notes
    }

    pub(super) fn note(&mut self, step: usize, note: Note) {
        self.shared.notes.push((step, note));
        self.hold();
    }

    /// Adds a note that comes before the next step.
    pub(super) fn note_here(&mut self, note: Note) {
        self.note(self.shared.steps.len(), note);
    }

    /// Adds a hole for the expansion that started at offset `start`, and has just been scanned.
    pub(super) fn push_hole(
        &mut self,
        start: usize,
        splits: bool,
        kind: Option<Kind>,
        out: &mut Text,
    ) {
        let line = self.cursor.text.line_at(start);
        let Some(kind) = kind else {
            return out.push(&[HOLE], line);
        };
        let spelling = excerpt(&self.cursor.text[start..self.cursor.at]);
        out.push_hole(
            Arc::new(Hole {
                spelling,
                splits,
                kind,
            }),
            line,
        );
        // It takes about as much memory as two words.
        self.hold();
        self.hold();
    }

    /// Describes the substitution whose steps start at `first_step`.
    pub(super) fn output_of(&mut self, first_step: usize) -> Kind {
        let steps = &self.shared.steps[first_step..];
        let (mut commands, mut depth) = (Vec::new(), 0_usize);
        for step in steps.iter().take(SMALL) {
            match step {
                Step::Enter => depth += 1,
                Step::Leave(_) => depth = depth.saturating_sub(1),
                Step::Run(command) if depth == 1 => commands.push(command),
                _ => {}
            }
        }
        let words = || commands.iter().flat_map(|command| &command.words);
        let is_small = steps.len() <= SMALL
            && words().count() <= SMALL
            && words().map(|word| word.len()).sum::<usize>() < PATH_MAX;
        if !is_small || commands.iter().any(|command| command.piped) {
            return Kind::Output(Vec::new());
        }
        let count = words().count();
        let kind = Kind::Output(
            commands
                .iter()
                .map(|command| command.words.clone())
                .collect(),
        );
        (0..count).for_each(|_| self.hold());
        kind
    }
}
