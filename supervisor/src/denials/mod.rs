//! Finds what the job was denied: among the calls that were seen to fail, and in its own complaints.

mod brokered;
mod complaints;
mod judge;
mod tracer;

pub use brokered::BrokeredAttempts;
pub use complaints::read_complaints;
pub use judge::{Access, Judge, Obstacle};
pub use tracer::{Tracer, traced_calls};

use crate::denial::{Denial, Operation};
use crate::error::Quoted;
use crate::git::Undone;
use crate::network::Observed;
use crate::settings::Network;

/// The connections that the proxy and the broker refused.
pub fn of_network(rules: &Network, observed: &Observed) -> Vec<Denial> {
    let direct = observed.refused_connections.iter().map(|address| {
        let mut denial = Denial::connect(&address.to_string(), &address.to_string());
        // Allowing the host would not help a program that ignores the proxy.
        if rules.has_proxy() && !address.ip().is_loopback() {
            denial.allow = ["--no-allow-host", "--network", "all"]
                .map(Into::into)
                .into();
        }
        denial
    });
    observed
        .refused_requests
        .iter()
        .map(Denial::from)
        .chain(direct)
        .collect()
}

pub fn of_git_guard(undone: &Undone) -> Denial {
    let allow = match &undone.lifted_by {
        Some(path) => vec!["--write".into(), path.to_string_lossy().into()],
        None => vec!["--no-guard-git".into()],
    };
    Denial {
        operation: Operation::Write,
        target: undone.path.to_string_lossy().into(),
        allow,
        exact: true,
        detail: Some(format!(
            "it would have made git run a program, so it was undone, and is kept as {}",
            Quoted(&undone.kept)
        )),
    }
}
