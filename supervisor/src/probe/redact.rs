//! `--redact`: reads a file that has both settings and secrets.

use super::places::Fault;
use crate::host::Redaction;
use crate::paths::open_resolved;
use crate::secrets;
use rustix::fs::OFlags;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

pub const MOST_BYTES: u64 = 1 << 20;

/// `None` if it has no secret, or is nothing that the job could read one from.
pub fn read(path: &Path, variable: Option<OsString>) -> Result<Option<Redaction>, Fault> {
    let mut text = Vec::new();
    let opened = path
        .is_file()
        .then(|| open_resolved(path, OFlags::NONBLOCK));
    let read = opened.and_then(|file| {
        std::fs::File::from(file.ok()?)
            .take(MOST_BYTES + 1)
            .read_to_end(&mut text)
            .ok()
    });
    if read.is_some_and(|length| length as u64 > MOST_BYTES) {
        return Err(Fault::TooLarge);
    }
    let without_secrets = secrets::remove_from_settings(&text);
    Ok((without_secrets != text).then(|| Redaction {
        path: path.into(),
        variable,
        without_secrets,
    }))
}
