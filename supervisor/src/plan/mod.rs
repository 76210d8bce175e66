//! Decides what a job gets, and what holds each of its rules: a pure function of the settings and the
//! host. Nothing after it asks what the kernel offers, and nothing in it does I/O.

mod calls;
pub mod files;
mod identity;
pub mod landlock;
pub mod limits;
pub mod mounts;
mod network;
mod places;
mod promise;
mod refusal;
#[cfg(test)]
mod tests;

pub use calls::{CallRule, Service};
pub use identity::{Credentials, OPEN_SIGNALS, OPEN_TRACING};
pub use network::NetworkBackend;
pub use promise::{Enforced, Evidence, Promises, Requirement};
pub use refusal::Refusal;

use crate::environment::Environment;
use crate::host::{Host, Place, Places};
use crate::limit::Limit;
use crate::paths::Kind;
use crate::settings::{Containment, Isolate, Role, Settings};
use crate::sys::spawn::Group;
use curfew_common::note::Step;
use curfew_policy::Policy;
use files::FileRules;
use landlock::Ruleset;
use limits::Choice;
use mounts::Mounts;
use promise::Holder;
use rustix::io::Errno;
use std::path::PathBuf;

const SHARED_FOLDERS: &str = "--disk does not count the folders that the profile shares with other users, such as /tmp, unless --write names them";

#[derive(Default)]
pub struct Plan {
    pub cwd: PathBuf,
    /// Whether the job starts elsewhere than the caller is.
    pub leaves_callers_directory: bool,
    pub roots: Vec<PathBuf>,
    pub environment: Environment,
    pub group: Group,
    /// Whether the job gets a pty, whose session the keeper leads.
    pub has_pty: bool,
    /// Whether the job is to have the foreground or the keys of the caller's controlling terminal.
    pub has_job_control: bool,

    pub scratch: Option<PathBuf>,
    /// The files to put into the scratch folder, by name.
    pub scratch_files: Vec<(PathBuf, Vec<u8>)>,
    /// The paths to write to that are made if they are missing.
    pub to_make: Vec<Place>,

    /// `None` if the job may use every file that its user may.
    pub files: Option<FileRules>,
    /// Present if the job gets user, PID, mount and IPC namespaces.
    pub mounts: Option<Mounts>,
    pub landlock: Ruleset,
    pub calls: Vec<CallRule>,
    /// Whether calls that name a path stop for the tracer.
    pub is_traced: bool,
    /// What the broker does for the job.
    pub services: Vec<Service>,
    /// Present if the job has loopback or a proxy, but no open network.
    pub network: Option<NetworkBackend>,
    pub credentials: Credentials,
    /// The paths in a repository's hidden state that `--guard-git` leaves to the job.
    pub guard_git_except: Option<Vec<PathBuf>>,

    pub limits: Choice,
    /// The folders whose files count as the job's.
    pub job_folders: Vec<PathBuf>,

    /// The launcher's steps that the job does not run without. The others are best effort.
    pub required: Vec<Requirement>,
    pub promises: Promises,
}

impl Plan {
    /// Whether the launcher is to take this step.
    pub fn attempts(&self, step: Step) -> bool {
        match step {
            Step::Landlock => !self.landlock.is_empty(),
            Step::Seccomp => !self.calls.is_empty() || !self.services.is_empty(),
            _ => true,
        }
    }
}

pub fn plan(settings: &Settings, host: &Host) -> Result<Plan, Refusal> {
    let (containment, places) = (&settings.containment, &host.places);
    let mut draft = Draft {
        settings,
        containment,
        host,
        abi: host.landlock.unwrap_or(0),
        isolated: false,
        plan: Plan {
            cwd: places.cwd.clone(),
            leaves_callers_directory: containment.cwd.is_some() || settings.fresh.is_some(),
            roots: places.roots(),
            environment: settings.environment.clone(),
            ..Plan::default()
        },
    };
    draft.choose_namespaces()?;
    draft.choose_group();
    draft.shield();
    draft.user()?;
    draft.files()?;
    draft.sockets()?;
    draft.network()?;
    draft.other_processes();
    draft.no_sharing();
    draft.no_fork();
    draft.cpus();
    draft.cgroup();
    draft.explain();
    // Last, since it counts the keeper's threads.
    draft.limits()?;
    draft.plan.landlock.fit_to(draft.abi);
    Ok(draft.plan)
}

/// The static check's settings for a job in these places.
pub fn policy(
    given: &Policy,
    rules: &Containment,
    places: &Places,
    landlock: Result<u32, Errno>,
) -> Policy {
    let mut policy = given.clone();
    policy.levels.shielded = rules.shield && landlock.is_ok_and(|abi| abi >= landlock::ABI_SIGNALS);
    (policy.cwd, policy.roots) = (places.cwd.clone(), places.roots());
    policy
}

