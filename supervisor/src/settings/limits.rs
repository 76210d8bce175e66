//! Reads the limits and the grace periods.

use super::source::{Given, KSADK_PREFIX, Sources};
use crate::cli::Id;
use crate::error::{Error, error};
use crate::limit::{Limit, Limits, SPECS, Spec};
use crate::units::{Flaw, Unit};
use std::time::Duration;

/// The value that stands for `--nproc auto`. No limit can be zero.
pub const AUTO: u64 = 0;

/// With `uncapped_output`, the default of `--output` is none.
pub fn read(sources: &Sources<'_>, uncapped_output: bool) -> Result<Limits, Error> {
    require_all_of_ksadk(sources)?;
    let mut limits = Limits::default();
    // Backwards, because the default of --memory depends on --address-space.
    for spec in SPECS.iter().rev() {
        let id = Id::Limit(spec.limit);
        let no_default = sources.arguments.has(Id::NoDefaults)
            || spec.limit == Limit::Memory && limits.get(Limit::AddressSpace).is_some()
            || spec.limit == Limit::Output && uncapped_output;
        let value = if let Some(value) = sources.given(id, |given| parse(spec, given))? {
            value
        } else if let Some(given) = spec.ksadk.and_then(|suffix| sources.ksadk(suffix)) {
            Some(parse_ksadk(spec, given)?)
        } else if no_default {
            None
        } else {
            parse(spec, Given::default(id))?
        };
        limits.set(spec.limit, value);
    }
    Ok(limits)
}

pub fn read_grace(sources: &Sources<'_>, id: Id) -> Result<Duration, Error> {
    let nanoseconds = sources.value(id, |given| {
        Unit::Duration
            .parse(&given.text())
            .map_err(|flaw| refuse(given, flaw, Unit::Duration, "0 to kill at once"))
    });
    nanoseconds.map(Duration::from_nanos)
}

fn parse(spec: &Spec, given: Given<'_>) -> Result<Option<u64>, Error> {
    let has_auto = spec.limit == Limit::Nproc;
    let words = if has_auto {
        "auto, or none for no limit"
    } else {
        "none for no limit"
    };
    match spec.unit.parse(&given.text()) {
        Ok(0) => Err(refuse(given, Flaw::Negative, spec.unit, words)),
        Ok(value) => Ok(Some(value)),
        Err(_) if given.is("none") => Ok(None),
        Err(_) if has_auto && given.is("auto") => Ok(Some(AUTO)),
        Err(flaw) => Err(refuse(given, flaw, spec.unit, words)),
    }
}

fn refuse(given: Given<'_>, flaw: Flaw, unit: Unit, words: &str) -> Error {
    let problem = match flaw {
        Flaw::Malformed => "is not understood",
        Flaw::Negative => "is not above zero",
        Flaw::TooLarge => "is too large",
    };
    given.refuse(format_args!(
        "{problem}: give {}, or {words}",
        unit.examples()
    ))
}

fn parse_ksadk(spec: &Spec, given: Given<'_>) -> Result<u64, Error> {
    let text = given.text();
    match Unit::Count
        .parse(&text)
        .and_then(|_| spec.unit.parse(&text))
    {
        Ok(value @ 1..) => Ok(value),
        Err(Flaw::TooLarge) => Err(given.refuse(format_args!(
            "is too large: give a smaller positive integer"
        ))),
        _ => Err(given.refuse(format_args!(
            "is not a positive integer; {} takes units and none",
            Id::Limit(spec.limit).flag().variable()
        ))),
    }
}

fn require_all_of_ksadk(sources: &Sources<'_>) -> Result<(), Error> {
    if !sources.ksadk("CONTROLS").is_some_and(|given| given.is("1")) {
        return Ok(());
    }
    let suffixes = SPECS.iter().filter_map(|spec| spec.ksadk);
    let missing = suffixes.filter(|suffix| sources.ksadk(suffix).is_none());
    let missing: Vec<_> = missing
        .map(|suffix| format!("{KSADK_PREFIX}{suffix}"))
        .collect();
    match missing.join(", ").as_str() {
        "" => Ok(()),
        missing => Err(error!(
            "{KSADK_PREFIX}CONTROLS=1 needs all seven limits, so set {missing}"
        )),
    }
}
