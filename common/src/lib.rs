//! What the launcher and the supervisor must agree on.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod exit;
pub mod note;
pub mod rlimit;

/// The release that both binaries belong to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The longest seccomp program that the launcher takes: 2048 instructions.
pub const MAX_SECCOMP_BYTES: usize = 16384;

/// Docker's default set: CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP,
/// NET_BIND_SERVICE, NET_RAW, SYS_CHROOT, MKNOD, AUDIT_WRITE and SETFCAP.
pub const DOCKER_CAPABILITIES: u64 = 0xa804_25fb;
