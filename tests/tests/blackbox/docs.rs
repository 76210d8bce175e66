//! The README and the manual are true: their commands run, and their links lead somewhere.

use crate::clients::dir_with;
use curfew_tests::{TestDir, needs_landlock, repository};
use std::fs;
use std::path::PathBuf;

/// What installing the Python package would put on PATH.
const BATCH_COMMAND: &str =
    "alias curfew-batch='python3 -c \"from curfew_jobs._batch.command import main; main()\"'";

/// Each Markdown page, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["", "docs", "docs/guides", "examples"]
        .map(|folder| fs::read_dir(repository().join(folder)).unwrap());
    let paths = folders
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// `…` in `pattern` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('…') else {
        return pattern == text;
    };
    text.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len())
            .filter_map(|skip| rest.get(skip..))
            .any(|rest| matches(tail, rest))
    })
}

#[test]
fn every_console_block_prints_what_it_shows() {
    let mut commands = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "console") {
            let confines =
                ["--confine", "agent", "untrusted", "curfew-batch"].map(|it| block.contains(it));
            if confines.contains(&true) && !needs_landlock(3) {
                continue;
            }
            let (dir, prelude) = match block.contains("curfew-batch") {
                true => (dir_with("python", "curfew_jobs/bin"), BATCH_COMMAND),
                false => (TestDir::new(), ""),
            };
            for exchange in format!("\n{block}").split("\n$ ").skip(1) {
                let mut lines = exchange.lines().peekable();
                let mut command = lines.next().unwrap().to_owned();
                while let Some(more) = lines.next_if(|line| line.starts_with("> ")) {
                    command = format!("{command}\n{}", &more[2..]);
                }
                let expected = lines.collect::<Vec<_>>().join("\n");
                let printed = dir.shell(&format!("exec 2>&1\n{prelude}\n{command}")).out();
                assert!(
                    matches(expected.trim_end(), printed.trim_end()),
                    "{}: {command}\n{printed}",
                    path.display()
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 15);
}

#[test]
fn the_readmes_first_command_builds_and_runs_a_job() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let mut command = std::process::Command::new("sh");
    command
        .args(["-c", blocks(&readme, "sh")[0]])
        .current_dir(repository());
    let built = command.output().unwrap();
    assert_eq!(
        built.stdout,
        b"hello\n",
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
}

/// What a link to this line would have after its `#`, if it is a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim();
    let is_kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    let kept: String = title.to_lowercase().chars().filter(is_kept).collect();
    Some(kept.replace(' ', "-"))
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            let has_heading = |text: String| text.lines().flat_map(anchor).any(|it| it == heading);
            let is_there = match heading {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(has_heading),
            };
            assert!(is_there, "{}: {link}", path.display());
        }
    }
}
