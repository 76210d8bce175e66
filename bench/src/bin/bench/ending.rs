//! How long it takes to end a job.

use crate::rounds::{Estimate, samples, spread};
use crate::session::Session;
use crate::target::Unit::Millis;
use curfew_bench::{family, table::Table};
use curfew_tests::PATIENCE;
use rustix::process::Signal;
use std::time::Instant;

const DETACHED: &str = "ignore 15 setsid";

/// Seconds from a signal to the supervisor until we have no descendant left.
fn time_to_end(session: &Session, flags: &str, count: usize, habits: &str, signal: Signal) -> f64 {
    let job = format!("job children {count} {habits} ready hang");
    let mut supervisor = session.supervise(&format!("{flags} -- {job}"));
    (0..count).for_each(|_| assert_eq!(supervisor.line(), "ready"));
    let start = Instant::now();
    supervisor.signal(signal);
    supervisor.0.wait().unwrap();
    family::reap_all(PATIENCE).unwrap();
    start.elapsed().as_secs_f64()
}

pub fn growth(session: &mut Session) -> Table {
    let counts = session.mode.pick([100, 1000], [3, 30]);
    let [few, many] = counts.map(|count| format!("{count} processes"));
    let mut table = Table::new(&["from SIGTERM to return", &few, &many]);
    for (label, habits) in [
        ("in one group", ""),
        ("in one group and deaf to SIGTERM", "ignore 15"),
        ("detached and deaf to SIGTERM", DETACHED),
    ] {
        let times = samples(session.mode.pick(21, 1), &counts, |&count| {
            let flags = "--processes 2000 --cancel-grace 1ms";
            time_to_end(session, flags, count, habits, Signal::TERM)
        });
        let [few, many] = times.map(|times| Estimate::of(times.into_iter()));
        session.target(
            &format!("time to end 1,000 processes, {label}"),
            Millis,
            many,
            0.25,
        );
        table.row(label, [few, many].map(|time| Millis.show(time.value)));
    }
    table
}

pub fn after_sigkill(session: &mut Session) -> Table {
    let once = |_| time_to_end(session, "--scratch", 8, DETACHED, Signal::KILL);
    let times = spread((0..session.mode.pick(50, 1)).map(once));
    let name = "from SIGKILL of the supervisor to the job's end, at worst";
    session.target(name, Millis, times[1], 0.1);
    let mut table = Table::new(&[
        "from SIGKILL until the keeper is gone too",
        "median",
        "worst",
    ]);
    table.row(
        "8 detached children, `--scratch`",
        times.map(|time| Millis.show(time)),
    );
    table
}
