//! Turns a plan into what the kernel enforces: a Landlock ruleset, a seccomp filter, mounts, and the
//! threads that serve the job. It decides nothing.

mod calls;
mod ids;
mod landlock;
pub mod namespaces;
mod threads;
mod view;

pub use threads::{Threads, ThreadsError};
pub use view::View;

use crate::broker::{Fallocate, Metadata, Opens, OwnProcesses, SharedMemory, Terminals};
use crate::denials::{Access, BrokeredAttempts};
use crate::environment::Variable;
use crate::error::{Context, Error, Quoted};
use crate::log::debug;
use crate::network::Observer;
use crate::paths::open_resolved;
use crate::plan::landlock::{READ, WRITE, WRITE_FILE};
use crate::plan::mounts::Source;
use crate::plan::{Plan, Service};
use crate::settings::{Input, Settings};
use crate::sys::spawn::Placement;
use crate::sys::time_slice::TimeSlice;
use crate::track::{HeldFiles, Namespaces, Reservations};
use calls::SupervisorIds;
use curfew_common::note::Step;
use curfew_proxy::Record;
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::OFlags;
use rustix::process::{Pid, getpid};
use std::ffi::OsString;
use std::path::PathBuf;

/// What the job is started with, and what is shared with the threads that serve it.
#[derive(Default)]
pub struct Sandbox {
    pub launcher_options: Vec<OsString>,
    /// These stay open in the launcher, under their numbers.
    pub launcher_fds: Vec<OwnedFd>,
    /// For the job's environment.
    pub variables: Vec<Variable>,
    pub placement: Placement,
    pub namespaces: Option<Namespaces>,
    pub held_files: HeldFiles,
    pub reservations: Reservations,
    pub denied: Denied,
}

/// What the keeper's threads have refused the job so far.
#[derive(Default)]
pub struct Denied {
    pub network: Option<Observer>,
    /// The files whose mode, owner or times it tried to change.
    pub metadata: Record<PathBuf>,
    /// Under `--explain`: what its rules deny, among the calls that the broker let proceed.
    pub brokered: Option<Record<(PathBuf, Access)>>,
}

/// The front, and the process group that it shares with the caller.
#[derive(Clone, Copy)]
pub struct Front {
    pub pid: Pid,
    pub group: Option<Pid>,
    /// The one that the job is to get back.
    pub callers_time_slice: Option<TimeSlice>,
}

