//! Removals and working directories against the roots.

use std::os::unix::fs::symlink;

use crate::project::Project;

#[test]
fn a_literal_target_is_resolved() {
    let project = Project::literal();
    project.write("sub/file", "");
    symlink("..", project.path("out")).unwrap();
    symlink("sub", project.path("in")).unwrap();
    symlink("loop", project.path("loop")).unwrap();
    for target in [
        "/",
        "..",
        "../root2",
        "../*",
        "~",
        "~/x",
        "~bob/x",
        "new/../../x",
        "out/x",
        "in/../..",
        "-- ../x",
    ] {
        project.expect(&[
            (&format!("rm -r build {target}"), "outside"),
            (&format!("rm -f {target}"), ""),
        ]);
    }
    let absolute = project.path("x").display().to_string();
    for target in [
        ".",
        "*",
        "''",
        "../root/x",
        "sub/../x",
        "out/root/x",
        "in/x",
        "loop/x",
        "'~'",
        "~+/x",
        "$x",
        "/$x",
        &absolute,
    ] {
        project.expect(&[(&format!("rm -r {target}"), "")]);
    }
    project.expect(&[("rm -rf /a /b", "rf outside outside")]);
}

#[test]
fn a_relative_target_follows_cd() {
    Project::literal().expect(&[
        ("cd /srv && rm -r data", "outside"),
        ("cd; rm -r data", "outside"),
        ("{ cd -P ..; }; rm -r x", "outside"),
        ("eval cd ..; rm -r x", "outside"),
        ("env -C /srv rm -r data", "outside"),
        ("cd $x; rm -r /srv", "outside"),
        ("cd sub && rm -r ../x", ""),
        ("cd $x; rm -r ../x", ""),
        (
            "(cd /srv); echo $(cd /srv); sh -c 'cd /srv'; env -C /srv ls; rm -r data",
            "",
        ),
        ("cd /srv | a; a | cd /srv; rm -r data", ""),
        ("cd /srv &&\n { a; b; } & rm -r data", "bg@2"),
        ("cd /srv; a & rm -r data", "bg outside"),
        ("f() { cd /srv; }; rm -r data", ""),
        ("cd /srv; cd -; pushd /srv; popd; rm -r data", ""),
        ("if a; then cd ..; else cd ..; fi; rm -r root/x", ""),
        ("cd /srv; find ~+ -execdir rm -r x \\; -exec rm -r {} +", ""),
    ]);
}

#[test]
fn python_paths_are_resolved() {
    let project = Project::literal();
    let expect = |target: &str, expected| {
        let code =
            format!("from shutil import rmtree; from pathlib import Path as P; rmtree({target})");
        project.expect_python(&[(&code, expected)]);
    };
    for target in [
        "path='/srv'",
        "'~/x'",
        "f'/srv'",
        "P('a', '..', '..')",
        "P('/') / 'srv'",
        "P(x) / '/srv'",
        "P.home() / 'x'",
        "P.cwd().parent",
        "str(P('~').expanduser())",
        "os.path.join('..', 'x')",
        "os.path.expanduser('~')",
        "'/s' + 'rv'",
    ] {
        expect(target, "outside");
    }
    for target in [
        "x",
        "P()",
        "P('build') / 'x'",
        "P(x) / '..'",
        "P(__file__).parent",
        "x + '/build'",
        "f'{x}/..'",
        "'../x', dir_fd=fd",
    ] {
        expect(target, "");
    }
    project.expect_python(&[
        ("os.chdir('/srv'); shutil.rmtree('data')", "outside"),
        ("os.chdir('sub'); shutil.rmtree('../x')", ""),
        (
            "def f(): os.chdir('/srv')\ndef g(): shutil.rmtree('data')",
            "",
        ),
        (
            "subprocess.run(['rm', '-r', 'data'], cwd='/srv')",
            "outside",
        ),
        ("subprocess.run('rm -r ../x', shell=True, cwd=x)", ""),
    ]);
}

#[test]
fn the_workspace_is_all_roots_and_the_scratch_folder() {
    let mut project = Project::literal();
    project.policy.home = None;
    project.expect(&[("rm -r ~/x", "outside")]);
    project.policy.roots.push("/srv".into());
    project.policy.scratch = Some("/no/such/scratch".into());
    project.policy.home = Some("/no/such/scratch/home".into());
    project.expect(&[
        ("rm -r /srv/x ~/x", ""),
        ("rm -r /srv2 ~/../..", "outside outside"),
    ]);
    project.policy.roots.remove(0);
    project.expect(&[("true", "cwd")]);
    project.policy.roots.clear();
    project.expect(&[("rm -r /etc ~bob", "")]);
}

#[test]
fn a_fallback_cd_counts_only_if_the_first_fails() {
    let project = Project::literal();
    project.write("sub/job.sh", "kill 1");
    project.expect(&[
        (
            "cd sub || cd /srv; rm -r data; sh job.sh",
            "kill@sub/job.sh:1",
        ),
        ("cd /no/such || cd sub; sh job.sh", "kill@sub/job.sh:1"),
        ("cd a || cd sub || cd b; sh job.sh", "kill@sub/job.sh:1"),
        ("cd a ||\n cd .. && rm -r data", "outside@2"),
        ("mkdir new; cd new || exit; rm -r ../data", ""),
        ("test -f Makefile || cd ..; rm -r data", ""),
        ("a || b; cd ..; rm -r data", "outside"),
        ("pushd -- sub; sh job.sh", "kill@sub/job.sh:1"),
    ]);
}
