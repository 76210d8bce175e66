//! Expands braces, parameters and command substitutions in words.

use std::mem::replace;
use std::sync::Arc;

use super::variables::{Variables, may_be_empty};
use super::{braces, output};
use crate::caps;
use crate::directory::{Directory, PATH_MAX};
use crate::hole::{Emptiness, Hole, IfEmpty, Kind};
use crate::shell::name_length;
use crate::text::{Text, listed, run_length};

/// One way to expand words, as one value for each variable.
///
/// The variables of loops are tried in every combination. All others move in step, since branches
/// often set several together.
struct Reading<'a> {
    directory: &'a Directory,
    index: usize,
    /// Each loop variable that has been met, with how many readings pass before its next value.
    loops: Vec<(Vec<u8>, usize)>,
    /// How many combinations those make.
    combinations: usize,
    /// The most values that any other variable has had so far.
    in_step: usize,
    /// The most values that any variable has had so far.
    longest: usize,
}

impl<'a> Reading<'a> {
    fn first(directory: &'a Directory) -> Self {
        Self {
            directory,
            index: 0,
            loops: Vec::new(),
            combinations: 1,
            in_step: 1,
            longest: 1,
        }
    }

    fn is_over_cap(&self) -> bool {
        self.combinations.saturating_mul(self.in_step) > caps::CHOICES.most
    }

    /// Past the cap all variables move in step, and a last reading takes them as unknown.
    fn count(&self) -> usize {
        match self.is_over_cap() {
            true => caps::CHOICES.most.min(self.longest + 1),
            false => self.combinations * self.in_step,
        }
    }

    /// Which of its `count` values a variable has, or `None` if it is taken as unknown.
    fn choose(&mut self, name: &[u8], count: usize, is_loop: bool) -> Option<usize> {
        self.longest = self.longest.max(count);
        if !is_loop {
            self.in_step = self.in_step.max(count);
        } else if count > 1 && !self.is_over_cap() && self.loops.iter().all(|it| it.0 != name) {
            self.loops.push((name.into(), self.combinations));
            self.combinations *= count;
        }
        if self.is_over_cap() {
            return (count == 1 || self.index + 1 < self.count())
                .then_some(self.index.min(count - 1));
        }
        Some(match self.loops.iter().find(|it| it.0 == name) {
            Some((_, period)) => self.index / period % count,
            None => (self.index / self.combinations).min(count - 1),
        })
    }
}

