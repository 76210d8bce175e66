//! What a row of the flag table can say.

use super::flags::{Id, Mode};

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub id: Id,
    /// Without its dashes; empty if there is only a short form.
    pub long: &'static str,
    pub short: Option<char>,
    /// What the help calls its value; empty for a switch. Choices are separated by `|`.
    pub value: &'static str,
    pub help: &'static str,
    /// The value that applies when it is not given, as a user would type it.
    pub default: &'static str,
    /// Whether its values add up when it is repeated. Otherwise the last one wins.
    pub is_list: bool,
    /// Whether `--help` describes it. `--help-all` and the man page describe every flag.
    pub is_common: bool,
    /// Whether it says what to do, not how. Such a flag has no negation, and no place in a profile.
    pub is_action: bool,
    /// The flag that it is another spelling of, and that flag's value, with `{}` for its own.
    pub spells: Option<(Id, &'static str)>,
    has_variable: bool,
    modes: &'static [Mode],
}

/// A flag of a run, of `plan` and of `settings`. The table fills in its id.
pub const fn flag(long: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        id: Id::Help,
        long,
        short: None,
        value,
        help,
        default: "",
        is_list: false,
        is_common: false,
        is_action: false,
        spells: None,
        has_variable: false,
        modes: &[Mode::Run, Mode::Plan, Mode::Settings],
    }
}

impl Flag {
    pub(super) const fn with_id(self, id: Id) -> Self {
        Self { id, ..self }
    }

    pub(super) const fn short(self, letter: char) -> Self {
        Self {
            short: Some(letter),
            ..self
        }
    }

    pub(super) const fn or(self, default: &'static str) -> Self {
        Self { default, ..self }
    }

    pub(super) const fn list(self) -> Self {
        Self {
            is_list: true,
            ..self
        }
    }

    pub(super) const fn common(self) -> Self {
        Self {
            is_common: true,
            ..self
        }
    }

    pub(super) const fn action(self) -> Self {
        Self {
            is_action: true,
            ..self
        }
    }

    pub(super) const fn means(self, id: Id, value: &'static str) -> Self {
        Self {
            spells: Some((id, value)),
            ..self
        }
    }

    pub(super) const fn with_variable(self) -> Self {
        Self {
            has_variable: true,
            ..self
        }
    }

    pub(super) const fn modes(self, modes: &'static [Mode]) -> Self {
        Self { modes, ..self }
    }

    /// As it is typed: the long form, if there is one.
    pub fn name(&self) -> String {
        match self.short {
            Some(letter) if self.long.is_empty() => format!("-{letter}"),
            _ => format!("--{}", self.long),
        }
    }

    /// The long name that undoes it: `no-merge` for `merge`, and `shield` for `no-shield`. A flag
    /// with a default has none, since a value undoes it.
    pub fn negation(&self) -> Option<String> {
        let name = match self.long.strip_prefix("no-") {
            Some(positive) => positive.into(),
            None => format!("no-{}", self.long),
        };
        let is_taken = || super::flags::all().any(|flag| flag.long == name);
        (!self.is_action && self.default.is_empty() && !is_taken()).then_some(name)
    }

    pub fn takes_path(&self) -> bool {
        matches!(
            self.value,
            "FILE" | "DIR" | "PATH" | "NAME|PATH" | "[NAME=]FILE"
        )
    }

    /// Whether a `CURFEW_` variable can stand in for it.
    pub fn has_variable(&self) -> bool {
        self.has_variable
    }

    pub fn variable(&self) -> String {
        format!(
            "CURFEW_{}",
            self.long.to_ascii_uppercase().replace('-', "_")
        )
    }

    pub fn applies_to(&self, mode: Mode) -> bool {
        matches!(mode, Mode::Help | Mode::Version) || self.modes.contains(&mode)
    }
}
