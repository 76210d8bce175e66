//! What it costs to relay and to capture output.

use crate::footprint::{both, memory};
use crate::rounds::medians;
use crate::session::Session;
use crate::target::Unit::{Kibs, Mibs, Millis, Ratio};
use crate::target::{KIB, MIB};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;
use curfew_tests::Running;
use rustix::process::Signal;
use std::io::Read;
use std::process::Stdio;
use std::time::Instant;

/// Reads and drops up to `most` bytes of its stdout, and counts them.
fn drain(running: &mut Running, most: u64) -> u64 {
    let mut source = running.0.stdout.as_mut().unwrap().take(most);
    let mut buffer = vec![0; 128 << 10];
    while source.read(&mut buffer).unwrap() > 0 {}
    most - source.limit()
}

pub fn relay(session: &mut Session) -> Table {
    let bytes: u64 = session.mode.pick(512 << 20, 4 << 20);
    let job = format!("{} out {bytes}", ours("job"));
    let contenders = [
        (
            "`supervisor`",
            vec![format!("{} --output 1G -- {job}", ours("supervisor"))],
        ),
        ("`cat`", vec![job.clone(), installed("cat")]),
        ("nothing", vec![job]),
    ];
    let times = medians(session.mode.pick(11, 1), &contenders, |(_, pipeline)| {
        time_pipeline(session, pipeline, bytes)
    });
    let name = "time to relay 512 MiB, over `cat`'s";
    session.target(name, Ratio, times[0] / times[1], 1.0).aim = Some(0.5);

    let mut table = Table::new(&["between the job and the reader", "time", "over `cat`"]);
    for ((label, _), time) in contenders.iter().zip(times) {
        table.row(label, [Millis.show(time), Ratio.show(time / times[1])]);
    }
    table
}

fn time_pipeline(session: &Session, lines: &[String], bytes: u64) -> f64 {
    let (start, mut stages) = (Instant::now(), Vec::<Running>::new());
    for line in lines {
        let input = stages.last_mut().and_then(|stage| stage.0.stdout.take());
        let mut command = session.command(line);
        command.stdin(input.map_or(Stdio::null(), Stdio::from));
        stages.push(Running::start(command.stdout(Stdio::piped())));
    }
    assert_eq!(drain(stages.last_mut().unwrap(), u64::MAX), bytes);
    assert!(
        stages
            .iter_mut()
            .all(|stage| stage.0.wait().unwrap().success())
    );
    start.elapsed().as_secs_f64()
}

pub fn relay_memory(session: &mut Session) -> Table {
    let step: u64 = session.mode.pick(1 << 30, 1 << 20);
    let mut supervisor = session.supervise(&format!("--output 20G -- job out {} hang", 10 * step));
    let mut table = Table::new(&["relayed", "front", "keeper", "both"]);
    let mut totals = Vec::new();
    for steps in 1..=10 {
        assert_eq!(drain(&mut supervisor, step), step);
        // Pages that the two still share count twice.
        let [front, keeper] = both(&supervisor).map(|pid| memory(pid, "RssAnon:").unwrap());
        totals.push(front + keeper);
        if [1, 5, 10].contains(&steps) {
            let sizes = [front, keeper, front + keeper].map(|size| Kibs.show(size));
            table.row(format!("{} MiB", (steps * step) >> 20), sizes);
        }
    }
    supervisor.signal(Signal::TERM);
    supervisor.status();

    let most = totals.iter().copied().fold(0.0, f64::max);
    session
        .target(
            "private memory while relaying 10 GiB",
            Kibs,
            most,
            2.0 * MIB,
        )
        .aim = Some(MIB);
    session.target(
        "its growth after the first GiB",
        Kibs,
        most - totals[0],
        64.0 * KIB,
    );
    table
}

pub fn capture(session: &mut Session) -> Table {
    let cap: u64 = session.mode.pick(64 << 20, 1 << 20);
    let mut table = Table::new(&["the job writes", "cap", "the keeper's peak", "over the cap"]);
    let mut worst = 0.0;
    for (label, on_limit, bytes, status) in [
        ("exactly the cap", "kill", cap, 0),
        ("4 caps, `kill`", "kill", 4 * cap, 122),
        ("4 caps, `truncate`", "truncate", 4 * cap, 0),
    ] {
        let flags = format!("--json --output {cap} --on-output-limit {on_limit}");
        let mut supervisor = session.supervise(&format!("{flags} -- job out {bytes}"));
        // The keeper waits for us to read the result, so its high-water mark can be read till late.
        drain(&mut supervisor, 1);
        let ([_, keeper], mut peak) = (both(&supervisor), 0.0);
        while drain(&mut supervisor, cap / 64) > 0 {
            peak = memory(keeper, "VmHWM:").unwrap_or(peak);
        }
        assert!(supervisor.status() == status && peak > 0.0);
        let ratio = peak / cap as f64;
        worst = ratio.max(worst);
        table.row(
            label,
            [Mibs.show(cap as f64), Mibs.show(peak), Ratio.show(ratio)],
        );
    }
    session.target(
        "memory for captured output, over the cap",
        Ratio,
        worst,
        2.0,
    );
    table
}
