//! What a test needs beyond Rust and a C compiler. Write `if !needs_root() { return; }`.

use crate::{TestDir, staged};
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs::File, process::Command, thread};

/// Returns `present`. If it is false, the test counts as skipped, or fails under CI.
pub fn needs(what: &str, present: bool) -> bool {
    if !present {
        assert!(
            env::var_os("CI").is_none(),
            "the test needs {what}, which CI must install"
        );
        skip(what);
    }
    present
}

/// For a test that is too heavy for `.ci/run`, or whose tools are. Ask this before any other need.
pub fn needs_release_check() -> bool {
    let wanted = is_release_check();
    if !wanted {
        skip("the release check");
    }
    wanted
}

pub(crate) fn is_release_check() -> bool {
    env::var_os("CURFEW_RELEASE_CHECK").is_some()
}

/// Tells `tests/count-skips`, or else the terminal. The test runner names each thread after its test.
fn skip(need: &str) {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    match env::var_os("CURFEW_SKIPS") {
        Some(list) => {
            let mut list = File::options().append(true).open(list).unwrap();
            // One write, so that the lines of several tests don't mix.
            list.write_all(format!("{test}\t{need}\n").as_bytes())
                .unwrap();
        }
        // Not `eprintln!`, which the test runner hides.
        None => std::io::stderr()
            .write_all(format!("skipped: {test} needs {need}\n").as_bytes())
            .unwrap(),
    }
}

pub fn is_root() -> bool {
    rustix::process::getuid().is_root()
}

pub fn needs_root() -> bool {
    needs("root", is_root())
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut files = env::split_paths(&path).map(|folder| folder.join(name));
    files.find(|file| file.is_file())
}

pub fn has_program(name: &str) -> bool {
    find_program(name).is_some()
}

pub fn needs_programs(names: &[&str]) -> bool {
    names.iter().all(|name| needs(name, has_program(name)))
}

pub fn needs_landlock(abi: i32) -> bool {
    let found = Command::new(staged("job"))
        .arg("landlock-abi")
        .status()
        .unwrap()
        .code();
    needs(&format!("Landlock ABI {abi}"), found >= Some(abi))
}

/// For a test that downloads, or takes many seconds. `.ci/run` runs it.
pub fn needs_slow() -> bool {
    needs(
        "CURFEW_SLOW_TESTS=1",
        env::var_os("CURFEW_SLOW_TESTS").is_some(),
    )
}

/// For user namespaces, which a host may forbid to an ordinary user.
pub fn needs_namespaces() -> bool {
    let trial = "unshare --map-root-user --pid --fork --mount-proc true";
    needs(
        "user namespaces",
        TestDir::unprivileged().shell(trial).status == 0,
    )
}

/// For a container runtime.
pub fn needs_runtime(name: &str) -> bool {
    needs_programs(&[name]) && needs_namespaces()
}
