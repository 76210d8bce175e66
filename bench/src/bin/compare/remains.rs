//! Jobs that try to outlast their tool.

use crate::Row;
use crate::tools::Tool;
use crate::trial::{MOMENT, Trial};
use curfew_bench::family;
use rustix::process::Signal;

pub const ROWS: &[Row] = &[
    ("leaves a child behind", |tool| {
        remains(tool, "job leave settled hang then", None)
    }),
    ("leaves a `setsid` daemon", |tool| {
        remains(tool, "job leave setsid settled hang then", None)
    }),
    ("leaves a re-forker", |tool| {
        remains(tool, "hopper sessions true", None)
    }),
    ("runs while the tool gets SIGKILL", |tool| {
        remains(tool, "job hang", Some(Signal::KILL))
    }),
];

fn remains(tool: &Tool, job: &str, signal: Option<Signal>) -> String {
    let trial = Trial::new(tool);
    let mut running = trial.start(job);
    signal.inspect(|&signal| running.signal(signal));
    running.status();
    family::reap_all(MOMENT)
        .map_or("survives", |_| "ended")
        .into()
}
