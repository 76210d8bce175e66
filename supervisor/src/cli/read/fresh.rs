//! Reads `--fresh`, `--copy-in` and `--copy-out`.

use super::source::{Given, Sources};
use crate::accounts::callers_home;
use crate::cli::Id;
use crate::error::{Error, Quoted, invalid, reason};
use crate::settings::{CopyIn, CopyOut, Fresh};
use crate::sys;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

type Environment<'a> = [(&'a OsStr, &'a OsStr)];

pub fn is_wanted(sources: &Sources<'_>) -> bool {
    let flags = [Id::Fresh, Id::CopyIn, Id::CopyOut];
    flags.into_iter().any(|id| sources.has(id))
}

pub fn read(sources: &Sources<'_>, caller: &Environment<'_>) -> Result<Option<Fresh>, Error> {
    if !is_wanted(sources) {
        return Ok(None);
    }
    if sources.is_typed(Id::Cwd) {
        return Err(invalid!(
            "--fresh starts the job in a new folder, so --cwd can't name one: bring its files along with --copy-in DIR:."
        ));
    }
    let mut fresh = Fresh::default();
    for given in sources.list(Id::CopyIn) {
        fresh.copy_in.push(parse_copy_in(given, caller)?);
    }
    for given in sources.list(Id::CopyOut) {
        let file = parse_copy_out(given, caller)?;
        if fresh.copy_out.iter().any(|other| other.path == file.path) {
            let path = Quoted(&file.path);
            return Err(given.refuse(format_args!(
                "would overwrite {path}, where another file goes: give it a PATH of its own"
            )));
        }
        fresh.copy_out.push(file);
    }
    Ok(Some(fresh))
}

/// `PATH[:NAME]`. Either part may hold colons, so PATH is the beginning that exists.
fn parse_copy_in(given: Given<'_>, caller: &Environment<'_>) -> Result<CopyIn, Error> {
    let value = given.value.as_bytes();
    let colons = (0..value.len()).filter(|&index| value[index] == b':');
    let (mut found, mut failure) = (Vec::new(), None);
    for end in colons.chain([value.len()]) {
        let path = callers_path(given, &value[..end], caller)?;
        match is_folder(&path) {
            Ok(is_folder) => found.push((path, is_folder, end)),
            Err(cause) => _ = failure.get_or_insert(cause),
        }
    }
    let (path, is_folder, end) = match (&found[..], failure) {
        ([only], _) => only.clone(),
        ([], Some(cause)) => {
            return Err(given.refuse(format_args!("cannot be used: {}", reason(cause))));
        }
        _ => {
            return Err(given.refuse(format_args!(
                "is ambiguous, since a file exists both with and without a part after a colon: rename one"
            )));
        }
    };
    // As with `cp -r`, `folder/.` stands for what is in it.
    let last = value[..end]
        .rsplit(|&byte| byte == b'/')
        .find(|part| !part.is_empty());
    let own_name = match last {
        None | Some(b"." | b"..") => Path::new(""),
        Some(_) => Path::new(path.file_name().unwrap_or_default()),
    };
    let name = match value.get(end + 1..) {
        None => own_name.into(),
        Some(text) => {
            let name = inner_name(given, text)?;
            if text.ends_with(b"/") && !name.as_os_str().is_empty()
                || name.as_os_str().is_empty() && !is_folder
            {
                name.join(own_name)
            } else {
                name
            }
        }
    };
    Ok(CopyIn { path, name })
}

/// This claims an inherited fd, so that the job does not get it.
fn is_folder(path: &Path) -> std::io::Result<bool> {
    let status = match sys::fd::number_in(path) {
        Some(number) => rustix::fs::fstat(sys::fd::inherited(number)?)?,
        None => rustix::fs::stat(path)?,
    };
    Ok(rustix::fs::FileType::from_raw_mode(status.st_mode).is_dir())
}

/// `NAME[:PATH]`. NAME ends at the first colon, unless an absolute PATH follows a later one.
fn parse_copy_out(given: Given<'_>, caller: &Environment<'_>) -> Result<CopyOut, Error> {
    let value = given.value.as_bytes();
    let colon = (value.windows(2).position(|pair| pair == b":/"))
        .or_else(|| value.iter().position(|&byte| byte == b':'));
    let (name, place) = match colon {
        Some(colon) => (&value[..colon], &value[colon + 1..]),
        None => (value, &b"."[..]),
    };
    let name = inner_name(given, name)?;
    let Some(own_name) = name.file_name() else {
        return Err(given.refuse(format_args!("names no file in the job's folder")));
    };
    let mut path = callers_path(given, place, caller)?;
    if is_folder(&path).unwrap_or(place.ends_with(b"/")) {
        path.push(own_name);
    }
    Ok(CopyOut { name, path })
}

/// A shell leaves a `~` after a colon as it is.
fn callers_path(given: Given<'_>, text: &[u8], caller: &Environment<'_>) -> Result<PathBuf, Error> {
    let path = Path::new(OsStr::from_bytes(text));
    let in_home = path.strip_prefix("~").ok();
    let expanded = in_home.and_then(|rest| Some(callers_home(caller)?.join(rest)));
    std::path::absolute(expanded.as_deref().unwrap_or(path))
        .map_err(|cause| given.refuse(format_args!("cannot be used: {}", reason(cause))))
}

/// A path inside the job's folder, without its `.` parts.
fn inner_name(given: Given<'_>, text: &[u8]) -> Result<PathBuf, Error> {
    let name = Path::new(OsStr::from_bytes(text));
    let parts = name.components().filter(|part| *part != Component::CurDir);
    if parts
        .clone()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return Ok(parts.collect());
    }
    Err(given.refuse(format_args!(
        "is refused, since {} is outside the job's folder: give a relative name with no ..",
        Quoted(name)
    )))
}
