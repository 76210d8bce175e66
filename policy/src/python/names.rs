//! Which names stand for a known part of the library, or for a known value, scope by scope.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::known::Known;
use crate::caps::{self, Budget};
use crate::text::{Text, listed};

pub enum Value {
    /// A string or a path.
    Text(Text),
    List(Vec<Text>),
}

impl Value {
    pub fn into_derived(self) -> Self {
        match self {
            Self::Text(text) => Self::Text(text.into_derived()),
            Self::List(items) => Self::List(items.into_iter().map(Text::into_derived).collect()),
        }
    }

    pub fn unknown() -> Self {
        Self::Text(Text::hole(1))
    }

    fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.weight(),
                Self::List(words) => words.iter().map(Text::weight).sum(),
            }
    }
}

/// What a name is bound to. With nothing known of it, it still shadows the name in outer scopes.
#[derive(Default)]
struct Binding {
    known: Option<Known>,
    /// Each value that it may have, the latest first. Empty if none is known.
    values: Vec<Value>,
}

#[derive(Default)]
struct Scope {
    bindings: BTreeMap<String, Binding>,
    /// The blocks that are open and may not run, innermost last.
    branches: Vec<Branch>,
}

struct Branch {
    /// That of its header.
    indent: usize,
    is_else: bool,
    /// What each name that it binds held before it.
    earlier: BTreeMap<String, Vec<Value>>,
    /// For each name that all earlier branches of the same `if` bind, how many of its values are
    /// from before the `if`.
    replaced: BTreeMap<String, usize>,
    is_first: bool,
}

pub struct Names {
    scopes: Vec<Scope>,
    /// Which of its values a variable is read with, if it has so many.
    choice: Cell<usize>,
    /// The most values that a variable has had in [`Self::for_each_choice`].
    choices: Cell<usize>,
    /// The number of the `os.chdir` that led to the working directory, or 0.
    pub place: usize,
    /// Pays for each value that is kept, copied or split.
    budget: Cell<Budget>,
}

impl Names {
    pub fn new() -> Self {
        let budget = Cell::new(Budget::new(caps::EXPANDED_BYTES));
        Self {
            scopes: Vec::new(),
            choice: Cell::new(0),
            choices: Cell::new(1),
            place: 0,
            budget,
        }
    }

    pub fn enter(&mut self, own: impl IntoIterator<Item = String>) {
        let bindings = own
            .into_iter()
            .map(|name| (name, Binding::default()))
            .collect();
        self.scopes.push(Scope {
            bindings,
            branches: Vec::new(),
        });
    }

    /// Ends the branches that a statement at `indent` lies outside of, and starts one if its
    /// `keyword` does.
    pub fn start_statement(&mut self, indent: usize, keyword: &[u8]) {
        let Some(scope) = self.scopes.last_mut() else {
            return;
        };
        let mut replaced = BTreeMap::new();
        while let Some(branch) = scope.branches.pop_if(|branch| branch.indent >= indent) {
            replaced.clear();
            for (name, mut earlier) in branch.earlier {
                let Some(bound) = scope.bindings.get_mut(&name) else {
                    continue;
                };
                for values in [&mut bound.values, &mut earlier] {
                    if values.is_empty() {
                        values.push(Value::unknown());
                    }
                }
                let old = if branch.is_first {
                    Some(earlier.len())
                } else {
                    branch.replaced.get(&name).copied()
                };
                if let Some(old) = old {
                    earlier.truncate(earlier.len().saturating_sub(if branch.is_else {
                        old
                    } else {
                        0
                    }));
                    replaced.insert(name, old);
                }
                bound.values.append(&mut earlier);
                limit(&mut bound.values);
            }
        }
        if listed(keyword, "if elif else except") {
            scope.branches.push(Branch {
                indent,
                is_else: keyword == b"else",
                is_first: !listed(keyword, "elif else"),
                earlier: BTreeMap::new(),
                replaced,
            });
        }
    }

    /// Calls `read` with 0, 1 and so on, until the variables that it reads have had all their values.
    pub fn for_each_choice(&self, mut read: impl FnMut(usize)) {
        self.choices.set(1);
        while self.choice.get() < self.choices.get() {
            read(self.choice.get());
            self.choice.set(self.choice.get() + 1);
        }
        self.choice.set(0);
    }

    pub fn leave(&mut self) {
        self.scopes.pop();
    }

    pub fn depth(&self) -> usize {
        self.scopes.len()
    }

    /// A binding that only may happen, as under `except ImportError`, hides nothing known.
    pub fn bind(&mut self, name: &str, known: Option<Known>, certain: bool) {
        // Most names mean nothing to the check and hide nothing, so they take no memory.
        let matters = known.is_some() || self.binding(name).is_some() || self.get(name).is_some();
        if matters && let Some(scope) = self.scopes.last_mut() {
            let bound = scope.bindings.entry(name.into()).or_default();
            bound.known = known.or(bound.known.filter(|_| !certain));
            let earlier = std::mem::take(&mut bound.values);
            if let Some(branch) = scope.branches.last_mut() {
                branch.earlier.entry(name.into()).or_insert(earlier);
            }
        }
    }

    /// Gives one of `values` to a name that has just been bound.
    pub fn assign(&mut self, name: &str, mut values: Vec<Value>) {
        limit(&mut values);
        if self.afford(|| values.iter().map(Value::weight).sum())
            && let Some(scope) = self.scopes.last_mut()
        {
            scope.bindings.entry(name.into()).or_default().values = values;
            if let Some(branch) = scope.branches.last_mut() {
                branch.earlier.entry(name.into()).or_default();
            }
        }
    }

    fn binding(&self, name: &str) -> Option<&Binding> {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.bindings.get(name))
    }

    /// A name that is never bound stands for itself, since its import may not have been read.
    pub fn get(&self, name: &str) -> Option<Known> {
        self.binding(name)
            .map_or_else(|| Known::default().member(name), |bound| bound.known)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        let values = &self.binding(name)?.values;
        self.choices.set(self.choices.get().max(values.len()));
        values
            .get(self.choice.get())
            .or(values.last())
            .filter(|value| self.afford(|| value.weight()))
    }

    /// Pays for a value that takes more memory than its source text.
    pub fn afford(&self, weight: impl FnOnce() -> usize) -> bool {
        let mut budget = self.budget.get();
        let is_affordable = budget.spend(0).is_ok() && budget.spend(weight()).is_ok();
        self.budget.set(budget);
        is_affordable
    }
}

/// Puts one unknown value in place of those past the cap.
fn limit(values: &mut Vec<Value>) {
    if values.len() > caps::PYTHON_CHOICES.most {
        values.truncate(caps::PYTHON_CHOICES.most - 1);
        values.push(Value::unknown());
    }
}