/// A plan in the making. Each module adds the methods for its own concern.
struct Draft<'a> {
    settings: &'a Settings,
    containment: &'a Containment,
    host: &'a Host,
    /// Landlock's, or 0 if there is none.
    abi: u32,
    isolated: bool,
    plan: Plan,
}

impl Draft<'_> {
    fn choose_namespaces(&mut self) -> Result<(), Refusal> {
        let (name, is_wanted) = match self.containment.isolate {
            Isolate::Always => ("always", true),
            Isolate::Auto => ("auto", true),
            Isolate::Fallback => ("fallback", self.landlock_falls_short()),
            Isolate::Never => ("never", false),
        };
        match (&self.host.lacks.namespaces, self.containment.isolate) {
            _ if !is_wanted => {}
            (None, _) => {
                self.isolated = true;
                self.promise("isolate", name, [Holder::NAMESPACES]);
            }
            (Some(why), Isolate::Always) => return Err(Refusal::Namespaces(why.clone())),
            (Some(why), Isolate::Auto) => {
                self.promise("isolate", name, []);
                self.caveat(format!(
                    "without namespaces ({why}), the job sees other processes, and can outlive a SIGKILL of both supervisor processes"
                ));
            }
            (Some(_), _) => {}
        }
        Ok(())
    }

    fn choose_group(&mut self) {
        let (settings, terminal) = (self.settings, self.host.terminal);
        let is_controlling = terminal.is_some_and(|terminal| terminal.is_controlling);
        // Without --pty, one stands in for a terminal that the job's user could open neither by its
        // name nor as /dev/tty.
        let needs_stand_in = self.host.stdout_is_closed_terminal
            && !settings.same_group
            && !is_controlling
            && !settings.observes_output();
        self.plan.has_pty = settings.pty || needs_stand_in;
        // A foreground group that we can't name is one that we could not give back.
        let lends_terminal = !settings.same_group && self.host.callers_group.is_some();
        self.plan.has_job_control = is_controlling && (lends_terminal || self.plan.has_pty);

        // Inside a PID namespace the caller's group has no number, so the job could only inherit it
        // from a keeper that a SIGKILL to that group would hit too. Only a terminal is worth that.
        self.plan.group = if self.plan.has_pty || self.plan.has_job_control {
            Group::Terminal {
                foreground: terminal.is_none_or(|terminal| terminal.is_given_at_start),
            }
        } else if self.isolated && is_controlling {
            Group::Callers(None)
        } else if !self.isolated && (is_controlling || settings.same_group) {
            Group::Callers(self.host.callers_group)
        } else {
            Group::Session
        };
        if settings.same_group && self.plan.group == Group::Session {
            self.caveat("under --isolate the job can't stay in the caller's process group, so signals to that group reach it through the supervisor");
        }
    }

    fn limits(&mut self) -> Result<(), Refusal> {
        let settings = self.settings;
        let leaves_out_shared = self.choose_job_folders();
        if settings.limits.get(Limit::Disk).is_some() {
            self.disk(leaves_out_shared);
        }
        let uid = settings.user.as_ref().map(|user| user.uid);
        let request = limits::Request {
            limits: settings.limits,
            isolated: self.isolated,
            keeper_threads: 1 + u64::from(!self.plan.services.is_empty()) + self.network_threads(),
            other_uid: uid.filter(|&uid| uid != self.host.accounting.uid),
            keeps_capabilities: !self.containment.shield,
            wants_report: settings.wants_result,
        };
        self.plan.limits = limits::choose(&request, &self.host.accounting)?;
        self.plan.promises.add_limits(&self.plan.limits);
        Ok(())
    }

    /// An optional place may be one that other programs fill too. It means nothing without
    /// `--confine`, and a shared one, as /tmp, is there for everybody. Returns whether a
    /// confined job may write to one that is left out.
    fn choose_job_folders(&mut self) -> bool {
        let is_confined = self.containment.confine.is_some();
        let counts =
            |place: &&Place| !place.is_optional || is_confined && place.kind != Kind::SharedFolder;
        let (counted, shared): (Vec<_>, Vec<_>) =
            self.host.places.with_role(Role::Write).partition(counts);
        let own = self.plan.scratch.iter().chain(&self.plan.roots);
        self.plan.job_folders = own
            .chain(counted.iter().map(|place| &place.path))
            .cloned()
            .collect();
        is_confined && !shared.is_empty()
    }

    fn disk(&mut self, leaves_out_shared: bool) {
        if leaves_out_shared {
            self.caveat(SHARED_FOLDERS);
        }
        // `fallocate` takes any amount of space faster than a walk can see it. Holding it takes
        // seccomp and so no_new_privs, which must not be what keeps a job from `sudo`.
        if (self.containment.shield || !self.plan.calls.is_empty())
            && let Some(why) = self.serve(Service::Reservations)
        {
            self.caveat(format!(
                "fallocate is held against --disk only once it has taken its space, since {why}"
            ));
        }
    }
}
