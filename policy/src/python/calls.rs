//! What a call of a known function does.

use rustpython_parser::ast::{Constant, Expr, ExprCall};

use super::effect::{Effect, Launch};
use super::known::Meaning;
use super::value::{Values, truth};
use crate::rule;
use crate::text::Text;

struct Call<'a> {
    node: &'a ExprCall,
    values: Values<'a>,
}

pub fn effects(node: &ExprCall, values: Values<'_>) -> impl Iterator<Item = Effect> + use<> {
    let call = Call { node, values };
    let known = values
        .known(&node.func)
        .and_then(|known| Some((known.name(), known.meaning()?)));
    let effects =
        known.map(|(name, meaning)| [call.detachment(name, meaning), call.effect(name, meaning)]);
    effects.into_iter().flatten().flatten()
}

impl<'a> Call<'a> {
    fn keyword(&self, name: &str) -> Option<&'a Expr> {
        let keyword = self
            .node
            .keywords
            .iter()
            .find(|keyword| keyword.arg.as_deref() == Some(name));
        keyword.map(|keyword| &keyword.value)
    }

    fn first(&self, name: &str) -> Option<&'a Expr> {
        self.node.args.first().or_else(|| self.keyword(name))
    }

    /// The text of a keyword argument that is given, and not as `None`.
    fn option(&self, name: &str) -> Option<Text> {
        self.keyword(name)
            .filter(|value| truth(value).is_none())
            .map(|value| self.values.text(value))
    }

    fn effect(&self, name: &str, meaning: Meaning) -> Option<Effect> {
        let text = |keyword| {
            self.first(keyword)
                .map(|argument| self.values.text(argument))
        };
        let words = match meaning {
            Meaning::Signal if self.sends_no_signal() => return None,
            Meaning::Signal | Meaning::NewSession => {
                return Some(Effect::Breaks(&rule::PROCESS_CONTROL, format!("`{name}`")));
            }
            Meaning::RemoveTree if self.option("dir_fd").is_some() => {
                return text("path")
                    .filter(|path| path.starts_with(b"/"))
                    .map(Effect::RemovesTree);
            }
            Meaning::RemoveTree => return text("path").map(Effect::RemovesTree),
            Meaning::Chdir => return text("path").map(Effect::ChangesDirectory),
            Meaning::Evaluate => return text("source").map(Effect::Evaluates),
            Meaning::Shell(keyword) => shell(text(keyword)?),
            Meaning::Popen => self.popen_words()?,
            Meaning::Spread => self.values.elements(&self.node.args),
            Meaning::Exec(index) => {
                let (program, rest) = self.node.args.get(index..)?.split_first()?;
                let mut words = self
                    .values
                    .words(rest.first()?)
                    .unwrap_or_else(|| self.values.elements(rest));
                *words.first_mut()? = self.values.text(program);
                words
            }
            _ => return None,
        };
        Some(Effect::Launches(Box::new(Launch {
            words,
            cwd: self.option("cwd"),
            input: self.option("input"),
        })))
    }

    fn sends_no_signal(&self) -> bool {
        let signal = self
            .node
            .args
            .get(1)
            .or_else(|| self.keyword("signal"))
            .or_else(|| self.keyword("sig"));
        signal.and_then(Expr::as_constant_expr).is_some_and(
            |signal| matches!(&signal.value, Constant::Int(number) if number.bits() == 0),
        )
    }

    fn popen_words(&self) -> Option<Vec<Text>> {
        let command = self.first("args")?;
        let has_unnamed = self
            .node
            .keywords
            .iter()
            .any(|keyword| keyword.arg.is_none());
        let uses_shell = self
            .keyword("shell")
            .map_or(has_unnamed, |shell| truth(shell) != Some(false));
        Some(match self.values.words(command) {
            // The shell gets only the first element as its text.
            Some(mut words)
                if uses_shell
                    && (words.len() == 1 || words.first()?.iter().any(u8::is_ascii_whitespace)) =>
            {
                shell(words.swap_remove(0))
            }
            Some(words) => words,
            None => match self.values.text(command) {
                text if uses_shell && (self.keyword("shell").is_some() || !text.is_unknown()) => {
                    shell(text)
                }
                program => vec![program],
            },
        })
    }

    fn detachment(&self, name: &str, meaning: Meaning) -> Option<Effect> {
        if !matches!(
            meaning,
            Meaning::Shell(_) | Meaning::Popen | Meaning::Spread
        ) {
            return None;
        }
        let argument = if self.keyword("start_new_session").and_then(truth) == Some(true) {
            "start_new_session=True"
        } else if self.values.meaning(self.keyword("preexec_fn")?)? == Meaning::NewSession {
            "preexec_fn=os.setsid"
        } else {
            return None;
        };
        Some(Effect::Breaks(
            &rule::DETACHED,
            format!("`{name}` with `{argument}`"),
        ))
    }
}

fn shell(text: Text) -> Vec<Text> {
    vec![
        Text::new(b"sh", text.line()),
        Text::new(b"-c", text.line()),
        text,
    ]
}
