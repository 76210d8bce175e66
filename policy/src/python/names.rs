//! Which names stand for a known part of the library, scope by scope.

use std::collections::BTreeMap;

use super::known::Known;

/// A name bound to `None` is the script's own, and hides any outer one.
#[derive(Default)]
pub struct Names(Vec<BTreeMap<String, Option<Known>>>);

impl Names {
    pub fn enter(&mut self, own: impl IntoIterator<Item = String>) {
        self.0
            .push(own.into_iter().map(|name| (name, None)).collect());
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// A binding that only may happen, as under `except ImportError`, hides nothing known.
    pub fn bind(&mut self, name: &str, known: Option<Known>, certain: bool) {
        if let Some(scope) = self.0.last_mut() {
            let bound = scope.entry(name.into()).or_default();
            *bound = known.or(bound.filter(|_| !certain));
        }
    }

    /// A name that is never bound stands for itself, since its import may not have been read.
    pub fn get(&self, name: &str) -> Option<Known> {
        let bound = self.0.iter().rev().find_map(|scope| scope.get(name));
        bound
            .copied()
            .unwrap_or_else(|| Known::default().member(name))
    }
}
