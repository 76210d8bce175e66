//! What each signal means to the supervisor, and what it is called.

use crate::sys;
use crate::sys::signal::{FIRST_REAL_TIME, LAST};
use rustix::process::Signal;

/// These cancel the job, unless `--forward` names them. Every other one is passed on.
pub const CANCELLING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];

/// What becomes of the signals that the supervisor gets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SignalRouting {
    /// These don't cancel.
    pub forwarded: Vec<Signal>,
    /// Of two pairs for one signal, the later wins.
    pub rewrites: Vec<(Signal, Signal)>,
    /// Whether they go to the command alone, and not to its process group.
    pub to_command: bool,
}

impl SignalRouting {
    pub fn cancels(&self, signal: Signal) -> bool {
        CANCELLING.contains(&signal) && !self.forwarded.contains(&signal)
    }

    /// What the job is sent when the supervisor gets `signal`.
    pub fn rewrite(&self, signal: Signal) -> Signal {
        let rewrite = self.rewrites.iter().rfind(|(from, _)| *from == signal);
        rewrite.map_or(signal, |&(_, to)| to)
    }
}

/// Whether the supervisor can take it for the job. SIGCHLD is about its own children.
pub fn can_be_passed(signal: Signal) -> bool {
    ![Signal::KILL, Signal::STOP, Signal::CHILD].contains(&signal)
}

pub fn name(signal: i32) -> String {
    match (
        signal_hook::low_level::signal_name(signal),
        signal - FIRST_REAL_TIME,
    ) {
        (Some(name), _) => name.into(),
        _ if signal == libc::SIGSTKFLT => "SIGSTKFLT".into(),
        _ if signal == libc::SIGPWR => "SIGPWR".into(),
        (None, 0) => "SIGRTMIN".into(),
        (None, offset) => format!("SIGRTMIN{offset:+}"),
    }
}

/// A number, or a name in any case, with or without its `SIG`.
pub fn parse(text: &str) -> Option<Signal> {
    let text = crate::units::trim(text).to_ascii_uppercase();
    let short = text.strip_prefix("SIG").unwrap_or(&text);
    let number = match short.strip_prefix("RTMAX") {
        Some("") => Some(LAST),
        Some(offset) => offset
            .parse()
            .ok()
            .and_then(|offset| LAST.checked_add(offset)),
        None => short
            .parse()
            .ok()
            .or_else(|| (1..=LAST).find(|&number| name(number)[3..] == *short)),
    };
    sys::signal::from_number(number?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_signal_has_a_name() {
        let names = [11, 24, 30, 34, 36].map(super::name);
        assert_eq!(
            names,
            ["SIGSEGV", "SIGXCPU", "SIGPWR", "SIGRTMIN", "SIGRTMIN+2"]
        );
    }

    #[test]
    fn signals_are_read_as_people_type_them() {
        let number = |text| super::parse(text).map(|signal| signal.as_raw());
        for (text, expected) in [
            (" hup\r", 1),
            ("SIGTERM", 15),
            ("3", 3),
            ("rtmin+3", 37),
            ("RTMAX-1", 63),
        ] {
            assert_eq!(number(text), Some(expected), "{text}");
        }
        for text in ["", "SIG", "0", "-1", "32", "65", "RTMAX+1", "TERMINATE"] {
            assert_eq!(number(text), None, "{text}");
        }
    }
}
