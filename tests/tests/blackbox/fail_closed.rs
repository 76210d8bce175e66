//! A protection holds however its path is written, or the job does not run.

use curfew_tests::{
    Running, TestDir, assert_has, needs_landlock, needs_namespaces, needs_programs, needs_root,
};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};

fn with_profile(dir: &TestDir, line: &str, rest: &str) -> curfew_tests::Finished {
    dir.write("profile", line);
    dir.shell(&format!(
        "HOME=$PWD/home WHO=me supervisor --profile ./profile {rest}"
    ))
}

#[test]
fn a_profiles_line_means_what_it_would_in_a_shell() {
    if !needs_landlock(3) || !needs_namespaces() {
        return;
    }
    let dir = TestDir::new();
    for name in [
        "home/.ssh/key",
        "home/me/.ssh/key",
        "sub/.env",
        "sub/a/b/.env",
    ] {
        dir.write(name, "SECRET");
    }
    for (line, file) in [
        ("--hide ~/.ssh/*", "~/.ssh/key"),
        ("--hide ~/$WHO/.ssh", "~/me/.ssh/key"),
        ("--hide \"${HOME}\"/${UNSET:-me}", "~/me/.ssh/key"),
        ("--hide .env", ".env"),
        ("--hide **/.env", "a/b/.env"),
    ] {
        let rest = format!("--isolate always --home ~ --cwd sub -c 'echo ran; cat {file}'");
        assert_eq!(with_profile(&dir, line, &rest).out(), "ran\n", "{line}");
    }
    for line in [
        "--hide ~/.ssh,~/.aws",
        "--hide ~/.ssh:~/.aws",
        "--hide /mnt/$UNSET/.ssh",
        "--hide $(pwd)/home",
        "--hide ~/.{ssh,aws}",
    ] {
        let finished = with_profile(&dir, line, "echo ran");
        assert!(
            finished.status == 125 && finished.stdout.is_empty(),
            "{line}"
        );
    }
    let path = with_profile(&dir, "--env PATH=$HOME/bin:$PATH", "printenv PATH").out();
    assert!(
        path.starts_with(dir.path("home/bin:/").to_str().unwrap()),
        "{path}"
    );
}

#[test]
fn an_unset_variable_does_not_lift_the_rule_on_sockets() {
    let dir = TestDir::new();
    let _listener = std::os::unix::net::UnixListener::bind(dir.path("socket")).unwrap();
    assert_eq!(
        with_profile(&dir, "--allow-socket $UNSET", "reach connect socket").words(),
        "EACCES"
    );
}

#[test]
fn a_link_that_an_earlier_job_left_opens_nothing() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write("outside/file", "intact");
    dir.shell("mkdir ws; ln -s ../outside ws/link");
    for flags in [
        "--write link",
        "--cwd link",
        "--root link",
        "--root . --read link",
        "--tee link/file",
    ] {
        dir.shell(&format!("cd ws; supervisor --confine all {flags} true"))
            .assert_says("supervisor", 125, &["symlink"]);
    }
    assert_eq!(dir.read("outside/file"), b"intact");
}

#[test]
fn a_link_that_is_swapped_in_during_start_up_opens_nothing() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write("outside/file", "intact");
    dir.shell("mkdir -p ws/cache; ln -s ../outside ws/link");
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let (cache, link) = (dir.path("ws/cache"), dir.path("ws/link"));
                renameat_with(CWD, cache, CWD, link, RenameFlags::EXCHANGE).unwrap();
            }
        });
        dir.shell(
            "cd ws; for i in $(seq 100); do
                supervisor --confine write --write cache -c 'echo x >../outside/file'
                supervisor --confine write --tee cache/file echo x
            done",
        );
        is_over.store(true, Ordering::Relaxed);
    });
    assert_eq!(dir.read("outside/file"), b"intact");
}

