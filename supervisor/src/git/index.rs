//! The folders that an index names, by gitformat-index(5). Git looks for a repository in each.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const SUBMODULE: u32 = 0o160_000;
const MODE_OFFSET: usize = 24;
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

/// The submodules, and the folders that hold tracked files, relative to the work tree.
pub fn folders(index: &[u8]) -> BTreeSet<PathBuf> {
    // It does not say whether its hashes are SHA-1's or SHA-256's.
    let mut folders = BTreeSet::new();
    if read_entries(index, 20, &mut folders).is_none() {
        read_entries(index, 32, &mut folders);
    }
    let as_path = |name: Vec<u8>| OsStr::from_bytes(&name).into();
    folders.into_iter().map(as_path).collect()
}

/// `None` if it is damaged. Git may be less strict, so what was found by then counts.
fn read_entries(index: &[u8], hash_bytes: usize, folders: &mut BTreeSet<Vec<u8>>) -> Option<()> {
    let number = |bytes: &[u8]| Some(u32::from_be_bytes(*bytes.first_chunk()?));
    let mut rest = index.strip_prefix(b"DIRC")?;
    let (version, count) = (number(rest.split_off(..4)?)?, number(rest.split_off(..4)?)?);
    let (mut name, mut last_folder) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let entry = rest;
        let mode = number(&rest.split_off(..STAT_BYTES + hash_bytes)?[MODE_OFFSET..])?;
        let flags = u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?);
        if flags & HAS_MORE_FLAGS != 0 {
            rest.split_off(..2)?;
        }
        // From version 4, a name says how much of the one before it to drop.
        let kept = if version >= 4 {
            name.len().saturating_sub(varint(&mut rest)?)
        } else {
            0
        };
        name.truncate(kept);
        let length = match flags & NAME_LENGTH {
            NAME_LENGTH => memchr::memchr(0, rest)?,
            length => usize::from(length).checked_sub(kept)?,
        };
        name.extend(rest.split_off(..length)?);
        if name.len() >= libc::PATH_MAX as usize || name.contains(&0) {
            return None;
        }
        let used = entry.len() - rest.len();
        rest = entry.get(
            if version >= 4 {
                used + 1
            } else {
                (used + 8) & !7
            }..,
        )?;

        let mut folder = if mode & libc::S_IFMT == SUBMODULE {
            &name[..]
        } else {
            parent(&name)
        };
        if folder != last_folder {
            last_folder = folder.into();
            while !folder.is_empty() && folders.insert(folder.into()) {
                folder = parent(folder);
            }
        }
    }
    Some(())
}

fn parent(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value: usize = 0;
    loop {
        let byte = *rest.split_off_first()?;
        value = value.checked_mul(128)? | usize::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
