//! Splits the command line into flags and a command. What the values mean is up to `settings`.

pub mod flags;
pub mod help;

pub use flags::{Id, Mode};
pub(crate) use help::help;

use crate::error::{Error, Quoted, error};
use flags::{Flag, SUBCOMMANDS};
use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

pub(crate) struct Arguments {
    pub mode: Mode,
    given: Vec<(Id, OsString)>,
    pub command: Vec<OsString>,
    /// The first mistake. Parsing goes on past it, since `--json` says how to report it.
    pub mistake: Option<Error>,
}

impl Arguments {
    pub fn parse(words: impl Iterator<Item = OsString>) -> Self {
        let mut words = words.peekable();
        let mut parsed = Self {
            mode: Mode::Run,
            given: Vec::new(),
            command: Vec::new(),
            mistake: None,
        };
        while let Some(word) = words.next() {
            let result = match word.as_bytes() {
                b"--" => break,
                [b'-', b'-', long @ ..] => parsed.read_long(long, &mut words),
                [b'-', letters @ ..] if !letters.is_empty() => {
                    parsed.read_short(letters, &mut words)
                }
                _ if parsed.read_subcommand(&word) => Ok(()),
                _ => {
                    parsed.command.push(word);
                    if parsed.mistake.is_some() || parsed.has(Id::Shell) {
                        parsed.read_after_mistake(words.by_ref().collect());
                    }
                    break;
                }
            };
            parsed.mistake = parsed.mistake.or(result.err());
        }
        parsed.command.extend(words);
        if parsed.mistake.is_none() && parsed.has(Id::Help) {
            parsed.mode = Mode::Help;
        } else if parsed.mistake.is_none() && parsed.has(Id::Version) {
            parsed.mode = Mode::Version;
        }
        parsed.mistake = parsed.mistake.take().or_else(|| parsed.misplaced());
        parsed
    }

    pub fn has(&self, id: Id) -> bool {
        self.last(id).is_some()
    }

    pub fn last(&self, id: Id) -> Option<&OsStr> {
        self.every(id).last()
    }

    pub fn every(&self, id: Id) -> impl Iterator<Item = &OsStr> {
        let matching = self.given.iter().filter(move |(given, _)| *given == id);
        matching.map(|(_, value)| value.as_os_str())
    }

    fn read_subcommand(&mut self, word: &OsStr) -> bool {
        let expected = self.mode == Mode::Run && self.mistake.is_none() && !self.has(Id::Shell);
        let found = SUBCOMMANDS
            .iter()
            .find(|(name, ..)| expected && word == *name);
        found.map(|&(_, mode, _)| self.mode = mode).is_some()
    }

    /// After a stray word, the rest may be our flags or the command's. Only how to report is taken
    /// from it, and a place for the result only if a `--` shows that the flag is ours.
    fn read_after_mistake(&mut self, rest: Vec<OsString>) {
        let dashes = rest.iter().position(|word| word == "--");
        let mut words = rest
            .iter()
            .take(dashes.unwrap_or(rest.len()))
            .cloned()
            .peekable();
        let certain = self.given.len();
        while let Some(word) = words.next() {
            let _ = match word.as_bytes() {
                [b'-', b'-', long @ ..] => self.read_long(long, &mut words),
                b"-q" => self.read_short(b"q", &mut words),
                _ => Ok(()),
            };
        }
        let reports = |(id, _): &(Id, OsString)| {
            matches!(id, Id::Json | Id::Quiet)
                || dashes.is_some() && matches!(id, Id::Result | Id::ResultFd | Id::Stdin)
        };
        let guessed = self.given.split_off(certain);
        self.given.extend(guessed.into_iter().filter(reports));
        self.command
            .extend(rest.into_iter().skip(dashes.unwrap_or(0)));
    }

    fn read_long(
        &mut self,
        word: &[u8],
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> Result<(), Error> {
        let mut parts = word.splitn(2, |&byte| byte == b'=');
        let name = parts.next().unwrap_or_default();
        let flag = flags::all().find(|flag| !name.is_empty() && flag.long.as_bytes() == name);
        self.read_value(flag.ok_or_else(|| unknown("--", name))?, parts.next(), rest)
    }

    fn read_short(
        &mut self,
        letters: &[u8],
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> Result<(), Error> {
        // Text glued to -c is refused: it is more likely a long flag with one dash, as in -cpu.
        let find = |(index, &letter): (usize, &u8)| {
            let flag = flags::all().find(|flag| flag.short == Some(letter.into()));
            flag.filter(|flag| flag.value.is_empty() || index + 1 == letters.len())
        };
        let flags: Option<Vec<_>> = letters.iter().enumerate().map(find).collect();
        let mut flags = flags.ok_or_else(|| unknown("-", letters))?.into_iter();
        flags.try_for_each(|flag| self.read_value(flag, None, rest))
    }

    fn read_value(
        &mut self,
        flag: &Flag,
        attached: Option<&[u8]>,
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> Result<(), Error> {
        let value = match (flag.value, attached) {
            ("", None) => OsString::new(),
            ("", Some(_)) => return Err(error!("{} takes no value", flag.name())),
            (_, Some(value)) => OsStr::from_bytes(value).into(),
            (wanted, None) => rest
                .next_if(|next| !next.as_bytes().starts_with(b"--"))
                .ok_or_else(|| error!("{} needs a value: {wanted}", flag.name()))?,
        };
        self.given.push((flag.id, value));
        Ok(())
    }

    fn misplaced(&self) -> Option<Error> {
        let subcommand = SUBCOMMANDS.iter().find(|(_, mode, _)| *mode == self.mode);
        let place = subcommand.map_or("a run", |(name, ..)| name);
        let mut flags = self.given.iter().map(|(id, _)| id.flag());
        if let Some(flag) = flags.find(|flag| !flag.applies_to(self.mode)) {
            return Some(error!(
                "{} does not apply to {place}; see --help",
                flag.name()
            ));
        }
        let word = Quoted(self.command.first()?);
        matches!(self.mode, Mode::Settings | Mode::Doctor)
            .then(|| error!("{place} takes no command, but {word} follows it"))
    }
}

fn unknown(dashes: &str, name: &[u8]) -> Error {
    let name = String::from_utf8_lossy(name);
    let typed = format!("{dashes}{name}");
    let name = name.to_lowercase().replace('_', "-");
    let meant = match name.as_str() {
        "timeout" | "time" | "t" => "wall",
        other => other,
    };
    let close = |flag: &&Flag| {
        meant.len() > 2
            && !flag.long.is_empty()
            && (flag.long.starts_with(meant) || meant.starts_with(flag.long))
    };
    match flags::all().find(close) {
        Some(flag) => error!(
            "unknown option {}; did you mean {}?",
            Quoted(typed),
            flag.name()
        ),
        None => error!("unknown option {}; see --help", Quoted(typed)),
    }
}

#[cfg(test)]
impl Arguments {
    pub fn of(line: &str) -> Self {
        Self::parse(
            shell_words::split(line)
                .unwrap()
                .into_iter()
                .map(Into::into),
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
            assert_eq!(arguments.mistake.unwrap().0, mistake);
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
