//! `--guard-git`: undoes what a job leaves in a repository's hidden state to make git run a program.
//!
//! It compares, and takes no right away: git must make lock files beside its settings, and with
//! read-only settings `git remote add` fails.

use super::config::{self, Setting};
use super::harm::{is_exec_step, runs_a_program};
use super::repository::named_path;
use super::saved::{self, Saved};
use super::survey::{Indexes, MayWrite, Part, Survey};
use crate::error::{Quoted, reason};
use crate::log::BestEffort;
use crate::paths::{Resolver, is_beneath, is_within, open_resolved};
use rustix::fs::{OFlags, lstat, renameat};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The least time between two checks of a running job.
const INTERVAL: Duration = Duration::from_millis(200);
/// In a large repository, checks are this many times their own duration apart.
const REST: u32 = 50;

/// git's own merge strategies. Any other is a program.
const STRATEGIES: [&[u8]; 6] = [
    b"ort",
    b"recursive",
    b"resolve",
    b"octopus",
    b"ours",
    b"subtree",
];

pub struct Undone {
    pub path: PathBuf,
    /// Where the job's version is kept.
    pub kept: PathBuf,
    /// What a `--write` would have to name to let it stay, if anything can be named.
    pub lifted_by: Option<PathBuf>,
}

pub struct Guard {
    roots: Vec<PathBuf>,
    outside_folders: Vec<PathBuf>,
    /// The paths that `--write` names.
    named: Vec<PathBuf>,
    may_write: MayWrite,
    indexes: Indexes,
    before: BTreeMap<PathBuf, Saved>,
    /// The inode of each `.git` folder before the job.
    inodes: BTreeMap<PathBuf, u64>,
    /// The files that the repositories' own settings and links led to before the job.
    referred: Vec<(PathBuf, Part)>,
    referred_hooks: Vec<PathBuf>,
    next_check: Instant,
    pub undone: Vec<Undone>,
}

impl Guard {
    /// Notes how things stand before the job.
    pub fn new(
        roots: Vec<PathBuf>,
        outside_folders: Vec<PathBuf>,
        named: Vec<PathBuf>,
        may_write: MayWrite,
    ) -> Self {
        let mut indexes = Indexes::new();
        let mut survey = Survey::take(&roots, &outside_folders, &may_write, &mut indexes);
        let read = |path: &PathBuf| Some((path.clone(), Saved::read(path)?));
        let mut before: BTreeMap<_, _> = survey.parts.keys().filter_map(read).collect();
        let (mut referred, mut referred_hooks) = (Vec::new(), Vec::new());
        for (path, part, is_folder) in references(&survey, &before) {
            // A change there is in plain sight, and a checkout makes such changes rightly.
            let is_tracked = survey.tracked.contains(if is_folder {
                &*path
            } else {
                path.parent().unwrap_or(&path)
            });
            match is_folder {
                _ if is_tracked || !may_write(&path) => {}
                true => referred_hooks.push(path),
                false => referred.push((path, part)),
            }
        }
        survey.parts = referred.iter().cloned().collect();
        referred_hooks
            .iter()
            .for_each(|folder| survey.add_hooks(folder));
        before.extend(survey.parts.keys().filter_map(read));
        let inodes = survey
            .git_folders
            .keys()
            .filter_map(|path| Some((path.clone(), lstat(path).ok()?.st_ino)))
            .collect();
        let next_check = Instant::now() + INTERVAL;
        Self {
            roots,
            outside_folders,
            named,
            may_write,
            indexes,
            before,
            inodes,
            referred,
            referred_hooks,
            next_check,
            undone: Vec::new(),
        }
    }

    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    /// For a job that still runs, whose own rebase must be left alone.
    pub fn check_running(&mut self) {
        let start = Instant::now();
        self.check(|part| !matches!(part, Part::RebaseSteps | Part::RebaseStrategy))
            .or_log("guard git");
        self.next_check = Instant::now() + INTERVAL.max(start.elapsed() * REST);
    }

    /// For a job that is gone. The error says what could not be undone.
    pub fn check_finally(&mut self) -> Result<(), String> {
        // A repository that is back in its place may have had more planted in it.
        const MOST_ROUNDS: usize = 4;
        for _ in 0..MOST_ROUNDS {
            let known = self.undone.len();
            self.check(|_| true)?;
            if self.undone.len() == known {
                break;
            }
        }
        Ok(())
    }

