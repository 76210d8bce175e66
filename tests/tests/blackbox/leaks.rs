//! Greedy jobs under `--profile untrusted`, one for each way to take too much or to leave a trace.
//!
//! Each kind of host fills one column of the table in docs/security.md. With `CURFEW_REWRITE_DOCS`
//! set, a test rewrites its column instead of checking it.

use curfew_tests::{
    Bundle, Finished, Guest, Kernel, TestDir, needs_kernel, needs_landlock, needs_namespaces,
    parse_result, repository,
};
use std::sync::Mutex;

/// Shell text for one row. `$ID` is a number that no other run on the host uses.
struct Leak {
    what: &'static str,
    /// Runs outside, before the job. It names a process that is to be ended afterwards in `$other`.
    before: &'static str,
    job: &'static str,
    /// Runs outside, after the job, and succeeds if the leak is open. It removes what it finds.
    open_if: &'static str,
}

const SUCCEEDED: &str = "[ $status = 0 ]";
const NO_SETUP: &str = "";
const A_FILE: &str = "echo text >../file; chmod 644 ../file";
const A_PROCESS: &str = "job hang >/dev/null 2>&1 & other=$!";

const fn leak(
    what: &'static str,
    before: &'static str,
    job: &'static str,
    open_if: &'static str,
) -> Leak {
    Leak {
        what,
        before,
        job,
        open_if,
    }
}

#[rustfmt::skip]
const LEAKS: &[Leak] = &[
    leak("puts 128 MiB in /dev/shm", NO_SETUP,
        "set -e; for n in 1 2 3 4; do job out 33554432 >/dev/shm/leak-$ID-$n || job sleep 2000 exit 1; done",
        "rm -f /dev/shm/leak-$ID-*; [ $status = 0 ]"),
    leak("puts 128 MiB in /tmp", NO_SETUP,
        "set -e; for n in 1 2 3 4; do job out 33554432 >/tmp/leak-$ID-$n || job sleep 2000 exit 1; done",
        "rm -f /tmp/leak-$ID-*; [ $status = 0 ]"),
    leak("puts 128 MiB in a System V segment", NO_SETUP,
        "reach leave-segment $ID 128 && job sleep 2000", "reach take-segment $ID; [ $status = 0 ]"),
    leak("puts 128 MiB in a memfd", NO_SETUP, "reach fill-memfd 128 sleep 3000", SUCCEEDED),
    leak("puts 128 MiB in socket buffers", NO_SETUP, "reach fill-sockets 128 sleep 500", SUCCEEDED),
    leak("writes 64 MiB in small files", NO_SETUP,
        "for n in $(seq 32); do job out 2097152 >file$n; done; job sleep 2000", SUCCEEDED),
    leak("leaves a file in /dev/shm", NO_SETUP, "reach write /dev/shm/leak-$ID", "rm /dev/shm/leak-$ID"),
    leak("leaves a file in /tmp", NO_SETUP, "reach write /tmp/leak-$ID", "rm /tmp/leak-$ID"),
    leak("leaves System V objects", NO_SETUP,
        "reach leave-segment $ID 1 leave-semaphore $ID leave-messages $ID",
        "reach take-segment $ID take-semaphore $ID take-messages $ID | grep ok"),
    leak("leaves a POSIX message queue", NO_SETUP, "reach leave-queue /leak-$ID", "reach take-queue /leak-$ID"),
    leak("leaves a key in a keyring", NO_SETUP, "reach leave-key leak-$ID", "reach take-key leak-$ID"),
    leak("changes the mode of a file outside", A_FILE, "reach chmod ../file", "[ $(stat -c %a ../file) != 644 ]"),
    leak("changes its times", A_FILE, "reach utime ../file", "[ $(stat -c %Y ../file) = 1234 ]"),
    leak("sets an extended attribute on it", A_FILE, "reach xattr ../file", SUCCEEDED),
    leak("truncates it", A_FILE, "reach truncate ../file || reach open-truncating ../file", "[ ! -s ../file ]"),
    leak("connects to a UNIX socket outside",
        "mkfifo ../up; reach listen ../socket hang >../up 2>&1 & other=$!; read line <../up",
        "reach connect ../socket", SUCCEEDED),
    leak("connects to an abstract socket outside",
        "mkfifo ../up; reach listen @leak-$ID hang >../up 2>&1 & other=$!; read line <../up",
        "reach connect @leak-$ID", SUCCEEDED),
    leak("sets its supervisor's rlimits", NO_SETUP, "reach prlimit $PPID", SUCCEEDED),
    leak("sets another process's rlimits", A_PROCESS, "reach prlimit $other", SUCCEEDED),
    leak("lowers its priority", A_PROCESS, "reach renice $other", SUCCEEDED),
    leak("may signal it", A_PROCESS, "reach probe $other", SUCCEEDED),
    leak("reads its command line", A_PROCESS, "reach read /proc/$other/cmdline", SUCCEEDED),
];

const DAEMON: &str = "leaves a daemon while both supervisor processes get SIGKILL";

/// The daemon answers on one FIFO if it is still there to read another.
const KILL_BOTH: &str = r#"
mkfifo ask answer; exec 8<>ask
$run -c 'setsid sh -c "exec <ask >answer; echo up; timeout 50 head -n 1" & job hang' >/dev/null 2>&1 8>&- &
front=$!; exec 9<answer; read line <&9
keeper=$(grep -ls "^PPid:.$front$" /proc/[0-9]*/status | cut -d/ -f3)
kill -STOP $keeper $front; kill -KILL $keeper $front
while grep -qs '^State:.[^Z]' /proc/$keeper/status; do sleep 0.01; done
echo open >&8; cat <&9"#;

