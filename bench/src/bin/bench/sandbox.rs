//! What the confining profiles add to `/bin/true`, beside `bwrap`.

use crate::rounds::{Estimate, median, samples};
use crate::session::Session;
use crate::target::Unit::{Millis, Ratio};
use curfew_bench::peers::{installed, ours};
use curfew_bench::table::Table;
use curfew_tests::{TestDir, repository};

/// Those that `untrusted` makes.
const MOUNTS: &str =
    "--ro-bind / / --dev-bind /dev /dev --proc /proc --tmpfs /tmp --tmpfs /dev/shm";

/// A HOME with this many entries, some credentials among them. It is outside /tmp, which `agent` opens.
fn home(entries: usize) -> TestDir {
    let home = TestDir::new_in(repository().join("target"));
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

pub fn time(session: &mut Session) -> Table {
    // The profile does without namespaces where it must, and that would be no fair match.
    let tried = session.supervise("--json --profile untrusted -- /bin/true");
    let enforcement = tried.finish().result()["enforcement"].to_string();
    assert!(enforcement.contains("namespaces"), "{enforcement}");

    let folder = session.dir.path("").display().to_string();
    let bwrap = format!("{} --unshare-all --die-with-parent", installed("bwrap"));
    let profile = |name| format!("{} --profile {name} --", ours("supervisor"));
    let (usual, crowded) = (home(100), home(2000));
    let contenders = [
        ("`/bin/true` alone", String::new(), &usual),
        (
            "`bwrap --unshare-all`",
            format!("{bwrap} {MOUNTS} --bind {folder} {folder}"),
            &usual,
        ),
        ("`untrusted`", profile("untrusted"), &usual),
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
    for (index, must) in [(2, Some(0.6)), (3, Some(0.7)), (4, None)] {
        let name = format!("time added by {}, over `bwrap`'s", contenders[index].0);
        let ratio = Estimate::added_ratio(&times[index], &times[1], &times[0]);
        session.target(&name, Ratio, ratio, must).aim = must.and(Some(0.4));
    }
    let (alone, mut table) = (median(&mut times[0]), Table::new(&["command", "adds"]));
    for ((label, ..), times) in contenders.iter().zip(&mut times).skip(1) {
        table.row(label, [Millis.show(median(times) - alone)]);
    }
    table
}
