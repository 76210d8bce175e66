//! The scripts that a command runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use rustix::fs::{CWD, Mode, mkfifoat};

use crate::project::{Project, summary};

const KILL_PY: &str = "import os\nos.kill(1, 9)\n";

#[test]
fn a_script_that_the_command_runs_blocks() {
    let project = Project::new();
    project
        .write("sub/job.sh", "kill 1\n")
        .write("job.py", KILL_PY)
        .write("odd.sh", format!("#!/usr/bin/env python3\n{KILL_PY}"));
    let shell = [
        "sub/job.sh a",
        "bash -eu -- ./sub/job.sh",
        "cd sub; sh job.sh; ./job.sh",
        "sh < sub/job.sh",
        "cat sub/job.sh | sh",
        "env -C sub ./job.sh",
        "mkdir new && cd new && sh ../sub/job.sh",
        "python3 -c 'os.system(\"sub/job.sh\")'",
    ];
    project.expect(&shell.map(|text| (text, "kill@sub/job.sh:1")));
    let python = [
        "python -u -X dev job.py -c x",
        "uv run job.py",
        "venv/bin/python3.13 job.py",
        "python3 -m cProfile -o out job.py",
        "coverage run job.py",
    ];
    project.expect(&python.map(|text| (text, "control@job.py:2")));
    project.expect(&[
        ("./odd.sh", "control@odd.sh:3"),
        ("a &\nsh sub/job.sh; pkill x", "bg kill@sub/job.sh:1 pkill@2"),
        ("cat job.py; job.py; bash -n sub/job.sh; python3 -m py_compile job.py; python3 -c pass job.py", ""),
    ]);
}

#[test]
fn what_is_further_away_warns() {
    let project = Project::new();
    project
        .write("gradlew", "#!/usr/bin/env bash\nkill 1\n")
        .write("job.sh", "kill 1\n")
        .write("pkg/job.py", KILL_PY);
    project
        .write("outer.py", "subprocess.run(['sh', 'job.sh'])")
        .write("move.sh", "cd pkg\n")
        .write("tool", "#!/usr/bin/perl\nkill 1;\n");
    project.expect(&[
        ("./gradlew", "~kill@gradlew:2"),
        ("sh gradlew", "~kill@gradlew:2"),
        (". ./job.sh", "~kill@job.sh:1"),
        ("source job.sh; sh job.sh", "kill@job.sh:1 ~kill@job.sh:1"),
        ("python3 outer.py", "~kill@job.sh:1"),
        ("python3 -m pkg.job", "~control@pkg/job.py:2"),
        (". move.sh; python3 job.py", "control@pkg/job.py:2"),
        ("./tool; ./missing; /bin/true", ""),
    ]);
}

#[test]
fn a_script_that_the_command_writes_is_checked_as_written() {
    let project = Project::new();
    project.write("old.sh", "pkill x\n");
    project.expect(&[
        (
            "cat > new.py <<'E'\nimport os\nos.kill(1, 9)\nE\npython3 new.py",
            "control@3",
        ),
        (
            "tee new.sh <<E >/dev/null\nkill 1\nE\nchmod +x new.sh; ./new.sh",
            "kill@2",
        ),
        (
            "echo a > new.sh\necho 'kill 1' >> new.sh; sh new.sh",
            "kill@2",
        ),
        ("echo ls > old.sh; sh old.sh", ""),
        ("echo 'kill 1' >> old.sh; sh old.sh", "kill pkill@old.sh:1"),
        ("generate > old.sh; sh old.sh", "?"),
        ("echo 'kill 1' > new.sh; cat new.sh", ""),
        ("echo 'sh new.sh' > new.sh; sh new.sh", ""),
    ]);
}

#[test]
fn encodings_and_names_change_nothing() {
    let scripts = [
        (
            "sh",
            "#!/bin/sh\n# caf%\ncat <<E\nkill %\nE\nrm \\\n -rf %\n",
            "rf",
            6,
        ),
        (
            "py",
            "# caf%\nx = '%' + \\\n '''\n'''\nos.kill(1, 9)\n",
            "control",
            5,
        ),
    ];
    for (extension, script, rule, line) in scripts {
        for (bom, newline, accent) in [
            (&b""[..], "\n", &b"e"[..]),
            (b"\xef\xbb\xbf", "\r\n", "é".as_bytes()),
            (b"", "\r\n", b"\xe9"),
        ] {
            let project = Project::new();
            let content = script
                .replace('\n', newline)
                .split('%')
                .map(str::as_bytes)
                .collect::<Vec<_>>()
                .join(accent);
            let name = [b"my caf", accent, b".", extension.as_bytes()].concat();
            project.write(OsStr::from_bytes(&name), [bom, &content].concat());
            let verdict = project.shell([b"./'", &name[..], b"'"].concat());
            assert_eq!(
                summary(&verdict),
                format!("{rule}@{}:{line}", String::from_utf8_lossy(&name))
            );
        }
    }
    Project::new()
        .write("mac.py", KILL_PY.replace('\n', "\r"))
        .expect(&[("python3 mac.py", "control@mac.py:2")]);
}

#[test]
fn what_cannot_be_read_is_unchecked_and_never_blocks() {
    let mut project = Project::new();
    project
        .write("self.sh", "sh self.sh\n. ./self.sh\nkill 1\n")
        .write("folder.sh/x", "")
        .write("../outside.sh", "kill 1\n");
    mkfifoat(CWD, project.path("fifo.sh"), Mode::RWXU).unwrap();
    mkfifoat(CWD, project.path("fifo"), Mode::RWXU).unwrap();
    symlink("loop.sh", project.path("loop.sh")).unwrap();
    symlink("../outside.sh", project.path("link.sh")).unwrap();
    for name in ["fifo.sh", "loop.sh", "folder.sh", "missing.sh"] {
        project.expect(&[(&format!("sh {name}"), &format!("?@{name}"))]);
    }
    let outside = project
        .policy
        .cwd
        .with_file_name("outside.sh")
        .display()
        .to_string();
    project.expect(&[
        ("sh self.sh", "kill@self.sh:3"),
        ("./fifo", ""),
        ("sh \"$script\"", "?"),
        ("cd $x; sh self.sh", "?"),
        ("sh link.sh", &format!("?@{outside}")),
    ]);
    project.policy.roots.clear();
    project.expect(&[
        ("sh link.sh", &format!("kill@{outside}:1")),
        ("sh /dev/zero", "?@/dev/zero"),
    ]);
}
