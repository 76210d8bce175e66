//! `--isolate`: the job's own namespaces, and what happens where the host has none.

use curfew_tests::{
    Bundle, Guest, TestDir, assert_has, needs_landlock, needs_namespaces, needs_programs,
    needs_root, staged, wait_until,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

const ISOLATED: &str = "supervisor --isolate always";

fn both_users() -> Vec<TestDir> {
    let dirs = [TestDir::new(), TestDir::unprivileged()];
    dirs.into_iter().filter(|_| needs_namespaces()).collect()
}

#[test]
fn the_job_keeps_its_ids_and_sees_only_its_own_processes() {
    for dir in both_users() {
        let outsider = dir.start_ready("job ready hang");
        let job = "id -u; id -g; pwd";
        let inside = dir.run(&format!("{ISOLATED} -c '{job}'"));
        assert_eq!(inside.out(), dir.shell(job).out(), "{}", inside.err());
        let job = format!(
            "cd /proc; set -- [0-9]*; echo $# $PPID; reach probe {0} read {0}/cmdline read 1/environ read 1/root/etc",
            outsider.pid()
        );
        for shield in ["", "--no-shield"] {
            assert_eq!(
                dir.run(&format!("{ISOLATED} {shield} -c '{job}'")).words(),
                "2 1 ESRCH ENOENT EACCES EACCES"
            );
        }
        drop(outsider);
        let result = dir.json("--isolate auto job leave setsid settled hang then exit 3");
        let isolate = json!({"value": "auto", "by": ["namespaces"]});
        assert_has(
            &result,
            json!({"exit_status": 3, "enforcement": {"isolate": isolate}, "usage": {"leftover_processes": 1}}),
        );
    }
}

#[test]
fn nothing_survives_a_sigkill_of_both_supervisor_processes() {
    for dir in both_users() {
        let line = format!("{ISOLATED} job leave setsid orphan settled hang then ready hang");
        let mut front = dir.start_ready(&line);
        let children = format!("/proc/{0}/task/{0}/children", front.pid());
        let keeper = std::fs::read_to_string(children).unwrap();
        let keeper = Pid::from_raw(keeper.trim().parse().unwrap()).unwrap();
        front.signal(Signal::STOP);
        kill_process(keeper, Signal::KILL).unwrap();
        front.signal(Signal::KILL);
        front.status();
        wait_until("the job is gone", || dir.is_clean());
    }
}

#[test]
fn signals_and_limits_reach_an_isolated_job() {
    for dir in both_users() {
        for group in ["", "--same-group"] {
            let running = dir.start_ready(&format!("{ISOLATED} {group} job trap 15 ready hang"));
            running.signal(Signal::TERM);
            assert_eq!(running.finish().out(), "got 15\n");
        }
        let result = dir.json("--isolate always --memory 20M job children 3 alloc 10 hang");
        assert_eq!(result["limit"], "memory");
    }
}

#[test]
fn shared_memory_is_the_jobs_own_and_bounded() {
    for dir in both_users() {
        let name = format!("/dev/shm/curfew-test-{}", std::process::id());
        let made = dir.run(&format!("{ISOLATED} -c 'touch {name}; ls /dev/shm'"));
        assert_eq!(made.words(), name["/dev/shm/".len()..]);
        assert!(!std::path::Path::new(&name).exists());
        let size = "stat -f -c %b*%S /dev/shm";
        let size = dir.run(&format!("{ISOLATED} --memory 32M -c 'echo $(($({size})))'"));
        assert_eq!(size.words(), (33 << 20).to_string());
    }
}

#[test]
fn under_confinement_tmp_is_private_and_the_rest_is_read_only() {
    if !needs_namespaces() || !needs_landlock(3) {
        return;
    }
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        let other = TestDir::unprivileged_in("/var/tmp");
        other.shell("touch file");
        let (file, note) = (other.path("file"), format!("/tmp/{}", std::process::id()));
        let job = format!(
            "reach write own chmod own write $HOME/x write {note} chmod {0} utime {0} write {0} fchmod-stdin unmount /tmp",
            file.display()
        );
        for confine in [
            "write".into(),
            format!("all --read {}", staged("").display()),
        ] {
            let flags = format!("--no-shield --confine {confine} --stdin {}", file.display());
            let finished = dir.run(&format!("{ISOLATED} {flags} --result ../r -c '{job}'"));
            assert_eq!(
                finished.words(),
                "ok ok ok ok EROFS EROFS EROFS EROFS EPERM"
            );
            assert!(dir.path("own").exists() && !std::path::Path::new(&note).exists());
            assert_eq!(
                dir.result("../r")["enforcement"]["confine"]["by"],
                json!(["landlock", "namespaces"])
            );
            dir.assert_clean();
        }
    }
}

