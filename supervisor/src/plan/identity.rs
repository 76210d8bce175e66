//! Who the job is: its ids, its capabilities, and the shield between it and other processes.

use super::landlock::{ABI_RENAME, ABI_SIGNALS};
use super::promise::Holder;
use super::{CallRule, Draft, Refusal};
use crate::accounts::User;
use crate::sys::spawn::Group;
use curfew_common::DOCKER_CAPABILITIES;
use curfew_common::note::Step;
use linux_raw_sys::landlock::LANDLOCK_SCOPE_SIGNAL;
use rustix::thread::CapabilitySet;

pub const OPEN_SIGNALS: &str =
    "without Landlock's signal scope (Linux 6.12), the job can signal other processes of its uid";
pub const OPEN_TRACING: &str = "without Landlock, the job can signal and trace other processes of its uid, and read their environment";
const FIRST_LANDLOCK: &str = "Landlock's first ABI (before Linux 5.19) would stop renaming across folders, so the shield does not use it";

#[derive(Clone, Default)]
pub struct Credentials {
    /// Whether the launcher tries to set no_new_privs, and to drop all but Docker's capabilities.
    pub shield: bool,
    /// The job does not run with a capability outside this mask.
    pub required_mask: Option<u64>,
    /// The capabilities that the job ends up with.
    pub capabilities: u64,
    /// Whether its ids or capabilities may keep it from a file that the caller can use.
    pub differ_from_callers: bool,
    pub uid: u32,
    pub gid: u32,
    /// Present if the launcher changes the ids.
    pub user: Option<User>,
}

impl Credentials {
    pub fn has(&self, capability: CapabilitySet) -> bool {
        self.capabilities & capability.bits() != 0
    }
}

impl Draft<'_> {
    /// The shield is best effort: the job gains no privileges, and can't signal or trace outsiders.
    pub(super) fn shield(&mut self) {
        let credentials = &mut self.plan.credentials;
        credentials.capabilities = self.host.capabilities.bits();
        if self.isolated {
            // In its user namespace the keeper has them all. None of Docker's can undo a mount.
            let callers = self.host.capabilities.bits() & DOCKER_CAPABILITIES;
            self.keep_only_capabilities(callers, "--isolate needs to drop capabilities");
        }
        if !self.containment.shield {
            return;
        }
        self.plan.credentials.shield = true;
        self.plan.credentials.capabilities &= DOCKER_CAPABILITIES;
        // Any ruleset stops tracing.
        self.plan.landlock.is_wanted = self.abi >= ABI_RENAME && !self.containment.allows_mounts;
        self.plan.landlock.allows_mounts = self.containment.allows_mounts;
        let mut by = [Step::NoNewPrivs, Step::Capabilities, Step::Landlock]
            .map(Holder::step)
            .to_vec();
        if self.abi >= ABI_SIGNALS {
            self.plan.landlock.scopes |= LANDLOCK_SCOPE_SIGNAL;
        } else {
            by.push(Holder::SECCOMP);
            self.guard_supervisor_from_signals();
        }
        self.promise("shield", true, self.and_namespaces(&by));
        if self.isolated {
            return;
        }
        if self.abi < ABI_SIGNALS {
            self.caveat_if(Step::Landlock, true, OPEN_SIGNALS);
        }
        self.caveat_if(Step::Landlock, false, OPEN_TRACING);
        if (1..ABI_RENAME).contains(&self.abi) {
            self.caveat_if(Step::Landlock, false, FIRST_LANDLOCK);
        }
    }

    fn guard_supervisor_from_signals(&mut self) {
        // That group holds the front and the caller, even across PID namespaces.
        if let Group::Callers(_) = self.plan.group {
            self.forbid(CallRule::SignalOwnGroup);
        }
        // In a PID namespace no number names the front, and the kernel shields PID 1.
        if !self.isolated {
            self.forbid(CallRule::SignalSupervisor);
        }
    }

    pub(super) fn user(&mut self) -> Result<(), Refusal> {
        let credentials = &mut self.plan.credentials;
        credentials.differ_from_callers = self.settings.user.is_some()
            || self.containment.no_sharing && !self.host.capabilities.is_empty();
        let Some(user) = &self.settings.user else {
            (credentials.uid, credentials.gid) = (self.host.uid, self.host.gid);
            return Ok(());
        };
        // A job of another user is out of our reach without CAP_KILL.
        let needed = CapabilitySet::SETUID | CapabilitySet::SETGID | CapabilitySet::KILL;
        if user.uid != self.host.uid && !self.host.capabilities.contains(needed) {
            return Err(Refusal::User(user.to_string()));
        }
        (credentials.uid, credentials.gid) = (user.uid, user.gid);
        credentials.user = Some(user.clone());
        if user.uid != 0 {
            credentials.capabilities = 0;
        }
        self.require(Step::User, "--user needs a change of ids");
        self.promise("user", user.to_string(), [Holder::SETUID]);
        Ok(())
    }

    pub(super) fn keep_only_capabilities(&mut self, mask: u64, need: &'static str) {
        let credentials = &mut self.plan.credentials;
        credentials.required_mask = Some(credentials.required_mask.unwrap_or(u64::MAX) & mask);
        credentials.capabilities &= mask;
        self.require(Step::Capabilities, need);
    }
}
