//! The shield, `--confine`, `--no-network` and `--user`.

use curfew_tests::{TestDir, assert_has, needs_landlock, needs_root, staged};
use serde_json::json;

/// The answers of a job's attempts, with spaces between them.
fn attempts(dir: &TestDir, line: &str) -> String {
    let finished = dir.run(line);
    assert_eq!(finished.status, 0, "{}", finished.err());
    finished.out().trim().replace('\n', " ")
}

#[test]
fn the_shield_hides_the_supervisor_and_other_outsiders() {
    if !needs_landlock(6) {
        return;
    }
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        let outsider = dir.start_ready("job ready hang");
        let job = format!(
            "-c 'job probe $PPID open /proc/$PPID/environ probe {0} open /proc/{0}/environ probe $$'",
            outsider.pid()
        );
        assert_eq!(
            attempts(&dir, &format!("supervisor {job}")),
            "EPERM EACCES EPERM EACCES ok"
        );
        assert_eq!(
            attempts(&dir, &format!("supervisor --no-shield {job}")),
            "ok ok ok ok ok"
        );
    }
}

#[test]
fn without_landlock_the_shield_still_guards_the_supervisor() {
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        let line = "caller deny landlock ENOSYS -- supervisor --result r -c 'job probe $PPID probe -$PPID open /proc/$PPID/environ probe $$'";
        assert_eq!(attempts(&dir, line), "EPERM EPERM EACCES ok");
        assert_eq!(
            dir.result("r")["enforcement"]["shield"]["by"],
            json!(["no_new_privs", "capabilities", "seccomp"])
        );
    }
}

#[test]
fn an_older_landlock_gives_what_it_can() {
    if !needs_landlock(4) || !curfew_tests::needs_programs(&["strace"]) {
        return;
    }
    let dir = TestDir::new();
    let outsider = dir.start_ready("job ready hang");
    // The first call asks for the ABI.
    let with_abi = |abi| {
        format!(
            "strace -o /dev/null -e inject=landlock_create_ruleset:retval={abi}:when=1 supervisor"
        )
    };
    let job = format!(
        "-c 'mkdir a; touch f; ln f a/f; job open a/f probe $PPID open /proc/{0}/environ probe {0}'",
        outsider.pid()
    );
    assert_eq!(
        attempts(&dir, &format!("{} --result r {job}", with_abi(4))),
        "ok EPERM EACCES ok"
    );
    assert!(
        dir.result("r")["caveats"][0]
            .as_str()
            .unwrap()
            .contains("signal scope")
    );
}

#[test]
fn the_shield_takes_privileges_away() {
    if !needs_root() {
        return;
    }
    let dir = TestDir::new();
    let sets = dir.run("supervisor grep ^Cap /proc/self/status").out();
    let beyond_docker = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & !0xa804_25fb;
    assert!(
        sets.lines().count() == 5 && sets.lines().all(|line| beyond_docker(line) == 0),
        "{sets}"
    );
    assert!(
        dir.run("supervisor --no-shield grep ^CapEff /proc/self/status")
            .out()
            .lines()
            .any(|line| beyond_docker(line) != 0)
    );

    dir.shell("install -m 4755 \"$(command -v id)\" id");
    assert_eq!(dir.run("supervisor --user 65534 ./id -u").out(), "65534\n");
    assert_eq!(
        dir.run("supervisor --user 65534 --no-shield ./id -u").out(),
        "0\n"
    );
}

#[test]
fn a_job_that_starves_its_keeper_of_fds_is_ended() {
    if !curfew_tests::needs_programs(&["prlimit"]) {
        return;
    }
    let result = TestDir::unprivileged().json(
        "-c 'job leave setsid settled hang then; prlimit --nofile=0 --pid $PPID; job spin 9000'",
    );
    assert_has(&result, json!({"outcome": "error", "cleanup_error": null}));
}

