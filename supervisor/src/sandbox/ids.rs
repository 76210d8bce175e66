//! The id maps of the job's user namespace. Every id that is mapped keeps its number.

use crate::error::{Context, Error};
use crate::track::proc_is_usable;
use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::CapabilitySet;
use std::fs;

#[derive(Clone, Copy)]
pub enum IdMaps {
    /// The caller's uid and gid, which the keeper may map by itself.
    Own { uid: u32, gid: u32 },
    /// All of the caller's ids, so that root and `--user` keep their meaning. The kernel takes
    /// these only from outside the namespace.
    All,
}

impl IdMaps {
    /// To be called before the namespace is made, where our ids are still known.
    pub fn choose(held: CapabilitySet) -> Self {
        if held.contains(CapabilitySet::SETUID | CapabilitySet::SETGID) {
            Self::All
        } else {
            Self::Own {
                uid: geteuid().as_raw(),
                gid: getegid().as_raw(),
            }
        }
    }
}

/// Runs in the front.
pub fn map_all(keeper: Pid) -> Result<(), Error> {
    // In the /proc of another PID namespace, the keeper's number is a stranger's.
    if !proc_is_usable() {
        return Err(std::io::Error::other(
            "it is not mounted for this PID namespace",
        ))
        .cannot("use /proc");
    }
    ["uid_map", "gid_map"].into_iter().try_for_each(|name| {
        let own = fs::read_to_string(format!("/proc/self/{name}")).cannot("read /proc")?;
        write(&keeper.as_raw_pid().to_string(), name, &identity(&own))
    })
}

/// Runs in the keeper.
pub fn map_own(uid: u32, gid: u32) -> Result<(), Error> {
    write("self", "uid_map", &format!("{uid} {uid} 1"))?;
    // The kernel asks for this first, since dropping a group can lift a denial.
    write("self", "setgroups", "deny")?;
    write("self", "gid_map", &format!("{gid} {gid} 1"))
}

fn write(process: &str, name: &str, text: &str) -> Result<(), Error> {
    fs::write(format!("/proc/{process}/{name}"), text)
        .cannot(format_args!("write the user namespace's {name}"))
}

/// Maps each range of our own map to itself.
fn identity(own_map: &str) -> String {
    let range = |line: &str| {
        let mut words = line.split_whitespace();
        let (first, count) = (words.next()?, words.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    own_map.lines().filter_map(range).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_containers_ranges_keep_their_inner_numbers() {
        let rootless = "         0       1000          1\n         1     100000      65536\n";
        assert_eq!(super::identity(rootless), "0 0 1\n1 1 65536\n");
    }
}
