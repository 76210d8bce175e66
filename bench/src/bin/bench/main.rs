//! The benchmark. It exits 1 if a figure misses what it must reach.

mod client;
mod cpu;
mod deadline;
mod ending;
mod footprint;
mod machine;
mod output;
mod overshoot;
mod policy;
mod proxy;
mod rounds;
mod sandbox;
mod session;
mod startup;
mod target;
mod watching;
mod work;

use curfew_bench::{family, kept::Kept, mode::Mode, page::Page, table::Table};
use session::Session;
use std::process::ExitCode;
use target::Target;

type Part = fn(&mut Session) -> Table;

const PARTS: &[(&str, Part)] = &[
    ("machine", machine::describe),
    ("size", startup::size),
    ("startup", startup::time),
    ("sandbox", sandbox::time),
    ("client", client::call),
    ("batch", client::batch),
    ("batch-memory", client::batch_memory),
    ("build", work::build),
    ("test-suite", work::test_suite),
    ("counts", startup::counts),
    ("deadline", deadline::lateness),
    ("relay", output::relay),
    ("relay-memory", output::relay_memory),
    ("capture", output::capture),
    ("proxy", proxy::download),
    ("ending", ending::growth),
    ("sigkill", ending::after_sigkill),
    ("cpu", cpu::overshoot),
    ("overshoot", overshoot::measure),
    ("watching", watching::cost),
    ("check", policy::batch),
    ("parser", policy::parser),
];

fn main() -> ExitCode {
    let (mode, chosen) = Mode::from_arguments();
    let names: Vec<_> = PARTS.iter().map(|part| part.0).collect();
    let all_known = chosen.iter().all(|name| names.contains(&name.as_str()));
    // The page's tables come from one run.
    if !all_known || (mode == Mode::Write && !chosen.is_empty()) {
        let names = names.join("|");
        eprintln!("usage: scripts/bench --write | [--quick] [{names}]...");
        return ExitCode::from(2);
    }

    family::adopt_orphans();
    let path = "docs/performance.md";
    let (page, kept, mut targets) = (Page { path, mode }, Kept::open(), Vec::new());
    for (name, part) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            let text = kept.part(name, || {
                let mut session = Session::new(mode);
                let table = part(&mut session);
                let rows: Vec<_> = session.targets.iter().map(Target::row).collect();
                format!("{table}\0{}", rows.join("\n"))
            });
            let (table, rows) = text.split_once('\0').unwrap();
            page.show(name, table);
            targets.extend(rows.lines().map(String::from));
        }
    }
    kept.finish();
    if mode == Mode::Quick || targets.is_empty() {
        return ExitCode::SUCCESS;
    }
    page.show("targets", target::table(&targets));
    ExitCode::from(u8::from(targets.iter().any(|row| target::fails(row))))
}
