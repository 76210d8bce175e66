//! Flags and variables, good and bad.

use curfew_tests::{TestDir, assert_has};
use serde_json::json;

const KSADK: &str = "KSADK_LOCAL_PROCESS_";

#[test]
fn a_bad_setting_is_named_before_anything_runs() {
    let dir = TestDir::new();
    dir.write("file", "");
    for (variables, flags, words) in [
        ("", "--wall soon", &["--wall 'soon'", "250ms"][..]),
        ("", "--wall 0", &["--wall '0'", "none"]),
        ("", "--cpu -1", &["--cpu '-1'", "none"]),
        ("", "--memory 99999999999G", &["--memory", "too large"]),
        (
            "",
            "--output 18446744073709551616",
            &["--output", "too large"],
        ),
        (
            "",
            "--processes 1.5",
            &["--processes '1.5'", "whole number"],
        ),
        ("", "--grace none", &["--grace 'none'", "0 to kill"]),
        ("", "--grace -1", &["--grace '-1'"]),
        ("", "--timeout 5", &["'--timeout'", "--wall"]),
        ("", "--on-output-limit drop", &["'drop'", "kill, truncate"]),
        ("", "--allow-env 'A B'", &["'A B'", "commas"]),
        ("", "--allow-env A-B", &["'A-B'"]),
        (
            "",
            "--allow-env CURFEW_WALL",
            &["CURFEW_WALL", "own settings"],
        ),
        ("", "--env TOKEN", &["NAME=VALUE", "--allow-env"]),
        ("", "--cwd nowhere", &["--cwd 'nowhere'", "No such file"]),
        ("", "--root file", &["--root 'file'", "not a directory"]),
        ("", "--stdin nowhere", &["--stdin 'nowhere'"]),
        ("", "--stdin .", &["--stdin", "directory"]),
        ("", "--stdin file -i", &["--stdin", "-i"]),
        ("", "--result nowhere/r", &["--result 'nowhere/r'"]),
        ("", "--result-fd 0", &["--result-fd '0'"]),
        ("", "--result-fd 3", &["--result-fd '3'"]),
        ("", "--user nonesuch", &["--user 'nonesuch'", "numbers"]),
        ("", "--read /etc", &["--read", "--confine all"]),
        ("", "-c true", &["-c", "'touch'"]),
        (
            "CURFEW_FILE_SIZE=big",
            "",
            &["CURFEW_FILE_SIZE 'big'", "512M"],
        ),
        (
            "KSADK_LOCAL_PROCESS_WALL_SECONDS=2m",
            "",
            &["WALL_SECONDS '2m'", "positive integer"],
        ),
        (
            "KSADK_LOCAL_PROCESS_CONTROLS=1",
            "",
            &["all seven", "MAX_OUTPUT_BYTES"],
        ),
        ("TMPDIR=/nowhere", "--scratch", &["'/nowhere'", "TMPDIR"]),
    ] {
        let line = |json| format!("env {variables} supervisor {flags} {json} -- touch ran");
        dir.run(&line("")).assert_says("supervisor", 125, words);
        assert_has(
            &dir.run(&line("--json")).result(),
            json!({"outcome": "error", "exit_code": null, "controls": null}),
        );
        assert!(!dir.path("ran").exists(), "{flags}");
    }
    dir.run("supervisor")
        .assert_says("supervisor", 125, &["no command"]);
}

#[test]
fn settings_prints_what_a_run_would_use() {
    let dir = TestDir::new();
    let printed = dir
        .run("env CURFEW_MEMORY=' 1.5gib\r' supervisor settings --wall 1h30m --cpu 250MS")
        .out();
    assert_eq!(
        printed.replace("CURFEW_", "").replace('\n', " "),
        "WALL=5400 IDLE=none CPU=0.25 MEMORY=1610612736 PROCESSES=64 OUTPUT=1048576 FILE_SIZE=67108864 \
         DISK=none OPEN_FILES=256 ADDRESS_SPACE=none NPROC=auto STACK=none "
    );
    let result = dir
        .run(&format!(
            "env {printed} supervisor --no-defaults --json true"
        ))
        .result();
    assert_has(
        &result["enforcement"],
        json!({"wall": {"value": 5400}, "cpu": {"value": 0.25}}),
    );
    assert_eq!(result["controls"]["applied"]["cpu_seconds"], 1);
}

#[test]
fn no_defaults_leaves_only_the_shield() {
    let result = TestDir::new().json("--no-defaults true");
    assert_eq!(
        result["enforcement"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["shield"]
    );
    assert_eq!(result["controls"]["applied"], json!({}));
}

#[test]
fn ksadks_variables_set_the_limits() {
    let names = [
        "CONTROLS=1",
        "WALL_SECONDS=30",
        "CPU_SECONDS=20",
        "MAX_PROCESSES=10",
        "MAX_OUTPUT_BYTES=9",
        "MAX_FILE_BYTES=8",
        "MAX_OPEN_FILES=70",
        "ADDRESS_SPACE_BYTES=1073741824",
    ];
    let variables = names.map(|name| format!("{KSADK}{name}")).join(" ");
    let result = TestDir::new()
        .run(&format!(
            "env {variables} supervisor --json --nproc 5000 --stack 2M true"
        ))
        .result();
    assert_has(
        &result["enforcement"],
        json!({"wall": {"value": 30}, "processes": {"value": 10}, "output": {"value": 9}}),
    );
    assert!(result["enforcement"].get("memory").is_none());
    let applied = json!({
        "cpu_seconds": 20, "max_file_bytes": 8, "max_open_files": 70, "address_space_bytes": 1 << 30,
        "max_processes": 5000, "stack_bytes": 2 << 20,
    });
    assert_eq!(result["controls"]["applied"], applied);
}

#[test]
fn the_largest_values_work() {
    let (most, long) = (i64::MAX, "100000d");
    let sizes = [
        "memory",
        "processes",
        "output",
        "file-size",
        "open-files",
        "address-space",
        "nproc",
    ]
    .map(|flag| format!("--{flag} {most}"));
    let times =
        ["wall", "idle", "cpu", "grace", "cancel-grace"].map(|flag| format!("--{flag} {long}"));
    let result = TestDir::new().json(&format!(
        "{} {} job spin 50 say hi",
        sizes.join(" "),
        times.join(" ")
    ));
    assert_has(&result, json!({"exit_status": 0, "stdout": "hi\n"}));
}

#[test]
fn a_clamped_limit_is_reported_as_it_holds() {
    let result = TestDir::new()
        .run("caller limit 7 100 -- supervisor --json true")
        .result();
    assert_eq!(
        result["enforcement"]["open_files"],
        json!({"value": 100, "by": ["rlimit"]})
    );
}

#[test]
fn the_help_fits_two_screens() {
    let finished = TestDir::new().run("supervisor --help");
    let help = finished.out();
    assert!(finished.status == 0 && help.contains("Examples:") && help.lines().count() <= 80);
    assert!(help.lines().all(|line| line.len() <= 100));
}
