//! What a failed job is told of the network rule. Many tools blame something else: pip says that no
//! version of the package exists.

use super::Observed;
use crate::result::JobResult;

const NAMED_REFUSALS: usize = 3;

/// What common programs print when they have no network.
const SYMPTOMS: &[&str] = &[
    "not permitted",
    "EPERM",
    "unreachable",
    "ENETUNREACH",
    "onnection refused",
    "ECONNREFUSED",
    "EAI_AGAIN",
    "ENOTFOUND",
    "name resolution",
    "resolving",
    "not resolve",
    "n't resolve",
    "ailed to resolve",
    "nable to resolve",
    "not known",
    "bad address",
    "UnknownHost",
    "SocketException",
    "ailed to connect",
    "n't connect",
    "not connect",
    "dial tcp",
    "fetch failed",
    "ailed to fetch",
    "ailed to download",
    "No matching distribution",
];

/// What the job may reach, as a hint words it.
#[derive(Clone, Copy)]
pub struct Access {
    pub loopback: bool,
    pub proxy: bool,
}

impl Access {
    fn explanation(self) -> &'static str {
        match (self.loopback, self.proxy) {
            (false, false) => {
                "it has no network, not even loopback; --network loopback, --allow-host HOST or --network all gives it one"
            }
            (true, false) => {
                "it can reach only loopback; --allow-host HOST or --network all gives it more"
            }
            (false, true) => {
                "it can reach only the hosts of --allow-host, and only through the proxy in HTTPS_PROXY; --network loopback adds loopback"
            }
            (true, true) => {
                "it can reach only loopback and, through the proxy in HTTPS_PROXY, the hosts of --allow-host"
            }
        }
    }
}

/// Adds what is known, or else a guess.
pub fn add(result: &mut JobResult, access: Access, seen: &Observed) {
    if result.exit_status == 0 {
        return;
    }
    let explanation = access.explanation();
    let named = seen.refused_requests.iter().take(NAMED_REFUSALS);
    let mut hints: Vec<_> = named
        .map(|refusal| format!("the proxy refused a request, since {refusal}"))
        .collect();
    if let Some(address) = seen.refused_connections.first() {
        hints.push(format!(
            "the job was refused a connection to {address}, since {explanation}"
        ));
    }
    // In a namespace, where Landlock alone refuses a server, the output is all there is to go by.
    let denied_bind = result.output_mentions(&["ermission denied", "EACCES"])
        && result.output_mentions(&["bind", "listen"]);
    if seen.tried_to_serve || access.proxy && !access.loopback && denied_bind {
        hints.push(
            "the job may have failed because it can't serve on a port; --network loopback lets it"
                .into(),
        );
    }
    if seen.made_datagram_socket && result.output_mentions(&["roken pipe", "EPIPE"]) {
        hints.push("the job may have failed because it can't send UDP; with --isolate and --network loopback it can, on loopback".into());
    }
    if seen.unreadable_caller {
        hints.push("a process of the job was not dumpable, as after a change of user, and may have been refused a connection for that; under --isolate it can connect".into());
    }
    if let Some(host) = seen.untunnelled_https.first() {
        hints.push(format!(
            "a program asked the proxy for {host} without CONNECT"
        ));
    }
    if hints.is_empty() && result.failed_by_itself() && result.output_mentions(SYMPTOMS) {
        hints.push(format!("the job may have failed because {explanation}"));
    }
    result.hints.extend(hints);
}
