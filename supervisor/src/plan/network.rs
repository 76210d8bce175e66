//! The rules on UNIX sockets and on the network.

use super::landlock::{ABI_SIGNALS, ABI_SOCKETS, ABI_TCP, CONNECT};
use super::promise::Holder;
use super::{CallRule, Draft, Refusal, Service};
use crate::error::reason;
use crate::settings::{Network, Role, Sockets};
use curfew_common::note::Step;
use linux_raw_sys::landlock::{
    LANDLOCK_ACCESS_NET_BIND_TCP, LANDLOCK_ACCESS_NET_CONNECT_TCP,
    LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
};
use rustix::thread::CapabilitySet;

const NO_NAMED_SOCKETS: &str = "before Linux 7.1, closing outside sockets leaves the job no UNIX sockets of its own but connected pairs";
const OPEN_SOCKETS: &str = "without the Landlock of Linux 7.1, the job can reach UNIX sockets outside its roots, such as Docker's";
const DROPS_CAPABILITIES: &str = "a network rule needs to drop capabilities";

/// What keeps the job from going round the proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkBackend {
    /// A network namespace with nothing but loopback in it.
    Namespace,
    /// Landlock denies every TCP connection, and the broker makes those that are allowed.
    Broker,
}

impl Draft<'_> {
    pub(super) fn sockets(&mut self) -> Result<(), Refusal> {
        let (places, sockets) = (&self.host.places, self.containment.sockets);
        if sockets == Sockets::All {
            return Ok(());
        }
        let mut by = Vec::new();
        if self.abi >= ABI_SOCKETS {
            self.plan.landlock.handled |= CONNECT;
            let is_open =
                |role| role == Role::Socket || role == Role::Root && sockets == Sockets::InRoots;
            for place in places.all.iter().filter(|place| is_open(place.role)) {
                self.plan.landlock.grant(&place.path, CONNECT);
            }
            self.require(Step::Landlock, "closing outside sockets needs Landlock");
            by.push(Holder::LANDLOCK);
        } else if sockets == Sockets::InRoots {
            self.caveat(OPEN_SOCKETS);
        } else if places.with_role(Role::Socket).next().is_none() {
            self.forbid(CallRule::AddressableSockets);
            self.forbid(CallRule::Rings);
            self.require(
                Step::Seccomp,
                "closing outside sockets needs Landlock or seccomp",
            );
            self.caveat(NO_NAMED_SOCKETS);
            by.push(Holder::SECCOMP);
        } else {
            return Err(Refusal::AllowSocket);
        }
        if self.abi >= ABI_SIGNALS {
            self.plan.landlock.scopes |= LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET;
        }
        match sockets {
            Sockets::InRoots => self.promise("sockets", "roots", by),
            _ => self.promise("no-outside-sockets", true, by),
        }
        Ok(())
    }

    pub(super) fn network(&mut self) -> Result<(), Refusal> {
        let Some(network) = &self.containment.network else {
            return Ok(());
        };
        // A ring can make sockets.
        self.forbid(CallRule::Rings);
        if network.is_closed() {
            self.close_network();
            return Ok(());
        }
        // Even in a namespace, since some families, such as vsock, reach past one.
        self.forbid(CallRule::NonIpSockets);
        self.require(
            Step::Seccomp,
            "--network loopback and --allow-host need seccomp",
        );
        if !network.loopback && self.abi >= ABI_TCP {
            self.plan.landlock.denied_tcp |= LANDLOCK_ACCESS_NET_BIND_TCP;
        }
        let mut by = if self.isolated && self.host.lacks.network_namespace.is_none() {
            self.plan.network = Some(NetworkBackend::Namespace);
            vec![Holder::NAMESPACES, Holder::SECCOMP]
        } else {
            self.use_broker(network)?;
            vec![Holder::LANDLOCK, Holder::SECCOMP, Holder::SUPERVISOR]
        };
        self.promise(
            "network",
            if network.loopback { "loopback" } else { "none" },
            by.clone(),
        );
        if network.has_proxy() {
            if self.plan.network == Some(NetworkBackend::Namespace) {
                by.push(Holder::SUPERVISOR);
            }
            self.promise("allow-host", network.hosts.len(), by);
        }
        Ok(())
    }

    /// The proxy has a thread, and a second one in the job's network if that has servers to reach.
    pub(super) fn network_threads(&self) -> u64 {
        match &self.containment.network {
            Some(network) if network.has_proxy() => {
                1 + u64::from(
                    network.loopback && self.plan.network == Some(NetworkBackend::Namespace),
                )
            }
            _ => 0,
        }
    }

    fn close_network(&mut self) {
        self.forbid(CallRule::NetworkSockets);
        self.require(Step::Seccomp, "--network none (--no-network) needs seccomp");
        if !self.containment.shield {
            // The socket that lists interfaces could otherwise change them.
            self.keep_only_capabilities(!CapabilitySet::NET_ADMIN.bits(), DROPS_CAPABILITIES);
        }
        self.promise("no-network", true, [Holder::SECCOMP]);
        self.promise("network", "none", [Holder::SECCOMP]);
    }

    fn use_broker(&mut self, network: &Network) -> Result<(), Refusal> {
        let lacks_landlock =
            |why| Some(format!("this host lacks the Landlock of Linux 6.7 ({why})"));
        let obstacle = match self.host.landlock {
            Ok(ABI_TCP..) => self.serve(Service::Sockets).map(Into::into),
            Ok(abi) => lacks_landlock(format!("it has ABI {abi}")),
            Err(errno) => lacks_landlock(reason(errno)),
        };
        if let Some(why) = obstacle {
            let flag = if network.has_proxy() {
                "--allow-host"
            } else {
                "--network loopback"
            };
            let lacking = match &self.host.lacks.network_namespace {
                Some(why) => format!("a network namespace, which was refused ({why})"),
                None => "the namespaces of --isolate".into(),
            };
            return Err(Refusal::Network { flag, lacking, why });
        }
        self.plan.network = Some(NetworkBackend::Broker);
        self.plan.landlock.denied_tcp |= LANDLOCK_ACCESS_NET_CONNECT_TCP;
        self.require(
            Step::Landlock,
            "--network loopback and --allow-host need Landlock",
        );
        // Either would let the job lead a socket off loopback.
        let raw = CapabilitySet::NET_RAW | CapabilitySet::NET_ADMIN;
        self.keep_only_capabilities(!raw.bits(), DROPS_CAPABILITIES);
        Ok(())
    }
}
