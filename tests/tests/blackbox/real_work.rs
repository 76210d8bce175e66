//! Real programs under the `agent` and `ci` profiles.

use curfew_tests::{
    Finished, Running, TestDir, assert_has, needs, needs_programs, needs_release_check, needs_root,
    repository,
};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::{env, fs};

const TOOLS: [&str; 10] = [
    "bash", "cargo", "curl", "git", "go", "java", "make", "node", "npm", "python3",
];

/// A fresh HOME. It is not below /tmp, which stays writable under `--confine write`.
struct Home(PathBuf);

impl Home {
    fn new(name: &str) -> Self {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("home-{}-{name}", std::process::id()));
        fs::create_dir_all(home.join(".cargo/bin")).unwrap();
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.test\n",
        )
        .unwrap();
        fs::write(home.join(".bashrc"), "").unwrap();
        Self(home)
    }

    /// Runs `supervisor FLAGS -c TEXT` as a caller with this HOME and a token would.
    fn run(&self, dir: &TestDir, flags: &str, text: &str) -> Finished {
        let mut command = dir.command(&format!("supervisor {flags} -c"));
        let real_home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
        let rustup = env::var_os("RUSTUP_HOME").map_or(real_home.join(".rustup"), Into::into);
        let needed = ["PYENV_ROOT", "JAVA_HOME", "DOTNET_ROOT", "RUSTUP_TOOLCHAIN"];
        command.envs(env::vars_os().filter(|(name, _)| needed.iter().any(|needed| name == needed)));
        command
            .env("HOME", &self.0)
            .env("USER", "someone")
            .env("RUSTUP_HOME", rustup);
        Running::start(command.env("API_TOKEN", "hunter2").arg(text)).finish()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn project(home: &Home) -> TestDir {
    let dir = TestDir::new();
    dir.write("calc.py", "def add(a, b):\n    return a + b\n");
    let test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self):\n        self.assertEqual(calc.add(1, 2), 3)\n";
    dir.write("test_calc.py", test);
    let made = home.run(
        &dir,
        "--profile ci",
        "git init -q && git add . && git commit -qm start",
    );
    assert_eq!(made.status, 0, "{}", made.err());
    dir
}

#[test]
fn an_agents_commands_pass_confined_or_not() {
    if !needs_programs(&TOOLS) {
        return;
    }
    let commands =
        fs::read_to_string(repository().join("tests/data/agent-commands.jsonl")).unwrap();
    assert_eq!(commands.lines().count(), 30);
    for (name, flags) in [
        ("free", "--profile agent-unconfined"),
        ("confined", "--profile agent"),
        ("isolated", "--profile agent --isolate always"),
    ] {
        let home = Home::new(name);
        for line in commands.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let dir = project(&home);
            let flags = format!("--json {flags}");
            let result = home
                .run(&dir, &flags, case["command"].as_str().unwrap())
                .result();
            assert_eq!(
                result["exit_status"], 0,
                "{name} {}: {result:.3000}",
                case["name"]
            );
        }
    }
}

#[test]
fn an_agent_sees_no_token() {
    let (dir, home) = (TestDir::new(), Home::new("token"));
    let seen = home
        .run(&dir, "--profile agent", "env; cat /proc/$PPID/environ")
        .out();
    assert!(seen.contains("USER=someone") && !seen.contains("hunter2"));
}

#[test]
fn a_proxy_reaches_an_agent_without_its_password() {
    if !needs_programs(&["bash"]) {
        return;
    }
    let dir = TestDir::new();
    let run = |flags: &str| {
        let variables = "HTTP_PROXY=http://proxy.test:1 HTTPS_PROXY=http://me:secret@proxy.test:1";
        let line = format!(
            "env {variables} supervisor --json --profile agent {flags} printenv HTTP_PROXY HTTPS_PROXY UNSET"
        );
        dir.run(&line).result()
    };
    let result = run("");
    assert_eq!(result["stdout"], "http://proxy.test:1\n".repeat(2));
    assert!(
        result["hints"]
            .to_string()
            .contains("--allow-env HTTPS_PROXY"),
        "{result}"
    );
    assert!(
        run("--allow-env HTTPS_PROXY")["stdout"]
            .to_string()
            .contains("me:secret@")
    );
}

#[test]
fn what_python_printed_before_a_timeout_is_kept() {
    if !needs_programs(&["bash", "python3"]) {
        return;
    }
    let (dir, home) = (TestDir::new(), Home::new("timeout"));
    let text = r#"python3 -c 'import time; print("step 1"); open("begun", "w"); time.sleep(60)'"#;
    let result = dir.once_begun(|wall| {
        home.run(&dir, &format!("--json --profile agent --wall {wall}"), text)
            .result()
    });
    assert_has(&result, json!({"limit": "wall_time", "stdout": "step 1\n"}));
}

#[test]
fn a_ci_step_sees_what_it_would_see_bare() {
    if !needs_programs(&["bash", "make"]) {
        return;
    }
    let dir = TestDir::new();
    dir.script("configure", "#!/bin/sh\nexec 5>config.log\nprintf 'all: $(shell seq 80)\\n$(shell seq 80):\\n\\t@sleep 0.2\\n' >Makefile\n");
    dir.write("step", "env | grep -v ^_= | sort; ulimit -a; cat; cat <&7; ./configure && make -j && grep -E '^(Cap|NoNew|Seccomp)' /proc/self/status");
    let run = |prefix: &str| {
        let text = format!(
            "ulimit -c 99; echo in | SECRET=s {prefix} bash step 7<<<seven; {prefix} cat <(echo hi)"
        );
        Running::start(dir.command("bash -c").arg(text)).finish()
    };
    let (bare, supervised) = (run("env"), run("supervisor --profile ci --"));
    assert!(
        bare.out().contains("in\nseven\n") && bare.out().ends_with("hi\n"),
        "{}",
        bare.err()
    );
    assert_eq!(
        (supervised.out(), supervised.err()),
        (bare.out(), bare.err())
    );
}

#[test]
fn sudo_works_in_a_ci_step() {
    if !needs_root() || !needs_programs(&["sudo", "unshare"]) {
        return;
    }
    let dir = TestDir::new();
    let run = |flags: &str| {
        let allow = "mount -t tmpfs -o mode=755 none /etc/sudoers.d; echo 'nobody ALL=NOPASSWD: ALL' >/etc/sudoers.d/test";
        let text = format!("{allow}; supervisor {flags} --user nobody -- sudo -n id -u");
        Running::start(dir.command("unshare --mount sh -ec").arg(text))
            .finish()
            .out()
    };
    assert_eq!((&*run("--profile ci"), &*run("")), ("0\n", ""));
}

#[test]
fn dotnet_runs_in_a_ci_step_and_a_hint_explains_its_death_elsewhere() {
    if !needs_release_check()
        || !needs(
            "DOTNET_ROOT, with the .NET 8 SDK",
            env::var_os("DOTNET_ROOT").is_some(),
        )
    {
        return;
    }
    let (dir, home) = (TestDir::new(), Home::new("dotnet"));
    let text = "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 $DOTNET_ROOT/dotnet --version";
    assert!(home.run(&dir, "--profile ci", text).out().starts_with("8."));
    let result = home
        .run(&dir, "--json --profile ci --file-size 1G", text)
        .result();
    assert!(
        result["exit_status"] != 0 && result["hints"].to_string().contains("--file-size none"),
        "{result}"
    );
}
