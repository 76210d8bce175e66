//! Finds where the paths in the settings lead, and the roots that they imply.

use super::patterns::{MOST_ENTRIES, Matcher, TooManyEntries, is_pattern};
use super::redact;
use crate::error::{Error, Quoted, reason};
use crate::git;
use crate::host::{DEVICES, Place, Places};
use crate::paths::{Kind, Resolved, Resolver, is_beneath, is_within};
use crate::settings::{Containment, NamedPath, Rank, Role};
use rustix::fs::{Access, AtFlags, CWD, accessat, lstat};
use rustix::io::Errno;
use rustix::process::geteuid;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("{flag} {} {fault}", Quoted(path))]
struct Unusable {
    flag: &'static str,
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("cannot be used: {}", reason(*.0))]
    System(Errno),
    #[error("is not a directory")]
    NoFolder,
    #[error("goes through the symlink {}, which a job could have made: name its target", Quoted(.0))]
    PlantedLink(PathBuf),
    #[error(
        "matches nothing, so it would protect nothing: give the flag once for each path, with * as the only wildcard"
    )]
    NotOnePath,
    #[error("takes a look at more than {MOST_ENTRIES} files: name the folders to look in")]
    TooWide,
    #[error("is larger than {} KiB: use --hide", redact::MOST_BYTES >> 10)]
    TooLarge,
}

fn unusable(flag: &'static str, path: &Path, fault: Fault) -> Error {
    Error::typed(Unusable {
        flag,
        path: path.into(),
        fault,
    })
}

/// A path that a flag grants, and the symlinks on the way to it.
struct Linked<'a> {
    flag: &'static str,
    given: &'a Path,
    resolved: Resolved,
    is_optional: bool,
    /// Its index among the places. The working directory has none.
    place: Option<usize>,
}

pub(super) struct Finder<'a> {
    pub rules: &'a Containment,
    pub resolver: Resolver,
    pub matcher: Matcher,
    pub places: Places,
    callers_directory: PathBuf,
    linked: Vec<Linked<'a>>,
    /// Paths to write to that are missing, and that can be made only as files.
    missing_files: Vec<(&'a NamedPath, PathBuf)>,
}

/// Whether it is another user's file, which we can neither read, change nor remove.
fn is_closed_to_caller(file: &Path) -> bool {
    let is_denied =
        |path: &Path, wanted| accessat(CWD, path, wanted, AtFlags::EACCESS) == Err(Errno::ACCESS);
    file.parent()
        .is_some_and(|folder| is_denied(folder, Access::WRITE_OK))
        && is_denied(file, Access::READ_OK)
        && is_denied(file, Access::WRITE_OK)
        && lstat(file).is_ok_and(|it| it.st_uid != geteuid().as_raw())
}

/// The places of a command that is only checked.
pub fn find(rules: &Containment) -> Result<Places, Error> {
    Finder::start(rules, None, None)?.finish()
}

impl<'a> Finder<'a> {
    /// Finds all that flags name. `fresh` is the folder of `--fresh`, and `home` the caller's.
    pub fn start(
        rules: &'a Containment,
        fresh: Option<PathBuf>,
        home: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let mut finder = Self {
            rules,
            resolver: Resolver::default(),
            matcher: Matcher::default(),
            places: Places::default(),
            // A working directory that has been deleted is still one to run in, but it is no workspace.
            callers_directory: std::env::current_dir().unwrap_or_else(|_| "/".into()),
            linked: Vec::new(),
            missing_files: Vec::new(),
        };
        finder.places.home = home.and_then(|home| Some(finder.resolve(&home).ok()?.path));
        finder.find_roots(fresh)?;
        for named in rules.paths.iter().filter(|named| named.role != Role::Root) {
            finder.add(named)?;
        }
        if rules.confine.is_some() {
            finder.drop_planted_links()?;
        }
        Ok(finder)
    }

    pub fn finish(mut self) -> Result<Places, Error> {
        for (named, path) in std::mem::take(&mut self.missing_files) {
            self.add_missing_file(named, path)?;
        }
        if self.rules.confine.is_some() && self.rules.git_worktree {
            let (roots, writable) = (self.places.roots(), self.writable());
            let folders = roots
                .iter()
                .filter_map(|root| git::outside_folder(root, &writable));
            self.places.git_folders = folders
                .filter(|it| !roots.iter().any(|root| is_within(it, root)))
                .collect();
        }
        Ok(self.places)
    }

    /// A relative path starts from the caller's directory.
    pub fn resolve(&mut self, path: &Path) -> Result<Resolved, Errno> {
        self.resolver.resolve(&self.callers_directory.join(path))
    }

    /// Where this job may write, and so where an earlier one like it may have.
    pub fn writable(&self) -> Vec<PathBuf> {
        let places = self
            .places
            .all
            .iter()
            .filter(|it| matches!(it.role, Role::Root | Role::Write));
        places.map(|place| place.path.clone()).collect()
    }

