//! What each signal means to the supervisor, and what it is called.

use rustix::process::Signal;

/// These cancel the job.
pub const CANCELLING: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];

/// These are only passed on.
pub const PASSED: [Signal; 3] = [Signal::USR1, Signal::USR2, Signal::WINCH];

pub fn name(signal: i32) -> String {
    match (
        signal_hook::low_level::signal_name(signal),
        signal - libc::SIGRTMIN(),
    ) {
        (Some(name), _) => name.into(),
        _ if signal == libc::SIGSTKFLT => "SIGSTKFLT".into(),
        _ if signal == libc::SIGPWR => "SIGPWR".into(),
        (None, 0) => "SIGRTMIN".into(),
        (None, offset) => format!("SIGRTMIN{offset:+}"),
    }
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
}
