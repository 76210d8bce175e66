//! What the confining profiles add to `/bin/true`, beside `bwrap`.

use crate::rounds::{Estimate, median, samples};
use crate::session::Session;
use crate::target::Unit::{Millis, Ratio};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;
use curfew_tests::{Running, TestDir, repository};
use serde_json::Value;
use std::path::Path;
use std::process::Stdio;

/// Those that `untrusted` makes.
const MOUNTS: &str =
    "--ro-bind / / --dev-bind /dev /dev --proc /proc --tmpfs /tmp --tmpfs /dev/shm";

/// A HOME with this many entries, some credentials among them.
fn home(parent: &Path, entries: usize) -> TestDir {
    let home = TestDir::new_in(parent);
    for name in [
        ".ssh/id",
        ".ssh/config",
        ".aws/credentials",
        ".config/gh/hosts.yml",
        ".bash_history",
        ".cache/x",
        ".npm/x",
        ".cargo/git/x",
        ".cargo/registry/x",
        "go/pkg/x",
    ] {
        home.write(name, "");
    }
    let made = std::fs::read_dir(home.path("")).unwrap().count();
    (made..entries).for_each(|index| home.write(&index.to_string(), ""));
    home
}

/// The options with which `bwrap` opens and hides the paths that `agent` does, and leaves the network open.
fn like_agent(session: &Session, home: &TestDir) -> String {
    let line = format!("{} plan --json --profile agent", ours("supervisor"));
    let mut plan = session.command(&line);
    plan.env("HOME", home.path("")).stdout(Stdio::piped());
    let plan: Value = serde_json::from_str(&Running::start(&mut plan).finish().out()).unwrap();
    let paths = |key: &str| {
        let paths = plan[key].as_array().unwrap().iter();
        paths.map(|path| path.as_str().unwrap())
    };
    let mut options = String::from("--share-net --ro-bind / / --dev-bind /dev /dev --proc /proc");
    for path in paths("write") {
        options += &format!(" --bind {path} {path}");
    }
    for path in paths("hidden") {
        options += &if Path::new(path).is_dir() {
            format!(" --tmpfs {path}")
        } else {
            format!(" --ro-bind /dev/null {path}")
        };
    }
    options
}

pub fn time(session: &mut Session) -> Table {
    // The profile does without namespaces where it must, and that would be no fair match.
    let tried = session.supervise("--json --profile untrusted -- /bin/true");
    let enforcement = tried.finish().result()["enforcement"].to_string();
    assert!(enforcement.contains("namespaces"), "{enforcement}");

    let folder = session.dir.path("").display().to_string();
    let bwrap = format!("{} --unshare-all --die-with-parent", installed("bwrap"));
    let profile = |name| format!("{} --profile {name} --", ours("supervisor"));
    // Outside /tmp, which `agent` opens. A run that was interrupted has left its own there.
    let homes = repository().join("target/bench-homes");
    let _ = std::fs::remove_dir_all(&homes);
    std::fs::create_dir_all(&homes).unwrap();
    let (usual, crowded) = (home(&homes, 100), home(&homes, 2000));
    let contenders = [
        ("`/bin/true` alone", String::new(), &usual),
        (
            "`bwrap`, with the mounts of `untrusted`",
            format!("{bwrap} {MOUNTS} --bind {folder} {folder}"),
            &usual,
        ),
        ("`untrusted`", profile("untrusted"), &usual),
        (
            "`bwrap`, with the paths of `agent`",
            format!("{bwrap} {}", like_agent(session, &usual)),
            &usual,
        ),
        (
            "`agent`, with 100 entries in HOME",
            profile("agent"),
            &usual,
        ),
        ("`agent`, with 2,000", profile("agent"), &crowded),
    ];
    let mut times = samples(
        session.mode.pick(1000, 3),
        &contenders,
        |(_, prefix, home)| {
            let mut command = session.command(&format!("{prefix} /bin/true"));
            Session::time_command(command.env("HOME", home.path("")), 0)
        },
    );
    let [alone, plain_bwrap, untrusted, agents_bwrap, agent, crowded] = &times;
    for (name, ours, peers, must) in [
        (
            "time added by `untrusted`, over `bwrap`'s",
            untrusted,
            plain_bwrap,
            Some(0.6),
        ),
        (
            "time added by `agent`, over `bwrap`'s with the same paths",
            agent,
            agents_bwrap,
            Some(0.7),
        ),
        (
            "the same with 2,000 entries in HOME",
            crowded,
            agents_bwrap,
            None,
        ),
        (
            "time added by `agent`, over `bwrap`'s with the mounts of `untrusted`",
            agent,
            plain_bwrap,
            None,
        ),
    ] {
        let ratio = Estimate::added_ratio(ours, peers, alone);
        session.target(name, Ratio, ratio, must).aim = must.and(Some(0.4));
    }
    let (alone, mut table) = (median(&mut times[0]), Table::new(&["command", "adds"]));
    for ((label, ..), times) in contenders.iter().zip(&mut times).skip(1) {
        table.row(label, [Millis.show(median(times) - alone)]);
    }
    table
}
