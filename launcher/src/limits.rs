//! The `--limits` object, and the soft and hard values that follow from it.

use crate::{json, text};
use curfew_common::rlimit::{MAX_VALUE, Rlimit};

/// The kernel turns RLIMIT_CPU into 64-bit nanoseconds, so a larger limit wraps and can kill at once.
const MAX_CPU_SECONDS: u64 = u64::MAX / 1_000_000_000 - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Leave,
    Set(u64),
    Invalid,
}

pub struct Limits<'a> {
    text: &'a [u8],
    requests: [Request; Rlimit::ALL.len()],
    well_formed: bool,
}

impl<'a> Limits<'a> {
    /// Of a repeated key the last wins. Text that is no JSON object requests nothing.
    pub fn parse(text: &'a [u8]) -> Self {
        let nothing = [Request::Leave; Rlimit::ALL.len()];
        let mut requests = nothing;
        let parsed = json::members(text, &mut |key, value| {
            if let Some(limit) = named(key) {
                requests[limit as usize] = match text::number(value, 10) {
                    Some(number @ 1..=MAX_VALUE) => Request::Set(number),
                    _ if value == b"null" => Request::Leave,
                    _ => Request::Invalid,
                };
            }
        });
        Self {
            text,
            requests: parsed.map_or(nothing, |()| requests),
            well_formed: parsed.is_some(),
        }
    }

    pub fn well_formed(&self) -> bool {
        self.well_formed
    }

    pub fn request(&self, limit: Rlimit) -> Request {
        self.requests[limit as usize]
    }

    /// Calls `visit` with each key that names no limit, still JSON-escaped.
    pub fn unknown_keys(&self, mut visit: impl FnMut(&[u8])) {
        if self.well_formed {
            json::members(self.text, &mut |key, _| {
                if named(key).is_none() {
                    visit(key.0);
                }
            });
        }
    }
}

fn named(key: json::Key<'_>) -> Option<Rlimit> {
    Rlimit::ALL.into_iter().find(|limit| key.is(limit.key()))
}

/// The soft and hard limit for a requested value, never above the inherited hard limit.
pub fn clamp(limit: Rlimit, value: u64, inherited_hard: u64) -> [u64; 2] {
    // With equal CPU limits the kernel sends SIGKILL alone, and nobody can name the cause.
    let (soft, margin) = match limit {
        Rlimit::Cpu => (value.min(MAX_CPU_SECONDS), 1),
        _ => (value, 0),
    };
    [
        soft.min(inherited_hard),
        (soft + margin).min(inherited_hard),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu(text: &str) -> Request {
        let limits = Limits::parse(text.as_bytes());
        assert!(limits.well_formed(), "{text}");
        limits.request(Rlimit::Cpu)
    }

    #[test]
    fn reads_json_as_people_write_it() {
        for text in [
            r#"{"cpu_seconds":5}"#,
            "\u{feff} {\r\n\t\"cpu_seconds\" : 5\r\n}\r\n",
            r#"{"\u0063pu\u005Fseconds":5}"#,
            r#"{"cpu_seconds":"x","cpu_seconds":5}"#,
        ] {
            assert_eq!(cpu(text), Request::Set(5), "{text}");
        }
        assert_eq!(cpu(r#"{"cpu_seconds":null}"#), Request::Leave);
    }

    #[test]
    fn only_integers_in_range_are_values() {
        let request = |value| cpu(&format!(r#"{{"cpu_seconds":{value}}}"#));
        assert_eq!(request("9223372036854775807"), Request::Set(MAX_VALUE));
        for value in ["0", "-1", "1.0", "1e3", "\"5\"", "true", "[1]", "{}"] {
            assert_eq!(request(value), Request::Invalid, "{value}");
        }
        assert_eq!(request("9223372036854775808"), Request::Invalid);
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = format!("{{\"a\":{}{}}}", "[".repeat(50_000), "]".repeat(50_000));
        assert!(!Limits::parse(text.as_bytes()).well_formed());
    }

    #[test]
    fn the_inherited_hard_limit_caps_both_values() {
        assert_eq!(clamp(Rlimit::OpenFiles, 256, 1024), [256, 256]);
        assert_eq!(clamp(Rlimit::OpenFiles, 256, 100), [100, 100]);
        assert_eq!(clamp(Rlimit::Cpu, 5, u64::MAX), [5, 6]);
        assert_eq!(clamp(Rlimit::Cpu, 5, 5), [5, 5]);
    }

    #[test]
    fn a_huge_cpu_limit_does_not_wrap_in_the_kernel() {
        let [_, hard] = clamp(Rlimit::Cpu, 1 << 55, u64::MAX);
        assert!(hard.checked_mul(1_000_000_000).is_some());
    }
}
