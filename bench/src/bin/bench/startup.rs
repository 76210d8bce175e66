//! What each tool adds to `/bin/true`, and its size.

use crate::footprint::{page_faults, syscalls};
use crate::rounds::medians;
use crate::session::Session;
use crate::target::Unit::{Count, Kibs, Millis, Ratio};
use crate::target::{KIB, MIB};
use curfew_bench::peers::{bwrap, installed, ours};
use curfew_bench::table::Table;
use std::fs;

/// The rlimits that the supervisor sets by default, in each tool's words.
const LIMITS: &str =
    r#"{"cpu_seconds":120,"max_processes":4096,"max_open_files":256,"max_file_bytes":67108864}"#;
const PRLIMITS: &str = "--cpu=120:121 --nproc=4096 --nofile=256 --fsize=67108864";

/// Labels and command lines. The first is the baseline of all but the last two.
fn contenders() -> [(&'static str, String); 10] {
    let (supervisor, timeout) = (ours("supervisor"), installed("timeout"));
    let prlimit = format!("{} {PRLIMITS}", installed("prlimit"));
    [
        ("`/bin/true` alone", String::new()),
        (
            "`launcher`",
            format!("{} --limits '{LIMITS}' --", ours("launcher")),
        ),
        ("`prlimit`", prlimit.clone()),
        ("`supervisor`", format!("{supervisor} --")),
        ("`supervisor --json`", format!("{supervisor} --json --")),
        ("`timeout` + `prlimit`", format!("{timeout} 900 {prlimit}")),
        (
            "`tini-static`",
            format!("{} -s --", installed("tini-static")),
        ),
        ("`bwrap`", bwrap()),
        ("`sh -c` alone", "/bin/sh -c".into()),
        ("`supervisor -c`", format!("{supervisor} -c")),
    ]
    .map(|(label, prefix)| (label, format!("{prefix} /bin/true")))
}

/// Each figure less that of the same job with no tool in front.
fn added(figures: [f64; 10]) -> [f64; 10] {
    std::array::from_fn(|index| figures[index] - figures[if index < 8 { 0 } else { 8 }])
}

pub fn time(session: &mut Session) -> Table {
    let contenders = contenders();
    let rounds = session.mode.pick(500, 3);
    let times = medians(rounds, &contenders, |(_, line)| session.time(line, 0));
    let added = added(times);
    let [_, launcher, prlimit, supervisor, _, both, tini, ..] = added;

    let name = "time that the launcher adds, over `prlimit`'s";
    session.target(name, Ratio, launcher / prlimit, 0.25).aim = Some(0.1);
    let name = "time that the supervisor adds, over `timeout` + `prlimit`'s";
    session.target(name, Ratio, supervisor / both, 0.6).aim = Some(tini / both);

    let mut table = Table::new(&["command", "median", "added", "over `timeout` + `prlimit`"]);
    for (((label, _), time), added) in contenders.iter().zip(times).zip(added) {
        table.row(
            label,
            [
                Millis.show(time),
                Millis.show(added),
                Ratio.show(added / both),
            ],
        );
    }
    table
}

pub fn counts(session: &mut Session) -> Table {
    let contenders = contenders();
    let rounds = session.mode.pick(9, 1);
    let calls = contenders
        .each_ref()
        .map(|(_, line)| syscalls(session, line));
    let faults = medians(rounds, &contenders, |(_, line)| page_faults(session, line));
    let mut table = Table::new(&["command", "syscalls", "added", "page faults", "added"]);
    for (index, (label, _)) in contenders.iter().enumerate() {
        let columns = [calls, added(calls), faults, added(faults)];
        table.row(label, columns.map(|column| Count.show(column[index])));
    }
    table
}

pub fn size(session: &mut Session) -> Table {
    let mut table = Table::new(&["static binary", "size"]);
    let size = |path: String| fs::metadata(path).unwrap().len() as f64;
    for (name, must, aim) in [
        ("launcher", 64.0 * KIB, 16.0 * KIB),
        ("supervisor", 3.5 * MIB, 2.0 * MIB),
    ] {
        let size = size(ours(name));
        session
            .target(&format!("size of the {name}"), Kibs, size, must)
            .aim = Some(aim);
        table.row(format!("`{name}`"), [Kibs.show(size)]);
    }
    table.row("`tini-static`", [Kibs.show(size(installed("tini-static")))]);
    table
}
