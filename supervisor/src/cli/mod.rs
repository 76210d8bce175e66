//! Splits the command line and its profile into flags and a command. What the values mean is up to
//! `read`.

mod expand;
mod flag;
pub mod flags;
pub mod help;
pub(crate) mod profile;
pub(crate) mod read;
mod words;

pub use flags::{Id, Mode};
pub(crate) use help::help;

use crate::error::{Error, Quoted, invalid};
use expand::Expander;
use flags::SUBCOMMANDS;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use words::{Use, read_flags};

/// One use of a flag, and where it stands.
pub(crate) struct Entry {
    pub id: Id,
    /// The flag as it was written, which may be another spelling of `id`.
    pub spelled: Id,
    /// Empty for a switch, and for a path whose variable is unset. `None` for a negation.
    pub value: Option<OsString>,
    /// `None` on the command line.
    pub profile_line: Option<profile::Line>,
    /// Its place among the uses of flags on the command line, or in its profile.
    pub position: usize,
}

pub(crate) struct Arguments {
    pub mode: Mode,
    /// The uses of each flag, by [`Id::index`], in order.
    entries: Vec<Vec<Entry>>,
    /// How many flags the command line has had so far.
    typed: usize,
    pub command: Vec<OsString>,
    /// The name or path of the profile.
    pub profile: Option<String>,
    /// The first mistake. Parsing goes on past it, since `--json` says how to report it.
    pub mistake: Option<Error>,
}

impl Arguments {
    pub fn parse(words: impl Iterator<Item = OsString>, environment: &[(&OsStr, &OsStr)]) -> Self {
        let (mut words, expander) = (words.peekable(), Expander::new(environment));
        let mut parsed = Self {
            mode: Mode::Run,
            entries: flags::all().map(|_| Vec::new()).collect(),
            typed: 0,
            command: Vec::new(),
            profile: None,
            mistake: None,
        };
        while let Some(word) = words.next() {
            match read_flags(&word, &mut words) {
                Some(Ok(uses)) => parsed.add(uses, &expander),
                Some(Err(mistake)) => _ = parsed.mistake.get_or_insert(mistake),
                None if word == "--" => break,
                None if parsed.read_subcommand(&word) => {}
                None => {
                    parsed.command.push(word);
                    if parsed.mistake.is_some() || parsed.has_text() {
                        parsed.read_after_mistake(words.by_ref().collect(), &expander);
                    }
                    break;
                }
            }
        }
        parsed.command.extend(words);
        if parsed.mistake.is_none() && (parsed.has(Id::Help) || parsed.has(Id::HelpAll)) {
            parsed.mode = Mode::Help;
        } else if parsed.mistake.is_none() && parsed.has(Id::Version) {
            parsed.mode = Mode::Version;
        }
        parsed.mistake = parsed.mistake.take().or_else(|| parsed.misplaced());
        if Id::Profile.flag().applies_to(parsed.mode) {
            let loaded = parsed.load_profile(&expander);
            parsed.mistake = parsed.mistake.take().or(loaded.err());
        }
        parsed
    }

    pub fn has(&self, id: Id) -> bool {
        self.last(id).is_some()
    }

    /// Whether the command is text for a shell.
    pub fn has_text(&self) -> bool {
        [Id::Shell, Id::TextFd, Id::Script]
            .into_iter()
            .any(|id| self.has(id))
    }

    pub fn last(&self, id: Id) -> Option<&OsStr> {
        self.uses(id).next_back()?.value.as_deref()
    }

