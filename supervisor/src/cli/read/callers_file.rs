//! A confined job can leave a symlink where it writes. The supervisor is not confined, so following
//! that link for a later run would let the job choose which of the caller's files is opened.

use super::Sources;
use crate::cli::{Arguments, Id};
use crate::error::{Error, Quoted, invalid, reason};
use crate::git;
use crate::paths::{CallersFile, Resolver, is_within};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// Under `--confine`, fails if the file of this flag is reached through such a link. It needs no
/// other setting to be valid, since the result's file is opened before they are checked.
pub fn callers_file(arguments: &Arguments, id: Id, given: &OsStr) -> Result<CallersFile, Error> {
    let sources = Sources::new(arguments, &[]);
    let mut file = CallersFile {
        given: given.into(),
        resolved: None,
    };
    let is_confined = sources
        .list(Id::Confine)
        .last()
        .is_some_and(|mode| !mode.is("none"));
    if !is_confined || leads_to_an_fd(&file.given) {
        return Ok(file);
    }
    let refuse = |why: String| invalid!("{} {} {why}", id.flag().name(), Quoted(given));
    let resolved =
        std::path::absolute(given).and_then(|path| Ok(Resolver::default().resolve(&path)?));
    let resolved =
        resolved.map_err(|cause| refuse(format!("cannot be used: {}", reason(cause))))?;
    if !resolved.links.is_empty() {
        let places = writable_places(&sources);
        let could_be_planted = |link: &&PathBuf| places.iter().any(|place| is_within(link, place));
        if let Some(link) = resolved.links.iter().find(could_be_planted) {
            let link = Quoted(link);
            return Err(refuse(format!(
                "goes through the symlink {link}, which a job could have made: remove it, or name its target"
            )));
        }
    }
    file.resolved = Some(resolved.path);
    Ok(file)
}

/// Such links are the kernel's, and may lead to a pipe, which has no path.
fn leads_to_an_fd(path: &Path) -> bool {
    let names = [
        "-",
        "/dev/stdin",
        "/dev/stdout",
        "/dev/stderr",
        "/dev/fd",
        "/proc",
    ];
    names.iter().any(|name| path.starts_with(name))
}

fn writable_places(sources: &Sources<'_>) -> Vec<PathBuf> {
    let named = [Id::Root, Id::Write]
        .into_iter()
        .flat_map(|id| sources.list(id));
    let mut places: Vec<_> = named.flat_map(|given| given.path()).collect();
    let cwd = std::fs::canonicalize(sources.arguments.last(Id::Cwd).unwrap_or(".".as_ref()));
    if let (Ok(cwd), false) = (cwd, sources.has(Id::Root)) {
        if sources.has(Id::GitWorktree) {
            places.extend(git::top_of(&cwd).map(Path::to_owned));
        }
        if cwd != Path::new("/") {
            places.push(cwd);
        }
    }
    places
}
