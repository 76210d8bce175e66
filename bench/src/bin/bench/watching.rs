//! What the supervisor spends on a job that sleeps.

use crate::footprint::{both, cpu_seconds};
use crate::session::Session;
use crate::target::Unit::Percent;
use curfew_bench::table::Table;
use curfew_tests::Running;
use rustix::process::Signal;
use std::time::{Duration, Instant};

pub fn cost(session: &mut Session) -> Table {
    let cases = [
        ("the defaults", "-- job ready hang"),
        ("`--memory 256M`", "--memory 256M -- job ready hang"),
        (
            "`--memory 256M`, 9 processes",
            "--memory 256M -- job fork 8 ready hang",
        ),
    ];
    let spent = |supervisor: &Running| both(supervisor).map(cpu_seconds).iter().sum::<f64>();
    let watched = cases.map(|(label, arguments)| {
        let mut supervisor = session.supervise(arguments);
        supervisor.line();
        (label, spent(&supervisor), Instant::now(), supervisor)
    });
    std::thread::sleep(Duration::from_millis(session.mode.pick(10_000, 50)));

    let (mut table, mut worst) = (Table::new(&["a sleeping job under", "of a core"]), 0.0);
    for (label, before, start, mut supervisor) in watched {
        let share = (spent(&supervisor) - before) / start.elapsed().as_secs_f64();
        supervisor.signal(Signal::TERM);
        supervisor.status();
        worst = share.max(worst);
        table.row(label, [Percent.show(share)]);
    }
    session.target(
        "share of a core to watch a sleeping job",
        Percent,
        worst,
        0.002,
    );
    table
}
