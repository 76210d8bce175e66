//! Lists, pipelines and simple commands.

use std::mem::take;

use crate::shell::cursor::name_length;
use crate::shell::note::Note;
use crate::shell::scanner::{Kind, Scanner};
use crate::shell::step::{Input, Simple, Step};
use crate::text::{Text, run_length};

/// What ends a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// The first point at which the steps so far are complete.
    Batch,
    End,
    /// The `)` or `}` that closes a substitution.
    Closer(u8),
}

impl Iterator for Scanner<'_> {
    type Item = Vec<Step>;

    fn next(&mut self) -> Option<Vec<Step>> {
        self.shared.notes.clear();
        self.list(Until::Batch);
        Some(self.take_batch()).filter(|batch| !batch.is_empty())
    }
}

impl Scanner<'_> {
    pub(super) fn list(&mut self, until: Until) {
        let line = self.cursor.line();
        let mut input = Input::Inherited;
        let mut last_simple = None;
        loop {
            self.cursor.skip_space();
            let Some(byte) = self.cursor.peek() else {
                self.close_all();
                if let Until::Closer(_) = until {
                    self.unclosed("a substitution", line);
                }
                return;
            };
            let (previous, after_or) = (last_simple.take(), take(&mut self.after_or));
            if until == Until::Closer(byte) && self.blocks.is_empty() {
                return self.cursor.advance(1);
            }
            match byte {
                b'\n' => {
                    self.emit(Step::Separator);
                    self.newline();
                }
                b';' => self.semicolon(),
                b'|' | b'&' if self.cursor.eat("||") || self.cursor.eat("&&") => {
                    self.after_or = byte == b'|';
                    self.note_and_or(previous);
                    self.skip_lines();
                }
                b'|' => {
                    self.cursor.advance(1);
                    if self.cursor.eat("&") {
                        self.note_bash("|&");
                    }
                    if let Some(feeder) = previous.and_then(|index| self.command_at(index)) {
                        feeder.piped = true;
                    }
                    input = Input::Pipe(previous);
                    self.skip_lines();
                }
                b'&' if !self.cursor.sees("&>") => {
                    self.emit(Step::Background {
                        operator: "&",
                        line: self.cursor.line(),
                    });
                    self.cursor.advance(1);
                }
                _ if self.compound() => {
                    if matches!(take(&mut input), Input::Pipe(_)) && byte == b'{' {
                        self.pipe_group();
                    }
                }
                _ => {
                    last_simple = Some(self.simple(take(&mut input), after_or));
                    continue;
                }
            }
            let complete = self.heredocs.is_empty() && matches!(input, Input::Inherited);
            if until == Until::Batch && complete && !self.shared.steps.is_empty() {
                return;
            }
        }
    }

    /// Notes the `&&` or `||` that has just been scanned, and that follows the step `previous`.
    fn note_and_or(&mut self, previous: Option<usize>) {
        let before = self.cursor.text[..self.cursor.at - 2].trim_ascii_end();
        let command = previous.and_then(|index| self.command_at(index));
        let after_test = before.ends_with(b" ]")
            || before.ends_with(b" ]]")
            || command
                .is_some_and(|command| command.words.first().is_some_and(|name| name.is("test")));
        self.note_here(Note::AndOr {
            is_or: self.after_or,
            after_test,
        });
    }

    fn semicolon(&mut self) {
        let line = self.cursor.line();
        let falls_through = self.cursor.eat(";;&") || self.cursor.eat(";&");
        if falls_through {
            self.note_bash(";&");
        }
        if falls_through || self.cursor.eat(";;") {
            if self.close(Kind::CaseArm, ";;", line) {
                self.case_patterns();
            }
        } else {
            self.emit(Step::Separator);
            self.cursor.advance(1);
        }
    }

    /// Scans a simple command, or the head of a function, and returns the index of its step.
    fn simple(&mut self, input: Input, after_or: bool) -> usize {
        // The step is placed first, so that it precedes the substitutions in its words.
        let index = self.shared.steps.len();
        self.emit(Step::Run(Simple::default()));
        self.defining = false;
        let mut command = Simple {
            piped: matches!(input, Input::Pipe(_)),
            input,
            after_or,
            ..Simple::default()
        };
        loop {
            self.cursor.skip_space();
            if self.redirection(&mut command, index) {
                continue;
            }
            if !self.cursor.sees_word() {
                break;
            }
            if !(command.words.is_empty() && self.assignment(index)) {
                command.words.push(self.word());
            }
        }
        if self.cursor.sees("(") && !command.words.is_empty() {
            if command.words.len() == 1 && self.function_parentheses() {
                if name_length(&command.words[0]) < command.words[0].len() {
                    self.note_bash("a function whose name has - or .");
                }
                command.words.clear();
            } else {
                self.stray_parenthesis();
            }
        }
        self.shared.steps[index] = Step::Run(command);
        index
    }

    /// No shell runs `print(kill)`, so what the brackets hold is no command.
    fn stray_parenthesis(&mut self) {
        self.syntax_error("unexpected `(`", self.cursor.line());
        self.cursor.advance(1);
        self.bracketed(b'(', b')');
    }

    /// Scans `NAME=…`, `NAME+=…` or `NAME[…]=…`, if that comes next in the command that is step `index`.
    fn assignment(&mut self, index: usize) -> bool {
        let rest = self.cursor.rest();
        let name = name_length(rest);
        if name == 0 {
            return false;
        }
        let mut end = name;
        if rest.get(name) == Some(&b'[') {
            let matched = self.cursor.past_match(name, b']');
            end = matched.unwrap_or(rest.len());
            if !self.reread(end) {
                return true;
            }
        }
        end += run_length(&rest[end..rest.len().min(end + 1)], |b| b == b'+');
        if rest.get(end) != Some(&b'=') {
            return false;
        }
        if rest[end - 1] == b'+' {
            self.note_bash("+=");
        }
        self.cursor.advance(name);
        if self.cursor.eat("[") {
            self.note_bash("name[…]=");
            self.bracketed(b'[', b']');
        }
        if end == name && self.cursor.sees("=(") {
            self.note_bash("name=(…)");
            self.cursor.advance(1);
            let mut words = Vec::new();
            self.descend(|this| words = this.array());
            self.finish_word(&mut Text::default());
            self.note(index, Note::Array(rest[..name].into(), words));
            return true;
        }
        let mut value = Text::empty(self.cursor.line());
        if end == name {
            self.cursor.advance(1);
        }
        value.quoted_tilde = !self.cursor.sees("~");
        self.finish_word(&mut value);
        // An element of an array, or what is added to a value, leaves the whole unknown.
        if end > name {
            value = Text::hole(value.line());
        }
        self.note(index, Note::Assignment(rest[..name].into(), value));
        true
    }
}
