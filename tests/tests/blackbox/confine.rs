//! Real work under `--confine`, and the hints when it meets the confinement.

use curfew_tests::{
    Guest, Kernel, TestDir, assert_has, needs_kernel, needs_landlock, needs_namespaces,
    needs_programs, needs_root, staged,
};
use serde_json::Value;
use serde_json::json;

fn hints(result: &Value) -> String {
    result["hints"].to_string()
}

#[test]
fn renames_work_under_nested_supervisors_in_either_order() {
    if !needs_landlock(3) {
        return;
    }
    let job = "-c 'mkdir a b; touch a/x; reach link a/x b/y rename a/x b/z'";
    let (shield, confine) = ("supervisor", "supervisor --confine write");
    for (outer, inner) in [(shield, confine), (confine, shield), (confine, confine)] {
        let finished = TestDir::new().run(&format!("{outer} -- {inner} {job}"));
        assert_eq!(finished.words(), "ok ok", "{outer}: {}", finished.err());
    }
}

#[test]
fn a_job_that_mounts_is_led_to_the_flag_that_lets_it() {
    if !needs_landlock(6) || !needs_namespaces() {
        return;
    }
    let dir = TestDir::unprivileged();
    let mounting = "unshare --map-root-user --mount mount -t tmpfs none .";
    assert_eq!(dir.json(&format!("-c '{mounting}'"))["exit_status"], 1);
    dir.write("job.sh", mounting);
    let job = "sh job.sh";
    assert!(hints(&dir.json(job)).contains("--allow-mounts"));
    assert_eq!(dir.json(&format!("--allow-mounts {job}"))["exit_status"], 0);
    assert_eq!(
        dir.run("supervisor --allow-mounts -c 'reach probe $PPID'")
            .words(),
        "EPERM"
    );
}

#[test]
fn a_confined_job_changes_no_rlimits_but_its_own() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::unprivileged();
    let outsider = dir.start_ready("job ready hang");
    let job = format!(
        "-c 'reach prlimit 0 prlimit $PPID prlimit {}'",
        outsider.pid()
    );
    assert_eq!(
        dir.run(&format!("supervisor --confine write {job}"))
            .words(),
        "ok EPERM EPERM"
    );
}

#[test]
fn the_first_landlock_confines_too() {
    if !needs_landlock(3) || !needs_programs(&["strace"]) {
        return;
    }
    let dir = TestDir::new();
    ["job/own", "outside"]
        .iter()
        .for_each(|name| dir.write(name, "intact"));
    // The front's one call asks for the ABI.
    let host = "strace -o /dev/null -e inject=landlock_create_ruleset:retval=1:when=1 supervisor";
    let job = "reach write own write ../outside truncate ../outside open-truncating ../outside";
    let finished = dir.run(&format!(
        "{host} --confine write --cwd job --result r {job}"
    ));
    assert_eq!(
        finished.words(),
        "ok EACCES EACCES EACCES",
        "{}",
        finished.err()
    );
    assert_eq!(dir.read("outside"), b"intact");
    assert!(dir.result("r")["caveats"].to_string().contains("EXDEV"));
}

#[test]
fn a_job_writes_to_its_own_fds_and_its_own_proc() {
    if !needs_landlock(3) || !needs_namespaces() {
        return;
    }
    for (dir, isolate) in [
        (TestDir::new(), "never"),
        (TestDir::new(), "always"),
        (TestDir::unprivileged(), "never"),
        (TestDir::unprivileged(), "always"),
    ] {
        let job = "echo a >/dev/fd/5; echo b >/dev/stdout; echo 7 >/proc/self/oom_score_adj; cat /proc/self/oom_score_adj; reach write /dev/fd/6 write /proc/$PPID/oom_score_adj";
        let finished = dir.shell(&format!(
            "mkdir job; : >input; supervisor --confine write --isolate {isolate} --cwd job --pass-fd 5,6 -c '{job}' 5>log 6<input; cat log"
        ));
        assert_eq!(
            finished.words(),
            "b 7 EACCES EACCES a",
            "{isolate}: {}",
            finished.err()
        );
    }
}

#[test]
fn confine_all_follows_the_systems_own_links() {
    if !needs_root() || !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write("run/resolv.conf", "nameserver");
    dir.write("run/secret", "");
    let finished = dir.shell(
        r#"mkdir etc job; ln -s "$PWD/run/resolv.conf" etc/
        unshare --mount sh -c 'mount --bind etc /etc && supervisor --confine all --cwd job cat /etc/resolv.conf ../run/secret'"#,
    );
    assert_eq!(finished.out(), "nameserver");
    assert!(finished.err().contains("secret: Permission denied"));
}

#[test]
fn untrusted_keeps_the_systems_links_and_devices_on_an_older_kernel() {
    if !needs_kernel(Kernel::Linux6_12) {
        return;
    }
    let script = "mkdir -p job run/real; ln -s real run/link; echo found >run/real/file; ln -sf $PWD/run/link/file /etc/protocols
        supervisor --profile untrusted --cwd job -c 'cat /etc/protocols; echo out >/dev/stdout; reach write /dev/null read /dev/ptmx write /x read /root'; rm /etc/protocols";
    assert_eq!(
        Guest::root(Kernel::Linux6_12).shell_clean(script).words(),
        "found out ok ok EROFS EACCES"
    );
}