    /// Whether a folder holds far more than one job's files: it is `/`, HOME, above HOME, or where
    /// every program keeps its temporary files.
    pub fn is_too_wide(&mut self, folder: &Path) -> bool {
        let home = self.places.home.as_ref();
        if folder == Path::new("/") || home.is_some_and(|home| is_within(home, folder)) {
            return true;
        }
        // The mode alone would not tell, since a container's `--tmpfs /work` has it too.
        let temporary = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        temporary
            .into_iter()
            .chain([std::env::temp_dir()])
            .any(|path| {
                self.resolve(&path)
                    .is_ok_and(|it| it.kind == Kind::SharedFolder && it.path == folder)
            })
    }

    fn find_roots(&mut self, fresh: Option<PathBuf>) -> Result<(), Error> {
        let rules = self.rules;
        let implies_root = fresh.is_none() && !rules.names_roots;
        self.places.cwd = match (fresh, &rules.cwd) {
            (Some(fresh), _) => {
                self.places
                    .all
                    .push(Place::implied(Role::Root, fresh.clone(), Kind::Folder));
                fresh
            }
            (None, Some(given)) => self.find_cwd(given)?,
            (None, None) => self.callers_directory.clone(),
        };
        for named in rules.paths.iter().filter(|named| named.role == Role::Root) {
            self.add(named)?;
        }
        if implies_root && let Some(root) = self.implied_root() {
            self.places
                .all
                .push(Place::implied(Role::Root, root, Kind::Folder));
        }
        Ok(())
    }

    fn find_cwd(&mut self, given: &'a Path) -> Result<PathBuf, Error> {
        let refuse = |fault| unusable("--cwd", given, fault);
        let resolved = self
            .resolve(given)
            .map_err(|errno| refuse(Fault::System(errno)))?;
        match resolved.kind {
            _ if given.as_os_str().is_empty() => return Err(refuse(Fault::System(Errno::NOENT))),
            Kind::Missing => return Err(refuse(Fault::System(Errno::NOENT))),
            Kind::File => return Err(refuse(Fault::NoFolder)),
            Kind::Folder | Kind::SharedFolder => {}
        }
        let path = resolved.path.clone();
        self.linked.push(Linked {
            flag: "--cwd",
            given,
            resolved,
            is_optional: false,
            place: None,
        });
        Ok(path)
    }

    fn implied_root(&mut self) -> Option<PathBuf> {
        let cwd = self.places.cwd.clone();
        if self.rules.confine.is_none() {
            return Some(cwd).filter(|cwd| cwd != Path::new("/"));
        }
        let top = if self.rules.git_worktree {
            git::top_of(&cwd)
        } else {
            None
        };
        top.into_iter()
            .chain([&*cwd])
            .find(|folder| !self.is_too_wide(folder))
            .map(Into::into)
    }

    fn add(&mut self, named: &'a NamedPath) -> Result<(), Error> {
        let refuse = |fault| unusable(named.role.flag(), &named.path, fault);
        let several;
        let paths = if named.path.is_absolute() && !is_pattern(&named.path) {
            std::slice::from_ref(&named.path)
        } else {
            several = self.expand(named).map_err(|_| refuse(Fault::TooWide))?;
            &several
        };
        let (mut is_found, mut failure) = (false, Errno::NOENT);
        for path in paths {
            match self.resolver.resolve(path) {
                Ok(resolved) => is_found |= self.add_resolved(named, resolved).map_err(refuse)?,
                Err(errno) => failure = errno,
            }
        }
        let name = named.path.as_os_str().as_bytes();
        let is_special = |byte: &u8| matches!(byte, b',' | b':' | b'?' | b'[' | b'{');
        let looks_like_several = || {
            let existing = named.path.ancestors().find(|it| it.exists());
            name[existing.map_or(0, |it| it.as_os_str().len())..]
                .iter()
                .any(is_special)
        };
        if is_found {
            Ok(())
        } else if named.role.protects() && name.iter().any(is_special) && looks_like_several() {
            Err(refuse(Fault::NotOnePath))
        } else if named.is_optional || named.role.protects() && is_pattern(&named.path) {
            Ok(())
        } else {
            Err(refuse(Fault::System(failure)))
        }
    }

    /// The absolute paths that a pattern or a relative path stands for.
    fn expand(&mut self, named: &NamedPath) -> Result<Vec<PathBuf>, TooManyEntries> {
        if named.path.is_absolute() {
            return self.matcher.expand(named.path.clone());
        }
        let mut starts = vec![self.callers_directory.clone()];
        if named.role.protects() {
            starts.extend(self.places.roots());
            starts.push(self.places.cwd.clone());
            starts.sort();
            starts.dedup();
        }
        let mut paths = Vec::new();
        for start in starts {
            paths.extend(self.matcher.expand(start.join(&named.path))?);
        }
        Ok(paths)
    }

