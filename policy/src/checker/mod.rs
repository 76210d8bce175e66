//! Follows a command into all the code that it runs, and applies the rules there.

mod commands;
mod scripts;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::caps::{self, Budget};
use crate::command::Language;
use crate::command::printer::Stream;
use crate::directory::{Directory, Place};
use crate::python::{self, Effect, Launch};
use crate::report::{Origin, Report};
use crate::rule;
use crate::text::{Text, excerpt};
use crate::verdict::Verdict;
use crate::workspace::{Target, Workspace};

/// Gives a command's stdin. Few commands run theirs, so it is worked out only when asked for.
type Stdin<'a> = &'a dyn Fn() -> Stream;

const NO_STDIN: Stdin<'static> = &|| Stream::Empty;

/// An interpreter that takes its code from the stdin of the code around it.
struct Reader {
    language: Language,
    place: Place,
}

pub struct Checker<'a> {
    workspace: Workspace<'a>,
    report: Report<'a>,
    bytes: Budget,
    files: Budget,
    /// The scripts that have been read, each with whether it was read as distant code.
    seen: BTreeSet<(PathBuf, Language, bool)>,
    /// The files that the code itself writes.
    drafts: BTreeMap<Rc<Path>, scripts::Draft>,
    /// The first one in the innermost block or `-c` text, whose stdin is known only at its end.
    reader: Option<Reader>,
}

impl<'a> Checker<'a> {
    pub fn new(workspace: Workspace<'a>, mut report: Report<'a>) -> Self {
        if !workspace.contains(workspace.cwd) {
            let cwd = excerpt(workspace.cwd.as_os_str().as_bytes());
            report.find(
                &rule::CWD_OUTSIDE,
                format_args!("the working directory {cwd}"),
                &Origin::default(),
                None,
            );
        }
        let (bytes, files) = (Budget::new(caps::TOTAL_BYTES), Budget::new(caps::FILES));
        Self {
            workspace,
            report,
            bytes,
            files,
            seen: BTreeSet::new(),
            drafts: BTreeMap::new(),
            reader: None,
        }
    }

    pub fn check_shell(mut self, text: &Text) -> Verdict {
        let mut directory = Directory::at(Some(self.workspace.cwd.into()));
        self.code(Language::Shell, text, &Origin::default(), &mut directory);
        self.report.finish()
    }

    pub fn check_argv(mut self, words: &[Text]) -> Verdict {
        let mut directory = Directory::at(Some(self.workspace.cwd.into()));
        self.command(words, NO_STDIN, &Origin::default(), &mut directory);
        self.report.finish()
    }

    /// The origin for `size` bytes of code one level down, unless that passes a cap.
    /// All recursion passes through here.
    fn descend(&mut self, size: usize, origin: &Origin, line: u32) -> Option<Origin> {
        let admitted = caps::CODE_DEPTH
            .admit(origin.depth)
            .and(caps::SOURCE_BYTES.admit(size));
        if let Err(cap) = admitted.and_then(|()| self.bytes.spend(size)) {
            self.report
                .skip(format_args!("the code is {cap}"), origin, line);
            return None;
        }
        Some(Origin {
            depth: origin.depth + 1,
            ..origin.clone()
        })
    }

    fn code(
        &mut self,
        language: Language,
        text: &Text,
        origin: &Origin,
        directory: &mut Directory,
    ) {
        if text.is_unknown() {
            return self
                .report
                .skip("the code is only known at run time", origin, text.line());
        }
        let Some(origin) = self.descend(text.len(), origin, text.line()) else {
            return;
        };
        match language {
            Language::Shell => self.shell(text, &origin, directory),
            Language::Python => self.python(text, &origin, directory),
        }
    }

    fn python(&mut self, text: &Text, origin: &Origin, directory: &mut Directory) {
        let mut outer = Vec::new();
        for (line, effect) in python::effects(text) {
            match effect {
                Effect::Breaks(rule, what) => self.report.find(rule, what, origin, Some(line)),
                Effect::RemovesTree(target) => {
                    self.removal("shutil.rmtree", &target, origin, &directory.current, line)
                }
                Effect::Launches(launch) => self.launch(*launch, origin, &directory.current),
                Effect::Evaluates(code) => self.code(Language::Python, &code, origin, directory),
                Effect::ChangesDirectory(to) => {
                    directory.change(self.workspace.enter(&to, &directory.current))
                }
                Effect::EntersFunction => outer.push(directory.clone()),
                Effect::LeavesFunction => *directory = outer.pop().unwrap_or_default(),
                Effect::Unreadable(reason) => self.report.skip(reason, origin, line),
            }
        }
    }

    fn launch(&mut self, launch: Launch, origin: &Origin, from: &Place) {
        let mut directory = self.child_directory(launch.cwd.as_ref(), from);
        let stdin = || launch.input.clone().map_or(Stream::Inherited, Stream::Text);
        self.command(&launch.words, &stdin, origin, &mut directory);
    }

    /// The directory of a child process that is started in `from`, or told to move `to`.
    fn child_directory(&self, to: Option<&Text>, from: &Place) -> Directory {
        Directory::at(to.map_or_else(|| from.clone(), |to| self.workspace.enter(to, from)))
    }

    /// Checks one target of a recursive removal by `tool`.
    fn removal(&mut self, tool: &str, target: &Text, origin: &Origin, from: &Place, line: u32) {
        if !self.workspace.has_roots() {
            return;
        }
        let outside = match self.workspace.locate(target, from) {
            Target::Unknown => return,
            Target::SomeHome => Ok(Some(excerpt(target))),
            Target::Path(base, path) => self.workspace.resolve(&base.join(path)).and_then(|path| {
                Ok((!self.workspace.owns(&path)?).then(|| excerpt(path.as_os_str().as_bytes())))
            }),
        };
        match outside {
            Ok(None) => {}
            Ok(Some(path)) => self.report.find(
                &rule::REMOVE_OUTSIDE,
                format_args!("`{tool}` of {path}"),
                origin,
                Some(line),
            ),
            Err(cap) => self.report.skip(
                format_args!("the target of `{tool}` is {cap}"),
                origin,
                line,
            ),
        }
    }
}
