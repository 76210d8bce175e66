//! Checks every file of the installed Python's standard library.

use std::path::Path;

use crate::host;
use crate::project::Project;

/// Prints the line of each call that is spelled `os.setsid()`, or `-` if Python rejects the file.
const ORACLE: &str = r#"
import ast, sys
for path in sys.argv[1:]:
    try:
        nodes = ast.walk(ast.parse(open(path, "rb").read()))
    except (SyntaxError, ValueError):
        print("-")
    else:
        print(*(n.lineno for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "os.setsid"))
"#;

#[test]
fn the_standard_library_is_read_in_full() {
    let Some(folder) = host::ask(
        "python3",
        &["-c", "import os; print(os.path.dirname(os.__file__))"],
    ) else {
        return;
    };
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
            let lines = host::ask("python3", &["-c", ORACLE, name]).unwrap();
            for line in lines
                .split_whitespace()
                .filter_map(|line| line.parse().ok())
            {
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
