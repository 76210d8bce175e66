//! `--read-toolchain`: finds the installation that the job's command belongs to.
//!
//! Nothing that a job could have written decides it. So a program is passed over if it, or a link on
//! the way to it, lies where the job may write.

use super::places::Finder;
use crate::command::{Command, is_bourne_shell};
use crate::environment::Environment;
use crate::paths::{Kind, is_within, read_start};
use crate::settings::Role;
use curfew_policy::shell::{Scanner, Step};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How many programs are looked up.
const MOST_PROGRAMS: usize = 32;
/// Only this much of a shell's text is searched for them.
const MOST_TEXT_BYTES: usize = 16 << 10;

/// The folder above a `bin` is an installation if it has one of these.
const SIGNS: [&str; 9] = [
    "conda-meta",
    "lib/python*",
    "lib/pypy*",
    "lib/node_modules",
    "lib/rustlib",
    "lib/ruby",
    "lib/modules",
    "pkg/tool",
    "versions",
];

/// A virtual environment may have been made in a project's own folder, so only these are its.
const VENV_PARTS: [&str; 6] = ["pyvenv.cfg", "bin", "lib", "lib64", "include", "share"];

/// The first file of this name in the folders of `path`, or the file that a name with a `/` is.
pub fn search_path(name: &OsStr, path: Option<&OsStr>, cwd: &Path) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return Some(cwd.join(name));
    }
    let mut files = std::env::split_paths(path?).map(|folder| cwd.join(folder).join(name));
    files.find(|file| file.is_file())
}

/// The program on a script's `#!` line, or the name that it hands to `env`.
pub fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let start = read_start(script, 256)?;
    let line = start
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    let mut words = line
        .split(|byte| b" \t".contains(byte))
        .filter(|word| !word.is_empty());
    let word = words.find(|word| !word.ends_with(b"/env") && !word.starts_with(b"-"))?;
    Some(OsStr::from_bytes(word).into())
}

/// The programs that a command starts. Of a shell's text, which may be a stranger's, only those that
/// the caller's PATH leads to.
fn programs_of(command: &Command) -> Vec<PathBuf> {
    let mut names = BTreeSet::from([PathBuf::from(command.program())]);
    if let Command::Shell { shell, text, .. } = command
        && is_bourne_shell(shell)
    {
        let text = curfew_policy::Text::source(&text.as_bytes()[..text.len().min(MOST_TEXT_BYTES)]);
        for step in Scanner::new(&text).flatten() {
            let Step::Run(simple) = step else { continue };
            let name = simple.words.iter().find(|word| &word[..] != b"exec");
            let name = name.filter(|name| name.is_literal() && !name.contains(&b'/'));
            names.extend(name.map(|name| OsStr::from_bytes(name).into()));
        }
    }
    names.into_iter().collect()
}

impl Finder<'_> {
    pub fn add_toolchains(&mut self, command: &Command, environment: &Environment) {
        let writable = self.writable();
        let mut programs = programs_of(command);
        for index in 0..MOST_PROGRAMS {
            let Some(name) = programs.get(index) else {
                break;
            };
            let found = search_path(name.as_ref(), environment.get("PATH"), &self.places.cwd);
            let Some(found) = found.and_then(|file| self.resolve(&file).ok()) else {
                continue;
            };
            let stops: Vec<_> = found.links.iter().chain([&found.path]).collect();
            let is_in_reach = |stop: &&PathBuf| writable.iter().any(|place| is_within(stop, place));
            if found.kind != Kind::File || stops.iter().any(is_in_reach) {
                continue;
            }
            let outside: Vec<_> = stops
                .into_iter()
                .filter(|stop| !self.is_readable(stop))
                .collect();
            for stop in &outside {
                programs.extend(self.add_installation(stop));
            }
            if !outside.is_empty() {
                self.add_readable(&found.path);
                programs.extend(interpreter_of(&found.path));
            }
        }
    }

    fn is_readable(&self, path: &Path) -> bool {
        self.places
            .with_role(Role::Read)
            .any(|place| is_within(path, &place.path))
    }

    /// Adds the installation that has `program` in its `bin`. Returns a program that it builds on.
    fn add_installation(&mut self, program: &Path) -> Option<PathBuf> {
        let folder = program
            .parent()
            .filter(|it| it.ends_with("bin") || it.ends_with("shims"))?;
        let top = folder.parent()?;
        if let Some(settings) = read_start(&top.join("pyvenv.cfg"), 4096) {
            for part in VENV_PARTS.map(|part| top.join(part)) {
                if self
                    .resolve(&part)
                    .is_ok_and(|found| is_within(&found.path, top))
                {
                    self.add_readable(&part);
                }
            }
            let mut lines = settings.split(|&byte| byte == b'\n');
            let base = lines.find_map(|line| line.strip_prefix(b"home = "))?;
            return Some(Path::new(OsStr::from_bytes(base.trim_ascii())).join("python3"));
        }
        if folder.join("rustup").is_file() && !top.join("lib").exists() {
            // Not the folder above, which holds the registry's token.
            self.add_readable(folder);
            self.add_rustup_home();
        } else if !top.ends_with(".local") && !self.is_too_wide(top) && self.has_sign(top) {
            self.add_readable(top);
        }
        None
    }

    fn has_sign(&mut self, top: &Path) -> bool {
        let mut paths = SIGNS
            .iter()
            .flat_map(|sign| self.matcher.expand(top.join(sign)).unwrap_or_default());
        paths.any(|path| path.exists())
    }

    /// rustup's `cargo` and `rustc` run a toolchain from there, and would look for it in the job's HOME.
    fn add_rustup_home(&mut self) {
        let given = std::env::var_os("RUSTUP_HOME").map(PathBuf::from);
        let home = given.or_else(|| Some(self.places.home.as_ref()?.join(".rustup")));
        if let Some(home) = home.filter(|home| home.is_absolute() && !self.is_too_wide(home)) {
            self.add_readable(&home);
            self.places
                .toolchain_variables
                .push(("RUSTUP_HOME".into(), home.into()));
        }
    }
}
