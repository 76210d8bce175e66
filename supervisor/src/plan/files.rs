//! What the job may do with each path, whatever is to hold it.

use crate::paths::{is_beneath, is_within};
use crate::settings::Rank;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A flag keeps the job from it.
    Hidden,
    /// Nothing has opened it to the job.
    Closed,
    Read,
    Write,
}

/// A grant raises a path and all beneath it to a level, and a protection caps them at one.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub path: &'a Path,
    pub level: Level,
    pub rank: Rank,
    pub is_folder: bool,
}

/// A path that a rule names. Its level holds for all beneath it, down to the next zones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub path: PathBuf,
    pub level: Level,
    pub is_folder: bool,
    /// Whether a grant names this very path.
    pub is_granted: bool,
}

#[derive(Clone, Debug)]
pub struct FileRules {
    /// Each comes after those that enclose it, so the first is `/`.
    pub zones: Vec<Zone>,
}

impl Rule<'_> {
    /// A grant is an exception to a protection that it lies inside, unless that was put on top of it.
    /// On one and the same path, the later rule wins.
    fn is_exception_to(&self, protection: &Rule<'_>) -> bool {
        if is_beneath(self.path, protection.path) {
            self.rank.layer >= protection.rank.layer
        } else {
            self.path.as_os_str() == protection.path.as_os_str() && self.rank > protection.rank
        }
    }
}

impl FileRules {
    /// `base` is the level where no rule applies.
    pub fn new(base: Level, grants: &[Rule<'_>], protections: &[Rule<'_>]) -> Self {
        let level_at = |path: &Path| {
            let covering = || grants.iter().filter(|grant| is_within(path, grant.path));
            let mut level = covering().map(|grant| grant.level).fold(base, Level::max);
            for protection in protections.iter().filter(|it| is_within(path, it.path)) {
                let exceptions = covering().filter(|grant| grant.is_exception_to(protection));
                level = level.min(
                    exceptions
                        .map(|grant| grant.level)
                        .fold(protection.level, Level::max),
                );
            }
            level
        };
        let zone = |path: &Path, is_folder, is_granted| Zone {
            path: path.into(),
            level: level_at(path),
            is_folder,
            is_granted,
        };
        let mut zones = Vec::from_iter(grants.iter().map(|it| zone(it.path, it.is_folder, true)));
        zones.extend(
            protections
                .iter()
                .map(|it| zone(it.path, it.is_folder, false)),
        );
        zones.push(zone("/".as_ref(), true, false));
        zones.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        zones.dedup_by(|later, first| later.path.as_os_str() == first.path.as_os_str());
        Self { zones }
    }

    /// The zone that decides for a resolved path.
    pub fn zone_of(&self, path: &Path) -> &Zone {
        let found = self.zones.iter().rfind(|zone| is_within(path, &zone.path));
        found.unwrap_or(&self.zones[0])
    }

    pub fn level_at(&self, path: &Path) -> Level {
        self.zone_of(path).level
    }

    /// The level around a zone.
    pub fn level_around(&self, zone: &Zone) -> Level {
        zone.path
            .parent()
            .map_or(Level::Closed, |parent| self.level_at(parent))
    }

    pub fn zones_beneath<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Zone> {
        self.zones
            .iter()
            .filter(move |zone| is_beneath(&zone.path, folder))
    }

    /// The zones whose level is not that around them.
    pub fn borders(&self) -> impl Iterator<Item = &Zone> {
        self.zones
            .iter()
            .filter(|zone| zone.level != self.level_around(zone))
    }

    /// Opens a new, empty folder to the job, whatever protects the place that it lies in.
    pub fn add_own_folder(&mut self, path: PathBuf) {
        let place = self
            .zones
            .partition_point(|zone| zone.path.as_os_str() < path.as_os_str());
        self.zones.insert(
            place,
            Zone {
                path,
                level: Level::Write,
                is_folder: true,
                is_granted: true,
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::Level::{Hidden, Read, Write};
    use super::*;

    fn rule(path: &str, level: Level, layer: u8, position: usize) -> Rule<'_> {
        Rule {
            path: path.as_ref(),
            level,
            rank: Rank { layer, position },
            is_folder: true,
        }
    }

    #[test]
    fn a_grant_inside_a_protection_is_an_exception_unless_it_is_outranked() {
        let grants = [
            rule("/h", Write, 2, 9),
            rule("/h/keys/public", Read, 1, 2),
            rule("/h/old/cache", Write, 1, 3),
            rule("/h/token", Read, 2, 8),
            rule("/h/late", Write, 1, 0),
        ];
        let protections = [
            rule("/h/keys", Hidden, 1, 1),
            rule("/h/old", Read, 2, 7),
            rule("/h/token", Hidden, 1, 4),
            rule("/h/late", Hidden, 1, 5),
        ];
        let rules = FileRules::new(Read, &grants, &protections);
        for (path, level) in [
            ("/etc", Read),
            ("/h/keys-2", Write),
            ("/h/keys/a", Hidden),
            ("/h/keys/public", Read),
            ("/h/old/cache/a", Read),
            ("/h/token", Read),
            ("/h/late", Hidden),
        ] {
            assert_eq!(rules.level_at(path.as_ref()), level, "{path}");
        }
    }
}
