//! `--confine`, `--read-only`, `--hide` and `--redact`: the rules on files, and what holds them.
//!
//! With namespaces, mounts hold the protections, and Landlock the confinement. Without them Landlock
//! holds both. It can only allow, so it is given everything around each protected path.

use super::files::{FileRules, Level, Rule};
use super::landlock::{ABI_RENAME, ABI_TRUNCATE, MAKE_DEVICE, READ, READ_FILE, WRITE, WRITE_FILE};
use super::promise::{Holder, Requirement};
use super::refusal::WITHOUT_CONFINEMENT;
use super::{CallRule, Draft, Refusal, Service};
use crate::error::{Quoted, reason};
use crate::host::{DEVICES, Place};
use crate::paths::{Kind, is_beneath, is_within};
use crate::settings::{Confine, Rank, Role};
use curfew_common::note::Step;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const NO_RENAME: &str = "with Landlock's first ABI (before Linux 5.19), renaming or linking a file into another folder fails with EXDEV";
const NO_TRUNCATE: &str =
    "before Linux 6.2, truncate() fails on every path, and a file must be opened to be truncated";
const OPEN_DEVICES: &str =
    "without Landlock, the job can write to the devices and FIFOs that its user may";
const OPEN_SETTINGS: &str = "without --isolate or --guard-git, a job in a linked worktree can change the main repository's config and hooks";
const OPEN_HOME: &str = "HOME lies inside a --write path, so the job can change all of it";

/// What git runs or obeys in every worktree of a repository.
const SHARED_SETTINGS: [(&str, bool); 2] = [("config", false), ("hooks", true)];

fn rule_of(place: &Place) -> Option<Rule<'_>> {
    let level = match place.role {
        Role::Root | Role::Write => Level::Write,
        Role::Read | Role::ReadOnly => Level::Read,
        Role::Hide | Role::Redact => Level::Hidden,
        Role::Socket => return None,
    };
    Some(Rule {
        path: &place.path,
        level,
        rank: place.rank,
        is_folder: place.kind != Kind::File,
    })
}

fn implied(path: &Path, level: Level) -> Rule<'_> {
    Rule {
        path,
        level,
        rank: Rank::IMPLIED,
        is_folder: true,
    }
}

impl<'a> Draft<'a> {
    pub(super) fn files(&mut self) -> Result<(), Refusal> {
        let is_guarded = self.containment.confine.is_some() || self.protections().next().is_some();
        if self.containment.guard_git {
            let named = self.host.places.with_role(Role::Write);
            self.plan.guard_git_except = Some(named.map(|place| place.path.clone()).collect());
            self.promise("guard-git", true, [Holder::SUPERVISOR]);
        }
        if !is_guarded && !self.isolated {
            return self.choose_scratch(None);
        }
        let mut rules = self.file_rules();
        self.check_files(&rules)?;
        self.choose_scratch(Some(&rules))?;
        if let Some(scratch) = &self.plan.scratch {
            let around = rules.zone_of(scratch);
            if around.level == Level::Hidden && self.isolated {
                return Err(Refusal::HiddenScratch(around.path.clone()));
            }
            rules.add_own_folder(scratch.clone());
        }
        if self.containment.confine.is_some() {
            let places = self.host.places.all.iter();
            let made =
                places.filter(|place| place.is_made && rules.level_at(&place.path) == Level::Write);
            self.plan.to_make = made.cloned().collect();
            if self.isolated && !self.containment.guard_git {
                // A missing one could not be mounted read-only.
                let hooks = |folder: &PathBuf| {
                    Place::implied(Role::ReadOnly, folder.join("hooks"), Kind::Folder)
                };
                self.plan
                    .to_make
                    .extend(self.host.places.git_folders.iter().map(hooks));
            }
        }
        if self.isolated {
            self.plan.mounts = Some(self.mounts(&rules));
        }
        if is_guarded {
            self.hold_files(&rules);
            self.plan.files = Some(rules);
        }
        Ok(())
    }

    pub(super) fn protections(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        self.host
            .places
            .all
            .iter()
            .filter(|place| place.role.protects())
    }

    /// Where the job is to make new files. Without `--confine`, only the roots are known to be such.
    fn workplaces(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        let is_confined = self.containment.confine.is_some();
        let places = self.host.places.all.iter();
        places.filter(move |place| {
            place.role == Role::Root || place.role == Role::Write && is_confined
        })
    }

