//! `--isolate`: the keeper is PID 1 of the job's own user, PID, mount and IPC namespaces, so the
//! kernel ends the job when the keeper dies.
//!
//! The keeper has the new /proc, and otherwise the host's paths. The job's other mounts are in a
//! second mount namespace, which only the job enters.

mod ids;
mod layout;
mod view;

use super::access::{Confine, Isolate};
use super::landlock::{ABI_SIGNALS, ABI_SOCKETS, READ, WRITE, WRITE_FILE};
use super::{Mechanism, Sandbox, boxed};
use crate::context::RunContext;
use crate::doctor::{Check, Pair};
use crate::error::{Context, Error, Quoted, error};
use crate::log::BestEffort;
use crate::settings::Sources;
use crate::spec::{Input, JobSpec};
use crate::{sys, track};
use curfew_common::DOCKER_CAPABILITIES;
use ids::IdMaps;
use layout::{Layout, Source};
use rustix::mount::{MountFlags, mount};
use rustix::process::{
    DumpableBehavior, Pid, WaitId, WaitIdOptions, WaitOptions, dumpable_behavior,
    set_dumpable_behavior, waitid, waitpid,
};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use view::View;

/// Either process sends this when its part of the setup is done. No error's text starts with it.
const DONE: u8 = 0;

/// The namespaces, as the keeper knows them.
pub struct Isolation {
    view: View,
    /// Whether no path leads to a socket outside the places that the job is given, and no abstract
    /// name to one outside the job, once Landlock's scope is added where there is one.
    pub(super) hides_sockets: bool,
    /// What the caller had. In the new user namespace, the keeper has every capability.
    callers_capabilities: CapabilitySet,
}

/// Forks the keeper, into namespaces if they are asked for and can be had. Returns `None` in the
/// keeper, where [`RunContext::isolation`] then tells which it is.
pub fn fork_keeper(context: &RunContext<'_>) -> Result<Option<Pid>, Error> {
    let mode = context.spec.access.isolate;
    if mode != Isolate::Never {
        refuse_hidden_scratch(context)?;
        match fork_isolated(context) {
            Ok(keeper) => return Ok(keeper),
            Err(why) if mode == Isolate::Always => {
                return Err(error!(
                    "--isolate always needs namespaces that this host does not give ({why}); --isolate auto does without"
                ));
            }
            Err(why) => _ = context.isolated.set(Err(why)),
        }
    }
    sys::namespace::fork_into(UnshareFlags::empty()).cannot("fork")
}

/// Nothing can be mounted inside a hidden folder.
fn refuse_hidden_scratch(context: &RunContext<'_>) -> Result<(), Error> {
    let holds_scratch = |path: &&PathBuf| {
        context
            .scratch_path()
            .is_some_and(|scratch| scratch.starts_with(path))
    };
    match context.spec.access.hidden.iter().find(holds_scratch) {
        Some(path) => Err(error!(
            "--hide {} holds the job's scratch folder: hide less, or choose another place for it with TMPDIR",
            Quoted(path)
        )),
        None => Ok(()),
    }
}

/// How to close outside sockets on a kernel whose Landlock can't.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SocketHiding {
    None,
    Paths,
    /// Before Landlock's scope, only a network namespace separates abstract names.
    PathsAndNetwork,
}

impl SocketHiding {
    fn choose(spec: &JobSpec) -> Self {
        let access = &spec.access;
        if !access.no_sharing || access.no_outside_sockets || access.confine != Some(Confine::All) {
            return Self::None;
        }
        match sys::landlock::abi() {
            Ok(ABI_SIGNALS..ABI_SOCKETS) => Self::Paths,
            Ok(..ABI_SIGNALS) if spec.mechanisms.iter().any(|one| one.denies_all_network()) => {
                Self::PathsAndNetwork
            }
            _ => Self::None,
        }
    }
}

/// What the front finds out for the keeper, which can't from inside.
#[derive(Clone, Copy)]
struct Plan {
    maps: IdMaps,
    hiding: SocketHiding,
    capabilities: CapabilitySet,
    dumpable: DumpableBehavior,
}

/// After an error there is no child.
fn fork_isolated(context: &RunContext<'_>) -> Result<Option<Pid>, Error> {
    let held = capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    let plan = Plan {
        maps: IdMaps::choose(held),
        hiding: SocketHiding::choose(context.spec),
        capabilities: held,
        dumpable: dumpable_behavior().unwrap_or(DumpableBehavior::NotDumpable),
    };
    let mut namespaces =
        UnshareFlags::NEWUSER | UnshareFlags::NEWPID | UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    namespaces.set(
        UnshareFlags::NEWNET,
        plan.hiding == SocketHiding::PathsAndNetwork,
    );
    let (fronts, mut keepers) = UnixStream::pair().cannot("make a socket pair")?;
    // The id maps of a process that is not dumpable are root's files.
    let _ = set_dumpable_behavior(DumpableBehavior::Dumpable);
    let forked = sys::namespace::fork_into(namespaces).cannot("make namespaces");
    let Some(forked) = forked.transpose() else {
        drop(fronts);
        match enter(context, plan, &mut keepers) {
            Ok(isolation) => _ = context.isolated.set(Ok(isolation)),
            Err(why) => {
                let _ = keepers.write_all(why.0.as_bytes());
                sys::process::exit(curfew_common::exit::ERROR);
            }
        }
        // If the front is gone, the lifeline says so.
        let _ = keepers.write_all(&[DONE]);
        return Ok(None);
    };
    drop(keepers);
    let _ = set_dumpable_behavior(plan.dumpable);
    let keeper = forked?;
    match await_keeper(keeper, plan.maps, fronts) {
        Err(why) if !was_killed(keeper) => {
            let _ = waitpid(Some(keeper), WaitOptions::empty());
            for folder in context.own_folders() {
                folder
                    .remove()
                    .or_log("remove a folder that was made for the namespaces");
            }
            Err(why)
        }
        // The front reports a killed keeper as it would any other.
        _ => Ok(Some(keeper)),
    }
}

