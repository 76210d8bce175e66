//! Reads what becomes of the signals that the supervisor gets.

use super::source::{Given, Sources};
use crate::cli::Id;
use crate::error::{Error, Quoted};
use crate::signals::{self, CANCELLING, SignalRouting};
use rustix::process::Signal;

pub fn read(sources: &Sources<'_>) -> Result<SignalRouting, Error> {
    let targets = [("command", true), ("group", false)];
    let mut routing = SignalRouting {
        to_command: sources.value(Id::SignalTo, |given| given.choose(&targets))?,
        ..SignalRouting::default()
    };
    for given in sources.list(Id::Forward) {
        for item in given.items() {
            match &*item.to_ascii_lowercase() {
                "all" => routing.forwarded.extend(CANCELLING),
                "none" => routing.forwarded.clear(),
                _ => routing.forwarded.push(received(given, &item)?),
            }
        }
    }
    for given in sources.list(Id::RewriteSignal) {
        let text = given.text();
        let pair = text.split_once(':');
        let (from, to) =
            pair.ok_or_else(|| given.refuse(format_args!("is not FROM:TO, such as TERM:QUIT")))?;
        routing
            .rewrites
            .push((received(given, from)?, signal(given, to)?));
    }
    Ok(routing)
}

fn signal(given: Given<'_>, name: &str) -> Result<Signal, Error> {
    signals::parse(name).ok_or_else(|| {
        given.refuse(format_args!(
            "is refused, since {} is no signal: give one such as HUP, SIGUSR1, 15 or RTMIN+3",
            Quoted(name)
        ))
    })
}

fn received(given: Given<'_>, name: &str) -> Result<Signal, Error> {
    match signal(given, name)? {
        signal if signals::can_be_passed(signal) => Ok(signal),
        signal => Err(given.refuse(format_args!(
            "is refused, since the supervisor can't take {} for the job",
            signals::name(signal.as_raw())
        ))),
    }
}
