//! Redirections and heredocs.

use std::mem;

use super::word::Quoting;
use crate::shell::cursor::{is_delimiter, name_length};
use crate::shell::note::Note;
use crate::shell::scanner::{Heredoc, Scanner};
use crate::shell::step::{Input, Output, Simple};
use crate::text::{Text, run_length};

/// Each comes before its own prefixes.
const OPERATORS: [&str; 12] = [
    "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>",
];

impl Scanner<'_> {
    /// Scans a redirection of `command`, which is step `index`, if one comes next.
    pub(super) fn redirection(&mut self, command: &mut Simple, index: usize) -> bool {
        let rest = self.cursor.rest();
        let (fd, after) = rest.split_at(match rest {
            [b'{', name @ ..] if name.get(name_length(name)) == Some(&b'}') => {
                name_length(name) + 2
            }
            _ => run_length(rest, |b| b.is_ascii_digit()),
        });
        let is_redirection = match after {
            [b'<' | b'>', next @ ..] => !next.starts_with(b"("),
            [b'&', b'>', ..] => fd.is_empty(),
            _ => false,
        };
        if !is_redirection {
            return false;
        }
        self.cursor.advance(fd.len());
        let operator = OPERATORS
            .into_iter()
            .find(|operator| self.cursor.eat(operator))
            .unwrap_or_default();
        match operator {
            "<<<" => self.note_bash(operator),
            "&>" | "&>>" => self.note_bash("&>"),
            _ if fd.len() > 1 => self.note_bash("an fd above 9 or in braces"),
            _ => {}
        }
        self.cursor.skip_blanks();
        if !self.cursor.sees_word() {
            self.syntax_error(
                format_args!("`{operator}` has no target"),
                self.cursor.line(),
            );
            return true;
        }
        let is_stdin = matches!(fd, b"" | b"0");
        if let "<<" | "<<-" = operator {
            let (delimiter, quoted) = self.delimiter();
            let (strip_tabs, reader) = (operator == "<<-", is_stdin.then_some(index));
            self.heredocs.push(Heredoc {
                delimiter,
                strip_tabs,
                expand: !quoted,
                reader,
            });
            self.hold();
            return true;
        }
        let word = self.word();
        let is_plain_fd = matches!(word[..], [b'0'..=b'9' | b'-']) || word.is_unknown();
        if matches!(operator, ">&" | "<&") && !is_plain_fd {
            self.note_bash(">&FILE");
        }
        if operator.contains('>') {
            self.note(index, Note::Write(word.clone()));
        }
        match operator {
            "<<<" if is_stdin => command.input = Input::Text(word),
            "<" | "<>" if is_stdin => command.input = Input::File(word),
            ">" | ">|" | ">>" | "&>" | "&>>" if matches!(fd, b"" | b"1") => {
                command.output = Some(Output {
                    path: word,
                    append: operator.ends_with(">>"),
                });
            }
            _ => {}
        }
        true
    }

    /// Scans a heredoc's delimiter, in which nothing expands, and says whether any of it is quoted.
    fn delimiter(&mut self) -> (Text, bool) {
        let (mut delimiter, mut quoted, mut quote) = (Text::default(), false, None);
        while let Some(byte) = self.cursor.peek() {
            match (quote, byte) {
                (None, _) if is_delimiter(byte) => break,
                (None, b'\\') if self.cursor.sees("\\\n") => self.cursor.advance(1),
                (None, b'$') if self.cursor.sees("$'") || self.cursor.sees("$\"") => {}
                (None, b'\'' | b'"') => (quote, quoted) = (Some(byte), true),
                (Some(opened), _) if byte == opened => quote = None,
                (None, b'\\') => {
                    quoted = true;
                    self.cursor.advance(1);
                    delimiter.extend(self.cursor.peek().as_slice());
                }
                _ => delimiter.extend(&[byte]),
            }
            self.cursor.advance(1);
        }
        (delimiter, quoted)
    }

    /// Scans a newline and the heredoc bodies that follow it.
    pub(super) fn newline(&mut self) {
        self.cursor.advance(1);
        for heredoc in mem::take(&mut self.heredocs) {
            let mut body = self.heredoc_body(&heredoc);
            if heredoc.expand {
                let expanded = Text::empty(body.line());
                let raw = mem::replace(&mut body, expanded);
                self.descend_into(&raw, |inner| inner.quoted(Quoting::Heredoc, &mut body));
            }
            if let Some(command) = heredoc.reader.and_then(|index| self.command_at(index)) {
                command.input = Input::Text(body);
            }
        }
    }

    /// Takes the lines up to the delimiter. As in bash, the end of the text will do for one.
    fn heredoc_body(&mut self, heredoc: &Heredoc) -> Text {
        let mut body = Text::empty(self.cursor.line());
        let mut continued = false;
        while self.cursor.peek().is_some() {
            if heredoc.strip_tabs {
                self.cursor
                    .advance(run_length(self.cursor.rest(), |b| b == b'\t'));
            }
            let rest = self.cursor.rest();
            let row = &rest[..run_length(rest, |b| b != b'\n')];
            match row.strip_prefix(&*heredoc.delimiter).filter(|_| !continued) {
                Some([]) => {
                    self.cursor.advance(heredoc.delimiter.len() + 1);
                    break;
                }
                // Bash lets the `)` of a substitution follow the delimiter.
                Some([b')', ..]) if self.shared.depth > 0 && !heredoc.delimiter.is_empty() => {
                    self.cursor.advance(heredoc.delimiter.len());
                    break;
                }
                _ => {}
            }
            continued =
                heredoc.expand && row.iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 1;
            let line = self.cursor.line();
            self.cursor.take(row.len() + 1, &mut body);
            self.note_quoted_from(line);
        }
        body
    }
}
