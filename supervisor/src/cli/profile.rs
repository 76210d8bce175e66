//! Profiles: text files of flags, written as on a command line.

use super::expand::{self, Expander};
use super::words::{Use, read_flags};
use super::{Arguments, Entry, Id};
use crate::error::{Context, Error, Quoted, invalid};
use crate::output::print;
use crate::units::trim;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::OsStr;
use std::fmt;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const BUILT_IN: &[(&str, &str)] = &[
    ("agent", include_str!("../../../profiles/agent")),
    (
        "agent-unconfined",
        include_str!("../../../profiles/agent-unconfined"),
    ),
    ("ci", include_str!("../../../profiles/ci")),
    ("service", include_str!("../../../profiles/service")),
    ("untrusted", include_str!("../../../profiles/untrusted")),
];

const MAX_BYTES: u64 = 64 << 10;
/// How many profiles may start from one another in a chain.
pub const MAX_DEPTH: u8 = 16;

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    BuiltIn(String),
    File(PathBuf),
}

/// Where in a profile a flag stands.
#[derive(Clone)]
pub struct Line {
    source: Rc<Source>,
    number: usize,
    /// How many profiles start from this one.
    pub depth: u8,
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(name) => name.fmt(out),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "profile {}, line {}",
            Quoted(self.source.to_string()),
            self.number
        )
    }
}

impl Source {
    /// `None` for an empty value, or for `none`.
    pub fn parse(value: &OsStr) -> Option<Self> {
        if value.as_bytes().contains(&b'/') {
            return Some(Self::File(
                OsStr::from_bytes(value.as_bytes().trim_ascii()).into(),
            ));
        }
        let name = trim(&value.to_string_lossy()).to_lowercase();
        (!name.is_empty() && name != "none").then_some(Self::BuiltIn(name))
    }

    fn read(&self) -> Result<Cow<'static, [u8]>, Error> {
        match self {
            Self::BuiltIn(name) => built_in(name).map(|text| text.as_bytes().into()),
            Self::File(path) => read_file(path).map(Into::into),
        }
    }

    /// The same for every spelling of one file's path.
    fn identity(&self) -> Self {
        match self {
            Self::BuiltIn(_) => self.clone(),
            Self::File(path) => Self::File(path.canonicalize().unwrap_or_else(|_| path.clone())),
        }
    }
}

fn built_in_names() -> String {
    let names: Vec<_> = BUILT_IN.iter().map(|&(name, _)| name).collect();
    names.join(", ")
}

fn built_in(name: &str) -> Result<&'static str, Error> {
    let found = BUILT_IN.iter().find(|(known, _)| *known == name);
    found.map(|&(_, text)| text).ok_or_else(|| {
        invalid!(
            "the profile {} is not one of {}; a file needs a / in its path, as in ./NAME",
            Quoted(name),
            built_in_names()
        )
    })
}

fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        // Without O_NONBLOCK, opening a FIFO would wait for its writer.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = std::fs::File::options()
            .read(true)
            .custom_flags(flags)
            .open(path)?;
        if !file.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let mut text = Vec::new();
        if file.take(MAX_BYTES + 1).read_to_end(&mut text)? as u64 > MAX_BYTES {
            return Err(std::io::Error::other(format!(
                "it is larger than {} KiB",
                MAX_BYTES >> 10
            )));
        }
        Ok(text)
    };
    read().cannot(format_args!("read the profile {}", Quoted(path)))
}

/// `supervisor profile NAME`.
pub fn print_built_in(arguments: &Arguments) -> Result<u8, Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    let [name] = &arguments.command[..] else {
        return Err(invalid!("profile takes one name: {}", built_in_names()));
    };
    print(built_in(&trim(&name.to_string_lossy()).to_lowercase())?.as_bytes()).map(|()| 0)
}

/// The flags of a profile, after those of the profile that it starts from.
pub fn load(source: &Source, expander: &Expander<'_>) -> Result<Vec<Entry>, Error> {
    let mut entries = parse(source, &source.read()?, 0, expander)?;
    let mut chain = vec![source.clone()];
    while let Some((base, line)) = take_base(&mut entries)? {
        if chain.iter().any(|seen| seen.identity() == base.identity()) {
            return Err(invalid!(
                "{line}: the profile {} starts from itself",
                Quoted(base.to_string())
            ));
        }
        let depth = line.depth + 1;
        if depth == MAX_DEPTH {
            return Err(invalid!(
                "{line}: more than {MAX_DEPTH} profiles start from one another"
            ));
        }
        let text = base.read().map_err(|why| invalid!("{line}: {why}"))?;
        entries.splice(..0, parse(&base, &text, depth, expander)?);
        chain.push(base);
    }
    Ok(entries)
}