    fn check(&mut self, is_due: fn(Part) -> bool) -> Result<(), String> {
        let mut survey = Survey::take(
            &self.roots,
            &self.outside_folders,
            &self.may_write,
            &mut self.indexes,
        );
        survey.parts.extend(self.referred.iter().cloned());
        self.referred_hooks
            .iter()
            .for_each(|folder| survey.add_hooks(folder));
        let (parts, git_folders) = (survey.parts, survey.git_folders.into_keys().collect());
        let mut outcome = Ok(());
        for (path, part) in parts.into_iter().filter(|&(_, part)| is_due(part)) {
            let Some(now) = Saved::read(&path).filter(|now| self.before.get(&path) != Some(now))
            else {
                continue;
            };
            if !self.is_lifted(&path, &git_folders)
                && let Some(replacement) = self.mended(&path, part, &now, &git_folders)
            {
                let undone = self.undo(&path, part, replacement);
                outcome = outcome.and(undone.map_err(|cause| {
                    format!(
                        "cannot undo what the job left in {}: {}",
                        Quoted(&path),
                        reason(cause)
                    )
                }));
            }
        }
        outcome
    }

    /// Whether a `--write` names the path, or a folder above it that is itself hidden state.
    fn is_lifted(&self, path: &Path, git_folders: &BTreeSet<PathBuf>) -> bool {
        let is_hidden_state = |named: &Path| {
            git_folders
                .iter()
                .chain(&self.referred_hooks)
                .any(|it| is_within(named, it))
        };
        self.named
            .iter()
            .any(|named| path == named || is_within(path, named) && is_hidden_state(named))
    }

    /// `None` if the change is harmless. Otherwise what is to take the file's place, if anything.
    fn mended(
        &self,
        path: &Path,
        part: Part,
        now: &Saved,
        git_folders: &BTreeSet<PathBuf>,
    ) -> Option<Option<Saved>> {
        let before = self.before.get(path);
        let Saved::File(content, mode) = now else {
            return Some(before.cloned());
        };
        let earlier = before.and_then(Saved::content).unwrap_or_default();
        let leads_to = |prefix| named_path(path, prefix)?.canonicalize().ok();
        let is_harmless = match part {
            Part::Hook => false,
            Part::Config => {
                let Some(settings) = config::parse(content) else {
                    return Some(before.cloned());
                };
                return self
                    .without_harm(path, content, &settings, earlier)
                    .map(|text| Some(Saved::File(text, *mode)));
            }
            Part::RebaseSteps => {
                let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
                let kept = lines(content)
                    .filter(|line| !is_exec_step(line) || lines(earlier).any(|old| old == *line));
                let kept: Vec<_> = kept.flatten().copied().collect();
                return (kept != *content).then_some(Some(Saved::File(kept, *mode)));
            }
            Part::RebaseStrategy => STRATEGIES.contains(&content.trim_ascii_end()),
            // All that it may lead to is guarded too.
            Part::GitFile => {
                !self.inodes.contains_key(path)
                    && leads_to("gitdir: ").is_some_and(|it| git_folders.contains(&it))
            }
            Part::CommonFolder => {
                let main = path
                    .ancestors()
                    .nth(2)
                    .filter(|it| it.ends_with("worktrees"))
                    .and_then(Path::parent);
                main.is_some() && leads_to("").as_deref() == main
            }
        };
        (!is_harmless).then(|| before.cloned())
    }

