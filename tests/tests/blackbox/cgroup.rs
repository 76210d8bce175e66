//! `--cgroup`, on the guest kernels. `Guest::json` fails if a process or a cgroup is left.

use curfew_tests::{Guest, Kernel, TestDir, assert_has, needs_guests, needs_kernel, parse_result};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

/// An ordinary user on the old kernel and root on the new one, as far as this run has them.
fn guests() -> Vec<Guest> {
    let both = [
        Guest::user(Kernel::Linux6_1),
        Guest::root(Kernel::Linux6_12),
    ];
    both.into_iter()
        .filter(|guest| guest.kernel.is_in_use() && needs_guests())
        .collect()
}

fn run(guest: Guest, arguments: &str) -> Value {
    guest.json(&format!("--cgroup $CGROUP {arguments}"))
}

fn warns_of_escape(result: &Value) -> bool {
    result["caveats"].to_string().contains("cgroup")
}

#[test]
fn memory_of_every_kind_is_held_with_no_overshoot() {
    for guest in guests() {
        for job in [
            "alloc 40",
            "memfd 40",
            "file 40 /dev/shm/file",
            "segment 40",
            "pipes 40",
            "sockets 40",
            "page-tables 40",
        ] {
            let text = format!(
                "supervisor --json --cgroup $CGROUP --memory 16M --open-files 1000 greedy {job} hold; s=$?
                rm -f /dev/shm/file; for id in $(awk 'NR > 1 {{print $2}}' /proc/sysvipc/shm); do ipcrm -m $id; done
                exit $s"
            );
            let result = guest.shell_clean(&text).result();
            assert_has(
                &result,
                json!({"limit": "memory", "exit_status": 123, "cleanup_error": null}),
            );
            let peak = result["usage"]["peak_memory_bytes"].as_u64().unwrap();
            assert!(
                (15 * MIB..=16 * MIB + MIB / 16).contains(&peak),
                "{job}: {result}"
            );
            assert_eq!(result["enforcement"]["memory"]["by"][0], "cgroup");
        }
    }
}

#[test]
fn a_child_over_the_limit_ends_the_job_and_cached_files_do_not() {
    for guest in guests() {
        let result = run(guest, "--memory 16M -c 'greedy alloc 40; sleep 40'");
        assert_eq!(result["limit"], "memory");
        let result = run(
            guest,
            "--memory 32M -c 'greedy file 60 big; cat big >/dev/null'",
        );
        assert_eq!(result["exit_status"], 0, "{result}");
        assert_eq!(
            run(guest, "--memory 16M job raise 9")["outcome"],
            "signaled"
        );
        assert_eq!(run(guest, "--memory 8k true")["limit"], "memory");
    }
}

#[test]
fn the_time_of_children_that_nobody_waits_for_is_exact() {
    for guest in guests() {
        let result = run(guest, "job ignore 17 in-a-row 60 spin 8");
        assert!(
            result["usage"]["cpu_seconds"].as_f64() >= Some(0.48),
            "{result}"
        );
        assert_eq!(
            run(guest, "--cpu 0.3 job ignore 17 in-a-row 999 spin 2")["limit"],
            "cpu_time"
        );
    }
}

#[test]
fn threads_are_bounded_for_the_job_alone_and_processes_are_still_counted() {
    for guest in guests() {
        let result = run(guest, "--nproc 5 job threads 4");
        assert_has(
            &result,
            json!({"exit_status": 0, "enforcement": {"nproc": {"value": 5, "by": ["cgroup"]}}}),
        );
        assert_eq!(run(guest, "--nproc 5 job threads 5")["exit_code"], 99);
        assert_eq!(
            run(guest, "--processes 3 job children 3 hang")["limit"],
            "processes"
        );
    }
}

/// Starts a job in the background, and sets `front` and `keeper` once it runs.
const STARTED: &str = "mkfifo ready
    supervisor --cgroup $CGROUP --result r job leave setsid settled hang then ids hang >ready &
    front=$!; read -r _ keeper _ <ready";

