//! The variables that send the job's programs to the proxy.

use curfew_proxy::Rule;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

/// The usual ones, and those that override a proxy in a tool's own configuration.
const PROXY_URL: [&str; 12] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
    "PIP_PROXY",
];

const LOOPBACK_HOSTS: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];
/// Keeps git's variable well below the 128 KiB that one may have.
const MAX_GIT_HOSTS: usize = 100;

pub struct ProxySettings {
    pub(super) address: SocketAddr,
    pub(super) hosts: Vec<Rule>,
    /// Whether programs are told to reach loopback without the proxy.
    pub(super) loopback_is_direct: bool,
}

pub fn proxy_variable_names() -> impl Iterator<Item = String> {
    let any = ProxySettings {
        address: ([0; 4], 0).into(),
        hosts: Vec::new(),
        loopback_is_direct: false,
    };
    any.variables(|_| None)
        .into_iter()
        .map(|(name, _)| name.to_string_lossy().into_owned())
}

impl ProxySettings {
    /// `given` returns the value that a variable would have had in the job, for those that are added to.
    pub fn variables<'a>(
        &self,
        given: impl Fn(&str) -> Option<&'a OsStr>,
    ) -> Vec<(OsString, OsString)> {
        let url = format!("http://{}", self.address);
        let direct = if self.loopback_is_direct {
            &LOOPBACK_HOSTS[..]
        } else {
            &[]
        };
        let extended = |name: &'static str, words: Vec<String>| {
            let mut value = given(name).unwrap_or_default().to_owned();
            value.push(if value.is_empty() { "" } else { " " });
            value.push(words.join(" "));
            (name, value)
        };
        let urls = PROXY_URL.map(|name| (name, url.clone().into()));
        let exceptions = ["NO_PROXY", "no_proxy"].map(|name| (name, direct.join(",").into()));
        let others = [
            ("NODE_USE_ENV_PROXY", "1".into()),
            extended("JAVA_TOOL_OPTIONS", self.java_options(direct)),
            extended("GIT_CONFIG_PARAMETERS", self.git_settings(&url)),
        ];
        let all = urls.into_iter().chain(exceptions).chain(others);
        all.map(|(name, value)| (name.into(), value)).collect()
    }

    fn java_options(&self, direct: &[&str]) -> Vec<String> {
        let (ip, port) = (self.address.ip(), self.address.port());
        let direct = direct.join("|").replace("::1", "[::1]");
        vec![
            format!("-Dhttp.proxyHost={ip} -Dhttp.proxyPort={port}"),
            format!("-Dhttps.proxyHost={ip} -Dhttps.proxyPort={port}"),
            format!("-Dhttp.nonProxyHosts={direct}"),
        ]
    }

    /// As `git -c` passes them on. git prefers `http.proxy` to the variables, and a host's own
    /// `http.URL.proxy` to that.
    fn git_settings(&self, url: &str) -> Vec<String> {
        let mut settings = vec![format!("'http.proxy={url}'")];
        for host in self.hosts.iter().take(MAX_GIT_HOSTS) {
            settings.extend(
                ["http", "https"].map(|scheme| format!("'http.{scheme}://{host}.proxy={url}'")),
            );
        }
        settings
    }
}
