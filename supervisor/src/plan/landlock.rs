//! The job's one Landlock ruleset, as data.

use super::files::{FileRules, Level, Zone};
use linux_raw_sys::landlock::*;
use std::path::PathBuf;

/// The first ABI that allows renaming across folders; under an older one, ordinary jobs break.
pub(super) const ABI_RENAME: u32 = 2;
/// The first ABI that can stop `truncate`.
pub(super) const ABI_TRUNCATE: u32 = 3;
pub(super) const ABI_TCP: u32 = 4;
/// The first ABI that scopes signals and abstract UNIX sockets.
pub(super) const ABI_SIGNALS: u32 = 6;
/// The first ABI that guards UNIX sockets with a path.
pub(super) const ABI_SOCKETS: u32 = 9;

pub const READ_FILE: u32 = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
pub const LIST: u32 = LANDLOCK_ACCESS_FS_READ_DIR;
pub const READ: u32 = READ_FILE | LIST;
/// LANDLOCK_ACCESS_FS_RESOLVE_UNIX: reaching a socket that was made outside the job.
pub const CONNECT: u32 = 1 << 16;
pub const WRITE_FILE: u32 = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_TRUNCATE;
pub const WRITE: u32 = WRITE_FILE
    | LANDLOCK_ACCESS_FS_REMOVE_DIR
    | LANDLOCK_ACCESS_FS_REMOVE_FILE
    | LANDLOCK_ACCESS_FS_MAKE_DIR
    | LANDLOCK_ACCESS_FS_MAKE_REG
    | LANDLOCK_ACCESS_FS_MAKE_SOCK
    | LANDLOCK_ACCESS_FS_MAKE_FIFO
    | LANDLOCK_ACCESS_FS_MAKE_SYM
    | LANDLOCK_ACCESS_FS_REFER;
/// A confined job has it nowhere: a device node in the workspace would open the whole disk.
pub const MAKE_DEVICE: u32 = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;
/// The rights that a rule for a single file may have.
pub const OF_A_FILE: u32 = WRITE_FILE | READ_FILE | CONNECT;

#[derive(Default)]
pub struct Ruleset {
    /// The file rights that are denied unless a rule grants them.
    pub handled: u32,
    /// The TCP rights that are denied on every port.
    pub denied_tcp: u32,
    pub scopes: u32,
    pub grants: Vec<Grant>,
    /// The rights that the command's own process gets to its folder in /proc.
    pub commands_proc: u32,
    /// Whether there is to be a ruleset even if nothing is denied.
    pub(super) is_wanted: bool,
    /// Whether to handle no file right unless one is denied, since handling any forbids mounting.
    pub(super) allows_mounts: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Grant {
    pub path: PathBuf,
    pub rights: u32,
    /// Paths beneath it, and the rights that they are not to get. A rule covers all that is beneath
    /// it, so the folders above such a path lose these too, and their other entries get a rule each.
    pub withheld: Vec<(PathBuf, u32)>,
}

impl Ruleset {
    pub fn is_empty(&self) -> bool {
        !self.is_wanted && self.handled == 0 && self.denied_tcp == 0 && self.scopes == 0
    }

    /// Whether it denies reading or writing anywhere.
    pub fn guards_files(&self) -> bool {
        self.handled & WRITE_FILE != 0
    }

    pub(super) fn grant(&mut self, path: impl Into<PathBuf>, rights: u32) {
        self.grants.push(Grant {
            path: path.into(),
            rights,
            withheld: Vec::new(),
        });
    }

    /// Grants each zone its level. `write` are the rights that writing takes, and `is_withheld` says
    /// which zones Landlock must leave out of the grants around them.
    pub(super) fn grant_zones(
        &mut self,
        rules: &FileRules,
        write: u32,
        is_withheld: impl Fn(&Zone) -> bool,
    ) {
        let rights_of = |level| match level {
            Level::Write => READ | write,
            Level::Read => READ,
            Level::Closed | Level::Hidden => 0,
        };
        // A grant's own rule also covers the case that a folder above it can't be listed.
        for zone in rules
            .zones
            .iter()
            .filter(|zone| zone.is_granted || zone.level > rules.level_around(zone))
        {
            let rights = rights_of(zone.level) & if zone.is_folder { !0 } else { OF_A_FILE };
            // Names stay in sight, or else `ls ~` and imports beside a hidden folder would fail.
            let lost =
                |inner: &Zone| (inner.path.clone(), rights & !rights_of(inner.level) & !LIST);
            let inner = rules
                .zones_beneath(&zone.path)
                .filter(|inner| inner.level < zone.level && is_withheld(inner));
            self.grants.push(Grant {
                path: zone.path.clone(),
                rights,
                withheld: inner.map(lost).collect(),
            });
        }
    }

    /// Leaves out what this ABI lacks, and the grants that then grant nothing.
    pub(super) fn fit_to(&mut self, abi: u32) {
        // Once any layer guards files, each one denies renaming across folders unless it grants it.
        // An outer or inner supervisor may add such a layer.
        let leaves_files_alone = self.allows_mounts && self.handled == 0;
        if !self.is_empty() && self.handled & LANDLOCK_ACCESS_FS_REFER == 0 && !leaves_files_alone {
            self.handled |= LANDLOCK_ACCESS_FS_REFER;
            self.grant("/", LANDLOCK_ACCESS_FS_REFER);
        }
        for (least, right) in [
            (ABI_RENAME, LANDLOCK_ACCESS_FS_REFER),
            (ABI_TRUNCATE, LANDLOCK_ACCESS_FS_TRUNCATE),
        ] {
            if abi < least {
                self.handled &= !right;
            }
        }
        self.commands_proc &= self.handled;
        self.grants
            .iter_mut()
            .for_each(|grant| grant.rights &= self.handled);
        self.grants.retain(|grant| grant.rights != 0);
    }
}
