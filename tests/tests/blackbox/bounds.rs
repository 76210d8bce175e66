//! `--read-only`, `--hide`, the socket flags, `--no-fork`, `--cpus` and `--profile untrusted`.

use curfew_tests::{
    Bundle, Guest, Kernel, TestDir, assert_has, needs_guests, needs_landlock, needs_namespaces,
    needs_programs, needs_slow, staged,
};
use serde_json::json;

/// The profile, for a job that uses the fixtures.
fn untrusted(isolate: &str) -> String {
    let fixtures = staged("");
    format!(
        "supervisor --profile untrusted --isolate {isolate} --read {}",
        fixtures.display()
    )
}

#[test]
fn inside_a_root_a_protected_path_stays_whole_and_in_place() {
    if !needs_namespaces() || !needs_landlock(3) {
        return;
    }
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        for confine in ["none", "write"] {
            dir.shell(
                "rm -rf a keys f; mkdir -p a/b/kept keys; echo 1 | tee a/b/kept/f keys/k .env >f",
            );
            let flags = format!(
                "--isolate always --confine {confine} --read-only a/b/kept --hide .env --hide keys --hide keys/k"
            );
            let attempts = |job| dir.run(&format!("supervisor {flags} reach {job}")).words();
            assert_eq!(
                attempts(
                    "read a/b/kept/f write a/b/kept/f chmod a/b/kept/f remove a/b/kept/f link a/b/kept/f g"
                ),
                "ok EROFS EROFS EROFS EXDEV"
            );
            assert_eq!(
                attempts("rename a/b/kept c rename a/b c rename a c rename f a/b/f write a/new"),
                "EBUSY EBUSY EBUSY ok ok"
            );
            assert_eq!(
                attempts("read .env write .env remove .env"),
                "ok EROFS EBUSY"
            );
            assert_eq!(
                dir.run(&format!("supervisor {flags} wc -c .env")).words(),
                "0 .env"
            );
            assert_ne!(attempts("read keys/k"), "ok");
            assert_eq!(dir.run(&format!("supervisor {flags} ls keys")).out(), "");
            assert_eq!(dir.shell("cat a/b/kept/f keys/k .env").words(), "1 1 1");
        }
    }
}

#[test]
fn without_namespaces_only_a_path_outside_the_roots_can_be_protected() {
    if !needs_landlock(3) {
        return;
    }
    let dir = TestDir::new();
    for name in [
        "job/.env",
        "home/keys/k",
        "home/token",
        "home/rc",
        "home/other",
    ] {
        dir.write(name, "1");
    }
    dir.shell("ln -s keys home/link");
    let flags = "--cwd job --hide home/keys --hide home/token --read-only home/rc";
    let job = "read ../home/keys read ../home/keys/k read ../home/link/k read ../home/token link ../home/token t \
        rename ../home ../moved write ../home/rc truncate ../home/rc read ../home/rc read ../home/other write new";
    for confine in ["none", "write"] {
        let finished = dir.run(&format!(
            "supervisor --confine {confine} {flags} --result r reach {job}"
        ));
        assert_eq!(
            finished.words(),
            "ok EACCES EACCES EACCES EXDEV EACCES EACCES EACCES ok ok ok"
        );
        assert_has(
            &dir.result("r"),
            json!({"enforcement": {"hide": {"value": 2, "by": ["landlock"]}}}),
        );
    }
    for (flags, words) in [
        ("--cwd job --hide job/.env", ["--hide", "--isolate"]),
        ("--read-only job", ["--read-only", "--isolate"]),
        ("--cwd job --hide .", ["--hide", "working directory"]),
        (
            "--scratch --isolate always --hide ../tmp",
            ["--hide", "TMPDIR"],
        ),
        ("--read-only missing", ["--read-only", "No such file"]),
    ] {
        dir.run(&format!("supervisor {flags} true"))
            .assert_says("supervisor", 125, &words);
    }
}

