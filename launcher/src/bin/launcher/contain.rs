//! Giving up privileges, in the order that the kernel allows.

use crate::stream::Stream;
use crate::sys;
use curfew_common::note::Step;
use curfew_launcher::arguments::Launch;
use curfew_launcher::errno::Errno;
use curfew_launcher::text::unhex;
use linux_raw_sys::errno::EINVAL;
use linux_raw_sys::general::*;

const DOCKER_CAPABILITIES: u64 = 1 << CAP_CHOWN
    | 1 << CAP_DAC_OVERRIDE
    | 1 << CAP_FOWNER
    | 1 << CAP_FSETID
    | 1 << CAP_KILL
    | 1 << CAP_SETGID
    | 1 << CAP_SETUID
    | 1 << CAP_SETPCAP
    | 1 << CAP_NET_BIND_SERVICE
    | 1 << CAP_NET_RAW
    | 1 << CAP_SYS_CHROOT
    | 1 << CAP_MKNOD
    | 1 << CAP_AUDIT_WRITE
    | 1 << CAP_SETFCAP;

/// Notes how each step went, and stops at a required one that fails.
pub fn apply(launch: &Launch<'_>, notes: &mut Stream) -> Result<(), (Step, Errno)> {
    let mut take = |step, required: bool, result: Result<(), Errno>| {
        notes.note(step, result);
        match result {
            Err(errno) if required => Err((step, errno)),
            _ => Ok(()),
        }
    };
    // Landlock and seccomp both ask for this of a process without privileges.
    if launch.shield || launch.landlock_fd.is_some() || launch.seccomp_hex.is_some() {
        take(Step::NoNewPrivs, false, sys::set_no_new_privs())?;
    }
    if launch.shield {
        take(Step::Capabilities, false, drop_capabilities())?;
    }
    if let Some((uid, gid)) = launch.user {
        take(Step::User, true, become_user(uid, gid))?;
    }
    if let Some(ruleset) = launch.landlock_fd {
        let result = sys::enforce_landlock(ruleset.value);
        let _ = sys::close(ruleset.value);
        take(Step::Landlock, ruleset.required, result)?;
    }
    if let Some(program) = launch.seccomp_hex {
        take(
            Step::Seccomp,
            program.required,
            install_seccomp(program.value),
        )?;
    }
    Ok(())
}

fn drop_capabilities() -> Result<(), Errno> {
    // Shrinking the bounding set takes CAP_SETPCAP. Without it, no_new_privs keeps an exec from
    // gaining what is dropped below. The loop also ends at the kernel's last capability.
    for capability in (0..u64::BITS).filter(|bit| DOCKER_CAPABILITIES >> bit & 1 == 0) {
        if sys::drop_bounding_capability(capability).is_err() {
            break;
        }
    }
    sys::keep_capabilities(DOCKER_CAPABILITIES)
}

fn become_user(uid: u32, gid: u32) -> Result<(), Errno> {
    sys::clear_groups(gid)?;
    sys::set_ids(uid, gid)?;
    // The kernel clears capabilities only when the old uid was root's.
    if uid == 0 {
        Ok(())
    } else {
        sys::keep_capabilities(0)
    }
}

// Out of line, so that only its users touch the buffer's stack pages.
#[inline(never)]
fn install_seccomp(hex: &[u8]) -> Result<(), Errno> {
    match unhex(hex, &mut [0; 4096]).map(<[u8]>::as_chunks) {
        Some((instructions, [])) => sys::install_seccomp(instructions),
        _ => Err(Errno(EINVAL)),
    }
}
