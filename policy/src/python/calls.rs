//! What a call of a known function does.

use rustpython_parser::ast::{Constant, Expr, ExprCall};

use super::effect::{Effect, Launch};
use super::known::Meaning;
use super::value::{Values, truth};
use crate::caps;
use crate::rule;
use crate::text::Text;

struct Call<'a> {
    node: &'a ExprCall,
    values: Values<'a>,
}

pub fn effects(node: &ExprCall, values: Values<'_>) -> Vec<Effect> {
    let call = Call { node, values };
    let known = values
        .known(&node.func)
        .and_then(|known| Some((known.name(), known.meaning()?)));
    let Some((name, meaning)) = known else {
        return Vec::from_iter(call.path_write());
    };
    let mut effects = Vec::from_iter(call.detachment(name, meaning));
    let keyword = match meaning {
        Meaning::Shell(keyword) => keyword,
        Meaning::Popen => "args",
        _ => {
            effects.extend(call.effect(name, meaning));
            return effects;
        }
    };
    for (index, command) in call.choices(keyword).enumerate() {
        // Each choice copies the other arguments, so more would take quadratic space.
        if let Err(cap) = caps::PYTHON_CHOICES.admit(index + 1) {
            effects.push(Effect::Unreadable(format!("the command is {cap}")));
            break;
        }
        effects.push(call.launch(match meaning {
            Meaning::Popen => call.with_executable(call.popen_words(command)),
            _ => shell(values.text(command)),
        }));
    }
    effects
}

impl<'a> Call<'a> {
    fn keyword(&self, name: &str) -> Option<&'a Expr> {
        self.node
            .keywords
            .iter()
            .find_map(|keyword| match &keyword.arg {
                Some(given) => (given.as_str() == name).then_some(&keyword.value),
                None => self.values.entry(&keyword.value, name),
            })
    }

    fn first(&self, name: &str) -> Option<&'a Expr> {
        self.node.args.first().or_else(|| self.keyword(name))
    }

    /// What the first argument may be: each side of `a if x else b` and of `a or b`.
    fn choices(&self, name: &str) -> impl Iterator<Item = &'a Expr> + use<'a> {
        let mut stack = Vec::from_iter(self.first(name));
        std::iter::from_fn(move || {
            loop {
                match stack.pop()? {
                    Expr::IfExp(choice) => stack.extend([&*choice.orelse, &choice.body]),
                    Expr::BoolOp(choice) => stack.extend(choice.values.iter().rev()),
                    Expr::NamedExpr(named) => stack.push(&named.value),
                    choice => return Some(choice),
                }
            }
        })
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
            Meaning::Open if self.opens_to_write(1) => {
                return text("file").or_else(|| text("path")).map(Effect::Writes);
            }
            Meaning::Copy => {
                let file = self.node.args.get(1).or_else(|| self.keyword("dst"))?;
                return Some(Effect::Writes(self.values.text(file)));
            }
            Meaning::Chdir => return text("path").map(Effect::ChangesDirectory),
            Meaning::Evaluate => return text("source").map(Effect::Evaluates),
            Meaning::Spread => self.with_executable(self.values.elements(&self.node.args)),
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
        Some(self.launch(words))
    }

    /// `path.write_bytes(…)` and its kin.
    fn path_write(&self) -> Option<Effect> {
        let method = self.node.func.as_attribute_expr()?;
        let writes = match method.attr.as_str() {
            "write_bytes" | "write_text" => true,
            "open" => self.opens_to_write(0),
            _ => false,
        };
        writes.then(|| Effect::Writes(self.values.text(&method.value)))
    }

    /// Whether the mode or flags, which are the positional argument of this index, allow writing.
    fn opens_to_write(&self, index: usize) -> bool {
        let given = self.node.args.get(index).or_else(|| self.keyword("mode"));
        given.or_else(|| self.keyword("flags")).is_some_and(|mode| {
            let spelling = self.values.spelling(mode);
            let flags = [&b"O_WRONLY"[..], b"O_RDWR"];
            flags
                .iter()
                .any(|flag| spelling.windows(flag.len()).any(|part| part == *flag))
                || self
                    .values
                    .text(mode)
                    .iter()
                    .any(|letter| b"wax+".contains(letter))
        })
    }

    /// `words`, with the program that `executable=` names in place of the first, or of the shell.
    fn with_executable(&self, mut words: Vec<Text>) -> Vec<Text> {
        if let (Some(program), Some(first)) = (self.option("executable"), words.first_mut()) {
            // A program that is not known, in place of the shell, is another shell.
            if program.is_literal() || !first.is("sh") {
                *first = program;
            }
        }
        words
    }

    fn launch(&self, words: Vec<Text>) -> Effect {
        Effect::Launches(Box::new(Launch {
            words,
            cwd: self.option("cwd"),
            input: self.option("input"),
        }))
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

    fn popen_words(&self, command: &Expr) -> Vec<Text> {
        let has_unnamed = self
            .node
            .keywords
            .iter()
            .any(|keyword| keyword.arg.is_none());
        let uses_shell = self
            .keyword("shell")
            .map_or(has_unnamed, |shell| truth(shell) != Some(false));
        let names_shell = self.keyword("shell").is_some();
        match self.values.words(command) {
            // The shell gets only the first element as its text.
            Some(words) => match &words[..] {
                [text] if uses_shell => shell(text.clone()),
                [text, ..]
                    if uses_shell && names_shell && text.iter().any(u8::is_ascii_whitespace) =>
                {
                    shell(text.clone())
                }
                _ => words,
            },
            None => match self.values.text(command) {
                text if uses_shell && (names_shell || !text.is_unknown()) => shell(text),
                program => vec![program],
            },
        }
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
