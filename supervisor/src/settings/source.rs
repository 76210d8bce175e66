//! Where a setting comes from: a flag, a `CURFEW_` variable, a ksadk variable or the default.

use crate::cli::{Arguments, Id};
use crate::error::{Error, Quoted, error};
use crate::units::trim;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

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

/// A value, with the name that it was given under.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    origin: Origin<'a>,
    pub value: &'a OsStr,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Flag(Id),
    Variable(&'a OsStr),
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

    pub fn flags(&self, id: Id) -> impl Iterator<Item = Given<'a>> + use<'a> {
        let origin = Origin::Flag(id);
        self.arguments
            .every(id)
            .map(move |value| Given { origin, value })
    }

    /// The flag's `CURFEW_` variable, unless it is empty.
    pub fn variable(&self, id: Id) -> Option<Given<'a>> {
        self.variables.first()?;
        let flag = Some(id.flag()).filter(|flag| flag.has_variable())?;
        self.find(&flag.variable())
            .filter(|given| !given.text().is_empty())
    }

    pub fn ksadk(&self, suffix: &str) -> Option<Given<'a>> {
        self.variables.first()?;
        self.find(&format!("{KSADK_PREFIX}{suffix}"))
    }

    /// The last flag's value, or else the variable's. Every flag must be valid.
    pub fn given<T>(
        &self,
        id: Id,
        parse: impl Fn(Given<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        match self
            .flags(id)
            .try_fold(None, |_, given| parse(given).map(Some))?
        {
            None => self.variable(id).map(parse).transpose(),
            last => Ok(last),
        }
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

    fn find(&self, wanted: &str) -> Option<Given<'a>> {
        let &(name, value) = self.variables.iter().find(|(name, _)| *name == wanted)?;
        Some(Given {
            origin: Origin::Variable(name),
            value,
        })
    }
}

impl Given<'_> {
    pub fn default(id: Id) -> Self {
        Self {
            origin: Origin::Flag(id),
            value: id.flag().default.as_ref(),
        }
    }

    pub fn text(&self) -> String {
        trim(&self.value.to_string_lossy()).to_owned()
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

    /// An error that names the flag or variable and its value, and then says `why`.
    pub fn refuse(&self, why: std::fmt::Arguments<'_>) -> Error {
        let name: OsString = match self.origin {
            Origin::Flag(id) => id.flag().name().into(),
            Origin::Variable(name) => name.into(),
        };
        error!("{} {} {why}", name.display(), Quoted(self.value))
    }
}
