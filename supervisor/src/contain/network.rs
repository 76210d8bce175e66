//! `--network` and `--allow-host`: chooses the way to hold them. `crate::network` has the parts.

use super::landlock::ABI_TCP;
use super::{Mechanism, Sandbox, boxed};
use crate::cli::Id;
use crate::doctor::{Check, Pair, require};
use crate::error::{Error, error, reason};
use crate::network::hints::{self, Access};
use crate::network::{self, Backend, Sockets, filter};
use crate::settings::Sources;
use crate::spec::JobSpec;
use curfew_common::note::Step;
use curfew_proxy::{Rule, Upstreams};
use linux_raw_sys::landlock::{LANDLOCK_ACCESS_NET_BIND_TCP, LANDLOCK_ACCESS_NET_CONNECT_TCP};
use rustix::thread::CapabilitySet;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    All,
    Loopback,
    None,
}

/// `--network none` with no host allowed.
struct NoNetwork;

/// Loopback, some hosts, or both.
struct LimitedNetwork {
    loopback: bool,
    hosts: Vec<Rule>,
    upstreams: Upstreams,
}

pub fn read(sources: &Sources<'_>, _: &JobSpec) -> Result<Option<Box<dyn Mechanism>>, Error> {
    let modes = [
        ("all", Mode::All),
        ("loopback", Mode::Loopback),
        ("none", Mode::None),
    ];
    let mut mode = sources.value(Id::Network, |given| given.choose(&modes))?;
    if sources.arguments.last_of(&[Id::Network, Id::NoNetwork]) == Some(Id::NoNetwork) {
        mode = Mode::None;
    }
    // Whoever types `all` or `none` means it, whatever hosts the profile lists.
    let overrides_profile = mode != Mode::Loopback
        && [Id::Network, Id::NoNetwork]
            .into_iter()
            .any(|id| sources.is_typed(id));
    let mut hosts = Vec::new();
    for given in sources.list(Id::AllowHost) {
        for host in given.text().split(',') {
            let rule = host
                .parse()
                .map_err(|why| given.refuse(format_args!("is no HOST[:PORT]: {why}")))?;
            hosts.extend(Some(rule).filter(|_| !(overrides_profile && given.is_from_profile())));
        }
    }
    let upstreams = match mode {
        Mode::All if hosts.is_empty() => return Ok(None),
        Mode::None if hosts.is_empty() => return Ok(Some(boxed(NoNetwork))),
        _ if hosts.is_empty() => Upstreams::default(),
        _ => Upstreams::read(|name| Some(std::env::var_os(name)?.to_string_lossy().into()))
            .map_err(|why| error!("--allow-host cannot use the caller's proxy: {why}"))?,
    };
    let loopback = mode == Mode::Loopback;
    Ok(Some(boxed(LimitedNetwork {
        loopback,
        hosts,
        upstreams,
    })))
}

fn drop_capabilities(sandbox: &mut Sandbox<'_, '_>, capabilities: CapabilitySet) {
    sandbox.keep_only_capabilities(
        !capabilities.bits(),
        "a network rule needs to drop capabilities",
    );
}

impl Mechanism for NoNetwork {
    fn denies_all_network(&self) -> bool {
        true
    }

    fn prepare<'a>(&'a self, sandbox: &mut Sandbox<'a, '_>) -> Result<(), Error> {
        sandbox.require(Step::Seccomp, "--network none (--no-network) needs seccomp");
        filter::allow_only(&mut sandbox.seccomp, &[]);
        if !sandbox.context.spec.shield {
            // The socket that lists interfaces could otherwise change them.
            drop_capabilities(sandbox, CapabilitySet::NET_ADMIN);
        }
        sandbox.on_finish(|launch, result| {
            result.enforce("no_network", true, launch.holders(&[Step::Seccomp]));
            result.enforce("network", "none", launch.holders(&[Step::Seccomp]));
            hints::add(
                result,
                Access {
                    loopback: false,
                    proxy: false,
                },
                &network::Observed::default(),
            );
        });
        Ok(())
    }
}

