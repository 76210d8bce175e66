//! What the supervisor spends on a job that sleeps.

use crate::footprint::{both, cpu_use};
use crate::session::Session;
use crate::target::Unit::{Count, Percent};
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
    let spent = |supervisor: &Running| {
        let [front, keeper] = both(supervisor).map(cpu_use);
        [0, 1].map(|index| front[index] + keeper[index])
    };
    let watched = cases.map(|(label, arguments)| {
        let mut supervisor = session.supervise(arguments);
        supervisor.line();
        (label, spent(&supervisor), Instant::now(), supervisor)
    });
    std::thread::sleep(Duration::from_millis(session.mode.pick(10_000, 50)));

    let mut table = Table::new(&["a sleeping job under", "of a core", "wake-ups a second"]);
    let (mut worst_share, mut most_wake_ups) = (0.0, 0.0);
    for (label, before, start, mut supervisor) in watched {
        let (after, seconds) = (spent(&supervisor), start.elapsed().as_secs_f64());
        let [share, wake_ups] = [0, 1].map(|index| (after[index] - before[index]) / seconds);
        supervisor.signal(Signal::TERM);
        supervisor.status();
        (worst_share, most_wake_ups) = (share.max(worst_share), wake_ups.max(most_wake_ups));
        table.row(label, [Percent.show(share), Count.show(wake_ups)]);
    }
    // What one wake-up costs is up to the host, and in a VM it varies twofold.
    let name = "wake-ups a second to watch a sleeping job, at worst";
    session.target(name, Count, most_wake_ups, 25.0);
    let name = "share of a core that they take";
    session.target(name, Percent, worst_share, None).aim = Some(0.002);
    table
}
