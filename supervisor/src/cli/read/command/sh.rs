//! Gives text that was written for bash to bash, since `sh` may silently read it otherwise.

use crate::error::{Error, invalid};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// PATH is not searched, since a job may be able to write to its folders.
const PLACES_OF_BASH: [&str; 3] = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"];

/// The constructs that BusyBox's shell reads as bash does.
const KNOWN_TO_BUSYBOX: [&str; 18] = [
    "&>",
    "<(",
    ">(",
    "$'…'",
    "${name/a/b}",
    "${name:offset}",
    "$RANDOM",
    "$HOSTNAME",
    "$LINENO",
    "[^…]",
    "==",
    "echo -e",
    "function",
    "pipefail",
    "source",
    "let",
    "time",
    "SIG…",
];

/// `shell`, or bash if that is `sh` and the text needs bash. A shell with a name of its own, such as
/// `dash`, is the caller's choice.
pub fn able_to_run(shell: OsString, text: &[u8]) -> Result<OsString, Error> {
    if Path::new(&shell).file_name() != Some(OsStr::new("sh")) {
        return Ok(shell);
    }
    let constructs = curfew_policy::bash_syntax(text);
    if constructs.is_empty() {
        return Ok(shell);
    }
    if let Some(bash) = PLACES_OF_BASH.iter().find(|path| Path::new(path).is_file()) {
        return Ok(bash.into());
    }
    let real = Path::new("/bin")
        .join(&shell)
        .canonicalize()
        .unwrap_or_default();
    let is_known = |construct: &&str| {
        real.ends_with("bash") || real.ends_with("busybox") && KNOWN_TO_BUSYBOX.contains(construct)
    };
    match constructs
        .into_iter()
        .find(|construct| !is_known(construct))
    {
        None => Ok(shell),
        Some(construct) => Err(invalid!(
            "the text has {construct}, which needs bash, and there is no /bin/bash: install it, rewrite the text for sh, or name another shell with --shell"
        )),
    }
}