#[test]
fn a_stranger_gets_none_of_the_kernels_wider_surface() {
    if !needs_landlock(3) || !needs_programs(&["perl"]) {
        return;
    }
    let calls = [
        libc::SYS_userfaultfd,
        libc::SYS_perf_event_open,
        libc::SYS_bpf,
        1000,
    ];
    for isolate in ["never", "auto"] {
        for call in calls {
            let text = format!(
                "--profile untrusted --isolate {isolate} perl -e 'syscall({call}, 1, 0, 0, 0, 0); print $!+0'"
            );
            assert_eq!(
                TestDir::new().json(&text)["stdout"],
                libc::ENOSYS.to_string(),
                "{call}"
            );
        }
    }
}

#[test]
fn roots_untrusted_job_has_no_privilege_and_no_secret() {
    if !needs_root() || !needs_landlock(3) || !needs_namespaces() {
        return;
    }
    for isolate in ["never", "always"] {
        let dir = TestDir::new();
        dir.write("home/.ssh/key", "SECRET");
        dir.write("others", "SECRET");
        dir.shell("chown 1234 others; chmod 600 others");
        let flags = format!("--profile untrusted --isolate {isolate}");
        let text = "grep CapEff /proc/self/status; cat /etc/shadow others; touch s; chmod u+s s; chmod g+s s; install -m 4755 s t; find . -perm /6000";
        assert_eq!(
            dir.json(&format!("{flags} -c '{text}'"))["stdout"],
            "CapEff:\t0000000000000000\n"
        );
        let in_home = dir.shell(&format!(
            "cd home; HOME=$PWD supervisor {flags} cat .ssh/key"
        ));
        assert_eq!((in_home.status, in_home.out()), (1, String::new()));
        let in_tmp = dir.shell(&format!(
            "cd /tmp; supervisor {flags} cat {}",
            dir.path("home/.ssh/key").display()
        ));
        assert_eq!((in_tmp.status, in_tmp.out()), (1, String::new()));
    }
}

#[test]
fn plan_says_what_a_run_then_gets_and_changes_nothing() {
    let dir = TestDir::new();
    dir.write("job/file", "");
    for flags in [
        "",
        "--profile agent",
        "--profile untrusted",
        "--profile untrusted --isolate never",
        "--allow-host a.test --cpus 0",
    ] {
        let run = |mode: &str| {
            let mut command = dir.command(&format!(
                "supervisor {mode} --json {flags} --cwd job touch ran"
            ));
            Running::start(command.env("HOME", dir.path(""))).finish()
        };
        let before = dir.shell("find ..").out();
        let mut plan: Value = serde_json::from_slice(&run("plan").stdout).unwrap();
        assert_eq!(dir.shell("find ..").out(), before, "{flags}");
        let result = run("").result();
        // It follows the number of threads on the machine.
        plan["enforcement"]["nproc"] = result["enforcement"]["nproc"].clone();
        assert_has(
            &plan,
            json!({"roots": [dir.path("job")], "caveats": result["caveats"]}),
        );
        assert_eq!(plan["enforcement"], result["enforcement"], "{flags}");
    }
    dir.run("caller deny landlock ENOSYS -- supervisor plan --confine all")
        .assert_says("supervisor", 125, &["--confine", "Landlock"]);
    assert!(
        dir.run("supervisor plan --wall 7")
            .out()
            .contains("wall 7, held by supervisor")
    );
}

#[test]
fn the_jobs_own_proc_does_not_undo_a_protection() {
    if needs_landlock(3) && needs_namespaces() {
        let flags = "--confine write --isolate always --hide /proc";
        let result =
            TestDir::unprivileged().json(&format!("{flags} -c 'echo ran; cat /proc/version'"));
        assert_has(&result, json!({"stdout": "ran\n", "exit_status": 1}));
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_not_blamed_on_the_namespaces() {
    if needs_namespaces() {
        let refused =
            TestDir::unprivileged().shell("TMPDIR=/usr supervisor --isolate always --scratch true");
        refused.assert_says("supervisor", 125, &["scratch folder"]);
        assert!(!refused.err().contains("namespaces"), "{}", refused.err());
    }
}