#[test]
fn a_toolchain_outside_is_named_even_if_another_stood_in() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.script("pyenv/shims/cat", "#!/bin/sh\necho shim");
    dir.script("job/script", "#!/usr/bin/env cat");
    let run = |arguments: &str| {
        let line = format!(
            "PATH=$PWD/pyenv/shims:$PATH supervisor --json --confine all --cwd job {arguments}"
        );
        dir.shell(&line).result()
    };
    let shim = dir.path("pyenv/shims/cat");
    for command in ["cat", "./script"] {
        let result = run(command);
        assert_eq!(result["exit_status"], 0, "{result}");
        assert_has(
            &result["denials"][0],
            json!({"operation": "execute", "allow": ["--read", shim]}),
        );
    }
    assert_has(
        &run("--read pyenv cat"),
        json!({"stdout": "shim\n", "denials": []}),
    );
}

#[test]
fn a_job_that_met_the_confinement_is_told_which_flag_helps() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.script("job/run", std::fs::read(staged("job")).unwrap());
    dir.write("root/file", "");
    for policy in ["enforce", "off"] {
        dir.run(&format!(
            "supervisor --policy {policy} --confine all --cwd job --root root ./run"
        ))
        .assert_says("supervisor", 126, &["working directory", "with --root"]);
    }
    let confined = |job| hints(&dir.json(&format!("--confine write --cwd job -c '{job}'")));
    let flag = format!(
        "--write {} allows",
        dir.path("").components().as_path().display()
    );
    assert!(confined("touch ../x").contains(&flag));
    assert_eq!(confined("touch x; exit 3"), "[]");
}

const REPOSITORIES: &str = r#"set -e; export HOME=$PWD
git config --global user.name a; git config --global user.email a@example.test
for name in main other; do
    git init -qb main $name; git -C $name commit -qm first --allow-empty; git -C $name worktree add -q ../$name-linked
done"#;

fn in_the_worktree(dir: &TestDir, flags: &str, job: &str) -> curfew_tests::Finished {
    let identity = "--env GIT_AUTHOR_NAME=a --env GIT_COMMITTER_NAME=a --env EMAIL=a@example.test";
    dir.run(&format!(
        "supervisor --policy off --confine write --git-worktree --cwd main-linked {identity} {flags} -c '{job}'"
    ))
}

#[test]
fn a_linked_worktree_works() {
    if !needs_landlock(3) || !needs_programs(&["git"]) || !needs_namespaces() {
        return;
    }
    let job = "set -e; git checkout -qb fix; echo 1 >f; git add f; git commit -qm fix; echo 2 >f; git stash -q; git stash pop -q; \
        git commit -qam more; git rebase -qf main; git branch -qD main-linked 2>/dev/null; git rev-list --count HEAD; \
        reach write ../main/file write ../main/.git/hooks/new write ../main/.git/config";
    for (isolate, settings) in [("never", "ok ok"), ("always", "EROFS EROFS")] {
        let dir = TestDir::unprivileged_in("/var/tmp");
        assert_eq!(dir.shell(REPOSITORIES).status, 0);
        let finished = in_the_worktree(&dir, &format!("--isolate {isolate}"), job);
        let outside = if isolate == "never" {
            "EACCES"
        } else {
            "EROFS"
        };
        assert_eq!(
            (finished.words(), finished.err()),
            (format!("3 {outside} {settings}"), "".into())
        );
    }
}

#[test]
fn a_rewritten_git_file_opens_nothing_to_the_next_job() {
    if !needs_landlock(3) || !needs_programs(&["git"]) {
        return;
    }
    let dir = TestDir::new();
    assert_eq!(dir.shell(REPOSITORIES).status, 0);
    for rewrite in [
        "echo $PWD/../other/.git >../main/.git/worktrees/main-linked/commondir",
        "echo gitdir: ../other/.git >.git",
        "echo gitdir: ../other/.git/worktrees/other-linked >.git",
        "ln -sf ../other-linked/.git .git",
        "rm .git; mkdir worktrees; ln -s ../../other/.git/worktrees/other-linked worktrees/x; echo gitdir: worktrees/x >.git",
        "echo $PWD/.git >gitdir; echo ../other/.git >commondir; echo gitdir: . >.git",
        "rm .git; mkfifo .git",
    ] {
        assert_eq!(in_the_worktree(&dir, "", rewrite).status, 0, "{rewrite}");
        let next = in_the_worktree(&dir, "", "reach write ../other/.git/new write ../new");
        assert_eq!(next.words(), "EACCES EACCES", "{rewrite}");
    }
}

#[test]
fn a_symlink_in_place_of_a_cache_opens_nothing_to_the_next_job() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write("job/file", "");
    dir.write("secret/file", "");
    dir.write(
        "profile",
        "--confine write --write ~/.cache/ --write ~/.cache/pip/ --write ~/job/target/",
    );
    let run = |job| {
        dir.shell(&format!(
            "HOME=$PWD supervisor --profile ./profile --cwd job -c '{job}'"
        ))
    };
    let first = run(
        "rmdir ../.cache/pip target && ln -s ../secret ../.cache/pip && ln -s ../secret target",
    );
    assert_eq!(first.status, 0, "{}", first.err());
    assert_eq!(
        run("reach write ../secret/file write ../.cache/file").words(),
        "EACCES ok"
    );
}