/// Removes the `--profile` from a profile's flags. A relative path is from that profile's folder.
fn take_base(entries: &mut Vec<Entry>) -> Result<Option<(Source, Line)>, Error> {
    let mut bases = entries
        .extract_if(.., |entry| entry.id == Id::Profile)
        .filter_map(|entry| Some((Source::parse(&entry.value?)?, entry.profile_line?)));
    match (bases.next(), bases.next()) {
        (_, Some((_, line))) => Err(invalid!("{line}: a profile can start from only one other")),
        (Some((Source::File(path), line)), None) => {
            let path = match &*line.source {
                Source::File(including) => including.with_file_name("").join(path),
                Source::BuiltIn(_) => path,
            };
            Ok(Some((Source::File(path), line)))
        }
        (base, None) => Ok(base),
    }
}

fn parse(
    source: &Source,
    text: &[u8],
    depth: u8,
    expander: &Expander<'_>,
) -> Result<Vec<Entry>, Error> {
    let source = Rc::new(source.clone());
    let line = |number| Line {
        source: source.clone(),
        number,
        depth,
    };
    let mut words = Vec::new();
    for (number, text) in
        (1..).zip(lines(text).map_err(|number| invalid!("{}: it is not UTF-8 text", line(number)))?)
    {
        let split = expander
            .split(text)
            .map_err(|why| invalid!("{}: {why}", line(number)))?;
        words.extend(split.into_iter().map(|word| (number, word)));
    }
    // The line of the word that was taken last.
    let number = Cell::new(0);
    let note_line = |(on_line, word)| {
        number.set(on_line);
        word
    };
    let mut words = words.into_iter().map(note_line).peekable();
    let mut entries = Vec::with_capacity(words.len() / 2 + 1);
    while let Some(word) = words.next() {
        let line = line(number.get());
        let uses = read_flags(&word, &mut words).unwrap_or_else(|| {
            Err(invalid!(
                "{} is no flag, and a profile holds only flags",
                Quoted(expand::text(word.clone()))
            ))
        });
        for Use { id, spelled, value } in uses.map_err(|why| invalid!("{line}: {why}"))? {
            let flag = spelled.flag();
            let mut add = |value| {
                entries.push(Entry {
                    id,
                    spelled,
                    value,
                    profile_line: Some(line.clone()),
                    position: entries.len() + 1,
                })
            };
            match value {
                _ if flag.is_action => {
                    return Err(invalid!(
                        "{line}: {} belongs on the command line",
                        flag.name()
                    ));
                }
                // Unlike one such as $NETRC, it names no place that may just not exist on this host.
                Some(word)
                    if matches!(id, Id::Hide | Id::ReadOnly) && expand::has_unset_inside(&word) =>
                {
                    return Err(invalid!(
                        "{line}: a variable inside the path of {} is not set, so it would protect nothing",
                        flag.name()
                    ));
                }
                Some(word) if flag.takes_path() => match expander.paths(word, flag.is_list) {
                    Some(paths) => paths.into_iter().for_each(|path| add(Some(path))),
                    // The entry stays, since the flag may imply a rule that holds without the path.
                    None if flag.is_list => add(Some("".into())),
                    None if id == Id::Home => {}
                    None => {
                        return Err(invalid!(
                            "{line}: a variable in the path of {} is not set",
                            flag.name()
                        ));
                    }
                },
                other => add(other.map(expand::text)),
            }
        }
    }
    Ok(entries)
}

/// The error is the number of the first line that is not text.
fn lines(bytes: &[u8]) -> Result<impl Iterator<Item = &str>, usize> {
    let line_at = |offset: usize| {
        1 + bytes[..offset]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count()
    };
    let text = str::from_utf8(bytes).map_err(|error| line_at(error.valid_up_to()))?;
    if let Some(offset) = text.find('\0') {
        return Err(line_at(offset));
    }
    let lines = text.lines().flat_map(|line| line.split('\r')).map(trim);
    // A flag's value may stand on the next line anyway, so a continuation mark adds nothing.
    Ok(lines.map(|line| line.strip_suffix(" \\").unwrap_or(line)))
}
