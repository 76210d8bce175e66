//! `--redact`: reads a file that has both settings and secrets.

use super::places::Fault;
use crate::git::resolve_includes;
use crate::host::Redaction;
use crate::paths::read_start;
use crate::secrets;
use crate::settings::NamedPath;
use std::path::{Path, PathBuf};

pub const MOST_BYTES: u64 = 1 << 20;

/// The variable by which a file is known to be git's.
const GIT_VARIABLE: &str = "GIT_CONFIG_GLOBAL";

/// `path` is where `named` leads. `None` if the file has no secret, or is nothing that the job could read
/// one from. The list has the files with secrets that it includes, whose settings are in the copy.
pub fn read(
    path: &Path,
    named: &NamedPath,
    home: Option<&Path>,
) -> Result<Option<(Redaction, Vec<PathBuf>)>, Fault> {
    let text = read_text(path)?;
    let mut without_secrets = secrets::remove_from_settings(&text);
    let (has_secrets, mut included) = (without_secrets != text, Vec::new());
    if named
        .variable
        .as_ref()
        .is_some_and(|name| name == GIT_VARIABLE)
    {
        // Git starts from the folder of the name that it was given, even if that is a link.
        let folder_of = |file: &Path| Some(std::path::absolute(file).ok()?.parent()?.to_owned());
        let inline = |file: &Path| {
            let resolved = file.canonicalize().ok()?;
            let text = read_text(&resolved).ok()?;
            let clean = secrets::remove_from_settings(&text);
            if clean == text {
                return None;
            }
            included.push(resolved);
            Some(resolve_includes(&clean, &folder_of(file)?, home, |_| None))
        };
        let folder = folder_of(&named.path).unwrap_or_default();
        without_secrets = resolve_includes(&without_secrets, &folder, home, inline);
    }
    let redaction = Redaction {
        path: path.into(),
        variable: named.variable.clone(),
        without_secrets,
    };
    Ok((has_secrets || !included.is_empty()).then_some((redaction, included)))
}

/// Empty unless it is a regular file that we can read.
fn read_text(path: &Path) -> Result<Vec<u8>, Fault> {
    let text = read_start(path, MOST_BYTES + 1).unwrap_or_default();
    if text.len() as u64 > MOST_BYTES {
        return Err(Fault::TooLarge);
    }
    Ok(text)
}
