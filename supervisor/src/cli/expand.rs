//! Splits a profile's line into words, and expands `~` and variables, as a shell would.
//!
//! What a variable gave stands between two NULs in a word, which no text can hold. So the flag that
//! takes the word can still tell an unset variable, or a list of paths, from plain text.

use crate::accounts;
use crate::environment::variable;
use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const MARK: u8 = 0;
/// How deep `${A:-${B:-…}}` may go.
const DEEPEST: usize = 8;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("a quote or a brace is not closed on this line")]
    Unclosed,
    #[error("a profile runs no command: put a $( or a ` in single quotes if it is text")]
    Command,
    #[error(
        "of the forms in braces, a profile knows ${{NAME}} and ${{NAME:-DEFAULT}}, {DEEPEST} deep"
    )]
    Form,
}

pub struct Expander<'a> {
    environment: &'a [(&'a OsStr, &'a OsStr)],
    home: OnceCell<Option<PathBuf>>,
}

/// A word as plain text, in which an unset variable is nothing.
pub fn text(word: OsString) -> OsString {
    let mut bytes = word.into_vec();
    if bytes.contains(&MARK) {
        bytes.retain(|&byte| byte != MARK);
    }
    OsString::from_vec(bytes)
}

impl<'a> Expander<'a> {
    pub fn new(environment: &'a [(&'a OsStr, &'a OsStr)]) -> Self {
        Self {
            environment,
            home: OnceCell::new(),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&'a OsStr> {
        variable(self.environment, name)
    }

    /// Replaces a leading `~` or `~USER`, for callers that have no shell to do it.
    pub fn with_home(&self, path: OsString) -> OsString {
        let Some(rest) = path.as_bytes().strip_prefix(b"~") else {
            return path;
        };
        let (user, rest) = rest.split_at(rest.iter().take_while(|&&byte| byte != b'/').count());
        match self.home_of(user) {
            Some(home) => OsString::from_vec([home.as_os_str().as_bytes(), rest].concat()),
            None => path,
        }
    }

    /// The paths that a word names, or `None` if a variable in it is unset. In a list, a leading
    /// variable such as GOPATH names a path for each part between its colons.
    pub fn paths(&self, word: OsString, is_list: bool) -> Option<Vec<OsString>> {
        let mut word = word.into_vec();
        // At the start of a path, even a quoted variable is one.
        if let [b'$', rest @ ..] = &word[..] {
            let (mut expanded, mut rest) = (Vec::new(), rest);
            self.read_variable(&mut rest, &mut expanded, 0).ok()?;
            word = [&expanded, rest].concat();
        }
        if has_unset(&word) {
            return None;
        }
        let finish = |word| self.with_home(text(OsString::from_vec(word)));
        let mut parts = word.splitn(3, |&byte| byte == MARK);
        Some(match [parts.next(), parts.next(), parts.next()] {
            [Some(b""), Some(list), Some(rest)]
                if is_list
                    && list.contains(&b':')
                    && !Path::new(OsStr::from_bytes(list)).exists() =>
            {
                let firsts = list
                    .split(|&byte| byte == b':')
                    .filter(|first| !first.is_empty());
                firsts.map(|first| finish([first, rest].concat())).collect()
            }
            _ => vec![finish(word)],
        })
    }

    pub fn split(&self, line: &str) -> Result<Vec<OsString>, Mistake> {
        let (mut rest, mut words) = (line.as_bytes().trim_ascii_start(), Vec::new());
        while !matches!(rest, [] | [b'#', ..]) {
            let word = self.read_word(&mut rest, |byte| b" \t".contains(byte), 0)?;
            words.push(OsString::from_vec(word));
            rest = rest.trim_ascii_start();
        }
        Ok(words)
    }

    fn own_home(&self) -> Option<&Path> {
        self.home
            .get_or_init(|| accounts::callers_home(self.environment))
            .as_deref()
    }

    fn home_of(&self, user: &[u8]) -> Option<PathBuf> {
        match user {
            b"" => self.own_home().map(Into::into),
            name => Some(accounts::find_user(|account| account.name.as_bytes() == name)?.home),
        }
    }

    /// Takes all from `rest` up to the first byte that `ends` the word outside quotes.
    fn read_word(
        &self,
        rest: &mut &[u8],
        ends: fn(&u8) -> bool,
        depth: usize,
    ) -> Result<Vec<u8>, Mistake> {
        let (mut word, mut quote) = (Vec::with_capacity(rest.len().min(48)), None);
        loop {
            let plain = rest
                .iter()
                .take_while(|byte| {
                    !matches!(
                        byte,
                        b' ' | b'\t' | b'}' | b'\'' | b'"' | b'\\' | b'`' | b'$' | b'~'
                    )
                })
                .count();
            word.extend_from_slice(rest.split_off(..plain).unwrap_or_default());
            let [byte, after @ ..] = *rest else { break };
            if quote.is_none() && ends(byte) {
                break;
            }
            *rest = after;
            match (quote, *byte, after) {
                (None, b'\'' | b'"', _) => quote = Some(*byte),
                (Some(open), byte, _) if byte == open => quote = None,
                (Some(b'\''), byte, _) => word.push(byte),
                (None, b'\\', [_, ..]) | (Some(_), b'\\', [b'"' | b'\\' | b'$' | b'`', ..]) => {
                    word.extend(rest.split_off_first())
                }
                (_, b'`', _) | (_, b'$', [b'(', ..]) => return Err(Mistake::Command),
                (_, b'$', _) => self.read_variable(rest, &mut word, depth)?,
                (None, b'~', _)
                    if starts_path(&word)
                        && after
                            .first()
                            .is_none_or(|next| b"/:".contains(next) || ends(next)) =>
                {
                    let home = self.own_home().unwrap_or("".as_ref());
                    push_marked(&mut word, home.as_os_str().as_bytes());
                }
                (_, byte, _) => word.push(byte),
            }
        }
        if quote.is_some() {
            Err(Mistake::Unclosed)
        } else {
            Ok(word)
        }
    }

    /// Reads what follows a `$`. Where that is no name, the `$` is text.
    fn read_variable(
        &self,
        rest: &mut &[u8],
        word: &mut Vec<u8>,
        depth: usize,
    ) -> Result<(), Mistake> {
        let is_braced = take(rest, b"{");
        let length = rest
            .iter()
            .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .count();
        if length == 0 || rest[0].is_ascii_digit() {
            word.push(b'$');
            return if is_braced {
                Err(Mistake::Form)
            } else {
                Ok(())
            };
        }
        let name = String::from_utf8_lossy(rest.split_off(..length).unwrap_or_default());
        let mut default = Vec::new();
        if is_braced && depth < DEEPEST && take(rest, b":-") {
            default = self.read_word(rest, |&byte| byte == b'}', depth + 1)?;
            let is_void = has_unset(&default);
            default.retain(|&byte| byte != MARK && !is_void);
        }
        if is_braced && !take(rest, b"}") {
            return Err(if rest.is_empty() {
                Mistake::Unclosed
            } else {
                Mistake::Form
            });
        }
        push_marked(
            word,
            self.variable(&name).map_or(&default, OsStrExt::as_bytes),
        );
        Ok(())
    }
}

fn take(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix)
        .map(|after| *rest = after)
        .is_some()
}

