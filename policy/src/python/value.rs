//! What is known of an expression's value before the code runs.

use rustpython_parser::ast::{self, Constant, Expr, ExprCall, Operator};

use super::effect::place_mark;
use super::known::{Known, Meaning};
use super::names::{Names, Value};
use super::outline::{Outline, Piece};
use super::syntax::span;
use crate::escape::unescape;
use crate::text::{HOLE, Text, run_length};

/// Anything nested deeper is taken as unknown.
const DEEPEST: u8 = 12;
/// Methods that give their object back, as far as the check cares.
const KEEPING: [&str; 7] = [
    "as_posix",
    "decode",
    "encode",
    "expanduser",
    "lstrip",
    "rstrip",
    "strip",
];

#[derive(Clone, Copy)]
pub struct Values<'a> {
    source: &'a Text,
    outline: &'a Outline,
    names: &'a Names,
    depth: u8,
}

impl<'a> Values<'a> {
    pub fn new(source: &'a Text, outline: &'a Outline, names: &'a Names) -> Self {
        Self {
            source,
            outline,
            names,
            depth: 0,
        }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < DEEPEST).then_some(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    pub fn line(self, node: &impl ast::Ranged) -> u32 {
        self.source.line_at(span(node).start)
    }

    /// The start of its source text.
    pub fn spelling(self, expression: &Expr) -> &'a [u8] {
        const LONGEST: usize = 200;
        let text = self.source.get(span(expression)).unwrap_or_default();
        &text[..text.len().min(LONGEST)]
    }

