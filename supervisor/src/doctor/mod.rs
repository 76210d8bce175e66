//! `supervisor doctor`: tries each mechanism on this host, as this user.

mod containment;
mod pair;
mod tracking;

pub use pair::Pair;

use crate::cli::{Arguments, Id};
use crate::error::{Context, Error, reason};
use crate::launch::launcher;
use crate::output::print;
use crate::sys;
use curfew_common::{VERSION, exit};
use rustix::process::{Signal, geteuid};
use serde::Serialize;
use std::fmt::Write;

/// The error says why a mechanism does not work.
pub type Trial = Result<(), String>;

#[derive(Serialize)]
pub struct Check {
    name: &'static str,
    works: bool,
    /// Why not.
    detail: Option<String>,
    consequence: &'static str,
}

impl Check {
    pub fn new(
        name: &'static str,
        trial: Trial,
        if_it_works: &'static str,
        if_not: &'static str,
    ) -> Self {
        Self {
            name,
            works: trial.is_ok(),
            consequence: if trial.is_ok() { if_it_works } else { if_not },
            detail: trial.err(),
        }
    }
}

#[derive(Serialize)]
struct Diagnosis {
    version: &'static str,
    uid: u32,
    landlock_abi: Option<u32>,
    checks: Vec<Check>,
}

/// Exits 0 if jobs can run at all.
pub fn run(arguments: &Arguments) -> Result<u8, Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    sys::signal::restore_default(Signal::CHILD);
    let pair = Pair {
        supervisor: launcher::own_path()?,
        launcher: launcher::locate(arguments.last(Id::Launcher).map(AsRef::as_ref))?,
    };
    let diagnosis = Diagnosis {
        version: VERSION,
        uid: geteuid().as_raw(),
        landlock_abi: sys::landlock::abi().ok(),
        checks: checks(&pair),
    };
    let mut text = String::new();
    if arguments.has(Id::Json) {
        text = serde_json::to_string(&diagnosis).cannot("write the answer")? + "\n";
    } else {
        for Check {
            name,
            works,
            detail,
            consequence,
        } in &diagnosis.checks
        {
            let detail = detail
                .as_ref()
                .map(|detail| format!(" ({detail})"))
                .unwrap_or_default();
            let _ = writeln!(
                text,
                "{:<4}{name:<15}{consequence}{detail}",
                if *works { "ok" } else { "NO" }
            );
        }
    }
    print(text.as_bytes())?;
    Ok(if diagnosis.checks[0].works {
        0
    } else {
        exit::ERROR
    })
}

#[rustfmt::skip]
fn checks(pair: &Pair) -> Vec<Check> {
    let mut checks = vec![Check::new("launcher", pair.works(&[]), "jobs run, under their rlimits and the wall, idle and output limits", "no job can run")];
    checks.extend(tracking::checks(pair));
    checks.push(Check::new("close_range", sys::fd::close_range_on_exec().map_err(reason), "the caller's other fds are kept from the job in one call", "they are kept from the job one by one, which is slower"));
    checks.extend(containment::checks(pair));
    checks.push(Check::new("scratch", pair.works(&["--scratch"]), "--scratch works", "--scratch and --confine refuse to run the job"));
    checks
}

pub fn require(condition: bool, otherwise: &str) -> Trial {
    if condition {
        Ok(())
    } else {
        Err(otherwise.into())
    }
}
