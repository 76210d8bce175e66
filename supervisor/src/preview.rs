//! `supervisor plan`: prints what a job would get on this host, and runs and changes nothing.

use crate::cli::{Arguments, Id, read};
use crate::error::{Context, Error, Quoted};
use crate::host::Host;
use crate::log::BestEffort;
use crate::output::print;
use crate::plan::files::Level;
use crate::plan::mounts::Source;
use crate::plan::{Evidence, Plan, plan};
use crate::sandbox::namespaces::{Side, fork_isolated};
use crate::sandbox::{Threads, ThreadsError, View};
use crate::settings::{Overflow, Settings};
use crate::{network, probe, sys};
use rustix::process::{Signal, WaitOptions, waitpid};
use serde::Serialize;
use serde_json::{Map, Value};
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

#[derive(Serialize)]
struct Preview {
    cwd: String,
    roots: Vec<String>,
    /// `None` for anywhere, but for the two lists below.
    write: Option<Vec<String>>,
    read: Option<Vec<String>>,
    read_only: Vec<String>,
    hidden: Vec<String>,
    network: NetworkPreview,
    variables: Vec<String>,
    /// Whether the job runs on past the cap on its output.
    truncates_output: bool,
    enforcement: Map<String, Value>,
    caveats: Vec<String>,
}

#[derive(Serialize)]
struct NetworkPreview {
    reach: &'static str,
    hosts: Vec<String>,
}