    /// The part of the library that it names.
    pub fn known(self, expression: &Expr) -> Option<Known> {
        let this = self.deeper()?;
        let name = |expression| {
            this.string(expression)
                .and_then(|text| String::from_utf8(text.to_vec()).ok())
        };
        match expression {
            Expr::Name(name) => this.names.get(&name.id),
            Expr::Attribute(attribute) => this.known(&attribute.value)?.member(&attribute.attr),
            // As in `os.setsid if posix else None`.
            Expr::IfExp(choice) => this
                .known(&choice.body)
                .or_else(|| this.known(&choice.orelse)),
            Expr::BoolOp(choice) => choice
                .values
                .iter()
                .rev()
                .find_map(|value| this.known(value)),
            Expr::Call(call) => match (this.meaning(&call.func)?, &call.args[..]) {
                (Meaning::Import, [module, ..]) => Known::module(&name(module)?),
                (Meaning::Getattr, [object, member, ..]) => {
                    this.known(object)?.member(&name(member)?)
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn meaning(self, expression: &Expr) -> Option<Meaning> {
        self.known(expression)?.meaning()
    }

    /// It as a string or a path, with a hole for each part that is not known.
    pub fn text(self, expression: &Expr) -> Text {
        let text = self.deeper().and_then(|this| this.known_text(expression));
        text.unwrap_or_else(|| Text::hole(self.line(expression)))
    }

    fn known_text(self, expression: &Expr) -> Option<Text> {
        match expression {
            Expr::Constant(ast::ExprConstant {
                value: Constant::Int(_),
                ..
            }) => Some(self.source.slice(span(expression))),
            Expr::BinOp(operation) => match operation.op {
                Operator::Add => Some(Text::join(
                    &self.texts(operands(expression, Operator::Add)),
                    b"",
                )),
                Operator::Div => Some(join_path(self.texts(operands(expression, Operator::Div)))),
                Operator::Mod => Some(fill_percents(&self.text(&operation.left))),
                _ => None,
            },
            Expr::Attribute(attribute) if attribute.attr.as_str() == "parent" => {
                Some(parent(self.text(&attribute.value)))
            }
            Expr::Call(call) => self.result(call),
            Expr::Name(name) => self
                .variable(&name.id, self.line(expression))
                .or_else(|| self.fixed(expression)),
            Expr::Subscript(item) => self.item(item).map(Text::into_derived),
            _ => self.fixed(expression).or_else(|| self.string(expression)),
        }
    }

    fn variable(self, name: &str, line: u32) -> Option<Text> {
        match self.names.value(name)? {
            Value::Text(text) => Some(text.on_line(line)),
            Value::List(_) => None,
        }
    }

    /// `os.environ["HOME"]` or `path.parents[0]`.
    fn item(self, item: &ast::ExprSubscript) -> Option<Text> {
        let key = self.text(&item.slice);
        if self.meaning(&item.value) == Some(Meaning::Environment) {
            return environment(&key);
        }
        let parents = item
            .value
            .as_attribute_expr()
            .filter(|it| it.attr.as_str() == "parents")?;
        let [digit @ b'0'..=b'9'] = key[..] else {
            return None;
        };
        Some((b'0'..=digit).fold(self.text(&parents.value), |path, _| parent(path)))
    }

    /// The text that a call takes from the job's surroundings.
    fn surrounding(self, meaning: Meaning, call: &ExprCall) -> Option<Text> {
        let line = self.line(call);
        match (meaning, &call.args[..]) {
            (Meaning::GetVariable, [name, default @ ..]) => {
                environment(&self.text(name)).or_else(|| Some(self.text(default.first()?)))
            }
            (Meaning::ExpandVariables, [path]) => {
                let home = Text::new(b"~", line);
                let path = self
                    .text(path)
                    .replace(b"${HOME}", &home)
                    .replace(b"$HOME", &home);
                Some(path).filter(|path| !path.contains(&b'$'))
            }
            (Meaning::TemporaryFolder, _) => Some(Text::new(b"/tmp", line)),
            (Meaning::MakeTemporary, _) => Some(Text::new(b"/tmp/tmp\0", line)),
            _ => None,
        }
    }

    /// What a variable holds once it is given `expression`.
    pub fn value(self, expression: &Expr) -> Option<Value> {
        // An empty string is most often a placeholder for a value that comes later.
        let text =
            || Some(self.text(expression)).filter(|text| !text.is_empty() && !text.is_unknown());
        let words = self.words(expression).filter(|words| !words.is_empty());
        words.map(Value::List).or_else(|| text().map(Value::Text))
    }

    /// Patterns for the paths that a loop over `expression` goes through.
    pub fn loop_values(self, expression: &Expr, may_filter: bool) -> Vec<Value> {
        let Some(call) = expression.as_call_expr() else {
            return Vec::new();
        };
        let method = call
            .func
            .as_attribute_expr()
            .map(|it| (&*it.value, it.attr.as_str()));
        let (folder, pattern) = match (self.meaning(&call.func), method, &call.args[..]) {
            (Some(Meaning::Glob), _, [pattern, ..]) => {
                return vec![Value::Text(self.text(pattern))];
            }
            (None, Some((folder, "iterdir")), []) => (folder, Text::new(b"*", 1)),
            (None, Some((folder, "glob" | "rglob")), [pattern]) => (folder, self.text(pattern)),
            _ => return Vec::new(),
        };
        let inside = |pattern| Value::Text(join_path(vec![self.text(folder), pattern]));
        // Unlike the shell and `glob.glob`, pathlib lists hidden names too.
        let hidden = pattern.is("*").then(|| {
            if may_filter {
                Value::unknown()
            } else {
                inside(Text::new(b".*", 1))
            }
        });
        [inside(pattern)].into_iter().chain(hidden).collect()
    }

    /// `path`, tied to the present working directory where variables can carry it past a `chdir`.
    fn absolute(self, path: Text) -> Text {
        if matches!(path.first(), Some(&(b'~' | b'/' | HOLE))) {
            return path;
        }
        let place = place_mark(self.names.place, path.line());
        if path.is(".") {
            place
        } else {
            Text::join(&[place, path], b"/")
        }
    }

    fn texts<'e>(self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Text> {
        expressions
            .into_iter()
            .map(|expression| self.text(expression))
            .collect()
    }

    fn fixed(self, expression: &Expr) -> Option<Text> {
        match self.meaning(expression)? {
            Meaning::Fixed(text) => Some(Text::new(text.as_bytes(), self.line(expression))),
            _ => None,
        }
    }

    /// The text that a call returns.
    fn result(self, call: &ExprCall) -> Option<Text> {
        match (self.meaning(&call.func), &call.args[..]) {
            (Some(Meaning::Identity), [value]) => return Some(self.text(value)),
            (Some(Meaning::Absolute), [path]) => return Some(self.absolute(self.text(path))),
            (Some(Meaning::WorkingDirectory), _) => {
                return Some(self.absolute(Text::new(b".", self.line(call))));
            }
            (Some(Meaning::Parent), [path]) => return Some(parent(self.text(path))),
            (Some(Meaning::JoinPath), parts) => return Some(join_path(self.texts(parts))),
            (Some(Meaning::JoinWords), [list]) => return Some(join_quoted(&self.words(list)?)),
            (Some(meaning), _) => {
                let surrounding = || self.surrounding(meaning, call).map(Text::into_derived);
                return self.fixed(&call.func).or_else(surrounding);
            }
            (None, _) => {}
        }
        let method = call.func.as_attribute_expr()?;
        match (method.attr.as_str(), &call.args[..]) {
            ("absolute" | "resolve", []) => Some(self.absolute(self.text(&method.value))),
            (name, []) if KEEPING.contains(&name) => Some(self.text(&method.value)),
            ("format", _) => Some(fill_braces(&self.text(&method.value))),
            ("joinpath", parts) => Some(join_path(
                self.texts([&*method.value].into_iter().chain(parts)),
            )),
            ("join", [parts]) => {
                let separator = self
                    .string(&method.value)
                    .filter(|separator| separator.len() <= 8)?;
                Some(Text::join(&self.words(parts)?, &separator))
            }
            _ => None,
        }
    }

    /// It, if it is a string literal of any kind.
    fn string(self, expression: &Expr) -> Option<Text> {
        if !matches!(
            expression,
            Expr::JoinedStr(_)
                | Expr::Constant(ast::ExprConstant {
                    value: Constant::Str(_) | Constant::Bytes(_),
                    ..
                })
        ) {
            return None;
        }
        let mut text = Text::empty(self.line(expression));
        let parts = expression.as_joined_str_expr();
        let mut fields = parts
            .iter()
            .flat_map(|it| &it.values)
            .filter_map(Expr::as_formatted_value_expr);
        for (range, piece) in self.outline.pieces_in(span(expression)) {
            match piece {
                Piece::Raw => text.copy(self.source, range.clone()),
                Piece::Escaped => unescape(self.source, range.clone(), &mut text),
                Piece::Field => {
                    let line = self.source.line_at(range.start);
                    let value = fields
                        .next()
                        .map(|field| self.text(&field.value).on_line(line).into_derived());
                    text.append(&value.unwrap_or_else(|| Text::hole(line)));
                }
                Piece::Prefix => {}
            }
        }
        Some(text)
    }

    /// The value for `key`, if it is a literal dictionary that has one.
    pub fn entry<'e>(self, expression: &'e Expr, key: &str) -> Option<&'e Expr> {
        match expression {
            Expr::Dict(dict) => dict
                .keys
                .iter()
                .zip(&dict.values)
                .find_map(|(name, value)| self.string(name.as_ref()?)?.is(key).then_some(value)),
            Expr::Call(call) if self.meaning(&call.func) == Some(Meaning::Dict) => call
                .keywords
                .iter()
                .find_map(|it| (it.arg.as_deref() == Some(key)).then_some(&it.value)),
            _ => None,
        }
    }

    /// Its elements, if it is a list. One hole stands for any number that are not known.
    pub fn words(self, expression: &Expr) -> Option<Vec<Text>> {
        let this = self.deeper()?;
        match expression {
            Expr::List(ast::ExprList { elts, .. }) | Expr::Tuple(ast::ExprTuple { elts, .. }) => {
                Some(this.elements(elts))
            }
            Expr::Name(name) => match this.names.value(&name.id)? {
                Value::List(words) => Some(
                    words
                        .iter()
                        .map(|word| word.on_line(this.line(expression)))
                        .collect(),
                ),
                Value::Text(_) => None,
            },
            Expr::BinOp(operation) if operation.op == Operator::Add => {
                let parts: Vec<_> = operands(expression, Operator::Add)
                    .into_iter()
                    .map(|part| (part, this.words(part)))
                    .collect();
                parts.iter().any(|part| part.1.is_some()).then(|| {
                    parts
                        .into_iter()
                        .flat_map(|(part, words)| this.or_hole(words, part))
                        .collect()
                })
            }
            Expr::Call(call) => match (this.meaning(&call.func), &call.args[..]) {
                (Some(Meaning::Identity), [list]) => this.words(list),
                (Some(Meaning::SplitWords), [text, ..]) => this.split(text, Text::split_words),
                (_, separator) => {
                    let method = call
                        .func
                        .as_attribute_expr()
                        .filter(|method| method.attr.as_str() == "split")?;
                    separator
                        .iter()
                        .all(|separator| this.text(separator).is(" "))
                        .then(|| this.split(&method.value, Text::split_blanks))?
                }
            },
            _ => None,
        }
    }

    fn split(self, text: &Expr, split: fn(&Text) -> Option<Vec<Text>>) -> Option<Vec<Text>> {
        let words = self.names.afford(|| 0).then(|| split(&self.text(text)))??;
        self.names
            .afford(|| words.len() * size_of::<Text>())
            .then_some(words)
    }

    /// The words that the elements of a list, or positional arguments, make.
    pub fn elements(self, elements: &[Expr]) -> Vec<Text> {
        let words = |element: &Expr| match element {
            Expr::Starred(starred) => self.or_hole(self.words(&starred.value), element),
            _ => vec![self.text(element)],
        };
        elements.iter().flat_map(words).collect()
    }

    fn or_hole(self, words: Option<Vec<Text>>, expression: &Expr) -> Vec<Text> {
        words.unwrap_or_else(|| vec![Text::hole(self.line(expression))])
    }
}

/// Whether a constant is true. `None` for anything else.
pub fn truth(expression: &Expr) -> Option<bool> {
    match &expression.as_constant_expr()?.value {
        Constant::Bool(value) => Some(*value),
        Constant::Int(value) => Some(value.bits() > 0),
        Constant::None => Some(false),
        _ => None,
    }
}

/// The value of an environment variable that the check knows.
fn environment(name: &Text) -> Option<Text> {
    match &name[..] {
        b"HOME" => Some(Text::new(b"~", name.line())),
        b"PWD" => Some(Text::new(b".", name.line())),
        _ => None,
    }
}

/// `a`, `b` and `c` for `a + b + c`.
fn operands(mut expression: &Expr, operator: Operator) -> Vec<&Expr> {
    let mut operands = Vec::new();
    while let Some(operation) = expression
        .as_bin_op_expr()
        .filter(|operation| operation.op == operator)
    {
        operands.push(&*operation.right);
        expression = &operation.left;
    }
    operands.push(expression);
    operands.reverse();
    operands
}

fn join_path(mut parts: Vec<Text>) -> Text {
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() {
        return Text::new(b".", 1);
    }
    let last_absolute = parts.iter().rposition(|part| part.starts_with(b"/"));
    Text::join(&parts[last_absolute.unwrap_or(0)..], b"/")
}

fn parent(mut path: Text) -> Text {
    path.extend(b"/..");
    path
}

/// `shlex.join(words)`, with their lines.
fn join_quoted(words: &[Text]) -> Text {
    Text::join(&words.iter().map(Text::quoted).collect::<Vec<_>>(), b" ")
}

/// `template % values`
fn fill_percents(template: &Text) -> Text {
    fill(template, b"%", |field| {
        let key = if field.starts_with(b"%(") {
            run_length(field, |b| b != b')')
        } else {
            0
        };
        key + run_length(&field[key..], |b| !b.is_ascii_alphabetic()) + 1
    })
}

/// `template.format(values)`
fn fill_braces(template: &Text) -> Text {
    fill(template, b"{}", |field| {
        run_length(field, |b| b != b'}') + 1
    })
}

/// Puts a hole for each field. One of `marks` starts a field, unless it is doubled.
fn fill(template: &Text, marks: &[u8], field_length: impl Fn(&[u8]) -> usize) -> Text {
    let (mut text, mut at) = (Text::empty(template.line()), 0);
    while at < template.len() {
        let mark = at + run_length(&template[at..], |b| !marks.contains(&b));
        text.copy(template, at..mark);
        at = match &template[mark..] {
            [] => mark,
            [first, second, ..] if first == second => {
                text.extend(&[*first]);
                mark + 2
            }
            field => {
                text.push(&[HOLE], template.line_at(mark));
                mark + field_length(field)
            }
        };
    }
    text
}
