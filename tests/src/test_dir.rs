//! A test's own folder, and the commands that it runs there.

use crate::{Finished, Running, is_root, staged, with_enough_time};
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

pub const NOBODY: u32 = 65534;

/// Commands run in `work`, with `tmp` beside it as TMPDIR. The pair and the fixtures are on PATH.
pub struct TestDir {
    folder: PathBuf,
    uid: Option<u32>,
}

impl TestDir {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::new_in(env::temp_dir())
    }

    pub fn new_in(parent: impl Into<PathBuf>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "curfew-test-{}-{}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        let folder = parent.into().canonicalize().unwrap().join(name);
        for part in ["", "work", "tmp"] {
            fs::create_dir(folder.join(part)).unwrap();
            fs::set_permissions(folder.join(part), fs::Permissions::from_mode(0o777)).unwrap();
        }
        Self { folder, uid: None }
    }

    /// Its commands run without privileges, whoever runs the tests.
    pub fn unprivileged() -> Self {
        Self::unprivileged_in(env::temp_dir())
    }

    pub fn unprivileged_in(parent: impl Into<PathBuf>) -> Self {
        let mut dir = Self::new_in(parent);
        dir.uid = is_root().then_some(NOBODY);
        dir
    }

    /// A path in the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Writes an executable file.
    pub fn script(&self, name: &str, content: impl AsRef<[u8]>) {
        // A file that a forking thread of ours held open would not exec.
        let draft = format!("{name}.draft");
        self.write(&draft, content);
        assert!(
            Command::new("install")
                .args([self.path(&draft), self.path(name)])
                .status()
                .unwrap()
                .success()
        );
        fs::remove_file(self.path(&draft)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// A command line, split as a shell would but not run by one. Its output is piped.
    pub fn command(&self, line: &str) -> Command {
        let words = shell_words::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        let path = env::var_os("PATH").unwrap_or_default();
        let path =
            env::join_paths([staged("")].into_iter().chain(env::split_paths(&path))).unwrap();
        command
            .args(&words[1..])
            .current_dir(self.path(""))
            .env_clear();
        command
            .env("PATH", path)
            .env("TMPDIR", self.folder.join("tmp"));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(uid) = self.uid {
            command.uid(uid).gid(uid);
        }
        command
    }

    #[track_caller]
    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.start(line).finish()
    }

    /// Runs text in `sh`.
    #[track_caller]
    pub fn shell(&self, text: &str) -> Finished {
        Running::start(self.command("sh -c").arg(text)).finish()
    }

    /// The result of `supervisor --json` with these further arguments. Nothing may be left of the job.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let result = self.run(&format!("supervisor --json {arguments}")).result();
        self.assert_clean();
        result
    }

    /// As [`Self::json`], in a PID namespace of its own, after `caller`'s `steps`. It takes root.
    #[track_caller]
    pub fn json_isolated(&self, steps: &str, arguments: &str) -> Value {
        // The namespace's end would hide survivors, so they are counted inside it.
        let text = format!(
            "caller {steps} -- supervisor --json {arguments}; s=$?; set -- /proc/[0-9]*; echo $# >left; exit $s"
        );
        let result = Running::start(self.command("caller isolate -- sh -c").arg(text))
            .finish()
            .result();
        assert_eq!(self.read("left"), b"1\n", "{result}");
        result
    }

    /// Starts the supervisor on a job whose first line of output is `ready`, and waits for that.
    #[track_caller]
    pub fn start_ready(&self, line: &str) -> Running {
        let mut running = self.start(line);
        assert_eq!(running.line(), "ready");
        running
    }

    /// As [`with_enough_time`], for a job that creates the file `begun` once it is set up.
    #[track_caller]
    pub fn once_begun<T>(&self, mut attempt: impl FnMut(f64) -> T) -> T {
        with_enough_time(|seconds| {
            let outcome = attempt(seconds);
            fs::remove_file(self.path("begun")).ok().map(|()| outcome)
        })
    }

    /// The result in a file.
    #[track_caller]
    pub fn result(&self, name: &str) -> Value {
        let text = self.read(name);
        assert!(text.len() < 4096, "{} bytes", text.len());
        crate::parse_result(&text)
    }

    /// The live processes whose working directory is in this folder.
    pub fn processes(&self) -> Vec<PathBuf> {
        let here = |process: &PathBuf| {
            fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.folder))
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .filter(here)
            .collect()
    }

    /// Whether no process and no scratch folder is left.
    pub fn is_clean(&self) -> bool {
        self.processes().is_empty()
            && fs::read_dir(self.folder.join("tmp"))
                .unwrap()
                .next()
                .is_none()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(
            self.is_clean(),
            "left behind: {:?}, or a scratch folder",
            self.processes()
        );
    }
}

impl Drop for TestDir {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
