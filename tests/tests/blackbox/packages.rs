//! The Python and npm packages and the image, installed in fresh places as `docs/install.md` says.

use crate::release::{build, dir_with_release, dir_with_source, quoted};
use curfew_tests::{
    Bundle, Running, TestDir, assert_has, code_under, needs_programs, needs_release_check,
    needs_root, staged,
};
use serde_json::{Value, json};
use std::env::consts::ARCH;

/// Fifty jobs at once, a confined job and a session.
const PYTHON_JOBS: &str = r#"
import asyncio, curfew_jobs
async def fifty():
    results = await asyncio.gather(*(curfew_jobs.arun(["echo", str(n)]) for n in range(50)))
    print(sum(int(result.stdout) for result in results))
asyncio.run(fifty())
print(curfew_jobs.run("cat ../secret || echo denied", confine="all", cwd="project").stdout, end="")
with curfew_jobs.Session(profile="agent", cwd="project") as shell:
    shell.run("export MODE=kept")
    print(shell.run("echo $MODE").stdout, end="")
"#;

const NODE_JOBS: &str = r#"
import { run, Session } from "curfew-jobs";
const results = await Promise.all(Array.from({ length: 50 }, (_, n) => run(["echo", n])));
console.log(String(results.reduce((sum, result) => sum + Number(result.stdout), 0)));
process.stdout.write((await run("cat ../secret || echo denied", { confine: "all", cwd: "project" })).stdout);
const shell = new Session({ profile: "agent", cwd: "project" });
await shell.run("export MODE=kept");
process.stdout.write((await shell.run("echo $MODE")).stdout);
await shell.close();
"#;

/// Runs one of the two programs above.
#[track_caller]
fn assert_client_works(dir: &TestDir, interpreter: &str, (name, program): (&str, &str)) {
    dir.write(name, program);
    dir.write("secret", "leaked");
    dir.write("project/file", "");
    let printed = build(&dir.path(""), &format!("{interpreter} {name}"));
    assert_eq!(printed, "1225\ndenied\nkept\n");
}

/// Through `curfew`, a job gets the caller's fds, variables and signals, and gives its exit status.
#[track_caller]
fn assert_command_works(dir: &TestDir, bin: &str) {
    // Only the first 28 signals, since glibc's `posix_spawn` leaves two of its own ignored.
    let job =
        "sh -c 'cat <&7; env | sort; grep ^SigIgn /proc/self/status | tail -c 8; exit 3' 7<input";
    dir.write("input", "seven\n");
    let [bare, supervised] = ["", "curfew --profile ci --"].map(|prefix| {
        dir.shell(&format!(
            "PATH=$PWD/{bin}:$PATH; folder=mine {prefix} {job}"
        ))
    });
    assert_eq!(
        (supervised.status, supervised.out(), supervised.err()),
        (3, bare.out(), bare.err())
    );
}

/// Runs `install` in a new virtual environment, with Debian's own pip.
#[track_caller]
fn assert_pip_installs(dir: &TestDir, install: &str) {
    let script =
        format!("/usr/bin/python3 -m venv venv; . venv/bin/activate; unset CURFEW_DIST\n{install}");
    build(&dir.path(""), &script);
    assert_client_works(dir, "venv/bin/python", ("jobs.py", PYTHON_JOBS));
    assert_command_works(dir, "venv/bin");
    let on_path = "PATH=$PWD/venv/bin supervisor /bin/echo on PATH";
    assert_eq!(dir.shell(on_path).out(), "on PATH\n");

    let case = json!({"id": "one", "command": ["cat", "f"], "files": {"f": "copied"}});
    dir.write("cases.jsonl", format!("{case}\n"));
    let batch = "venv/bin/curfew-batch cases.jsonl --out results.jsonl --profile untrusted";
    build(&dir.path(""), batch);
    let done: Value = serde_json::from_slice(&dir.read("results.jsonl")).unwrap();
    assert_has(&done, json!({"id": "one", "result": {"stdout": "copied"}}));
}

