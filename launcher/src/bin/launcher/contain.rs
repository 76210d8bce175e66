//! Giving up privileges, in the order that the kernel allows.

use crate::stream::Stream;
use crate::{listener, sys};
use curfew_common::note::Step;
use curfew_common::{DOCKER_CAPABILITIES, MAX_SECCOMP_BYTES};
use curfew_launcher::arguments::{self, Launch, MAX_GROUPS};
use curfew_launcher::errno::Errno;
use curfew_launcher::text::unhex;
use linux_raw_sys::errno::EINVAL;

/// Notes how each step went, and stops at a required one that fails.
pub fn apply(launch: &Launch<'_>, notes: &mut Stream) -> Result<(), (Step, Errno)> {
    let mut take = |step, required: bool, result: Result<(), Errno>| {
        notes.note(step, result);
        match result {
            Err(errno) if required => Err((step, errno)),
            _ => Ok(()),
        }
    };
    let masked = launch.capabilities.is_some();
    // Landlock and seccomp both ask for this of a process without privileges.
    let filtered = !launch.landlock_fds.is_empty() || !launch.seccomp_hex.is_empty();
    if launch.shield || masked || filtered || launch.notify.is_some() {
        take(Step::NoNewPrivs, masked, sys::set_no_new_privs())?;
    }
    let shielded = if launch.shield {
        DOCKER_CAPABILITIES
    } else {
        u64::MAX
    };
    let mask = launch.capabilities.unwrap_or(u64::MAX) & shielded;
    // The change of user lies between these two: it takes capabilities that the mask may lack, and
    // loses the one that shrinks the bounding set.
    shrink_bounding_set(mask);
    if let Some((uid, gid)) = launch.user {
        take(Step::User, true, become_user(uid, gid, launch.groups))?;
    }
    if launch.shield || masked {
        take(Step::Capabilities, masked, sys::keep_capabilities(mask))?;
    }
    for ruleset in launch.landlock_fds.iter() {
        let result = sys::enforce_landlock(ruleset.value);
        take(Step::Landlock, ruleset.required, result)?;
    }
    // Only now, since one fd may be named twice.
    for ruleset in launch.landlock_fds.iter() {
        let _ = sys::close(ruleset.value);
    }
    for program in launch.seccomp_hex.iter() {
        let result = install_seccomp(program.value, None);
        take(Step::Seccomp, program.required, result)?;
    }
    if let Some((channel, hex)) = launch.notify {
        take(Step::Seccomp, true, install_seccomp(hex, Some(channel)))?;
    }
    Ok(())
}

fn shrink_bounding_set(mask: u64) {
    // Shrinking the bounding set takes CAP_SETPCAP. Without it, no_new_privs keeps an exec from
    // gaining what is dropped afterwards. The loop also ends at the kernel's last capability.
    for capability in (0..u64::BITS).filter(|bit| mask >> bit & 1 == 0) {
        if sys::drop_bounding_capability(capability).is_err() {
            break;
        }
    }
}

// Out of line, so that only its users touch the buffers' stack pages.
#[inline(never)]
fn become_user(uid: u32, gid: u32, groups: &[u8]) -> Result<(), Errno> {
    let (mut wanted, mut held) = ([0; MAX_GROUPS], [0; MAX_GROUPS]);
    let wanted = arguments::groups(groups, &mut wanted).unwrap_or_default();
    // Setting them takes a privilege, which is not needed by one that has no group too many.
    let is_allowed = |group: &u32| *group == gid || wanted.contains(group);
    let has_no_other = sys::groups(&mut held).is_some_and(|held| held.iter().all(is_allowed));
    sys::set_groups(wanted).or_else(|errno| if has_no_other { Ok(()) } else { Err(errno) })?;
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
fn install_seccomp(hex: &[u8], channel: Option<u32>) -> Result<(), Errno> {
    match unhex(hex, &mut [0; MAX_SECCOMP_BYTES]).map(<[u8]>::as_chunks) {
        Some((instructions, [])) => match channel {
            Some(channel) => listener::install(instructions, channel),
            None => sys::install_seccomp(instructions),
        },
        _ => Err(Errno(EINVAL)),
    }
}
