//! What the Python client adds to `subprocess.run`: for one job, in a session, and in a batch.

use crate::footprint::memory;
use crate::rounds::{Estimate, median, samples};
use crate::session::Session;
use crate::target::Unit::{Count, Mibs, Millis, Ratio};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;
use curfew_tests::{Running, repository};
use std::io::Write;
use std::process::{Command, Stdio};

const KSADK: &str = "agentengine-sdk-python==0.8.5";

/// `time_calls.py` knows them by these names.
const CALLS: [&str; 5] = [
    "subprocess.run",
    "curfew_jobs.run",
    "run_bounded_process",
    "run under agent",
    "Session.run under agent",
];

/// A script that answers each line with a figure.
struct Script(Running);

impl Script {
    fn start(session: &Session, name: &str) -> Self {
        let site = session.dir.path("../site");
        if !site.exists() {
            let mut pip = Command::new(installed("python3"));
            pip.args("-m pip install --quiet --no-deps --target".split(' '));
            pip.arg(&site)
                .arg(KSADK)
                .arg(repository().join("clients/python"));
            let output = pip.env("CURFEW_DIST", ours("")).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let mut python = session.command("/usr/bin/python3");
        python.arg(repository().join("bench").join(name)).arg(site);
        python.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(Running::start(python.stderr(Stdio::inherit())))
    }

    fn ask(&mut self, line: &str) -> f64 {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.0.line().parse().unwrap()
    }

    /// Its fds, its threads and its memory.
    fn holdings(&self) -> [f64; 3] {
        let count = |name| {
            std::fs::read_dir(format!("/proc/{}/{name}", self.0.pid()))
                .unwrap()
                .count() as f64
        };
        [
            count("fd"),
            count("task"),
            memory(self.0.pid(), "RssAnon").unwrap(),
        ]
    }
}

pub fn call(session: &mut Session) -> Table {
    let mut script = Script::start(session, "time_calls.py");
    let times = samples(session.mode.pick(150, 1), &CALLS, |name| script.ask(name));
    let [bare, ours, ksadk, alone, in_session] = &times;
    let name = "time that `curfew_jobs.run` adds, over ksadk's";
    session.target(name, Ratio, Estimate::added_ratio(ours, ksadk, bare), 0.2);
    let added = Estimate::of(in_session.iter().zip(alone).map(|(a, b)| a - b));
    session.target("time that a session adds to a call", Millis, added, 0.003);

    let before = script.holdings();
    (0..session.mode.pick(1000, 1)).for_each(|_| _ = script.ask(CALLS[4]));
    let after = script.holdings();
    let [fds, threads, bytes] = std::array::from_fn(|index| after[index] - before[index]);
    session.target(
        "fds and threads that 1,000 calls of a session leave",
        Count,
        fds + threads,
        0.0,
    );
    session.target(
        "memory that they leave",
        Mibs,
        bytes,
        0.25 * crate::target::MIB,
    );

    let mut table = Table::new(&["`true`, run from Python by", "median"]);
    for (name, mut times) in CALLS.iter().zip(times) {
        table.row(name, [Millis.show(median(&mut times))]);
    }
    table
}

pub fn batch(session: &mut Session) -> Table {
    let (mut script, count) = (
        Script::start(session, "time_batch.py"),
        session.mode.pick(100, 2),
    );
    let times = samples(session.mode.pick(25, 1), &["bare", "1", "2"], |way| {
        script.ask(&format!("{way} {count}"))
    });
    let [bare, one, two] = &times;
    let name = "time for a Python case in `run_many`, over `subprocess.run`'s";
    session.target(name, Ratio, Estimate::ratio(one, bare), 1.15);
    session.target(
        "time for a case with two jobs, over one's",
        Ratio,
        Estimate::ratio(two, one),
        1.0 / 1.8,
    );
    let mut table = Table::new(&["a small Python program", "for each"]);
    for (label, mut times) in [
        "`subprocess.run`",
        "`run_many`, one job",
        "`run_many`, two jobs",
    ]
    .into_iter()
    .zip(times)
    {
        table.row(label, [Millis.show(median(&mut times))]);
    }
    table
}

pub fn batch_memory(session: &mut Session) -> Table {
    let (mut script, mut table) = (
        Script::start(session, "time_batch.py"),
        Table::new(&["cases", "peak memory"]),
    );
    let peaks = session.mode.pick([10_000, 100_000], [2, 4]).map(|count| {
        writeln!(script.0.0.stdin.as_mut().unwrap(), "memory {count}").unwrap();
        // Other lines only show that it is not hanging.
        let mut lines = std::iter::repeat_with(|| script.0.line());
        let peak: f64 = lines.find_map(|line| line.parse().ok()).unwrap();
        table.row(count, [Mibs.show(peak)]);
        peak
    });
    session.target(
        "memory of `run_many` for 100,000 cases, over 10,000",
        Ratio,
        peaks[1] / peaks[0],
        1.05,
    );
    table
}
