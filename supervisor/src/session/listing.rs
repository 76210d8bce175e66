//! Reads a shell's report: what `export -p`, `declare -f` and `declare -p` print.
//!
//! The job can write anything there, so no input may panic, and only well-formed names get through.

use std::collections::{BTreeMap, BTreeSet};

/// Bash keeps these up itself, as it does those that start with `BASH`.
const KEPT_BY_BASH: &str = "_ COMP_WORDBREAKS DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME \
    GROUPS HISTCMD HOSTNAME HOSTTYPE IFS LINENO MACHTYPE OLDPWD OPTARG OPTERR OPTIND OSTYPE PATH \
    PIPESTATUS PPID PS4 PWD RANDOM SECONDS SHELL SHELLOPTS SHLVL SRANDOM TERM UID";

pub struct Report {
    pub exported: BTreeMap<Vec<u8>, Vec<u8>>,
    /// `None` if it is the directory that the job started in.
    pub cwd: Option<Vec<u8>>,
    /// Text that defines them, and the unexported variables that they name: a virtual environment's
    /// `deactivate` keeps the old PATH in one.
    pub functions: Vec<u8>,
}

impl Report {
    /// `None` if it is not whole. Its parts end in NULs, and a dot follows the third and the fourth.
    pub fn parse(written: &[u8]) -> Option<Self> {
        let parts: Vec<_> = written.splitn(7, |&byte| byte == 0).collect();
        let (exports, cwd, functions, all) = match parts[..] {
            [exports, cwd, functions, b".", all, b".", ..] => (exports, cwd, functions, all),
            // A huge unexported variable filled the file.
            [exports, cwd, functions, b".", ..] => (exports, cwd, functions, &b""[..]),
            _ => return None,
        };
        let mut exported = BTreeMap::new();
        for declaration in declarations(exports) {
            // No program is given an array.
            if let (Some(value), false) = (&declaration.value, declaration.has_any(b"aA")) {
                exported.insert(declaration.name, value.clone());
            }
        }
        Some(Self {
            exported,
            cwd: cwd.starts_with(b"/").then(|| cwd.into()),
            functions: [&variables_named_in(functions, all), functions].concat(),
        })
    }
}

pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit()) && text.iter().all(is_name_byte)
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The lines of the listing `all` for the unexported variables that `functions` name.
fn variables_named_in(functions: &[u8], all: &[u8]) -> Vec<u8> {
    let mut lines = Vec::new();
    if functions.is_empty() {
        return lines;
    }
    let named: BTreeSet<_> = functions.split(|byte| !is_name_byte(byte)).collect();
    for declaration in declarations(all) {
        let name = &declaration.name[..];
        let is_kept_by_bash =
            name.starts_with(b"BASH") || KEPT_BY_BASH.split(' ').any(|own| own.as_bytes() == name);
        if named.contains(name) && !declaration.has_any(b"x") && !is_kept_by_bash {
            lines.extend(declaration.line);
        }
    }
    lines
}

/// Such as `export A='1'` or `declare -rx A="1"`.
struct Declaration<'a> {
    line: &'a [u8],
    options: Vec<u8>,
    name: Vec<u8>,
    value: Option<Vec<u8>>,
}

impl Declaration<'_> {
    fn has_any(&self, options: &[u8]) -> bool {
        self.options.iter().any(|option| options.contains(option))
    }
}

fn declarations(mut rest: &[u8]) -> Vec<Declaration<'_>> {
    let mut found = Vec::new();
    while !rest.is_empty() {
        let start = rest;
        let words = take_line(&mut rest);
        let (options, others): (Vec<_>, Vec<_>) =
            words.into_iter().partition(|word| word.starts_with(b"-"));
        let Some(assignment) = others.get(1) else {
            continue;
        };
        let mut sides = assignment.splitn(2, |&byte| byte == b'=');
        if let Some(name) = sides.next().filter(|name| is_name(name)) {
            found.push(Declaration {
                line: &start[..start.len() - rest.len()],
                options: options.concat(),
                name: name.into(),
                value: sides.next().map(Into::into),
            });
        }
    }
    found
}

/// The words up to the next newline that is not quoted, without their quotes.
fn take_line(rest: &mut &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word) = (Vec::new(), Vec::new());
    let mut quote = None;
    while let Some(&byte) = rest.split_off_first() {
        match (quote, byte, rest.first()) {
            (None, b'\n', _) => break,
            (None, b' ', _) => words.push(std::mem::take(&mut word)),
            (None, b'\'' | b'"', _) => quote = Some(byte),
            (None, b'$', Some(b'\'')) => quote = rest.split_off_first().map(|_| b'$'),
            (Some(b'\'' | b'$'), b'\'', _) | (Some(b'"'), b'"', _) => quote = None,
            (None, b'\\', _) | (Some(b'"'), b'\\', Some(b'"' | b'\\' | b'$' | b'`')) => {
                word.extend(rest.split_off_first());
            }
            (Some(b'$'), b'\\', _) => word.extend(take_escape(rest).filter(|&byte| byte != 0)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words
}

/// The byte that follows a backslash in `$'…'`.
fn take_escape(rest: &mut &[u8]) -> Option<u8> {
    let is_octal = |byte: &&u8| (b'0'..=b'7').contains(byte);
    let digits = rest.iter().take(3).take_while(is_octal).count();
    if digits > 0 {
        let add = |sum: u8, digit: &u8| sum.wrapping_mul(8) + (digit - b'0');
        return Some(rest.split_off(..digits)?.iter().fold(0, add));
    }
    Some(match rest.split_off_first()? {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'e' | b'E' => 0x1b,
        &other => other,
    })
}

#[cfg(test)]
mod tests {
    use super::Report;

    fn exported(listing: &str) -> Vec<(String, String)> {
        let report = Report::parse(format!("{listing}\0\0\0.\0\0.\0").as_bytes()).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let pairs = report.exported.into_iter();
        pairs
            .map(|(name, value)| (text(name), text(value)))
            .collect()
    }

    #[test]
    fn each_shells_quoting_is_read() {
        for listing in [
            "export A='é'\"'\"'\n$\\'\n",
            "declare -rx A=\"é'\n\\$\\\\\"\n",
            r"declare -x A=$'\303\251\'\n$\\'",
        ] {
            assert_eq!(exported(listing), [("A".into(), "é'\n$\\".into())]);
        }
    }

    #[test]
    fn only_names_with_plain_values_are_exported() {
        let listing = "declare -ax L=([0]=\"a\nb\")\ndeclare -x NONE\nexport 'A;b=1'\nexport \\";
        assert_eq!(exported(listing), []);
        assert_eq!(exported(r"export A=$'a\0b\"), [("A".into(), "ab".into())]);
    }

    #[test]
    fn a_function_brings_the_variables_that_it_names() {
        let all = "declare -- OLD=\"1\"\ndeclare -- OTHER=\"2\"\ndeclare -i RANDOM=\"3\"\n";
        let function = "f () { echo $OLD $RANDOM $OTHERS; }\n";
        let report = Report::parse(format!("\0/a\0{function}\0.\0{all}\0.\0").as_bytes()).unwrap();
        let expected = format!("declare -- OLD=\"1\"\n{function}");
        assert_eq!(report.functions, expected.as_bytes());
        assert!(Report::parse(&[0; 64]).is_none());
    }
}
