//! The places that no flag names, and that a job needs all the same.

use super::places::Finder;
use crate::accounts::User;
use crate::command::Command;
use crate::host::{CommonFolders, Place, Places};
use crate::paths::{Kind, is_beneath, is_within};
use crate::settings::{Confine, Isolate, Role, Settings};
use rustix::fs::{Access, stat};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What `--confine all` leaves readable.
const SYSTEM: [&str; 8] = [
    "/usr", "/bin", "/sbin", "/lib*", "/etc", "/opt", "/proc", "/sys",
];

/// Some systems keep the certificate authorities in /var, and link to them from here.
const CERTIFICATES: [&str; 2] = ["/etc/ssl/certs", "/etc/ssl/ca-bundle.pem"];

/// Of each place that the job is granted, the highest folder above it that `user` can't search.
pub fn closed_folders(places: &Places, user: &User) -> Vec<PathBuf> {
    let granted = places.all.iter().filter(|place| !place.role.protects());
    let above: BTreeSet<_> = granted.flat_map(|it| it.path.ancestors().skip(1)).collect();
    let mut closed: Vec<PathBuf> = Vec::new();
    for folder in above {
        if !closed.iter().any(|outer| is_beneath(folder, outer))
            && stat(folder).is_ok_and(|it| !user.may(Access::EXEC_OK, &it))
        {
            closed.push(folder.into());
        }
    }
    closed
}

impl Finder<'_> {
    pub fn add_system(&mut self, settings: &Settings, command: Option<&Command>) {
        let rules = self.rules;
        if rules.confine.is_none() && rules.isolate == Isolate::Never {
            return;
        }
        self.places.common = CommonFolders {
            tmp: self.folder("/tmp".as_ref()),
            shared_memory: self.folder("/dev/shm".as_ref()),
            queues: self.folder("/dev/mqueue".as_ref()),
            terminals: self.folder("/dev/pts".as_ref()),
        };
        self.places.temporary = self.folder(
            settings
                .environment
                .get("TMPDIR")
                .unwrap_or("/tmp".as_ref())
                .as_ref(),
        );
        match rules.confine {
            Some(Confine::All) => {
                self.add_system_folders();
                if let (Some(command), true) = (command, rules.reads_toolchain) {
                    self.add_toolchains(command, &settings.environment);
                }
            }
            Some(Confine::Write) if rules.isolate != Isolate::Never => {
                self.add_needed_from_tmp(settings, command)
            }
            _ => {}
        }
    }

    /// Lets the job read a path, if it exists.
    pub fn add_readable(&mut self, path: &Path) {
        let Ok(found) = self.resolve(path) else {
            return;
        };
        let covers =
            |place: &Place| place.role == Role::Read && is_within(&found.path, &place.path);
        if found.kind != Kind::Missing && !self.places.all.iter().any(covers) {
            self.places
                .all
                .push(Place::implied(Role::Read, found.path, found.kind));
        }
    }

    fn folder(&mut self, path: &Path) -> Option<PathBuf> {
        let found = self.resolve(path).ok()?;
        found.kind.is_folder().then_some(found.path)
    }

    fn add_system_folders(&mut self) {
        for pattern in SYSTEM {
            let paths = self.matcher.expand(pattern.into()).unwrap_or_default();
            paths.iter().for_each(|path| self.add_readable(path));
        }
        if self
            .places
            .with_role(Role::Hide)
            .any(|place| place.path == Path::new("/etc"))
        {
            return;
        }
        // Some of the system's files are links out of its folders, as /etc/resolv.conf often is.
        let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in links
            .map(|entry| entry.path())
            .chain(CERTIFICATES.map(PathBuf::from))
        {
            if self
                .resolve(&link)
                .is_ok_and(|target| target.path != Path::new("/"))
            {
                self.add_readable(&link);
            }
        }
    }

    /// What a job that may read everything would miss first if its own /tmp hid it.
    fn add_needed_from_tmp(&mut self, settings: &Settings, command: Option<&Command>) {
        let environment = &settings.environment;
        let mut paths = Vec::from_iter(
            environment
                .get("PATH")
                .into_iter()
                .flat_map(std::env::split_paths),
        );
        paths.extend(
            environment
                .get("HOME")
                .into_iter()
                .chain(command.map(Command::program))
                .map(PathBuf::from),
        );
        paths.push(self.places.cwd.clone());
        for path in paths
            .iter()
            .filter(|path| is_beneath(path, "/tmp".as_ref()))
        {
            self.add_readable(path);
        }
    }
}