#[test]
fn a_write_of_tmp_shares_the_hosts_wherever_it_is_given() {
    if !needs_namespaces() || !needs_landlock(3) {
        return;
    }
    let dir = TestDir::unprivileged_in("/tmp");
    dir.write("job/profile", "--write /tmp");
    for (flags, is_shared) in [
        ("", false),
        ("--profile job/profile", true),
        ("--write /tmp", true),
    ] {
        let finished = dir.run(&format!(
            "{ISOLATED} --confine write --cwd job {flags} touch ../note"
        ));
        assert_eq!(dir.path("note").exists(), is_shared, "{}", finished.err());
        dir.shell("rm -f note");
    }
}

#[test]
fn root_and_user_keep_their_meaning() {
    if !needs_root() || !needs_namespaces() {
        return;
    }
    let dir = TestDir::new();
    let job = "-c 'id -u; touch made ~/x; stat -c %u /etc/passwd'";
    let finished = dir.run(&format!("{ISOLATED} --user 1234 --confine write {job}"));
    assert_eq!(finished.words(), "1234 0", "{}", finished.err());
    dir.run(&format!("{ISOLATED} chown 77 made"));
    assert_eq!(dir.run("stat -c %u:%g made").words(), "77:1234");
    let job = "reach unmount /proc unmount /dev/shm";
    assert_eq!(
        dir.run(&format!("{ISOLATED} --no-shield {job}")).words(),
        "EPERM EPERM"
    );
}

#[test]
fn a_host_that_refuses_any_step_falls_back_or_refuses() {
    if !needs_namespaces() || !needs_programs(&["strace"]) {
        return;
    }
    let dir = TestDir::unprivileged();
    for call in [
        "mount",
        "unshare",
        "fsmount",
        "move_mount",
        "mount_setattr",
        "setns",
    ] {
        let host = format!("strace -f -o /dev/null -e inject={call}:error=EPERM supervisor");
        let job = "--confine write -c 'echo once >>ran'";
        dir.run(&format!("{host} --isolate always {job}"))
            .assert_says("supervisor", 125, &["--isolate always", "not permitted"]);
        assert!(!dir.path("ran").exists());
        let result = dir
            .run(&format!("{host} --json --isolate auto {job}"))
            .result();
        assert_has(
            &result,
            json!({"exit_status": 0, "enforcement": {"isolate": {"by": []}}}),
        );
        assert!(
            result["caveats"].to_string().contains("namespaces"),
            "{result}"
        );
        assert_eq!(dir.shell("cat ran; rm ran").words(), "once");
        dir.assert_clean();
    }
}

#[test]
fn an_ordinary_container_has_no_namespaces_to_give() {
    let Some(bundle) = Bundle::ordinary() else {
        return;
    };
    assert_eq!(bundle.json("--isolate always true")["exit_status"], 125);
    assert_has(
        &bundle.json("--isolate auto true"),
        json!({"exit_status": 0, "enforcement": {"isolate": {"by": []}}}),
    );
}

#[test]
fn older_kernels_isolate_too() {
    for guest in Guest::all() {
        let job = "mkdir d; touch d/f; supervisor --isolate always --read-only d/f -c 'echo $PPID; reach write d/f rename d e write /dev/shm/x'";
        assert_eq!(guest.shell_clean(job).words(), "1 EROFS EBUSY ok");
    }
}
