//! What really held each limit, and where this host gave less than was asked.

use crate::host::{
    NO_PROC, NO_SUBREAPER, OPEN_SIGNALS, OPEN_TRACING, ROUGH_MEMORY, data_limit_works,
    splits_resident_size,
};
use crate::limit::{Limit, SPECS, Spec};
use crate::start::{Controls, Plan};

use crate::units::{SECOND, Unit};
use curfew_common::note::Step;
use rustix::process::getuid;
use rustix::thread::{CapabilitySet, capabilities};
use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Serialize)]
struct Enforced {
    value: Value,
    by: Vec<&'static str>,
}

#[derive(Default)]
pub struct Enforcement {
    entries: Vec<(String, Enforced)>,
    pub caveats: Vec<&'static str>,
}

impl Serialize for Enforcement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries.iter().map(|(name, enforced)| (name, enforced)))
    }
}

/// A whole number of seconds has no fraction in JSON.
pub fn seconds(nanoseconds: u64) -> Value {
    match nanoseconds % SECOND {
        0 => (nanoseconds / SECOND).into(),
        _ => (nanoseconds as f64 / SECOND as f64).into(),
    }
}

impl Enforcement {
    pub fn new(plan: &Plan<'_>, controls: &Controls) -> Self {
        let scopes_signals = controls.scopes_signals;
        let mut enforcement = Self::default();
        for spec in &SPECS {
            enforcement.add_limit(spec, plan, controls);
        }

        let wanted = &plan.settings.containment;
        let held = |steps: &[Step]| {
            steps
                .iter()
                .filter(|&&step| controls.held(step))
                .map(|step| step.name())
                .collect()
        };
        if wanted.shield {
            let steps = [
                Step::NoNewPrivs,
                Step::Capabilities,
                Step::Landlock,
                Step::Seccomp,
            ];
            enforcement.add(
                "shield",
                true,
                held(&steps[..if scopes_signals { 3 } else { 4 }]),
            );
        }
        if let Some(confine) = wanted.confine {
            enforcement.add("confine", confine.name(), held(&[Step::Landlock]));
        }
        if wanted.no_network {
            enforcement.add("no-network", true, held(&[Step::Seccomp]));
        }
        if let Some(user) = wanted.user {
            enforcement.add(
                "user",
                user.to_string(),
                controls
                    .held(Step::User)
                    .then_some("setuid")
                    .into_iter()
                    .collect(),
            );
        }

        let shielded = wanted.shield && controls.ran();
        let caveats = [
            (!plan.host.proc, NO_PROC),
            (!plan.host.subreaper, NO_SUBREAPER),
            // Only a kernel that old, or gVisor, is worth the look.
            (
                plan.host.proc && !scopes_signals && !splits_resident_size(),
                ROUGH_MEMORY,
            ),
            (
                shielded && controls.held(Step::Landlock) && !scopes_signals,
                OPEN_SIGNALS,
            ),
            (shielded && !controls.held(Step::Landlock), OPEN_TRACING),
        ];
        enforcement.caveats.extend(
            caveats
                .into_iter()
                .filter_map(|(applies, caveat)| applies.then_some(caveat)),
        );
        enforcement
    }

    fn add_limit(&mut self, spec: &Spec, plan: &Plan<'_>, controls: &Controls) {
        let Some(asked) = plan.settings.limits.get(spec.limit) else {
            return;
        };
        let supervised = match spec.limit {
            Limit::Wall | Limit::Idle | Limit::Output => true,
            Limit::Cpu | Limit::Memory | Limit::Processes => plan.host.proc,
            _ => false,
        };
        let scale = if spec.unit == Unit::Duration {
            SECOND
        } else {
            1
        };
        let applied = spec
            .rlimit
            .and_then(|rlimit| controls.applied(rlimit))
            .map(|value| value.saturating_mul(scale));
        let binding = applied.filter(|_| match spec.limit {
            Limit::Processes | Limit::Nproc => nproc_binds(plan),
            Limit::Memory => data_limit_works(),
            _ => true,
        });
        // Where only the rlimit holds, its value is the true one: it may be rounded or clamped.
        let value = match spec.limit {
            _ if supervised => asked,
            Limit::Nproc => applied.unwrap_or(asked),
            _ => binding.unwrap_or(asked),
        };
        // An automatic --nproc with no process limit to back is not set at all.
        if value != crate::settings::AUTO {
            let by = supervised
                .then_some("supervisor")
                .into_iter()
                .chain(binding.map(|_| "rlimit"))
                .collect();
            self.add(
                spec.flag,
                if spec.unit == Unit::Duration {
                    seconds(value)
                } else {
                    value.into()
                },
                by,
            );
        }
    }

    fn add(&mut self, flag: &str, value: impl Into<Value>, by: Vec<&'static str>) {
        self.entries.push((
            flag.replace('-', "_"),
            Enforced {
                value: value.into(),
                by,
            },
        ));
    }
}

/// RLIMIT_NPROC does not bind root, or a process with either of two capabilities.
fn nproc_binds(plan: &Plan<'_>) -> bool {
    let containment = &plan.settings.containment;
    let exempting = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_RESOURCE;
    let exempt = || {
        !containment.shield
            && capabilities(None).is_ok_and(|sets| sets.effective.intersects(exempting))
    };
    containment
        .user
        .map_or_else(|| !getuid().is_root() && !exempt(), |user| user.uid != 0)
}
