//! `*` and `**` in paths. Unlike a shell's, both match names that start with a dot.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How many entries all of a job's patterns may look at.
pub const MOST_ENTRIES: usize = 1_000_000;

pub struct TooManyEntries;

/// Each entry's name, and whether it is a folder and no link.
type Listing = Rc<[(OsString, bool)]>;

/// Lists each folder once.
#[derive(Default)]
pub struct Matcher {
    listings: BTreeMap<OsString, Listing>,
    entries: usize,
}

pub fn is_pattern(path: &Path) -> bool {
    path.as_os_str().as_bytes().contains(&b'*')
}

impl Matcher {
    /// The paths that an absolute pattern stands for. The parts after its last `*` need not exist.
    pub fn expand(&mut self, pattern: &Path) -> Result<Vec<PathBuf>, TooManyEntries> {
        if !is_pattern(pattern) {
            return Ok(vec![pattern.into()]);
        }
        let mut paths = vec![PathBuf::new()];
        for part in pattern {
            if part == "**" {
                paths = self.with_folders_beneath(paths)?;
            } else if is_pattern(part.as_ref()) {
                let mut found = Vec::new();
                for folder in paths {
                    let listing = self.list(&folder)?;
                    let names = listing
                        .iter()
                        .filter(|(name, _)| matches(part.as_bytes(), name.as_bytes()));
                    found.extend(names.map(|(name, _)| folder.join(name)));
                }
                paths = found;
            } else {
                paths.iter_mut().for_each(|path| path.push(part));
            }
        }
        Ok(paths)
    }

    /// Follows no link, so it ends.
    fn with_folders_beneath(
        &mut self,
        mut folders: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>, TooManyEntries> {
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            let listing = self.list(&folder)?;
            let inner = listing.iter().filter(|(_, is_folder)| *is_folder);
            folders.extend(inner.map(|(name, _)| folder.join(name)));
            next += 1;
        }
        folders.sort();
        folders.dedup();
        Ok(folders)
    }

    /// What can't be listed has no entries.
    fn list(&mut self, folder: &Path) -> Result<Listing, TooManyEntries> {
        let read = |folder: &OsStr| {
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries
                .take(MOST_ENTRIES + 1)
                .map(|entry| {
                    (
                        entry.file_name(),
                        entry.file_type().is_ok_and(|kind| kind.is_dir()),
                    )
                })
                .collect()
        };
        let listing = self
            .listings
            .entry(folder.into())
            .or_insert_with_key(|folder| read(folder))
            .clone();
        self.entries += listing.len();
        if self.entries > MOST_ENTRIES {
            Err(TooManyEntries)
        } else {
            Ok(listing)
        }
    }
}

fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let (first, last) = (
        pieces.next().unwrap_or_default(),
        pieces.next_back().unwrap_or_default(),
    );
    let Some(mut rest) = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last))
    else {
        return false;
    };
    pieces.all(|piece| {
        memchr::memmem::find(rest, piece)
            .map(|at| rest = &rest[at + piece.len()..])
            .is_some()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_bytes() {
        for (pattern, name, expected) in [
            ("*", ".env", true),
            ("*.pem", "a.pem", true),
            ("*.pem", "a.pem2", false),
            ("a*a", "a", false),
            ("id_*b*c", "id_bbc", true),
            ("*b*b*", "ab", false),
        ] {
            assert_eq!(
                super::matches(pattern.as_bytes(), name.as_bytes()),
                expected,
                "{pattern} {name}"
            );
        }
    }
}
