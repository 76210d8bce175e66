//! What the job starts with: its shell, script, HOME, fds, stack and user.

use curfew_tests::{Running, TestDir, assert_has, needs, needs_programs, needs_root, wait_until};
use serde_json::json;
use std::fs;

#[test]
fn the_shell_runs_text_that_looks_like_an_option_as_text() {
    let dir = TestDir::new();
    dir.write("script", "-x 2>&-; echo ran");
    assert_eq!(dir.json("--script script")["stdout"], "ran\n");
    assert_eq!(dir.json("--shell echo -c hi")["stdout"], "-c hi\n");
    dir.run("supervisor --shell nonesuch -c true").assert_says(
        "supervisor",
        127,
        &["'nonesuch'", "--shell"],
    );
}

#[test]
fn a_script_of_any_length_runs_and_is_checked() {
    let dir = TestDir::new();
    for lines in [1, 70_000] {
        let text = format!("wc -l <<'END'\n{}END\nexit 3\n", "x\n".repeat(lines));
        dir.write("s", &text);
        for source in [
            "s",
            "- <s",
            "/dev/fd/7 7<s",
            "s --confine all",
            "s --file-size 1G --scratch",
        ] {
            let finished = dir.shell(&format!("supervisor --script {source}"));
            assert_eq!(
                (finished.status, finished.out()),
                (3, format!("{lines}\n")),
                "{source}"
            );
        }
        dir.write("s", text + "nohup true");
        assert_eq!(dir.json("--script s")["outcome"], "blocked");
        assert_eq!(dir.run("supervisor check --script s").status, 126);
    }
}

#[test]
fn a_script_reads_the_same_when_windows_saved_it() {
    let dir = TestDir::new();
    dir.write("s", "\u{feff}if true; then\r\necho a\r\nfi\r\n");
    assert_eq!(dir.json("--script s")["stdout"], "a\n");
    dir.write("s", "cat <<END\ndata\r\nEND\n");
    assert_eq!(dir.json("--script s")["stdout"], "data\r\n");
}

#[test]
fn a_bad_script_or_fd_is_refused_by_name() {
    let dir = TestDir::new();
    dir.write("nul", "echo \0");
    for (flags, words) in [
        ("--script nul", &["'nul'", "NUL"][..]),
        ("--script missing", &["'missing'", "No such file"]),
        ("--script /dev/zero", &["larger than"]),
        ("--script /dev/fd/9", &["/dev/fd/9"]),
        ("--script nul -c true", &["-c and --script"]),
        ("--pass-fd 9 true", &["--pass-fd '9'"]),
        ("--pass-fd 1 true", &["standard stream"]),
        ("--memory 101% true", &["--memory '101%'", "100%"]),
        ("--memory nan% true", &["--memory 'nan%'"]),
    ] {
        dir.run(&format!("supervisor {flags}"))
            .assert_says("supervisor", 125, words);
    }
}

#[test]
fn only_passed_fds_stay_open_and_never_the_results() {
    let dir = TestDir::new();
    let open = |flags: &str| {
        let list = "for fd in 5 6 7; do [ -e /proc/self/fd/$fd ] && printf $fd; done";
        dir.shell(&format!(
            "supervisor --result-fd 7 {flags} -c '{list}' 5>a 6>b 7>r"
        ))
        .out()
    };
    assert_eq!(
        [
            open(""),
            open("--pass-fd 6"),
            open("--pass-fd 5,6"),
            open("--pass-fd all")
        ],
        ["", "6", "56", "56"]
    );
    assert_eq!(open("--pass-fd 7"), "");
    assert_eq!(dir.result("r")["outcome"], "error");
}

#[test]
fn a_reader_sees_the_job_close_a_passed_fd() {
    let dir = TestDir::new();
    for flags in ["--pass-fd 3", "--pass-fd all"] {
        let job = "exec 3>&-; until [ -e seen ]; do sleep 0.01; done; rm seen";
        let text =
            format!("supervisor {flags} -c '{job}' 3>&1 >/dev/null | {{ cat; touch seen; }}");
        assert_eq!(dir.shell(&text).status, 0);
        assert!(!dir.path("seen").exists());
    }
}

#[test]
fn home_is_set_under_scratch_too() {
    let dir = TestDir::new();
    let home = |flags: &str| {
        dir.run(&format!("env HOME=/own supervisor {flags} printenv HOME"))
            .out()
    };
    assert_eq!(home("--scratch --home /h"), "/h\n");
    assert_eq!(home("--profile agent"), "/own\n");
    assert!(home("--profile agent --scratch").contains("/tmp/curfew-"));
}

#[test]
fn a_share_of_memory_is_at_most_that_of_the_machine() {
    let meminfo = fs::read_to_string("/proc/meminfo").unwrap();
    let total = meminfo
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        * 1024;
    let share = |percent| {
        let result = TestDir::new().json(&format!("--memory '{percent} %' true"));
        result["enforcement"]["memory"]["value"].as_u64().unwrap()
    };
    assert!(share("100") <= total && share("12.5") == share("100") / 8);
}

