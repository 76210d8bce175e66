//! Lists the files by which the repositories in a job's roots could make git run a program, by
//! gitrepository-layout(5).

use super::index;
use super::repository::named_path;
use super::saved::{SUFFIX, list, read_up_to};
use rustix::fs::{FileType, lstat};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How deep git folders may lie inside one another, and work trees too.
const DEEPEST: usize = 32;
const MOST_INDEX_BYTES: u64 = 1 << 30;

/// What git takes a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A hook, or a link in the place of a folder: any change may be harmful.
    Hook,
    Config,
    /// A `.git` that is no folder.
    GitFile,
    CommonFolder,
    RebaseSteps,
    RebaseStrategy,
}

const FILES: [(&str, Part); 3] = [
    ("config", Part::Config),
    ("config.worktree", Part::Config),
    ("commondir", Part::CommonFolder),
];
const REBASE_FILES: [(&str, Part); 2] = [
    ("git-rebase-todo", Part::RebaseSteps),
    ("strategy", Part::RebaseStrategy),
];

/// Says whether the job may write to a resolved path. Nothing else is looked into, or ever changed.
pub type MayWrite = Box<dyn Fn(&Path) -> bool>;

/// The folders of each index, and the inode and time of change at which it was read.
pub type Indexes = BTreeMap<PathBuf, ((u64, i64, u64), Rc<BTreeSet<PathBuf>>)>;

pub struct Survey<'a> {
    may_write: &'a MayWrite,
    indexes: &'a mut Indexes,
    pub parts: BTreeMap<PathBuf, Part>,
    /// Each git folder, and its work tree if that was found.
    pub git_folders: BTreeMap<PathBuf, Option<PathBuf>>,
    /// The folders in which `git status` would show a change.
    pub tracked: BTreeSet<PathBuf>,
}

impl<'a> Survey<'a> {
    /// `git_folders` are those that the job may write to beside its `roots`.
    pub fn take(
        roots: &[PathBuf],
        git_folders: &[PathBuf],
        may_write: &'a MayWrite,
        indexes: &'a mut Indexes,
    ) -> Self {
        let mut survey = Self {
            may_write,
            indexes,
            parts: BTreeMap::new(),
            git_folders: BTreeMap::new(),
            tracked: BTreeSet::new(),
        };
        git_folders
            .iter()
            .for_each(|folder| survey.add_git_folder(folder, 0));
        for root in roots {
            survey.add_work_tree(root, 0);
            // As `git clone` makes one.
            for (name, _) in list(root)
                .into_iter()
                .filter(|(name, kind)| kind.is_dir() && name != ".git")
            {
                survey.add_work_tree(&root.join(name), 0);
            }
        }
        survey
    }

    pub fn add_hooks(&mut self, folder: &Path) {
        for (name, _) in list(folder) {
            let is_inert = name.as_bytes().ends_with(b".sample")
                || memchr::memmem::find(name.as_bytes(), SUFFIX.as_bytes()).is_some();
            if !is_inert {
                self.parts.insert(folder.join(name), Part::Hook);
            }
        }
    }

