//! Decides whether it was Curfew that kept the job from a path, and which flag would let it through.

use crate::denial::{Denial, Operation};
use crate::host::DEVICES;
use crate::paths::{Kind, Resolved, Resolver, is_within};
use crate::plan::Plan;
use crate::plan::files::{FileRules, Level};
use crate::plan::landlock::CONNECT;
use crate::plan::mounts::Source;
use rustix::fs::{FileType, Stat, StatVfsMountFlags, lstat, statvfs};
use rustix::thread::CapabilitySet;
use std::path::{Path, PathBuf};

pub(super) const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;

/// What the job tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Execute,
    /// To a file, which is made if it is missing.
    Write,
    MakeFolder,
    /// To remove, rename or link it, or to make it if it must be new.
    ChangeEntry,
    ChangeMetadata,
    Connect,
    /// It was told that there is no such file.
    Find,
}

/// What stood in its way.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    Rule(Denial),
    /// The owner and mode of this file, which would have let the caller through.
    Permissions {
        path: PathBuf,
        owner: u32,
    },
}

pub struct Judge<'a> {
    plan: &'a Plan,
    /// The caller's HOME.
    home: Option<&'a Path>,
    resolver: Resolver,
}

impl<'a> Judge<'a> {
    pub fn new(plan: &'a Plan, home: Option<&'a Path>) -> Self {
        Self {
            plan,
            home,
            resolver: Resolver::default(),
        }
    }

    /// A relative path starts from where the job started.
    pub fn resolve(&mut self, path: &Path) -> Option<Resolved> {
        self.resolver.resolve(&self.plan.cwd.join(path)).ok()
    }

    /// `None` if the attempt would have failed without Curfew too, or if nothing forbids it.
    pub fn obstacle(&mut self, path: &Path, access: Access, exact: bool) -> Option<Obstacle> {
        let mut found = self.resolve(path)?;
        if access == Access::ChangeEntry {
            found.path = self.resolve(path.parent()?)?.path.join(path.file_name()?);
        }
        let path = &*found.path;
        let is_new = found.kind == Kind::Missing;
        let is_of_folder = access == Access::ChangeEntry
            || is_new && matches!(access, Access::Write | Access::MakeFolder);
        let (subject, wanted) = match access {
            _ if is_of_folder => (
                path.ancestors().skip(1).find(|folder| folder.exists())?,
                WRITE,
            ),
            _ if is_new || DEVICES.iter().any(|device| path == Path::new(device)) => return None,
            Access::MakeFolder => return None,
            Access::Read | Access::Find => (path, READ),
            Access::Execute => (path, SEARCH),
            Access::ChangeMetadata => (path, 0),
            _ => (path, WRITE),
        };
        if let Some((path, owner)) = self.first_closed(subject, wanted) {
            let is_ours = self.plan.credentials.differ_from_callers
                && rustix::fs::access(subject, rustix::fs::Access::from_bits_truncate(wanted))
                    .is_ok();
            return is_ours.then_some(Obstacle::Permissions { path, owner });
        }
        let (operation, flag, granted) = match access {
            Access::Connect if self.closes_socket(path) => {
                (Operation::Connect, "--allow-socket", path.into())
            }
            Access::Find if self.is_out_of_sight(path) => (Operation::Read, "--read", path.into()),
            Access::Connect | Access::Find => return None,
            Access::Read if self.level_at(path)? < Level::Read => {
                (Operation::Read, "--read", path.into())
            }
            Access::Execute if self.level_at(path)? < Level::Read => {
                (Operation::Execute, "--read", path.into())
            }
            Access::Read | Access::Execute => return None,
            _ if !self.is_changeable(subject, access) => return None,
            _ if is_of_folder => (
                Operation::Write,
                "--write",
                self.grant_for_entry(path, subject, access)?,
            ),
            _ if self.level_at(path)? < Level::Write => (Operation::Write, "--write", path.into()),
            _ => return None,
        };
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Some(Obstacle::Rule(Denial {
            operation,
            target: text(path),
            allow: vec![flag.into(), text(&granted)],
            exact,
            detail: None,
        }))
    }

    pub fn level_at(&self, path: &Path) -> Option<Level> {
        self.plan.files.as_ref().map(|rules| rules.level_at(path))
    }

