//! Reads what the job is to be kept from.

use super::policy::resolve;
use super::source::{Given, Sources};
use crate::cli::Id;
use crate::error::{Error, error};
use crate::units::Unit;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confine {
    Write,
    All,
}

impl Confine {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::All => "all",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
}

impl std::fmt::Display for User {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.uid, self.gid)
    }
}

pub struct Containment {
    pub shield: bool,
    pub confine: Option<Confine>,
    pub readable: Vec<PathBuf>,
    pub no_network: bool,
    pub user: Option<User>,
}

impl Containment {
    pub fn read(sources: &Sources<'_>, roots: &[PathBuf]) -> Result<Self, Error> {
        let choices = [Confine::Write, Confine::All].map(|confine| (confine.name(), confine));
        let confine = sources.given(Id::Confine, |given| given.choose(&choices))?;
        if confine.is_some() && roots.is_empty() {
            return Err(error!(
                "--confine needs a workspace, and the working directory is /: name one with --root or --cwd"
            ));
        }
        if sources.arguments.has(Id::Read) && confine != Some(Confine::All) {
            return Err(error!(
                "--read needs --confine all; without it the job may read everything"
            ));
        }
        Ok(Self {
            shield: !sources.arguments.has(Id::NoShield),
            confine,
            readable: sources
                .flags(Id::Read)
                .map(resolve)
                .collect::<Result<_, _>>()?,
            no_network: sources.arguments.has(Id::NoNetwork),
            user: sources.given(Id::User, user)?,
        })
    }
}

fn user(given: Given<'_>) -> Result<User, Error> {
    let text = given.text();
    let (uid, gid) = text.split_once(':').unwrap_or((&text, &text));
    let id = |text| {
        u32::try_from(Unit::Count.parse(text).ok()?)
            .ok()
            .filter(|&id| id != u32::MAX)
    };
    let user = id(uid).zip(id(gid)).map(|(uid, gid)| User { uid, gid });
    user.ok_or_else(|| {
        given.refuse(format_args!(
            "is not UID or UID:GID in numbers, such as 65534:65534"
        ))
    })
}
