//! Applies ksadk's rules, which judge a command as it is written.

use std::os::unix::ffi::OsStrExt;

use super::{Checker, quote};
use crate::command::kill;
use crate::command::rm::Removal;
use crate::directory::{Directory, Place};
use crate::report::Origin;
use crate::rule;
use crate::text::{Text, excerpt};
use crate::workspace::Target;

impl Checker<'_> {
    pub(super) fn apply_literal_rules(
        &mut self,
        name: &[u8],
        words: &[Text],
        origin: &Origin,
        directory: &Directory,
    ) {
        if name != b"rm" && rule::blocked_command(name).is_none() {
            return;
        }
        let words = &Vec::from_iter(words.iter().map(Text::as_written));
        let (line, arguments) = (words[0].line(), &words[1..]);
        let mut broken = rule::blocked_command(name)
            .filter(|_| name != b"kill" || !kill::is_harmless(arguments));
        let removal = Some(name)
            .filter(|name| name == b"rm")
            .map(|_| Removal::of(arguments))
            .filter(|removal| removal.recursive);
        if removal.as_ref().is_some_and(|removal| removal.force) {
            broken = Some(&rule::FORCE_REMOVE);
        }
        if let Some(rule) = broken {
            self.report
                .add_finding(rule, quote(words), origin, Some(line));
        }
        for target in removal.iter().flat_map(|removal| &removal.targets) {
            self.removal("rm -r", target, origin, directory.as_written(), line);
        }
    }

    /// Checks one target of a recursive removal by `tool`.
    pub(super) fn removal(
        &mut self,
        tool: &str,
        target: &Text,
        origin: &Origin,
        from: &Place,
        line: u32,
    ) {
        if !self.workspace.has_roots() || !self.report.is_on(&rule::REMOVE_OUTSIDE) {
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
            Ok(Some(path)) => self.report.add_finding(
                &rule::REMOVE_OUTSIDE,
                format_args!("`{tool}` of {path}"),
                origin,
                Some(line),
            ),
            Err(cap) => self.report.list_unchecked(
                format_args!("the target of `{tool}` is {cap}"),
                origin,
                line,
            ),
        }
    }
}
