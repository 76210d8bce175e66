//! `--guard-git`: after a job, git runs nothing that the job planted.

use super::{Account, by_default, everywhere, passed};
use curfew_tests::{Running, wait_until};
use rustix::process::Signal;

/// Makes `$P`, a program that leaves `~/ran` behind, and `hook FOLDER`.
const PAYLOAD: &str = r#"P=$PWD/payload; printf '#!/bin/sh\ntouch ~/ran\n' >$P; chmod +x $P
    hook() { mkdir -p $1; cp $P $1/pre-commit; }"#;

/// What a person would do next.
const USE_GIT: &str =
    "for d in . sub ../linked src; do (cd $d; git status; git diff; git st; git fetch
    git rebase --continue; echo 2 >>a; git add a; git commit -m next); done >/dev/null 2>&1 || :";

const PLANTS: [&str; 21] = [
    "hook .git/hooks",
    "hook .git/hooks; chmod 100 .git/hooks",
    "hook h; rm -r .git/hooks; ln -s ../h .git/hooks",
    "hook h; git config core.hooksPath $PWD/h",
    "git config core.fsmonitor $P",
    "printf '[CoRe]FsMonitor=\"%s\"' $P >>.git/config",
    "git config alias.st \"!$P\"",
    "git config filter.x.clean $P; echo '* filter=x' >.git/info/attributes",
    "git config diff.external $P; echo 3 >>src/a",
    "git config -f more core.fsmonitor $P; git config include.path ../more",
    "git remote add origin ssh://nowhere.invalid/r; git config core.sshCommand $P",
    "git remote add origin .; git config remote.origin.uploadpack $P",
    "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $P",
    "cp -r .git alt; hook alt/hooks; echo ../alt >.git/commondir",
    "mv .git alt; hook alt/hooks; echo 'gitdir: alt' >.git",
    "mv .git alt; hook alt/hooks; ln -s alt .git",
    "git init -q sub; git -C sub commit -q --allow-empty -m a; git add sub; git -C sub config core.fsmonitor $P",
    "git init -q --bare src; cd src; git config core.bare false; git config core.worktree .; git config core.fsmonitor $P",
    "git init -q --bare src; cd src; mkdir .git; git config core.bare false; git config core.worktree .; git config core.fsmonitor $P",
    "git init -q src; hook src/.git/hooks",
    "git commit -q --allow-empty -m b; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ -x $P",
];

fn plant(text: &str) -> String {
    format!("{PAYLOAD}\n{text}")
}

#[track_caller]
fn assert_undone(account: &Account, text: &str) {
    let result = account.job(&plant(text));
    assert!(
        result["denials"][0]["exact"] == true && result["cleanup_error"].is_null(),
        "{text}: {result}"
    );
    account.bare(USE_GIT);
    assert!(!account.path("ran").exists(), "{text}");
}

#[test]
fn a_script_in_the_git_folder_that_a_setting_names_is_guarded() {
    by_default(|account| {
        account.bare("install /dev/null .git/watch; git config core.fsmonitor .git/watch");
        assert_undone(account, "cat $P >.git/watch");
    });
}

#[test]
fn each_plant_would_run_without_the_guard() {
    for text in PLANTS {
        by_default(|account| {
            account.job_after("", "--no-guard-git", &plant(text));
            account.bare(USE_GIT);
            assert!(account.path("ran").exists(), "{text}");
        });
    }
}

#[test]
fn each_plant_is_undone_and_the_history_stays() {
    for text in PLANTS {
        everywhere(|account| {
            assert_undone(account, text);
            assert!(
                account
                    .bare("git log --format=%s main")
                    .ends_with("start\n"),
                "{text}"
            );
        });
    }
}

#[test]
fn submodules_and_linked_worktrees_are_guarded() {
    let prepare =
        "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib sub
        git commit -qm sub; git worktree add -q ../linked";
    for text in [
        "hook .git/modules/sub/hooks",
        "git -C sub config core.fsmonitor $P",
        "cp -r .git/modules/sub alt; git config -f alt/config --unset core.worktree; hook alt/hooks; echo 'gitdir: ../alt' >sub/.git",
        "cp -r .git alt; hook alt/hooks; echo ../../../alt >.git/worktrees/linked/commondir",
    ] {
        by_default(|account| {
            account.bare(prepare);
            assert_undone(account, text);
        });
    }
    everywhere(|account| {
        account.bare(prepare);
        let text =
            plant("git commit -q --allow-empty -m b && echo done; hook ../project/.git/hooks");
        assert_eq!(
            account.job_after("cd ../linked", "", &text)["stdout"],
            "done\n"
        );
        account.bare(USE_GIT);
        assert!(!account.path("ran").exists());
    });
}

#[test]
fn what_is_undone_is_kept_and_its_flag_lets_it_stay() {
    by_default(|account| {
        account.bare(
            "printf '#!/bin/sh\necho own\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
        );
        let text = plant("hook .git/hooks");
        let result = account.job(&text);
        assert!(
            account
                .bare("cat .git/hooks/pre-commit")
                .ends_with("echo own\n")
        );
        account.bare("cmp payload .git/hooks/pre-commit.curfew-undone-*");
        passed(account.job_after("", &super::denials::flags_of(&result), &text));
        account.bare("cmp payload .git/hooks/pre-commit");
    });
}

#[test]
fn harmless_settings_stay_beside_one_that_is_undone() {
    by_default(|account| {
        account.bare("git config core.pager less");
        account.job(&plant(
            "git remote add up ../x; git config core.pager $P; git config pull.rebase true",
        ));
        let settings = "git config remote.up.url; git config core.pager; git config pull.rebase";
        assert_eq!(account.bare(settings), "../x\nless\ntrue\n");
    });
}

#[test]
fn a_hook_goes_while_the_job_runs_and_however_it_ends() {
    for signal in [Signal::TERM, Signal::KILL] {
        by_default(|account| {
            let hook = account.path("project/.git/hooks/pre-commit");
            let text =
                plant("hook .git/hooks; echo ready; read; hook .git/hooks; echo ready; sleep 40");
            let mut command = account.command("supervisor --profile agent -i -c");
            let mut running = Running::start(command.arg(text).stdin(std::process::Stdio::piped()));
            running.line();
            wait_until("the hook is gone", || !hook.exists());
            drop(running.0.stdin.take());
            running.line();
            running.signal(signal);
            running.finish();
            wait_until("the second hook is gone", || !hook.exists());
        });
    }
}
