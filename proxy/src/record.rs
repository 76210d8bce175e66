//! A short list that one thread adds to, and another reads.

use std::sync::{Arc, OnceLock};

const CAPACITY: usize = 256;

/// The first 256 distinct values. Clones share the list. It has no lock, so a writer that has
/// stopped, wherever that was, can't hold up a reader.
#[derive(Clone)]
pub struct Record<T>(Arc<[OnceLock<T>]>);

impl<T> Default for Record<T> {
    fn default() -> Self {
        Self((0..CAPACITY).map(|_| OnceLock::new()).collect())
    }
}

impl<T: Clone + PartialEq> Record<T> {
    pub fn add(&self, value: T) {
        self.add_unless(value.clone(), |known| *known == value);
    }

    pub(crate) fn add_unless(&self, value: T, is_same: impl Fn(&T) -> bool) {
        if let Some(place) = self.0.iter().find(|place| place.get().is_none_or(&is_same)) {
            place.get_or_init(|| value);
        }
    }

    pub fn list(&self) -> Vec<T> {
        self.0.iter().map_while(OnceLock::get).cloned().collect()
    }
}
