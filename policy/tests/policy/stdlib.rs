//! Checks every file of the installed Python's standard library.

use std::path::Path;

use curfew_tests::needs_programs;

use crate::host;
use crate::project::Project;

/// Prints the line of each call that is spelled `os.setsid()`.
const ORACLE: &str = r#"
import ast, sys
for node in ast.walk(ast.parse(open(sys.argv[1], "rb").read())):
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "os.setsid":
        print(node.lineno)
"#;

#[test]
fn the_standard_library_is_read_in_full() {
    if !needs_programs(&["python3"]) {
        return;
    }
    let folder = host::python(&["-c", "import os; print(os.path.dirname(os.__file__))"]);
    let mut project = Project::new();
    project.policy.roots.clear();
    let mut files = host::files_below(Path::new(folder.trim()));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "py"));
    assert!(files.len() > 100, "{folder}");
    let (mut unread, mut found) = (0, 0);
    for file in &files {
        let name = file.to_str().unwrap();
        let verdict = project.argv(&["python3", name]);
        assert!(
            !verdict
                .unchecked
                .iter()
                .any(|place| place.reason.contains("the cap")),
            "{name} reaches a cap"
        );
        let skips_statement = verdict
            .unchecked
            .iter()
            .any(|place| place.reason.contains("Python statement"));
        unread += usize::from(skips_statement);
        if std::fs::read(file)
            .unwrap()
            .windows(11)
            .any(|bytes| bytes == b"os.setsid()")
        {
            let lines = host::python(&["-c", ORACLE, name]);
            for line in lines.lines().map(|line| line.parse().unwrap()) {
                let is_it = |finding: &curfew_policy::Finding| {
                    finding.line == Some(line) && finding.rule == "python.process_control"
                };
                assert!(verdict.findings.iter().any(is_it), "{name}:{line}");
                found += 1;
            }
        }
    }
    host::say(&format!(
        "{} files of {}: {unread} with an unread statement, {found} calls of os.setsid",
        files.len(),
        folder.trim()
    ));
    // The library's own tests hold some broken code, and some that is newer than the parser.
    assert!(unread * 20 < files.len() && found > 0);
}
