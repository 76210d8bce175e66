//! Finds a work tree's top, and its git folder.

use super::config;
use super::saved::read_file;
use crate::paths::is_within;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The top of the work tree that a resolved path lies in.
pub fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors()
        .find(|folder| folder.join(".git").symlink_metadata().is_ok())
}

/// The git folder that `root` keeps its history in, if it is a linked worktree or a submodule.
///
/// A job can rewrite `root/.git`, so that file is only a lead. The folder that it names must link
/// back to `root`, and one inside a `writable` place may lead nowhere outside it.
pub fn outside_folder(root: &Path, writable: &[PathBuf]) -> Option<PathBuf> {
    let own = named_path(&root.join(".git"), "gitdir: ")?
        .canonicalize()
        .ok()?;
    let (folder, work_tree) = match own.parent().filter(|all| all.ends_with("worktrees")) {
        // Its `commondir` file names the same folder, but a job can rewrite that too.
        Some(all) => {
            // Not the file itself, which a job can replace with a symlink to another worktree's.
            let back = named_path(&own.join("gitdir"), "").filter(|it| it.ends_with(".git"))?;
            (all.parent()?, back.parent()?.to_owned())
        }
        None => {
            let settings = config::parse(&read_file(&own.join("config"))?)?;
            let setting = settings.iter().rfind(|it| it.key == b"core.worktree")?;
            (&*own, own.join(setting.path()))
        }
    };
    let links_back = work_tree.canonicalize().ok()? == root;
    let forgeable = writable
        .iter()
        .any(|place| is_within(&own, place) && !is_within(folder, place));
    let is_repository = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
    (links_back && !forgeable && is_repository).then(|| folder.to_owned())
}

/// The path that follows `prefix` in one of git's one-line files.
pub(super) fn named_path(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read_file(file)?;
    let mut path = text.strip_prefix(prefix.as_bytes())?;
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(file.parent()?.join(OsStr::from_bytes(path)))
}
