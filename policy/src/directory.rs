//! The working directory as code moves it.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

/// `None` once it depends on something that is only known at run time.
pub type Place = Option<Rc<Path>>;

/// The kernel takes no longer path.
pub const PATH_MAX: usize = 4096;
const DEEPEST_STACK: usize = 32;

#[derive(Clone, Default)]
pub struct Directory {
    pub current: Place,
    previous: Place,
    stack: Vec<Place>,
}

impl Directory {
    pub fn at(current: Place) -> Self {
        Self {
            current,
            ..Self::default()
        }
    }

    pub fn change(&mut self, to: Place) {
        self.previous = std::mem::replace(&mut self.current, to);
    }

    /// `cd -`
    pub fn go_back(&mut self) {
        self.change(self.previous.clone());
    }

    pub fn push(&mut self, to: Place) {
        if self.stack.len() == DEEPEST_STACK {
            self.stack.remove(0);
        }
        self.stack.push(self.current.clone());
        self.change(to);
    }

    pub fn pop(&mut self) {
        let to = self.stack.pop().flatten();
        self.change(to);
    }

    /// Ends code that may or may not have run, and that started in `before`.
    pub fn merge(&mut self, before: &Self) {
        if self.current != before.current {
            *self = Self::default();
        }
    }
}

/// Where `path` leads from `base` by its spelling alone, which is how `cd` reads `..`.
pub fn walk(base: &Path, path: &Path) -> PathBuf {
    let mut end = base.to_path_buf();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = end.pop(),
            _ => end.push(component),
        }
    }
    end
}
