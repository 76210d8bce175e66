//! Keeps the supervisor's modules free of import cycles, and the plan free of I/O.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those that stand before it.
const ORDER: &str = "
    log error units sys paths accounts thread secrets seccomp signals
    limit command environment policy denial settings host
    plan
    lifeline output terminal track git scratch session broker network stdio denials sandbox launch
    outcome report
    cli probe delivery
    event_loop run start keeper front preview doctor check";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// Each file of a module and its text, without the tests.
fn code_of(module: &str) -> Vec<(PathBuf, String)> {
    let files = sources(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(module),
    );
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        (
            file,
            text.split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned(),
        )
    };
    files
        .into_iter()
        .filter(|file| !file.ends_with("tests.rs"))
        .map(read)
        .collect()
}

/// The modules that follow `crate::`, alone or in braces.
fn imports(code: &str) -> Vec<&str> {
    let paths = code
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    let names = paths.filter_map(|path| {
        path.trim()
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .next()
    });
    names.collect()
}

#[test]
fn each_module_imports_only_those_below_it() {
    let order: Vec<_> = ORDER.split_whitespace().collect();
    for (level, module) in order.iter().enumerate() {
        for (file, code) in code_of(module) {
            let upward = imports(&code)
                .into_iter()
                .find(|name| order[level + 1..].contains(name));
            assert_eq!(upward, None, "{}", file.display());
        }
    }
    let declared = code_of("lib").remove(0).1;
    for (_, rest) in declared.lines().filter_map(|line| line.split_once("mod ")) {
        assert!(
            order.contains(&rest.trim_end_matches(';')),
            "{rest} has no layer"
        );
    }
}

#[test]
fn the_plan_and_the_report_look_at_nothing() {
    for (file, code) in ["plan", "report"].into_iter().flat_map(code_of) {
        for sign in [
            "::fs",
            "std::env",
            ".exists()",
            ".metadata()",
            ".canonicalize()",
            ".is_file()",
            ".is_dir()",
        ] {
            assert!(!code.contains(sign), "{sign} in {}", file.display());
        }
    }
}
