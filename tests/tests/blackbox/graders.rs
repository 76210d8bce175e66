//! A grader's work under `--profile untrusted`: seven languages, and `examples/grader`.

use curfew_tests::{
    Bundle, Running, TestDir, assert_has, needs_landlock, needs_programs, repository, staged,
};
use serde_json::json;
use std::path::Path;

/// Compiles and runs a program that recurses a million deep and prints the depth: with namespaces,
/// and in an ordinary container, which has none.
fn passes(compiler: &str, (name, source): (&str, &str), flags: &str, text: &str) {
    passes_with_namespaces(compiler, (name, source), flags, text);
    let Some(mut bundle) = Bundle::ordinary() else {
        return;
    };
    // What these toolchains keep outside /usr.
    let outside = flags.split(' ').chain(["/etc/java-17-openjdk"]);
    for path in outside.filter(|word| word.starts_with('/') && Path::new(word).exists()) {
        bundle.mount_read_only(Path::new(path), path);
    }
    bundle.dir.write(&format!("rootfs/work/{name}"), source);
    assert_recursed(&bundle.json(&untrusted(flags, text)));
}

fn passes_with_namespaces(compiler: &str, (name, source): (&str, &str), flags: &str, text: &str) {
    if !needs_programs(&[compiler]) || !needs_landlock(1) {
        return;
    }
    // A toolchain that takes `--read` lies in our own home.
    let dir = if flags.is_empty() {
        TestDir::unprivileged()
    } else {
        TestDir::new()
    };
    dir.write(name, source);
    assert_recursed(&dir.json(&untrusted(flags, text)));
}

fn untrusted(flags: &str, text: &str) -> String {
    let text = shell_words::quote(text);
    format!("--profile untrusted --env PATH=/usr/local/bin:/usr/bin {flags} -c {text}")
}

#[track_caller]
fn assert_recursed(result: &serde_json::Value) {
    assert_has(result, json!({"exit_status": 0, "stdout": "1000000\n"}));
}

const C: &str = r#"#include <stdio.h>
int depth(int left) { volatile char frame[64] = {1}; return left ? depth(left - 1) + frame[0] : 0; }
int main(void) { printf("%d\n", depth(1000000)); }"#;

#[test]
fn c() {
    passes("gcc", ("main.c", C), "", "gcc -O2 main.c && ./a.out");
}

#[test]
fn c_with_a_temporary_file() {
    let source = r#"#include <stdio.h>
int main(void) { int n; FILE *f = tmpfile(); fputs("1000000", f); rewind(f); fscanf(f, "%d", &n); printf("%d\n", n); }"#;
    passes("cc", ("main.c", source), "", "cc main.c && ./a.out");
}

#[test]
fn the_recursion_is_too_deep_for_a_usual_stack() {
    if needs_programs(&["gcc"]) && needs_landlock(1) {
        let dir = TestDir::new();
        dir.write("main.c", C);
        let result = dir.json(&untrusted("--stack 8M", "gcc -O2 main.c && exec ./a.out"));
        assert_eq!(result["signal"], "SIGSEGV");
    }
}

#[test]
fn cpp_with_threads() {
    let source = r#"#include <iostream>
#include <thread>
int depth(int left) { volatile char frame[64] = {1}; return left ? depth(left - 1) + frame[0] : 0; }
int main() { std::thread([] {}).join(); std::cout << depth(1000000) << std::endl; }"#;
    passes(
        "g++",
        ("main.cpp", source),
        "",
        "g++ -O2 -pthread main.cpp && ./a.out",
    );
}

const PYTHON: &str = "import multiprocessing, sys
sys.setrecursionlimit(2 * 10**6)
def depth(left): return left and depth(left - 1) + 1
";

/// A pool's semaphores lie in /dev/shm, and only namespaces give the job one of its own.
#[test]
fn python_with_a_multiprocessing_pool() {
    let source = format!(
        "{PYTHON}with multiprocessing.Pool(2) as pool: print(sum(pool.map(depth, [0, 10**6])))"
    );
    passes_with_namespaces("python3", ("main.py", &source), "", "python3 main.py");
}

#[test]
fn python_with_a_process_and_a_pipe() {
    let source = format!(
        "{PYTHON}ours, theirs = multiprocessing.Pipe()
multiprocessing.Process(target=lambda: theirs.send(depth(10**6))).start()
print(ours.recv())"
    );
    passes("python3", ("main.py", &source), "", "python3 main.py");
}

#[test]
fn java_with_temporary_files() {
    let source = r#"import java.nio.file.*;
public class Main {
    static int depth(int left) { return left == 0 ? 0 : depth(left - 1) + 1; }
    public static void main(String[] arguments) throws Exception {
        Path file = Files.writeString(Files.createTempFile("depth", null), "" + depth(1000000));
        System.out.println(Files.readString(file));
    }
}"#;
    passes(
        "javac",
        ("Main.java", source),
        "",
        "javac Main.java && java -Xss256m Main",
    );
}

#[test]
fn node() {
    let source = "const depth = left => left && depth(left - 1) + 1; console.log(`${depth(1e6)}`)";
    passes(
        "node",
        ("main.js", source),
        "",
        "node --stack-size=400000 main.js",
    );
}

