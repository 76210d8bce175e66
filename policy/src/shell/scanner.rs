//! The scanner's state and its bounds.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::mem;
use std::ops::Range;

use super::cursor::Cursor;
use super::note::Note;
use super::step::{Scope, Simple, Step};
use crate::caps::{self, Cap};
use crate::text::Text;

/// Yields the steps of shell text in source order, in batches that never split a pipeline.
pub struct Scanner<'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) shared: Shared,
    /// The compound commands that are open, innermost last.
    pub(super) blocks: Vec<Block>,
    /// Heredocs whose bodies start after the next newline.
    pub(super) heredocs: Vec<Heredoc>,
    /// Whether the next block is the body of a function.
    pub(super) defining: bool,
    /// Whether `||` was scanned last.
    pub(super) after_or: bool,
    /// How many words and steps the last batch held.
    batch_size: usize,
}

/// What a scanner lends to the one for a heredoc or backquotes inside its text.
#[derive(Default)]
pub(super) struct Shared {
    pub steps: Vec<Step>,
    /// How many substitutions are open.
    pub depth: usize,
    /// How many words and steps the batch holds.
    held: usize,
    /// How many more bytes may be read a second time.
    fuel: usize,
    /// Whether a cap has ended the scan.
    pub stopped: bool,
    /// The constructs met so far that only bash has.
    pub bash: BTreeSet<&'static str>,
    /// The lines that end inside quotes or a heredoc. `None` unless they are asked for.
    quoted_line_ends: Option<Vec<Range<u32>>>,
    /// The notes on the current batch, each with the index of the step that it comes before.
    pub notes: Vec<(usize, Note)>,
    /// The weight of the texts that are being scanned inside the outermost one.
    nested_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Subshell,
    Group,
    Branch,
    Loop,
    CaseArm,
}

pub(super) struct Block {
    pub kind: Kind,
    pub scope: Scope,
    pub line: u32,
}

pub(super) struct Heredoc {
    pub delimiter: Text,
    pub strip_tabs: bool,
    pub expand: bool,
    /// The step whose stdin it is.
    pub reader: Option<usize>,
}

/// The numbers of the lines of `text` that end inside quotes or a here-document.
pub fn quoted_line_ends(text: &[u8]) -> Vec<Range<u32>> {
    let text = Text::source(text);
    let mut scanner = Scanner::new(&text);
    scanner.shared.quoted_line_ends = Some(Vec::new());
    scanner.by_ref().for_each(drop);
    scanner.shared.quoted_line_ends.unwrap_or_default()
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a Text) -> Self {
        let fuel = caps::SHELL_PASSES.most * (text.len() + 4096);
        Self::over(
            text,
            Shared {
                fuel,
                ..Shared::default()
            },
        )
    }

    fn over(text: &'a Text, shared: Shared) -> Self {
        Self {
            cursor: Cursor { text, at: 0 },
            shared,
            blocks: Vec::new(),
            heredocs: Vec::new(),
            defining: false,
            after_or: false,
            batch_size: 0,
        }
    }

    pub(super) fn emit(&mut self, step: Step) {
        self.shared.steps.push(step);
        self.hold();
    }

    pub(super) fn command_at(&mut self, index: usize) -> Option<&mut Simple> {
        match self.shared.steps.get_mut(index)? {
            Step::Run(command) => Some(command),
            _ => None,
        }
    }

    /// Notes that the line ends from the one of `first` up to the cursor are quoted.
    pub(super) fn note_quoted_from(&mut self, first: u32) {
        if let Some(ranges) = &mut self.shared.quoted_line_ends
            && self.cursor.line() > first
        {
            ranges.push(first..self.cursor.line());
        }
    }

    pub(super) fn hold(&mut self) {
        self.shared.held += 1;
        self.within(caps::SHELL_WORDS, self.shared.held);
    }

    pub(super) fn syntax_error(&mut self, what: impl Display, line: u32) {
        if !self.shared.stopped {
            self.emit(Step::Unreadable {
                reason: format!("shell syntax error: {what}"),
                line,
            });
        }
    }

    /// Gives up on the rest of the text, which belongs to `what`.
    pub(super) fn unclosed(&mut self, what: &str, line: u32) {
        self.syntax_error(format_args!("{what} is never closed"), line);
        self.cursor.at = self.cursor.text.len();
    }

    /// Whether `count` is within `cap`. If not, the scan ends.
    pub(super) fn within(&mut self, cap: Cap, count: usize) -> bool {
        if count > cap.most && !self.shared.stopped {
            let reason = format!("the shell text is {cap}, so the rest was not read");
            self.shared.steps.push(Step::Unreadable {
                reason,
                line: self.cursor.line(),
            });
            self.shared.stopped = true;
        }
        if self.shared.stopped {
            self.cursor.at = self.cursor.text.len();
        }
        !self.shared.stopped
    }

    /// Pays for reading `bytes` a second time, which keeps the scan linear.
    pub(super) fn reread(&mut self, bytes: usize) -> bool {
        let left = self.shared.fuel.checked_sub(bytes);
        self.shared.fuel = left.unwrap_or(0);
        self.within(
            caps::SHELL_PASSES,
            if left.is_some() { 0 } else { usize::MAX },
        )
    }

    /// Runs `scan` one level down. All recursion passes through here.
    pub(super) fn descend(&mut self, scan: impl FnOnce(&mut Self)) {
        self.shared.depth += 1;
        if self.within(caps::SHELL_EXPANSIONS, self.shared.depth) {
            scan(self);
        }
        self.shared.depth -= 1;
    }

    /// Runs `scan` over text that was cut out of this one.
    pub(super) fn descend_into(&mut self, text: &Text, scan: impl FnOnce(&mut Scanner<'_>)) {
        self.descend(|outer| {
            outer.shared.nested_bytes += text.weight();
            if outer.reread(text.len())
                && outer.within(caps::SHELL_NESTED_BYTES, outer.shared.nested_bytes)
            {
                let mut inner = Scanner::over(text, mem::take(&mut outer.shared));
                scan(&mut inner);
                outer.shared = inner.shared;
                outer.hold();
            }
            outer.shared.nested_bytes -= text.weight();
        });
    }

    pub(super) fn take_batch(&mut self) -> Vec<Step> {
        self.batch_size = mem::take(&mut self.shared.held);
        mem::take(&mut self.shared.steps)
    }

    /// About how many bytes the last batch takes, without the text of its words.
    pub(crate) fn batch_weight(&self) -> usize {
        self.batch_size * size_of::<Step>()
    }
}
