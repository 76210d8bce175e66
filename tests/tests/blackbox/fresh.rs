//! `--fresh`, `--copy-in`, `--copy-out` and `--user auto`.

use curfew_tests::{
    Bundle, TestDir, assert_has, is_root, needs_namespaces, needs_programs, needs_root, wait_until,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// As root and as a user, with namespaces and without. `check` gets the flags that choose.
fn everywhere(check: impl Fn(&TestDir, &str)) {
    let modes = ["never", "always"];
    for isolate in &modes[..1 + usize::from(needs_namespaces())] {
        let flags = format!("--profile untrusted --isolate {isolate}");
        check(&TestDir::unprivileged(), &flags);
        if is_root() {
            check(&TestDir::new(), &flags);
        }
    }
}

fn reasons(result: &Value) -> Value {
    let files = result["copied_out"].as_array().unwrap();
    files.iter().map(|file| file["reason"].clone()).collect()
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

#[test]
fn the_job_starts_in_an_empty_folder_that_is_its_only_root() {
    everywhere(|dir, flags| {
        dir.write("answer", "42");
        let answer = dir.path("answer");
        let text = format!("ls -A; echo own >f; cat f {}; pwd >&2", answer.display());
        let result = dir.json(&format!("{flags} --fresh -c '{text}'"));
        assert_has(&result, json!({"stdout": "own\n", "copied_out": []}));
        let folder = result["stderr"].as_str().unwrap().lines().last().unwrap();
        assert!(folder.contains("/curfew-job-") && !Path::new(folder).exists());
    });
}

#[test]
fn files_and_trees_are_copied_in_as_the_jobs_own() {
    everywhere(|dir, flags| {
        let made = dir.shell(
            "set -e; mkdir -p tree/sub flat; echo deep >tree/sub/f; ln -s sub/f tree/link
            echo old >flat/over; echo new >over; echo colon >12:30; chmod 600 over
            printf '#!/bin/sh\\necho ran' >tool; chmod 4755 tool; touch -d @1000 tool",
        );
        assert_eq!(made.status, 0);
        let copies = "tree flat/. over 12:30 tool:bin/ 12:30:a:b".replace(' ', " --copy-in ");
        let text = "cat tree/link over 12:30 a:b; bin/tool; stat -c %a:%Y bin/tool
            readlink tree/link; echo >>over; rm -r tree; find . ! -uid $(id -u)";
        let result = dir.json(&format!("{flags} --copy-in {copies} -c '{text}'"));
        let stdout = "deep\nnew\ncolon\ncolon\nran\n755:1000\nsub/f\n";
        assert_has(&result, json!({"stdout": stdout, "stderr": ""}));
        assert_eq!(dir.read("over"), b"new\n");
    });
}

#[test]
fn folders_stay_setgid_in_such_a_workspace_and_no_file_becomes_so() {
    everywhere(|dir, flags| {
        dir.shell("mkdir -p team; chmod 2777 team");
        let text = "cd $(mktemp -dp .); mkdir d; touch f; chmod u+w d && chmod 755 d; chmod g+s f; chmod u+s d; stat -c %a d f";
        let result = dir.json(&format!("{flags} --cwd team -c 'umask 22; {text}'"));
        assert_eq!(result["stdout"], "2755\n644\n", "{result}");
        assert_eq!(result["stderr"].as_str().unwrap().lines().count(), 2);
    });
}

#[test]
fn copying_in_is_not_charged_to_the_job() {
    everywhere(|dir, flags| {
        dir.shell("mkdir big; cd big; for n in $(seq 600); do printf %16384s >$n; done");
        let text = "cat big/* | wc -c; echo >new";
        let result = dir.json(&format!("{flags} --disk 1M --copy-in big -c '{text}'"));
        assert_has(&result, json!({"limit": null, "stdout": "9830400\n"}));
        assert!(result["usage"]["disk_bytes"].as_u64() < Some(100_000));
    });
}

#[test]
fn only_regular_files_come_out() {
    everywhere(|dir, flags| {
        dir.shell("mkdir out; echo secret >answer; echo old >private; chmod 600 private");
        let here = dir.path("");
        let text = format!(
            "echo a >plain; echo b >tool; chmod 755 tool; mkdir shut; echo c >shut/in
            ln -s {0}/answer link; ln -s {0} way; mkfifo fifo; mkdir folder; chmod 0 shut/in shut .",
            here.display()
        );
        let names = "plain:private tool:out shut/in link way/answer:other fifo folder absent";
        let copies = names.replace(' ', " --copy-out ");
        let result = dir.json(&format!("{flags} --copy-out {copies} -c '{text}'"));
        let irregular = "not_regular";
        assert_eq!(
            reasons(&result),
            json!([
                null, null, null, "link", "link", irregular, irregular, "missing"
            ])
        );
        let first = json!({"name": "plain", "copied": true, "bytes": 2, "reason": null});
        assert_eq!(result["copied_out"][0], first);
        assert_has(&result, json!({"outcome": "exited", "exit_status": 0}));
        assert_eq!(dir.shell("cat private out/tool in").words(), "a b c");
        assert_eq!(dir.shell("ls -A").words(), "answer in out private");
        assert_eq!(mode(dir.path("private")), 0o600);
        assert_eq!(mode(dir.path("out/tool")) & 0o7100, 0o100);
    });
}

#[test]
fn copying_out_is_bounded_by_the_disk_limit() {
    let dir = TestDir::new();
    let copies = "--copy-out a --copy-out b --copy-out c";
    let result = dir.json(&format!(
        "--disk 1M {copies} -c 'truncate -s 600K a b; echo >c'"
    ));
    assert_eq!(reasons(&result), json!([null, "too_large", null]));
}

#[test]
fn a_hard_link_to_another_users_file_does_not_come_out() {
    if !needs_root() {
        return;
    }
    let dir = TestDir::new();
    dir.shell("echo text >theirs; chmod 666 theirs");
    let theirs = dir.path("theirs");
    let result = dir.json(&format!("--user auto --copy-out a ln {theirs:?} a"));
    assert_eq!(reasons(&result), json!(["link"]));
}

#[test]
fn a_file_that_does_not_come_is_named_and_one_from_a_killed_job_comes() {
    let dir = TestDir::new();
    let finished = dir.run("supervisor --copy-out a true");
    finished.assert_says("supervisor", 0, &["'a'", "no such file"]);
    let result = dir.json("--copy-out a no-such-program");
    assert_eq!(reasons(&result), json!(["not_run"]));
    let result = dir.json("--output 10 --copy-out a -c 'echo half >a; yes'");
    assert_has(&result, json!({"limit": "output"}));
    assert_eq!(dir.read("a"), b"half\n");
}

#[test]
fn inherited_fds_serve_as_files_and_stay_out_of_the_job() {
    let dir = TestDir::new();
    let finished = dir.shell(
        "echo text >in; supervisor --pass-fd all --copy-in /dev/fd/7:a --copy-out b:/dev/fd/8 \
        -c 'cp a b; test ! -e /dev/fd/7 -a ! -e /dev/fd/8' 7<in 8>out && cat out",
    );
    assert_eq!(finished.out(), "text\n", "{}", finished.err());
}

#[test]
fn a_bad_copy_is_refused_before_the_job_starts() {
    let dir = TestDir::new();
    dir.shell(
        "touch f f:g; mkfifo fifo; mkdir odd links; mkfifo odd/fifo; ln -s f link
        ln -s \"$PWD/odd\" links/way; mkdir -p $(seq -s/ 300)",
    );
    for (flags, words) in [
        ("--copy-in absent", "No such file"),
        ("--copy-in f:../x", "outside the job's folder"),
        ("--copy-in f:/x", "outside the job's folder"),
        ("--copy-in f:g", "ambiguous"),
        ("--copy-in fifo", "not a regular file"),
        ("--copy-in odd", "odd/fifo"),
        ("--copy-in 1", "folders deep"),
        ("--copy-in links:. --copy-in f:way/x", "cannot copy in"),
        ("--copy-out ../x", "outside the job's folder"),
        ("--copy-out .", "names no file"),
        ("--copy-out x:absent/x", "No such file"),
        ("--copy-out x:link", "symlink"),
        ("--copy-out x:fifo", "not a regular file"),
        ("--copy-out a/x --copy-out b/x", "would overwrite"),
        ("--fresh --cwd odd", "--copy-in DIR:."),
    ] {
        let finished = dir.run(&format!("supervisor {flags} echo ran"));
        finished.assert_says("supervisor", 125, &[words]);
        assert_eq!(finished.out(), "");
        dir.assert_clean();
    }
    assert!(!dir.path("odd/x").exists());
}

#[test]
fn the_policy_reads_a_script_that_is_copied_in() {
    let dir = TestDir::new();
    dir.write("s.sh", "nohup true");
    let result = dir.json("--copy-in s.sh sh s.sh");
    assert_has(&result, json!({"outcome": "blocked"}));
}

fn keeper_of(front: Pid) -> Pid {
    let children = fs::read_to_string(format!("/proc/{front}/task/{front}/children"));
    Pid::from_raw(children.unwrap().trim().parse().unwrap()).unwrap()
}

const WAITING: &str = "--fresh -c 'mkdir -p a/b ~/c; chmod 0 a . ~; echo ready; sleep 60'";

#[test]
fn the_folder_goes_when_either_supervisor_process_or_the_caller_is_killed() {
    everywhere(|dir, flags| {
        let line = format!("supervisor {flags} --die-with-parent {WAITING}");
        let front = dir.start_ready(&line);
        front.signal(Signal::KILL);
        wait_until("the keeper has tidied up", || dir.is_clean());

        let front = dir.start_ready(&line);
        kill_process(keeper_of(front.pid()), Signal::KILL).unwrap();
        assert_eq!(front.finish().status, 125);
        dir.assert_clean();

        dir.write("caller", format!("{line}; exit"));
        let caller = dir.start_ready("sh caller");
        caller.signal(Signal::KILL);
        wait_until("the caller is missed", || dir.is_clean());
    });
}

#[test]
fn a_later_run_removes_the_folder_when_both_were_killed() {
    everywhere(|dir, flags| {
        let mut front = dir.start_ready(&format!("supervisor {flags} {WAITING}"));
        let keeper = keeper_of(front.pid());
        for signal in [Signal::STOP, Signal::KILL] {
            kill_process(keeper, signal).unwrap();
            front.signal(signal);
        }
        front.status();
        // With another TMPDIR, and again until the keeper has let go of its lock.
        wait_until("a later run has removed it", || {
            assert_eq!(dir.run("env -u TMPDIR supervisor --fresh true").status, 0);
            dir.is_clean()
        });
    });
}

#[test]
fn a_later_run_spares_a_live_jobs_folder() {
    let dir = TestDir::new();
    let mut live = dir.start("supervisor --fresh -c 'pwd; sleep 60'");
    let folder = live.line();
    assert_eq!(dir.run("supervisor --fresh true").status, 0);
    assert!(Path::new(&folder).is_dir());
}

#[test]
fn fifty_thousand_nested_folders_are_removed_with_few_fds_and_little_stack() {
    if !needs_programs(&["perl"]) {
        return;
    }
    // A disk may wait for each block that it frees.
    let dir = TestDir::unprivileged_in("/dev/shm");
    let finished = dir.shell(
        "ulimit -n 64; ulimit -s 512; supervisor --json --no-defaults --no-shield --fresh \
        perl -e 'mkdir q(d) and chdir q(d) or die for 1..50000'",
    );
    let expected = json!({"exit_status": 0, "cleanup_error": null});
    assert_has(&finished.result(), expected);
    dir.assert_clean();
}

#[test]
fn a_long_tmpdir_leaves_room_for_a_sockets_name() {
    if !needs_programs(&["python3"]) {
        return;
    }
    let dir = TestDir::new();
    let code = "import multiprocessing as m; print(m.Manager().list([1]))";
    for length in [5, 20, 30, 150] {
        let tmpdir = dir.path(&"t".repeat(length));
        fs::create_dir(&tmpdir).unwrap();
        let line = format!("env TMPDIR={tmpdir:?} supervisor --scratch python3 -c '{code}'");
        let finished = dir.run(&line);
        assert_eq!(finished.out(), "[1]\n", "{}", finished.err());
    }
}

#[test]
fn an_automatic_user_has_no_account_but_a_name_and_a_home() {
    if !needs_root() {
        return;
    }
    let text = "id -u; id -G; echo $USER; getent passwd $(id -u); touch ~/f && echo home";
    let result = TestDir::new().json(&format!("--user AUTO -c '{text}'"));
    let ids = result["enforcement"]["user"]["value"].as_str().unwrap();
    let uid = ids.split(':').next().unwrap();
    assert_eq!(result["stdout"], format!("{uid}\n{uid}\njob{uid}\nhome\n"));
}

#[test]
fn an_automatic_user_is_the_default_for_a_fresh_job_that_shares_nothing() {
    let user = |dir: TestDir, flags: &str| {
        let result = dir.json(&format!("{flags} true"));
        assert_has(&result, json!({"exit_status": 0}));
        result["enforcement"]["user"]["value"].clone()
    };
    let both = "--profile untrusted --fresh";
    assert!(user(TestDir::unprivileged(), both).is_null());
    let refused = TestDir::unprivileged().run("supervisor --user auto true");
    refused.assert_says("supervisor", 125, &["CAP_SETUID"]);
    if needs_root() {
        assert!(user(TestDir::new(), both).is_string());
        assert!(user(TestDir::new(), "--no-sharing --fresh").is_string());
        assert_eq!(user(TestDir::new(), &format!("{both} --user 7")), "7:7");
        for flags in [
            "--fresh",
            "--profile untrusted",
            &format!("{both} --no-user"),
        ] {
            assert!(user(TestDir::new(), flags).is_null(), "{flags}");
        }
    }
}

#[test]
fn an_automatic_user_reaches_a_toolchain_below_a_private_folder_or_is_told_why_not() {
    if !needs_root() || !needs_namespaces() {
        return;
    }
    let dir = TestDir::new_in("/srv");
    dir.script("private/tool/bin/true", "#!/bin/sh\necho ran; cat $1");
    dir.write("private/tool/lib/python3/os.py", "");
    dir.write("private/answer", "42");
    dir.shell("chmod 700 private");
    let (private, flags) = (dir.path("private"), "--profile untrusted --fresh");
    let private = private.display();
    let command = format!("{private}/tool/bin/true {private}/answer");
    let result = dir.json(&format!("{flags} {command}"));
    assert_has(&result, json!({"stdout": "ran\n", "exit_status": 1}));
    assert_eq!(result["denials"][0]["target"], format!("{private}/answer"));

    let cause = format!("the mode of '{private}'");
    let refused = dir.run(&format!("supervisor {flags} --isolate never {command}"));
    refused.assert_says("supervisor", 126, &[&cause, "--user 0"]);
    let path = format!("--env PATH={private}/tool/bin:/bin");
    let passed_over = dir.json(&format!("{flags} --isolate never {path} true"));
    assert!(passed_over["hints"][0].as_str().unwrap().contains(&cause));
}

/// Runs shell text as root of a user namespace that has root and `count` ids from 30000 on.
fn with_few_ids(dir: &TestDir, count: u32, text: &str) -> curfew_tests::Running {
    dir.write("inside", text);
    let mut command = dir.command("unshare --user sh -c 'echo ready; read go; exec sh inside'");
    let mut shell = curfew_tests::Running::start(command.stdin(std::process::Stdio::piped()));
    assert_eq!(shell.line(), "ready");
    for map in ["uid_map", "gid_map"] {
        let lines = format!("0 0 1\n30000 {} {count}\n", 1_900_000_000 + 100 * count);
        fs::write(format!("/proc/{}/{map}", shell.pid()), lines).unwrap();
    }
    drop(shell.0.stdin.take());
    shell
}

#[test]
fn running_jobs_never_share_a_uid_even_in_a_small_range() {
    if !needs_root() || !needs_namespaces() {
        return;
    }
    let dir = TestDir::new();
    let text = "run='supervisor --profile untrusted --fresh --parent '$$
        $run --user 30000 -c 'id -u; sleep 60' >named &
        until [ -s named ]; do sleep 0.01; done; cat named
        for n in 1 2 3 4 5 6 7; do $run -c 'id -u; sleep 60' >auto$n & done
        for n in 1 2 3 4 5 6 7; do until [ -s auto$n ]; do sleep 0.01; done; done; cat auto?
        $run true 2>&1";
    let mut shell = with_few_ids(&dir, 8, text);
    let uids: BTreeSet<u32> = (0..8).map(|_| shell.line().parse().unwrap()).collect();
    assert_eq!(uids, (30_000..30_008).collect());
    assert!(shell.line().contains("every spare uid is in use"));
    shell.finish();
    wait_until("the jobs have ended", || dir.is_clean());
}

#[test]
fn a_namespace_with_one_id_keeps_it() {
    if !needs_namespaces() {
        return;
    }
    let dir = TestDir::unprivileged();
    let line = "unshare --map-root-user supervisor --profile untrusted --fresh";
    assert_eq!(dir.run(&format!("{line} id -u")).out(), "0\n");
    let refused = dir.run(&format!("{line} --user auto true"));
    refused.assert_says("supervisor", 125, &["no ids to spare"]);
}

#[test]
fn a_case_runs_in_an_ordinary_container() {
    let Some(bundle) = Bundle::ordinary() else {
        return;
    };
    let finished = bundle.shell(
        "echo text >in; chmod 600 in
        supervisor --profile untrusted --copy-in in --copy-out out -c 'cp in out; [ $(id -u) != 0 ]' &&
        cat out && ls -A /tmp",
    );
    assert_eq!(finished.out(), "text\n", "{}", finished.err());
}