    /// Each workplace that holds a path which the job may not change, with that path's protection.
    fn protected_workplaces(&self, rules: &FileRules) -> Vec<(&'a Place, &'a Place)> {
        let in_force = self
            .protections()
            .filter(|it| rules.level_at(&it.path) < Level::Write);
        let pairs = in_force.flat_map(|protection| {
            let around = self
                .workplaces()
                .filter(|place| is_beneath(&protection.path, &place.path));
            around.map(move |place| (place, protection))
        });
        pairs
            .filter(|(place, _)| rules.level_at(&place.path) == Level::Write)
            .collect()
    }

    /// Whether the job would miss anything, or could not run, if only Landlock held the rules.
    pub(super) fn landlock_falls_short(&self) -> bool {
        if self.containment.confine.is_none() && self.protections().next().is_none() {
            return false;
        }
        let needs_new_entries =
            |place: &Place| !place.is_optional || place.kind == Kind::SharedFolder;
        let may_be_split = self.protections().any(|it| {
            self.workplaces()
                .any(|place| is_beneath(&it.path, &place.path))
        });
        self.abi < ABI_RENAME
            || self
                .host
                .places
                .redactions
                .iter()
                .any(|file| file.copy.is_none())
            || may_be_split
                && self
                    .protected_workplaces(&self.file_rules())
                    .iter()
                    .any(|(place, _)| needs_new_entries(place))
    }

    pub(super) fn landlock_holds_files(&self) -> bool {
        match (self.containment.confine, self.isolated) {
            (None, true) => false,
            (Some(Confine::Write), true) | (None, false) => self.abi >= ABI_RENAME,
            (Some(_), _) => self.abi > 0,
        }
    }

