//! Gives the tracker the plain data that it takes, and puts its choice into the result.

use super::LaunchReport;
use crate::context::RunContext;
use crate::error::{Error, error};
use crate::limit::Limit;
use crate::result::JobResult;
use crate::spec::{JobSpec, PassedFds};
use crate::track::{
    self, Cgroup, Choice, HeldFiles, Host, Namespaces, Request, Reservations, Setup, Tracking,
};
use crate::units::SECOND;
use curfew_common::rlimit::Rlimit;
use rustix::process::getuid;
use rustix::stdio::{stderr, stdout};
use serde_json::Value;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const SHARED_FOLDERS: &str = "--disk does not count the folders that the profile shares with other users, such as /tmp, unless --write names them";

/// Chooses the tracker and sets it up, just before the job starts.
pub fn prepare(
    context: &RunContext<'_>,
    namespaces: Option<Namespaces>,
    reservations: Reservations,
) -> Result<(Enforcement, Tracking), Error> {
    let spec = context.spec;
    let user = spec.user.as_ref().map(|user| (user.uid, user.gid));
    let request = Request {
        limits: spec.limits,
        isolated: namespaces.is_some(),
        other_uid: user
            .map(|(uid, _)| uid)
            .filter(|&uid| uid != getuid().as_raw()),
        keeps_capabilities: !spec.shield,
        wants_report: spec.wants_result,
    };
    let host = Host::probe(&request, spec.cgroup.as_deref())?;
    let mut choice = track::choose(&request, &host).map_err(|refusal| error!("{refusal}"))?;
    if let Some(folder) = &spec.cgroup {
        let cgroup = Cgroup::new(
            folder,
            choice.value(Limit::Memory),
            choice.value(Limit::Nproc),
        )?;
        context.cgroup.get_or_init(|| cgroup.into());
    }

    let (counted, shared): (Vec<_>, Vec<_>) = spec
        .writable
        .iter()
        .partition(|path| counts_as_disk(spec, path));
    if spec.limits.get(Limit::Disk).is_some() && spec.access.confine.is_some() && !shared.is_empty()
    {
        choice.caveats.push(SHARED_FOLDERS);
    }
    let scratch = context.scratch_path().map(PathBuf::from);
    let callers_files = [stdout(), stderr()].into_iter().chain(context.tee);
    let setup = Setup {
        cgroup: context.cgroup.get().cloned(),
        namespaces,
        disk_folders: scratch
            .iter()
            .chain(spec.roots())
            .chain(counted)
            .cloned()
            .collect(),
        held_files: HeldFiles::default(),
        callers_files: callers_files.collect(),
        user,
        inherits_fds: spec.passed_fds != PassedFds::Only(Vec::new()),
        reservations,
    };
    let tracking = Tracking::new(&request, &choice, setup)?;
    Ok((Enforcement(choice), tracking))
}

/// Whether `--disk` measures a `--write` path. A profile lists places that other programs fill too.
/// They mean nothing without `--confine`, and a sticky one, as /tmp, is there for everybody.
fn counts_as_disk(spec: &JobSpec, path: &PathBuf) -> bool {
    let is_sticky = || {
        path.metadata()
            .is_ok_and(|folder| folder.mode() & libc::S_ISVTX != 0)
    };
    spec.writable_by_name.contains(path) || spec.access.confine.is_some() && !is_sticky()
}

/// What holds each limit.
pub struct Enforcement(Choice);

impl Enforcement {
    /// The launcher's `--limits`.
    pub fn rlimits_json(&self) -> String {
        let member = |(rlimit, value): &(Rlimit, u64)| format!("\"{}\":{value}", rlimit.key());
        let members: Vec<_> = self.0.rlimits.iter().map(member).collect();
        format!("{{{}}}", members.join(","))
    }

    /// Says what held each limit, and where this host gave less than was asked.
    pub fn report(&self, launch: &LaunchReport, result: &mut JobResult) {
        for hold in &self.0.holds {
            let (row, mut by) = (hold.limit.spec(), hold.by.clone());
            if row
                .rlimit
                .is_some_and(|rlimit| launch.applied(rlimit).is_none())
            {
                by.retain(|holder| !["rlimit", "namespaces"].contains(holder));
            }
            result.enforce_limit(row, hold.value, by);
        }
        self.0
            .caveats
            .iter()
            .for_each(|&caveat| result.caveat(caveat));
    }

    /// The result's `controls`. Its `cpu_seconds` is the limit in force, as in ksadk, and not the far
    /// higher rlimit that stands behind the sampling.
    pub fn controls(&self, launch: LaunchReport) -> Value {
        let budget = self.0.value(Limit::Cpu).map(|time| time.div_ceil(SECOND));
        let rlimit = launch.applied(Rlimit::Cpu);
        let mut controls = launch.into_json();
        if let (Some(rlimit), Some(budget)) = (rlimit, budget) {
            controls["applied"][Rlimit::Cpu.key()] = rlimit.min(budget).into();
        }
        controls
    }
}
