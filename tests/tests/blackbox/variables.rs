//! The job's variables: `--env-file`, and what the `agent` profile passes on.

use curfew_tests::{Running, TestDir};

#[test]
fn an_env_file_reads_as_it_does_for_docker() {
    let dir = TestDir::new();
    let lines = "# note\n\n  A=1 # kept \nB=\"q\" $A\nC=\nD=a=b\nPASSED \nUNSET\nA.b=é\n";
    let expected = "A=1 # kept \nA.b=é\nB=\"q\" $A\nC=\nD=a=b\nPASSED=mine\n";
    for text in [
        lines.to_owned(),
        lines.trim_end().to_owned(),
        format!("\u{feff}{}", lines.replace('\n', "\r\n")),
        lines.replace('\n', "\r"),
    ] {
        dir.write("vars", &text);
        for source in ["vars", "- <vars", "/dev/fd/5 5<vars"] {
            let finished = dir.shell(&format!(
                "PASSED=mine supervisor --no-env-defaults --env-file {source} -- env | grep -v ^PATH="
            ));
            assert_eq!(finished.out(), expected, "{text:?} {source}");
        }
    }
}

#[test]
fn an_env_file_with_nuls_carries_any_bytes() {
    let dir = TestDir::new();
    dir.write("vars", b"A= #\xff\r\n\nB=2\n\0B=\0");
    let finished = dir.run(r#"supervisor --env-file vars -c 'printf "%s|%s" "$A" "${B-unset}"'"#);
    assert_eq!(finished.stdout, b" #\xff\r\n\nB=2\n|");
}

#[test]
fn an_env_file_beats_a_profile_and_yields_to_env() {
    let dir = TestDir::new();
    dir.write("profile", "--env A=profile --env-file absent");
    dir.write("one", "A=one\nB=one\nC=one\nCURFEW_WALL=bad\n");
    dir.write("two", "B=two\n");
    let flags = "--profile ./profile --env C=typed --env-file one --env-file two";
    let result = dir.json(&format!("{flags} -c 'echo $A $B $C $CURFEW_WALL'"));
    assert_eq!(result["stdout"], "one two typed bad\n");
}

#[test]
fn a_bad_env_file_is_refused_without_showing_its_text() {
    let dir = TestDir::new();
    let long = format!("A=SECRET{}", "x".repeat(128 << 10));
    for (text, why) in [
        (&b"A=1\nexport B=SECRET\n"[..], "line 2"),
        (b"A = SECRET", "line 1"),
        (b"=SECRET", "line 1"),
        (b"A=1\0B=SECRET", "entry 2"),
        (b"\xff\xfeA\0=\0", "UTF-16"),
        (long.as_bytes(), "128 KiB"),
    ] {
        dir.write("vars", text);
        let finished = dir.run("supervisor --env-file vars true");
        finished.assert_says("supervisor", 125, &["--env-file", why]);
        assert!(!String::from_utf8_lossy(&finished.stderr).contains("SECRET"));
    }
    for (flags, why) in [
        ("absent true", "No such file"),
        ("- --script -", "--script"),
    ] {
        let finished = dir.run(&format!("supervisor --env-file {flags}"));
        finished.assert_says("supervisor", 125, &[why]);
    }
}

#[test]
fn a_value_reaches_neither_the_launchers_arguments_nor_the_job_as_an_fd() {
    let dir = TestDir::new();
    dir.write("vars", "A=SECRET");
    dir.script(
        "spy",
        "#!/bin/sh\necho \"$@\" >arguments; exec launcher \"$@\"",
    );
    let text = "supervisor --launcher ./spy --pass-fd all --env-file /dev/fd/9 9<vars \
                -c 'echo $A; test ! -e /dev/fd/9'";
    let finished = Running::start(dir.command("sh -c").arg(text)).finish();
    assert_eq!((finished.status, finished.words()), (0, "SECRET".into()));
    let arguments = String::from_utf8(dir.read("arguments")).unwrap();
    assert!(arguments.contains("--limits") && !arguments.contains("SECRET"));
}
