//! A correct program does under Curfew what it does without.

use curfew_tests::{
    Running, TestDir, assert_has, needs_landlock, needs_namespaces, needs_programs, needs_root,
};
use serde_json::json;

#[test]
fn text_that_needs_bash_gets_bashs_result() {
    if !needs_programs(&["bash"]) {
        return;
    }
    let dir = TestDir::new();
    for text in [
        "false &> /dev/null && echo PASSED",
        "[[ -d . ]] && echo yes",
        "echo {1..3} $'a\\tb'",
        "a=(x y); echo ${a[1]}",
        "cat <<< word",
        "((2 > 1)) && ls",
        "set -o pipefail; false | true",
    ] {
        let run = |line| Running::start(dir.command(line).arg(text)).finish();
        let (job, bare) = (run("supervisor -c"), run("bash -c"));
        assert_eq!((job.status, job.out()), (bare.status, bare.out()), "{text}");
    }
}

#[test]
fn a_script_runs_as_its_file_would() {
    let dir = TestDir::new();
    for (script, status, output) in [
        ("#!/bin/bash\necho ${BASH_VERSION:+bash}\n", 0, "bash\n"),
        ("#!/bin/sh -e\nfalse\necho reached\n", 1, ""),
        ("echo $0\n", 0, "job.sh\n"),
        (
            "\u{feff}#!/bin/sh\r\nmkdir -p out\r\nls -d out*\n",
            0,
            "out\n",
        ),
        ("# old Mac\recho one\recho two\r", 0, "one\ntwo\n"),
        ("#!/usr/bin/env python3\nprint(1 + 1)\n", 0, "2\n"),
    ] {
        dir.write("job.sh", script);
        let finished = dir.run("supervisor --script job.sh");
        assert_eq!(
            (finished.status, &*finished.out()),
            (status, output),
            "{script:?}"
        );
    }
}

#[test]
fn a_blank_line_in_a_batch_of_checks_is_skipped() {
    let lines = r#"printf '\n{"command": "true"}\r\n \n' | supervisor check --batch"#;
    let answers = TestDir::new().shell(lines).out();
    assert!(
        answers.lines().count() == 1 && answers.contains(r#""allowed":true"#),
        "{answers}"
    );
}

#[test]
fn no_verdict_rests_on_the_jobs_words() {
    let result = TestDir::new().json("-c 'echo File size limit exceeded; exit 153'");
    assert_has(
        &result,
        json!({"outcome": "exited", "limit": null, "exit_status": 153}),
    );
}

#[test]
fn a_threads_stack_is_no_smaller_under_untrusted() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.write(
        "deep.c",
        "#include <pthread.h>
        long down(long n) { volatile char frame[200] = {1}; return n ? down(n - 1) + frame[0] : 0; }
        void *run(void *n) { return (void *)down((long)n); }
        int main() { pthread_t t; return pthread_create(&t, 0, run, (void *)25000) || pthread_join(t, 0); }",
    );
    assert_eq!(dir.run("cc -pthread deep.c").status, 0);
    assert_eq!(dir.json("--profile untrusted ./a.out")["exit_status"], 0);
}

#[test]
fn rewriting_a_file_and_the_callers_own_output_add_nothing_to_the_disk() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    dir.shell(
        "mkdir build src; head -c 30M /dev/zero >build/a; sleep .1; cd src; seq 2000 | xargs touch",
    );
    let flags = "--profile untrusted --disk 10M";
    let rewrite = format!("{flags} -c 'rm build/a; head -c 30M /dev/zero >build/a'");
    assert_eq!(dir.json(&rewrite)["exit_status"], 0);
    let relay = format!("supervisor {flags} --output none head -c 30M /dev/zero >out.txt");
    assert_eq!(dir.shell(&relay).status, 0);
}

#[test]
fn programs_survive_each_filter() {
    if !needs_landlock(4) || !needs_programs(&["taskset", "prlimit", "perl"]) {
        return;
    }
    let own_files = "touch f; touch -d 2001-01-01 f; perl -e \"utime(1, 1, q(f)) or die\"; chmod 700 /dev/fd/3 3<f; cp -p f g; tar cf t f; tar xf t";
    for (flags, text) in [
        ("--cpus 0", "taskset -c 0 true; taskset -pc 0 $$"),
        (
            "--confine write",
            "prlimit --pid $$ --nofile=99; sh -c \"exec prlimit --pid \\$\\$ --core=0\"",
        ),
        ("--profile untrusted --isolate never", own_files),
        (
            "--profile untrusted --isolate never",
            "nice true; renice -n 1 -p $$; chrt -o -p 0 $$",
        ),
        (
            "--profile untrusted --isolate never",
            "echo \"int main(){}\" | cc -fsanitize=address,undefined -xc -; ./a.out",
        ),
        ("--profile agent --isolate never", own_files),
    ] {
        let result = TestDir::unprivileged().json(&format!("{flags} -c 'set -e; {text}'"));
        assert_eq!(result["exit_status"], 0, "{flags} {text}: {result}");
    }
}

#[test]
fn su_survives_each_network_rule() {
    if !needs_root() || !needs_landlock(4) {
        return;
    }
    for flags in [
        "--network none",
        "--network loopback",
        "--allow-host a.test",
    ] {
        let result = TestDir::new().json(&format!(
            "--policy off {flags} su -s /bin/sh -c 'id -u' nobody"
        ));
        assert_has(&result, json!({"exit_status": 0, "stdout": "65534\n"}));
    }
}

#[test]
fn isolation_works_where_proc_keeps_no_access_times() {
    if needs_root() && needs_namespaces() {
        let text = "mount -o remount,bind,noatime /proc && supervisor --isolate always true";
        assert_eq!(
            TestDir::new()
                .run(&format!("caller isolate -- sh -c '{text}'"))
                .status,
            0
        );
    }
}

#[test]
fn a_filtered_environment_keeps_its_targets_and_loses_its_secrets() {
    let dir = TestDir::new();
    let given = |name: &str, value: &str| {
        let mut command = dir.command("supervisor --profile agent-unconfined printenv");
        Running::start(command.arg(name).env(name, value))
            .finish()
            .words()
    };
    let names = "GIT_DIR KUBECONFIG DOCKER_HOST AWS_PROFILE CUDA_VISIBLE_DEVICES PIP_REQUIRE_VIRTUALENV PIP_CONSTRAINT \
        UV_INDEX CARGO_NET_OFFLINE CPATH CLASSPATH MAVEN_OPTS CMAKE_PREFIX_PATH GOBIN";
    for name in names.split(' ') {
        assert_eq!(given(name, "value"), "value", "{name}");
    }
    for url in [
        "https://me:SECRET@index.test/simple",
        "http://u:SEC/RET@index.test:3128",
        "https://index.test/simple?token=SECRET",
    ] {
        let passed = given("PIP_INDEX_URL", url);
        assert!(
            passed.contains("index.test") && !passed.contains("SEC") && !passed.contains("RET"),
            "{passed}"
        );
    }
    assert_eq!(
        dir.run("supervisor --profile agent-unconfined printenv CI")
            .status,
        1
    );
}
