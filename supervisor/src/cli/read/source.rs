//! Where a setting comes from: a flag, a `CURFEW_` variable, a ksadk variable, the profile or the
//! default, in that order.

use crate::cli::{Arguments, Id, profile};
use crate::error::{Error, Quoted, invalid, reason};
use crate::settings::Rank;
use crate::units::trim;
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const KSADK_PREFIX: &str = "KSADK_LOCAL_PROCESS_";

/// Whether a variable is one of our settings.
pub fn is_ours(name: &OsStr) -> bool {
    ["CURFEW_", KSADK_PREFIX]
        .iter()
        .any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
}

pub struct Sources<'a> {
    pub arguments: &'a Arguments,
    /// Only our own, which most callers have none of.
    variables: Vec<(&'a OsStr, &'a OsStr)>,
}

/// A value, with where it was given.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    origin: Origin<'a>,
    /// Its place among the uses of flags from its source.
    position: usize,
    pub value: &'a OsStr,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Flag(Id),
    Variable(&'a OsStr),
    Ksadk(&'a OsStr),
    Profile(Id, &'a profile::Line),
}

impl<'a> Sources<'a> {
    pub fn new(arguments: &'a Arguments, environment: &[(&'a OsStr, &'a OsStr)]) -> Self {
        let variables = environment
            .iter()
            .copied()
            .filter(|(name, _)| is_ours(name))
            .collect();
        Self {
            arguments,
            variables,
        }
    }

    /// Whether a flag is on, by the command line or the profile.
    pub fn has(&self, id: Id) -> bool {
        self.arguments.has(id)
    }

    /// Whether a flag is on by the command line itself.
    pub fn is_typed(&self, id: Id) -> bool {
        let last = self.arguments.uses(id).next_back();
        last.is_some_and(|entry| entry.value.is_some() && entry.profile_line.is_none())
    }

    /// Every value of a flag that no negation has undone, from the weakest source to the strongest.
    pub fn list(&self, id: Id) -> Vec<Given<'a>> {
        let (mut values, mut variables) = (Vec::new(), self.variables_of(id));
        for entry in self.arguments.uses(id) {
            let origin = match &entry.profile_line {
                Some(line) => Origin::Profile(entry.spelled, line),
                None => {
                    values.append(&mut variables);
                    Origin::Flag(entry.spelled)
                }
            };
            match &entry.value {
                Some(value) => values.push(Given {
                    origin,
                    position: entry.position,
                    value,
                }),
                None => values.clear(),
            }
        }
        values.append(&mut variables);
        values
    }

    /// The strongest value. One that it overrides must be valid too, unless that is a variable's.
    pub fn given<T>(
        &self,
        id: Id,
        parse: impl Fn(Given<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let mut values = self.list(id);
        let strongest = values.pop();
        for overridden in values {
            if matches!(overridden.origin, Origin::Flag(_) | Origin::Profile(..)) {
                parse(overridden)?;
            }
        }
        strongest.map(parse).transpose()
    }

    /// As [`Self::given`], or else the flag's default.
    pub fn value<T>(
        &self,
        id: Id,
        parse: impl Fn(Given<'a>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.given(id, &parse)?
            .map_or_else(|| parse(Given::default(id)), Ok)
    }

    pub fn ksadk(&self, suffix: &str) -> Option<Given<'a>> {
        self.variables.first()?;
        self.find(&format!("{KSADK_PREFIX}{suffix}"), Origin::Ksadk)
    }

    /// The flag's ksadk variable, and then its `CURFEW_` one unless that is empty.
    fn variables_of(&self, id: Id) -> Vec<Given<'a>> {
        if self.variables.is_empty() || !id.flag().has_variable() {
            return Vec::new();
        }
        let suffix = match id {
            Id::Limit(limit) => limit.spec().ksadk,
            Id::AllowEnv => Some("ENV_ALLOWLIST"),
            _ => None,
        };
        let own = self.find(&id.flag().variable(), Origin::Variable);
        let ksadk = suffix.and_then(|suffix| self.ksadk(suffix));
        ksadk
            .into_iter()
            .chain(own.filter(|given| !given.text().is_empty()))
            .collect()
    }

    fn find(&self, wanted: &str, origin: fn(&'a OsStr) -> Origin<'a>) -> Option<Given<'a>> {
        let &(name, value) = self.variables.iter().find(|(name, _)| *name == wanted)?;
        Some(Given {
            origin: origin(name),
            position: 0,
            value,
        })
    }
}

impl Given<'_> {
    pub fn default(id: Id) -> Self {
        Self {
            origin: Origin::Flag(id),
            position: 0,
            value: id.flag().default.as_ref(),
        }
    }

    /// Higher for a source that overrides another.
    pub fn strength(&self) -> u8 {
        match self.origin {
            Origin::Profile(..) => 0,
            Origin::Ksadk(_) => 1,
            Origin::Variable(_) => 2,
            Origin::Flag(_) => 3,
        }
    }

    pub fn rank(&self) -> Rank {
        let layer = match self.origin {
            Origin::Profile(_, line) => profile::MAX_DEPTH - line.depth,
            _ => profile::MAX_DEPTH + 1,
        };
        Rank {
            layer,
            position: self.position,
        }
    }

    pub fn is_from_ksadk(&self) -> bool {
        matches!(self.origin, Origin::Ksadk(_))
    }

    pub fn is_spelled(&self, spelling: Id) -> bool {
        matches!(self.origin, Origin::Flag(id) | Origin::Profile(id, _) if id == spelling)
    }

    pub fn is_from_profile(&self) -> bool {
        matches!(self.origin, Origin::Profile(..))
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self.value.to_string_lossy() {
            Cow::Borrowed(text) => trim(text).into(),
            Cow::Owned(text) => trim(&text).to_owned().into(),
        }
    }

    pub fn is(&self, word: &str) -> bool {
        self.text().eq_ignore_ascii_case(word)
    }

    /// The items of a list with commas between them.
    pub fn items(&self) -> Vec<String> {
        let text = self.text();
        let items = text.split(',').map(trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn choose<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Error> {
        let chosen = choices.iter().find(|(name, _)| self.is(name));
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.refuse(format_args!("is not one of {}", names.join(", ")))
        })
    }

    /// An existing path, made absolute, with its symlinks resolved.
    pub fn path(&self) -> Result<PathBuf, Error> {
        std::fs::canonicalize(self.value).map_err(|cause| self.unusable(cause))
    }

    /// A path that need not exist, made absolute.
    pub fn absolute_path(&self) -> Result<PathBuf, Error> {
        std::path::absolute(Path::new(self.value)).map_err(|cause| self.unusable(cause))
    }

    fn unusable(&self, cause: std::io::Error) -> Error {
        self.refuse(format_args!("cannot be used: {}", reason(cause)))
    }

    /// An error that names the flag or variable and its value, and then says `why`.
    pub fn refuse(&self, why: std::fmt::Arguments<'_>) -> Error {
        let name = match self.origin {
            Origin::Flag(id) => id.flag().name(),
            Origin::Variable(name) | Origin::Ksadk(name) => name.display().to_string(),
            Origin::Profile(id, line) => format!("{line}: {}", id.flag().name()),
        };
        invalid!("{name} {} {why}", Quoted(self.value))
    }
}
