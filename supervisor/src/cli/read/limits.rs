//! Reads the limits and the grace periods.

use super::memory_share;
use super::source::{Given, KSADK_PREFIX, Sources};
use crate::cli::Id;
use crate::error::{Error, invalid};
use crate::limit::{Extra, Limit, Limits, SPECS, Spec};
use crate::units::{Flaw, Unit};
use std::time::Duration;

/// With `uncapped_output`, the default of `--output` is none.
pub fn read(sources: &Sources<'_>, uncapped_output: bool) -> Result<Limits, Error> {
    require_all_of_ksadk(sources)?;
    let mut limits = Limits::default();
    // Backwards, because the default of --memory depends on --address-space.
    for spec in SPECS.iter().rev() {
        let id = Id::Limit(spec.limit);
        let no_default = sources.has(Id::NoDefaults)
            || spec.limit == Limit::Memory && limits.get(Limit::AddressSpace).is_some()
            || spec.limit == Limit::Output && uncapped_output;
        let value = match sources.given(id, |given| parse(spec, given))? {
            Some(value) => value,
            None if no_default => None,
            None => parse(spec, Given::default(id))?,
        };
        limits.set(spec.limit, value);
    }
    Ok(limits)
}

pub fn read_grace(sources: &Sources<'_>) -> Result<Duration, Error> {
    sources.value(Id::Grace, |given| parse_grace(given, "0 to kill at once"))
}

pub fn read_cancel_grace(sources: &Sources<'_>) -> Result<Option<Duration>, Error> {
    sources.value(Id::CancelGrace, |given| {
        let grace = || parse_grace(given, "0 to kill at once, or none to wait");
        (!given.is("none")).then(grace).transpose()
    })
}

pub fn read_linger(sources: &Sources<'_>) -> Result<Duration, Error> {
    sources.value(Id::Linger, |given| {
        parse_grace(given, "0 to end every leftover at once")
    })
}

pub fn read_tee_limit(sources: &Sources<'_>) -> Result<Option<u64>, Error> {
    sources.value(Id::TeeLimit, |given| {
        parse_fixed(Limit::Output.spec(), given)
    })
}

fn parse_grace(given: Given<'_>, words: &str) -> Result<Duration, Error> {
    let nanoseconds = Unit::Duration.parse(&given.text());
    nanoseconds
        .map(Duration::from_nanos)
        .map_err(|flaw| refuse(given, flaw, Unit::Duration, words))
}

fn parse(spec: &Spec, given: Given<'_>) -> Result<Option<u64>, Error> {
    match (spec.also_takes, given.text().strip_suffix('%')) {
        (Some(Extra::ShareOfMemory), Some(percent)) if !given.is_from_ksadk() => {
            memory_share::parse(percent)
                .map(Some)
                .map_err(|flaw| refuse_limit(spec, given, flaw))
        }
        _ => parse_fixed(spec, given),
    }
}

fn parse_fixed(spec: &Spec, given: Given<'_>) -> Result<Option<u64>, Error> {
    match spec.also_takes {
        _ if given.is_from_ksadk() => parse_ksadk(spec, given).map(Some),
        _ if given.is("none") => Ok(None),
        Some(Extra::Word(word, value)) if given.is(word) => Ok(Some(value)),
        _ => match spec.unit.parse(&given.text()) {
            Ok(0) => Err(refuse_limit(spec, given, Flaw::Negative)),
            Ok(value) => Ok(Some(value)),
            Err(flaw) => Err(refuse_limit(spec, given, flaw)),
        },
    }
}

fn refuse_limit(spec: &Spec, given: Given<'_>, flaw: Flaw) -> Error {
    let words = match spec.also_takes {
        Some(Extra::Word(word, _)) => format!("{word}, or none for no limit"),
        Some(Extra::ShareOfMemory) => "a share up to 100%, or none for no limit".into(),
        None => "none for no limit".into(),
    };
    refuse(given, flaw, spec.unit, &words)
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
        missing => Err(invalid!(
            "{KSADK_PREFIX}CONTROLS=1 needs all seven limits, so set {missing}"
        )),
    }
}
