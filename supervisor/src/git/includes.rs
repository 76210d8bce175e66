//! Makes the text of a git configuration file stand on its own, so that a copy elsewhere means the same.

use super::config;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `text` with the path of each include made absolute, from the file's `folder`, or else replaced by
/// the one that `moved` gives for it.
pub fn resolve_includes(
    text: &[u8],
    folder: &Path,
    home: Option<&Path>,
    mut moved: impl FnMut(&Path) -> Option<PathBuf>,
) -> Vec<u8> {
    let (mut resolved, mut copied) = (Vec::new(), 0);
    let settings = config::parse(text).unwrap_or_default();
    for setting in settings.iter().filter(|setting| setting.is_include()) {
        let path: PathBuf = match (setting.path().strip_prefix("~"), home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ if setting.path().as_os_str().as_bytes().starts_with(b"~") => continue,
            _ => folder.join(setting.path()),
        };
        resolved.extend(&text[copied..setting.span.start]);
        copied = setting.span.end;
        resolved.extend(b"path = ");
        resolved.extend(quoted(moved(&path).unwrap_or(path).as_os_str()));
    }
    resolved.extend(&text[copied..]);
    resolved
}

fn quoted(value: &OsStr) -> Vec<u8> {
    let mut text = vec![b'"'];
    for &byte in value.as_bytes() {
        match byte {
            b'\n' => text.extend(b"\\n"),
            b'"' | b'\\' => text.extend([b'\\', byte]),
            _ => text.push(byte),
        }
    }
    text.push(b'"');
    text
}