#[test]
fn an_unlimited_stack_outlasts_the_memory_limit_within_the_hard_limit() {
    let dir = TestDir::new();
    let job = "supervisor --stack unlimited -c 'job threads 4 && ulimit -s'";
    // A finite size, for the sake of glibc's threads, but more than the default --memory.
    let kibibytes: u64 = dir
        .shell(&format!("ulimit -Ss 1024; {job}"))
        .words()
        .parse()
        .unwrap();
    assert!(kibibytes > 1 << 20);
    assert_eq!(
        dir.shell(&format!("ulimit -s 4096; ulimit -Ss 1024; {job}"))
            .out(),
        "4096\n"
    );
}

#[test]
fn neither_supervisor_process_keeps_the_callers_directory() {
    let dir = TestDir::unprivileged();
    let _running = dir.start_ready("supervisor --no-shield --cwd / job ready hang");
    wait_until("no process is in the directory", || {
        dir.processes().is_empty()
    });
}

#[test]
fn a_named_user_gets_what_gosu_gives() {
    let has_account = fs::read_to_string("/etc/passwd")
        .unwrap()
        .contains("\npostgres:");
    if !needs_root() || !needs_programs(&["gosu"]) || !needs("the user postgres", has_account) {
        return;
    }
    let dir = TestDir::new();
    let show = "sh -c 'grep -E \"^(Uid|Gid|Groups)\" /proc/self/status; echo $HOME'";
    for user in ["postgres", "postgres:nogroup", "nobody:7", "root"] {
        let ours = dir
            .run(&format!(
                "supervisor --profile service --user {user} -- {show}"
            ))
            .out();
        assert_eq!(ours, dir.run(&format!("gosu {user} {show}")).out());
        assert_eq!(ours.lines().count(), 4);
    }
    assert_eq!(
        dir.json("--user postgres printenv USER")["stdout"],
        "postgres\n"
    );
    // As when the container was started as that user.
    assert_eq!(
        dir.run("gosu postgres supervisor --user postgres true")
            .status,
        0
    );
}

#[test]
fn a_bare_uid_keeps_its_meaning_and_gets_a_hint_at_the_name() {
    if !needs_root() || !needs_programs(&["unshare"]) {
        return;
    }
    let dir = TestDir::new();
    dir.write("passwd", "# local\r\ndb:x:101:104::/srv/db:/bin/sh\r\n");
    let run = |user: &str| {
        let text =
            format!("mount --bind passwd /etc/passwd; supervisor --json --user {user} id -g");
        Running::start(dir.command("unshare --mount sh -ec").arg(text))
            .finish()
            .result()
    };
    let bare = run("101");
    assert!(
        bare["stdout"] == "101\n" && bare["hints"].to_string().contains("--user db"),
        "{bare}"
    );
    assert_has(&run("db"), json!({"stdout": "104\n", "hints": []}));
    assert_has(&run("101:101"), json!({"stdout": "101\n", "hints": []}));
}

#[test]
fn the_job_is_scheduled_as_its_caller_is() {
    if !needs_programs(&["chrt", "nice"]) {
        return;
    }
    // Fields 19 and 41 are the nice value and the policy. Only newer kernels show a slice.
    let show =
        "sh -c 'cut -d \" \" -f 19,41 /proc/self/stat; grep -s se.slice /proc/self/sched; :'";
    let dir = TestDir::new();
    for caller in ["env", "nice -n 5", "chrt --batch 0"] {
        let [bare, supervised] =
            ["", "supervisor --"].map(|tool| dir.run(&format!("{caller} {tool} {show}")));
        assert_eq!((supervised.status, supervised.out()), (0, bare.out()));
    }
}

#[test]
fn a_share_of_memory_is_enforced_as_it_is_printed() {
    let dir = TestDir::new();
    let bytes = |share: &str| {
        let result = dir.json(&format!("--memory '{share}' -- true"));
        result["enforcement"]["memory"]["value"].as_u64().unwrap()
    };
    assert_eq!(bytes(" 12.5 %"), bytes("100%") / 8);
    let printed = dir.run("supervisor settings --memory 50%");
    assert!(
        printed
            .out()
            .contains(&format!("CURFEW_MEMORY={}\n", bytes("50%")))
    );
    assert_eq!(
        dir.json("--memory 0.0001% -- job alloc 64 hang")["limit"],
        "memory"
    );
    for (share, why) in [
        ("0%", "above zero"),
        ("-5%", "above zero"),
        ("%", "not understood"),
    ] {
        dir.run(&format!("supervisor --memory {share} true"))
            .assert_says("supervisor", 125, &[why]);
    }
}
