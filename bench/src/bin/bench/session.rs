//! One run of the benchmark: where its commands run, and the targets measured so far.

use crate::rounds::Estimate;
use crate::target::{Target, Unit};
use curfew_bench::mode::Mode;
use curfew_bench::peers::ours;
use curfew_tests::{Running, TestDir};
use std::process::{Command, Stdio};
use std::time::Instant;

pub struct Session {
    pub mode: Mode,
    pub dir: TestDir,
    pub targets: Vec<Target>,
}

impl Session {
    pub fn new(mode: Mode) -> Self {
        let (dir, targets) = (TestDir::new(), Vec::new());
        for name in [".cache", ".npm", ".cargo/git", ".cargo/registry", "go/pkg"] {
            dir.write(&format!("../home/{name}/used"), "");
        }
        Self { mode, dir, targets }
    }

    /// Every command gets /dev/null for its streams, and no LANG, so the peers load no locale.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.dir.command(line);
        command.env("HOME", self.dir.path("../home"));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Seconds from spawn to exit.
    pub fn time(&self, line: &str, status: i32) -> f64 {
        Self::time_command(&mut self.command(line), status)
    }

    pub fn time_command(command: &mut Command, status: i32) -> f64 {
        let start = Instant::now();
        let ended = command.status().unwrap();
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(ended.code(), Some(status), "{command:?}");
        seconds
    }

    /// Starts the supervisor, with its stdout piped to us.
    pub fn supervise(&self, arguments: &str) -> Running {
        let mut command = self.command(&format!("{} {arguments}", ours("supervisor")));
        Running::start(command.stdout(Stdio::piped()))
    }

    /// Notes a figure that must be at most `must`, unless that is `None`.
    pub fn target(
        &mut self,
        name: &str,
        unit: Unit,
        figure: impl Into<Estimate>,
        must: impl Into<Option<f64>>,
    ) -> &mut Target {
        let (name, must, aim) = (name.into(), must.into(), None);
        self.targets.push(Target {
            name,
            unit,
            figure: figure.into(),
            must,
            aim,
        });
        self.targets.last_mut().unwrap()
    }
}
