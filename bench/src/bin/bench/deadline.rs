//! How long after a deadline the caller has control again.

use crate::rounds::medians;
use crate::session::Session;
use crate::target::Unit::{Millis, Ratio};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;

const WALL: f64 = 0.1;

pub fn lateness(session: &mut Session) -> Table {
    let contenders = [
        (
            "`supervisor`",
            format!("{} --wall {WALL} --", ours("supervisor")),
        ),
        ("`timeout`", format!("{} {WALL}", installed("timeout"))),
    ];
    let late = medians(session.mode.pick(60, 1), &contenders, |(_, tool)| {
        session.time(&format!("{tool} {} hang", ours("job")), 124) - WALL
    });
    let name = "lateness after a 100 ms deadline, over `timeout`'s";
    session.target(name, Ratio, late[0] / late[1], 1.25).aim = Some(1.0);

    let mut table = Table::new(&["command", "from spawn to return, less 100 ms"]);
    for ((label, _), late) in contenders.iter().zip(late) {
        table.row(label, [Millis.show(late)]);
    }
    table
}
