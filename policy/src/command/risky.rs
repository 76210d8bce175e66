//! The arguments that decide whether `kill` and `rm` break a rule.

use crate::text::{HOLE, Text, listed};

/// Whether `kill` only tests for a process or lists signals.
pub fn kill_is_harmless(arguments: &[Text]) -> bool {
    match arguments {
        [option, signal, ..] if listed(option, "-s -n --signal") => signal.is("0"),
        [option, ..] => {
            listed(option, "-0 -s0 -n0 --signal=0 -L --list --table")
                || option.starts_with(b"-l")
                || option.starts_with(b"--list=")
        }
        [] => false,
    }
}

#[derive(Default)]
pub struct Removal<'a> {
    pub recursive: bool,
    pub force: bool,
    pub targets: Vec<&'a Text>,
}

impl<'a> Removal<'a> {
    /// Reads the arguments of `rm`, which takes options anywhere before `--`, and abbreviated.
    pub fn of(arguments: &'a [Text]) -> Self {
        let mut removal = Self::default();
        let mut words = arguments.iter();
        for word in words.by_ref() {
            match &word[..] {
                b"--" => break,
                [b'-', b'-', name @ ..] => {
                    removal.recursive |= b"recursive".starts_with(name);
                    removal.force |= b"force".starts_with(name);
                }
                // Given a word such as `-ref.txt`, `rm` stops before it removes anything.
                [b'-', letters @ ..]
                    if letters
                        .iter()
                        .all(|&b| b == HOLE || b.is_ascii_alphabetic()) =>
                {
                    removal.recursive |= letters.contains(&b'r') || letters.contains(&b'R');
                    removal.force |= letters.contains(&b'f');
                }
                _ => removal.targets.push(word),
            }
        }
        removal.targets.extend(words);
        removal
    }
}
