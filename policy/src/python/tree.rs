//! Walks the syntax tree of a statement, without recursion.

use rustpython_parser::ast::{self, Arguments, Comprehension, ExceptHandler, Expr, ExprCall, Stmt};

/// What the expressions of a statement hold.
#[derive(Default)]
pub struct Contents<'a> {
    pub calls: Vec<&'a ExprCall>,
    /// The names that its lambdas and comprehensions bind.
    pub locals: Vec<String>,
}

pub fn contents(statement: &Stmt) -> Contents<'_> {
    let (mut contents, mut stack) = (Contents::default(), Vec::new());
    push_expressions(statement, &mut stack);
    while let Some(expression) = stack.pop() {
        contents.visit(expression, &mut stack);
    }
    contents
        .calls
        .sort_by_key(|call| (call.range.start(), call.range.end()));
    contents
}

pub fn parameters(arguments: &Arguments) -> impl Iterator<Item = String> {
    let named = with_defaults(arguments).map(|parameter| &parameter.def);
    named
        .chain(arguments.vararg.as_deref())
        .chain(arguments.kwarg.as_deref())
        .map(|parameter| parameter.arg.to_string())
}

fn with_defaults(arguments: &Arguments) -> impl Iterator<Item = &ast::ArgWithDefault> {
    arguments
        .posonlyargs
        .iter()
        .chain(&arguments.args)
        .chain(&arguments.kwonlyargs)
}

fn defaults(arguments: &Arguments) -> impl Iterator<Item = &Expr> {
    with_defaults(arguments).filter_map(|parameter| parameter.default.as_deref())
}

/// The names that an assignment to `target` binds.
pub fn bound_names(target: &Expr) -> Vec<&str> {
    let (mut names, mut stack) = (Vec::new(), vec![target]);
    while let Some(target) = stack.pop() {
        match target {
            Expr::Name(name) => names.push(name.id.as_str()),
            Expr::Starred(starred) => stack.push(&starred.value),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                stack.extend(elts)
            }
            _ => {}
        }
    }
    names
}

/// The bodies of compound statements are statements of their own, so they are left out.
fn push_expressions<'a>(statement: &'a Stmt, stack: &mut Vec<&'a Expr>) {
    match statement {
        Stmt::FunctionDef(ast::StmtFunctionDef { args, returns, .. })
        | Stmt::AsyncFunctionDef(ast::StmtAsyncFunctionDef { args, returns, .. }) => {
            stack.extend(defaults(args).chain(returns.as_deref()));
            stack.extend(
                with_defaults(args).filter_map(|parameter| parameter.def.annotation.as_deref()),
            );
        }
        Stmt::ClassDef(class) => {
            stack.extend(class.bases.iter().chain(&class.decorator_list));
            stack.extend(class.keywords.iter().map(|keyword| &keyword.value));
        }
        Stmt::Return(it) => stack.extend(it.value.as_deref()),
        Stmt::Delete(it) => stack.extend(&it.targets),
        Stmt::Assign(it) => stack.extend(it.targets.iter().chain([&*it.value])),
        Stmt::AugAssign(it) => stack.extend([&*it.target, &it.value]),
        Stmt::AnnAssign(it) => stack.extend(
            [&*it.target, &it.annotation]
                .into_iter()
                .chain(it.value.as_deref()),
        ),
        Stmt::For(ast::StmtFor { iter, .. }) | Stmt::AsyncFor(ast::StmtAsyncFor { iter, .. }) => {
            stack.push(iter)
        }
        Stmt::While(it) => stack.push(&it.test),
        Stmt::If(it) => {
            stack.push(&it.test);
            stack.extend(
                it.orelse
                    .iter()
                    .filter_map(Stmt::as_if_stmt)
                    .map(|elif| &*elif.test),
            );
        }
        Stmt::With(ast::StmtWith { items, .. })
        | Stmt::AsyncWith(ast::StmtAsyncWith { items, .. }) => {
            stack.extend(items.iter().map(|item| &item.context_expr));
        }
        Stmt::Match(it) => {
            stack.push(&it.subject);
            stack.extend(it.cases.iter().filter_map(|case| case.guard.as_deref()));
        }
        Stmt::Raise(it) => stack.extend(it.exc.as_deref().into_iter().chain(it.cause.as_deref())),
        Stmt::Try(ast::StmtTry { handlers, .. })
        | Stmt::TryStar(ast::StmtTryStar { handlers, .. }) => {
            stack.extend(
                handlers
                    .iter()
                    .filter_map(|ExceptHandler::ExceptHandler(it)| it.type_.as_deref()),
            );
        }
        Stmt::Assert(it) => stack.extend(it.msg.as_deref().into_iter().chain([&*it.test])),
        Stmt::Expr(it) => stack.push(&it.value),
        Stmt::TypeAlias(_)
        | Stmt::Import(_)
        | Stmt::ImportFrom(_)
        | Stmt::Global(_)
        | Stmt::Nonlocal(_)
        | Stmt::Pass(_)
        | Stmt::Break(_)
        | Stmt::Continue(_) => {}
    }
}