#[test]
fn a_confined_job_writes_only_in_its_own_places() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write("inside/a/file", "");
    dir.write("outside", "intact");
    let allowed = "mkdir b && ln a/file b/link && mv a b && touch ~/x && echo hi >/dev/null && echo hi >/dev/stdout && cat ../outside >copy && rm $(mktemp -p /dev/shm)";
    let result = dir.json(&format!("--confine write --cwd inside -c '{allowed}'"));
    assert_has(
        &result,
        json!({"exit_status": 0, "enforcement": {"confine": {"value": "write", "by": ["landlock"]}}}),
    );

    let job = "job create ../outside truncate ../outside create ../new create ../../tmp/new";
    assert_eq!(
        attempts(
            &dir,
            &format!("supervisor --confine write --cwd inside {job}")
        ),
        "EACCES EACCES EACCES EACCES"
    );
    for denied in [
        "rm ../outside",
        "mv ../outside .",
        "ln -s ../outside s; echo >s",
        "ln ../outside h",
        "mknod null c 1 3",
    ] {
        assert_ne!(
            dir.json(&format!("--confine write --cwd inside -c '{denied}'"))["exit_status"],
            0,
            "{denied}"
        );
    }
    assert_eq!(dir.read("outside"), b"intact");
}

#[test]
fn confine_all_limits_reading_too() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    ["inside/own", "secret", "granted", "input"]
        .iter()
        .for_each(|name| dir.write(name, ""));
    let job = "job open own open /etc/passwd open ../granted open /dev/stdin open ../secret open .. create ../granted";
    let line = format!(
        "supervisor --confine all --cwd inside --stdin input --read granted --read {} {job}",
        staged("").display()
    );
    assert_eq!(attempts(&dir, &line), "ok ok ok ok EACCES EACCES EACCES");
    dir.run("supervisor --confine all job")
        .assert_says("supervisor", 126, &["--read"]);
}

#[test]
fn no_network_leaves_only_local_sockets() {
    let dir = TestDir::new();
    // Unix, then TCP and UDP over IPv4, IPv6, netlink (which lists interfaces) and packet sockets.
    let job = "job socket 1 1 socket 2 1 socket 2 2 socket 10 2 socket 16 3 socket 17 3 io-uring";
    assert_eq!(
        attempts(&dir, &format!("supervisor --no-network {job}")),
        "ok EPERM EPERM EPERM ok EPERM ENOSYS"
    );
    assert_eq!(attempts(&dir, "supervisor job socket 2 1"), "ok");
    assert_eq!(
        dir.json("--no-network --no-shield true")["enforcement"]["no_network"],
        json!({"value": true, "by": ["seccomp"]})
    );
    if dir.run("job socket32").out() == "ok\n" {
        assert_eq!(
            attempts(&dir, "supervisor --no-network job socket32"),
            "EPERM"
        );
    }
}

#[test]
fn another_user_owns_the_jobs_pipes_and_scratch() {
    if !needs_root() {
        return;
    }
    let closed =
        "mkdir -m 700 mine; TMPDIR=$PWD/mine supervisor --user 1234 --scratch -c 'touch ~/file'";
    assert_eq!(TestDir::new().shell(closed).status, 0);
    let job = "-c 'echo $(id -u) $(id -G) $(stat -c %u:%g ~) >/dev/stdout; grep CapPrm /proc/self/status; job leave settled hang then'";
    let result = TestDir::new().json(&format!("--user 1234:5678 --scratch {job}"));
    assert_eq!(
        result["stdout"],
        "1234 5678 1234:5678\nCapPrm:\t0000000000000000\n"
    );
    assert_eq!(
        TestDir::unprivileged()
            .run("supervisor --user 65534 id -u")
            .out(),
        "65534\n"
    );
}

#[test]
fn containment_that_the_kernel_cannot_give_keeps_the_job_from_running() {
    let dir = TestDir::unprivileged();
    for (host, flags) in [
        ("deny landlock ENOSYS", "--confine write"),
        ("deny landlock EPERM", "--confine all"),
        ("deny landlock_restrict EPERM", "--confine write"),
        ("deny seccomp EPERM", "--no-network"),
        ("deny seccomp ENOSYS", "--no-network"),
        ("", "--user 4321"),
    ] {
        let flag = flags.split(' ').next().unwrap();
        dir.run(&format!("caller {host} -- supervisor {flags} touch ran"))
            .assert_says("supervisor", 125, &[flag]);
        assert!(!dir.path("ran").exists());
        dir.assert_clean();
    }
}
