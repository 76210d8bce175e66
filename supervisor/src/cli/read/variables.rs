//! `supervisor settings`: writes settings in the form of the variables that give them.

use super::policy::MODES;
use crate::cli::Id;
use crate::limit::SPECS;
use crate::settings::Settings;
use crate::units::Unit;
use std::time::Duration;

/// Every limit as a `CURFEW_X=value` line, and each other variable that is not at its default.
pub fn to_variables(settings: &Settings, profile: Option<&str>) -> String {
    let line = |id: Id, value: &str| format!("{}={value}\n", id.flag().variable());
    let limits = SPECS.iter().map(|row| {
        line(
            Id::Limit(row.limit),
            &row.spell(settings.limits.get(row.limit)),
        )
    });
    let grace = |id: Id, grace: Option<Duration>| match grace.map(|grace| grace.as_nanos() as u64) {
        None => (id, "none".into()),
        Some(value)
            if Unit::Duration.parse(id.flag().default) == Ok(value) && profile.is_none() =>
        {
            (id, id.flag().default.into())
        }
        Some(value) => (id, Unit::Duration.exact(value)),
    };
    let mode = MODES.iter().find(|(_, mode)| *mode == settings.policy.mode);
    let rules: Vec<_> = settings
        .policy
        .levels
        .settings
        .iter()
        .map(ToString::to_string)
        .collect();
    let others: [(Id, String); _] = [
        grace(Id::Grace, Some(settings.grace)),
        grace(Id::CancelGrace, settings.cancel_grace),
        (Id::AllowEnv, settings.environment.allowed.join(",")),
        (Id::Policy, mode.map_or("", |(name, _)| name).into()),
        (Id::Rule, rules.join(",")),
        (Id::Profile, profile.unwrap_or_default().into()),
    ];
    // Beside a profile, even a default may be overriding something.
    let changed = others
        .iter()
        .filter(|(id, value)| value != id.flag().default || profile.is_some() && !value.is_empty());
    limits
        .chain(changed.map(|(id, value)| line(*id, value)))
        .collect()
}
