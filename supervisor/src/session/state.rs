//! What a session carries, and its file: pairs of a key and a value, each followed by a NUL.
//!
//! | key | value |
//! |---|---|
//! | `cwd` | the directory, unless it is the one that jobs start in |
//! | `$NAME` | `=` and the variable's value, or nothing if it was unset |
//! | `functions` | shell text that defines them, and the unexported variables that they name |
//! | `pin NAME` | what a [`super::Pin`] first was. No job writes these |
//!
//! Each pair stands alone, so a client can merge the changes of jobs that ran at once.

use super::listing::{Report, is_name};
use super::per_job::PerJobValues;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The kernel's limit on one variable of a program, with its name.
const MAX_VARIABLE_BYTES: usize = 128 << 10;
/// The kernel takes 2 MiB for arguments and variables together, on a usual stack.
const MAX_TOTAL_BYTES: usize = 512 << 10;
const MAX_FILE_BYTES: u64 = 16 << 20;
/// Each shell sets these for itself.
const SET_BY_THE_SHELL: [&str; 5] = ["_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS"];

type Bytes = Vec<u8>;

/// The variables' values and the functions are as [`PerJobValues::mark`] leaves them.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct State {
    pub cwd: Option<Bytes>,
    /// Those that differ from what a job is given. `None` for one that was unset.
    pub variables: BTreeMap<Bytes, Option<Bytes>>,
    pub functions: Bytes,
    pub pins: BTreeMap<Bytes, Bytes>,
}

impl State {
    /// `None` if the file holds something else.
    pub fn read(file: &File) -> io::Result<Option<Self>> {
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Ok(None);
        }
        let mut bytes = vec![0; metadata.len() as usize];
        file.read_exact_at(&mut bytes, 0)?;
        Ok(Self::parse(&bytes))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut state = Self::default();
        let mut fields = bytes.split_inclusive(|&byte| byte == 0);
        while let Some(key) = fields.next() {
            let value = fields.next()?.strip_suffix(b"\0")?;
            match key.strip_suffix(b"\0")? {
                b"cwd" => state.cwd = Some(value.into()),
                b"functions" => state.functions = value.into(),
                [b'$', name @ ..] if is_name(name) => {
                    let value = value.strip_prefix(b"=").map(Into::into);
                    state.variables.insert(name.into(), value);
                }
                key => {
                    let name = key.strip_prefix(b"pin ")?;
                    state.pins.insert(name.into(), value.into());
                }
            }
        }
        Some(state)
    }

    pub fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut add = |key: &[&[u8]], value: &[&[u8]]| {
            bytes.extend([key.concat(), value.concat(), Vec::new()].join(&0));
        };
        if let Some(cwd) = &self.cwd {
            add(&[b"cwd"], &[cwd]);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => add(&[b"$", name], &[b"=", value]),
                None => add(&[b"$", name], &[]),
            }
        }
        if !self.functions.is_empty() {
            add(&[b"functions"], &[&self.functions]);
        }
        for (name, value) in &self.pins {
            add(&[b"pin ", name], &[value]);
        }
        // In this order, since an empty file would read as a new session, with no pins.
        file.write_all_at(&bytes, 0)?;
        file.set_len(bytes.len() as u64)
    }

    /// The state of a shell that began with the `initial` variables and ended with `report`.
    /// `None` if no program could be started with its variables.
    pub fn after(
        &self,
        report: Report,
        initial: &BTreeMap<Bytes, Bytes>,
        per_job: &PerJobValues,
    ) -> Option<Self> {
        let is_carried = |name: &[u8]| {
            is_name(name) && !SET_BY_THE_SHELL.iter().any(|own| own.as_bytes() == name)
        };
        let (mut variables, mut total) = (BTreeMap::new(), 0);
        for (name, value) in &report.exported {
            if is_carried(name) && initial.get(name) != Some(value) {
                let size = name.len() + value.len() + "=\0".len();
                total += size;
                if size > MAX_VARIABLE_BYTES || total > MAX_TOTAL_BYTES {
                    return None;
                }
                variables.insert(name.clone(), Some(per_job.mark(value)));
            }
        }
        for name in initial.keys() {
            if is_carried(name) && !report.exported.contains_key(name) {
                variables.insert(name.clone(), None);
            }
        }
        Some(Self {
            cwd: report.cwd,
            variables,
            functions: per_job.mark(&report.functions),
            pins: self.pins.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::State;

    #[test]
    fn anything_but_whole_known_pairs_is_no_state() {
        let state = State::parse(b"cwd\0/a\0$A\0=1\0$B\0\0").unwrap();
        assert_eq!(state.cwd.as_deref(), Some(&b"/a"[..]));
        let values: Vec<_> = state.variables.into_values().collect();
        assert_eq!(values, [Some(b"1".to_vec()), None]);
        for bytes in ["notes\n", "cwd\0", "cwd\0/a", "$A;b\0=1\0", "other\0\0"] {
            assert_eq!(State::parse(bytes.as_bytes()), None, "{bytes:?}");
        }
    }
}
