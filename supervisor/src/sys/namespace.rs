//! Making a mount namespace, and changing mounts in it.

use super::checked;
use rustix::fd::{AsRawFd, BorrowedFd};
use rustix::io::Result;
use rustix::mount::MountAttrFlags;
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// Moves this process into a copy of its mount namespace.
pub fn unshare_mounts() -> Result<()> {
    // SAFETY: the fd table stays as it is.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }
}

/// How much of a tree of mounts a change covers.
#[derive(Clone, Copy)]
pub enum Depth {
    Top,
    Recursive,
}

/// Sets `attributes` on a mount, and cuts it off from the host's later mounts, which would lack them.
pub fn restrict_mount(
    mount: BorrowedFd<'_>,
    attributes: MountAttrFlags,
    depth: Depth,
) -> Result<()> {
    #[repr(C)]
    struct MountAttr {
        set: u64,
        clear: u64,
        propagation: u64,
        userns_fd: u64,
    }
    let change = MountAttr {
        set: attributes.bits().into(),
        clear: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    let flags = match depth {
        Depth::Top => libc::AT_EMPTY_PATH,
        Depth::Recursive => libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
    };
    // SAFETY: the kernel reads a C string and one `struct mount_attr`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })
    .map(drop)
}
