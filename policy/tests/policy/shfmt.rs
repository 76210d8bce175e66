//! Compares the scanner with an independent parser, `shfmt --to-json`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use curfew_policy::Text;
use curfew_policy::shell::{Scanner, Step};
use curfew_tests::needs_programs;
use serde::Deserialize;
use serde_json::Value;

use crate::host;
use crate::project::{Project, short_name};

/// A command's line and words, with `None` for a word that is not plain. `&` counts as a command.
type Found = (u32, Vec<Option<String>>);

/// Words with any of these, or with an expansion, are only counted, since shfmt does not unquote.
const ESCAPED: [char; 4] = ['\\', '$', '`', '('];

fn scanned(script: &[u8]) -> (Vec<Found>, bool) {
    let (mut found, mut readable) = (Vec::new(), true);
    for step in Scanner::new(&Text::source(script)).flatten() {
        match step {
            Step::Run(command) if !command.words.is_empty() => {
                let spell = |word: &Text| {
                    word.is_literal()
                        .then(|| String::from_utf8_lossy(word).into_owned())
                };
                found.push((
                    command.words[0].line(),
                    command.words.iter().map(spell).collect(),
                ));
            }
            Step::Background { line, .. } => found.push((line, vec![Some("&".into())])),
            Step::Unreadable { .. } => readable = false,
            _ => {}
        }
    }
    (found, readable)
}