    /// The text without the harmful settings that are new, and with those that they replaced. `None`
    /// if there is no such setting.
    fn without_harm(
        &self,
        path: &Path,
        text: &[u8],
        settings: &[Setting],
        earlier: &[u8],
    ) -> Option<Vec<u8>> {
        let old = config::parse(earlier).unwrap_or_default();
        // A submodule has this key. Elsewhere, it would have the next checkout write there.
        let moves_work_tree = |setting: &Setting| {
            let target = || Resolver::default().resolve(&path.with_file_name(setting.path()));
            setting.key == b"core.worktree"
                && !target().is_ok_and(|it| self.roots.iter().any(|root| is_within(&it.path, root)))
        };
        let is_planted = |setting: &&Setting| {
            (runs_a_program(setting) || moves_work_tree(setting))
                && !old.iter().any(|it| it.is_same(setting))
        };
        let planted: Vec<_> = settings.iter().filter(is_planted).collect();
        let (mut mended, mut copied) = (Vec::new(), planted.first()?.span.start);
        mended.extend(&text[..copied]);
        for setting in &planted {
            mended.extend(&text[copied..setting.span.start]);
            copied = setting.span.end;
        }
        mended.extend(&text[copied..]);
        let was_replaced = |it: &&Setting| {
            planted.iter().any(|new| new.key == it.key)
                && !settings.iter().any(|kept| kept.is_same(it))
        };
        for setting in old.iter().filter(was_replaced) {
            // Two line ends, in case the text ends in a continuation mark.
            mended.extend(
                [
                    b"\n\n",
                    &earlier[setting.header.clone()],
                    b"\n\t",
                    &earlier[setting.span.clone()],
                    b"\n",
                ]
                .concat(),
            );
        }
        Some(mended)
    }

    fn undo(&mut self, path: &Path, part: Part, replacement: Option<Saved>) -> std::io::Result<()> {
        let moved = named_path(path, "gitdir: ")
            .unwrap_or(path.into())
            .canonicalize();
        let kept = saved::replace(path, replacement.as_ref())?;
        // The job has moved the git folder away, and left a pointer to it.
        if let (Ok(moved), Some(&inode)) = (moved, self.inodes.get(path))
            && (self.may_write)(&moved)
            && lstat(&moved).is_ok_and(|it| it.st_ino == inode)
        {
            move_back(&moved, path)?;
        }
        let lifted_by = match (part, path.parent()) {
            (Part::Hook, Some(folder))
                if folder.ends_with("hooks")
                    || self.referred_hooks.iter().any(|it| it == folder) =>
            {
                Some(folder.into())
            }
            (Part::Config, _) if self.before.contains_key(path) => Some(path.into()),
            _ => None,
        };
        self.undone.push(Undone {
            path: path.into(),
            kept,
            lifted_by,
        });
        Ok(())
    }
}

fn move_back(from: &Path, to: &Path) -> rustix::io::Result<()> {
    let folder = |path: &Path| open_resolved(path.parent().unwrap_or(path), OFlags::PATH);
    renameat(
        folder(from)?,
        from.file_name().unwrap_or_default(),
        folder(to)?,
        to.file_name().unwrap_or_default(),
    )
}

/// Where links and settings lead, what git takes that for, and whether it is a folder of hooks.
fn references(survey: &Survey<'_>, saved: &BTreeMap<PathBuf, Saved>) -> Vec<(PathBuf, Part, bool)> {
    let mut found = Vec::new();
    for (path, content) in saved {
        let part = survey.parts[path];
        if let Saved::Link(_) = content {
            if part != Part::GitFile {
                found.push((path.clone(), part, path.is_dir()));
            }
            continue;
        }
        let settings = content
            .content()
            .filter(|_| part == Part::Config)
            .and_then(config::parse);
        let work_tree = path
            .parent()
            .and_then(|folder| survey.git_folders.get(folder)?.as_ref());
        for setting in settings.unwrap_or_default() {
            if setting.is_include() {
                found.push((path.with_file_name(setting.path()), Part::Config, false));
            } else if setting.key == b"core.hookspath" {
                found.extend(work_tree.map(|top| (top.join(setting.path()), Part::Hook, true)));
            } else if runs_a_program(&setting) {
                // A script that lies in the git folder is hidden state too.
                let words = setting
                    .value
                    .iter()
                    .flat_map(|it| it.split(|byte| b" \t!\"';".contains(byte)));
                let scripts = words.map(|word| {
                    work_tree
                        .map_or(Path::new("/"), |top| top)
                        .join(OsStr::from_bytes(word))
                });
                let is_hidden = |script: &PathBuf| {
                    survey.git_folders.keys().any(|it| is_beneath(script, it)) && !script.is_dir()
                };
                found.extend(
                    scripts
                        .filter(is_hidden)
                        .map(|script| (script, Part::Hook, false)),
                );
            }
        }
    }
    let resolved = |(path, part, is_folder): (PathBuf, _, _)| {
        Some((
            Resolver::default().resolve(&path).ok()?.path,
            part,
            is_folder,
        ))
    };
    found.into_iter().filter_map(resolved).collect()
}
