//! `$…` and backquotes.

use std::mem;

use super::list::Until;
use super::word::Quoting;
use crate::hole::{Emptiness, IfEmpty, Kind};
use crate::shell::bash::bash_parameter;
use crate::shell::cursor::name_length;
use crate::shell::scanner::Scanner;
use crate::shell::step::{Input, Scope, Simple, Step};
use crate::text::{Text, run_length};

impl Scanner<'_> {
    /// Scans the expansion that comes next, and adds what is known of its value to `out`.
    pub(super) fn expansion(&mut self, quoting: Quoting, out: &mut Text) {
        let (start, first_step) = (self.cursor.at, self.shared.steps.len());
        let bash_form = match self.cursor.rest() {
            [b'$', b'{', inside @ ..] => bash_parameter(inside, true),
            [b'$', name @ ..] => bash_parameter(name, false),
            _ => None,
        };
        if let Some(construct) = bash_form {
            self.note_bash(construct);
        }
        let mut kind = None;
        match self.cursor.rest() {
            [b'`', ..] => {
                self.backquotes(quoting);
                kind = Some(self.output_of(first_step));
            }
            [_, b'(', ..] => {
                self.cursor.advance(1);
                if !self.arithmetic(true) {
                    self.cursor.advance(1);
                    if self.cursor.rest().trim_ascii_start().starts_with(b"<") {
                        self.note_bash("$(<FILE)");
                    }
                    self.substitution(b')');
                    if quoting != Quoting::Bare
                        && let Some(body) = catted_heredoc(&self.shared.steps[first_step..])
                    {
                        let end = body
                            .iter()
                            .rposition(|&b| b != b'\n')
                            .map_or(0, |last| last + 1);
                        out.copy(body, 0..end);
                        self.reread(end);
                        return;
                    }
                    kind = Some(self.output_of(first_step));
                }
            }
            [_, b'{', b' ' | b'\t' | b'\n' | b'|', ..] => {
                self.cursor.advance(3);
                self.substitution(b'}');
            }
            [_, b'{', ..] => kind = Some(self.parameter(quoting)),
            [_, b'[', ..] if self.is_old_arithmetic() => {
                self.note_bash("$[…]");
                self.cursor.advance(2);
                self.bracketed(b'[', b']');
            }
            [_, rest @ ..] if parameter_length(rest) > 0 => {
                let name = &rest[..parameter_length(rest)];
                self.cursor.advance(1 + name.len());
                kind = Some(Kind::Parameter(name.into(), IfEmpty::Nothing));
            }
            _ => return self.cursor.take(1, out),
        }
        // The elements of an array are kept with blanks between them.
        let splits =
            quoting == Quoting::Bare || self.cursor.text[..self.cursor.at].ends_with(b"[@]}");
        self.push_hole(start, splits, kind, out);
    }

    /// Whether a `]` closes the `$[` that comes next. To dash it is plain text either way.
    fn is_old_arithmetic(&mut self) -> bool {
        let end = self.cursor.past_match(1, b']');
        self.reread(end.unwrap_or(self.cursor.rest().len())) && end.is_some()
    }

    /// Scans `${…}`, and describes it.
    fn parameter(&mut self, quoting: Quoting) -> Kind {
        self.cursor.advance(2);
        let rest = self.cursor.rest();
        let name = run_length(rest, |b| {
            b.is_ascii_alphanumeric() || b"_!@*[]".contains(&b)
        });
        // In `"${x:-it's}"` the apostrophe is text, while in `"${x#'a'}"` it quotes.
        let is_default = matches!(
            rest[name..],
            [b':', b'-' | b'=' | b'?' | b'+', ..] | [b'-' | b'=' | b'?' | b'+', ..]
        );
        let mut inside = Text::empty(self.cursor.line());
        self.data(
            None,
            b'}',
            quoting == Quoting::Bare || !is_default,
            Some(&mut inside),
        );
        let length = parameter_length(&inside).max(run_length(&inside, |b| b.is_ascii_digit()));
        let colon = usize::from(inside.get(length) == Some(&b':'));
        let default = || inside.slice(length + colon + 1..inside.len());
        let if_empty = match &inside[length + colon..] {
            [] | b"%/" | b"%%/" | b"[@]" => IfEmpty::Nothing,
            [b'?', ..] => IfEmpty::Fails,
            [b'-', ..] => IfEmpty::Default(default()),
            [b'=', ..] => IfEmpty::Assigns(default()),
            [b'%' | b'#' | b'/', ..] => IfEmpty::Edited(Emptiness::OnFailure),
            [b'+', ..] => IfEmpty::Edited(Emptiness::Never),
            _ => return Kind::Unknown(Emptiness::Never),
        };
        Kind::Parameter(inside[..length].into(), if_empty)
    }

    /// Scans the commands of a substitution that is open, and its `closer`.
    pub(super) fn substitution(&mut self, closer: u8) {
        self.descend(|this| {
            let blocks = mem::take(&mut this.blocks);
            let mut heredocs = mem::take(&mut this.heredocs);
            this.apart(Until::Closer(closer));
            this.blocks = blocks;
            heredocs.append(&mut this.heredocs);
            this.heredocs = heredocs;
        });
    }

    fn apart(&mut self, until: Until) {
        self.emit(Step::Enter);
        self.list(until);
        self.emit(Step::Leave(Scope::Apart));
    }

    fn backquotes(&mut self, quoting: Quoting) {
        let mut code = Text::empty(self.cursor.line());
        self.cursor.advance(1);
        loop {
            match self.cursor.rest() {
                [] => return self.unclosed("a backquote", code.line()),
                [b'`', ..] => break,
                [b'\\', next @ (b'$' | b'`' | b'\\' | b'"'), ..]
                    if quoting == Quoting::Double || *next != b'"' =>
                {
                    self.cursor.advance(1);
                    self.cursor.take(1, &mut code);
                }
                _ => self
                    .cursor
                    .take_plain(|b| b == b'`' || b == b'\\', &mut code),
            }
        }
        self.cursor.advance(1);
        self.descend_into(&code, |inner| inner.apart(Until::End));
    }
}

/// The length of the name, digit or special parameter that `bytes`, which follow a `$`, start with.
fn parameter_length(bytes: &[u8]) -> usize {
    match bytes {
        [
            b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!',
            ..,
        ] => 1,
        _ => name_length(bytes),
    }
}

/// The body in `$(cat <<EOF … )`, the usual way to pass several lines as one argument.
fn catted_heredoc(steps: &[Step]) -> Option<&Text> {
    let mut inside = steps
        .iter()
        .skip(1)
        .filter(|step| !matches!(step, Step::Separator));
    match (inside.next()?, inside.next()?) {
        (
            Step::Run(Simple {
                words,
                input: Input::Text(body),
                output: None,
                ..
            }),
            Step::Leave(_),
        ) => matches!(&words[..], [program] if program.is("cat")).then_some(body),
        _ => None,
    }
}
