//! The job's view of the file system, in its own mount namespace.

use super::Draft;
use super::files::{FileRules, Level, Zone};
use crate::limit::Limit;
use crate::paths::is_within;
use crate::settings::Confine;
use std::path::{Path, PathBuf};

/// So that a job which fills its tmpfs is over its memory limit, and is named for it.
const PRIVATE_MARGIN: u64 = 1 << 20;

/// What is mounted at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// What the host has there, as it is.
    Writable,
    /// The same, read-only.
    ReadOnly,
    /// An empty folder that can't be changed.
    EmptyFolder,
    /// A file with this content that can't be changed. It is a regular one, since git and grep stop
    /// at any other kind.
    File(Vec<u8>),
    /// A new folder in the job's tmpfs.
    Private,
    /// A new devpts.
    Terminals,
    /// The POSIX message queues of the job's IPC namespace.
    Queues,
}

#[derive(Debug)]
pub struct Mounts {
    /// In the order of mounting. The first is `/`.
    pub list: Vec<(PathBuf, Source)>,
    /// The protected paths. The folders above them must stay where they are.
    pub pinned: Vec<PathBuf>,
    /// The size of the job's tmpfs.
    pub private_bytes: Option<u64>,
    /// Whether the job's stdin is opened again on a read-only mount. Through the fd that we opened,
    /// the job could change the file's mode and times.
    pub guards_input: bool,
}

impl Mounts {
    /// What the view has at `path`.
    pub fn source_at(&self, path: &Path) -> &Source {
        let over = self.list.iter().rfind(|(mount, _)| is_within(path, mount));
        over.map_or(&Source::Writable, |(_, source)| source)
    }
}

impl Draft<'_> {
    pub(super) fn mounts(&self, rules: &FileRules) -> Mounts {
        let memory = self.settings.limits.get(Limit::Memory);
        let mut mounts = Mounts {
            list: Vec::new(),
            pinned: Vec::new(),
            private_bytes: memory.map(|bytes| bytes.saturating_add(PRIVATE_MARGIN)),
            guards_input: self.containment.confine.is_some(),
        };
        let mut own = self.own_mounts(rules).into_iter().peekable();
        for zone in &rules.zones {
            // Parents first.
            while let Some(mount) =
                own.next_if(|(path, _)| path.as_os_str() < zone.path.as_os_str())
            {
                mounts.list.push(mount);
            }
            self.show(zone, rules, &mut mounts);
        }
        mounts.list.extend(own);
        // Otherwise the job could leave its cgroup, or raise its limits.
        let cgroups = self
            .host
            .cgroup
            .iter()
            .map(|cgroup| cgroup.mount_point.clone())
            .filter(|path| rules.level_at(path) != Level::Hidden);
        mounts
            .list
            .extend(cgroups.map(|path| (path, Source::ReadOnly)));
        mounts
    }

    /// Adds a mount for a zone, unless the view shows as much already. Each is a border that `rename`
    /// can't cross.
    fn show(&self, zone: &Zone, rules: &FileRules, mounts: &mut Mounts) {
        let around = rules.level_around(zone);
        let source = match zone.level {
            Level::Write => Source::Writable,
            Level::Read => Source::ReadOnly,
            _ if mounts.list.is_empty() => Source::ReadOnly,
            Level::Hidden if around >= Level::Read && zone.is_folder => Source::EmptyFolder,
            Level::Hidden if around >= Level::Read => {
                let redaction = self
                    .host
                    .places
                    .redactions
                    .iter()
                    .find(|it| it.path == zone.path);
                Source::File(
                    redaction
                        .map(|it| it.without_secrets.clone())
                        .unwrap_or_default(),
                )
            }
            // Landlock denies it.
            Level::Hidden | Level::Closed => return,
        };
        let shown = mounts.source_at(&zone.path);
        let is_out_of_sight =
            *shown == Source::Private && !(zone.is_granted && zone.level >= Level::Read);
        if !mounts.list.is_empty() && (*shown == source || is_out_of_sight) {
            return;
        }
        if zone.level < around && zone.path.parent().is_some() {
            mounts.pinned.push(zone.path.clone());
        }
        mounts.list.push((zone.path.clone(), source));
    }

    /// The places that the job has its own version of, sorted.
    fn own_mounts(&self, rules: &FileRules) -> Vec<(PathBuf, Source)> {
        let (common, confine) = (&self.host.places.common, self.containment.confine);
        let is_shared = |path: &Option<PathBuf>| {
            let zone = path.as_ref().map(|path| rules.zone_of(path));
            zone.is_some_and(|zone| {
                zone.is_granted && zone.level == Level::Write && confine.is_some()
            })
        };
        let proc = Some(PathBuf::from("/proc"));
        let wanted = [
            (
                &common.shared_memory,
                Source::Private,
                !is_shared(&common.shared_memory),
            ),
            (
                &common.tmp,
                Source::Private,
                confine.is_some() && !is_shared(&common.tmp),
            ),
            (&common.queues, Source::Queues, true),
            (
                &common.terminals,
                Source::Terminals,
                self.has_own_terminals(),
            ),
            // Landlock decides which of its files can be written.
            (
                &proc,
                Source::Writable,
                confine == Some(Confine::Write)
                    && self.landlock_holds_files()
                    && !self
                        .protections()
                        .any(|it| is_within("/proc".as_ref(), &it.path)),
            ),
        ];
        let wanted = wanted.into_iter().filter(|&(.., is_wanted)| is_wanted);
        let mut own: Vec<_> = wanted
            .filter_map(|(path, source, _)| Some((path.clone()?, source)))
            .collect();
        // The job is to see nothing in such a folder but its places, so an empty one can lead to them.
        let closed = self.host.places.closed_folders.iter();
        let closed = closed.filter(|folder| rules.level_at(folder) == Level::Closed);
        own.extend(closed.map(|folder| (folder.clone(), Source::EmptyFolder)));
        own.sort_by(|one, other| one.0.as_os_str().cmp(other.0.as_os_str()));
        own
    }

    /// Whether the job has a devpts of its own, in which the terminal that it was given has no name.
    pub(super) fn has_own_terminals(&self) -> bool {
        self.isolated
            && self.containment.confine.is_some()
            && (self.containment.no_sharing || !self.landlock_holds_files())
    }
}
