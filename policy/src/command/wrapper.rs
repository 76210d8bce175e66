//! Finds the command behind a wrapper.

use super::options::Options;
pub use super::wrappers::Rest;
use super::wrappers::{WRAPPERS, Wrapper};
use crate::text::{Text, listed};

pub struct Wrapped<'a> {
    pub rest: Rest,
    pub words: &'a [Text],
    pub chdir: Option<Text>,
    /// Shell text given as an option, which runs in place of `words`.
    pub code: Option<Text>,
    /// Text to split into arguments of the wrapper, which `words` then follow.
    pub split: Option<Text>,
    /// Whether it starts a shell that reads its stdin.
    pub shell: bool,
}

/// What the program of this name runs, if it is a wrapper and runs anything.
pub fn unwrap<'a>(name: &[u8], arguments: &'a [Text]) -> Option<Wrapped<'a>> {
    let mut rows = WRAPPERS
        .iter()
        .filter(|wrapper| listed(name, wrapper.names));
    rows.find_map(|wrapper| unwrap_as(wrapper, arguments))
}

fn unwrap_as<'a>(wrapper: &'static Wrapper, arguments: &'a [Text]) -> Option<Wrapped<'a>> {
    let mut wrapped = Wrapped {
        rest: wrapper.rest,
        words: arguments,
        chdir: None,
        code: None,
        split: None,
        shell: false,
    };
    wrapped.read_options(wrapper)?;
    if wrapped.split.is_some() {
        return Some(wrapped);
    }
    if !wrapper.verbs.is_empty() {
        wrapped
            .words
            .split_off_first()
            .filter(|verb| listed(verb, wrapper.verbs))?;
        wrapped.read_options(wrapper)?;
    }
    if wrapper.operands > 0 {
        wrapped.words = wrapped.words.get(wrapper.operands..).unwrap_or_default();
        wrapped.read_options(wrapper)?;
    }
    if wrapper.computed_assignments {
        wrapped.skip_while(Text::is_unknown);
    }
    if wrapper.assignments {
        wrapped.skip_while(|word| word.contains(&b'='));
    }
    wrapped.shell = wrapper.shell && wrapped.words.is_empty();
    Some(wrapped)
}

impl Wrapped<'_> {
    fn skip_while(&mut self, test: impl Fn(&Text) -> bool) {
        let count = self.words.iter().take_while(|word| test(word)).count();
        self.words = &self.words[count..];
    }

    /// `None` if an option says that nothing runs.
    fn read_options(&mut self, wrapper: &'static Wrapper) -> Option<()> {
        loop {
            let mut options = Options::new(self.words, wrapper.valued);
            for option in options.by_ref() {
                if option.is(wrapper.inert) || option.is("--help --version") {
                    return None;
                } else if option.is(wrapper.chdir) {
                    self.chdir = option.value;
                } else if option.is(wrapper.code) {
                    self.code = option.value;
                } else if option.is(wrapper.split) {
                    self.split = option.value;
                    break;
                }
            }
            self.words = options.rest();
            // `env -` and `su -` take a lone dash as an option.
            match self.words {
                [dash, rest @ ..] if dash.is("-") && wrapper.rest != Rest::CommandOrPython => {
                    self.words = rest
                }
                _ => return Some(()),
            }
        }
    }
}

/// The commands in the arguments of `find` or `fd`, each with whether it runs in another directory.
pub fn find_actions<'a>(
    name: &[u8],
    mut words: &'a [Text],
) -> impl Iterator<Item = (&'a [Text], bool)> + use<'a> {
    let (actions, valued) = match name {
        b"find" => (
            "-exec -execdir -ok -okdir",
            "-name -iname -path -ipath -regex -iregex -wholename -lname -printf",
        ),
        _ => ("-x -X --exec --exec-batch", "-e -E --extension --exclude"),
    };
    std::iter::from_fn(move || {
        let action = loop {
            match words.split_off_first()? {
                word if listed(word, actions) => break word,
                word if listed(word, valued) => _ = words.split_off_first(),
                _ => {}
            }
        };
        let ends = |at: &usize| {
            words[*at].is(";") || words[*at].is("+") && *at > 0 && words[*at - 1].is("{}")
        };
        let (command, rest) = words.split_at((0..words.len()).find(ends).unwrap_or(words.len()));
        words = rest;
        Some((command, action.ends_with(b"dir")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_with_a_meaning_take_a_value() {
        for wrapper in WRAPPERS {
            for option in [wrapper.chdir, wrapper.code, wrapper.split]
                .join(" ")
                .split_whitespace()
            {
                assert!(
                    listed(option.as_bytes(), wrapper.valued),
                    "{} {option}",
                    wrapper.names
                );
            }
        }
    }
}