impl Variables<'_> {
    /// Each list of words that a command may become. There is at least one.
    pub fn expand_command(&mut self, words: &[Text], directory: &Directory) -> Vec<Vec<Text>> {
        if words.first().is_some_and(|name| listed(name, "[ test")) {
            words.iter().for_each(|word| self.note_test(word));
        }
        self.readings(directory, |this, reading| this.words(words, reading))
    }

    /// Each value that a word may have where it is not split, as in an assignment.
    pub fn expand_value(&mut self, word: &Text, directory: &Directory) -> Vec<Text> {
        self.readings(directory, |this, reading| this.unsplit(word, reading))
    }

    /// The first value that a here-document or a file's name may have.
    pub fn expand_once(&mut self, text: &Text, directory: &Directory) -> Text {
        self.unsplit(text, &mut Reading::first(directory))
    }

    /// The paths that a command prints, if that is known. Its `words` are expanded.
    pub fn printed_by(&self, words: Vec<Text>, directory: &Directory) -> Option<Vec<Text>> {
        output::printed(&[words], directory, self.roots)
    }

    fn readings<T>(
        &mut self,
        directory: &Directory,
        read: impl Fn(&mut Self, &mut Reading<'_>) -> T,
    ) -> Vec<T> {
        let mut reading = Reading::first(directory);
        let mut all = Vec::new();
        while reading.index < reading.count() && (reading.index == 0 || self.afford(0)) {
            all.push(read(self, &mut reading));
            reading.index += 1;
        }
        all
    }

    fn words(&mut self, words: &[Text], reading: &mut Reading<'_>) -> Vec<Text> {
        let declares = words
            .first()
            .is_some_and(|name| listed(name, "export local declare typeset readonly"));
        let mut expanded = Vec::with_capacity(words.len());
        for word in words {
            let mut pending = vec![word.clone()];
            let has_lists = word.has_braces && word.len() < PATH_MAX;
            while let Some(word) = pending.pop() {
                let start = pending.len();
                if has_lists
                    && self.afford(0)
                    && let Some(choices) = braces::expand_first(&word)
                {
                    let choices = choices.map(Text::into_derived);
                    pending.extend(choices.take_while(|choice| self.afford(choice.weight())));
                    pending[start..].reverse();
                } else {
                    self.word(word, !declares, reading, &mut expanded);
                }
            }
        }
        expanded
    }

    fn unsplit(&mut self, word: &Text, reading: &mut Reading<'_>) -> Text {
        let mut parts = Vec::new();
        self.word(word.clone(), false, reading, &mut parts);
        match parts.len() {
            1 => parts.remove(0),
            _ => Text::join(&parts, b" "),
        }
    }

    /// Adds the words that `word` becomes to `out`.
    fn word(
        &mut self,
        word: Text,
        may_split: bool,
        reading: &mut Reading<'_>,
        out: &mut Vec<Text>,
    ) {
        if reading.index > 0 {
            self.afford(word.weight());
        }
        let word = self.with_home(word);
        if word.holes().is_empty() {
            return out.push(word);
        }
        let (mut current, mut at) = (Text::empty(word.line()), 0);
        current.quoted_tilde = word.quoted_tilde;
        let mut finish = |current: &mut Text| {
            let next = Text::empty(current.line());
            out.extend(Some(replace(current, next)).filter(|word| !word.is_empty()));
        };
        for (offset, hole) in word.holes() {
            let (offset, line) = (*offset as usize, word.line_at(*offset as usize));
            current.copy(&word, at..offset);
            at = offset + 1;
            let Some(values) = self.values(hole, line, reading) else {
                current.push_hole(hole.clone(), line);
                continue;
            };
            for (index, value) in values.iter().enumerate() {
                if index > 0 {
                    finish(&mut current);
                }
                if current.is_empty() {
                    current.quoted_tilde = value.quoted_tilde;
                }
                let mut start = 0;
                while start < value.len() {
                    let is_blank =
                        |byte: u8| may_split && hole.splits && byte.is_ascii_whitespace();
                    let end = start + run_length(&value[start..], |byte| !is_blank(byte));
                    current.copy(value, start..end);
                    if end < value.len() {
                        self.afford(size_of::<Text>());
                        finish(&mut current);
                    }
                    start = end + 1;
                }
            }
        }
        current.copy(&word, at..word.len());
        // A quoted expansion is a word even when it is empty.
        if !current.is_empty() || word.holes().iter().any(|(_, hole)| !hole.splits) {
            out.push(current);
        }
    }

    /// The words that stand for `hole`, or `None` if it has been expanded before.
    fn values(
        &mut self,
        hole: &Arc<Hole>,
        line: u32,
        reading: &mut Reading<'_>,
    ) -> Option<Vec<Text>> {
        let known = match &hole.kind {
            Kind::Unknown(_) | Kind::Found(_) => return None,
            _ if !self.afford(0) => Err(Emptiness::Never),
            Kind::Parameter(name, if_empty) => self.parameter(name, if_empty, reading),
            Kind::Output(commands) => {
                let commands: Vec<_> = commands
                    .iter()
                    .map(|words| self.words(words, reading))
                    .collect();
                output::printed(&commands, reading.directory, self.roots)
                    .ok_or(Emptiness::OnFailure)
            }
        };
        // The arguments of `sh -c` stand in the same command, so they count as spelled out.
        let is_argument = matches!(&hole.kind, Kind::Parameter(name, _) if name_length(name) == 0);
        let unknown = |emptiness| {
            let (spelling, kind) = (hole.spelling.clone(), Kind::Unknown(emptiness));
            Text::of_hole(
                Hole {
                    spelling,
                    splits: hole.splits,
                    kind,
                },
                line,
            )
        };
        // A value may be split into a word for every second byte.
        let cost = |value: &Text| {
            let blanks = value.iter().filter(|byte| byte.is_ascii_whitespace());
            value.weight()
                + if hole.splits {
                    blanks.count() * size_of::<Text>()
                } else {
                    0
                }
        };
        Some(match known {
            Ok(values) if self.afford(values.iter().map(cost).sum()) => {
                let place = |value: &Text| match value.sole_hole().map(|hole| &hole.kind) {
                    Some(Kind::Unknown(emptiness)) => unknown(*emptiness),
                    _ if is_argument => value.on_line(line),
                    _ => value.on_line(line).into_derived(),
                };
                values.iter().map(place).collect()
            }
            Ok(_) => vec![unknown(Emptiness::Never)],
            Err(emptiness) => vec![unknown(emptiness)],
        })
    }

    fn parameter(
        &mut self,
        name: &[u8],
        if_empty: &IfEmpty,
        reading: &mut Reading<'_>,
    ) -> Result<Vec<Text>, Emptiness> {
        match if_empty {
            IfEmpty::Fails => self.require(name),
            IfEmpty::Assigns(default) if self.get(name).is_err() => {
                let default = self.unsplit(default, reading);
                self.set(name, vec![default]);
            }
            _ => {}
        }
        let index = str::from_utf8(name)
            .ok()
            .and_then(|name| name.parse::<usize>().ok());
        let value = match (self.state.arguments.as_deref(), name, index) {
            (Some([_, all @ ..]), b"@" | b"*", _) if !matches!(if_empty, IfEmpty::Edited(_)) => {
                return Ok(all.to_vec());
            }
            (Some(all), _, Some(index)) if index < all.len() => Ok(all[index].clone()),
            (_, b"PWD", _) => reading
                .directory
                .absolute(&Text::new(b".", 1))
                .ok_or(Emptiness::Never),
            _ => self.get(name).map(|choices| {
                let is_loop = self.visible(name).is_some_and(|variable| variable.is_loop);
                let index = reading.choose(name, choices.len(), is_loop);
                index.map_or_else(|| Text::hole(1), |index| choices[index].clone())
            }),
        };
        match (value, if_empty) {
            (Ok(value), IfEmpty::Edited(most)) => Err(value
                .sole_hole()
                .map_or(Emptiness::Never, Hole::emptiness)
                .min(*most)),
            (Err(emptiness), IfEmpty::Edited(most)) => Err(emptiness.min(*most)),
            (Err(Emptiness::Unset | Emptiness::OnFailure), IfEmpty::Default(default)) => {
                let default = self.unsplit(default, reading);
                if default.is_empty() {
                    Err(Emptiness::Unset)
                } else {
                    Ok(vec![default.into_derived()])
                }
            }
            (Ok(value), IfEmpty::Default(default))
                if !default.is_empty() && may_be_empty(&value) =>
            {
                Err(Emptiness::Never)
            }
            (value, _) => value.map(|value| vec![value]),
        }
    }
}
