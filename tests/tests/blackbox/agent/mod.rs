//! `--profile agent` with no other flag, in a made-up account.

mod credentials;
mod denials;
mod flows;
mod git_guard;
mod work;

use curfew_tests::{
    Finished, Running, TestDir, needs_landlock, needs_namespaces, needs_programs, needs_root,
};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;

/// A HOME with a repository in `~/project`, where commands start.
pub struct Account {
    pub dir: TestDir,
    /// What chooses between Landlock alone and namespaces.
    pub flags: &'static str,
}

/// As root and as a user, with namespaces and without.
pub fn everywhere(check: impl Fn(&Account)) {
    if !needs_root() || !needs_landlock(6) || !needs_namespaces() || !needs_programs(&["git"]) {
        return;
    }
    for flags in ["--isolate never", "--isolate always"] {
        check(&Account::new(TestDir::new_in(OUTSIDE_TMP), flags));
        check(&Account::new(TestDir::unprivileged_in(OUTSIDE_TMP), flags));
    }
}

/// As a user, with the profile alone.
pub fn by_default(check: impl Fn(&Account)) {
    if needs_root() && needs_landlock(6) && needs_programs(&["git"]) {
        check(&Account::new(TestDir::unprivileged_in(OUTSIDE_TMP), ""));
    }
}

/// The profile lets the job write to /tmp and /var/tmp.
const OUTSIDE_TMP: &str = "/srv";

impl Account {
    fn new(dir: TestDir, flags: &'static str) -> Self {
        let made = dir.shell(
            "mkdir -p home/project home/docs && cd home && echo mine >docs/notes && echo : >.bashrc &&
            printf '[user]\nname = Test\nemail = test@example.test\n' >.gitconfig",
        );
        assert_eq!(made.status, 0, "{}", made.err());
        let account = Self { dir, flags };
        account
            .bare("git init -qb main; mkdir src; echo 1 >src/a; git add .; git commit -qm start");
        account
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path("home").join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.dir.command(line);
        command.current_dir(self.path("project"));
        command.env("HOME", self.dir.path("home"));
        command
    }

    pub fn try_bare(&self, text: &str) -> Finished {
        Running::start(self.command("bash -ec").arg(text)).finish()
    }

    /// Runs text without Curfew, and returns its output. It must succeed.
    #[track_caller]
    pub fn bare(&self, text: &str) -> String {
        let finished = self.try_bare(text);
        assert_eq!(finished.status, 0, "{text}\n{}", finished.err());
        finished.out()
    }

    /// The result of a job. `before` is shell text that sets its caller up, and a shell reads `flags`.
    #[track_caller]
    pub fn job_after(&self, before: &str, flags: &str, text: &str) -> Value {
        let own = self.flags;
        let line =
            format!("{before}\nexec supervisor --json --profile agent {own} {flags} -c \"$0\"");
        Running::start(self.command("bash -ec").args([&line, text]))
            .finish()
            .result()
    }

    #[track_caller]
    pub fn job(&self, text: &str) -> Value {
        self.job_after("", "", text)
    }

    /// The output of a job that must succeed, with nothing to remark on.
    #[track_caller]
    pub fn passes(&self, text: &str) -> String {
        passed(self.job(&format!("set -e; {text}")))
    }
}

#[track_caller]
pub fn passed(result: Value) -> String {
    let is_quiet = result["hints"][0].is_null() && result["denials"][0].is_null();
    assert!(result["exit_status"] == 0 && is_quiet, "{result}");
    result["stdout"].as_str().unwrap().into()
}
