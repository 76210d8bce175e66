//! What each tool adds to `/bin/true`, and its size.

use crate::footprint::{page_faults, syscalls};
use crate::rounds::{Estimate, median, medians, samples};
use crate::session::Session;
use crate::target::Unit::{Count, Kibs, Millis, Ratio};
use crate::target::{KIB, MIB};
use curfew_bench::peers::{installed, ours};
use curfew_bench::{load::Load, table::Table};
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
        (
            "`supervisor --profile ci`",
            format!("{supervisor} --profile ci --"),
        ),
        ("`supervisor --json`", format!("{supervisor} --json --")),
        ("`timeout` + `prlimit`", format!("{timeout} 900 {prlimit}")),
        (
            "`tini-static`",
            format!("{} -s --", installed("tini-static")),
        ),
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
    let measure = |rounds| {
        samples(session.mode.pick(rounds, 3), &contenders, |(_, line)| {
            session.time(line, 0)
        })
    };
    let quiet = measure(2000);
    let load = Load::start();
    let busy = measure(400);
    drop(load);

    let [alone, launcher, prlimit, supervisor, _, _, both, ..] = &quiet;
    let name = "time that the launcher adds, over `prlimit`'s";
    session
        .target(
            name,
            Ratio,
            Estimate::added_ratio(launcher, prlimit, alone),
            0.25,
        )
        .aim = Some(0.1);
    let name = "time that the supervisor adds, over `timeout` + `prlimit`'s";
    session
        .target(
            name,
            Ratio,
            Estimate::added_ratio(supervisor, both, alone),
            0.7,
        )
        .aim = Some(0.36);
    let [alone, _, _, supervisor, _, _, both, ..] = &busy;
    let ratio = Estimate::added_ratio(supervisor, both, alone);
    session
        .target("the same with every core busy", Ratio, ratio, None)
        .aim = Some(1.0);

    let [quiet, busy] = [quiet, busy].map(|times| added(times.map(|mut times| median(&mut times))));
    let mut table = Table::new(&["command", "adds", "with every core busy"]);
    for (index, (label, _)) in contenders.iter().enumerate() {
        if !label.ends_with("alone") {
            table.row(label, [quiet, busy].map(|it| Millis.show(it[index])));
        }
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
        ("launcher", 64.0 * KIB, 24.0 * KIB),
        ("supervisor", 3.0 * MIB, 2.0 * MIB),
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
