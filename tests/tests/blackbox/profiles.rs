//! Profiles: how they are read, and how they rank against flags and variables.

use curfew_tests::{TestDir, assert_has, repository};
use serde_json::json;

fn wall(dir: &TestDir, variables: &str, flags: &str) -> serde_json::Value {
    let result = dir
        .run(&format!("env {variables} supervisor --json {flags} true"))
        .result();
    result["enforcement"]["wall"]["value"].clone()
}

#[test]
fn each_built_in_profile_is_its_file_in_the_repository() {
    let dir = TestDir::new();
    for file in std::fs::read_dir(repository().join("profiles")).unwrap() {
        let (path, name) = file.map(|file| (file.path(), file.file_name())).unwrap();
        let name = name.to_str().unwrap();
        let printed = dir.run(&format!("supervisor profile {name}")).stdout;
        assert_eq!(printed, std::fs::read(path).unwrap(), "{name}");
        dir.write("copy", printed);
        let [built_in, copy] =
            [name, "./copy"].map(|profile| dir.json(&format!("--profile {profile} true")));
        assert_has(
            &built_in,
            json!({"exit_status": 0, "profile": name, "hints": []}),
        );
        assert_eq!(copy["profile"], "./copy");
        for limit in ["wall", "memory", "output", "shield"] {
            assert_eq!(
                built_in["enforcement"][limit], copy["enforcement"][limit],
                "{name}"
            );
        }
    }
    assert_eq!(dir.json("true")["profile"], json!(null));
    dir.run("supervisor profile nonesuch").assert_says(
        "supervisor",
        125,
        &["'nonesuch'", "agent, agent-unconfined, ci"],
    );
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_profile() {
    let dir = TestDir::new();
    dir.write("p", "--wall 40");
    let ksadk = "KSADK_LOCAL_PROCESS_WALL_SECONDS=30";
    assert_eq!(wall(&dir, "CURFEW_WALL=20", "--wall 10 --profile ./p"), 10);
    assert_eq!(
        wall(&dir, &format!("CURFEW_WALL=20 {ksadk}"), "--profile ./p"),
        20
    );
    assert_eq!(wall(&dir, ksadk, "--profile ./p"), 30);
    assert_eq!(wall(&dir, "CURFEW_PROFILE=./p", ""), 40);
    assert_eq!(
        wall(&dir, "CURFEW_PROFILE=./p", "--profile ' Agent\r'"),
        600
    );
    for off in ["--profile none", "--no-profile"] {
        assert_eq!(wall(&dir, "CURFEW_PROFILE=./p", off), 900);
    }
}

#[test]
fn lists_add_up_and_a_flag_turns_off_what_a_profile_turned_on() {
    let dir = TestDir::new();
    dir.write(
        "p",
        "--allow-env A --env D=d --scratch --no-shield --confine write -i --quiet",
    );
    dir.write("in", "typed");
    let run = |flags: &str| {
        let text = "echo $A$B$C$D ${HOME:+home}; cat";
        let line = format!(
            "env A=a B=b C=c CURFEW_ALLOW_ENV=B supervisor --json --profile ./p {flags} -c '{text}'"
        );
        dir.run(&line).result()
    };
    let with = run("--allow-env C");
    assert!(
        with["stdout"] == "abcd home\n" && with["enforcement"].get("shield").is_none(),
        "{with}"
    );
    let without =
        run("--no-allow-env --allow-env C --no-env --no-scratch --shield --no-confine --stdin in");
    assert_has(
        &without,
        json!({"stdout": "c\ntyped", "enforcement": {"shield": {"value": true}}}),
    );
    assert!(without["enforcement"].get("confine").is_none());
}

#[test]
fn a_profile_starts_from_another_beside_it() {
    let dir = TestDir::new();
    dir.write("team/base", "--profile agent\n--wall 30 --processes 7");
    dir.write("team/mine", "--wall 20\n--profile ./base");
    dir.write("base", "--processes 1");
    let expected =
        json!({"wall": {"value": 20}, "processes": {"value": 7}, "output": {"value": 65536}});
    assert_has(
        &dir.json("--profile team/mine true")["enforcement"],
        expected,
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let dir = TestDir::new();
    for text in [
        "--wall 7\n--env 'A=x # y'\n",
        "\u{feff}# it's mine\r\n\r\n  --wall\t7  # seconds\r\n--env \"A=x # y\"\r\n",
        "--wall=7 \\\n  --env=A='x # y'",
        "--wall\r7\r--env\rA=x\\ \\#\\ y\r",
    ] {
        dir.write("p", text);
        let result = dir.json("--profile ./p printenv A");
        assert_has(
            &result,
            json!({"stdout": "x # y\n", "enforcement": {"wall": {"value": 7}}}),
        );
    }
}

#[test]
fn a_path_starts_from_the_callers_home_and_may_be_missing() {
    let dir = TestDir::new();
    dir.write("home/in", "found");
    dir.write(
        "p",
        "--stdin ~/in --confine all --read ~/missing --write $UNSET/x --write /no/such",
    );
    let line = format!(
        "env HOME={} supervisor --json --profile ./p cat",
        dir.path("home").display()
    );
    assert_eq!(dir.run(&line).result()["stdout"], "found");
}

#[test]
fn a_bad_profile_is_named_with_its_line() {
    let dir = TestDir::new();
    dir.shell("mkfifo fifo; ln -s loop other");
    dir.write("loop", "--profile ./other");
    dir.write("huge", "#\n".repeat(1 << 20));
    for (text, words) in [
        (
            &b"\n\n--wall soon"[..],
            &["'./p', line 3", "--wall 'soon'"][..],
        ),
        (b"--wall 1\n--timeout 1", &["line 2", "did you mean --wall"]),
        (b"# x\n--env 'A=b\n", &["line 2", "quote"]),
        (b"--wall 1\nwall = 5", &["line 2", "'wall' is no flag"]),
        (b"--wall\n", &["line 1", "needs a value"]),
        (b"-c true", &["line 1", "-c belongs on the command line"]),
        (b"\xff\xfe-\0-\0", &["line 1", "UTF-8"]),
        (b"--profile ./p", &["line 1", "itself"]),
        (b"--profile ./loop", &["loop', line 1", "itself"]),
        (b"--profile ci --profile agent", &["only one"]),
        (b"--profile agnet", &["line 1", "'agnet'"]),
        (b"--profile ./missing", &["line 1", "No such file"]),
        (b"--profile ./huge", &["larger than"]),
        (b"--profile ./fifo", &["not a regular file"]),
        (b"--profile /dev/zero", &["not a regular file"]),
    ] {
        dir.write("p", text);
        dir.run("supervisor --profile ./p touch ran")
            .assert_says("supervisor", 125, words);
        assert_eq!(dir.json("--profile ./p touch ran")["outcome"], "error");
    }
    dir.run("supervisor --profile p touch ran")
        .assert_says("supervisor", 125, &["./NAME"]);
    dir.run("supervisor --profile untrusted --profile ci touch ran")
        .assert_says("supervisor", 125, &["both untrusted and ci"]);
    assert!(!dir.path("ran").exists());
}

#[test]
fn settings_and_check_take_a_profile() {
    let dir = TestDir::new();
    let printed = dir
        .run("supervisor settings --profile agent --policy enforce")
        .out();
    for line in ["CURFEW_WALL=600", "CURFEW_CPU=none", "CURFEW_PROFILE=agent"] {
        assert!(printed.lines().any(|printed| printed == line), "{printed}");
    }
    assert_eq!(dir.run("supervisor check -c 'nohup true'").status, 126);
    assert_eq!(
        dir.run("supervisor check --profile ci -c 'nohup true'")
            .status,
        0
    );
}