#[test]
fn go() {
    let source = r#"package main
import "fmt"
func depth(left int) int { if left == 0 { return 0 }; return depth(left-1) + 1 }
func main() { fmt.Println(depth(1000000)) }"#;
    passes("go", ("main.go", source), "", "go build main.go && ./main");
}

#[test]
fn rust_from_outside_the_systems_folders() {
    let source = r#"fn depth(left: u32) -> u32 { if left == 0 { 0 } else { depth(left - 1) + 1 } }
fn main() { println!("{}", depth(1_000_000)); }"#;
    let asked = std::process::Command::new("rustc")
        .arg("--print=sysroot")
        .output();
    let sysroot = String::from_utf8(asked.unwrap().stdout).unwrap();
    let sysroot = sysroot.trim();
    let text = format!("{sysroot}/bin/rustc main.rs && ./main");
    passes(
        "rustc",
        ("main.rs", source),
        &format!("--read {sysroot}"),
        &text,
    );
}

/// A copy of `examples/grader`, with a submission in `entry` that holds the `job` fixture.
fn example() -> Option<TestDir> {
    (needs_programs(&["python3"]) && needs_landlock(1)).then(|| {
        let dir = crate::clients::dir_with("python", "curfew_jobs/bin");
        let source = repository().join("examples/grader/.");
        let copied = Running::start(dir.command("cp -R").arg(source).arg(".")).finish();
        assert_eq!(copied.status, 0);
        dir.script("entry/job", std::fs::read(staged("job")).unwrap());
        dir
    })
}

/// Asserts that a command gets this verdict on each of a problem's cases.
#[track_caller]
fn assert_graded(dir: &TestDir, problem: &str, cases: usize, command: &str, verdict: &str) {
    let script = if problem == "sum" {
        "grade.py"
    } else {
        "interactive.py"
    };
    let mut grader = dir.start(&format!("python3 -u {script} {problem} entry {command}"));
    for _ in 0..cases {
        let row = grader.next_line().unwrap_or_default();
        assert_eq!(
            row.split('\t').nth(1),
            Some(verdict),
            "{command}: {}",
            grader.finish().err()
        );
    }
    let finished = grader.finish();
    assert_eq!(
        (finished.status == 0, &*finished.out()),
        (verdict == "accepted", "")
    );
    dir.assert_clean();
}

#[test]
fn the_grader_gives_each_verdict() {
    let Some(dir) = example() else { return };
    let peek = format!("cat {}", dir.path("sum/small.out").display());
    for (command, verdict) in [
        ("sh -c 'read a b; echo $((a + b))'", "accepted"),
        ("echo 6", "wrong answer"),
        ("./job spin 20000", "time limit exceeded"),
        ("./job alloc 160 hang", "memory limit exceeded"),
        ("./job fork 12 hang", "process limit exceeded"),
        ("./job out 2000000", "output limit exceeded"),
        (
            "sh -c 'for n in $(seq 30); do ./job out 900000 >$n; done; sleep 9'",
            "output limit exceeded",
        ),
        ("./job raise 11", "runtime error (SIGSEGV)"),
        ("./job exit 123", "runtime error (exit 123)"),
        (&peek, "runtime error (exit 1)"),
    ] {
        assert_graded(&dir, "sum", 2, command, verdict);
    }
    let absent = dir.run("python3 grade.py sum entry ./absent");
    absent.assert_says("cannot grade", 1, &["not found"]);
}

#[test]
fn the_grader_gives_each_verdict_on_a_dialogue() {
    let Some(dir) = example() else { return };
    dir.write(
        "entry/search.sh",
        "low=1 high=100
        until [ \"$answer\" = right ]; do
            echo $((guess = (low + high) / 2)); read -r answer || exit
            case $answer in higher) low=$((guess + 1)) ;; lower) high=$((guess - 1)) ;; esac
        done",
    );
    for (command, verdict) in [
        ("sh search.sh", "accepted"),
        ("sh -c '. ./search.sh; exit 3'", "runtime error (exit 3)"),
        (
            "sh -c 'while echo 2 && read -r _; do :; done; exec ./job raise 11'",
            "wrong answer",
        ),
        ("echo 2", "wrong answer"),
        ("true", "wrong answer"),
        ("./job say 2 alloc 160 hang", "memory limit exceeded"),
    ] {
        assert_graded(&dir, "guess", 2, command, verdict);
    }
}

#[test]
fn a_crash_on_one_side_is_never_blamed_on_the_other() {
    let Some(dir) = example() else { return };
    let runs = 100;
    (0..runs).for_each(|case| dir.write(&format!("many/{case}.in"), ""));
    dir.script("many/job", std::fs::read(staged("job")).unwrap());
    // One side speaks, hears the answer and crashes, and the other crashes at the end of its input.
    let first = "./job out 1 read raise 11";
    let second = "./job read out 1 read raise 6";
    for (submission, interactor, verdict) in [
        (first, second, "runtime error (SIGSEGV)"),
        (second, first, "interactor's runtime error (SIGSEGV)"),
    ] {
        dir.script("many/interactor", format!("#!/bin/sh\nexec {interactor}\n"));
        assert_graded(&dir, "many", runs, submission, verdict);
    }
}