#[test]
fn the_cgroup_is_removed_however_the_job_ends() {
    for guest in guests() {
        assert_eq!(
            run(guest, "--wall 0.3 job leave setsid settled hang then hang")["limit"],
            "wall_time"
        );
        assert_eq!(run(guest, "absent")["outcome"], "not_started");
        assert_eq!(run(guest, "pkill absent")["outcome"], "blocked");
        for victim in ["-TERM $front", "-KILL $front", "-KILL $keeper"] {
            let text = format!(
                "{STARTED}; kill {victim}; wait; while grep -qs 'State:.[^Z]' /proc/$keeper/status; do sleep 0.05; done; cat r"
            );
            assert_eq!(
                parse_result(&guest.shell_clean(&text).stdout)["cleanup_error"],
                Value::Null
            );
        }
    }
}

#[test]
fn the_next_run_removes_a_stale_cgroup_but_no_other() {
    for guest in guests() {
        let text = format!(
            "count() {{ ls -d $CGROUP/*/ | wc -l; }}; mkdir $CGROUP/curfew-mine
            {STARTED}; supervisor --cgroup $CGROUP true; count
            kill -STOP $front $keeper; kill -KILL $front $keeper; wait
            stale=$(ls -d $CGROUP/curfew-????????????????); echo 1 >$stale/cgroup.kill
            while grep -q 'populated 1' $stale/cgroup.events || grep -qs 'State:.[^Z]' /proc/$keeper/status; do sleep 0.05; done; count
            supervisor --cgroup $CGROUP true; count; rmdir $CGROUP/curfew-mine"
        );
        assert_eq!(guest.shell_clean(&text).out(), "2\n2\n1\n");
    }
}

#[test]
fn a_job_cannot_raise_its_limit_or_else_the_result_says_so() {
    let job = "--memory 16M --env CGROUP=$CGROUP -c 'echo max >$(echo $CGROUP/curfew-*/memory.max) && echo raised; greedy alloc 40 hold'";
    for guest in guests() {
        let open = run(guest, job);
        assert_has(&open, json!({"stdout": "raised\n", "limit": "memory"}));
        assert!(warns_of_escape(&open));
    }
    if needs_kernel(Kernel::Linux6_12) {
        for (guest, flags) in [
            (Guest::user(Kernel::Linux6_12), "--confine write"),
            (Guest::root(Kernel::Linux6_1), "--user 1000"),
            (Guest::user(Kernel::Linux6_1), "--isolate always"),
        ] {
            let held = run(guest, &format!("{flags} {job}"));
            assert_has(&held, json!({"stdout": "", "limit": "memory"}));
            assert!(!warns_of_escape(&held), "{held}");
        }
        // Landlock sees no write in this way out.
        let by_clone = |flags: &str| {
            let text = format!(
                "mkdir $CGROUP/other; supervisor --cgroup $CGROUP {flags} greedy clone-into $CGROUP/other; s=$?; rmdir $CGROUP/other; exit $s"
            );
            Guest::user(Kernel::Linux6_12).shell_clean(&text).status
        };
        assert_eq!(
            ["", "--confine write", "--isolate always"].map(by_clone),
            [0, 99, 99]
        );
        let wide = run(
            Guest::user(Kernel::Linux6_12),
            "--confine write --write /sys true",
        );
        assert!(warns_of_escape(&wide));
    }
}

#[test]
fn a_folder_that_will_not_do_is_refused_by_name() {
    let dir = TestDir::new();
    dir.run("supervisor --cgroup . true").assert_says(
        "supervisor",
        125,
        &["--cgroup", "not a cgroup v2"],
    );
    dir.run("supervisor --cgroup absent true").assert_says(
        "supervisor",
        125,
        &["--cgroup", "absent"],
    );
    if !needs_guests() {
        return;
    }
    let user = Guest::user(Kernel::USUAL);
    let refused = |guest: Guest, text: &str, words: &[&str]| {
        guest.shell(text).assert_says("supervisor", 125, words)
    };
    refused(
        user,
        "supervisor --cgroup /sys/fs/cgroup true",
        &["not delegated"],
    );
    refused(
        user,
        "mkdir $CGROUP/a; supervisor --cgroup $CGROUP/a true",
        &["lacks the memory controller"],
    );
    refused(
        user,
        "echo 0 >$CGROUP/cgroup.procs; supervisor --cgroup $CGROUP true",
        &["processes of its own"],
    );
    let outside = "chown -R user $CGROUP; caller uid 1000 -- supervisor --cgroup $CGROUP true";
    refused(Guest::root(Kernel::USUAL), outside, &["--cgroup", "inside"]);
}
