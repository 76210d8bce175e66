//! Values that hold for one job only, such as the proxy's port and the scratch folder.
//!
//! After `export JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -Xmx1g"` the variable holds this job's port.
//! So such a value is saved as its name between two marks, and the next job fills in its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// Two in a row stand for the byte itself.
const MARK: u8 = 1;
/// A shorter value, such as `1`, turns up in other values by chance.
const MIN_BYTES: usize = 8;

pub type Variables<'a> = [(&'a OsStr, &'a OsStr)];

#[derive(Clone)]
pub struct PerJobValues {
    /// Names and values, with the longest value first.
    values: Vec<(Vec<u8>, Vec<u8>)>,
}

impl PerJobValues {
    pub fn new(variables: &Variables<'_>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let (name, value) = (name.as_bytes(), value.as_bytes());
            values.push((name.to_vec(), value.to_vec()));
            // For a command that takes the proxy's URL, or Java's options, apart.
            if let (b"HTTP_PROXY", Some(address)) = (name, value.strip_prefix(b"http://")) {
                let port = address.rsplit(|&byte| byte == b':').next();
                let java = [b"proxyPort=", port.unwrap_or_default()].concat();
                values.push((b"proxy address".into(), address.into()));
                values.push((b"proxy port".into(), java));
            }
        }
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Self { values }
    }

    /// The text with each of these values replaced by its marked name.
    pub fn mark(&self, mut text: &[u8]) -> Vec<u8> {
        let mut marked = Vec::new();
        while let [byte, rest @ ..] = text {
            let starts_here = |(_, value): &&(Vec<u8>, Vec<u8>)| {
                value.len() >= MIN_BYTES && value[0] == *byte && text.starts_with(value)
            };
            if let Some((name, value)) = self.values.iter().find(starts_here) {
                marked.extend([&[MARK], &name[..], &[MARK]].concat());
                text = &text[value.len()..];
                continue;
            }
            if *byte == MARK {
                marked.push(MARK);
            }
            marked.push(*byte);
            text = rest;
        }
        marked
    }

    /// Undoes [`Self::mark`]. A name that this job has no value for becomes nothing.
    pub fn fill(&self, marked: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        for (index, part) in marked.split(|&byte| byte == MARK).enumerate() {
            if index % 2 == 0 {
                text.extend(part);
            } else if part.is_empty() {
                text.push(MARK);
            } else if let Some((_, value)) = self.values.iter().find(|(name, _)| name == part) {
                text.extend(value);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::PerJobValues;

    #[test]
    fn the_next_job_gets_its_own_port_and_all_else_stays() {
        let job = |url: &str| {
            PerJobValues::new(&[
                ("HTTP_PROXY".as_ref(), url.as_ref()),
                ("SWITCH".as_ref(), "1".as_ref()),
            ])
        };
        let (first, second) = (job("http://127.0.0.1:4001"), job("http://127.0.0.1:502"));
        let text = b"\x01 http://127.0.0.1:4001/ 127.0.0.1:4001\x01\x01 -DproxyPort=4001 4001 1";
        assert_eq!(first.fill(&first.mark(text)), text);
        assert_eq!(
            second.fill(&first.mark(text)),
            b"\x01 http://127.0.0.1:502/ 127.0.0.1:502\x01\x01 -DproxyPort=502 4001 1"
        );
    }
}
