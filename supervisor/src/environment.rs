//! The job's environment, as plain data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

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
    /// The job's variables, each once, sorted by name.
    ///
    /// From weakest to strongest: those that are passed on, HOME and TMPDIR in the `scratch` folder,
    /// the `additions` (such as the proxy's address), and those that were set.
    pub fn variables<'a>(
        &'a self,
        scratch: Option<&'a Path>,
        additions: &'a [Variable],
    ) -> Vec<(&'a OsStr, &'a OsStr)> {
        let borrow = |(name, value): &'a Variable| (name.as_os_str(), value.as_os_str());
        let mut variables: BTreeMap<_, _> = self.passed.iter().map(borrow).collect();
        if let Some(folder) = scratch {
            variables.extend(["HOME", "TMPDIR"].map(|name| (OsStr::new(name), folder.as_os_str())));
        }
        variables.extend(additions.iter().chain(&self.set).map(borrow));
        variables.into_iter().collect()
    }
}