fn push_marked(word: &mut Vec<u8>, value: &[u8]) {
    word.push(MARK);
    word.extend_from_slice(value);
    word.push(MARK);
}

/// Whether a word has an unset variable after some other text.
pub fn has_unset_inside(word: &OsStr) -> bool {
    let word = word.as_bytes();
    let start = word.iter().take_while(|&&byte| byte == MARK).count();
    has_unset(word) && start < 2
}

fn has_unset(word: &[u8]) -> bool {
    let mut is_inside = false;
    word.windows(2).any(|pair| {
        is_inside ^= pair[0] == MARK;
        is_inside && pair == [MARK, MARK]
    })
}

/// Whether a shell takes a `~` after this for the home folder, as in `PATH=~/bin:~/go/bin`.
fn starts_path(word: &[u8]) -> bool {
    word.is_empty() || matches!(word.last(), Some(b'=' | b':')) && word.contains(&b'=')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(test: impl FnOnce(&Expander<'_>) -> T) -> T {
        let variables = [
            ("HOME", "/h"),
            ("A", "a b"),
            ("LIST", "/x::/y"),
            ("EMPTY", ""),
        ];
        test(&Expander::new(
            &variables.map(|(name, value)| (name.as_ref(), value.as_ref())),
        ))
    }

    #[test]
    fn a_line_means_what_it_would_in_a_shell() {
        for (line, expected) in [
            (
                r#"$A '$A' "$A" \$A "\$A\x" ${A}b $ $1 a#b # c"#,
                r"a b|$A|a b|$A|$A\x|a bb|$|$1|a#b",
            ),
            (
                "P=~/bin:~:$HOME '~' a~ a:~ ~x",
                "P=/h/bin:/h:/h|~|a~|a:~|~x",
            ),
            (
                "${EMPTY:-~/c}/d ${A:-no} ${U:-${A}} x$U ''",
                "/h/c/d|a b|a b|x|",
            ),
        ] {
            let words = with(|expander| expander.split(line)).unwrap();
            let words: Vec<_> = words
                .into_iter()
                .map(|word| text(word).into_string().unwrap())
                .collect();
            assert_eq!(words.join("|"), expected);
        }
    }

    #[test]
    fn what_a_profile_cannot_do_is_refused() {
        let deep = "${A:-".repeat(99);
        for (line, mistake) in [
            ("'a", Mistake::Unclosed),
            ("${A", Mistake::Unclosed),
            ("$(id)", Mistake::Command),
            ("\"`id`\"", Mistake::Command),
            ("${A%b}", Mistake::Form),
            (&deep, Mistake::Form),
        ] {
            assert_eq!(with(|expander| expander.split(line)), Err(mistake));
        }
    }

    #[test]
    fn a_path_needs_all_its_variables_and_may_be_a_list() {
        let paths = |line| with(|it| it.paths(it.split(line).unwrap().remove(0), true));
        assert_eq!(paths("$LIST/pkg/").unwrap(), ["/x/pkg/", "/y/pkg/"]);
        assert_eq!(paths("'$HOME/my keys'").unwrap(), ["/h/my keys"]);
        assert_eq!(paths("'~/a'").unwrap(), ["/h/a"]);
        for line in ["/mnt/$U/.ssh", "$EMPTY", "${U:-$V/x}"] {
            assert_eq!(paths(line), None, "{line}");
        }
    }
}
