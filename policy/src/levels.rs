//! What each rule does when it is broken, as `--rule` sets it.

use std::fmt;
use std::str::FromStr;

use crate::rule::{Rule, RuleSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    Block,
    /// Blocks, unless [`Levels::shielded`] is set. Then the rule is off.
    BlockUnshielded,
    Warn,
    Off,
}

const NAMES: [(&str, Level); 4] = [
    ("block", Level::Block),
    ("block-unshielded", Level::BlockUnshielded),
    ("warn", Level::Warn),
    ("off", Level::Off),
];

/// `ID=LEVEL`, where the id is a rule's or a dotted prefix that covers several.
#[derive(Clone, Debug)]
pub struct RuleLevel {
    pub rules: RuleSet,
    pub level: Level,
}

/// Changes to the rules' default levels.
#[derive(Clone, Debug, Default)]
pub struct Levels {
    /// Of several that cover a rule, the last counts.
    pub settings: Vec<RuleLevel>,
    /// Whether the job will be unable to signal any process but its own.
    pub shielded: bool,
    /// Whether a profile gave any of the settings.
    pub is_from_profile: bool,
}

impl Levels {
    fn setting(&self, id: &str) -> Option<Level> {
        let mut latest_first = self.settings.iter().rev();
        Some(latest_first.find(|it| it.rules.covers(id))?.level)
    }

    /// Whether someone other than the reader of a refusal chose the rule's level. Its findings then
    /// say what to do instead.
    pub(crate) fn advises(&self, id: &str) -> bool {
        self.is_from_profile || self.setting(id).is_some()
    }

    /// `Block`, `Warn` or `Off`.
    pub(crate) fn of(&self, rule: &Rule) -> Level {
        match self.setting(rule.id) {
            Some(Level::BlockUnshielded) if self.shielded => Level::Off,
            Some(Level::BlockUnshielded) => Level::Block,
            Some(level) => level,
            None => rule.level,
        }
    }

    /// Whether [`Self::shielded`] can change a verdict, and so is worth finding out.
    pub fn depend_on_shield(&self) -> bool {
        let mut levels = self.settings.iter().map(|setting| setting.level);
        levels.any(|level| level == Level::BlockUnshielded)
    }
}

impl FromStr for RuleLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rules, level) = text.split_once('=').unwrap_or((text, ""));
        let named = |(name, _): &&(&str, Level)| name.eq_ignore_ascii_case(level.trim());
        let Some(&(_, level)) = NAMES.iter().find(named) else {
            let names = NAMES.map(|(name, _)| name).join(", ");
            return Err(format!(
                "expected RULE=LEVEL, with one of the levels {names}"
            ));
        };
        let rules = rules.parse()?;
        Ok(Self { rules, level })
    }
}

impl fmt::Display for RuleLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = NAMES.iter().filter(|(_, level)| *level == self.level);
        names.try_for_each(|(name, _)| write!(f, "{}={name}", self.rules))
    }
}
