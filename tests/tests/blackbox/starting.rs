//! How a job starts and exits: its status, arguments, environment, input and place.

use curfew_tests::{Running, TestDir, assert_has, staged};
use serde_json::json;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
fn the_jobs_status_and_output_pass_through() {
    let finished = TestDir::new().run("supervisor -c 'echo out; echo err >&2; exit 7'");
    assert_eq!(
        (finished.status, &*finished.out(), &*finished.err()),
        (7, "out\n", "err\n")
    );
}

#[test]
fn an_ordinary_result() {
    let result = TestDir::new().json("-c 'echo out; exit 125'");
    assert_has(
        &result,
        json!({
            "version": 1, "outcome": "exited", "limit": null, "exit_status": 125, "message": null,
            "exit_code": 125, "signal": null, "stdout": "out\n", "stderr": "", "stdout_bytes": 4,
            "stderr_bytes": 0, "stdout_truncated": false, "stderr_truncated": false, "timed_out": false,
            "output_limit_exceeded": false, "cleanup_error": null, "usage": {"leftover_processes": 0},
            "controls": {"status": "applied", "applied": {"cpu_seconds": 120, "max_open_files": 256}},
            "enforcement": {"wall": {"value": 900, "by": ["supervisor"]}, "file_size": {"value": 64 << 20, "by": ["rlimit"]}},
            "findings": [], "warnings": [], "unchecked": [], "omitted": 0,
        }),
    );
}

#[test]
fn a_death_by_signal_is_named() {
    let dir = TestDir::new();
    for (number, name) in [
        (11, "SIGSEGV"),
        (9, "SIGKILL"),
        (24, "SIGXCPU"),
        (36, "SIGRTMIN+2"),
    ] {
        let expected = json!({"outcome": "signaled", "exit_status": 128 + number, "exit_code": -number, "signal": name});
        assert_has(&dir.json(&format!("job raise {number}")), expected);
    }
    assert_eq!(dir.run("supervisor -c 'ulimit -Hc'").out(), "0\n");
}

#[test]
fn a_command_that_cannot_start_is_explained() {
    let dir = TestDir::new();
    dir.write("plain", "");
    dir.script("dos", "#!/bin/sh\r\necho hi\r\n");
    for (command, status, word) in [
        ("no-such-command", 127, "not found: 'no-such-command'"),
        ("'ls -l'", 127, "use -c"),
        ("dos", 127, "./"),
        ("./dos", 127, "CRLF"),
        ("./plain", 126, "Permission denied"),
        ("/tmp", 126, "Permission denied"),
    ] {
        dir.run(&format!("supervisor -- {command}"))
            .assert_says("supervisor", status, &[word]);
        assert_has(
            &dir.json(command),
            json!({"outcome": "not_started", "exit_code": null, "stderr": ""}),
        );
    }
    assert_has(
        &dir.json("-c no-such-command"),
        json!({"outcome": "exited", "exit_code": 127}),
    );
}

#[test]
fn a_script_with_no_shebang_runs() {
    let dir = TestDir::new();
    dir.script("script", "echo \"$1\"");
    assert_eq!(dir.run("supervisor ./script hi").out(), "hi\n");
}

#[test]
fn arguments_and_variables_are_bytes() {
    let dir = TestDir::new();
    let bytes = OsStr::from_bytes;
    std::fs::create_dir(dir.path("").join(bytes(b"\xfb"))).unwrap();
    let mut command = dir.command("supervisor --allow-env A --env");
    command.args([bytes(b"B=\xfe"), bytes(b"--cwd"), bytes(b"\xfb")]);
    command
        .env("A", bytes(b"\xff"))
        .env(bytes(b"\xfc"), "ignored");
    command
        .args(["sh", "-c", r#"printf %s "$A$B$0${PWD##*/}""#])
        .arg(bytes(b"\xfd"));
    assert_eq!(
        Running::start(&mut command).finish().stdout,
        b"\xff\xfe\xfd\xfb"
    );
}

#[test]
fn the_environment_is_filtered() {
    let dir = TestDir::new();
    let environment = |flags: &str, variables: &[(&str, &str)]| {
        let mut command = dir.command(&format!(
            "{} {flags} /usr/bin/env",
            staged("supervisor").display()
        ));
        Running::start(command.env_clear().envs(variables.iter().copied()))
            .finish()
            .out()
            .replace('\n', " ")
    };
    assert_eq!(
        environment("", &[("SECRET", "s")]),
        "CI=1 LANG=C.UTF-8 PATH=/bin:/usr/bin "
    );
    let caller = [
        ("A", "a"),
        ("B", "b"),
        ("C", "c"),
        ("D", "d"),
        ("LANG", "l"),
        ("PATH", "p"),
        ("CURFEW_ALLOW_ENV", "B"),
        ("KSADK_LOCAL_PROCESS_ENV_ALLOWLIST", " C ,"),
    ];
    assert_eq!(
        environment("--allow-env A --env B=x", &caller),
        "A=a B=x C=c CI=1 LANG=l PATH=p "
    );
    assert_eq!(
        environment("--inherit-env", &caller),
        "A=a B=b C=c D=d LANG=l PATH=p "
    );
}

#[test]
fn input_is_given_only_when_asked_for() {
    let dir = TestDir::new();
    dir.write("in", "file");
    assert_eq!(dir.shell("echo piped | supervisor cat").out(), "");
    assert_eq!(dir.shell("echo piped | supervisor -i cat").out(), "piped\n");
    assert_eq!(dir.run("supervisor --stdin in --cwd / cat").out(), "file");
    assert_eq!(
        dir.shell("mkfifo fifo; echo late >fifo & supervisor --stdin fifo cat")
            .out(),
        "late\n"
    );
    dir.run("supervisor --stdin fifo cat").assert_says(
        "supervisor",
        125,
        &["--stdin 'fifo'", "other end"],
    );
}

#[test]
fn a_failure_points_to_unread_input_and_to_the_address_space() {
    let dir = TestDir::new();
    let message = |arguments: &str| {
        let (input, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, b"data").unwrap();
        let finished = Running::start(
            dir.command(&format!("supervisor --json {arguments}"))
                .stdin(input),
        )
        .finish();
        finished.result()["message"].as_str().map(str::to_owned)
    };
    assert!(message("false").unwrap().contains("-i"));
    assert!(
        message("-i --address-space 64M job alloc 100")
            .unwrap()
            .contains("--memory")
    );
    assert!(message("true").unwrap().contains("-i"));
    assert_eq!(message("-i false"), None);
}

#[test]
fn the_job_has_its_own_session_unless_it_shares_the_callers_group() {
    let dir = TestDir::new();
    let ids = |flags: &str| {
        let running = dir.start(&format!("caller setsid -- supervisor {flags} job ids"));
        let caller = running.pid().to_string();
        (
            caller,
            running
                .finish()
                .out()
                .split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>(),
        )
    };
    let (_, own) = ids("");
    assert!(own[0] == own[2] && own[0] == own[3], "{own:?}");
    let (caller, shared) = ids("--same-group");
    assert!(
        shared[2] == caller && shared[3] == caller,
        "{caller} {shared:?}"
    );
}

#[test]
fn a_deleted_working_directory_is_still_one_to_run_in() {
    assert_eq!(
        TestDir::new()
            .shell("mkdir gone; cd gone; rmdir ../gone; supervisor echo hi")
            .out(),
        "hi\n"
    );
}