#[track_caller]
fn assert_npm_installs(dir: &TestDir, install: &str) {
    dir.write("package.json", "{}");
    build(&dir.path(""), install);
    assert_client_works(dir, "node", ("jobs.mjs", NODE_JOBS));
    assert_command_works(dir, "node_modules/.bin");
    assert_eq!(dir.run("ls node_modules/.bin").words(), "curfew launcher");
}

/// A repository of the working tree, and a dir elsewhere to install into.
fn source_and_dir(programs: &[&str]) -> Option<(TestDir, TestDir)> {
    (needs_release_check() && needs_programs(programs)).then(|| (dir_with_source(), TestDir::new()))
}

#[test]
fn the_wheel_runs_jobs() {
    if let Some(dir) = dir_with_release() {
        assert_pip_installs(&dir, &code_under("install.md", "With pip, from a release"));
        dir.run("env venv/bin/curfew-mcp")
            .assert_says("curfew-mcp", 1, &["curfew-jobs[mcp]"]);
    }
}

#[test]
fn the_client_finds_the_pair_wherever_pip_puts_it() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    for (name, place) in [
        ("target", "--target target"),
        ("prefix", "--prefix prefix"),
        ("user", "--user --break-system-packages"),
    ] {
        let script = format!(
            r#"PYTHONUSERBASE=$PWD/user /usr/bin/python3 -m pip install -q --no-index --find-links . {place} curfew-jobs
            PYTHONPATH=$(dirname "$(find {name} -name curfew_jobs)") \
                /usr/bin/python3 -c 'import curfew_jobs; print(curfew_jobs.run("echo found").stdout)'"#
        );
        assert_eq!(build(&dir.path(""), &script).trim(), "found");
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
                ls {platform}/curfew_jobs/licenses/musl/copyright
                LC_ALL=C readelf -h {platform}/bin/supervisor"
            );
            assert!(build(&dir.path(""), &script).contains(machine));
            let copies = dir.run(&format!("find {platform} -name supervisor")).out();
            assert_eq!(copies.lines().count(), 1, "{copies}");
        }
    }
}

#[test]
fn twine_accepts_the_python_packages() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    let report = build(&dir.path(""), "twine check --strict curfew_jobs-*");
    assert_eq!(report.matches("PASSED").count(), 3, "{report}");
}

#[test]
fn an_editable_install_runs_the_checkouts_client() {
    let Some((source, dir)) = source_and_dir(&["/usr/bin/python3"]) else {
        return;
    };
    let (client, pair) = (source.path("source/clients/python"), staged(""));
    let (client, pair) = (quoted(&client), quoted(&pair));
    let install = format!("CURFEW_DIST={pair} pip install -e {client}");
    assert_pip_installs(&dir, &install);
    source.write("source/clients/python/curfew_jobs/new.py", "print('seen')");
    let seen = dir.run("env venv/bin/python -m curfew_jobs.new");
    assert_eq!(seen.out(), "seen\n");
}

#[test]
fn source_installs_with_pip_from_a_git_url() {
    if let Some((source, dir)) = source_and_dir(&["/usr/bin/python3"]) {
        let checkout = source.path("source").display().to_string();
        let install = code_under("install.md", "With pip, from git").replace("$PWD", &checkout);
        assert_pip_installs(&dir, &install);
    }
}

/// `build` makes a source distribution, and the wheel from that alone.
#[test]
fn source_builds_a_wheel_in_the_standard_way() {
    if let Some((source, dir)) = source_and_dir(&["/usr/bin/python3", "pyproject-build"]) {
        let client = quoted(&source.path("source/clients/python"));
        let install = format!("pyproject-build --outdir . {client}; pip install ./*.whl");
        assert_pip_installs(&dir, &install);
    }
}