impl Mechanism for LimitedNetwork {
    fn prepare<'a>(&'a self, sandbox: &mut Sandbox<'a, '_>) -> Result<(), Error> {
        let access = Access {
            loopback: self.loopback,
            proxy: !self.hosts.is_empty(),
        };
        let rules = network::Rules {
            loopback: self.loopback,
            hosts: self.hosts.clone(),
            upstreams: self.upstreams.clone(),
        };
        let network = network::start(&rules, sandbox.context.isolation().is_some())?;
        sandbox.keeper_threads.extend(network.threads);
        if let Some(proxy) = &network.proxy {
            let given = sandbox.context.spec.environment.variables(None, &[]);
            sandbox
                .prepared
                .variables
                .extend(proxy.variables(|name| crate::settings::variable(&given, name)));
        }
        let is_brokered = matches!(network.backend, Backend::Broker { .. });
        if let Backend::Broker {
            sockets,
            namespace_refused,
        } = network.backend
        {
            let lacking = namespace_refused.map_or("the namespaces of --isolate".into(), |errno| {
                format!("a network namespace, which was refused ({})", reason(errno))
            });
            let flag = if access.proxy {
                "--allow-host"
            } else {
                "--network loopback"
            };
            use_broker(sandbox, sockets).map_err(|why| error!("{flag} needs {lacking}, or else the supervisor to make the job's sockets, but {why}"))?;
        }
        // Even in a namespace, since some families, such as vsock, reach past one.
        sandbox.require(
            Step::Seccomp,
            "--network loopback and --allow-host need seccomp",
        );
        filter::allow_only(&mut sandbox.seccomp, &filter::IP_FAMILIES);
        if !self.loopback && sandbox.landlock_abi().is_ok_and(|abi| abi >= ABI_TCP) {
            sandbox.landlock.denied_tcp |= LANDLOCK_ACCESS_NET_BIND_TCP;
        }
        let observer = network.observer;
        sandbox.on_finish(move |launch, result| {
            let mut by = if is_brokered {
                [
                    launch.holders(&[Step::Landlock, Step::Seccomp]),
                    vec!["supervisor"],
                ]
                .concat()
            } else {
                [vec!["namespaces"], launch.holders(&[Step::Seccomp])].concat()
            };
            result.enforce(
                "network",
                if self.loopback { "loopback" } else { "none" },
                by.clone(),
            );
            if access.proxy {
                by.push("supervisor");
                by.dedup();
                result.enforce("allow_host", self.hosts.len(), by);
            }
            let observed = observer.observed();
            result.denied_hosts = observed
                .refused_requests
                .iter()
                .map(|refusal| refusal.target.to_string())
                .collect();
            hints::add(result, access, &observed);
        });
        Ok(())
    }
}

fn use_broker(sandbox: &mut Sandbox<'_, '_>, sockets: Sockets) -> Result<(), Error> {
    match sandbox.landlock_abi() {
        Ok(ABI_TCP..) => Ok(()),
        Ok(abi) => Err(format!("it has ABI {abi}")),
        Err(errno) => Err(reason(errno)),
    }
    .map_err(|why| error!("this host lacks the Landlock of Linux 6.7 ({why})"))?;
    filter::notify_broker(sandbox.add_service(sockets)?);
    sandbox.landlock.denied_tcp |= LANDLOCK_ACCESS_NET_CONNECT_TCP;
    sandbox.require(
        Step::Landlock,
        "--network loopback and --allow-host need Landlock",
    );
    // Either would let the job lead a socket off loopback.
    drop_capabilities(sandbox, CapabilitySet::NET_RAW | CapabilitySet::NET_ADMIN);
    Ok(())
}

#[rustfmt::skip]
pub fn checks(pair: &Pair) -> Vec<Check> {
    let rules = ["--network", "loopback", "--allow-host", "localhost"];
    let isolated = pair.run(&[&rules[..], &["--isolate", "always"]].concat()).map_err(|failure| failure.message);
    let namespace = isolated.and_then(|result| require(result["enforcement"]["network"]["by"][0] == "namespaces", "the kernel refused it"));
    vec![
        Check::new("seccomp", pair.works(&["--no-network"]), "--no-network works", "--no-network refuses to run the job"),
        Check::new("socket_broker", pair.works(&rules), "--network loopback and --allow-host work without --isolate", "without --isolate, --network loopback and --allow-host refuse to run the job"),
        Check::new("net_namespace", namespace, "under --isolate, --network loopback and --allow-host give the job a loopback of its own", "--isolate gives the job no loopback of its own"),
    ]
}
