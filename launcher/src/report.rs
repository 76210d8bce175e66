//! What became of each limit, as one line of JSON.

use crate::errno::Errno;
use crate::limits::{Limits, Request};
use crate::text::Write;
use curfew_common::note::Step;
use curfew_common::rlimit::Rlimit;
use linux_raw_sys::errno::ENOSYS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Invalid,
    Unknown,
    /// The limit read back differs from the one that was set.
    Verification,
    Kernel(Errno),
}

const UNSUPPORTED: Failure = Failure::Kernel(Errno(ENOSYS));

pub struct Report<'a> {
    limits: Limits<'a>,
    outcomes: [Option<Result<u64, Failure>>; Rlimit::ALL.len()],
    /// A required step of the containment that failed.
    pub uncontained: Option<(Step, Errno)>,
}

impl<'a> Report<'a> {
    /// Sets each requested limit with `set`, which returns the value in force.
    pub fn apply(limits: Limits<'a>, set: impl Fn(Rlimit, u64) -> Result<u64, Failure>) -> Self {
        let mut outcomes = [None; Rlimit::ALL.len()];
        for limit in Rlimit::ALL {
            outcomes[limit as usize] = match limits.request(limit) {
                Request::Leave => None,
                Request::Invalid => Some(Err(Failure::Invalid)),
                Request::Set(value) => Some(set(limit, value)),
            };
        }
        Self {
            limits,
            outcomes,
            uncontained: None,
        }
    }

    /// Whether the command may run.
    pub fn applied(&self) -> bool {
        let mut applied = true;
        self.problems(&mut |_, _| applied = false);
        applied
    }

    pub fn write_json(&self, out: &mut impl Write) {
        out.put(b"{\"applied\": {");
        let mut separator = "\"";
        for limit in Rlimit::ALL {
            if let Some(Ok(value)) = self.outcomes[limit as usize] {
                out.put(core::mem::replace(&mut separator, ", \"").as_bytes());
                out.put(limit.key().as_bytes());
                out.put(b"\": ");
                out.put_number(value);
            }
        }
        out.put(b"}, \"failed\": [");
        let failed = self.write_list(out, |failure| failure != UNSUPPORTED);
        out.put(b"], \"status\": \"");
        out.put(match (failed, self.applied()) {
            (true, _) => b"failed",
            (false, false) => b"partial",
            (false, true) => b"applied",
        });
        out.put(b"\", \"unsupported\": [");
        self.write_list(out, |failure| failure == UNSUPPORTED);
        out.put(b"]}\n");
    }

    /// Says why the command may not run.
    pub fn write_reason(&self, out: &mut impl Write) {
        out.put(b"not applied: ");
        self.write_list(out, |_| true);
        let mut hint = "";
        self.problems(&mut |_, failure| match failure {
            Failure::Invalid => hint = "; --limits is one JSON object of integers from 1 to 2^63-1",
            Failure::Unknown => hint = "; --help lists the keys",
            _ => {}
        });
        out.put(hint.as_bytes());
    }

    /// Writes the problems that `wanted` picks as JSON strings, and says whether there were any.
    fn write_list(&self, out: &mut impl Write, wanted: fn(Failure) -> bool) -> bool {
        let mut any = false;
        self.problems(&mut |key, failure| {
            if !wanted(failure) {
                return;
            }
            out.put(if any { b", \"" } else { b"\"" });
            any = true;
            out.put(key);
            match failure {
                UNSUPPORTED => {}
                Failure::Invalid => out.put(b":invalid"),
                Failure::Unknown => out.put(b":unknown"),
                Failure::Verification => out.put(b":verification"),
                Failure::Kernel(errno) => {
                    out.put(b":");
                    errno.write_name(out);
                }
            }
            out.put(b"\"");
        });
        any
    }

