//! Reads statements in the order that gives each name its meaning.

use rustpython_parser::ast::{self, Expr, Stmt};

use super::effect::Effect;
use super::known::Known;
use super::names::{Names, Value};
use super::outline::{Outline, Statement, first_word};
use super::syntax::{Parsed, parse};
use super::value::Values;
use super::{calls, tree};
use crate::caps::{self, Budget};
use crate::text::Text;

/// Each effect of `source` with its line. Those of a function follow the scope that defines it.
pub fn effects(source: &Text) -> Vec<(u32, Effect)> {
    let outline = Outline::of(source);
    let mut reader = Reader {
        source,
        outline: &outline,
        names: Names::new(),
        effects: Vec::new(),
        skipped: 0,
        moves: 0,
        budget: Budget::new(caps::PYTHON_EFFECT_BYTES),
    };
    reader.function(Function {
        parameters: Vec::new(),
        body: &outline.statements,
    });
    reader.effects
}

struct Reader<'a> {
    source: &'a Text,
    outline: &'a Outline,
    names: Names,
    effects: Vec<(u32, Effect)>,
    skipped: usize,
    /// How many times the code has changed directory.
    moves: usize,
    /// Pays for the effects, and for names that stand for a part of the library.
    budget: Budget,
}

/// A function's body runs later, so it sees names that are bound after its definition.
struct Function<'a> {
    parameters: Vec<String>,
    body: &'a [Statement],
}

impl<'a> Reader<'a> {
    fn function(&mut self, function: Function<'a>) {
        let mut inner = Vec::new();
        self.names.enter(function.parameters);
        self.block(function.body, &mut inner);
        for function in inner {
            self.effects.push((0, Effect::EntersFunction));
            let place = self.names.place;
            self.function(function);
            self.names.place = place;
            self.effects.push((0, Effect::LeavesFunction));
        }
        self.names.leave();
    }

    fn block(&mut self, mut statements: &'a [Statement], functions: &mut Vec<Function<'a>>) {
        let Some(first) = statements.first() else {
            return;
        };
        if let Err(cap) = caps::PYTHON_SCOPES.admit(self.names.depth() - 1) {
            return self.skip(format!("the Python code is {cap}"), first.range.start);
        }
        while let Some(statement) = statements.split_off_first()
            && self.budget.spend(0).is_ok()
        {
            let code = &self.outline.skeleton[statement.range.clone()];
            let keyword = first_word(
                code.strip_prefix(b"async ")
                    .unwrap_or(code)
                    .trim_ascii_start(),
            );
            self.names.start_statement(statement.indent, keyword);
            let parameters =
                self.statement(statement, statement.indent <= first.indent, statements);
            if !statement.is_header || !matches!(keyword, b"def" | b"class") {
                continue;
            }
            let body;
            (body, statements) = statements.split_at(
                statements
                    .iter()
                    .take_while(|next| next.indent > statement.indent)
                    .count(),
            );
            if keyword == b"def" {
                functions.push(Function { parameters, body });
            } else {
                self.names.enter([]);
                self.block(body, functions);
                self.names.leave();
            }
        }
    }

    fn skip(&mut self, reason: String, offset: usize) {
        // One more than the report lists lets it say that there are more.
        if self.skipped > caps::UNCHECKED.most {
            return;
        }
        self.skipped += 1;
        self.effects
            .push((self.source.line_at(offset), Effect::Unreadable(reason)));
    }

    fn parse(&mut self, statement: &Statement) -> Option<Stmt> {
        const WHY: &str = "its syntax is wrong, or newer than the parser";
        let start = statement.range.start;
        if let Some(cap) = statement.over {
            let reason = match cap {
                caps::PYTHON_PARTS => format!("the Python code is {cap}, so the rest was not read"),
                _ => format!("a Python statement is {cap}"),
            };
            self.skip(reason, start);
            return None;
        }
        match parse(self.outline, statement) {
            Parsed::Whole(tree) => Some(tree),
            Parsed::WithoutFields(tree, offset) => {
                self.skip(
                    format!("the fields of a Python f-string or t-string were not read: {WHY}"),
                    offset,
                );
                Some(tree)
            }
            Parsed::Nothing => {
                self.skip(format!("a Python statement was not read: {WHY}"), start);
                None
            }
        }
    }

