//! Leading options, read as getopt does.

use crate::text::{Text, listed, run_length};

pub struct Options<'a> {
    words: &'a [Text],
    /// The options that take a value, separated by spaces.
    valued: &'a str,
    /// How much of the first word, a cluster of letters, has been read.
    offset: usize,
    ended: bool,
}

pub struct Opt<'a> {
    name: Name<'a>,
    pub value: Option<Text>,
}

enum Name<'a> {
    Letter([u8; 2]),
    Word(&'a [u8]),
}

impl Opt<'_> {
    /// Whether it is one of the space-separated options in `list`.
    pub fn is(&self, list: &str) -> bool {
        match &self.name {
            Name::Letter(name) => listed(name, list),
            Name::Word(name) => listed(name, list),
        }
    }
}

impl<'a> Options<'a> {
    pub fn new(words: &'a [Text], valued: &'a str) -> Self {
        Self {
            words,
            valued,
            offset: 0,
            ended: false,
        }
    }

    /// The words that have not been read.
    pub fn rest(&self) -> &'a [Text] {
        self.words
    }

    /// The words after the options.
    pub fn operands(mut self) -> &'a [Text] {
        self.by_ref().for_each(drop);
        self.words
    }

    fn next_word(&mut self) -> Option<&'a Text> {
        self.offset = 0;
        self.words.split_off_first()
    }
}

impl<'a> Iterator for Options<'a> {
    type Item = Opt<'a>;

    fn next(&mut self) -> Option<Opt<'a>> {
        let word = self
            .words
            .first()
            .filter(|word| !self.ended && word.len() > 1 && word[0] == b'-')?;
        if word.is("--") {
            self.next_word();
            self.ended = true;
            return None;
        }
        let is_long = word[1] == b'-';
        let (name, end) = if is_long {
            let end = run_length(word, |b| b != b'=');
            (Name::Word(&word[..end]), end)
        } else {
            self.offset += 1;
            (Name::Letter([b'-', word[self.offset]]), self.offset + 1)
        };
        let mut option = Opt { name, value: None };
        let takes_value = option.is(self.valued);
        if end == word.len() {
            self.next_word();
            if takes_value {
                option.value = self.next_word().cloned();
            }
        } else if is_long || takes_value {
            self.next_word();
            option.value = Some(word.slice(end + usize::from(is_long)..word.len()));
        }
        Some(option)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_attached_or_follows() {
        let words = Text::source(b"-au x -bu-y --user z --user=w --all -- -u")
            .split_words()
            .unwrap();
        let mut options = Options::new(&words, "-u --user");
        let values: Vec<_> = options.by_ref().filter_map(|option| option.value).collect();
        assert_eq!(&*Text::join(&values, b" "), b"x -y z w");
        assert!(matches!(options.operands(), [operand] if operand.is("-u")));
    }
}
