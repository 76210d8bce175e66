//! What the job writes or was given is not lost on its way through the supervisor.

use crate::output::pattern;
use curfew_tests::{TestDir, assert_has};
use serde_json::json;

#[test]
fn a_reader_may_be_slower_than_the_wall_clock() {
    let dir = TestDir::new();
    let line = "supervisor --result r --wall 1 --idle 5 -- seq 20000 | { sleep 2; wc -l; }";
    assert_eq!(dir.shell(line).words(), "20000");
    assert_has(
        &dir.result("r"),
        json!({"exit_status": 0, "stdout_truncated": false}),
    );
}

#[test]
fn plain_leaves_binary_data_and_rows_alone() {
    let dir = TestDir::new();
    let png = [b"\x89PNG\r\n\x1a\n".to_vec(), pattern(0..300_000)].concat();
    let rows = "id,name\r1,Ann\r2,Bob\r";
    for data in [png, rows.into(), rows.repeat(9000).into()] {
        dir.write("data", &data);
        assert!(dir.run("supervisor --plain cat data").stdout == data);
    }
    dir.write("data", rows);
    assert_has(&dir.json("--plain cat data"), json!({"stdout": rows}));
}

#[test]
fn no_copy_or_result_overwrites_a_file_that_the_command_names() {
    let dir = TestDir::new();
    dir.write("sub/my data", "precious");
    dir.write("d.txt", "precious");
    dir.write("script", "wc -c <./d.txt\n");
    for arguments in [
        "--tee d.txt -c 'wc -c d.txt'",
        "--tee d.txt -- sh -c 'true;cat<d.txt'",
        "--tee d.txt -- dd if=d.txt",
        "--tee d.txt --script script",
        "--tee 'sub/my data' --cwd sub -c 'cat \"my data\"'",
        "--result d.txt -c 'wc -c d.txt'",
    ] {
        dir.run(&format!("supervisor {arguments}"))
            .assert_says("supervisor", 125, &["overwrite"]);
        assert_eq!(
            [dir.read("d.txt"), dir.read("sub/my data")],
            [b"precious"; 2]
        );
    }
}

#[test]
fn the_job_can_read_what_its_copy_replaces() {
    let dir = TestDir::new();
    dir.write("d.txt", "precious");
    assert_eq!(
        dir.run("supervisor --tee d.txt -c 'cat *.txt | wc -c'")
            .out(),
        "8\n"
    );
    assert_eq!(dir.read("d.txt"), b"8\n");

    let running = dir.start_ready("supervisor --tee d.txt job ready hang");
    curfew_tests::wait_until("the copy is live", || dir.read("d.txt") == b"ready\n");
    drop(running);
    curfew_tests::wait_until("the job is gone", || dir.is_clean());
    assert_eq!(dir.run("supervisor --tee d.txt true").status, 0);
    assert_eq!(dir.read("d.txt"), b"");
}

#[test]
fn unread_input_is_named_when_the_job_succeeds() {
    let dir = TestDir::new();
    dir.write("input", "new");
    for line in [
        "{ echo new; touch sent; } | supervisor -c 'until [ -e sent ]; do :; done; cat >f'",
        "supervisor --hints true <input",
    ] {
        dir.shell(line)
            .assert_says("supervisor", 0, &["not read", "-i"]);
    }
    assert_eq!(dir.shell("true | supervisor true").err(), "");
}

#[test]
fn a_flood_on_stderr_need_not_end_the_job() {
    let dir = TestDir::new();
    let flags = "--output 8 --on-output-limit stdout";
    assert_has(
        &dir.json(&format!("{flags} -c 'seq 9 >&2; echo answer'")),
        json!({"exit_status": 0, "stdout": "answer\n", "stderr": "1\n2\n[... 10 bytes left out ...]\n8\n9\n", "stderr_truncated": true}),
    );
    for job in ["seq 9", "--merge -c 'seq 9 >&2'"] {
        assert_has(
            &dir.json(&format!("{flags} {job}")),
            json!({"limit": "output", "stdout": "1\n2\n3\n4\n"}),
        );
    }
}