    pub fn uses(&self, id: Id) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries[id.index()].iter()
    }

    fn add(&mut self, uses: impl IntoIterator<Item = Use>, expander: &Expander<'_>) {
        for Use {
            id,
            spelled,
            mut value,
        } in uses
        {
            if id.flag().takes_path() {
                value = value.map(|path| expander.with_home(path));
            }
            self.typed += 1;
            self.entries[id.index()].push(Entry {
                id,
                spelled,
                value,
                profile_line: None,
                position: self.typed,
            });
        }
    }

    fn load_profile(&mut self, expander: &Expander<'_>) -> Result<(), Error> {
        // Keeping only the last would silently drop the first one's containment.
        let typed = self
            .uses(Id::Profile)
            .map(|entry| profile::Source::parse(entry.value.as_deref()?));
        let mut typed: Vec<_> = typed.rev().map_while(|source| source).collect();
        typed.dedup();
        if let [second, first, ..] = &typed[..] {
            return Err(invalid!(
                "--profile names both {first} and {second}: give one, and start it from the other with a --profile line in its file"
            ));
        }
        let given = match self.uses(Id::Profile).next_back() {
            Some(entry) => entry.value.as_deref(),
            None => expander.variable("CURFEW_PROFILE"),
        };
        let Some(source) = given.and_then(profile::Source::parse) else {
            return Ok(());
        };
        let from_profile = profile::load(&source, expander)?;
        let typed: Vec<_> = self.entries.iter_mut().flat_map(std::mem::take).collect();
        for entry in from_profile.into_iter().chain(typed) {
            self.entries[entry.id.index()].push(entry);
        }
        for (flag, uses) in flags::all().zip(&mut self.entries) {
            uses.retain(|entry| entry.profile_line.is_none() || flag.applies_to(self.mode));
        }
        self.profile = Some(source.to_string());
        Ok(())
    }

    fn read_subcommand(&mut self, word: &OsStr) -> bool {
        let expected = self.mode == Mode::Run && self.mistake.is_none() && !self.has_text();
        let found = SUBCOMMANDS
            .iter()
            .find(|(name, ..)| expected && word == *name);
        found.map(|&(_, mode, _)| self.mode = mode).is_some()
    }

    /// After a stray word, the rest may be our flags or the command's. Only how to report is taken
    /// from it, and a place for the result only if a `--` shows that the flag is ours.
    fn read_after_mistake(&mut self, rest: Vec<OsString>, expander: &Expander<'_>) {
        let dashes = rest.iter().position(|word| word == "--");
        let mut words = rest
            .iter()
            .take(dashes.unwrap_or(rest.len()))
            .cloned()
            .peekable();
        let reports = |Use { id, .. }: &Use| {
            matches!(id, Id::Json | Id::Quiet)
                || dashes.is_some() && matches!(id, Id::Result | Id::Stdin)
        };
        while let Some(word) = words.next() {
            if (word == "-q" || word.as_bytes().starts_with(b"--"))
                && let Some(Ok(uses)) = read_flags(&word, &mut words)
            {
                self.add(uses.into_iter().filter(reports), expander);
            }
        }
        self.command
            .extend(rest.into_iter().skip(dashes.unwrap_or(0)));
    }

    fn misplaced(&self) -> Option<Error> {
        let subcommand = SUBCOMMANDS.iter().find(|(_, mode, _)| *mode == self.mode);
        let place = subcommand.map_or("a run", |(name, ..)| name);
        let mut flags = self
            .entries
            .iter()
            .flatten()
            .map(|entry| entry.spelled.flag());
        if let Some(flag) = flags.find(|flag| !flag.applies_to(self.mode)) {
            return Some(invalid!(
                "{} does not apply to {place}; see --help",
                flag.name()
            ));
        }
        let word = Quoted(self.command.first()?);
        matches!(self.mode, Mode::Settings | Mode::Doctor)
            .then(|| invalid!("{place} takes no command, but {word} follows it"))
    }
}

#[cfg(test)]
impl Arguments {
    pub fn of(line: &str) -> Self {
        Self::with_environment(line, &[])
    }

    pub fn with_environment(line: &str, environment: &[(&OsStr, &OsStr)]) -> Self {
        Self::parse(
            shell_words::split(line)
                .unwrap()
                .into_iter()
                .map(Into::into),
            environment,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_keeps_its_own_flags() {
        for line in ["--wall 1 ls --json", "--wall=1 -- ls --json"] {
            let arguments = Arguments::of(line);
            assert_eq!(arguments.command, ["ls", "--json"]);
            assert_eq!(
                arguments
                    .last(Id::Limit(crate::limit::Limit::Wall))
                    .unwrap(),
                "1"
            );
            assert!(!arguments.has(Id::Json));
        }
    }

    #[test]
    fn a_subcommand_comes_before_the_dashes() {
        assert_eq!(Arguments::of("--json doctor").mode, Mode::Doctor);
        assert_eq!(Arguments::of("-- doctor").mode, Mode::Run);
        assert_eq!(Arguments::of("check settings").command, ["settings"]);
    }

    #[test]
    fn json_is_found_after_a_mistake() {
        for (line, mistake) in [
            (
                "--timeout 5 --json -- ls",
                "unknown option '--timeout'; did you mean --wall?",
            ),
            (
                "-cpu 5 --json -- ls",
                "unknown option '-cpu'; did you mean --cpu?",
            ),
            ("-host x --json", "unknown option '-host'; see --help"),
            ("--wall --json -- ls", "--wall needs a value: TIME"),
            ("--scratch=no --json ls", "--scratch takes no value"),
            (
                "--batch --json ls",
                "--batch does not apply to a run; see --help",
            ),
        ] {
            let arguments = Arguments::of(line);
            assert!(
                arguments.has(Id::Json) && arguments.mode == Mode::Run,
                "{line}"
            );
            assert_eq!(arguments.mistake.unwrap().to_string(), mistake);
        }
    }

    #[test]
    fn the_commands_words_are_not_ours_after_a_mistake() {
        for line in [
            "--timeout 5 python3 --version",
            "--timeout 5 du -h",
            "--timeout 5 make check",
            "-c x check",
            "--timeout 5 tool --result data",
        ] {
            let arguments = Arguments::of(line);
            assert!(
                arguments.mode == Mode::Run
                    && !arguments.has(Id::Result)
                    && !arguments.command.is_empty(),
                "{line}"
            );
        }
        assert!(Arguments::of("--timeout 5 --result r -- ls").has(Id::Result));
    }

    #[test]
    fn switches_can_be_joined() {
        let arguments = Arguments::of("-qic 'a b'");
        assert!(arguments.has(Id::Quiet) && arguments.has(Id::Interactive));
        assert_eq!(arguments.last(Id::Shell).unwrap(), "a b");
    }
}
