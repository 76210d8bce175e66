//! The pair alone, installed outside the checkout by the commands in `docs/install.md`.

use curfew_tests::{TestDir, assert_has, code_under, needs, needs_release_check, repository};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Runs a long script with the caller's tools, and returns its stdout.
#[track_caller]
pub fn build(folder: &Path, script: &str) -> String {
    let mut command = Command::new("nice");
    command.args(["sh", "-ec", script]).current_dir(folder);
    let home = env::home_dir().unwrap();
    for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        // The scripts change HOME.
        command.env(
            name,
            env::var_os(name).map_or(home.join(default), PathBuf::from),
        );
    }
    let output = command
        .env_remove("CARGO_TARGET_DIR")
        .env_remove("LD_LIBRARY_PATH")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{script}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn quoted(path: &Path) -> String {
    shell_words::quote(path.to_str().unwrap()).into()
}

/// A dir whose `source` is a repository of the working tree as it stands.
pub fn dir_with_source() -> TestDir {
    let dir = TestDir::new();
    let source = quoted(&dir.path("source"));
    let script = format!(
        "mkdir {source}
        git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C {source}
        cd {source}; git init -q; git add -A
        git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm Source"
    );
    build(repository(), &script);
    dir
}

/// Runs a job by the supervisor in `bin`, directly and through a symlink.
#[track_caller]
fn assert_installed(dir: &TestDir, bin: &str) {
    std::os::unix::fs::symlink(format!("{bin}/supervisor"), dir.path("link")).unwrap();
    for supervisor in [&format!("{bin}/supervisor"), "./link"] {
        let result = dir
            .run(&format!(
                "env {supervisor} --json --open-files 33 -c 'ulimit -n'"
            ))
            .result();
        assert_has(&result, json!({"exit_status": 0, "stdout": "33\n"}));
    }
    fs::remove_file(dir.path(&format!("{bin}/launcher"))).unwrap();
    let missing = format!("{bin}/launcher");
    dir.run("env ./link true")
        .assert_says("supervisor", 125, &[&missing, "--launcher"]);
}

#[test]
fn source_builds_give_a_working_pair() {
    if needs_release_check() {
        let dir = dir_with_source();
        let script = code_under("install.md", "From source");
        build(
            &dir.path("source"),
            &format!("HOME={}\n{script}", quoted(&dir.path(""))),
        );
        assert_installed(&dir, ".local/bin");
    }
}

#[test]
fn source_installs_with_cargo() {
    if needs_release_check() {
        let dir = dir_with_source();
        let script = code_under("install.md", "With cargo");
        build(
            &dir.path("source"),
            &format!("export CARGO_INSTALL_ROOT=../cargo\n{script}"),
        );
        fs::remove_dir_all(dir.path("source")).unwrap();
        assert_installed(&dir, "cargo/bin");
    }
}

/// The folder that `scripts/release` has filled.
fn release() -> Option<PathBuf> {
    let folder = env::var_os("CURFEW_RELEASE");
    let ready = needs_release_check() && needs("CURFEW_RELEASE", folder.is_some());
    if ready {
        folder.map(PathBuf::from)
    } else {
        None
    }
}

/// A dir with a copy of the release's files.
pub fn dir_with_release() -> Option<TestDir> {
    let (release, dir) = (quoted(&release()?), TestDir::new());
    build(&dir.path(""), &format!("cp {release}/* ."));
    Some(dir)
}

/// A dir with one architecture's tarball installed in `.local`.
pub fn unpack(architecture: &str) -> Option<TestDir> {
    let dir = dir_with_release()?;
    let install =
        code_under("install.md", "From a release tarball").replace("$(uname -m)", architecture);
    build(&dir.path(""), &format!("HOME=$PWD\n{install}"));
    Some(dir)
}

#[test]
fn releases_are_reproducible() {
    let Some(first) = release() else { return };
    let dir = dir_with_source();
    let epoch = build(repository(), "git log -1 --format=%ct");
    let script = format!(
        r#"PATH=$CURFEW_RELEASE_RUST/bin:$PATH; export SOURCE_DATE_EPOCH={epoch}
        umask 077; ln -s "$CARGO_HOME" cargo; export CARGO_HOME="$PWD/cargo" TZ=XYZ-13
        git clone -q source 'some other/folder'
        'some other/folder/scripts/release' second"#
    );
    build(&dir.path(""), &script);
    let [first, second] = [first, dir.path("second")].map(|folder| {
        build(
            &folder,
            "sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS",
        )
    });
    // A tarball, a wheel and an npm package for each architecture; the sources, the npm client and the image.
    assert_eq!(first.lines().count(), 9);
    assert_eq!(first, second);
}

#[test]
fn tarballs_are_complete_static_and_free_of_build_paths() {
    for (architecture, machine) in [("x86_64", "X86-64"), ("aarch64", "AArch64")] {
        let Some(dir) = unpack(architecture) else {
            return;
        };
        let prefix = dir.path(".local");
        let sums = build(&prefix, "sha256sum --check share/doc/curfew/SHA256SUMS");
        assert_eq!(sums, "bin/launcher: OK\nbin/supervisor: OK\n");
        for name in ["launcher", "supervisor"] {
            let headers = build(&prefix, &format!("LC_ALL=C readelf -h -l bin/{name}"));
            assert!(
                headers.contains(machine) && !headers.contains("INTERP"),
                "{headers}"
            );
            let bytes = dir.read(&format!(".local/bin/{name}"));
            let text = String::from_utf8_lossy(&bytes);
            for path in [
                "curfew-test-",
                "/.cargo/registry/src",
                "GLIBC",
                &env::var("CURFEW_RELEASE_RUST").unwrap(),
            ] {
                assert!(!text.contains(path), "{path} in {name}");
            }
            let manuals = format!(
                "ls man/man1/{name}.1 bash-completion/completions/{name} zsh/site-functions/_{name} fish/*/{name}.fish"
            );
            build(&prefix.join("share"), &manuals);
        }
        let licences = prefix.join("share/doc/curfew/licenses");
        let terms = build(
            &licences,
            "cat musl/copyright rust/MIT.txt crates/mio-*/LICENSE crates/syscalls-*/LICENSE crates/rustpython-parser-[0-9]*/SUMMARY",
        );
        assert!(terms.contains("Rich Felker") && terms.contains("Licence: MIT"));
        let crates = build(&licences, "cat crates/*/SUMMARY");
        assert!(
            !crates.contains("GPL") && !crates.contains("proptest"),
            "{crates}"
        );
    }
}

#[test]
fn tarballs_give_a_working_pair() {
    if let Some(dir) = unpack(env::consts::ARCH) {
        assert_installed(&dir, ".local/bin");
    }
}
