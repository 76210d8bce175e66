//! The output cap, and readers of every kind.

use curfew_tests::{Running, TestDir, assert_has, read_all, wait_until, with_enough_time};
use rustix::process::Signal;
use serde_json::json;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

/// What `job out N` writes.
pub fn pattern(range: std::ops::Range<usize>) -> Vec<u8> {
    range.map(|at| (at % 251) as u8).collect()
}

/// Hosts on which the supervisor must write in a different way.
const HOSTS: [&str; 3] = ["", "deny nowait ENOSYS", "deny splice EPERM nonblock 1"];

#[test]
fn exactly_the_cap_passes_and_one_byte_more_does_not() {
    let dir = TestDir::new();
    for cap in [1, 1000, 3_000_000] {
        let at_cap = dir.run(&format!(
            "supervisor --output {cap} job out {cap} err {cap}"
        ));
        assert!(
            at_cap.status == 0
                && at_cap.stdout == pattern(0..cap)
                && at_cap.stderr == pattern(0..cap)
        );
        let over = dir.run(&format!("supervisor --output {cap} job out {}", cap + 1));
        over.assert_says("supervisor", 122, &["--output"]);
        assert!(over.stdout == pattern(0..cap));
    }
    let expected = json!({
        "limit": "output", "exit_code": 122, "output_limit_exceeded": true, "stderr_bytes": 11,
        "stderr_truncated": true, "stdout_truncated": false,
    });
    assert_has(&dir.json("--output 10 job err 11"), expected);
}

#[test]
fn an_endless_flood_is_ended() {
    assert_has(
        &TestDir::new().json("--output 4 -c 'trap \"\" TERM; yes'"),
        json!({"limit": "output", "stdout": "y\ny\n"}),
    );
}

#[test]
fn our_line_starts_on_a_line_of_its_own() {
    let merged = TestDir::new()
        .shell("supervisor --output 3 printf abcd 2>&1")
        .out();
    assert!(merged.starts_with("abc\nsupervisor: "), "{merged}");
    let finished = TestDir::new().run("supervisor --output 3 -c 'printf abcd >&2'");
    assert!(
        finished.err().starts_with("abc\nsupervisor: "),
        "{}",
        finished.err()
    );
}