    fn problems(&self, visit: &mut dyn FnMut(&[u8], Failure)) {
        if !self.limits.well_formed() {
            visit(b"limits", Failure::Invalid);
        }
        for limit in Rlimit::ALL {
            if let Some(Err(failure)) = self.outcomes[limit as usize] {
                visit(limit.key().as_bytes(), failure);
            }
        }
        self.limits.unknown_keys(|key| visit(key, Failure::Unknown));
        if let Some((step, errno)) = self.uncontained {
            visit(step.name().as_bytes(), Failure::Kernel(errno));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Map, Value, json};

    fn report(text: &[u8], set: fn(Rlimit, u64) -> Result<u64, Failure>) -> Value {
        let report = Report::apply(Limits::parse(text), set);
        let mut out = Vec::new();
        report.write_json(&mut out);
        let value: Value = serde_json::from_slice(&out).unwrap();
        assert_eq!(report.applied(), value["status"] == "applied");
        value
    }

    /// Checks our report on `text` against one worked out with serde_json.
    fn agrees_with_serde(text: &[u8]) {
        let ours = report(text, |_, value| Ok(value));
        let (mut applied, mut failed) = (Map::new(), Vec::new());
        match serde_json::from_slice::<Map<String, Value>>(text) {
            // serde_json has no type for a number such as 1e999, which is still JSON.
            Err(error) if error.to_string().contains("out of range") => return,
            Err(_) => failed.push("limits:invalid".to_owned()),
            Ok(object) => {
                for (key, value) in object {
                    if !Rlimit::ALL.iter().any(|limit| limit.key() == key) {
                        failed.push(format!("{key}:unknown"));
                    } else if value.as_i64().is_some_and(|number| number > 0) {
                        applied.insert(key, value);
                    } else if !value.is_null() {
                        failed.push(format!("{key}:invalid"));
                    }
                }
            }
        }
        let mut listed: Vec<String> = serde_json::from_value(ours["failed"].clone()).unwrap();
        listed.sort();
        listed.dedup();
        failed.sort();
        assert_eq!(listed, failed);
        assert_eq!(ours["applied"], Value::Object(applied));
    }

    fn objects() -> impl Strategy<Value = Value> {
        let known = prop::sample::select(Rlimit::ALL.map(|limit| limit.key().to_owned()).to_vec());
        let value = prop_oneof![
            any::<u64>().prop_map(Value::from),
            (-2..300i64).prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            any::<Option<bool>>().prop_map(Value::from),
            any::<String>().prop_map(|text| json!([{ text.clone(): text }])),
        ];
        prop::collection::vec((prop_oneof![4 => known, 1 => "(?s).{0,5}"], value), 0..6)
            .prop_map(Value::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_object_reads_as_serde_reads_it(object in objects()) {
            agrees_with_serde(format!("{object}").as_bytes());
            agrees_with_serde(format!("{object:#}").as_bytes());
        }

        #[test]
        fn a_damaged_object_reads_as_serde_reads_it(
            object in objects(),
            place: prop::sample::Index,
            removed in 0..2usize,
            inserted in r#"[{}\[\]",:\\eE.+0 \x0c\n-]?|\\u[dD][89c][0-9a-f]{2}"#,
        ) {
            let mut text = object.to_string().into_bytes();
            let place = place.index(text.len());
            text.splice(place..place + removed, inserted.bytes());
            agrees_with_serde(&text);
        }
    }

    #[test]
    fn the_kernels_answers_are_named() {
        let text = br#"{"cpu_seconds":1,"stack_bytes":1,"data_bytes":1}"#;
        let failed = report(text, |limit, _| match limit {
            Rlimit::Cpu => Err(Failure::Verification),
            Rlimit::Stack => Err(Failure::Kernel(Errno(1))),
            _ => Err(Failure::Kernel(Errno(99))),
        });
        let names = [
            "cpu_seconds:verification",
            "stack_bytes:EPERM",
            "data_bytes:errno99",
        ];
        assert_eq!(failed["failed"], json!(names));
        assert_eq!(failed["status"], "failed");
    }

    #[test]
    fn a_limit_that_the_kernel_lacks_is_partial() {
        assert_eq!(
            report(br#"{"cpu_seconds":1}"#, |_, _| Err(UNSUPPORTED)),
            json!({"applied": {}, "failed": [], "status": "partial", "unsupported": ["cpu_seconds"]})
        );
    }
}
