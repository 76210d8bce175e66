//! Finding a command on PATH, as `execvp` does.

use crate::errno::Errno;
use core::ffi::CStr;
use linux_raw_sys::errno::{EACCES, ENAMETOOLONG, ENODEV, ENOENT, ENOTDIR, ESTALE, ETIMEDOUT};
use linux_raw_sys::general::PATH_MAX;

/// Tries `exec`, which returns only if it fails, on each place where `command` may be.
pub fn search(
    command: &CStr,
    path: Option<&[u8]>,
    mut exec: impl FnMut(&CStr) -> Errno,
    exists: impl Fn(&CStr) -> bool,
) -> Errno {
    if command.is_empty() || command.to_bytes().contains(&b'/') {
        return exec(command);
    }
    let mut buffer = [0; PATH_MAX as usize];
    let mut result = Errno(ENOENT);
    for directory in path.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':') {
        let Some(candidate) = join(directory, command, &mut buffer) else {
            continue;
        };
        match exec(candidate).0 {
            // A directory that we may not search does not make a missing command unexecutable.
            EACCES if exists(candidate) => result = Errno(EACCES),
            EACCES | ENOENT | ENOTDIR | ENAMETOOLONG | ESTALE | ENODEV | ETIMEDOUT => {}
            other => return Errno(other),
        }
    }
    result
}

fn join<'a>(directory: &[u8], name: &CStr, buffer: &'a mut [u8]) -> Option<&'a CStr> {
    let directory = if directory.is_empty() {
        b"."
    } else {
        directory
    };
    let mut slots = buffer.iter_mut();
    for part in [directory, b"/", name.to_bytes_with_nul()] {
        for &byte in part {
            *slots.next()? = byte;
        }
    }
    CStr::from_bytes_until_nul(buffer).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(command: &CStr, path: Option<&str>) -> Vec<String> {
        let mut tried = Vec::new();
        let exec = |candidate: &CStr| {
            tried.push(candidate.to_str().unwrap().to_owned());
            Errno(ENOENT)
        };
        search(command, path.map(str::as_bytes), exec, |_| false);
        tried
    }

    #[test]
    fn tries_each_directory_in_order() {
        assert_eq!(tried(c"ls", Some("/a::/b")), ["/a/ls", "./ls", "/b/ls"]);
        assert_eq!(tried(c"ls", None), ["/bin/ls", "/usr/bin/ls"]);
        assert_eq!(tried(c"x/ls", Some("/a")), ["x/ls"]);
        assert_eq!(tried(c"ls", Some(&("x".repeat(5000) + ":/b"))), ["/b/ls"]);
    }

    #[test]
    fn permission_is_denied_only_for_a_file_that_is_there() {
        let denied = |_: &CStr| Errno(EACCES);
        assert_eq!(search(c"ls", None, denied, |_| true), Errno(EACCES));
        assert_eq!(search(c"ls", None, denied, |_| false), Errno(ENOENT));
    }
}
