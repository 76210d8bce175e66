//! What the kernel counts for a process.

use crate::session::Session;
use crate::target::KIB;
use curfew_bench::{family, peers::installed};
use curfew_tests::Running;
use rustix::process::Pid;
use std::fs;

/// The front and the keeper of a supervisor whose job has begun.
pub fn both(supervisor: &Running) -> [Pid; 2] {
    [supervisor.pid(), family::children(supervisor.pid())[0]]
}

/// Bytes, from a line of its `status`. `None` once it has exited.
pub fn memory(pid: Pid, key: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(
        line.trim_matches(|letter: char| !letter.is_ascii_digit())
            .parse::<f64>()
            .unwrap()
            * KIB,
    )
}

/// Its CPU seconds, and how often it was put on a CPU.
pub fn cpu_use(pid: Pid) -> [f64; 2] {
    let line = fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
    let fields: Vec<f64> = line
        .split_whitespace()
        .map(|it| it.parse().unwrap())
        .collect();
    [fields[0] / 1e9, fields[2]]
}

/// Those of every process that the command runs. It is the fewest of many runs, because tracing
/// can make a short job last long enough to be sampled.
pub fn syscalls(session: &Session, line: &str) -> f64 {
    let runs = (0..session.mode.pick(20, 1)).map(|_| trace(session, line));
    runs.fold(f64::INFINITY, f64::min)
}

fn trace(session: &Session, line: &str) -> f64 {
    let strace = installed("strace");
    session.time(&format!("{strace} -f -c -U calls,name -o calls {line}"), 0);
    let summary = String::from_utf8(session.dir.read("calls")).unwrap();
    let total = summary.lines().find_map(|line| line.strip_suffix("total"));
    total.unwrap().trim().parse().unwrap()
}

/// The minor faults of every process that the command runs and waits for.
pub fn page_faults(session: &Session, line: &str) -> f64 {
    let of_children = || -> f64 {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1;
        fields.split(' ').nth(8).unwrap().parse().unwrap()
    };
    let before = of_children();
    session.time(line, 0);
    of_children() - before
}
