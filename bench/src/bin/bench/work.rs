//! What the profiles cost a real build and a real test suite.

use crate::rounds::{Estimate, median, samples};
use crate::session::Session;
use crate::target::Unit::{Ratio, Seconds};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;

const PROFILES: [&str; 2] = ["agent", "untrusted"];

pub fn build(session: &mut Session) -> Table {
    // Any compiler flag makes Go build the named packages anew.
    let packages = session
        .mode
        .pick("go/ast go/printer text/template/parse", "errors");
    let text = format!("GOCACHE=$PWD/cache go build -gcflags=-e {packages} && rm -r cache");
    slowdown(session, "a build of Go's library", &text)
}

pub fn test_suite(session: &mut Session) -> Table {
    let modules = session.mode.pick("configparser csv fileinput glob", "glob");
    let modules: String = modules
        .split(' ')
        .map(|name| format!(" test.test_{name}"))
        .collect();
    // The supervisor gives this LANG to a job that has none, and some tests are slower under it.
    let text = format!("LANG=C.UTF-8 /usr/bin/python3 -B -m unittest -q{modules}");
    slowdown(session, "a part of Python's test suite", &text)
}

fn slowdown(session: &mut Session, label: &str, text: &str) -> Table {
    let prefixes = PROFILES.map(|name| format!("{} --profile {name} --", ours("supervisor")));
    let [bare, times @ ..] = samples(
        session.mode.pick(60, 1),
        &["", &prefixes[0], &prefixes[1]],
        |prefix| session.time(&format!("{prefix} {} -c '{text}'", installed("sh")), 0),
    );
    let mut cells = vec![Seconds.show(median(&mut bare.clone()))];
    for (profile, times) in PROFILES.iter().zip(times) {
        let ratio = Estimate::ratio(&times, &bare);
        let name = format!("time for {label} under `{profile}`, over bare");
        session.target(&name, Ratio, ratio, 1.03).aim = Some(1.01);
        cells.push(Ratio.show(ratio.value));
    }
    let mut table = Table::new(&[
        "job",
        "bare",
        "`agent`, over bare",
        "`untrusted`, over bare",
    ]);
    table.row(label, cells);
    table
}
