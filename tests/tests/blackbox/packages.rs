//! The wheel, the npm tarball and the image, installed in fresh places as `docs/install.md` says.

use crate::release::{build, dir_with_source, quoted, releases};
use curfew_tests::{
    Bundle, Running, TestDir, assert_has, code_under, needs_programs, needs_release_check,
    needs_root, staged,
};
use serde_json::{Value, json};
use std::env::consts::ARCH;

const PYTHON_JOBS: &str = r#"
import asyncio, curfew_jobs
async def main():
    results = await asyncio.gather(*(curfew_jobs.arun(["echo", str(n)]) for n in range(50)))
    print(sum(int(result.stdout) for result in results))
asyncio.run(main())
"#;

const NODE_JOBS: &str = r#"
import { run } from "curfew-jobs";
const results = await Promise.all(Array.from({ length: 50 }, (_, n) => run(["echo", n])));
console.log(String(results.reduce((sum, result) => sum + Number(result.stdout), 0)));
"#;

/// What the fifty jobs' numbers add up to, and then the output of a job run from `PATH`.
const BOTH_WAYS: &str = "1225\non PATH\n";

/// A dir with the release's files for this machine.
fn dir_with_release() -> Option<TestDir> {
    let (release, dir) = (quoted(&releases()?.join("first")), TestDir::new());
    build(&dir.path(""), &format!("cp {release}/* ."));
    Some(dir)
}

/// Runs `install` in a new virtual environment.
#[track_caller]
fn assert_pip_installs(dir: &TestDir, install: &str) {
    let script = format!("python3 -m venv venv; . venv/bin/activate; unset CURFEW_DIST\n{install}");
    build(&dir.path(""), &script);
    dir.write("jobs.py", PYTHON_JOBS);
    let script = "venv/bin/python jobs.py; PATH=$PWD/venv/bin supervisor /bin/echo on PATH";
    assert_eq!(build(&dir.path(""), script), BOTH_WAYS);
}

#[track_caller]
fn assert_npm_installed(dir: &TestDir) {
    dir.write("jobs.mjs", NODE_JOBS);
    let script = "node jobs.mjs; PATH=$PWD/node_modules/.bin supervisor /bin/echo on PATH";
    assert_eq!(build(&dir.path(""), script), BOTH_WAYS);
}

#[test]
fn the_wheel_runs_jobs() {
    if let Some(dir) = dir_with_release() {
        assert_pip_installs(&dir, &code_under("install.md", "With pip, from a wheel"));
        dir.run("env venv/bin/curfew-mcp")
            .assert_says("curfew-mcp", 1, &["curfew-jobs[mcp]"]);
    }
}

#[test]
fn pip_takes_the_right_wheel_for_glibc_and_musl() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    for (architecture, machine) in [("x86_64", "X86-64"), ("aarch64", "AArch64")] {
        for library in ["manylinux2014", "musllinux_1_1"] {
            let platform = format!("{library}_{architecture}");
            let script = format!(
                "python3 -m pip install -q --no-index --find-links . --only-binary :all: \
                    --platform {platform} --target {platform} curfew-jobs
                ls {platform}/*.dist-info/licenses/glibc/LGPL-2.1
                LC_ALL=C readelf -h {platform}/curfew_jobs/bin/supervisor"
            );
            assert!(build(&dir.path(""), &script).contains(machine));
        }
    }
}

#[test]
fn pip_builds_from_a_git_url() {
    if needs_release_check() && needs_programs(&["python3"]) {
        let (source, dir) = (dir_with_source(), TestDir::new());
        let url = format!("file://{}", source.path("source").display());
        let install = code_under("install.md", "With pip, from git").replace("file://$PWD", &url);
        assert_pip_installs(&dir, &install);
    }
}

#[test]
fn the_npm_tarball_runs_jobs() {
    if let Some(dir) = dir_with_release().filter(|_| needs_programs(&["npm"])) {
        let install = code_under("install.md", "With npm");
        let script =
            format!("echo {{}} >package.json; export npm_config_ignore_scripts=true\n{install}");
        build(&dir.path(""), &script);
        assert_npm_installed(&dir);
    }
}

#[test]
fn npm_packs_a_checkout() {
    if needs_release_check() && needs_programs(&["npm"]) {
        let (source, dir) = (dir_with_source(), TestDir::new());
        let (client, pair) = (
            quoted(&source.path("source/clients/node")),
            quoted(&staged("")),
        );
        let script = format!(
            "CURFEW_DIST={pair} npm pack {client}; echo {{}} >package.json; npm install --offline ./*.tgz"
        );
        build(&dir.path(""), &script);
        assert_npm_installed(&dir);
    }
}

#[test]
fn each_image_holds_only_the_pair() {
    let Some(dir) = dir_with_release().filter(|_| needs_programs(&["skopeo", "umoci"])) else {
        return;
    };
    for (architecture, name) in [("x86_64", "amd64"), ("aarch64", "arm64")] {
        let unpack = code_under("install.md", "In an image").replace("$(uname -m)", architecture);
        let script = format!(
            "rm -rf layout bundle\n{unpack}
            tar -xzf curfew-*-{architecture}-linux.tar.gz; diff -r bundle/rootfs curfew-*-{architecture}-linux/bin"
        );
        build(&dir.path(""), &script);
        for format in ["oci", "docker"] {
            let script =
                format!("skopeo inspect {format}-archive:\"$(ls *-{architecture}-*.oci.tar)\"");
            let image: Value = serde_json::from_str(&build(&dir.path(""), &script)).unwrap();
            assert_has(&image, json!({"Architecture": name, "Os": "linux"}));
        }
    }
}

#[test]
fn the_image_runs_under_runc_alone_and_copied_into_another() {
    let ready = |_: &TestDir| needs_root() && needs_programs(&["skopeo", "umoci", "runc"]);
    let (Some(dir), Some(other)) = (dir_with_release().filter(ready), Bundle::busybox()) else {
        return;
    };
    let unpack = code_under("install.md", "In an image").replace("$(uname -m)", ARCH);
    build(&dir.path(""), &unpack);
    for name in ["supervisor", "launcher"] {
        other.copy(
            &dir.path(&format!("bundle/rootfs/{name}")),
            &format!("/bin/{name}"),
        );
    }
    let copied = other
        .start("supervisor --json echo copied")
        .finish()
        .result();
    assert_has(&copied, json!({"exit_status": 0, "stdout": "copied\n"}));

    let mut config: Value = serde_json::from_slice(&dir.read("bundle/config.json")).unwrap();
    assert_eq!(config["process"]["args"], json!(["/supervisor"]));
    config["process"]["args"] = json!(["/supervisor", "--json", "/launcher", "--version"]);
    config["process"]["terminal"] = false.into();
    dir.write("bundle/config.json", config.to_string());
    let mut runc =
        dir.command("runc --root state --rootless true run --bundle bundle curfew-image");
    let alone = Running::start(&mut runc).finish().result();
    assert_has(&alone, json!({"outcome": "exited", "exit_status": 0}));
}