pub fn run(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<u8, Error> {
    sys::signal::restore_default(Signal::CHILD);
    let settings = read::settings(arguments, caller)?;
    let has_command = arguments.has_text() || !arguments.command.is_empty();
    let mut command = has_command
        .then(|| read::command::read(arguments))
        .transpose()?;
    // It notes what a new session is to hold fixed, and refuses where that has changed.
    if let Some(command) = &mut command {
        read::session::read(arguments, command)?;
    }
    let mut host = probe::host(&settings, command.as_ref(), caller, None)?;
    let preview = Preview::new(&settings, &try_host(&settings, &mut host)?);
    let text = match arguments.has(Id::Json) {
        true => serde_json::to_string(&preview).cannot("write the plan")? + "\n",
        false => preview.to_text(),
    };
    print(text.as_bytes()).map(|()| 0)
}

/// Plans as a run would, with the attempts that show what the host lacks.
fn try_host(settings: &Settings, host: &mut Host) -> Result<Plan, Error> {
    let first = plan(settings, host)?;
    if let Some(mounts) = &first.mounts {
        let (mut ours, mut childs) = UnixStream::pair().cannot("make a socket pair")?;
        match fork_isolated(host.capabilities) {
            Ok(Side::Keeper(entry)) => {
                // The job's own folders have not been made, so the view is tried without them.
                entry.map(|entry| entry.complete(|| View::build(mounts, "/".as_ref())));
                start_threads(settings, host).or_log("plan in the namespaces");
                let lacks = [&host.lacks.listener, &host.lacks.network_namespace]
                    .map(|why| why.as_deref().unwrap_or_default());
                childs
                    .write_all(lacks.join("\n").as_bytes())
                    .or_log("report a trial");
                sys::process::exit(0);
            }
            Ok(Side::Front(child)) => {
                drop(childs);
                let mut answer = String::new();
                ours.read_to_string(&mut answer)
                    .cannot("try the namespaces")?;
                waitpid(Some(child), WaitOptions::empty()).or_log("reap a trial");
                let mut lacks = answer
                    .split('\n')
                    .map(|why| (!why.is_empty()).then(|| why.to_owned()));
                (host.lacks.listener, host.lacks.network_namespace) =
                    (lacks.next().flatten(), lacks.next().flatten());
                return Ok(plan(settings, host)?);
            }
            Err(why) => host.lacks.namespaces = Some(why),
        }
    }
    start_threads(settings, host)
}

fn start_threads(settings: &Settings, host: &mut Host) -> Result<Plan, Error> {
    loop {
        let planned = plan(settings, host)?;
        match Threads::start(settings, &planned, &mut host.lacks) {
            Ok(_) => return Ok(planned),
            Err(ThreadsError::PlanAgain) => {}
            Err(ThreadsError::Failed(error)) => return Err(error),
        }
    }
}

impl Preview {
    fn new(settings: &Settings, plan: &Plan) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        // Where the level rises to this one from below, or falls to it from above.
        let borders = |level: Level, rises: bool| -> Vec<String> {
            let Some(rules) = &plan.files else {
                return Vec::new();
            };
            let zones = rules
                .borders()
                .filter(|zone| zone.level == level && (level > rules.level_around(zone)) == rises);
            zones.map(|zone| text(&zone.path)).collect()
        };
        let everywhere = plan
            .files
            .as_ref()
            .map_or(Level::Write, |rules| rules.level_at("/".as_ref()));
        let mut write = borders(Level::Write, true);
        let mounts = plan.mounts.iter().flat_map(|mounts| &mounts.list);
        write.extend(
            mounts
                .filter(|(_, source)| *source == Source::Private)
                .map(|(path, _)| text(path)),
        );
        let rules = settings.containment.network.as_ref();
        let mut variables: Vec<_> = plan
            .environment
            .variables(&[])
            .iter()
            .map(|(name, _)| name.to_string_lossy().into_owned())
            .collect();
        if rules.is_some_and(|rules| rules.has_proxy()) {
            variables.extend(network::proxy_variable_names());
            variables.sort();
            variables.dedup();
        }
        let holds = |evidence| match evidence {
            Evidence::Step(step) => plan.attempts(step),
            Evidence::Rlimit(rlimit) => plan.limits.rlimit(rlimit).is_some(),
        };
        let enforcement = plan.promises.enforcement(holds).into_iter();
        Self {
            cwd: text(&plan.cwd),
            roots: plan.roots.iter().map(|root| text(root)).collect(),
            read: (everywhere < Level::Read)
                .then(|| [borders(Level::Read, true), write.clone()].concat()),
            write: (everywhere < Level::Write).then_some(write),
            read_only: borders(Level::Read, false),
            hidden: borders(Level::Hidden, false),
            network: NetworkPreview {
                reach: rules.map_or(
                    "all",
                    |rules| if rules.loopback { "loopback" } else { "none" },
                ),
                hosts: rules
                    .iter()
                    .flat_map(|rules| &rules.hosts)
                    .map(ToString::to_string)
                    .collect(),
            },
            variables,
            truncates_output: settings.overflow == Overflow::Truncate,
            enforcement: enforcement
                .map(|(flag, held)| (flag, serde_json::json!(held)))
                .collect(),
            caveats: plan.promises.caveats(holds),
        }
    }

    fn to_text(&self) -> String {
        let mut text = String::new();
        let mut add = |label: &str, lines: Vec<String>| {
            for (index, line) in lines.iter().enumerate() {
                text += &format!("{:<12}{line}\n", if index == 0 { label } else { "" });
            }
        };
        let quoted = |paths: &[String]| paths.iter().map(|path| Quoted(path).to_string()).collect();
        let or_anywhere = |paths: &Option<Vec<String>>| {
            paths
                .as_deref()
                .map_or(vec!["anywhere that its user may".into()], quoted)
        };
        add("starts in", quoted(std::slice::from_ref(&self.cwd)));
        add("roots", quoted(&self.roots));
        add("writes", or_anywhere(&self.write));
        add("read-only", quoted(&self.read_only));
        add("reads", or_anywhere(&self.read));
        add("hidden", quoted(&self.hidden));
        add(
            "network",
            [&[self.network.reach.into()], &self.network.hosts[..]].concat(),
        );
        add(
            "variables",
            self.variables
                .chunks(6)
                .map(|names| names.join(" "))
                .collect(),
        );
        let held = self.enforcement.iter().map(|(flag, held)| {
            let by: Vec<_> = held["by"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .collect();
            let by = if by.is_empty() {
                "nothing".into()
            } else {
                by.join(", ")
            };
            format!(
                "{flag} {}, held by {by}",
                held["value"]
                    .as_str()
                    .map_or(held["value"].to_string(), Into::into)
            )
        });
        add("in force", held.collect());
        add("caveats", self.caveats.clone());
        text
    }
}