impl Sandbox {
    /// `fds` are to be the job's, from 0 up.
    pub fn new(
        settings: &Settings,
        plan: &Plan,
        view: Option<&View>,
        threads: Threads,
        front: Front,
        fds: &[BorrowedFd<'_>],
    ) -> Result<Self, Error> {
        let mut sandbox = Self::default();
        sandbox.placement.time_slice = front.callers_time_slice;
        sandbox.placement.cpus = settings.containment.cpus;
        match view {
            Some(view) => sandbox
                .enter_view(settings, plan, view, fds[0])
                .cannot("put the job in its namespaces")?,
            None if plan.leaves_callers_directory => {
                let directory = open_resolved(&plan.cwd, OFlags::PATH);
                sandbox.placement.directory =
                    Some(directory.cannot(format_args!("enter --cwd {}", Quoted(&plan.cwd)))?);
            }
            None => {}
        }
        sandbox.add_credentials(plan);
        sandbox.add_landlock(plan, view, fds)?;
        sandbox.add_seccomp(settings, plan, threads, front)?;
        Ok(sandbox)
    }

    fn enter_view(
        &mut self,
        settings: &Settings,
        plan: &Plan,
        view: &View,
        input: BorrowedFd<'_>,
    ) -> std::io::Result<()> {
        self.namespaces = Some(Namespaces {
            filesystems: vec![view.store.try_clone()?],
        });
        self.placement.namespaces.push(view.namespace.try_clone()?);
        self.placement.directory = Some(view.directory.try_clone()?);
        if plan
            .mounts
            .as_ref()
            .is_some_and(|mounts| mounts.guards_input)
        {
            self.placement.stdin = match settings.input {
                Input::Null => view.open_null(),
                Input::File(_) => view::reopen_read_only(input),
                Input::Inherit => None,
            };
        }
        Ok(())
    }

    fn add_credentials(&mut self, plan: &Plan) {
        let credentials = &plan.credentials;
        if credentials.shield {
            self.option("--shield".into());
        }
        if let Some(mask) = credentials.required_mask {
            self.option(format!("--capabilities={mask:x}"));
        }
        if let Some(user) = &credentials.user {
            self.option(format!("--user={user}"));
            let groups: Vec<_> = user.groups.iter().map(u32::to_string).collect();
            if !groups.is_empty() {
                self.option(format!("--groups={}", groups.join(",")));
            }
        }
    }

    fn add_landlock(
        &mut self,
        plan: &Plan,
        view: Option<&View>,
        fds: &[BorrowedFd<'_>],
    ) -> Result<(), Error> {
        if !plan.attempts(Step::Landlock) {
            return Ok(());
        }
        let mut open_files = Vec::new();
        if plan.landlock.guards_files() {
            open_files.extend(
                fds.iter()
                    .filter_map(|&fd| Some((fd, landlock::rights_of_open_file(fd)?))),
            );
            let own = view.iter().flat_map(|view| &view.private);
            open_files.extend(own.map(|(source, mount)| {
                (
                    mount.as_fd(),
                    READ | if *source == Source::Terminals {
                        WRITE_FILE
                    } else {
                        WRITE
                    },
                )
            }));
        }
        let ruleset = match landlock::build(&plan.landlock, &open_files) {
            Err(why) if !is_required(plan, Step::Landlock) => {
                debug!("{why}");
                return Ok(());
            }
            built => built?,
        };
        self.option(format!(
            "{}landlock-fd={}",
            prefix(plan, Step::Landlock),
            ruleset.as_raw_fd()
        ));
        if plan.landlock.commands_proc != 0 {
            self.placement.own_proc = Some((
                ruleset.try_clone().cannot("duplicate an fd")?,
                plan.landlock.commands_proc,
            ));
        }
        self.launcher_fds.push(ruleset);
        Ok(())
    }

    fn add_seccomp(
        &mut self,
        settings: &Settings,
        plan: &Plan,
        threads: Threads,
        front: Front,
    ) -> Result<(), Error> {
        if !plan.attempts(Step::Seccomp) {
            return Ok(());
        }
        let number = |pid: Pid| pid.as_raw_pid() as u32;
        let ids = SupervisorIds {
            keeper: threads
                .ids()
                .into_iter()
                .chain([getpid()])
                .map(number)
                .collect(),
            front: number(front.pid),
            groups: [getpid()]
                .into_iter()
                .chain(front.group)
                .map(number)
                .collect(),
        };
        let program = calls::filter(plan, &ids).to_hex();
        let mut sockets = None;
        if let Some(network) = threads.network {
            let proxy = network
                .proxy
                .map(|proxy| proxy.variables(|name| plan.environment.get(name)));
            self.variables = proxy.unwrap_or_default();
            self.denied.network = Some(network.observer);
            sockets = network.sockets;
        }
        let Some(mut broker) = threads.broker else {
            self.option(format!("{}seccomp={program}", prefix(plan, Step::Seccomp)));
            return Ok(());
        };
        let has = |service| plan.services.contains(&service);
        if let Some(sockets) = sockets {
            broker.add(sockets);
        }
        if has(Service::Metadata) || has(Service::SetgidFolders) {
            broker.add(Metadata {
                rules: if has(Service::Metadata) {
                    plan.files.clone()
                } else {
                    None
                },
                only_folders_are_setgid: has(Service::SetgidFolders),
                refused: self.denied.metadata.clone(),
            });
        }
        if let (Some(rules), true) = (&plan.files, plan.is_traced) {
            broker.add(BrokeredAttempts {
                rules: rules.clone(),
                refused: self.denied.brokered.insert(Record::default()).clone(),
            });
        }
        // The filter sends these three only the calls that the plan has for them.
        broker.add(Opens {
            terminals: has(Service::Terminals).then(Terminals::default),
            shared_memory: has(Service::SharedMemory)
                .then(|| SharedMemory::new(self.held_files.clone())),
        });
        broker.add(OwnProcesses {
            cpus: settings.containment.cpus,
        });
        broker.add(Fallocate::new(self.reservations.clone()));
        let channel = broker.start(plan.credentials.capabilities)?;
        self.option(format!("--notify={}:{program}", channel.as_raw_fd()));
        self.launcher_fds.push(channel);
        Ok(())
    }

    fn option(&mut self, option: String) {
        self.launcher_options.push(option.into());
    }
}

fn is_required(plan: &Plan, step: Step) -> bool {
    plan.required.iter().any(|required| required.step == step)
}

/// How the launcher's option for a step starts.
fn prefix(plan: &Plan, step: Step) -> &'static str {
    if is_required(plan, step) {
        "--"
    } else {
        "--try-"
    }
}
