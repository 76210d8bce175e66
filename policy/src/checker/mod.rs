//! Follows a command into all the code that it runs, and applies the rules there.

mod commands;
mod harm_rules;
mod interpreters;
mod literal_rules;
mod python;
mod scripts;
mod steps;
mod wrapped;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::caps::{self, Budget};
use crate::command::Language;
use crate::command::printer::Stream;
use crate::directory::{Directory, PATH_MAX, Place};
use crate::expand::Variables;
use crate::policy::Command;
use crate::report::{Origin, Report};
use crate::rule;
use crate::text::{HOLE, Text, excerpt};
use crate::workspace::Workspace;

/// Gives a command's stdin. Few commands run theirs, so it is worked out only when asked for.
type Stdin<'a> = &'a dyn Fn() -> Stream;

const NO_STDIN: Stdin<'static> = &|| Stream::Empty;

/// An interpreter that takes its code from the stdin of the code around it.
struct PendingInterpreter {
    language: Language,
    place: Place,
}

pub struct Checker<'a> {
    workspace: Workspace<'a>,
    report: Report<'a>,
    variables: Variables<'a>,
    bytes: Budget,
    files: Budget,
    /// About how many bytes the levels of code around the current one keep in memory.
    held: usize,
    /// The scripts that have been read, each with whether it was read as distant code.
    seen: BTreeMap<(PathBuf, Language, bool), scripts::Runs>,
    /// The files that the code itself writes.
    drafts: BTreeMap<Rc<Path>, scripts::Draft>,
    draft_bytes: Budget,
    /// The first interpreter that inherits the stdin of the innermost block or `-c` text. It waits
    /// here because a block's redirections are scanned after its body.
    pending: Option<PendingInterpreter>,
}

impl<'a> Checker<'a> {
    pub fn new(workspace: Workspace<'a>, mut report: Report<'a>) -> Self {
        if !workspace.contains(workspace.cwd) {
            let cwd = excerpt(workspace.cwd.as_os_str().as_bytes());
            report.add_finding(
                &rule::CWD_OUTSIDE,
                format_args!("the working directory {cwd}"),
                &Origin::default(),
                None,
            );
        }
        Self {
            variables: Variables::new(&workspace),
            workspace,
            report,
            bytes: Budget::new(caps::TOTAL_BYTES),
            files: Budget::new(caps::FILES),
            held: 0,
            seen: BTreeMap::new(),
            drafts: BTreeMap::new(),
            draft_bytes: Budget::new(caps::DRAFT_BYTES),
            pending: None,
        }
    }

    pub fn check(mut self, command: Command<'_>) -> Report<'a> {
        let origin = &Origin::default();
        let directory = &mut Directory::at(Some(self.workspace.cwd.into()));
        match command {
            Command::Shell(text) => {
                self.code(Language::Shell, &Text::source(text), origin, directory)
            }
            Command::Argv(argv) => {
                if let Err(cap) = caps::SHELL_WORDS.admit(argv.len()) {
                    let reason = format_args!("the command is {cap}, so the rest was not read");
                    self.report.list_unchecked(reason, origin, 1);
                }
                let read = argv.iter().take(caps::SHELL_WORDS.most);
                let words: Vec<_> = read.map(|word| Text::source(word.as_bytes())).collect();
                self.held = words.iter().map(Text::weight).sum();
                self.command(&words, NO_STDIN, origin, directory);
            }
        }
        self.report
    }

    /// Runs `check`, which may descend, while `bytes` more are in memory.
    fn holding(&mut self, bytes: usize, check: impl FnOnce(&mut Self)) {
        self.held += bytes;
        check(self);
        self.held -= bytes;
    }

    /// The origin for `size` bytes of code one level down, unless that passes a cap.
    /// All recursion passes through here.
    fn descend(&mut self, size: usize, origin: &Origin, line: u32) -> Option<Origin> {
        let admitted = caps::CODE_DEPTH
            .admit(origin.depth)
            .and(caps::HELD_BYTES.admit(self.held))
            .and(caps::SOURCE_BYTES.admit(size));
        if let Err(cap) = admitted.and_then(|()| self.bytes.spend(size)) {
            self.report
                .list_unchecked(format_args!("the code is {cap}"), origin, line);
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
            return self.report.list_unchecked(
                "the code is only known at run time",
                origin,
                text.line(),
            );
        }
        let Some(origin) = self.descend(text.len(), origin, text.line()) else {
            return;
        };
        let origin = origin.derived_if(text.is_derived() && text.as_written().is_unknown());
        self.holding(text.weight(), |this| match language {
            Language::Shell => this.shell(text, &origin, directory),
            Language::Python => this.python(text, &origin, directory),
        });
    }

    /// The directory of a child process that is started in `from`, or told to move `to`.
    fn child_directory(&mut self, to: Option<&Text>, from: &Directory) -> Directory {
        let mut directory = from.child();
        if let Some(to) = to {
            self.change_directory(to, &mut directory);
        }
        directory.child()
    }

    fn change_directory(&mut self, to: &Text, directory: &mut Directory) {
        let to = self.variables.with_home(to.clone());
        let place = self.workspace.enter(&to, &directory.current);
        let is_spelled = place.is_none() && to.len() < PATH_MAX;
        let starts_afresh = to.starts_with(&[HOLE]) || to.starts_with(b"~");
        let is_derived = to.is_derived() || directory.is_derived && !to.starts_with(b"/");
        let spelled = is_spelled.then(|| directory.absolute(&to).or(starts_afresh.then_some(to)));
        directory.change(place, is_derived);
        directory.spelled = spelled.flatten().map(Rc::new);
    }
}

/// The `words` as values that the code which gets them does not spell out.
fn derived(words: &[Text]) -> Vec<Text> {
    words.iter().cloned().map(Text::into_derived).collect()
}

/// The start of a command, as it could be typed.
fn quote(words: &[Text]) -> String {
    const SHOWN: usize = 16;
    let shown = words
        .iter()
        .take(SHOWN)
        .filter_map(|word| match word.spelled() {
            // What `xargs` adds has no spelling.
            shown if shown.is_empty() && !word.is_empty() => None,
            shown if shown.contains(' ') || shown.is_empty() => {
                Some(shell_words::quote(&shown).into_owned())
            }
            shown => Some(shown),
        });
    let more = if words.len() > SHOWN { " …" } else { "" };
    format!(
        "`{}`",
        excerpt((shown.collect::<Vec<_>>().join(" ") + more).as_bytes())
    )
}
