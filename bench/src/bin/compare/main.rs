//! Runs the same badly behaved jobs under Curfew and its peers, and tabulates what happens.

mod bounds;
mod reach;
mod remains;
mod tools;
mod trial;

use curfew_bench::{family, mode::Mode, page::Page, table::Table};
use std::process::ExitCode;
use tools::{TOOLS, Tool};

/// What the job does, and how to see what comes of it.
type Row = (&'static str, fn(&Tool) -> String);

fn main() -> ExitCode {
    let (mode, others) = Mode::from_arguments();
    if !others.is_empty() {
        eprintln!("usage: scripts/compare [--quick | --write]");
        return ExitCode::from(2);
    }
    family::adopt_orphans();
    let path = "docs/comparison.md";
    let page = Page { path, mode };

    let mut commands = Table::new(&["column", "in front of the job"]);
    for tool in &TOOLS {
        commands.row(tool.name, [format!("`{}`", tool.parts.join(" "))]);
    }
    page.show("commands", commands);

    let slow = mode.pick(bounds::SLOW_ROWS, &[]);
    let heading: Vec<_> = ["the job"]
        .into_iter()
        .chain(TOOLS.map(|it| it.name))
        .collect();
    let mut outcomes = Table::new(&heading);
    for (label, observe) in [remains::ROWS, slow, bounds::ROWS, reach::ROWS].concat() {
        outcomes.row(label, TOOLS.iter().map(observe));
    }
    page.show("outcomes", outcomes);
    ExitCode::SUCCESS
}
