//! The generated files and the clients' version match the rest of the repository.

use curfew_tests::{Running, TestDir, repository};
use std::fs;

#[test]
fn the_generated_files_are_up_to_date() {
    let dir = TestDir::new();
    let mut generator = dir.command("env");
    generator.args([env!("CARGO_BIN_EXE_curfew-packaging"), "generate", "."]);
    let generated = Running::start(&mut generator).finish();
    assert_eq!(generated.status, 0, "{}", generated.err());

    let paths = dir.run("find . -type f").out();
    assert_eq!(paths.lines().count(), 4);
    for path in paths.lines() {
        let is_current = fs::read(repository().join(path)).unwrap() == dir.read(path);
        assert!(is_current, "{path} is stale: run scripts/generate");
    }
}

#[test]
fn the_npm_package_has_the_pairs_version() {
    for path in ["package.json", "clients/node/package.json"] {
        let manifest = fs::read(repository().join(path)).unwrap();
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
        assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
    }
}

#[test]
fn the_python_package_has_the_pairs_version() {
    let project = fs::read_to_string(repository().join("clients/python/pyproject.toml")).unwrap();
    let line = format!("\nversion = \"{}\"\n", env!("CARGO_PKG_VERSION"));
    assert!(project.contains(&line));
}