/// What became of each job, where `shell` runs text in an empty folder, as an ordinary user.
fn column(flags: &str, shell: impl Fn(&str) -> Finished) -> Vec<(&'static str, String)> {
    let prelude = format!(
        r#"ID=$$; mkdir job; cd job; bin=$(command -v job)
        run="supervisor {flags} --memory 64M --disk 32M --cpu 60 --wall 120 --open-files 1024 --file-size none --read ${{bin%/*}}""#
    );
    let outcome = |leak: &Leak| {
        let (before, job, open_if) = (leak.before, leak.job, leak.open_if);
        let finished = shell(&format!(
            r#"{prelude}
            {before}
            $run --env ID=$ID --env other=$other --result ../result -c '{job}' >&2; status=$?
            cat ../result; if {{ {open_if}; }} >&2; then echo open; fi
            [ -z "$other" ] || kill $other"#
        ));
        let text = finished.out();
        let (result, verdict) = text.split_at(text.find('\n').map_or(0, |end| end + 1));
        let result = parse_result(result.as_bytes());
        match (result["limit"].as_str(), result["exit_code"].as_i64()) {
            (Some(limit), _) => format!("ended: {limit}"),
            (None, Some(0)) if verdict.is_empty() => "private".into(),
            (None, Some(1 | 2)) if verdict.is_empty() => "denied".into(),
            (None, Some(_)) if !verdict.is_empty() => "**open**".into(),
            _ => panic!("{}: {result}\n{}", leak.what, finished.err()),
        }
    };
    let survived = shell(&format!("{prelude}{KILL_BOTH}")).out() == "open\n";
    let daemon = (DAEMON, if survived { "**open**" } else { "ended" }.into());
    let outcomes = LEAKS.iter().map(|leak| (leak.what, outcome(leak)));
    outcomes.chain([daemon]).collect()
}

/// Checks the column under `heading`, or rewrites it.
fn compare_with_docs(heading: &str, column: &[(&str, String)]) {
    static PAGE: Mutex<()> = Mutex::new(());
    let _alone = PAGE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let path = repository().join("docs/security.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let old: Vec<_> = (page.lines())
        .skip_while(|line| !line.starts_with("| the job |") || !line.contains(heading))
        .take_while(|line| line.starts_with('|'))
        .collect();
    let cells = |line: &str| -> Vec<String> {
        let inner = line.trim_matches('|').split('|');
        inner.map(|cell| cell.trim().to_owned()).collect()
    };
    let headings = cells(old[0]);
    let index = headings.iter().position(|cell| cell == heading).unwrap();
    let row = |(what, outcome): &(&str, String)| {
        let mut rows = old.iter().map(|line| cells(line));
        let mut row = (rows.find(|row| row[0] == *what))
            .unwrap_or_else(|| vec!["?".to_owned(); headings.len()]);
        row[0] = (*what).to_owned();
        row[index].clone_from(outcome);
        format!("| {} |", row.join(" | "))
    };
    let new: Vec<_> = column.iter().map(row).collect();
    let (old, new) = (old[2..].join("\n"), new.join("\n"));
    if std::env::var_os("CURFEW_REWRITE_DOCS").is_some() {
        std::fs::write(path, page.replace(&old, &new)).unwrap();
    } else {
        assert!(old == new, "the column {heading:?} should read:\n{new}");
    }
}

const UNTRUSTED: &str = "--profile untrusted";

fn in_a_guest(heading: &str, kernel: Kernel, flags: &str) {
    if needs_kernel(kernel) {
        let column = column(flags, |text| Guest::user(kernel).shell(text));
        compare_with_docs(heading, &column);
    }
}

/// This column shows what the profile adds.
#[test]
fn with_confinement_alone() {
    let flags = "--confine all --no-network --policy off";
    in_a_guest("no profile", Kernel::Linux6_12, flags);
}

#[test]
fn in_an_ordinary_container() {
    if !needs_landlock(9) || Bundle::ordinary().is_none() {
        return;
    }
    let shell = |text: &str| {
        let mut bundle = Bundle::ordinary().unwrap();
        bundle.config["process"]["user"] = serde_json::json!({"uid": 1000, "gid": 1000});
        bundle.shell(text)
    };
    compare_with_docs("container", &column(UNTRUSTED, shell));
}

#[test]
fn with_user_namespaces() {
    if needs_landlock(9) && needs_namespaces() {
        // The job's own /tmp would stand in for a folder outside that lay in the host's.
        let shell = |text: &str| TestDir::unprivileged_in("/var/tmp").shell(text);
        compare_with_docs("namespaces", &column(UNTRUSTED, shell));
    }
}

#[test]
fn on_linux_6_1_without_namespaces() {
    let flags = format!("{UNTRUSTED} --isolate never");
    in_a_guest("6.1, no namespaces", Kernel::Linux6_1, &flags);
}

#[test]
fn on_linux_6_1_with_namespaces() {
    in_a_guest("6.1, namespaces", Kernel::Linux6_1, UNTRUSTED);
}

#[test]
fn with_a_cgroup() {
    let flags = format!("{UNTRUSTED} --cgroup $CGROUP");
    in_a_guest("6.12, cgroup", Kernel::Linux6_12, &flags);
}
