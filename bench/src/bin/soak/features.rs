//! The profile, containment and terminal that a job runs under.

use crate::host::HOST;
use curfew_tests::staged;
use fastrand::Rng;

/// The Landlock ABI that a network rule needs where the job has no namespaces.
const ABI_WITH_TCP: i32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    None,
    Loopback,
    Allowlist,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub profile: Option<&'static str>,
    pub isolate: bool,
    pub pty: bool,
    pub disk: bool,
    pub network: Option<Network>,
    pub cgroup: bool,
    pub fresh: bool,
    pub explain: bool,
    pub session: bool,
}

impl Features {
    /// Any that the host has. About a third of the jobs get none.
    pub fn any(rng: &mut Rng) -> Self {
        let profiles = ["agent", "ci", "service", "untrusted"];
        let networks = [Network::None, Network::Loopback, Network::Allowlist];
        let mut features = Self {
            profile: profiles.get(rng.usize(..9)).copied(),
            isolate: rng.u8(..7) == 0,
            pty: rng.u8(..10) == 0,
            disk: rng.u8(..10) == 0,
            network: networks.get(rng.usize(..20)).copied(),
            cgroup: rng.u8(..4) > 0 && HOST.cgroup.is_some(),
            ..Self::default()
        };
        if HOST.landlock_abi == 0 {
            features.profile.take_if(|name| *name == "untrusted");
        }
        features.isolate |= HOST.landlock_abi < ABI_WITH_TCP && features.dialer().is_some();
        features
    }

    /// For a job that has fds, processes and disk space to spare.
    pub fn add_costly(&mut self, rng: &mut Rng) {
        (self.fresh, self.explain, self.session) =
            (rng.u8(..8) == 0, rng.u8(..12) == 0, rng.u8(..10) == 0);
    }

    pub fn is_isolated(&self) -> bool {
        self.isolate || self.profile == Some("untrusted")
    }

    /// Whether stderr goes into stdout.
    pub fn merges(&self) -> bool {
        self.pty || self.profile == Some("agent")
    }

    /// Whether SIGTERM is only passed on, and does not cancel.
    pub fn forwards(&self) -> bool {
        self.profile == Some("service")
    }

    /// What stands in front of the job, so that it uses the network that it is given.
    pub fn dialer(&self) -> Option<&'static str> {
        match self.network? {
            Network::None => None,
            Network::Loopback => Some("dialer loopback"),
            Network::Allowlist => Some("dialer proxy"),
        }
    }

    pub fn flags(&self) -> String {
        let network = self.network.map(|network| match network {
            Network::None => "--network none",
            Network::Loopback => "--network loopback",
            Network::Allowlist => "--allow-host allowed.test",
        });
        let cgroup = HOST.cgroup.as_ref().filter(|_| self.cgroup);
        let is_confined = self.profile == Some("untrusted");
        let flags = [
            self.profile.map(|name| format!("--profile {name}")),
            is_confined.then(|| format!("--read {}", staged("").display())),
            self.isolate.then(|| "--isolate always".into()),
            self.pty.then(|| "--pty".into()),
            self.fresh.then(|| "--copy-in /etc/passwd".into()),
            self.explain.then(|| "--explain".into()),
            self.session.then(|| "--session-fd 9".into()),
            self.disk.then(|| "--disk 8M".into()),
            network.map(Into::into),
            cgroup.map(|folder| format!("--cgroup {}", folder.display())),
        ];
        flags.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// What the job is counted under, besides its kind.
    pub fn names(&self) -> Vec<&'static str> {
        let network = self.network.map(|network| match network {
            Network::None => "no network",
            Network::Loopback => "loopback",
            Network::Allowlist => "allowlist",
        });
        let switches = [
            (self.isolate, "isolate"),
            (self.pty, "pty"),
            (self.disk, "disk"),
            (self.fresh, "fresh"),
            (self.explain, "explain"),
            (self.session, "session"),
            (self.cgroup, "cgroup"),
        ];
        let switches = switches.map(|(is_on, name)| is_on.then_some(name));
        [self.profile, network]
            .into_iter()
            .chain(switches)
            .flatten()
            .collect()
    }
}
