//! Names for the errors that the launcher's calls can return.

use crate::text::Write;
use linux_raw_sys::errno::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u32);

impl Errno {
    /// The name and, after a space, the meaning.
    fn entry(self) -> Option<&'static str> {
        Some(match self.0 {
            EPERM => "EPERM (not permitted)",
            ENOENT => "ENOENT (no such file)",
            EIO => "EIO (I/O error)",
            E2BIG => "E2BIG (too long a list)",
            ENOEXEC => "ENOEXEC (not a program)",
            EBADF => "EBADF (not an open, writable fd)",
            EAGAIN => "EAGAIN (out of resources)",
            ENOMEM => "ENOMEM (out of memory)",
            EACCES => "EACCES (permission denied)",
            ENOTDIR => "ENOTDIR (not a directory)",
            EINVAL => "EINVAL (invalid argument)",
            EMFILE => "EMFILE (too many open files)",
            ETXTBSY => "ETXTBSY (open for writing)",
            EFBIG => "EFBIG (file too large)",
            ENOSPC => "ENOSPC (no space left)",
            EPIPE => "EPIPE (no reader)",
            ENAMETOOLONG => "ENAMETOOLONG (name too long)",
            ENOSYS => "ENOSYS (not in this kernel)",
            ELOOP => "ELOOP (symlink loop)",
            EOPNOTSUPP => "EOPNOTSUPP (not supported)",
            _ => return None,
        })
    }

    pub fn write_name(self, out: &mut impl Write) {
        match self.entry().map(str::as_bytes) {
            Some(entry) => out.put(crate::text::split(entry, b' ').unwrap_or_default().0),
            None => {
                out.put(b"errno");
                out.put_number(self.0.into());
            }
        }
    }

    pub fn write_meaning(self, out: &mut impl Write) {
        match self.entry() {
            Some(entry) => out.put(entry.as_bytes()),
            None => self.write_name(out),
        }
    }
}
