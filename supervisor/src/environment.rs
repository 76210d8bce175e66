//! The job's environment, as plain data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

/// A name and its value.
pub type Variable = (OsString, OsString);

/// In each list of variables, the later of two entries with one name wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    /// The defaults, and the caller's variables that are passed on.
    pub passed: Vec<Variable>,
    /// The variables that were given a value for this job.
    pub set: Vec<Variable>,
    /// The names that `--allow-env` let through.
    pub allowed: Vec<String>,
    /// The names whose secrets `--allow-safe-env` kept from the job.
    pub withheld: Vec<String>,
}

impl Environment {
    /// The job's variables, each once, sorted by name. The `additions`, such as the proxy's address,
    /// override those that are passed on, and yield to those that were set.
    pub fn variables<'a>(&'a self, additions: &'a [Variable]) -> Vec<(&'a OsStr, &'a OsStr)> {
        let all = self.passed.iter().chain(additions).chain(&self.set);
        let borrowed = all.map(|(name, value)| (name.as_os_str(), value.as_os_str()));
        BTreeMap::from_iter(borrowed).into_iter().collect()
    }

    /// The job's value of a variable, unless it is unset or empty.
    pub fn get(&self, wanted: &str) -> Option<&OsStr> {
        let mut all = self.passed.iter().chain(&self.set);
        let (_, value) = all.rfind(|(name, _)| name == wanted)?;
        (!value.is_empty()).then_some(value)
    }

    /// Gives the job a variable, unless one of that name was set.
    pub fn suggest(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.passed.push((name.into(), value.into()));
    }
}

/// The value of one of the caller's variables, unless it is unset or empty.
pub fn variable<'a>(environment: &[(&'a OsStr, &'a OsStr)], wanted: &str) -> Option<&'a OsStr> {
    let &(_, value) = environment.iter().find(|(name, _)| *name == wanted)?;
    (!value.is_empty()).then_some(value)
}