    /// Returns whether there is anything at the path, or will be.
    fn add_resolved(&mut self, named: &'a NamedPath, resolved: Resolved) -> Result<bool, Fault> {
        let is_made =
            named.role == Role::Write && named.path.as_os_str().as_bytes().ends_with(b"/");
        let Resolved {
            path,
            mut kind,
            links,
        } = resolved;
        match (named.role, kind) {
            (_, Kind::Missing) if is_made => kind = Kind::Folder,
            (Role::Write, Kind::Missing) if !named.is_optional && links.is_empty() => {
                self.missing_files.push((named, path));
                return Ok(true);
            }
            (_, Kind::Missing) => return Ok(false),
            (Role::Root, Kind::File) => return Err(Fault::NoFolder),
            // As when a shell's history is a link to /dev/null.
            (role, _)
                if role.protects() && DEVICES.iter().any(|device| path.as_os_str() == *device) =>
            {
                return Ok(true);
            }
            // A rule would cost one for each other entry of its folder.
            (Role::Hide, Kind::File) if named.is_optional && is_closed_to_caller(&path) => {
                return Ok(true);
            }
            (Role::Redact, _) => {
                let places = &mut self.places;
                let known = places.redactions.len();
                redact::read(&path, named, places.home.as_deref(), &mut places.redactions)?;
                let hidden = places.redactions[known..].iter().map(|file| Place {
                    rank: named.rank,
                    is_optional: named.is_optional,
                    ..Place::implied(Role::Redact, file.path.clone(), Kind::File)
                });
                places.all.extend(hidden);
                return Ok(true);
            }
            _ => {}
        }
        if !named.role.protects() && !links.is_empty() {
            let (flag, place) = (named.role.flag(), Some(self.places.all.len()));
            self.linked.push(Linked {
                flag,
                given: &named.path,
                resolved: Resolved {
                    path: path.clone(),
                    kind,
                    links,
                },
                is_optional: named.is_optional,
                place,
            });
        }
        // A root is where the job works, and no exception to what is protected around it.
        let rank = if named.role == Role::Root {
            Rank::IMPLIED
        } else {
            named.rank
        };
        self.places.all.push(Place {
            role: named.role,
            path,
            kind,
            rank,
            is_optional: named.is_optional,
            is_made,
        });
        Ok(true)
    }

    /// Where a folder can't be opened to the job as a whole, a new file in it can still be named.
    fn add_missing_file(&mut self, named: &NamedPath, path: PathBuf) -> Result<(), Error> {
        let folder = path.parent().unwrap_or(&path);
        let mut protections = self.places.all.iter().filter(|place| place.role.protects());
        let is_closed = self.places.home.as_deref() == Some(folder)
            || protections.any(|it| is_beneath(&it.path, folder));
        if !is_closed {
            return Err(unusable(
                named.role.flag(),
                &named.path,
                Fault::System(Errno::NOENT),
            ));
        }
        self.places.all.push(Place {
            role: Role::Write,
            path,
            kind: Kind::File,
            rank: named.rank,
            is_optional: false,
            is_made: true,
        });
        Ok(())
    }

    /// An earlier job may have put a symlink in the place of a path, which would open the link's
    /// target to this one. Such a path is left out if it is optional, and refused otherwise.
    fn drop_planted_links(&mut self) -> Result<(), Error> {
        let linked = std::mem::take(&mut self.linked);
        if linked.iter().all(|it| it.resolved.links.is_empty()) {
            return Ok(());
        }
        let writable = self.writable();
        // A job that was started with no --cwd could write here.
        let callers_root = Some(self.callers_directory.clone()).filter(|it| !self.is_too_wide(it));
        for Linked {
            flag,
            given,
            resolved,
            is_optional,
            place,
        } in linked.into_iter().rev()
        {
            let leads_out_of = |folder: &Path| !is_within(&resolved.path, folder);
            let is_planted = |link: &&PathBuf| {
                let mut around = writable
                    .iter()
                    .filter(|place| is_beneath(link, place))
                    .peekable();
                if around.peek().is_some() {
                    return around.all(|place| leads_out_of(place));
                }
                callers_root
                    .as_ref()
                    .is_some_and(|root| is_beneath(link, root))
                    && link.parent().is_some_and(leads_out_of)
            };
            let is_in_reach = |link: &PathBuf| writable.iter().any(|place| is_beneath(link, place));
            match (resolved.links.iter().find(is_planted), place) {
                (Some(_), Some(index)) if is_optional => drop(self.places.all.remove(index)),
                (Some(link), _) => {
                    return Err(unusable(flag, given, Fault::PlantedLink(link.clone())));
                }
                // It opens nothing new, unless it were to count as an exception to a protection.
                (None, Some(index)) if resolved.links.iter().any(is_in_reach) => {
                    self.places.all[index].rank = Rank::IMPLIED
                }
                (None, _) => {}
            }
        }
        Ok(())
    }
}
