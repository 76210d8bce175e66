//! Finds the paths that the job's output names beside an error.

use super::{Access, Judge, Obstacle};
use crate::output::Complaint;
use crate::paths::Kind;
use crate::plan::files::Level;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// How programs say what they were doing, in lower case. The first that a complaint has decides.
const VERBS: [(&[&str], Access); 7] = [
    (&["no such file", "enoent"], Access::Find),
    (
        &[
            "mkdir",
            "create directory",
            "create dir",
            "creating directory",
            "make directory",
        ],
        Access::MakeFolder,
    ),
    (
        &[
            "remov",
            "unlink",
            "rmdir",
            "renam",
            "cannot move",
            "symlink",
            "symbolic link",
            "temporary file",
            "not lock",
        ],
        Access::ChangeEntry,
    ),
    (
        &[
            "chmod",
            "chown",
            "changing permissions",
            "changing ownership",
            "setting times",
            "utime",
        ],
        Access::ChangeMetadata,
    ),
    (
        &[
            "for reading",
            "cannot read",
            "can't read",
            "unable to read",
            "failed to read",
        ],
        Access::Read,
    ),
    (
        &[
            "writ",
            "creat",
            "touch",
            "read-only",
            "erofs",
            "truncat",
            "sav",
        ],
        Access::Write,
    ),
    (&["exec", "spawn"], Access::Execute),
];

const QUOTES: [(&str, &str); 5] = [("'", "'"), ("\"", "\""), ("`", "`"), ("‘", "’"), ("“", "”")];

pub fn read_complaints(judge: &mut Judge<'_>, complaints: &[Complaint]) -> Vec<Obstacle> {
    let mut found = Vec::new();
    for complaint in complaints {
        // Some programs give the cause on a line of its own, after the one with the path.
        let earlier = complaint.before.rsplit(|&byte| byte == b'\n');
        let mut lines = [&complaint.line[..]].into_iter().chain(earlier);
        let Some((line, names)) = lines
            .find_map(|line| Some((line, names_in(line))).filter(|(_, names)| !names.is_empty()))
        else {
            continue;
        };
        let mut words = String::from_utf8_lossy(&[line, &complaint.line].concat()).into_owned();
        for name in &names {
            words = words.replace(&*String::from_utf8_lossy(name), "");
        }
        words.make_ascii_lowercase();
        let verb = VERBS
            .iter()
            .find(|(verbs, _)| verbs.iter().any(|verb| words.contains(verb)));
        for path in names
            .into_iter()
            .map(|name| Path::new(OsStr::from_bytes(name)))
        {
            found.extend(explain(judge, path, verb.map(|&(_, access)| access)));
        }
    }
    found
}

fn explain(judge: &mut Judge<'_>, path: &Path, verb: Option<Access>) -> Option<Obstacle> {
    let found = judge.resolve(path)?;
    let connection = judge
        .obstacle(path, Access::Connect, false)
        .filter(|it| matches!(it, Obstacle::Rule(_)));
    let is_unreadable = judge.level_at(&found.path) < Some(Level::Read)
        || judge
            .first_closed(&found.path, super::judge::READ)
            .is_some();
    let access = match (verb, found.kind) {
        _ if connection.is_some() => return connection,
        (Some(access), _) => access,
        (None, Kind::Missing) => Access::Write,
        (None, _) if is_unreadable && judge.level_at(&found.path).is_some() => Access::Read,
        (None, _) => Access::Write,
    };
    judge.obstacle(path, access, false)
}

/// Whether any blank in it is part of a name.
fn is_one_path(clause: &[u8]) -> bool {
    let path = Path::new(OsStr::from_bytes(clause));
    let has_plain_name = path
        .file_name()
        .is_some_and(|name| !name.as_bytes().contains(&b' '));
    path.exists() || has_plain_name && path.parent().is_some_and(Path::exists)
}

