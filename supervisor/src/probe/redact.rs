//! `--redact`: reads a file that has both settings and secrets.

use super::places::Fault;
use crate::git::resolve_includes;
use crate::host::{RedactedCopy, Redaction};
use crate::paths::read_start;
use crate::secrets;
use crate::settings::NamedPath;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub const MOST_BYTES: u64 = 1 << 20;

/// The variable by which a file is known to be git's.
const GIT_VARIABLE: &str = "GIT_CONFIG_GLOBAL";

/// Git refuses a longer chain of includes.
const DEEPEST_INCLUDE: usize = 10;

/// `path` is where `named` leads. If that has a secret or includes one, it is added to `redactions`,
/// after the files on the way to that secret.
pub fn read(
    path: &Path,
    named: &NamedPath,
    home: Option<&Path>,
    redactions: &mut Vec<Redaction>,
) -> Result<(), Fault> {
    let variable = named.variable.as_deref();
    let mut reader = Reader {
        is_gits: variable.is_some_and(|name| name == GIT_VARIABLE),
        home,
        redactions,
        included: BTreeMap::new(),
    };
    reader.read(&named.path, path, variable, 0).map(drop)
}

struct Reader<'a> {
    is_gits: bool,
    home: Option<&'a Path>,
    redactions: &'a mut Vec<Redaction>,
    /// The files that were included so far, each with the name of its copy if it needs one.
    included: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl Reader<'_> {
    /// Returns the name of the file's copy, if it needs one.
    fn read(
        &mut self,
        given: &Path,
        resolved: &Path,
        variable: Option<&OsStr>,
        depth: usize,
    ) -> Result<Option<PathBuf>, Fault> {
        // There is no text unless it is a regular file that we can read.
        let text = read_start(resolved, MOST_BYTES + 1).unwrap_or_default();
        if text.len() as u64 > MOST_BYTES {
            return Err(Fault::TooLarge);
        }
        let without_secrets = secrets::remove_from_settings(&text);
        let (mut content, mut has_secrets) = (without_secrets.clone(), without_secrets != text);
        if self.is_gits && depth < DEEPEST_INCLUDE {
            // Git starts from the folder of the name that it was given, even if that is a link.
            let mut folder = std::path::absolute(given).unwrap_or_default();
            folder.pop();
            content = resolve_includes(&content, &folder, self.home, |file| {
                self.include(file, depth + 1)
                    .inspect(|_| has_secrets = true)
            });
        }
        if !has_secrets {
            return Ok(None);
        }
        let name = PathBuf::from(format!(".redacted-{}", self.redactions.len()));
        let copy = (variable.is_some() || depth > 0).then(|| RedactedCopy {
            name: name.clone(),
            content,
            variable: variable.map(Into::into),
        });
        self.redactions.push(Redaction {
            path: resolved.into(),
            without_secrets,
            copy,
        });
        Ok(Some(name))
    }

    fn include(&mut self, file: &Path, depth: usize) -> Option<PathBuf> {
        let resolved = file.canonicalize().ok()?;
        if let Some(known) = self.included.get(&resolved) {
            return known.clone();
        }
        // It may include itself.
        self.included.insert(resolved.clone(), None);
        let name = self.read(file, &resolved, None, depth).ok().flatten();
        self.included.insert(resolved, name.clone());
        name
    }
}
