//! What the job was denied, with the flags that would have let it through.

use curfew_proxy::{Host, Refusal};
use serde::Serialize;

/// Further denials are not listed.
const MAX_DENIALS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Read,
    Write,
    Execute,
    Connect,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Denial {
    pub operation: Operation,
    /// An absolute path, or `HOST:PORT`.
    pub target: String,
    /// The narrowest flags that would have let it through, one word each.
    pub allow: Vec<String>,
    /// Whether Curfew saw it happen, and did not infer it from the job's output.
    pub exact: bool,
    /// What its hint is to add.
    #[serde(skip)]
    pub detail: Option<String>,
}

impl Denial {
    /// A connection to `target` that `--allow-host {rule}` would allow.
    pub fn connect(target: &str, rule: &str) -> Self {
        Self {
            operation: Operation::Connect,
            target: target.into(),
            allow: vec!["--allow-host".into(), rule.into()],
            exact: true,
            detail: None,
        }
    }
}

impl From<&Refusal> for Denial {
    fn from(refusal: &Refusal) -> Self {
        let target = refusal.target.to_string();
        match refusal.internal {
            // The name is listed already. The address that it resolved to is not.
            Some(address) => {
                let rule = format!("{}:{}", Host::Address(address), refusal.target.port);
                Self {
                    detail: Some(refusal.to_string()),
                    ..Self::connect(&target, &rule)
                }
            }
            None => Self::connect(&target, &target),
        }
    }
}

/// The first [`MAX_DENIALS`] denials in order, with each operation on a target once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Denials(Vec<Denial>);

impl Denials {
    /// An exact denial replaces an inferred one of the same operation and target.
    pub fn add(&mut self, denial: Denial) {
        let is_same =
            |known: &Denial| known.operation == denial.operation && known.target == denial.target;
        match self.0.iter().position(is_same) {
            Some(index) if denial.exact && !self.0[index].exact => self.0[index] = denial,
            None if self.0.len() < MAX_DENIALS => self.0.push(denial),
            _ => {}
        }
    }

    /// Drops the last one.
    pub fn pop(&mut self) -> Option<Denial> {
        self.0.pop()
    }
}

impl std::ops::Deref for Denials {
    type Target = [Denial];

    fn deref(&self) -> &[Denial] {
        &self.0
    }
}

impl Extend<Denial> for Denials {
    fn extend<I: IntoIterator<Item = Denial>>(&mut self, denials: I) {
        denials.into_iter().for_each(|denial| self.add(denial));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denial(operation: Operation, target: impl ToString, exact: bool) -> Denial {
        Denial {
            operation,
            target: target.to_string(),
            allow: Vec::new(),
            exact,
            detail: None,
        }
    }

    #[test]
    fn each_is_listed_once_and_an_exact_one_wins() {
        let mut denials = Denials::default();
        denials.extend([false, true, false].map(|exact| denial(Operation::Read, "/a", exact)));
        denials.add(denial(Operation::Write, "/a", false));
        let expected = [
            denial(Operation::Read, "/a", true),
            denial(Operation::Write, "/a", false),
        ];
        assert_eq!(*denials, expected);
    }

    #[test]
    fn the_list_is_bounded() {
        let mut denials = Denials::default();
        denials.extend((0..1000).map(|number| denial(Operation::Read, number, true)));
        assert_eq!(denials.len(), MAX_DENIALS);
    }

    #[test]
    fn a_listed_name_with_an_internal_address_is_allowed_by_that_address() {
        let (host, port) = (Host::parse("a.test").unwrap(), 80);
        let refusal = Refusal {
            target: curfew_proxy::Endpoint { host, port },
            internal: "fd00::1".parse().ok(),
        };
        let denial = Denial::from(&refusal);
        assert_eq!(denial.target, "a.test:80");
        assert_eq!(denial.allow, ["--allow-host", "[fd00::1]:80"]);
    }
}
