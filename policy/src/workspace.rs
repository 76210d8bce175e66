//! Where a path leads, and whether that is inside the roots.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::caps::{self, Budget, Cap};
use crate::directory::{PATH_MAX, Place, walk};
use crate::policy::Policy;
use crate::text::{Text, run_length};

/// As many as the kernel follows.
const MOST_SYMLINKS: usize = 40;

pub struct Workspace<'a> {
    pub cwd: &'a Path,
    pub roots: &'a [PathBuf],
    pub home: Option<&'a Path>,
    pub scratch: Option<&'a Path>,
    pub tmpdir: Option<&'a Path>,
    steps: Budget,
}

/// What a word names.
pub enum Target<'a> {
    /// A path, not yet resolved, after the absolute directory that it starts from.
    Path(&'a Path, &'a Path),
    /// Something in a home directory whose place is not known.
    SomeHome,
    Unknown,
}

impl<'a> Workspace<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self {
            cwd: &policy.cwd,
            roots: &policy.roots,
            home: policy.home.as_deref(),
            scratch: policy.scratch.as_deref(),
            tmpdir: policy.tmpdir.as_deref().filter(|path| path.is_absolute()),
            steps: Budget::new(caps::PATH_STEPS),
        }
    }

    /// Pays for work on `count` path components.
    pub fn spend_steps(&mut self, count: usize) -> Result<(), Cap> {
        self.steps.spend(count)
    }

    pub fn has_roots(&self) -> bool {
        !self.roots.is_empty()
    }

    /// Whether a resolved path is inside the roots. With no root, all are.
    pub fn contains(&self, path: &Path) -> bool {
        !self.has_roots() || self.roots.iter().any(|root| path.starts_with(root))
    }

    /// Whether the job may remove a resolved path.
    pub fn owns(&mut self, path: &Path) -> Result<bool, Cap> {
        Ok(self.contains(path)
            || match self.scratch {
                Some(scratch) => path.starts_with(self.resolve(scratch)?),
                None => false,
            })
    }

    /// What `word` names for code that runs in `from`. Touches no file.
    pub fn locate<'t>(&self, word: &'t Text, from: &'t Place) -> Target<'t>
    where
        'a: 't,
    {
        // `find` and `xargs` put a name in place of `{}`.
        if word.is_empty() || !word.is_literal() || word.windows(2).any(|pair| pair == b"{}") {
            return Target::Unknown;
        }
        let (base, rest) = match word.strip_prefix(b"~").filter(|_| !word.quoted_tilde) {
            Some(after) => {
                let (user, rest) = after.split_at(run_length(after, |b| b != b'/'));
                let base = match user {
                    b"" if self.home.is_some() => self.home,
                    b"+" => from.as_deref(),
                    b"-" => None,
                    _ if user
                        .iter()
                        .all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(b)) =>
                    {
                        return Target::SomeHome;
                    }
                    _ => None,
                };
                (base, &rest[run_length(rest, |b| b == b'/')..])
            }
            None if word.starts_with(b"/") => (Some(Path::new("/")), &word[..]),
            None => (from.as_deref(), &word[..]),
        };
        match base {
            Some(base) if base.as_os_str().len() + rest.len() < PATH_MAX => {
                Target::Path(base, Path::new(OsStr::from_bytes(rest)))
            }
            _ => Target::Unknown,
        }
    }

    /// Where `cd word` leads from `from`. Touches no file.
    pub fn enter(&self, word: &Text, from: &Place) -> Place {
        let is_pattern = word.iter().any(|b| b"*?".contains(b));
        match self.locate(word, from) {
            Target::Path(base, path) if !is_pattern => Some(walk(base, path).into()),
            _ => None,
        }
    }

    /// An absolute path without `..` and symlinks. Its end need not exist.
    pub fn resolve(&mut self, path: &Path) -> Result<PathBuf, Cap> {
        self.steps.spend(1)?;
        let (mut resolved, mut rest) = match path.strip_prefix(self.cwd) {
            Ok(rest) => (self.cwd.to_path_buf(), rest.to_path_buf()),
            Err(_) => (PathBuf::new(), path.to_path_buf()),
        };
        let mut symlinks = 0;
        'path: loop {
            self.steps.spend(rest.components().count())?;
            let mut components = rest.components();
            while let Some(component) = components.next() {
                match component {
                    Component::CurDir => continue,
                    Component::ParentDir => {
                        resolved.pop();
                        continue;
                    }
                    _ => resolved.push(component),
                }
                if symlinks < MOST_SYMLINKS
                    && resolved.as_os_str().len() < PATH_MAX
                    && let Ok(target) = fs::read_link(&resolved)
                {
                    symlinks += 1;
                    resolved.pop();
                    rest = target.join(components.as_path());
                    continue 'path;
                }
            }
            return Ok(resolved);
        }
    }

    /// How a resolved path is shown: relative to the job's directory if it lies there.
    pub fn show(&self, path: &Path) -> String {
        let inside = path
            .strip_prefix(self.cwd)
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty() && self.cwd.parent().is_some());
        inside.unwrap_or(path).to_string_lossy().into_owned()
    }
}