#[test]
fn source_installs_with_npm_from_a_git_url() {
    if let Some((source, dir)) = source_and_dir(&["npm"]) {
        let checkout = quoted(&source.path("source"));
        let install = code_under("install.md", "With npm, from git");
        let script = format!("unset CURFEW_DIST; CHECKOUT={checkout}\n{install}");
        assert_npm_installs(&dir, &script);
    }
}

#[test]
fn npm_packs_a_checkout() {
    if let Some((source, dir)) = source_and_dir(&["npm"]) {
        let (client, pair) = (source.path("source/clients/node"), staged(""));
        let (client, pair) = (quoted(&client), quoted(&pair));
        let script = format!("CURFEW_DIST={pair} npm pack {client}; npm install --offline ./*.tgz");
        assert_npm_installs(&dir, &script);
    }
}

#[test]
fn the_npm_packages_run_jobs_and_one_lockfile_serves_both_architectures() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    let install = code_under("install.md", "With npm, from a release");
    let script =
        format!("export npm_config_ignore_scripts=true npm_config_offline=true\n{install}");
    assert_npm_installs(&dir, &script);
    for cpu in ["arm64", "x64"] {
        let script = format!("npm ci --silent --offline --cpu {cpu}; ls node_modules");
        let installed = format!("curfew-jobs\ncurfew-jobs-linux-{cpu}\n");
        assert_eq!(build(&dir.path(""), &script), installed);
    }
}

#[test]
fn npm_installs_globally_beside_another_supervisor() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    dir.script("global/bin/supervisor", "#!/bin/sh\necho another\n");
    let script = r#"npm install --global --offline --prefix global \
        ./curfew-jobs-[0-9]*.tgz ./curfew-jobs-linux-"$(node -p process.arch)"-*.tgz"#;
    build(&dir.path(""), script);
    assert_command_works(&dir, "global/bin");
    assert_eq!(dir.run("env global/bin/supervisor").out(), "another\n");
}

/// Unpacks one architecture's image into `bundle`.
fn unpack_image(dir: &TestDir, architecture: &str) {
    let script = format!(
        r#"rm -rf layout bundle
        skopeo --override-arch {architecture} copy "oci-archive:$(ls curfew-*.oci.tar)" oci:layout:curfew
        umoci unpack --rootless --image layout:curfew bundle"#
    );
    build(&dir.path(""), &script);
}

#[test]
fn the_image_is_one_index_and_holds_only_the_pair() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    let version = env!("CARGO_PKG_VERSION");
    let archive = format!("curfew-{version}-linux.oci.tar");
    let inspect = |arguments: String| -> Value {
        let printed = build(&dir.path(""), &format!("skopeo {arguments}"));
        serde_json::from_str(&printed).unwrap()
    };
    let index = inspect(format!("inspect --raw oci-archive:{archive}:{version}"));
    let media_type = "application/vnd.oci.image.index.v1+json";
    assert_eq!(index["mediaType"], media_type);

    for (architecture, name) in [("x86_64", "amd64"), ("aarch64", "arm64")] {
        unpack_image(&dir, name);
        let tree = format!("curfew-{version}-{architecture}-linux");
        let script = format!("tar -xzf {tree}.tar.gz; diff -r bundle/rootfs {tree}/bin");
        build(&dir.path(""), &script);
        for source in [
            format!("oci-archive:{archive}"),
            format!("docker-archive:{archive}:curfew:{version}-{name}"),
        ] {
            let labels = json!({"org.opencontainers.image.version": version});
            assert_has(
                &inspect(format!("--override-arch {name} inspect {source}")),
                json!({"Architecture": name, "Os": "linux", "Labels": labels}),
            );
        }
    }
}

#[test]
fn the_image_runs_under_runc_alone_and_copied_into_another() {
    let Some(dir) = dir_with_release() else {
        return;
    };
    if !needs_root() || !needs_programs(&["skopeo", "umoci", "runc"]) {
        return;
    }
    let Some(other) = Bundle::busybox() else {
        return;
    };
    unpack_image(&dir, if ARCH == "aarch64" { "arm64" } else { "amd64" });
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
