//! Reads a git configuration file, by the syntax in git-config(1).

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug)]
pub struct Setting {
    /// As `section.Subsection.name`, in lower case but for the subsection.
    pub key: Vec<u8>,
    /// `None` for a name that stands alone, which means true.
    pub value: Option<Vec<u8>>,
    /// Where it stands in the file, without the end of its line.
    pub span: Range<usize>,
    /// Where its section's header stands.
    pub header: Range<usize>,
}

impl Setting {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.value.as_deref().unwrap_or_default()))
    }

    /// Whether its value names a file of more settings, with or without a condition.
    pub fn is_include(&self) -> bool {
        self.key.starts_with(b"include") && self.key.ends_with(b".path")
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.key == other.key && self.value == other.value
    }
}

/// `None` for a text that git would refuse, or might read otherwise: it cuts a key short at a NUL.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    if text.contains(&0) {
        return None;
    }
    let start = if text.starts_with("\u{feff}".as_bytes()) {
        3
    } else {
        0
    };
    let mut reader = Reader { text, at: start };
    let (mut settings, mut section) = (Vec::new(), None);
    while let Some(&byte) = text.get(reader.at) {
        let start = reader.at;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => reader.at += 1,
            b'#' | b';' => reader.skip_while(|byte| byte != b'\n'),
            b'[' => section = Some((reader.section()?, start..reader.at)),
            b'a'..=b'z' | b'A'..=b'Z' => {
                let (prefix, header) = section.clone()?;
                let key = [prefix, reader.name(b"-")].join(&b'.');
                let value = reader.value()?;
                settings.push(Setting {
                    key,
                    value,
                    span: start..reader.at,
                    header,
                });
            }
            _ => return None,
        }
    }
    Some(settings)
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    /// The next byte of the line. `None` at its end, which stays unread.
    fn next(&mut self) -> Option<u8> {
        match self.text[self.at..] {
            [] | [b'\n', ..] | [b'\r', b'\n', ..] => None,
            [byte, ..] => {
                self.at += 1;
                Some(byte)
            }
        }
    }

    fn skip_while(&mut self, test: impl Fn(u8) -> bool) {
        self.at += self.text[self.at..]
            .iter()
            .take_while(|&&byte| test(byte))
            .count();
    }

    fn name(&mut self, punctuation: &[u8]) -> Vec<u8> {
        let start = self.at;
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte));
        self.text[start..self.at].to_ascii_lowercase()
    }

    fn section(&mut self) -> Option<Vec<u8>> {
        self.at += 1;
        let mut name = self.name(b"-.");
        self.skip_while(|byte| b" \t".contains(&byte));
        match self.next()? {
            b']' => return Some(name),
            b'"' => name.push(b'.'),
            _ => return None,
        }
        loop {
            match self.next()? {
                b'"' => return (self.next()? == b']').then_some(name),
                b'\\' => name.push(self.next()?),
                byte => name.push(byte),
            }
        }
    }

    /// Reads up to the end of the line, and of those that continue it.
    fn value(&mut self) -> Option<Option<Vec<u8>>> {
        self.skip_while(|byte| b" \t".contains(&byte));
        match self.next() {
            None => return Some(None),
            Some(b'=') => {}
            Some(_) => return None,
        }
        // Blanks past `length` are dropped if nothing follows them.
        let (mut value, mut length, mut is_quoted) = (Vec::new(), 0, false);
        while let Some(byte) = self.next() {
            match byte {
                b' ' | b'\t' | b'\r' if !is_quoted => {
                    value.extend(value.first().map(|_| byte));
                    continue;
                }
                b'#' | b';' if !is_quoted => {
                    while self.next().is_some() {}
                    break;
                }
                b'"' => is_quoted = !is_quoted,
                b'\\' => match self.next() {
                    None => {
                        self.skip_while(|byte| byte == b'\r');
                        self.at = self.text.len().min(self.at + 1);
                    }
                    Some(b'n') => value.push(b'\n'),
                    Some(b't') => value.push(b'\t'),
                    Some(b'b') => value.push(8),
                    Some(byte @ (b'\\' | b'"')) => value.push(byte),
                    Some(_) => return None,
                },
                byte => value.push(byte),
            }
            length = value.len();
        }
        value.truncate(length);
        (!is_quoted).then_some(Some(value))
    }
}

#[cfg(test)]
mod tests {
    fn listed(text: &str) -> Option<String> {
        let line =
            |it: &super::Setting| [&it.key[..], it.value.as_deref().unwrap_or(b"?")].join(&b'=');
        let lines: Vec<_> = super::parse(text.as_bytes())?.iter().map(line).collect();
        String::from_utf8(lines.join(&b'|')).ok()
    }

    #[test]
    fn every_spelling_of_a_setting_is_found() {
        for (text, expected) in [
            (
                "\u{feff}[Core] Pager = a  b ; c\r\n\tbare\r\n",
                Some("core.pager=a  b|core.bare=?"),
            ),
            (
                "[a \"B\\\"]\"]x=\"#\\n\"\\\r\ny\n[A.b]\n#[c]\nz=",
                Some("a.B\"].x=#\ny|a.b.z="),
            ),
            ("[a]\nx = 1 # \\\ny = 2", Some("a.x=1|a.y=2")),
            ("[diff \"external\0\"]\nx=1", None),
            ("[a]\nx=\"1\n", None),
            ("x=1", None),
        ] {
            assert_eq!(listed(text).as_deref(), expected, "{text:?}");
        }
    }
}
