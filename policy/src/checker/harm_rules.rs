//! Applies the rules against lasting harm to trees, disks and git.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::{Checker, quote};
use crate::caps::Cap;
use crate::command::find::Selection;
use crate::command::tree::{self, Sweep};
use crate::command::{disk, git};
use crate::directory::{Directory, walk};
use crate::glob;
use crate::hole::{Emptiness, Kind};
use crate::reach::{Reach, Risk};
use crate::report::Origin;
use crate::rule;
use crate::text::{HOLE, Text, excerpt};
use crate::workspace::Target;

impl Checker<'_> {
    pub(super) fn apply_harm_rules(
        &mut self,
        name: &[u8],
        words: &[Text],
        origin: &Origin,
        directory: &Directory,
    ) {
        let (line, arguments) = (words[0].line(), &words[1..]);
        for (sweep, target) in tree::sweeps(name, arguments) {
            self.sweep(sweep, &target, origin, directory, line);
        }
        for file in disk::written_files(name, arguments) {
            self.write(
                || quote(words),
                &file,
                disk::is_disk_tool(name),
                origin,
                directory,
            );
        }
        let exists = |word: &Text| {
            self.workspace
                .enter(word, &directory.current)
                .is_some_and(|path| path.is_file())
        };
        if name == b"git"
            && let Some(rule) = git::broken_rule(arguments, exists)
        {
            self.report
                .add_finding(rule, quote(words), origin, Some(line));
        }
    }

    /// Checks a `file` that the code which `writer` describes writes to.
    pub(super) fn write(
        &mut self,
        writer: impl Fn() -> String,
        file: &Text,
        by_disk_tool: bool,
        origin: &Origin,
        directory: &Directory,
    ) {
        let path = directory.path_from_root(file);
        let is_unknown = match &path {
            // Such a device is as likely a terminal.
            Some(path) => !by_disk_tool && path.starts_with(b"/dev/\0"),
            None => by_disk_tool && !file.is_empty(),
        };
        if is_unknown && self.report.is_on(&rule::DEVICE_WRITE) {
            let reason = format_args!("the target of {} is only known at run time", writer());
            self.report.list_unchecked(reason, origin, file.line());
        }
        let Some(path) = path.filter(|_| !is_unknown) else {
            return;
        };
        let path = walk(Path::new("/"), Path::new(OsStr::from_bytes(&path)));
        let is_device = || {
            path.metadata()
                .is_ok_and(|file| file.file_type().is_block_device())
        };
        if disk::is_named_like_disk(&path) || self.workspace.spend_steps(1).is_ok() && is_device() {
            self.report
                .add_finding(&rule::DEVICE_WRITE, writer(), origin, Some(file.line()));
        }
    }

    /// Checks one `target` of a command that may sweep a tree.
    pub(super) fn sweep(
        &mut self,
        sweep: Sweep,
        target: &Text,
        origin: &Origin,
        directory: &Directory,
        line: u32,
    ) {
        let start = self.report.position();
        self.sweep_target(sweep, target, origin, directory, line);
        if directory.is_doubtful
            && (sweep.recursive || tree::is_found(target))
            && !target.starts_with(b"/")
            && self.report.position() == start
            && self.report.is_on(&rule::RISKY_TARGET)
        {
            let reason = format_args!(
                "the target of `{}` depends on a `cd` to a folder that does not exist yet",
                sweep.tool
            );
            self.report.list_unchecked(reason, origin, line);
        }
    }

    fn sweep_target(
        &mut self,
        sweep: Sweep,
        target: &Text,
        origin: &Origin,
        directory: &Directory,
        line: u32,
    ) {
        let listing = target
            .holes()
            .first()
            .and_then(|(at, hole)| match &hole.kind {
                Kind::Found(listing) if *at == 0 => Some(listing),
                _ => None,
            });
        let Some(listing) = listing else {
            return self.sweep_path(sweep, "", target, origin, directory, line);
        };
        for start in &listing.starts {
            if let Err(cap) = self.workspace.spend_steps(1) {
                return self.report.list_unchecked(
                    format_args!("the target of `{}` is {cap}", sweep.tool),
                    origin,
                    line,
                );
            }
            let (mut sweep, mut path) = (sweep, start.clone());
            if tree::is_found(target) {
                sweep.selection = match listing.selection {
                    // A folder that is merely named is not removed without recursion.
                    Selection::Repositories if !sweep.recursive => Selection::Named,
                    Selection::Everything if !sweep.recursive && listing.shallow => {
                        Selection::Filtered
                    }
                    selection => selection,
                };
                sweep.recursive = true;
            } else {
                path.extend(&[b'/', HOLE]);
                path.copy(target, 1..target.len());
            }
            self.sweep_path(
                sweep,
                "files in ",
                &path,
                origin,
                &Directory::default(),
                line,
            );
        }
    }

    /// A message puts `prefix` before the target.
    fn sweep_path(
        &mut self,
        sweep: Sweep,
        prefix: &str,
        target: &Text,
        origin: &Origin,
        directory: &Directory,
        line: u32,
    ) {
        let may_be_git_link = sweep.removes && target.ends_with(b".git");
        if target.is_empty() || !sweep.recursive && !may_be_git_link {
            return;
        }
        let what = format!("`{}` of {prefix}{}", sweep.tool, target.spelled());
        let target = &self.variables.with_home(target.clone());
        let reason = match self.judge(sweep, target, &what, origin, directory, line) {
            Ok(true) => return,
            Ok(false) => "only known at run time".into(),
            Err(cap) => cap.to_string(),
        };
        if sweep.recursive && self.report.is_on(&rule::RISKY_TARGET) {
            self.report.list_unchecked(
                format_args!("the target of `{}` is {reason}", sweep.tool),
                origin,
                line,
            );
        }
    }

    /// Reports what sweeping `target` would destroy, and says whether that could be told.
    fn judge(
        &mut self,
        sweep: Sweep,
        target: &Text,
        what: &str,
        origin: &Origin,
        directory: &Directory,
        line: u32,
    ) -> Result<bool, Cap> {
        let mut risk = None;
        let path = directory.path_from_root(target);
        if let Some(path) = &path {
            let reach = Reach::of(path, sweep, &mut self.workspace)?;
            let mut lost = reach.lost_root(&self.workspace).filter(|_| sweep.removes);
            if sweep.recursive {
                risk = reach.risk(&mut self.workspace)?;
            } else {
                lost = lost.filter(|_| reach.is_git_link(&self.workspace));
            }
            if let Some(risk) = risk {
                let what = format_args!("{what} aims at {}", risk.describe());
                self.report
                    .add_finding(&rule::RISKY_TARGET, what, origin, Some(line));
            }
            if let Some((root, is_whole)) = lost {
                let part = if is_whole {
                    "the workspace"
                } else {
                    "the repository in"
                };
                let what = format_args!(
                    "{what} removes {part} {}",
                    excerpt(root.as_os_str().as_bytes())
                );
                self.report
                    .add_finding(&rule::REPOSITORY, what, origin, Some(line));
            }
        }
        if risk.is_some() || !sweep.recursive {
            return Ok(true);
        }
        let aim = if self.is_in_some_home(target, directory) {
            "aims at a home directory".into()
        } else if let Some((variable, risk)) = self.risk_if_empty(sweep, target, directory)? {
            format!("aims at {} if {variable} is empty", risk.describe())
        } else {
            return Ok(path.is_some());
        };
        self.report.add_finding(
            &rule::RISKY_TARGET,
            format_args!("{what} {aim}"),
            origin,
            Some(line),
        );
        Ok(true)
    }

    /// Whether it starts from `~name`, or from a `~` whose place is not known.
    fn is_in_some_home(&self, target: &Text, directory: &Directory) -> bool {
        let is_absolute =
            target.starts_with(b"/") || target.starts_with(b"~") || target.starts_with(&[HOLE]);
        let start = directory
            .spelled
            .as_deref()
            .filter(|_| !is_absolute)
            .unwrap_or(target);
        let mut first =
            start.slice(0..start.iter().position(|&b| b == b'/').unwrap_or(start.len()));
        first.quoted_tilde = start.quoted_tilde;
        matches!(self.workspace.locate(&first, &None), Target::SomeHome)
    }

    /// The risk that `target` runs if its variables are empty, with the first of them.
    fn risk_if_empty(
        &mut self,
        sweep: Sweep,
        target: &Text,
        directory: &Directory,
    ) -> Result<Option<(String, Risk)>, Cap> {
        // If `cd $dir` goes astray, that only matters to a target that is all of the folder.
        let takes_all = target
            .split(|&b| b == b'/')
            .all(|name| matches!(name, [] | b".") || glob::takes_all(name));
        let spelled = match directory.spelled.as_deref() {
            Some(place)
                if takes_all
                    && !target.starts_with(b"/")
                    && sweep.selection != Selection::Named =>
            {
                // With no argument left, `cd` goes home.
                if let Some(hole) = place
                    .sole_hole()
                    .filter(|hole| hole.emptiness() > Emptiness::Never)
                {
                    return Ok(hole.splits.then(|| (hole.spelling.clone(), Risk::Home)));
                }
                &Text::join(&[place.clone(), target.clone()], b"/")
            }
            _ => target,
        };
        for least in [Emptiness::Unset, Emptiness::OnFailure] {
            let Some((variable, emptied)) = emptied(spelled, least) else {
                continue;
            };
            let Some(path) = directory.path_from_root(&emptied) else {
                continue;
            };
            match Reach::of(&path, sweep, &mut self.workspace)?.risk(&mut self.workspace)? {
                // A computed value is seldom empty, so only a grave risk counts.
                Some(Risk::Outside) if least == Emptiness::OnFailure => {}
                Some(risk) => return Ok(Some((variable, risk))),
                None => {}
            }
        }
        Ok(None)
    }
}

/// Removes from `word` each hole whose emptiness is `least` or more. Returns the spelling of the
/// first such hole and what remains, or `None` if there is no such hole or nothing remains.
fn emptied(word: &Text, least: Emptiness) -> Option<(String, Text)> {
    let mut holes = word
        .holes()
        .iter()
        .filter(|(_, hole)| hole.emptiness() >= least)
        .peekable();
    let variable = holes.peek()?.1.spelling.clone();
    let (mut rest, mut start) = (Text::empty(word.line()), 0);
    for &(offset, _) in holes {
        rest.copy(word, start..offset as usize);
        start = offset as usize + 1;
    }
    rest.copy(word, start..word.len());
    rest.quoted_tilde = true;
    (!rest.is_empty()).then_some((variable, rest))
}
