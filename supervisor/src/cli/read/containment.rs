//! Reads where the job works, and what it is kept from.

use super::source::{Given, Sources};
use crate::cli::Id;
use crate::error::{Context, Error, invalid};
use crate::settings::{Confine, Containment, Isolate, NamedPath, Network, Role, Sockets};
use crate::units::spell_cpus;
use curfew_proxy::Upstreams;
use rustix::thread::{CpuSet, sched_getaffinity};
use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

const CONFINEMENTS: [(&str, Option<Confine>); 3] = [
    ("write", Some(Confine::Write)),
    ("all", Some(Confine::All)),
    ("none", None),
];
const ISOLATIONS: [(&str, Isolate); 4] = [
    ("always", Isolate::Always),
    ("auto", Isolate::Auto),
    ("fallback", Isolate::Fallback),
    ("never", Isolate::Never),
];
const SOCKETS: [(&str, Sockets); 3] = [
    ("all", Sockets::All),
    ("roots", Sockets::InRoots),
    ("none", Sockets::None),
];
const ROLES: [(Id, Role); 7] = [
    (Id::Root, Role::Root),
    (Id::Read, Role::Read),
    (Id::Write, Role::Write),
    (Id::AllowSocket, Role::Socket),
    (Id::ReadOnly, Role::ReadOnly),
    (Id::Hide, Role::Hide),
    (Id::Redact, Role::Redact),
];

pub fn read(sources: &Sources<'_>) -> Result<Containment, Error> {
    let confine = sources
        .given(Id::Confine, |given| given.choose(&CONFINEMENTS))?
        .flatten();
    let isolate = sources.value(Id::Isolate, |given| given.choose(&ISOLATIONS))?;
    let protects = [Id::ReadOnly, Id::Hide, Id::Redact]
        .into_iter()
        .any(|id| sources.has(id));
    // Under --isolate, it also shows a path that the job's own /tmp would hide.
    let can_widen =
        protects || confine == Some(Confine::All) || confine.is_some() && isolate != Isolate::Never;
    if sources.is_typed(Id::Read) && !can_widen {
        return Err(invalid!(
            "--read needs --confine all; without it the job may read everything"
        ));
    }
    if sources.is_typed(Id::AllowMounts) && confine.is_some() {
        return Err(invalid!(
            "--allow-mounts can't be had with --confine, whose Landlock rules forbid mounting"
        ));
    }
    let mut paths = read_paths(sources)?;
    if confine.is_none() && !protects {
        paths
            .retain(|named| !(named.is_optional && matches!(named.role, Role::Read | Role::Write)));
    }
    let no_sharing = sources.has(Id::NoSharing);
    let sockets = match sources.value(Id::Sockets, |given| given.choose(&SOCKETS))? {
        _ if sources.has(Id::AllowSocket) && !sources.has(Id::Sockets) => Sockets::None,
        _ if no_sharing => Sockets::None,
        chosen => chosen,
    };
    Ok(Containment {
        cwd: sources.arguments.last(Id::Cwd).map(Into::into),
        names_roots: sources.has(Id::Root),
        paths,
        shield: !sources.has(Id::NoShield),
        allows_mounts: sources.has(Id::AllowMounts),
        confine,
        isolate,
        git_worktree: sources.has(Id::GitWorktree),
        guard_git: sources.has(Id::GuardGit),
        reads_toolchain: sources.has(Id::ReadToolchain),
        sockets,
        network: read_network(sources)?,
        no_sharing,
        no_fork: sources.has(Id::NoFork),
        cpus: sources.given(Id::Cpus, parse_cpus)?,
        explain: sources.has(Id::Explain),
    })
}

fn read_paths(sources: &Sources<'_>) -> Result<Vec<NamedPath>, Error> {
    let mut paths = Vec::new();
    for (id, role) in ROLES {
        for given in sources.list(id) {
            let (variable, path) = match role {
                Role::Redact => split_variable(given.value),
                _ => (None, given.value),
            };
            if !path.is_empty() {
                let (rank, is_optional) = (given.rank(), given.is_from_profile());
                paths.push(NamedPath {
                    role,
                    path: path.into(),
                    rank,
                    is_optional,
                    variable: variable.map(Into::into),
                });
            } else if !given.is_from_profile() {
                return Err(given.refuse(format_args!("names no path")));
            }
        }
    }
    Ok(paths)
}

/// Splits `NAME=FILE`.
fn split_variable(value: &OsStr) -> (Option<&OsStr>, &OsStr) {
    let bytes = value.as_bytes();
    let length = bytes
        .iter()
        .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        .count();
    match bytes.split_at(length) {
        (name @ [_, ..], [b'=', path @ ..]) => {
            (Some(OsStr::from_bytes(name)), OsStr::from_bytes(path))
        }
        _ => (None, value),
    }
}

fn read_network(sources: &Sources<'_>) -> Result<Option<Network>, Error> {
    let choices = [
        ("all", None),
        ("loopback", Some(true)),
        ("none", Some(false)),
    ];
    let loopback = sources.value(Id::Network, |given| given.choose(&choices))?;
    // Whoever types `all` or `none` means it, whatever hosts the profile lists.
    let overrides_profile = loopback != Some(true) && sources.is_typed(Id::Network);
    let mut network = Network {
        loopback: loopback == Some(true),
        ..Network::default()
    };
    for given in sources.list(Id::AllowHost) {
        for host in given.text().split(',') {
            let rule = host
                .parse()
                .map_err(|why| given.refuse(format_args!("is no HOST[:PORT]: {why}")))?;
            if !(overrides_profile && given.is_from_profile()) {
                network.hosts.push(rule);
            }
        }
    }
    if network.has_proxy() {
        network.upstreams =
            Upstreams::read(|name| Some(std::env::var_os(name)?.to_string_lossy().into()))
                .map_err(|why| invalid!("--allow-host cannot use the caller's proxy: {why}"))?;
    } else if loopback.is_none() {
        return Ok(None);
    }
    Ok(Some(network))
}

fn parse_cpus(given: Given<'_>) -> Result<CpuSet, Error> {
    let ranges: Option<Vec<_>> = given.items().iter().map(|item| parse_range(item)).collect();
    let ranges = ranges
        .filter(|ranges| !ranges.is_empty())
        .ok_or_else(|| given.refuse(format_args!("is not a list of CPU numbers, such as 0,2-3")))?;
    // The kernel would silently leave out those that are not to be had.
    let available = sched_getaffinity(None).cannot("list the CPUs")?;
    let mut chosen = CpuSet::new();
    for cpu in ranges.into_iter().flatten() {
        if cpu >= CpuSet::MAX_CPU || !available.is_set(cpu) {
            let available = spell_cpus(&available);
            return Err(given.refuse(format_args!(
                "names CPU {cpu}, and the supervisor may use only {available}"
            )));
        }
        chosen.set(cpu);
    }
    Ok(chosen)
}

fn parse_range(item: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
    (!range.is_empty()).then_some(range)
}