#[test]
fn outside_sockets_are_out_of_reach_but_for_those_named() {
    if !needs_landlock(9) || !needs_namespaces() {
        return;
    }
    let dir = TestDir::new();
    let name = format!("@curfew-test-{}", std::process::id());
    let mut server = dir.start(&format!(
        "reach listen one listen two listen {name} receive log hang"
    ));
    (0..4).for_each(|_| assert_eq!(server.line(), "ok"));
    let job = format!(
        "reach connect one connect two connect {name} send log listen own connect own remove own"
    );
    for (flags, expected) in [
        ("", "ok ok ok ok ok ok ok"),
        (
            "--no-outside-sockets",
            "EACCES EACCES EPERM EACCES ok ok ok",
        ),
        (
            "--no-outside-sockets --allow-socket two",
            "EACCES ok EPERM EACCES ok ok ok",
        ),
        (
            "--allow-socket two --isolate always --confine write",
            "EACCES ok EPERM EACCES ok ok ok",
        ),
    ] {
        assert_eq!(
            dir.run(&format!("supervisor {flags} {job}")).words(),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn older_kernels_close_outside_sockets_by_other_means() {
    if !needs_guests() {
        return;
    }
    let script = r#"mkdir job; mkfifo up; reach listen one listen two listen @name receive log hang >up & head -n 4 up >/dev/null
        job='reach connect ../one connect ../two connect @name send ../log listen own connect own pair'
        supervisor --cwd job --no-outside-sockets $job
        supervisor --cwd job --allow-socket two true; echo $?; kill $!"#;
    for kernel in [Kernel::Linux6_1, Kernel::Linux6_12] {
        if kernel.is_in_use() {
            let refusals = Guest::user(kernel).shell(script).words();
            assert_eq!(refusals, "EACCES EACCES EACCES EACCES EACCES EACCES ok 125");
        }
    }
}

#[test]
fn no_fork_leaves_threads() {
    let dir = TestDir::new();
    let job = "reach fork vfork clone3 thread";
    assert_eq!(
        dir.run(&format!("supervisor --no-fork {job}")).words(),
        "EPERM EPERM ENOSYS ok"
    );
    let result = dir.json("--no-fork -c 'true | true'");
    assert_eq!(result["enforcement"]["no_fork"]["by"], json!(["seccomp"]));
    assert!(
        result["hints"].to_string().contains("--no-fork"),
        "{result}"
    );
}

#[test]
fn a_job_stays_on_its_cpus() {
    let dir = TestDir::new();
    let list = "grep Cpus_allowed_list /proc/self/status";
    let own = dir.run(list).words();
    let last = own.rsplit([' ', ',', '-']).next().unwrap();
    let finished = dir.run(&format!(
        "supervisor --cpus ' {last}, ' -c 'reach every-cpu; {list}'"
    ));
    assert_eq!(finished.words(), format!("EPERM Cpus_allowed_list: {last}"));
    for (list, word) in [
        ("0-99999999999", "may use only"),
        ("1-0", "0,2-3"),
        ("", "0,2-3"),
        ("x", "0,2-3"),
    ] {
        dir.run(&format!("supervisor --cpus '{list}' true"))
            .assert_says("supervisor", 125, &["--cpus", word]);
    }
}

#[test]
fn without_namespaces_modes_and_times_change_only_in_the_jobs_places() {
    if !needs_landlock(3) {
        return;
    }
    for dir in [TestDir::new(), TestDir::unprivileged()] {
        dir.shell("mkdir job; touch outside job/own; chmod 644 outside; ln -s ../outside job/link");
        let attempts = |file| {
            let job = format!("chmod {file} fchmod {file} chown {file} utime {file} futime {file}");
            dir.run(&format!(
                "{} --cwd job --read outside reach {job}",
                untrusted("never")
            ))
            .words()
        };
        assert_eq!(attempts("own"), "ok ok ok ok ok");
        assert_eq!(attempts("../outside"), "EPERM EPERM EPERM EPERM EPERM");
        assert_eq!(attempts("link"), "EPERM EPERM EPERM EPERM EPERM");
        assert_eq!(attempts("missing"), "ENOENT EBADF ENOENT ENOENT EBADF");
        assert_eq!(dir.run("stat -c %a outside").words(), "644");
        assert_eq!(dir.run("stat -c %a:%Y job/own").words(), "751:1234");
    }
}

const BUILD: &str = r#"echo "int main(){return 0;}" >a.c && cc a.c && ./a.out && cp -p a.out b && tar cf t b && tar xpf t && ./b && echo ran"#;
const POOL: &str = r#"/usr/bin/python3 -c "import multiprocessing as m; print(m.Pool(2).map(abs, [-1]), m.Manager().list([2]))""#;

#[test]
fn in_an_ordinary_container_compilers_and_process_pools_work() {
    let Some(bundle) = Bundle::ordinary().filter(|_| needs_landlock(3)) else {
        return;
    };
    for user in ["", "--user 1000"] {
        let result = bundle.json(&format!("--profile untrusted {user} -c '{BUILD}; rm ./*'"));
        assert_eq!(result["stdout"], "ran\n", "{result}");
    }
    let result = bundle.json(&format!("--profile untrusted {POOL}"));
    assert_has(&result, json!({"exit_status": 0, "hints": []}));
}

#[test]
fn with_namespaces_shared_memory_and_terminals_work() {
    if !needs_namespaces() || !needs_landlock(3) {
        return;
    }
    let pty = r#"/usr/bin/python3 -c "import os; print(os.ttyname(os.openpty()[1]))""#;
    let line = format!(
        "{} -c '{POOL}; {pty}; reach leave-queue /q leave-segment 1 1 user-namespace'",
        untrusted("always")
    );
    let finished = TestDir::unprivileged().run(&line);
    assert_eq!(
        finished.words(),
        "[1] [2] /dev/pts/0 ok ok EPERM",
        "{}",
        finished.err()
    );
}

#[test]
fn java_has_its_temporary_files() {
    if !needs_slow() || !needs_namespaces() || !needs_programs(&["java"]) {
        return;
    }
    let dir = TestDir::unprivileged();
    let main = r#"System.out.print(java.io.File.createTempFile("abc", null).getParent());"#;
    dir.write(
        "T.java",
        format!("class T {{ public static void main(String[] a) throws Exception {{ {main} }} }}"),
    );
    for (isolate, folder) in [("always", "/tmp"), ("never", "/curfew-job-")] {
        let finished = dir.run(&format!("{} java T.java", untrusted(isolate)));
        assert!(finished.out().contains(folder), "{}", finished.err());
    }
}
