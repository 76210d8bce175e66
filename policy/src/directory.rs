//! The working directory as code moves it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::text::{HOLE, Text};

/// `None` once it depends on something that is only known at run time.
pub type Place = Option<Rc<Path>>;

/// The kernel takes no longer path.
pub const PATH_MAX: usize = 4096;
const DEEPEST_STACK: usize = 32;
/// The most bytes in the paths of the `pushd` stack, of which each open block keeps a copy.
const STACK_BYTES: usize = 2 * PATH_MAX;

#[derive(Clone, Default)]
pub struct Directory {
    pub current: Place,
    /// If `current` is not known, the word that leads there, with its holes and patterns.
    pub spelled: Option<Rc<Text>>,
    /// Whether the `cd` that led here may have failed, with nothing to stop the code after it.
    pub is_doubtful: bool,
    /// Whether the value of a variable led here.
    pub is_derived: bool,
    /// Earlier places, each with whether it was derived.
    previous: (Place, bool),
    stack: Vec<(Place, bool)>,
}

impl Directory {
    pub fn at(current: Place) -> Self {
        Self {
            current,
            ..Self::default()
        }
    }

    /// The directory of a child process.
    pub fn child(&self) -> Self {
        Self {
            spelled: self.spelled.clone(),
            is_doubtful: self.is_doubtful,
            is_derived: self.is_derived,
            ..Self::at(self.current.clone())
        }
    }

    /// `word` after the path of this directory, unless it starts from `/` itself. `None` if it
    /// starts from a `~` or a hole, or if nothing is known of this directory.
    pub fn absolute(&self, word: &Text) -> Option<Text> {
        let start = match &word[..] {
            _ if word.len() >= PATH_MAX => return None,
            [b'/', ..] => return Some(word.clone()),
            [b'~', b'+'] | [b'~', b'+', b'/', ..] if !word.quoted_tilde => 2,
            [b'~', ..] if !word.quoted_tilde => return None,
            [HOLE, ..] => return None,
            _ => 0,
        };
        let current = self
            .current
            .as_deref()
            .map(|path| path.as_os_str().as_bytes());
        let base = current.or(self.spelled.as_deref().map(|spelled| &spelled[..]))?;
        let mut path = Text::new(base, word.line());
        if !word.is(".") {
            path.extend(b"/");
            path.copy(word, start..word.len());
        }
        (path.len() < PATH_MAX).then_some(path)
    }

    /// As [`Self::absolute`], but `None` too if this directory's path starts with a `~` or a hole.
    pub fn path_from_root(&self, word: &Text) -> Option<Text> {
        self.absolute(word).filter(|path| path.starts_with(b"/"))
    }

    /// The place, if the code spells out the way there.
    pub fn as_written(&self) -> &Place {
        if self.is_derived {
            &None
        } else {
            &self.current
        }
    }

    /// About how many bytes it takes.
    pub fn weight(&self) -> usize {
        let places = self
            .stack
            .iter()
            .chain([&self.previous])
            .map(|(place, _)| place)
            .chain([&self.current])
            .flatten();
        places.map(|path| path.as_os_str().len()).sum::<usize>()
            + self.spelled.as_deref().map_or(0, Text::weight)
    }

    pub fn change(&mut self, to: Place, is_derived: bool) {
        self.spelled = None;
        self.is_doubtful = false;
        self.previous = (self.current.take(), self.is_derived);
        (self.current, self.is_derived) = (to, is_derived);
    }

    /// `cd -`
    pub fn go_back(&mut self) {
        let (to, is_derived) = self.previous.clone();
        self.change(to, is_derived);
    }

    /// Saves the current place for [`Self::pop`].
    pub fn push(&mut self) {
        while self.stack.len() == DEEPEST_STACK
            || !self.stack.is_empty() && self.weight() > STACK_BYTES
        {
            self.stack.remove(0);
        }
        self.stack.push((self.current.clone(), self.is_derived));
    }

    pub fn pop(&mut self) {
        let (to, is_derived) = self.stack.pop().unwrap_or_default();
        self.change(to, is_derived);
    }

    /// Ends code that may or may not have run, and that started in `before`.
    pub fn merge(&mut self, before: &Self) {
        let spelled = |directory: &Self| directory.spelled.as_ref().map(Rc::as_ptr);
        if self.current != before.current || spelled(self) != spelled(before) {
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