impl<'a> Contents<'a> {
    fn visit(&mut self, expression: &'a Expr, stack: &mut Vec<&'a Expr>) {
        match expression {
            Expr::Call(call) => {
                self.calls.push(call);
                stack.extend(call.args.iter().chain([&*call.func]));
                stack.extend(call.keywords.iter().map(|keyword| &keyword.value));
            }
            Expr::Lambda(lambda) => {
                self.locals.extend(parameters(&lambda.args));
                stack.extend(defaults(&lambda.args).chain([&*lambda.body]));
            }
            Expr::ListComp(ast::ExprListComp {
                elt, generators, ..
            })
            | Expr::SetComp(ast::ExprSetComp {
                elt, generators, ..
            })
            | Expr::GeneratorExp(ast::ExprGeneratorExp {
                elt, generators, ..
            }) => {
                stack.push(elt);
                self.visit_generators(generators, stack);
            }
            Expr::DictComp(it) => {
                stack.extend([&*it.key, &it.value]);
                self.visit_generators(&it.generators, stack);
            }
            Expr::BoolOp(ast::ExprBoolOp { values: all, .. })
            | Expr::JoinedStr(ast::ExprJoinedStr { values: all, .. })
            | Expr::Set(ast::ExprSet { elts: all, .. })
            | Expr::List(ast::ExprList { elts: all, .. })
            | Expr::Tuple(ast::ExprTuple { elts: all, .. }) => stack.extend(all),
            Expr::NamedExpr(ast::ExprNamedExpr { value, .. })
            | Expr::UnaryOp(ast::ExprUnaryOp { operand: value, .. })
            | Expr::Await(ast::ExprAwait { value, .. })
            | Expr::YieldFrom(ast::ExprYieldFrom { value, .. })
            | Expr::Attribute(ast::ExprAttribute { value, .. })
            | Expr::Starred(ast::ExprStarred { value, .. }) => stack.push(value),
            Expr::BinOp(it) => stack.extend([&*it.left, &it.right]),
            Expr::IfExp(it) => stack.extend([&*it.test, &it.body, &it.orelse]),
            Expr::Dict(it) => stack.extend(it.keys.iter().flatten().chain(&it.values)),
            Expr::Yield(it) => stack.extend(it.value.as_deref()),
            Expr::Compare(it) => stack.extend(it.comparators.iter().chain([&*it.left])),
            Expr::FormattedValue(it) => {
                stack.extend(it.format_spec.as_deref().into_iter().chain([&*it.value]))
            }
            Expr::Subscript(it) => stack.extend([&*it.value, &it.slice]),
            Expr::Slice(it) => stack.extend(
                [&it.lower, &it.upper, &it.step]
                    .into_iter()
                    .filter_map(Option::as_deref),
            ),
            Expr::Constant(_) | Expr::Name(_) => {}
        }
    }

    fn visit_generators(&mut self, generators: &'a [Comprehension], stack: &mut Vec<&'a Expr>) {
        for generator in generators {
            self.locals
                .extend(bound_names(&generator.target).into_iter().map(String::from));
            stack.extend(generator.ifs.iter().chain([&generator.iter]));
        }
    }
}