    /// Reads a statement that is `certain` to run, or may not. Returns the parameters of a `def`.
    // Inlined, its tree would take up stack at every level of nested scopes.
    #[inline(never)]
    fn statement(
        &mut self,
        statement: &Statement,
        certain: bool,
        following: &[Statement],
    ) -> Vec<String> {
        let Some(tree) = self.parse(statement) else {
            return Vec::new();
        };
        let contents = tree::contents(&tree);
        self.names.enter(contents.locals);
        let moves = self.moves;
        let values = Values::new(self.source, self.outline, &self.names);
        'calls: for call in contents.calls {
            let mut effects = Vec::new();
            self.names.for_each_choice(|choice| {
                // Only one of the places that a `chdir` may lead to can be followed, and a call
                // breaks a rule once whatever its arguments are.
                let counts = |effect: &Effect| {
                    choice == 0
                        || !matches!(effect, Effect::ChangesDirectory(_) | Effect::Breaks(..))
                };
                effects.extend(calls::effects(call, values).into_iter().filter(counts));
            });
            for effect in effects {
                self.moves += usize::from(matches!(effect, Effect::ChangesDirectory(_)));
                let spent = self.budget.spend(effect.weight());
                self.effects.push((values.line(call), effect));
                if spent.is_err() {
                    break 'calls;
                }
            }
        }
        self.names.leave();
        if self.moves > moves {
            self.names.place = self.moves;
        }
        let assigned = self.assigned_values(&tree, statement, following);
        for (name, known) in self.bindings(&tree) {
            if known.is_none() || self.budget.spend(size_of::<(String, Effect)>()).is_ok() {
                self.names.bind(name, known, certain);
            }
        }
        if let Err(cap) = self.budget.spend(0) {
            self.skip(
                format!("the Python code is {cap}, so the rest was not read"),
                statement.range.start,
            );
        }
        if let Some((name, values)) = assigned {
            self.names.assign(name, values);
        }
        match &tree {
            Stmt::FunctionDef(ast::StmtFunctionDef { args, .. })
            | Stmt::AsyncFunctionDef(ast::StmtAsyncFunctionDef { args, .. }) => {
                tree::parameters(args).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The variable to which a statement gives a value that is known, with each that it may be.
    fn assigned_values<'t>(
        &self,
        tree: &'t Stmt,
        statement: &Statement,
        following: &[Statement],
    ) -> Option<(&'t str, Vec<Value>)> {
        let values = Values::new(self.source, self.outline, &self.names);
        let (target, source) = match tree {
            Stmt::Assign(it) => (it.targets.first()?, &*it.value),
            Stmt::AnnAssign(it) => (&*it.target, it.value.as_deref()?),
            Stmt::For(it) => (&*it.target, &*it.iter),
            _ => return None,
        };
        let (name, mut all) = (target.as_name_expr()?.id.as_str(), Vec::new());
        self.names.for_each_choice(|_| match tree {
            Stmt::For(_) => {
                all.extend(values.loop_values(source, self.may_filter(statement, following)))
            }
            _ => all.push(values.value(source).unwrap_or_else(Value::unknown)),
        });
        let is_known = |value: &Value| !matches!(value, Value::Text(text) if text.is_unknown());
        all.iter()
            .any(is_known)
            .then(|| (name, all.into_iter().map(Value::into_derived).collect()))
    }

    /// Whether the body of the loop with this `header` may skip some of its items.
    fn may_filter(&self, header: &Statement, following: &[Statement]) -> bool {
        /// Looking only so far keeps nested loops linear.
        const FARTHEST: usize = 64;
        let body = following
            .iter()
            .take_while(|next| next.indent > header.indent);
        body.enumerate().any(|(index, next)| {
            index == FARTHEST
                || matches!(
                    first_word(&self.outline.skeleton[next.range.clone()]),
                    b"if" | b"match"
                )
        })
    }

    /// The names that a statement binds, with what they then stand for.
    fn bindings<'t>(&self, statement: &'t Stmt) -> Vec<(&'t str, Option<Known>)> {
        let values = Values::new(self.source, self.outline, &self.names);
        let assign = |target: &'t Expr, known: Option<Known>| {
            let known = known.filter(|_| target.is_name_expr());
            tree::bound_names(target)
                .into_iter()
                .map(move |name| (name, known))
        };
        match statement {
            Stmt::Import(import) => import.names.iter().map(imported_module).collect(),
            Stmt::ImportFrom(import) => imported_members(import),
            Stmt::Assign(it) => {
                let known = values.known(&it.value);
                it.targets
                    .iter()
                    .flat_map(|target| assign(target, known))
                    .collect()
            }
            Stmt::AnnAssign(ast::StmtAnnAssign {
                target,
                value: Some(value),
                ..
            }) => assign(target, values.known(value)).collect(),
            Stmt::AugAssign(ast::StmtAugAssign { target, .. })
            | Stmt::For(ast::StmtFor { target, .. })
            | Stmt::AsyncFor(ast::StmtAsyncFor { target, .. }) => assign(target, None).collect(),
            Stmt::With(ast::StmtWith { items, .. })
            | Stmt::AsyncWith(ast::StmtAsyncWith { items, .. }) => items
                .iter()
                .filter_map(|item| item.optional_vars.as_deref())
                .flat_map(|target| assign(target, None))
                .collect(),
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::AsyncFunctionDef(ast::StmtAsyncFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => vec![(name, None)],
            _ => Vec::new(),
        }
    }
}

fn imported_module(alias: &ast::Alias) -> (&str, Option<Known>) {
    let package = alias.name.split('.').next().unwrap_or_default();
    match &alias.asname {
        Some(name) => (name, Known::module(&alias.name)),
        None => (package, Known::module(package)),
    }
}

fn imported_members(import: &ast::StmtImportFrom) -> Vec<(&str, Option<Known>)> {
    let is_absolute = import.level.is_none_or(|level| level.to_u32() == 0);
    let module = import
        .module
        .as_deref()
        .filter(|_| is_absolute)
        .and_then(Known::module);
    let mut bindings = Vec::new();
    for alias in &import.names {
        if alias.name.as_str() == "*" {
            bindings.extend(
                module
                    .into_iter()
                    .flat_map(Known::members)
                    .map(|(name, known)| (name, Some(known))),
            );
        } else {
            let name = alias.asname.as_ref().unwrap_or(&alias.name);
            bindings.push((
                name.as_str(),
                module.and_then(|module| module.member(&alias.name)),
            ));
        }
    }
    bindings
}
