//! `*` and `**` in paths. Unlike a shell's, both match names that start with a dot.

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, open, statat};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How many entries all of a job's patterns may look at.
pub const MOST_ENTRIES: usize = 1_000_000;

pub struct TooManyEntries;

/// A folder's names, each followed by a `/` if it is a folder and no link, and by a NUL if not.
type Listing = Rc<[u8]>;

/// Each name, and whether it is a folder.
fn entries(listing: &[u8]) -> impl Iterator<Item = (&OsStr, bool)> {
    let entries = listing.split_inclusive(|&byte| byte == b'/' || byte == 0);
    entries
        .filter_map(<[u8]>::split_last)
        .map(|(&end, name)| (OsStr::from_bytes(name), end == b'/'))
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
                let mut found = Vec::new();
                for folder in paths {
                    let listing = self.list(&folder)?;
                    let pieces: Vec<_> = part.as_bytes().split(|&byte| byte == b'*').collect();
                    let names =
                        entries(&listing).filter(|(name, _)| matches(&pieces, name.as_bytes()));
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
            let inner = entries(&listing).filter(|(_, is_folder)| *is_folder);
            folders.extend(inner.map(|(name, _)| folder.join(name)));
            next += 1;
        }
        folders.sort();
        folders.dedup();
        Ok(folders)
    }

    /// What can't be listed has no entries.
    fn list(&mut self, folder: &Path) -> Result<Listing, TooManyEntries> {
        let listing = self
            .listings
            .entry(folder.into())
            .or_insert_with_key(|folder| read(folder).into())
            .clone();
        self.entries += entries(&listing).count();
        if self.entries > MOST_ENTRIES {
            Err(TooManyEntries)
        } else {
            Ok(listing)
        }
    }
}

fn read(folder: &OsStr) -> Vec<u8> {
    let (mut listing, mut buffer) = (Vec::new(), Vec::with_capacity(8 << 10));
    let Ok(opened) = open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
        return listing;
    };
    let mut entries = RawDir::new(&opened, buffer.spare_capacity_mut());
    for _ in 0..MOST_ENTRIES + 3 {
        let Some(Ok(entry)) = entries.next() else {
            break;
        };
        let name = entry.file_name().to_bytes();
        let is_folder = match entry.file_type() {
            _ if matches!(name, b"." | b"..") => continue,
            FileType::Unknown => statat(&opened, name, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_dir()),
            kind => kind.is_dir(),
        };
        listing.extend_from_slice(name);
        listing.push(if is_folder { b'/' } else { 0 });
    }
    listing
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
