//! What a plan promises: the result's `enforcement` and `caveats`.
//!
//! Some of the launcher's steps are best effort, so a promise names the evidence that it rests on.

use super::Draft;
use super::limits::Choice;
use crate::units::{SECOND, Unit};
use curfew_common::note::Step;
use curfew_common::rlimit::Rlimit;
use serde::Serialize;
use serde_json::Value;
use std::borrow::Cow;

/// Something that the launcher reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Step(Step),
    Rlimit(Rlimit),
}

/// A step of the launcher's that a flag depends on.
#[derive(Clone, Copy)]
pub struct Requirement {
    pub step: Step,
    /// As in "{need}, which was refused", such as "--no-fork needs seccomp".
    pub need: &'static str,
    /// What the caller can do instead. It may be empty.
    pub way_out: &'static str,
}

/// An entry of `by`.
#[derive(Clone, Copy)]
pub struct Holder {
    name: &'static str,
    rests_on: Option<Evidence>,
}

impl Holder {
    pub const NAMESPACES: Self = Self {
        name: "namespaces",
        rests_on: None,
    };
    pub const SUPERVISOR: Self = Self {
        name: "supervisor",
        rests_on: None,
    };
    pub const LANDLOCK: Self = Self::step(Step::Landlock);
    pub const SECCOMP: Self = Self::step(Step::Seccomp);
    pub const SETUID: Self = Self {
        name: "setuid",
        ..Self::step(Step::User)
    };

    pub const fn step(step: Step) -> Self {
        Self {
            name: step.name(),
            rests_on: Some(Evidence::Step(step)),
        }
    }
}

struct Promise {
    flag: &'static str,
    value: Value,
    by: Vec<Holder>,
}

struct Caveat {
    text: Cow<'static, str>,
    /// A step, and whether the caveat applies if it held or if it did not.
    only_if: Option<(Step, bool)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Enforced {
    pub value: Value,
    /// What really holds it. It may be empty.
    pub by: Vec<&'static str>,
}

#[derive(Default)]
pub struct Promises {
    promises: Vec<Promise>,
    caveats: Vec<Caveat>,
}

impl Promises {
    /// Each flag in force, with `_` for `-`.
    pub fn enforcement(&self, holds: impl Fn(Evidence) -> bool) -> Vec<(String, Enforced)> {
        let entry = |promise: &Promise| {
            let by = promise
                .by
                .iter()
                .filter(|holder| holder.rests_on.is_none_or(&holds));
            let by = by.map(|holder| holder.name).collect();
            (
                promise.flag.replace('-', "_"),
                Enforced {
                    value: promise.value.clone(),
                    by,
                },
            )
        };
        self.promises.iter().map(entry).collect()
    }

    pub fn caveats(&self, holds: impl Fn(Evidence) -> bool) -> Vec<String> {
        let applies = |caveat: &&Caveat| {
            caveat
                .only_if
                .is_none_or(|(step, held)| holds(Evidence::Step(step)) == held)
        };
        self.caveats
            .iter()
            .filter(applies)
            .map(|caveat| caveat.text.to_string())
            .collect()
    }

    /// Puts the limits before all else.
    pub(super) fn add_limits(&mut self, choice: &Choice) {
        let promises = choice.holds.iter().map(|hold| {
            let row = hold.limit.spec();
            // A whole number of seconds has no fraction in JSON.
            let value = match row.unit {
                Unit::Duration if hold.value.is_multiple_of(SECOND) => (hold.value / SECOND).into(),
                Unit::Duration => (hold.value as f64 / SECOND as f64).into(),
                Unit::Size | Unit::Count => hold.value.into(),
            };
            let holder = |&name| match name {
                "rlimit" | "namespaces" => Holder {
                    name,
                    rests_on: row.rlimit.map(Evidence::Rlimit),
                },
                _ => Holder {
                    name,
                    rests_on: None,
                },
            };
            Promise {
                flag: row.flag,
                value,
                by: hold.by.iter().map(holder).collect(),
            }
        });
        self.promises.splice(..0, promises);
        let caveats = choice.caveats.iter().map(|&text| Caveat {
            text: text.into(),
            only_if: None,
        });
        self.caveats.splice(..0, caveats);
    }
}

impl Draft<'_> {
    pub(super) fn promise(
        &mut self,
        flag: &'static str,
        value: impl Into<Value>,
        by: impl IntoIterator<Item = Holder>,
    ) {
        let (value, by) = (value.into(), by.into_iter().collect());
        self.plan
            .promises
            .promises
            .push(Promise { flag, value, by });
    }

    /// `holders`, and the namespaces if the job has them.
    pub(super) fn and_namespaces(&self, holders: &[Holder]) -> Vec<Holder> {
        let mut holders = holders.to_vec();
        if self.isolated {
            holders.push(Holder::NAMESPACES);
        }
        holders
    }

    /// Says that this host gives less than was asked.
    pub(super) fn caveat(&mut self, text: impl Into<Cow<'static, str>>) {
        self.plan.promises.caveats.push(Caveat {
            text: text.into(),
            only_if: None,
        });
    }

    /// The same, if a best-effort step turns out to have `held`, or not to.
    pub(super) fn caveat_if(&mut self, step: Step, held: bool, text: &'static str) {
        self.plan.promises.caveats.push(Caveat {
            text: text.into(),
            only_if: Some((step, held)),
        });
    }

    pub(super) fn require(&mut self, step: Step, need: &'static str) {
        self.plan.required.push(Requirement {
            step,
            need,
            way_out: "",
        });
    }
}
