//! Runs the clients' own tests, which lie beside them in `clients/`, and their manual's examples.

use crate::release::{build, quoted};
use curfew_tests::schema::Schema;
use curfew_tests::{
    Running, TestDir, code_under, needs, needs_landlock, needs_programs, needs_root, needs_slow,
    repository, staged,
};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// A virtual environment with the Python client, and the libraries that it is tested with. The value is its Python.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(|| {
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clients");
    let (pair, to) = (quoted(&staged("")), quoted(&venv));
    let script = format!(
        "[ -d {to} ] || python3 -m venv {to}
        CURFEW_DIST={pair} {to}/bin/pip install './clients/python[mcp]'
        {to}/bin/pip install --no-compile distributed==2026.11.0 deepagents==0.7.32
        {to}/bin/pip install --no-deps --no-compile agentengine-sdk-python==0.8.5"
    );
    build(repository(), &script);
    venv.join("bin/python")
});

/// A dir with a copy of one client, whose `bin` folder holds the pair.
pub fn dir_with(client: &str, bin: &str) -> TestDir {
    let dir = TestDir::new();
    let (source, pair) = (repository().join("clients").join(client), staged(""));
    let (source, pair) = (quoted(&source), quoted(&pair));
    let script = format!("cp -R {source}/. .; rm -rf {bin}; ln -s {pair} {bin}");
    build(&dir.path(""), &script);
    dir
}

fn needs_python() -> bool {
    let trial = TestDir::new().shell("python3 -c 'import tomllib'");
    needs("Python 3.11", trial.status == 0)
}

/// The tests report each result as they go, which shows that they are not hanging.
#[track_caller]
fn assert_passes(command: &mut Command, summary: &str) {
    let finished = Running::start(command).finish();
    let report = finished.out() + &finished.err();
    assert!(finished.status == 0 && report.contains(summary), "{report}");
}

#[track_caller]
fn assert_python_passes(dir: &TestDir, python: &Path, module: &str) {
    assert_python_passes_after("", dir, python, module);
}

/// Another project's framework gets a network with nothing but loopback in it.
const OFFLINE: &str = "unshare --net sh -c 'ip link set lo up && exec \"$@\"' sh";

#[track_caller]
fn assert_python_passes_after(wrapper: &str, dir: &TestDir, python: &Path, module: &str) {
    let mut command = dir.command(&format!("{wrapper} sh -c 'exec \"$@\" 2>&1' sh"));
    command
        .arg(python)
        .args(["-B", "-W", "error", "-m", "unittest", "-v", module]);
    let folders = ["clients/python/tests", "examples/agent"].map(|name| repository().join(name));
    command.env("PYTHONPATH", std::env::join_paths(folders).unwrap());
    assert_passes(&mut command, "\nOK\n");
}

fn test_python(module: &str) {
    if needs_python() {
        let dir = dir_with("python", "curfew_jobs/bin");
        // The tests change their directory, and start other Pythons that import the client.
        build(
            &dir.path(""),
            "python3 -m venv --without-pip venv; mv curfew_jobs venv/lib/*/site-packages",
        );
        assert_python_passes(&dir, &dir.path("venv/bin/python"), module);
    }
}

fn test_node(file: &str) {
    if needs_programs(&["node"]) {
        let dir = dir_with("node", "bin");
        assert_passes(dir.command("node --test-reporter=tap").arg(file), "\nok 1 ");
    }
}

#[test]
fn python_runs_jobs() {
    test_python("test_run");
}

#[test]
fn python_starts_jobs() {
    test_python("test_start");
}

#[test]
fn python_has_sessions() {
    if needs_landlock(4) {
        test_python("test_session");
    }
}

#[test]
fn python_runs_batches() {
    if needs_landlock(3) {
        test_python("test_batch");
    }
}

#[test]
fn node_has_sessions() {
    if needs_landlock(3) {
        test_node("test/session.test.js");
    }
}

#[test]
fn a_batch_outlives_a_dask_worker() {
    if needs_slow() && needs_python() && needs_landlock(3) && needs_root() {
        assert_python_passes_after(OFFLINE, &TestDir::new(), &INSTALLED, "test_dask");
    }
}

