//! `*` and `**` in paths. Unlike a shell's, both match names that start with a dot.

use crate::paths::visit_entries;
use rustix::fd::AsFd;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, open, statat};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How many entries all of a job's patterns may look at.
pub const MOST_ENTRIES: usize = 1_000_000;

pub struct TooManyEntries;

#[derive(Default)]
struct Listing {
    /// All of a folder's names, with nothing between them.
    names: Vec<u8>,
    /// The length of each name, and whether it is that of a folder and no link.
    entries: Vec<(u16, bool)>,
}

impl Listing {
    /// What can't be listed has no entries.
    fn read(folder: &OsStr) -> Self {
        let mut listing = Self::default();
        let Ok(opened) = open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
            return listing;
        };
        visit_entries(opened.as_fd(), &mut |name, kind| {
            let is_folder = match kind {
                FileType::Unknown => statat(&opened, name, AtFlags::SYMLINK_NOFOLLOW)
                    .is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir()),
                kind => kind.is_dir(),
            };
            listing.names.extend_from_slice(name.to_bytes());
            // The kernel gives an entry's length in 16 bits.
            listing.entries.push((name.count_bytes() as u16, is_folder));
            if listing.entries.len() > MOST_ENTRIES {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        listing
    }

    /// Each name, and whether it is a folder's.
    fn iter(&self) -> impl Iterator<Item = (&OsStr, bool)> {
        let mut rest = &self.names[..];
        self.entries.iter().map(move |&(length, is_folder)| {
            let name = rest.split_off(..length.into()).unwrap_or_default();
            (OsStr::from_bytes(name), is_folder)
        })
    }
}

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
    pub fn expand(&mut self, pattern: PathBuf) -> Result<Vec<PathBuf>, TooManyEntries> {
        if !is_pattern(&pattern) {
            return Ok(vec![pattern]);
        }
        let mut paths = vec![PathBuf::new()];
        for part in &pattern {
            if part == "**" {
                paths = self.with_folders_beneath(paths)?;
            } else if is_pattern(part.as_ref()) {
                let pieces: Vec<_> = part.as_bytes().split(|&byte| byte == b'*').collect();
                let mut found = Vec::new();
                for folder in paths {
                    let listing = self.list(&folder)?;
                    let names = listing
                        .iter()
                        .filter(|(name, _)| matches(&pieces, name.as_bytes()));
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

    fn list(&mut self, folder: &Path) -> Result<&Listing, TooManyEntries> {
        let known = self.listings.entry(folder.into());
        let listing = known.or_insert_with_key(|folder| Listing::read(folder));
        self.entries += listing.entries.len();
        if self.entries > MOST_ENTRIES {
            Err(TooManyEntries)
        } else {
            Ok(listing)
        }
    }
}

/// `pieces` are what stands around a pattern's stars.
fn matches(pieces: &[&[u8]], name: &[u8]) -> bool {
    let [first, middle @ .., last] = pieces else {
        return false;
    };
    let Some(mut rest) = name
        .strip_prefix(*first)
        .and_then(|rest| rest.strip_suffix(*last))
    else {
        return false;
    };
    middle.iter().all(|piece| {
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
                super::matches(
                    &Vec::from_iter(pattern.split('*').map(str::as_bytes)),
                    name.as_bytes()
                ),
                expected,
                "{pattern} {name}"
            );
        }
    }
}
