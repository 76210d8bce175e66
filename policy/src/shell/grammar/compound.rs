//! Reserved words and the blocks that they open and close.

use crate::caps;
use crate::shell::bash::bash_arithmetic;
use crate::shell::cursor::{assigned_names, is_delimiter, name_length};
use crate::shell::note::Note;
use crate::shell::scanner::{Block, Kind, Scanner};
use crate::shell::step::{Scope, Step};
use crate::text::{Text, listed, run_length};

const BASH_KEYWORDS: [&str; 5] = ["[[", "function", "select", "coproc", "time"];

impl Scanner<'_> {
    /// Scans the parenthesis or reserved word that comes next, if one does.
    pub(super) fn compound(&mut self) -> bool {
        let line = self.cursor.line();
        if self.arithmetic(false) {
            return true;
        }
        if self.cursor.eat("(") {
            self.open(Kind::Subshell);
            return true;
        }
        if self.cursor.eat(")") {
            self.close(Kind::Subshell, ")", line);
            return true;
        }
        let (start, keyword) = (self.cursor.at, self.cursor.keyword());
        self.cursor.advance(keyword.len());
        match keyword {
            b"!" | b"until" => {}
            b"if" => self.note_here(Note::Branches),
            b"while" => self.note_here(Note::While),
            b"{" => self.open(Kind::Group),
            b"then" => self.open(Kind::Branch),
            b"do" => self.open(Kind::Loop),
            b"}" => {
                if starts_with_pipe(self.cursor.rest()) {
                    self.pipe_group();
                }
                self.close(Kind::Group, "}", line);
            }
            b"elif" => _ = self.close(Kind::Branch, "elif", line),
            b"fi" => {
                self.close(Kind::Branch, "fi", line);
                self.note_here(Note::EndBranches);
            }
            b"done" => _ = self.close(Kind::Loop, "done", line),
            b"esac" => {
                self.close(Kind::CaseArm, "esac", line);
                self.note_here(Note::EndBranches);
            }
            b"else" => {
                self.close(Kind::Branch, "else", line);
                self.note_here(Note::Else);
                self.open(Kind::Branch);
            }
            b"for" | b"select" => self.loop_head(),
            b"case" => self.case_head(line),
            b"[[" => self.conditional(line),
            b"function" => self.function_head(),
            b"coproc" => self.coproc_head(line),
            b"time" if self.time_head() => {}
            _ => {
                self.cursor.at = start;
                return false;
            }
        }
        if let Some(construct) = BASH_KEYWORDS.iter().find(|it| it.as_bytes() == keyword) {
            self.note_bash(construct);
        }
        true
    }

    fn open(&mut self, kind: Kind) {
        if self.defining {
            self.note(self.shared.steps.len(), Note::FunctionBody);
        }
        let scope = match kind {
            _ if std::mem::take(&mut self.defining) => Scope::Apart,
            Kind::Subshell => Scope::Apart,
            Kind::Group => Scope::Inline,
            Kind::Branch | Kind::Loop | Kind::CaseArm => Scope::Conditional,
        };
        if self.within(caps::SHELL_BLOCKS, self.blocks.len() + 1) {
            self.blocks.push(Block {
                kind,
                scope,
                line: self.cursor.line(),
            });
            self.emit(Step::Enter);
        }
    }

    /// Makes the innermost block, if it is a `{ }` group, a subshell, as each stage of a pipeline is.
    pub(super) fn pipe_group(&mut self) {
        if let Some(block) = self
            .blocks
            .last_mut()
            .filter(|block| block.kind == Kind::Group)
        {
            block.scope = Scope::Apart;
        }
    }

    pub(super) fn close(&mut self, kind: Kind, token: &str, line: u32) -> bool {
        let closed = self.blocks.pop_if(|block| block.kind == kind);
        match &closed {
            Some(block) => self.emit(Step::Leave(block.scope)),
            None => self.syntax_error(format_args!("unexpected `{token}`"), line),
        }
        closed.is_some()
    }

    pub(super) fn close_all(&mut self) {
        if let Some(outermost) = self.blocks.first() {
            self.unclosed("a compound command", outermost.line);
        }
        while let Some(block) = self.blocks.pop() {
            self.emit(Step::Leave(block.scope));
        }
    }

    /// Scans `(( … ))`, if that comes next and is not two subshells.
    pub(super) fn arithmetic(&mut self, after_dollar: bool) -> bool {
        if !self.cursor.sees("((") {
            return false;
        }
        let rest = self.cursor.rest();
        let inner_end = self.cursor.past_match(1, b')');
        let opened = run_length(rest, |b| b == b'(');
        if !self.within(caps::SHELL_BLOCKS, opened) || !self.reread(inner_end.unwrap_or(rest.len()))
        {
            return true;
        }
        let is_arithmetic = match inner_end {
            // To dash, `((kill 1))` is two subshells.
            Some(end) => {
                rest.get(end) == Some(&b')')
                    && (after_dollar || !starts_as_command(&rest[opened..end]))
            }
            // Nested quotes can hide the end from a glance.
            None => after_dollar,
        };
        if is_arithmetic {
            if !after_dollar {
                self.note_bash("((");
            }
            if let Some(end) = inner_end {
                self.shared.bash.extend(bash_arithmetic(&rest[..end]));
                for name in assigned_names(&rest[..end]) {
                    self.note_here(Note::Number(name.into()));
                }
            }
            self.cursor.advance(1);
            self.bracketed(b'(', b')');
        }
        is_arithmetic
    }

    fn loop_head(&mut self) {
        self.cursor.skip_blanks();
        if self.arithmetic(false) {
            return;
        }
        let (name, mut words) = (self.word(), Vec::<Text>::new());
        self.skip_lines();
        if self.cursor.eat_keyword("in") {
            self.cursor.skip_space();
            while self.cursor.sees_word() {
                // The list may be of any length, since only its start is kept.
                if words.len() <= caps::CHOICES.most {
                    words.push(self.word());
                } else if self.finish_word(&mut Text::default()).expands {
                    self.note_bash("{a,b}");
                }
                self.cursor.skip_space();
            }
        }
        self.note(self.shared.steps.len(), Note::Loop(name.to_vec(), words));
    }

    fn case_head(&mut self, line: u32) {
        self.cursor.skip_blanks();
        let word = self.word();
        self.note_here(Note::Test(word));
        self.skip_lines();
        if self.cursor.eat_keyword("in") {
            self.note_here(Note::Branches);
            self.case_patterns();
        } else {
            self.syntax_error("`case` has no `in`", line);
        }
    }

    /// Scans up to the commands of the next arm, or past `esac`.
    pub(super) fn case_patterns(&mut self) {
        self.skip_lines();
        if self.cursor.eat_keyword("esac") {
            return self.note_here(Note::EndBranches);
        }
        let line = self.cursor.line();
        self.cursor.eat("(");
        loop {
            self.cursor.skip_blanks();
            if self.cursor.sees_word() {
                if self.word().is("*") {
                    self.note_here(Note::Else);
                }
            } else if !self.cursor.eat("|") {
                break;
            }
        }
        if !self.cursor.eat(")") {
            self.syntax_error("a `case` pattern has no `)`", line);
        }
        self.open(Kind::CaseArm);
    }

    /// Scans the rest of `[[ … ]]`, where operators are not the shell's.
    fn conditional(&mut self, line: u32) {
        loop {
            let before = self.cursor.at;
            self.cursor.skip_blanks();
            // In a regular expression such as `(#|x)` no comment starts.
            if self.cursor.at > before || self.cursor.sees("\n") {
                self.skip_lines();
            }
            if self.cursor.eat_keyword("]]") {
                return;
            }
            match self.cursor.peek() {
                None => return self.unclosed("`[[`", line),
                Some(_) if self.cursor.sees_word() => {
                    let word = self.word();
                    self.note_here(Note::Test(word));
                }
                Some(_) => self.cursor.advance(1),
            }
        }
    }

    fn function_head(&mut self) {
        self.cursor.skip_blanks();
        self.word();
        self.cursor.skip_blanks();
        self.function_parentheses();
        self.defining = true;
    }

    /// Scans the `()` after the name of a function, if that comes next.
    pub(super) fn function_parentheses(&mut self) -> bool {
        let start = self.cursor.at;
        let opened = self.cursor.eat("(");
        self.cursor.skip_blanks();
        self.defining = opened && self.cursor.eat(")");
        if !self.defining {
            self.cursor.at = start;
        }
        self.defining
    }

    fn coproc_head(&mut self, line: u32) {
        self.emit(Step::Background {
            operator: "coproc",
            line,
        });
        self.cursor.skip_blanks();
        if self.sees_compound() {
            return;
        }
        // A word before a compound command names the coprocess.
        let start = self.cursor.at;
        self.cursor.advance(name_length(self.cursor.rest()));
        self.cursor.skip_blanks();
        if !self.sees_compound() {
            self.cursor.at = start;
        }
    }

    fn sees_compound(&self) -> bool {
        self.cursor.sees("(")
            || listed(self.cursor.keyword(), "{ [[ if while until for select case")
    }

    /// Whether `time` is bash's reserved word here, and not the program, which has more options.
    fn time_head(&mut self) -> bool {
        self.cursor.skip_blanks();
        self.cursor.eat_keyword("-p");
        self.cursor.skip_blanks();
        !self.cursor.sees("-")
    }

    /// Skips blanks, comments and newlines.
    pub(super) fn skip_lines(&mut self) {
        self.cursor.skip_space();
        while self.cursor.sees("\n") {
            self.newline();
            self.cursor.skip_space();
        }
    }
}

/// Whether two operands stand side by side at the start, as they never do in arithmetic.
fn starts_as_command(code: &[u8]) -> bool {
    let plain = run_length(code, |b| b.is_ascii_alphanumeric() || b"_-/ ".contains(&b));
    code[..code.len().min(plain + 1)].windows(3).any(|bytes| {
        matches!(bytes, [last, b' ', first] if last.is_ascii_alphanumeric() && (first.is_ascii_alphanumeric() || b"$\"".contains(first)))
    })
}

/// Whether a `|` comes next in `code`, past a few redirections.
fn starts_with_pipe(code: &[u8]) -> bool {
    const FARTHEST: usize = 256;
    let mut code = &code[..code.len().min(FARTHEST)];
    let mut skip = |test: fn(u8) -> bool| {
        code = &code[run_length(code, test)..];
        code
    };
    loop {
        match skip(|b| b" \t".contains(&b) || b.is_ascii_digit()) {
            [b'|', next, ..] => return *next != b'|',
            [b'<' | b'>', ..] | [b'&', b'>', ..] => {}
            _ => return false,
        }
        skip(|b| b"<>& ".contains(&b));
        skip(|b| !is_delimiter(b));
    }
}
