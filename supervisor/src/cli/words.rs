//! Reads one flag, with its value, from a list of words.

use super::flags::{self, Flag, Id};
use crate::error::{Error, Quoted, invalid};
use crate::units::trim;
use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;

/// One use of a flag, with another flag's spelling resolved.
pub struct Use {
    pub id: Id,
    /// The flag as it was written.
    pub spelled: Id,
    /// Empty for a switch. `None` for a negation, which undoes the earlier uses.
    pub value: Option<OsString>,
}

impl Use {
    fn new(flag: &Flag, value: Option<OsString>) -> Self {
        let Some((id, template)) = flag.spells else {
            return Self {
                id: flag.id,
                spelled: flag.id,
                value,
            };
        };
        let filled = |value: OsString| {
            template
                .replace("{}", trim(&value.to_string_lossy()))
                .into()
        };
        Self {
            id,
            spelled: flag.id,
            value: value.map(filled),
        }
    }
}

/// Reads the flags in `word`, and takes a value from `rest` if one is needed. `None` if the word is
/// no flag.
pub fn read_flags(
    word: &OsStr,
    rest: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Option<Result<Vec<Use>, Error>> {
    match word.as_bytes() {
        [b'-', b'-', long @ ..] if !long.is_empty() => {
            Some(read_long(long, rest).map(|one| vec![one]))
        }
        [b'-', letters @ ..] if !letters.is_empty() && letters != b"-" => {
            Some(read_short(letters, rest))
        }
        _ => None,
    }
}

fn read_long(
    word: &[u8],
    rest: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Result<Use, Error> {
    let mut parts = word.splitn(2, |&byte| byte == b'=');
    let (name, attached) = (parts.next().unwrap_or_default(), parts.next());
    if let Some(flag) = flags::all().find(|flag| !name.is_empty() && flag.long.as_bytes() == name) {
        return read_value(flag, attached, rest);
    }
    let negated = flags::all().find(|flag| {
        flag.negation()
            .is_some_and(|negation| negation.as_bytes() == name)
    });
    match (negated, attached) {
        (None, _) => Err(unknown("--", name)),
        (Some(_), Some(_)) => Err(invalid!(
            "--{} takes no value",
            String::from_utf8_lossy(name)
        )),
        (Some(flag), None) => Ok(Use::new(flag, None)),
    }
}

fn read_short(
    letters: &[u8],
    rest: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Result<Vec<Use>, Error> {
    // Text glued to -c is refused: it is more likely a long flag with one dash, as in -cpu.
    let find = |(index, &letter): (usize, &u8)| {
        let flag = flags::all().find(|flag| flag.short == Some(letter.into()));
        flag.filter(|flag| flag.value.is_empty() || index + 1 == letters.len())
    };
    let flags: Option<Vec<_>> = letters.iter().enumerate().map(find).collect();
    let flags = flags.ok_or_else(|| unknown("-", letters))?.into_iter();
    flags.map(|flag| read_value(flag, None, rest)).collect()
}

fn read_value(
    flag: &Flag,
    attached: Option<&[u8]>,
    rest: &mut Peekable<impl Iterator<Item = OsString>>,
) -> Result<Use, Error> {
    let value = match (flag.value, attached) {
        ("", None) => OsString::new(),
        ("", Some(_)) => return Err(invalid!("{} takes no value", flag.name())),
        (_, Some(value)) => OsStr::from_bytes(value).into(),
        (wanted, None) => rest
            .next_if(|next| !next.as_bytes().starts_with(b"--"))
            .ok_or_else(|| invalid!("{} needs a value: {wanted}", flag.name()))?,
    };
    Ok(Use::new(flag, Some(value)))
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
        Some(flag) => invalid!(
            "unknown option {}; did you mean {}?",
            Quoted(typed),
            flag.name()
        ),
        None => invalid!("unknown option {}; see --help", Quoted(typed)),
    }
}