    fn add_work_tree(&mut self, folder: &Path, depth: usize) {
        // Without a usable `.git`, git takes the folder itself for a repository if it looks like one.
        let has = |name| lstat(folder.join(name)).is_ok();
        if has("HEAD")
            && (has("objects") || has("commondir"))
            && depth < DEEPEST
            && let Ok(folder) = folder.canonicalize()
        {
            self.add_git_folder(&folder, depth);
        }
        let Ok(found) = lstat(folder.join(".git")) else {
            return;
        };
        let Ok(top) = folder.canonicalize() else {
            return;
        };
        let dot_git = top.join(".git");
        if !(self.may_write)(&dot_git)
            || self
                .git_folders
                .values()
                .any(|known| known.as_ref() == Some(&top))
        {
            return;
        }
        if depth == DEEPEST {
            self.parts.insert(dot_git, Part::Hook);
            return;
        }
        let git_folder = if FileType::from_raw_mode(found.st_mode).is_dir() {
            self.git_folders.insert(dot_git.clone(), Some(top.clone()));
            self.add_contents(&dot_git, depth + 1);
            dot_git
        } else {
            self.parts.insert(dot_git.clone(), Part::GitFile);
            let named = named_path(&dot_git, "gitdir: ").unwrap_or(dot_git);
            // Where it leads to any other folder, it is the file that has to go.
            let known = named
                .canonicalize()
                .ok()
                .filter(|it| self.git_folders.get(it) == Some(&None));
            let Some(known) = known else { return };
            self.git_folders.insert(known.clone(), Some(top.clone()));
            known
        };
        self.tracked.insert(top.clone());
        for folders in self.tracked_folders(&git_folder) {
            for inner in folders.iter().map(|inner| top.join(inner)) {
                self.add_work_tree(&inner, depth + 1);
                self.tracked.insert(inner);
            }
        }
    }

    fn add_git_folder(&mut self, folder: &Path, depth: usize) {
        if (self.may_write)(folder) && !self.git_folders.contains_key(folder) {
            self.git_folders.insert(folder.into(), None);
            self.add_contents(folder, depth + 1);
        }
    }

    fn add_contents(&mut self, folder: &Path, depth: usize) {
        for (name, kind) in list(folder) {
            let (path, name) = (
                folder.join(&name),
                name.to_str().unwrap_or_default().to_ascii_lowercase(),
            );
            match &*name {
                "hooks" | "modules" | "worktrees" | "rebase-merge" if !kind.is_dir() => {
                    self.parts.insert(path, Part::Hook);
                }
                "hooks" => self.add_hooks(&path),
                "modules" | "worktrees" => self.add_inner_folders(&path, depth),
                "rebase-merge" => self
                    .parts
                    .extend(REBASE_FILES.map(|(name, part)| (path.join(name), part))),
                _ => self.parts.extend(
                    FILES
                        .iter()
                        .filter(|(known, _)| *known == name)
                        .map(|&(_, part)| (path.clone(), part)),
                ),
            }
        }
    }

    /// The git folders of submodules, whose names may have slashes in them, and of linked worktrees.
    fn add_inner_folders(&mut self, folder: &Path, depth: usize) {
        for (name, kind) in list(folder) {
            let path = folder.join(name);
            if kind.is_symlink() || kind.is_dir() && depth >= DEEPEST {
                self.parts.insert(path, Part::Hook);
            } else if kind.is_dir() && lstat(path.join("HEAD")).is_ok() {
                self.add_git_folder(&path, depth);
                let linked = named_path(&path.join("gitdir"), "");
                if let Some(top) = linked.as_deref().and_then(Path::parent) {
                    self.add_work_tree(top, depth);
                }
            } else if kind.is_dir() {
                self.add_inner_folders(&path, depth + 1);
            }
        }
    }

    /// Of the index, and of those that it may be split into.
    fn tracked_folders(&mut self, git_folder: &Path) -> Vec<Rc<BTreeSet<PathBuf>>> {
        let names = list(git_folder).into_iter().map(|(name, _)| name);
        let indexes =
            names.filter(|name| name == "index" || name.as_bytes().starts_with(b"sharedindex."));
        let read = |name| {
            let path = git_folder.join(name).canonicalize().ok()?;
            let found = lstat(&path).ok()?;
            let version = (found.st_ino, found.st_ctime, found.st_ctime_nsec);
            if self
                .indexes
                .get(&path)
                .is_none_or(|(known, _)| *known != version)
            {
                let folders = index::folders(&read_up_to(&path, MOST_INDEX_BYTES)?);
                self.indexes.insert(path.clone(), (version, folders.into()));
            }
            Some(self.indexes[&path].1.clone())
        };
        indexes.filter_map(read).collect()
    }
}