#[test]
fn captured_text_is_whole_characters() {
    let dir = TestDir::new();
    assert_has(
        &dir.json("--output 4 printf €€"),
        json!({"stdout": "€", "stdout_bytes": 6}),
    );
    assert_eq!(
        dir.run("supervisor --output 4 printf €€").stdout,
        "€€".as_bytes()[..4]
    );
    assert_eq!(
        dir.json(r#"printf 'a\377\0"\\\342\202'"#)["stdout"],
        "a\u{fffd}\0\"\\\u{fffd}"
    );
}

#[test]
fn truncating_keeps_the_head_and_the_tail() {
    let dir = TestDir::new();
    let expected = json!({
        "outcome": "exited", "exit_status": 3, "stdout": "1\n2\n[... 283 bytes left out ...]\n\n100\n",
        "stdout_bytes": 292, "stdout_truncated": true,
    });
    assert_has(
        &dir.json("--output 9 --on-output-limit truncate -c 'seq 100; exit 3'"),
        expected,
    );

    let relayed = |bytes| {
        dir.run(&format!(
            "supervisor --output 1000000 --on-output-limit TRUNCATE job out {bytes}"
        ))
        .stdout
    };
    assert!(relayed(1_000_000) == pattern(0..1_000_000));
    let marker = b"\n[... 4000000 bytes left out ...]\n".to_vec();
    assert!(
        relayed(5_000_000) == [pattern(0..500_000), marker, pattern(4_500_000..5_000_000)].concat()
    );
}

#[test]
fn output_is_relayed_live() {
    let dir = TestDir::new();
    let mut running = Running::start(
        dir.command("supervisor -i job ready read say more")
            .stdin(std::process::Stdio::piped()),
    );
    assert_eq!(running.line(), "ready");
    assert_eq!(running.finish().out(), "more\n");
}

#[test]
fn a_slow_reader_gets_every_byte() {
    let dir = TestDir::new();
    for host in HOSTS {
        let running = dir.start(&format!(
            "caller {host} -- supervisor --output 9M job out 8000000"
        ));
        let stdout = running.0.stdout.as_ref().unwrap();
        wait_until("the pipe is full", || {
            rustix::io::ioctl_fionread(stdout).unwrap() > 30_000
        });
        let finished = running.finish();
        assert!(
            finished.status == 0 && finished.stdout == pattern(0..8_000_000),
            "{host}"
        );
    }
}

#[test]
fn a_reader_that_starts_after_the_jobs_end_gets_every_byte() {
    let dir = TestDir::new();
    let running = dir.start("supervisor job out 120000 create done");
    wait_until("the job is done", || dir.path("done").exists());
    assert!(running.finish().stdout == [pattern(0..120_000), b"ok\n".into()].concat());
}

#[test]
fn short_lines_do_not_fill_the_pipe_of_a_caller_that_waits_first() {
    let dir = TestDir::new();
    let mut running = dir.start(&format!("supervisor job {}", "say x sleep 1 ".repeat(100)));
    assert_eq!(running.status(), 0);
    assert_eq!(running.finish().stdout.len(), 200);
}

#[test]
fn a_reader_that_never_reads_delays_no_limit() {
    let dir = TestDir::new();
    for host in HOSTS {
        with_enough_time(|wall| {
            let mut running = dir.start(&format!(
                "caller {host} -- supervisor --wall {wall} --result r job fork 1 out 400000 err 400000"
            ));
            assert_eq!(running.status(), 124);
            let filled_the_pipe = dir.result("r")["stdout_bytes"].as_u64() > Some(64 << 10);
            filled_the_pipe.then_some(())
        });
        assert_has(
            &dir.result("r"),
            json!({"stdout_truncated": true, "stdout": null}),
        );
        dir.assert_clean();
    }
    // The job is ended at the cap, and its output then waits for the reader until a cancel.
    let mut running = dir.start("supervisor --output 100k --result r job ids out 900000 hang");
    let job = format!("/proc/{}", running.line().split(' ').next().unwrap());
    wait_until("the job is gone", || !std::fs::exists(&job).unwrap());
    running.signal(Signal::TERM);
    assert_eq!(running.status(), 122);
}

#[test]
fn output_that_nobody_took_is_reported() {
    let dir = TestDir::new();
    let running = with_enough_time(|wall| {
        let mut running = dir.start(&format!(
            "supervisor --wall {wall} --result r job out 100000"
        ));
        (running.status() != 124).then_some(running)
    });
    assert_has(
        &dir.result("r"),
        json!({"outcome": "error", "exit_code": 0, "stdout_truncated": true, "stdout_bytes": 100_000}),
    );
    running
        .finish()
        .assert_says("supervisor", 125, &["dropped"]);
}

#[test]
fn a_reader_that_closes_closes_the_jobs_pipe() {
    let dir = TestDir::new();
    for flags in ["--output 1T", "--output none"] {
        let mut running = dir.start_ready(&format!("supervisor {flags} --result r yes ready"));
        drop(running.0.stdout.take());
        assert_eq!(running.status(), 141);
        assert_has(
            &dir.result("r"),
            json!({"outcome": "signaled", "signal": "SIGPIPE"}),
        );
    }
}

#[test]
fn a_socket_is_a_reader_too() {
    let dir = TestDir::new();
    let start = |line: &str| {
        let (ours, theirs) = UnixStream::pair().unwrap();
        (
            Running::start(dir.command(line).stdout(OwnedFd::from(theirs))),
            ours,
        )
    };
    for host in HOSTS {
        let (mut running, socket) = start(&format!(
            "caller {host} -- supervisor --output 9M job out 3000000"
        ));
        assert!(read_all(socket) == pattern(0..3_000_000) && running.status() == 0);
        let (mut running, _unread) = start(&format!(
            "caller {host} -- supervisor --output 9M --wall 0.3 job out 3000000"
        ));
        assert_eq!(running.status(), 124);
    }
}

#[test]
fn the_callers_fd_keeps_its_flags() {
    let dir = TestDir::new();
    let (reader, writer) = std::io::pipe().unwrap();
    let mut running = Running::start(
        dir.command("supervisor echo hi")
            .stdout(writer.try_clone().unwrap()),
    );
    assert_eq!(running.status(), 0);
    assert!(
        !rustix::fs::fcntl_getfl(&writer)
            .unwrap()
            .contains(rustix::fs::OFlags::NONBLOCK)
    );
    drop(writer);
    assert_eq!(read_all(reader), b"hi\n");
}

#[test]
fn a_log_file_is_appended_to_and_is_not_the_jobs_file() {
    let dir = TestDir::new();
    dir.write("log", pattern(0..5000));
    let log = File::options().append(true).open(dir.path("log")).unwrap();
    let line = "supervisor --output none --file-size 1k --result r job out 900000";
    assert_eq!(Running::start(dir.command(line).stdout(log)).status(), 0);
    assert!(dir.read("log") == [pattern(0..5000), pattern(0..900_000)].concat());
    assert_has(
        &dir.result("r"),
        json!({"stdout_bytes": 900_000, "stderr_bytes": null}),
    );
}

#[test]
fn with_nothing_to_count_the_job_writes_directly() {
    let finished = TestDir::new()
        .shell("readlink /proc/self/fd/1; supervisor --output none readlink /proc/self/fd/1");
    let text = finished.out();
    assert_eq!(text.lines().next(), text.lines().nth(1));
}

#[test]
fn output_lost_to_a_full_disk_is_an_error() {
    TestDir::new()
        .shell("supervisor echo hi >/dev/full")
        .assert_says("supervisor", 125, &["stdout", "No space"]);
}
