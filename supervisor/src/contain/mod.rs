//! Works out the containment, which the launcher then applies.

mod landlock;
mod seccomp;

pub use landlock::{ABI_CONFINE, ABI_SIGNALS, Places};

use crate::error::{Error, error, reason};
use crate::settings::{Containment, User};
use crate::sys;
use curfew_common::note::Step;
use rustix::fd::{AsRawFd, OwnedFd};
use rustix::process::{Pid, geteuid, getpid};
use rustix::thread::{CapabilitySet, capabilities};

/// The front process, and the group that it shares with the caller.
#[derive(Clone, Copy)]
pub struct Front {
    pub pid: Pid,
    pub group: Option<Pid>,
}

/// What the launcher is asked to put around the job.
pub struct Barriers {
    pub arguments: Vec<String>,
    /// The job may not run without these.
    pub required: Vec<Step>,
    pub ruleset: Option<OwnedFd>,
    /// Whether the ruleset stops signals. If not, the seccomp program guards our own processes.
    pub scopes_signals: bool,
}

impl Barriers {
    pub fn build(wanted: &Containment, places: &Places<'_>, front: Front) -> Result<Self, Error> {
        let abi = if wanted.shield || wanted.confine.is_some() {
            sys::landlock::abi()
        } else {
            Ok(0)
        };
        let ruleset = match (wanted.confine, abi) {
            (Some(confine), Ok(abi @ ABI_CONFINE..)) => {
                Some(landlock::confine(confine, places, wanted.shield, abi)?)
            }
            (Some(_), lacking) => {
                let why = lacking.map_or_else(reason, |abi| {
                    format!("it has ABI {abi}, which can't stop truncation")
                });
                return Err(error!(
                    "--confine needs the Landlock of Linux 6.2 or later, and this host lacks it ({why})"
                ));
            }
            (None, abi) => abi.ok().and_then(landlock::shield),
        };
        let scopes_signals = ruleset.is_some() && abi.is_ok_and(|abi| abi >= ABI_SIGNALS);

        let option = |name, required: bool, value| {
            format!("--{}{name}={value}", if required { "" } else { "try-" })
        };
        let mut arguments = Vec::new();
        arguments.extend(wanted.shield.then(|| "--shield".to_owned()));
        if let Some(user) = wanted.user {
            require_power_over(user)?;
            arguments.push(option("user", true, user.to_string()));
        }
        if let Some(ruleset) = &ruleset {
            arguments.push(option(
                "landlock-fd",
                wanted.confine.is_some(),
                ruleset.as_raw_fd().to_string(),
            ));
        }
        let protected = if wanted.shield && !scopes_signals {
            own_targets(front)
        } else {
            Vec::new()
        };
        if wanted.no_network || !protected.is_empty() {
            arguments.push(option(
                "seccomp",
                wanted.no_network,
                seccomp::program(wanted.no_network, &protected),
            ));
        }
        let required = [
            wanted.user.map(|_| Step::User),
            wanted.confine.map(|_| Step::Landlock),
            wanted.no_network.then_some(Step::Seccomp),
        ];
        Ok(Self {
            arguments,
            required: required.into_iter().flatten().collect(),
            ruleset,
            scopes_signals,
        })
    }
}

/// Each first argument of `kill` that reaches one of our two processes.
fn own_targets(front: Front) -> Vec<i32> {
    let keeper = getpid().as_raw_pid();
    let targets = [front.pid.as_raw_pid(), keeper, -keeper, -1];
    targets
        .into_iter()
        .chain(front.group.map(|group| -group.as_raw_pid()))
        .collect()
}

/// A job of another user is out of our reach without CAP_KILL.
fn require_power_over(user: User) -> Result<(), Error> {
    let needed = CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::KILL;
    if user.uid == geteuid().as_raw()
        || capabilities(None).is_ok_and(|sets| sets.effective.contains(needed))
    {
        return Ok(());
    }
    Err(error!(
        "--user {user} needs CAP_SETUID, CAP_SETGID and CAP_KILL: start the supervisor as root, or as that user"
    ))
}
