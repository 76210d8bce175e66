//! The system calls that the job is refused, and those that the broker answers for it.

use super::Draft;
use super::files::Level;
use super::promise::Holder;
use crate::settings::Input;
use crate::units::spell_cpus;
use curfew_common::note::Step;

const OPEN_RLIMITS: &str =
    "without seccomp, the job can change the rlimits of other processes of its uid";
const NOTHING_SHARED: &str = "without namespaces, --no-sharing denies System V IPC and message queues, and with --confine also /tmp";
const OPEN_FILES: &str = "without --confine, the job shares every file of its uid";
const CAN_LEAVE_CGROUP: &str = "the job may write to its cgroup's files, so it can leave it or raise its limits, and then only sampling holds it: --confine, --isolate or --user prevents that";

/// A kind of call that seccomp refuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallRule {
    SignalOwnGroup,
    SignalSupervisor,
    KeepersRlimits,
    /// Of any process that the call names by its pid.
    OthersRlimits,
    OthersScheduling,
    Affinity,
    TruncateByPath,
    /// Changing a file's mode, owner or times.
    Metadata,
    /// Giving any file, even a folder, the setgid bit.
    SetgidModes,
    /// Putting input into a terminal.
    Typing,
    /// Any but UNIX sockets, and those that list interfaces.
    NetworkSockets,
    /// The same, but for IP's.
    NonIpSockets,
    /// UNIX sockets that can be given an address.
    AddressableSockets,
    SystemVIpc,
    /// Keyrings, extended attributes, user namespaces, setuid files, and the kernel's wider surface.
    Sharing,
    Fork,
    /// io_uring.
    Rings,
    Clone3,
}

/// Calls that wait for the broker, since seccomp can't see enough to decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Changes modes, owners, times and attributes where the job may write.
    Metadata,
    /// Lets a folder keep its setgid bit, which under `--no-sharing` no file may have.
    SetgidFolders,
    /// Opens the terminals that the job has made.
    Terminals,
    /// Gives the job a /dev/shm of its own.
    SharedMemory,
    /// Lets the job set the rlimits of its own processes.
    Rlimits,
    /// The same for priorities and CPUs.
    Scheduling,
    /// Holds the job to the CPUs of `--cpus`.
    Affinity,
    /// Holds `fallocate` to `--disk`.
    Reservations,
    /// Makes and connects the job's IP sockets.
    Sockets,
}

impl<'a> Draft<'a> {
    pub(super) fn forbid(&mut self, rule: CallRule) {
        if !self.plan.calls.contains(&rule) {
            self.plan.calls.push(rule);
        }
    }

    /// Returns why not, if this host can have no broker.
    pub(super) fn serve(&mut self, service: Service) -> Option<&'a str> {
        let lack = self.host.lacks.listener.as_deref();
        if lack.is_none() {
            self.plan.services.push(service);
        }
        lack
    }

    /// A job that is kept from files must not get at them through a person's terminal.
    pub(super) fn guard_terminals(&mut self) {
        self.forbid(CallRule::Typing);
        if self.settings.input == Input::Inherit && self.host.terminal.is_some() {
            self.require(
                Step::Seccomp,
                "keeping the job from typing into the terminal needs seccomp",
            );
        }
        if self.containment.confine.is_some()
            && !self.has_own_terminals()
            && let Some(why) = self.serve(Service::Terminals)
        {
            self.caveat(format!(
                "the job may be unable to open a new terminal, since {why}"
            ));
        }
    }

    /// Landlock has no rule for `prlimit`, with which a job could crash any process of its uid.
    pub(super) fn other_processes(&mut self) {
        if self.containment.confine.is_none() {
            return;
        }
        if self.isolated {
            self.forbid(CallRule::KeepersRlimits);
        } else if self.serve(Service::Rlimits).is_some() {
            self.forbid(CallRule::OthersRlimits);
            self.caveat_if(Step::Seccomp, false, OPEN_RLIMITS);
        }
    }

    /// What namespaces can make the job's own is its own, and the rest is denied.
    pub(super) fn no_sharing(&mut self) {
        if !self.containment.no_sharing {
            return;
        }
        self.require(Step::Seccomp, "--no-sharing needs seccomp");
        self.keep_only_capabilities(0, "--no-sharing needs to drop capabilities");
        [CallRule::Sharing, CallRule::Typing, CallRule::Rings]
            .into_iter()
            .for_each(|rule| self.forbid(rule));
        self.promise("no-sharing", true, self.and_namespaces(&[Holder::SECCOMP]));
        if self.containment.confine.is_none() {
            self.caveat(OPEN_FILES);
        }
        // A new folder inherits that bit, and `chmod u+w` on it then asks for it again.
        if self.serve(Service::SetgidFolders).is_some() {
            self.forbid(CallRule::SetgidModes);
        }
        if self.isolated {
            return;
        }
        self.forbid(CallRule::SystemVIpc);
        self.caveat(NOTHING_SHARED);
        if self.serve(Service::Scheduling).is_some() {
            self.forbid(CallRule::OthersScheduling);
        }
        let is_closed = self
            .plan
            .files
            .as_ref()
            .is_some_and(|rules| rules.level_at("/dev/shm".as_ref()) < Level::Write);
        if is_closed && let Some(why) = self.serve(Service::SharedMemory) {
            self.caveat(format!("the job has no /dev/shm, since {why}"));
        }
    }

    pub(super) fn no_fork(&mut self) {
        if self.containment.no_fork {
            self.forbid(CallRule::Fork);
            self.require(Step::Seccomp, "--no-fork needs seccomp");
            self.promise("no-fork", true, [Holder::SECCOMP]);
        }
    }

    pub(super) fn cpus(&mut self) {
        let Some(cpus) = &self.containment.cpus else {
            return;
        };
        if let Some(why) = self.serve(Service::Affinity) {
            self.forbid(CallRule::Affinity);
            self.caveat(format!(
                "the job can't set its affinity, not even within --cpus, since {why}"
            ));
        }
        // A ring's kernel threads run on any CPU that the job names.
        self.forbid(CallRule::Rings);
        self.require(Step::Seccomp, "--cpus needs seccomp");
        self.promise("cpus", spell_cpus(cpus), [Holder::SECCOMP]);
    }

    /// A cgroup is left, and its limits are raised, by writing to files that the supervisor's user owns.
    pub(super) fn cgroup(&mut self) {
        let Some(cgroup) = &self.host.cgroup else {
            return;
        };
        let owns_a_way_out =
            |uid| [0, self.host.uid].contains(&uid) || cgroup.owners.contains(&uid);
        if self
            .settings
            .user
            .as_ref()
            .is_some_and(|user| !owns_a_way_out(user.uid))
        {
            return;
        }
        let is_closed = self.plan.files.as_ref().is_some_and(|rules| {
            let mut zones = rules
                .zones_beneath(&cgroup.mount_point)
                .chain([rules.zone_of(&cgroup.mount_point)]);
            zones.all(|zone| zone.level < Level::Write)
        });
        if is_closed || self.isolated {
            // CLONE_INTO_CGROUP needs no file open for writing.
            self.forbid(CallRule::Clone3);
            self.caveat_if(Step::Seccomp, false, CAN_LEAVE_CGROUP);
        } else {
            self.caveat(CAN_LEAVE_CGROUP);
        }
    }

    pub(super) fn explain(&mut self) {
        if self.containment.explain {
            self.forbid(CallRule::Rings);
            self.plan.is_traced = true;
            self.require(Step::Seccomp, "--explain needs seccomp");
        }
    }
}