/// `None` if shfmt rejects the script.
fn parsed(script: &[u8]) -> Option<Vec<Found>> {
    let mut shfmt = Command::new("shfmt")
        .args(["--to-json", "-ln", "bash"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // It prints nothing until it has read everything, and stops reading at an error.
    _ = shfmt.stdin.take().unwrap().write_all(script);
    let output = shfmt.wait_with_output().unwrap();
    output.status.success().then(|| {
        let mut json = serde_json::Deserializer::from_slice(&output.stdout);
        json.disable_recursion_limit();
        let mut found = Vec::new();
        collect(&Value::deserialize(&mut json).unwrap(), &mut found);
        found
    })
}

fn collect(node: &Value, found: &mut Vec<Found>) {
    let line = |position: &Value| position["Line"].as_u64().unwrap() as u32;
    let named = |position, name: &str| (line(position), vec![Some(name.to_string())]);
    match node["Type"].as_str() {
        Some("CallExpr") => {
            if let Some(words) = node["Args"].as_array() {
                found.push((line(&words[0]["Pos"]), words.iter().map(spelling).collect()));
            }
        }
        Some("DeclClause") => found.push(named(
            &node["Pos"],
            node["Variant"]["Value"].as_str().unwrap(),
        )),
        Some("LetClause") => found.push(named(&node["Pos"], "let")),
        Some("CoprocClause") => found.push(named(&node["Pos"], "&")),
        _ if node["Background"] == true => found.push(named(&node["Semicolon"], "&")),
        _ => {}
    }
    match node {
        Value::Array(children) => children.iter().for_each(|child| collect(child, found)),
        Value::Object(children) => children.values().for_each(|child| collect(child, found)),
        _ => {}
    }
}

fn spelling(node: &Value) -> Option<String> {
    match node["Type"].as_str() {
        // Inside backquotes shfmt leaves a backslash doubled.
        Some("SglQuoted") if node["Dollar"] != true => {
            Some(node["Value"].as_str().unwrap_or_default())
                .filter(|text| !text.contains('\\'))
                .map(String::from)
        }
        Some("Lit") => node["Value"]
            .as_str()
            .filter(|text| !text.contains(ESCAPED))
            .map(String::from),
        Some("DblQuoted") | None => node["Parts"]
            .as_array()
            .into_iter()
            .flatten()
            .map(spelling)
            .collect(),
        _ => None,
    }
}

fn agrees(theirs: &Found, ours: &Found) -> bool {
    // shfmt gives these no words, but a grammar of their own.
    let is_clause = theirs.1[0].as_deref().is_some_and(|name| {
        ["declare", "export", "let", "local", "readonly", "typeset"].contains(&name)
    });
    theirs.0 == ours.0
        && (is_clause || theirs.1.len() == ours.1.len())
        && theirs
            .1
            .iter()
            .zip(&ours.1)
            .all(|(theirs, ours)| theirs.is_none() || theirs == ours)
}

/// How the scanner differs from what shfmt found in `script`, if it does.
fn difference(script: &[u8], theirs: &[Found]) -> Option<String> {
    let (mut ours, readable) = scanned(script);
    let mut missing: Vec<_> = theirs.iter().collect();
    // A command with a word that is not plain could take another's match, so it goes last.
    missing.sort_by_key(|found| found.1.iter().filter(|word| word.is_none()).count());
    missing.retain(|theirs| {
        ours.iter()
            .position(|ours| agrees(theirs, ours))
            .map(|index| ours.remove(index))
            .is_none()
    });
    // shfmt 3.6 takes the `#` of `s#a#"$b"# c` for a comment, which no shell does.
    let rows: Vec<_> = script.split(|&b| b == b'\n').collect();
    let counts = |found: &Found| {
        !rows[found.0 as usize - 1]
            .windows(3)
            .any(|bytes| bytes == b"\"# ")
    };
    missing.retain(|found| counts(found));
    ours.retain(counts);
    (!readable || !missing.is_empty() || !ours.is_empty()).then(|| {
        format!("readable: {readable}, only shfmt: {missing:?}, only the scanner: {ours:?}")
    })
}

fn is_shell_script(path: &Path) -> bool {
    let mut head = Vec::new();
    File::open(path)
        .and_then(|file| file.take(64).read_to_end(&mut head))
        .is_ok()
        && [
            "/bin/sh",
            "/bin/bash",
            "/bin/dash",
            "/usr/bin/sh",
            "/usr/bin/bash",
            "/usr/bin/env sh",
            "/usr/bin/env bash",
        ]
        .iter()
        .any(|shell| {
            head.strip_prefix(b"#!")
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(shell.as_bytes()))
        })
}

#[test]
fn the_machines_scripts_hold_the_commands_that_shfmt_finds() {
    if !needs_programs(&["shfmt"]) {
        return;
    }
    let folders = [
        "/etc",
        "/usr/bin",
        "/usr/sbin",
        "/usr/libexec",
        "/usr/lib/git-core",
        "/usr/share",
        "/var/lib/dpkg/info",
    ];
    let scripts = folders
        .iter()
        .flat_map(|folder| host::files_below(Path::new(folder)))
        .filter(|path| is_shell_script(path));
    let (mut compared, mut rejected, mut commands, mut differences) = (0, 0, 0, Vec::new());
    for path in scripts {
        let script = fs::read(&path).unwrap();
        let Some(theirs) = parsed(&script) else {
            rejected += 1;
            continue;
        };
        compared += 1;
        commands += theirs.len();
        differences
            .extend(difference(&script, &theirs).map(|how| format!("{}: {how}", path.display())));
    }
    host::say(&format!(
        "{compared} scripts with {commands} commands compared; shfmt rejects {rejected} more"
    ));
    assert!(
        compared > 10 && differences.is_empty(),
        "\n{}",
        differences.join("\n")
    );
}

/// The rule that a command breaks by its own name and options.
fn plain_violation(words: &[Option<String>]) -> Option<&str> {
    let name = words[0].as_deref()?.rsplit('/').next()?;
    let arguments = || words[1..].iter().flatten().take_while(|word| *word != "--");
    let has = |letters: &[char], long: &str| {
        arguments().any(|word| {
            word == long
                || word.starts_with('-') && !word.starts_with("--") && word.contains(letters)
        })
    };
    match name {
        "&" => Some("bg"),
        "kill"
            if arguments()
                .next()
                .is_some_and(|option| option == "-0" || option == "-l") =>
        {
            None
        }
        "kill" | "killall" | "nohup" | "pkill" | "setsid" => Some(name),
        "rm" if has(&['r', 'R'], "--recursive") && has(&['f'], "--force") => Some("rf"),
        _ => None,
    }
}

/// Whether a command runs another, in which more may be found.
fn wraps(words: &[Option<String>]) -> bool {
    let name = words[0].as_deref().and_then(|path| path.rsplit('/').next());
    name.is_some_and(|name| {
        [
            "bash", "eval", "find", "nohup", "parallel", "sh", "su", "sudo", "watch", "xargs",
        ]
        .contains(&name)
    })
}

/// The shell text among the test data, and the lines of the file that `CURFEW_CORPUS` may name.
fn one_liners() -> Vec<String> {
    let rows = include_str!("../../../tests/data/agent-commands.jsonl").lines();
    let rows = rows.map(|row| serde_json::from_str::<Value>(row).unwrap());
    let own = rows.filter_map(|row| Some(row["command"].as_str()?.to_owned()));
    let more = std::env::var_os("CURFEW_CORPUS").map(|file| fs::read_to_string(file).unwrap());
    let more = more.iter().flat_map(|text| text.lines().map(String::from));
    own.filter(|text| !text.contains('\n'))
        .chain(more)
        .collect()
}

#[test]
fn one_liners_hold_the_commands_and_violations_that_shfmt_finds() {
    if !needs_programs(&["shfmt"]) {
        return;
    }
    let project = Project::new();
    let (mut compared, mut violating, mut wrapped, mut differences) = (0, 0, 0, Vec::new());
    for line in &one_liners() {
        let verdict = project.shell(line);
        let Some(theirs) = parsed(line.as_bytes()) else {
            continue;
        };
        differences
            .extend(difference(line.as_bytes(), &theirs).map(|how| format!("{line}\n    {how}")));
        let plain: BTreeSet<_> = theirs
            .iter()
            .filter_map(|found| plain_violation(&found.1))
            .collect();
        let rules = verdict.findings.iter().map(|finding| finding.rule);
        let found: BTreeSet<_> = rules
            .filter(|rule| rule.starts_with("shell."))
            .map(short_name)
            .collect();
        if !found.is_superset(&plain)
            || found != plain && !theirs.iter().any(|found| wraps(&found.1))
        {
            differences.push(format!("{line}\n    expected {plain:?}, found {found:?}"));
        }
        compared += 1;
        violating += usize::from(!plain.is_empty());
        wrapped += usize::from(found != plain);
    }
    host::say(&format!(
        "{compared} lines compared: {violating} with a plain violation, {wrapped} with one behind a wrapper"
    ));
    assert!(
        compared > 0 && differences.is_empty(),
        "\n{}",
        differences.join("\n")
    );
}
