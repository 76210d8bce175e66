//! Makes the text of a git configuration file stand on its own, so that a copy elsewhere means the same.

use super::config;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `text` with the path of each include made absolute, from the file's `folder`. Where `inline` gives a
/// text for an include that has no condition, that text takes its place.
pub fn resolve_includes(
    text: &[u8],
    folder: &Path,
    home: Option<&Path>,
    mut inline: impl FnMut(&Path) -> Option<Vec<u8>>,
) -> Vec<u8> {
    let (mut resolved, mut copied) = (Vec::new(), 0);
    for setting in config::parse(text).unwrap_or_default() {
        let is_plain = setting.key == b"include.path";
        if !(is_plain || setting.key.starts_with(b"includeif.") && setting.key.ends_with(b".path"))
        {
            continue;
        }
        let path: PathBuf = match (setting.path().strip_prefix("~"), home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ if setting.path().as_os_str().as_bytes().starts_with(b"~") => continue,
            _ => folder.join(setting.path()),
        };
        resolved.extend(&text[copied..setting.span.start]);
        copied = setting.span.end;
        match is_plain.then(|| inline(&path)).flatten() {
            // Two line ends, in case the text ends in a continuation mark.
            Some(inner) => resolved.extend([b"\n", &inner[..], b"\n\n[include]"].concat()),
            None => resolved.extend([&b"path = "[..], &quoted(path.as_os_str())].concat()),
        }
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