#[test]
fn a_session_is_the_shell_of_a_deepagents_agent() {
    if needs_slow() && needs_python() && needs_landlock(3) && needs_root() {
        assert_python_passes_after(OFFLINE, &TestDir::new(), &INSTALLED, "test_deepagents");
    }
}

#[test]
fn the_mcp_server_serves_the_typescript_client() {
    if needs_slow() && needs_python() && needs_landlock(3) && needs_programs(&["npm"]) {
        let dir = TestDir::new();
        let client = quoted(&repository().join("clients/python/tests/typescript_client.mjs"));
        build(
            &dir.path(""),
            &format!("cp {client} .; npm install --prefix . @modelcontextprotocol/sdk@1.32.3"),
        );
        let mut command = dir.command("env HTTPS_PROXY=http://proxy.test:1 VIRTUAL_ENV=/made/up MADE_UP_TOKEN=hunter2 node typescript_client.mjs");
        assert_passes(
            command.arg(INSTALLED.with_file_name("curfew-mcp")),
            "passed",
        );
    }
}

#[test]
fn a_batchs_files_follow_their_schemas() {
    if !(needs_slow() && needs_python() && needs_landlock(3)) {
        return;
    }
    let dir = TestDir::new();
    let cases = [
        json!({"id": 1, "command": "cp a b", "files": {"a": {"base64": "/w=="}}, "collect": ["b", "c"]}),
        json!({"id": "refused by the client", "command": "true", "files": {"\u{0}": ""}}),
        json!({"id": "refused by the supervisor", "command": ["true"], "input": "", "options": {"wall": 0}}),
    ];
    for case in &cases {
        assert_eq!(Schema::published("batch-case").validate(case), Ok(()));
    }
    dir.write("cases", cases.map(|case| case.to_string()).join("\n"));
    let batch = quoted(&INSTALLED.with_file_name("curfew-batch"));
    let said = dir.run(&format!("{batch} cases --out results")).err();
    assert!(said.contains("3 done: 2 error, 1 ok"), "{said}");
    for line in String::from_utf8(dir.read("results")).unwrap().lines() {
        assert_eq!(
            Schema::published("batch-result").validate(&line.parse().unwrap()),
            Ok(())
        );
    }
}

#[test]
fn node_runs_jobs() {
    test_node("test/run.test.js");
}

#[test]
fn node_starts_jobs() {
    test_node("test/start.test.js");
}

#[test]
fn the_ksadk_module_agrees_with_ksadk() {
    if needs_slow() && needs_python() {
        assert_python_passes(&TestDir::new(), &INSTALLED, "test_ksadk");
    }
}

#[test]
fn the_mcp_server_serves_the_sdks_client() {
    if needs_slow() && needs_python() && needs_landlock(3) {
        assert_python_passes(&TestDir::new(), &INSTALLED, "test_mcp");
    }
}

#[test]
fn the_manuals_examples_print_what_they_show() {
    if !needs_python() || !needs_programs(&["node"]) || !needs_landlock(3) {
        return;
    }
    let (python, node) = (
        dir_with("python", "curfew_jobs/bin"),
        dir_with("node", "bin"),
    );
    let (python, node) = ((&python, "python3 example.py"), (&node, "node example.js"));
    for ((dir, command), page, heading) in [
        (python, "clients.md", "Run a job in Python"),
        (python, "clients.md", "Sessions"),
        (python, "clients.md", "Follow a job in Python"),
        (python, "guides/grader.md", "Many cases"),
        (node, "clients.md", "Run a job in Node"),
        (node, "clients.md", "Follow a job in Node"),
    ] {
        let code = code_under(page, heading);
        dir.write(command.rsplit(' ').next().unwrap(), &code);
        let shown = code.lines().filter_map(|line| line.split_once(" Prints: "));
        let shown: String = shown.map(|(_, text)| format!("{text}\n")).collect();
        let printed = dir.run(command);
        assert_eq!(
            (printed.out(), printed.status),
            (shown, 0),
            "{}",
            printed.err()
        );
    }
}