    fn file_rules(&self) -> FileRules {
        let (places, confine) = (&self.host.places, self.containment.confine);
        let grants = places.all.iter().filter(|place| !place.role.protects());
        let mut grants: Vec<_> = grants.filter_map(rule_of).collect();
        let mut protections: Vec<_> = self.protections().filter_map(rule_of).collect();
        let mut git_settings = Vec::new();
        if confine.is_none() {
            // So that the job's own /dev/shm does not hide it.
            grants.push(implied(&places.cwd, Level::Write));
        } else {
            grants.extend(
                places
                    .git_folders
                    .iter()
                    .map(|folder| implied(folder, Level::Write)),
            );
            if !self.isolated && !self.containment.no_sharing {
                grants.extend(
                    places
                        .common
                        .shared_memory
                        .iter()
                        .map(|it| implied(it, Level::Write)),
                );
            }
            // Other terminals lie there, and for root the disks, with every hidden file on them.
            let writes_everywhere = self.workplaces().any(|place| place.path == Path::new("/"));
            if self.landlock_holds_files() && !writes_everywhere {
                protections.push(implied("/dev".as_ref(), Level::Closed));
            }
            protections.extend(
                self.home_in_shared_folder()
                    .map(|home| implied(home, Level::Read)),
            );
            if self.isolated && !self.containment.guard_git {
                let each = |folder: &'a PathBuf| {
                    SHARED_SETTINGS.map(|(name, is_folder)| (folder.join(name), is_folder))
                };
                git_settings.extend(places.git_folders.iter().flat_map(each));
            }
        }
        protections.extend(git_settings.iter().map(|(path, is_folder)| Rule {
            is_folder: *is_folder,
            ..implied(path, Level::Read)
        }));
        let base = match confine {
            None => Level::Write,
            Some(Confine::Write) => Level::Read,
            Some(Confine::All) => Level::Closed,
        };
        FileRules::new(base, &grants, &protections)
    }

    /// The caller's HOME, if it lies in a folder such as /tmp that the job may write to, and has
    /// protected paths in it. That folder can't be granted as a whole then, so HOME is left out too.
    fn home_in_shared_folder(&self) -> Option<&'a Path> {
        let home = self.host.places.home.as_deref()?;
        let mut around = self
            .workplaces()
            .filter(|place| is_within(home, &place.path))
            .peekable();
        let is_only_shared =
            around.peek().is_some() && around.all(|place| place.is_optional && place.path != home);
        let has_protections = self
            .protections()
            .any(|place| is_beneath(&place.path, home));
        (is_only_shared && has_protections).then_some(home)
    }

    fn check_files(&self, rules: &FileRules) -> Result<(), Refusal> {
        let around_cwd = rules.zone_of(&self.plan.cwd);
        if around_cwd.level == Level::Hidden {
            return Err(Refusal::HiddenDirectory(around_cwd.path.clone()));
        }
        let mounts_suffice = self.isolated && self.containment.confine != Some(Confine::All);
        if self.containment.confine.is_some() && !self.landlock_holds_files() && !mounts_suffice {
            return Err(Refusal::Confine(
                self.host.landlock.err().map(reason).unwrap_or_default(),
            ));
        }
        if self.isolated {
            return Ok(());
        }
        // A folder above a withheld path takes no new files, which no workspace can do without.
        let split = self.protected_workplaces(rules);
        if let Some((place, protection)) = split
            .iter()
            .find(|(place, _)| !place.is_optional || place.role == Role::Root)
        {
            return Err(Refusal::ProtectedWhereJobWrites {
                flag: protection.role.flag(),
                path: protection.path.clone(),
                place: place.path.clone(),
                refused: self.host.lacks.namespaces.clone(),
            });
        }
        if self.landlock_holds_files() {
            Ok(())
        } else {
            Err(Refusal::Protect)
        }
    }

    /// A confined job needs a HOME, and a temporary folder that takes new files. The scratch folder
    /// is both where it lacks either, and it holds the copies of redacted files.
    fn choose_scratch(&mut self, rules: Option<&FileRules>) -> Result<(), Refusal> {
        let places = &self.host.places;
        let environment = &mut self.plan.environment;
        places
            .toolchain_variables
            .iter()
            .for_each(|(name, value)| environment.suggest(name, value));

        let takes_new_files = |(rules, folder): (&FileRules, &PathBuf)| {
            let is_whole = self.isolated
                || rules
                    .zones_beneath(folder)
                    .all(|zone| zone.level == Level::Write);
            rules.level_at(folder) == Level::Write && is_whole
        };
        let has_home = environment.set.iter().any(|(name, _)| name == "HOME");
        let is_equipped = has_home
            && rules
                .zip(places.temporary.as_ref())
                .is_some_and(takes_new_files);
        let is_temporary =
            self.settings.scratch || self.containment.confine.is_some() && !is_equipped;
        let is_hidden = |path| rules.is_some_and(|rules| rules.level_at(path) == Level::Hidden);
        let copies = places.redactions.iter().filter_map(|file| {
            let copy = file.copy.as_ref()?;
            let is_needed = is_hidden(&file.path) || copy.variable.is_none();
            (is_needed && !self.isolated).then_some(copy)
        });
        let copies: Vec<_> = copies.collect();

        if !is_temporary && copies.is_empty() {
            return Ok(());
        }
        let Some(named) = places.scratch.clone() else {
            return Ok(());
        };
        let scratch = named.map_err(Refusal::Scratch)?;
        if is_temporary {
            environment.suggest("HOME", &scratch);
            environment.suggest("TMPDIR", &scratch);
        }
        for copy in copies {
            if let Some(variable) = &copy.variable {
                environment.suggest(variable, scratch.join(&copy.name));
            }
            let file = (copy.name.clone(), copy.content.clone());
            self.plan.scratch_files.push(file);
        }
        if self.containment.no_sharing && self.containment.confine.is_some() && !self.isolated {
            // Java ignores TMPDIR, and /tmp is denied.
            let mut options = OsString::from("-Djava.io.tmpdir=\"");
            options.extend([scratch.as_os_str(), "\"".as_ref()]);
            if let Some(earlier) = environment.get("JAVA_TOOL_OPTIONS") {
                options.extend([" ".as_ref(), earlier]);
            }
            environment.suggest("JAVA_TOOL_OPTIONS", options);
        }
        self.plan.scratch = Some(scratch);
        Ok(())
    }

    fn hold_files(&mut self, rules: &FileRules) {
        let mut by = Vec::new();
        if self.landlock_holds_files() {
            self.hold_by_landlock(rules);
            by.push(Holder::LANDLOCK);
            // An older Landlock does not guard `truncate`, so without read-only mounts seccomp must.
            if self.abi < ABI_TRUNCATE && !self.isolated {
                self.forbid(CallRule::TruncateByPath);
                self.require(
                    Step::Seccomp,
                    "before Linux 6.2, stopping writes needs seccomp",
                );
                self.caveat(NO_TRUNCATE);
                by.push(Holder::SECCOMP);
            }
        } else if self.containment.confine.is_some() {
            self.caveat(OPEN_DEVICES);
        }
        if let Some(confine) = self.containment.confine {
            self.promise(
                "confine",
                if confine == Confine::All {
                    "all"
                } else {
                    "write"
                },
                self.and_namespaces(&by),
            );
        }
        for (flag, roles) in [
            ("read-only", &[Role::ReadOnly][..]),
            ("hide", &[Role::Hide, Role::Redact]),
        ] {
            // A count, since the result must stay short.
            let count = self
                .protections()
                .filter(|place| roles.contains(&place.role))
                .count();
            if count > 0 {
                self.promise(
                    flag,
                    count,
                    [if self.isolated {
                        Holder::NAMESPACES
                    } else {
                        Holder::LANDLOCK
                    }],
                );
            }
        }
        self.guard_terminals();
        if !self.isolated {
            self.guard_metadata();
            self.name_landlocks_gaps(rules);
        }
    }

    fn hold_by_landlock(&mut self, rules: &FileRules) {
        let (ruleset, isolated) = (&mut self.plan.landlock, self.isolated);
        let hides = rules.zones.iter().any(|zone| zone.level < Level::Read);
        let (read, write) = match self.containment.confine {
            Some(Confine::All) => (READ, WRITE),
            Some(Confine::Write) => (READ_FILE, WRITE),
            None => (if hides { READ_FILE } else { 0 }, WRITE | MAKE_DEVICE),
        };
        ruleset.handled |= read | WRITE | MAKE_DEVICE;
        ruleset.grant_zones(rules, write, |zone| {
            !isolated || zone.level == Level::Closed
        });
        let Some(confine) = self.containment.confine else {
            return self.require(Step::Landlock, "--read-only and --hide need Landlock");
        };
        for device in DEVICES.into_iter().chain(["/dev/ptmx", "/dev/pts/ptmx"]) {
            ruleset.grant(device, READ_FILE | WRITE_FILE);
        }
        // Programs write to /proc/self to name a thread or to set their OOM score. All of /proc would
        // include other processes, or for root the kernel's settings.
        match confine {
            Confine::Write if isolated && self.plan.credentials.uid != 0 => {
                ruleset.grant("/proc", WRITE_FILE)
            }
            Confine::Write => ruleset.commands_proc = WRITE_FILE,
            Confine::All => {}
        }
        self.plan.required.push(Requirement {
            step: Step::Landlock,
            need: "--confine needs Landlock",
            way_out: WITHOUT_CONFINEMENT,
        });
        if self.abi < ABI_RENAME {
            self.caveat(NO_RENAME);
        }
    }

    /// Landlock has no rule for modes, owners and times.
    fn guard_metadata(&mut self) {
        // A ring makes calls past seccomp.
        self.forbid(CallRule::Rings);
        match self.serve(Service::Metadata) {
            None => {}
            Some(why) if self.containment.no_sharing => {
                self.forbid(CallRule::Metadata);
                self.caveat(format!("the job can't change the mode, owner or times of any file, not even to make one executable, since {why}"));
            }
            Some(why) => self.caveat(format!("the job can change the modes, owners and times of files that it can't write to, since {why}")),
        }
    }

    fn name_landlocks_gaps(&mut self, rules: &FileRules) {
        let places = &self.host.places;
        let mut split: Vec<_> = self
            .protected_workplaces(rules)
            .iter()
            .map(|(place, _)| Quoted(&place.path).to_string())
            .collect();
        split.sort();
        split.dedup();
        if self.containment.confine.is_none() {
            self.caveat("without namespaces, the folders above a --read-only or --hide path take no new entries");
            return;
        }
        if !split.is_empty() {
            self.caveat(format!("without namespaces, {} and the folders on the way to a protected path in it take no new entries", split.join(", ")));
        }
        let holds_home = |place: &Place| {
            places.home.as_ref().is_some_and(|home| {
                is_beneath(home, &place.path) && rules.level_at(home) == Level::Write
            })
        };
        if places.with_role(Role::Write).any(holds_home) {
            self.caveat(OPEN_HOME);
        }
        if !places.git_folders.is_empty() && !self.containment.guard_git {
            self.caveat(OPEN_SETTINGS);
        }
    }
}