/// Waits for its end, and leaves it unreaped. SIGSYS is how some seccomp profiles refuse a call.
fn was_killed(keeper: Pid) -> bool {
    let end = waitid(
        WaitId::Pid(keeper),
        WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
    );
    let signal = end.ok().flatten().and_then(|end| end.terminating_signal());
    signal.is_some_and(|signal| signal != libc::SIGSYS)
}

/// An error closes the channel, at which the keeper exits.
fn await_keeper(keeper: Pid, maps: IdMaps, mut channel: UnixStream) -> Result<(), Error> {
    if let IdMaps::All = maps {
        ids::map_all(keeper)?;
        let _ = channel.write_all(&[DONE]);
    }
    let mut answer = [0; 1024];
    match channel.read(&mut answer).map(|size| &answer[..size]) {
        Ok([DONE]) => Ok(()),
        Ok([]) | Err(_) => Err(error!("the keeper died while it made them")),
        Ok(why) => Err(Error(String::from_utf8_lossy(why).into())),
    }
}

/// Runs in the keeper, and takes every step that a host might refuse.
fn enter(context: &RunContext<'_>, plan: Plan, front: &mut UnixStream) -> Result<Isolation, Error> {
    match plan.maps {
        IdMaps::Own { uid, gid } => ids::map_own(uid, gid)?,
        IdMaps::All => front.read_exact(&mut [0]).cannot("get id maps")?,
    }
    let _ = set_dumpable_behavior(plan.dumpable);
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", flags, None).cannot("mount /proc")?;
    context.leave_callers_group(true);
    for folder in context.own_folders() {
        folder.create()?;
    }
    let layout = Layout::plan(context, plan.hiding != SocketHiding::None);
    Ok(Isolation {
        view: View::build(&layout)?,
        hides_sockets: layout.base == Source::Empty,
        callers_capabilities: plan.capabilities,
    })
}

struct Namespaces;

pub fn read(_: &Sources<'_>, spec: &JobSpec) -> Result<Option<Box<dyn Mechanism>>, Error> {
    Ok((spec.access.isolate != Isolate::Never).then(|| boxed(Namespaces)))
}

impl Mechanism for Namespaces {
    fn prepare<'a>(&'a self, sandbox: &mut Sandbox<'a, '_>) -> Result<(), Error> {
        let context = sandbox.context;
        if let Some(isolation) = context.isolation() {
            isolation
                .admit(sandbox)
                .cannot("put the job in its namespaces")?;
        }
        sandbox.on_finish(|_, result| {
            let always = context.spec.access.isolate == Isolate::Always;
            let by = Vec::from_iter(context.isolation().map(|_| "namespaces"));
            result.enforce("isolate", if always { "always" } else { "auto" }, by);
            if let Some(Err(why)) = context.isolated.get() {
                result.caveat(format!(
                    "without namespaces ({why}), the job sees other processes, and can outlive a SIGKILL of both supervisor processes"
                ));
            }
        });
        Ok(())
    }
}

impl Isolation {
    fn admit(&self, sandbox: &mut Sandbox<'_, '_>) -> std::io::Result<()> {
        // None of Docker's can undo a mount or trace the keeper.
        let mask = self.callers_capabilities.bits() & DOCKER_CAPABILITIES;
        sandbox.keep_only_capabilities(mask, "--isolate needs to drop capabilities");
        let filesystems = vec![self.view.store.try_clone()?];
        sandbox.prepared.namespaces = Some(track::Namespaces { filesystems });
        let placement = &mut sandbox.prepared.placement;
        placement.namespaces.push(self.view.namespace.try_clone()?);
        placement.directory = Some(self.view.directory.try_clone()?);
        let spec = sandbox.context.spec;
        if spec.access.confine.is_none() {
            return Ok(());
        }
        // Through the fd that we opened, the job could change the file's mode and times.
        placement.stdin = match spec.input {
            Input::Null => self.view.open_null(),
            Input::File(_) => view::reopen_read_only(sandbox.standard_fds[0]),
            Input::Inherit => None,
        };
        for (source, mount) in &self.view.private {
            let rights = if *source == Source::Terminals {
                WRITE_FILE
            } else {
                WRITE
            };
            sandbox
                .landlock
                .grant_open_file(mount.try_clone()?, READ | rights);
        }
        Ok(())
    }
}

pub fn checks(pair: &Pair) -> Vec<Check> {
    vec![Check::new(
        "namespaces",
        pair.works(&["--isolate", "always"]),
        "--isolate works, and --read-only and --hide inside a root",
        "--isolate always refuses to run the job, and --isolate auto does without",
    )]
}
