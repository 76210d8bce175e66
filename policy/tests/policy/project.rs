//! A workspace in a temporary folder, and short ways to state a verdict.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use curfew_policy::{Command, Mode, Policy, Verdict};
use tempfile::TempDir;

pub struct Project {
    /// Holds the root, so that a test can put things outside it.
    _outside: TempDir,
    pub policy: Policy,
}

impl Project {
    pub fn new() -> Self {
        let outside = TempDir::new().unwrap();
        let base = outside.path().canonicalize().unwrap();
        let cwd = base.join("root");
        fs::create_dir(&cwd).unwrap();
        let policy = Policy {
            mode: Mode::Enforce,
            allow: Vec::new(),
            roots: vec![cwd.clone()],
            cwd,
            home: Some(base.join("home")),
            scratch: None,
        };
        Self {
            _outside: outside,
            policy,
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.policy.cwd.join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn shell(&self, text: impl AsRef<[u8]>) -> Verdict {
        self.policy.check(Command::Shell(text.as_ref()))
    }

    pub fn argv(&self, words: &[&str]) -> Verdict {
        self.policy.check(Command::Argv(
            &words.iter().map(OsString::from).collect::<Vec<_>>(),
        ))
    }
}