/// What a line quotes, or else the paths among its words, or else the name just before the error.
fn names_in(line: &[u8]) -> Vec<&[u8]> {
    let quoted = quoted_in(line);
    if !quoted.is_empty() {
        return quoted;
    }
    let mut clauses: Vec<_> = split(line.trim_ascii(), b": ");
    // The first of three is the program that complains.
    if clauses.len() > 2 {
        clauses.remove(0);
    }
    let whole = clauses
        .iter()
        .copied()
        .filter(|clause| clause.starts_with(b"/") && is_one_path(clause));
    let mut names: Vec<_> = whole.collect();
    if names.is_empty() {
        let words = clauses
            .iter()
            .flat_map(|clause| clause.split(u8::is_ascii_whitespace))
            .map(without_punctuation);
        names.extend(words.filter(|word| word.contains(&b'/') && !is_url(word) && *word != b"I/O"));
    }
    if let ([], [.., before, error]) = (&names[..], &clauses[..])
        && [&b"permission denied"[..], b"read-only file system"]
            .iter()
            .any(|it| error.eq_ignore_ascii_case(it))
    {
        let words: Vec<_> = before.split(u8::is_ascii_whitespace).collect();
        names.extend(
            words
                .last()
                .filter(|_| matches!(words[..], [_] | [b"cannot", _, _])),
        );
    }
    names
}

fn quoted_in(line: &[u8]) -> Vec<&[u8]> {
    let (mut names, mut at) = (Vec::new(), 0);
    while at < line.len() {
        // Not the apostrophe of "can't". Python prints a path in bytes as b'…'.
        let starts_word =
            at == 0 || !line[at - 1].is_ascii_alphanumeric() || line[..at].ends_with(b" b");
        let quote = QUOTES
            .iter()
            .find(|(open, _)| starts_word && line[at..].starts_with(open.as_bytes()));
        at += quote.map_or(1, |(open, _)| open.len());
        if let Some((_, close)) = quote
            && let Some(length) = memchr::memmem::find(&line[at..], close.as_bytes())
        {
            let name = without_scheme(&line[at..at + length]);
            let is_prose = name.contains(&b' ')
                && !name.starts_with(b"/")
                && memchr::memmem::find(name, b"enied").is_some();
            if !name.is_empty()
                && !is_url(name)
                && !is_prose
                && !matches!(name, b"EACCES" | b"EROFS" | b"EPERM")
            {
                names.push(name);
            }
            at += length + close.len();
        }
    }
    names
}

fn split<'a>(mut text: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(at) = memchr::memmem::find(text, separator) {
        parts.push(&text[..at]);
        text = &text[at + separator.len()..];
    }
    parts.push(text);
    parts
}

fn without_punctuation(mut word: &[u8]) -> &[u8] {
    while let [b'(' | b'[' | b'<', rest @ ..]
    | [rest @ .., b')' | b']' | b'>' | b',' | b':' | b';' | b'.'] = word
    {
        word = rest;
    }
    without_scheme(word)
}

fn without_scheme(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"unix://")
        .or(name.strip_prefix(b"file://"))
        .unwrap_or(name)
}

fn is_url(name: &[u8]) -> bool {
    memchr::memmem::find(name, b"://").is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_path_is_found_as_each_program_words_it() {
        for (line, expected) in [
            ("touch: cannot touch '/a/b c': Permission denied", "/a/b c"),
            ("mkdir: cannot create directory ‘x’: Permission denied", "x"),
            ("/usr/bin/bash: line 1: /a/b: Permission denied", "/a/b"),
            ("bash: line 1: notes: Read-only file system", "notes"),
            ("sh: 1: cannot create notes: Permission denied", "notes"),
            (
                "python3: can't open file '/a/x.py': [Errno 13] Permission denied",
                "/a/x.py",
            ),
            ("Error: EACCES: permission denied, mkdir '/a/b'", "/a/b"),
            ("go: mkdir /a/b: permission denied", "/a/b"),
            (
                "java.io.FileNotFoundException: /a/b (Permission denied)",
                "/a/b",
            ),
            ("mv: cannot move 'a' to '/b': Permission denied", "a|/b"),
            ("git@host.test: Permission denied (publickey).", ""),
            (
                "fatal: unable to access 'https://host.test/a': Permission denied",
                "",
            ),
        ] {
            assert_eq!(
                super::names_in(line.as_bytes()).join(&b'|'),
                expected.as_bytes(),
                "{line}"
            );
        }
    }
}