    /// What `--write` must name for the job to make or change `path`, beneath the existing `folder`.
    /// `None` if it may as it is.
    fn grant_for_entry(&self, path: &Path, folder: &Path, access: Access) -> Option<PathBuf> {
        let rules: &FileRules = self.plan.files.as_ref()?;
        let has_protections = rules
            .zones_beneath(folder)
            .any(|zone| !zone.is_granted && zone.level != Level::Closed);
        if rules.level_at(folder) == Level::Write && self.plan.mounts.is_some() {
            return (rules.level_at(path) < Level::Write).then(|| path.into());
        }
        if rules.level_at(folder) == Level::Write && !has_protections {
            return None;
        }
        if access == Access::ChangeEntry || !has_protections && self.home != Some(folder) {
            return Some(folder.into());
        }
        // That folder can't be opened as a whole, so the new entry is named, and made for the job.
        let entry = folder.join(path.strip_prefix(folder).ok()?.iter().next()?);
        Some(if entry == path && access == Access::Write {
            entry
        } else {
            entry.join("")
        })
    }

    /// Whether it could be changed without Curfew, as far as its file system and its owner go.
    fn is_changeable(&self, path: &Path, access: Access) -> bool {
        let credentials = &self.plan.credentials;
        let is_owner = || {
            credentials.has(CapabilitySet::FOWNER)
                || lstat(path).is_ok_and(|it| it.st_uid == credentials.uid)
        };
        let is_read_only =
            statvfs(path).is_ok_and(|it| it.f_flag.contains(StatVfsMountFlags::RDONLY));
        // A process's folder is gone before a flag could name it.
        let is_of_a_process = path.starts_with("/proc") && !path.starts_with("/proc/sys");
        !is_read_only && !is_of_a_process && (access != Access::ChangeMetadata || is_owner())
    }

    fn closes_socket(&self, path: &Path) -> bool {
        let ruleset = &self.plan.landlock;
        let is_open = ruleset
            .grants
            .iter()
            .any(|grant| grant.rights & CONNECT != 0 && is_within(path, &grant.path));
        let is_socket = lstat(path).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_socket());
        is_socket && ruleset.handled & CONNECT != 0 && !is_open
    }

    /// Whether one of the job's mounts covers it.
    fn is_out_of_sight(&self, path: &Path) -> bool {
        let covers = |(mount, source): &(PathBuf, Source)| {
            mount != path
                && is_within(path, mount)
                && matches!(source, Source::Private | Source::EmptyFolder)
        };
        self.plan.mounts.as_ref().is_some_and(|mounts| {
            let leads_to_a_mount = mounts.list.iter().any(|(mount, _)| is_within(mount, path));
            !leads_to_a_mount
                && mounts
                    .list
                    .iter()
                    .rfind(|(mount, _)| is_within(path, mount))
                    .is_some_and(covers)
        })
    }

    /// The first file on the way to `path` whose mode keeps the job out, and its owner.
    pub fn first_closed(&self, path: &Path, wanted: u32) -> Option<(PathBuf, u32)> {
        // The job starts in its working directory, whatever lies above that.
        let start = if is_within(path, &self.plan.cwd) {
            &self.plan.cwd
        } else {
            Path::new("/")
        };
        let steps: Vec<_> = path
            .ancestors()
            .take_while(|step| is_within(step, start))
            .collect();
        // A mount's own folders stand in for those on the way.
        let is_hosts = |step: &&Path| {
            let source = self.plan.mounts.as_ref().map(|it| it.source_at(step));
            *step == path || source != Some(&Source::EmptyFolder)
        };
        steps.into_iter().rev().filter(is_hosts).find_map(|step| {
            let found = lstat(step).ok()?;
            (!self.may(&found, if step == path { wanted } else { SEARCH }))
                .then(|| (step.into(), found.st_uid))
        })
    }

    fn may(&self, file: &Stat, wanted: u32) -> bool {
        let credentials = &self.plan.credentials;
        let in_group = || match &credentials.user {
            Some(user) => user.groups.contains(&file.st_gid),
            None => rustix::process::getgroups()
                .is_ok_and(|groups| groups.iter().any(|gid| gid.as_raw() == file.st_gid)),
        };
        let granted = if credentials.has(CapabilitySet::DAC_OVERRIDE) {
            let can_run = file.st_mode & 0o111 != 0 || Kind::of(file.st_mode).is_folder();
            READ | WRITE | u32::from(can_run)
        } else if file.st_uid == credentials.uid {
            file.st_mode >> 6
        } else if file.st_gid == credentials.gid || in_group() {
            file.st_mode >> 3
        } else {
            file.st_mode
        };
        granted & wanted == wanted
    }
}
