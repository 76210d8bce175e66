//! `supervisor doctor`: tries each mechanism on this host, as this user.

use crate::cli::{Arguments, Id};
use crate::contain::{ABI_CONFINE, ABI_SIGNALS};
use crate::error::{Context, Error, reason};
use crate::host::{self, NO_PROC, NO_SUBREAPER, OPEN_SIGNALS, OPEN_TRACING, ROUGH_MEMORY};
use crate::job::listed_children;
use crate::output::print;
use crate::procfs::{self, Entry, kilobyte_lines};
use crate::start::launcher;
use crate::sys;
use curfew_common::{VERSION, exit};
use rustix::process::{Resource, Signal, getegid, geteuid, getpid, pidfd_send_signal};
use serde::Serialize;
use serde_json::Value;
use std::fmt::Write;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, Stdio};

type Trial = Result<(), String>;

#[derive(Serialize)]
struct Check {
    name: &'static str,
    works: bool,
    /// Why not.
    detail: Option<String>,
    consequence: &'static str,
}

#[derive(Serialize)]
struct Diagnosis {
    version: &'static str,
    uid: u32,
    landlock_abi: Option<u32>,
    checks: Vec<Check>,
}

/// Exits 0 if jobs can run at all.
pub fn run(arguments: &Arguments) -> Result<u8, Error> {
    arguments.mistake.clone().map_or(Ok(()), Err)?;
    sys::signal::restore_default(Signal::CHILD);
    let pair = Pair {
        supervisor: launcher::own_path()?,
        launcher: launcher::locate(arguments.last(Id::Launcher).map(AsRef::as_ref))?,
    };
    let diagnosis = Diagnosis {
        version: VERSION,
        uid: geteuid().as_raw(),
        landlock_abi: sys::landlock::abi().ok(),
        checks: checks(&pair),
    };
    let mut text = String::new();
    if arguments.has(Id::Json) {
        text = serde_json::to_string(&diagnosis).cannot("write the answer")? + "\n";
    } else {
        for Check {
            name,
            works,
            detail,
            consequence,
        } in &diagnosis.checks
        {
            let detail = detail
                .as_ref()
                .map(|detail| format!(" ({detail})"))
                .unwrap_or_default();
            let _ = writeln!(
                text,
                "{:<4}{name:<15}{consequence}{detail}",
                if *works { "ok" } else { "NO" }
            );
        }
    }
    print(text.as_bytes())?;
    Ok(if diagnosis.checks[0].works {
        0
    } else {
        exit::ERROR
    })
}

fn checks(pair: &Pair) -> Vec<Check> {
    let has_proc = procfs::is_usable();
    let plain = pair.run(&[]);
    let shield = |layer: &str| {
        let by =
            plain.as_ref().map_err(|_| "no job runs")?["enforcement"]["shield"]["by"].as_array();
        require(
            by.is_some_and(|by| by.contains(&layer.into())),
            "the kernel refused it",
        )
    };
    // Only a real keeper can tell: gVisor accepts the call from PID 1 alone.
    let subreaper = plain
        .clone()
        .map_err(|_| "no job runs".to_owned())
        .and_then(|result| {
            let lacking = result["caveats"]
                .as_array()
                .is_some_and(|all| all.contains(&NO_SUBREAPER.into()));
            require(!lacking, "the kernel refused it")
        });
    let abi = sys::landlock::abi().map_err(reason);
    let landlock = |least| {
        abi.clone()
            .and_then(|abi| require(abi >= least, &format!("Landlock has ABI {abi}")))
    };
    let own = Entry::open(getpid()).ok().flatten().filter(|_| has_proc);
    let rollup = own
        .and_then(|own| own.read("smaps_rollup").ok()?)
        .and_then(|text| kilobyte_lines(&text, &["Pss_Anon"]));
    let other_user = if (geteuid().as_raw(), getegid().as_raw()) == (65534, 65534) {
        "65533"
    } else {
        "65534"
    };
    let job = |flags: &[&str]| pair.run(flags).map(drop);

    // The name, the trial, and what follows if it works and if not.
    #[rustfmt::skip]
    let rows: [(_, Trial, _, _); 16] = [
        ("launcher", plain.clone().map(drop), "jobs run, under their rlimits and the wall, idle and output limits", "no job can run"),
        ("proc", require(has_proc, "it is not mounted for this PID namespace"), "CPU time, memory and processes are limited for the whole job", NO_PROC),
        ("subreaper", subreaper, "every descendant is cleaned up, however it detached", NO_SUBREAPER),
        ("children", require(has_proc && matches!(listed_children(), Ok(Some(_))), "/proc has no children files"), "watching reads only the job's own processes", "finding the job's processes takes a search of all, which is slower"),
        ("smaps_rollup", require(rollup.is_some(), "/proc gives no Pss_Anon"), "shared memory counts once, and mapped files are free", if host::splits_resident_size() { "pages that forks share count once for each" } else { ROUGH_MEMORY }),
        ("pidfd", try_pidfd(), "a signal can't hit a stranger that has taken over a pid", "signals go by pid, just after the process was seen to be the job's"),
        ("close_range", sys::fd::close_range_on_exec().map_err(reason), "the caller's other fds are kept from the job in one call", "they are kept from the job one by one, which is slower"),
        ("rlimit_nproc", try_nproc(pair), "the kernel backs --processes with a hard bound", "only sampling holds --processes, so a fork storm can overshoot it further"),
        ("rlimit_data", require(host::data_limit_works(), "it does not cover mmap"), "without /proc, each process's memory would still be bounded", "without /proc, nothing would hold --memory"),
        ("no_new_privs", shield("no_new_privs").and(shield("capabilities")), "the job gains nothing by setuid, and has at most Docker's capabilities", "the job may keep or gain privileges"),
        ("landlock", landlock(1).and(shield("landlock")), "the job can't trace outsiders or read their environment", OPEN_TRACING),
        ("signal_scope", landlock(ABI_SIGNALS).and(shield("landlock")), "the job can't signal anything outside itself", OPEN_SIGNALS),
        ("confine", landlock(ABI_CONFINE).and_then(|()| job(&["--confine", "write", "--root", "/"])), "--confine works", "--confine refuses to run the job"),
        ("seccomp", job(&["--no-network"]), "--no-network works", "--no-network refuses to run the job"),
        ("user", job(&["--user", other_user]).or_else(|why| require(why.starts_with("cannot run"), &why)), "--user works", "--user refuses to run the job"),
        ("scratch", job(&["--scratch"]), "--scratch works", "--scratch and --confine refuse to run the job"),
    ];
    let check = |(name, trial, if_works, if_not): (_, Trial, _, _)| {
        let works = trial.is_ok();
        Check {
            name,
            works,
            detail: trial.err(),
            consequence: if works { if_works } else { if_not },
        }
    };
    rows.into_iter().map(check).collect()
}

struct Pair {
    supervisor: PathBuf,
    launcher: PathBuf,
}

impl Pair {
    /// Runs a real job. The launcher is the one program that is sure to be there.
    fn run(&self, flags: &[&str]) -> Result<Value, String> {
        let mut command = Command::new(&self.supervisor);
        command
            .env_clear()
            .envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        command
            .args(["--json", "--quiet", "--wall", "10", "--policy", "off"])
            .args(flags);
        command
            .arg("--launcher")
            .arg(&self.launcher)
            .arg("--")
            .arg(&self.launcher)
            .arg("--version");
        // A root may have no /dev/null.
        let output = command.stdin(Stdio::inherit()).output().map_err(reason)?;
        let result: Value =
            serde_json::from_slice(&output.stdout).map_err(|_| "the supervisor gave no result")?;
        require(
            output.status.success(),
            result["message"].as_str().unwrap_or("the trial job failed"),
        )?;
        Ok(result)
    }
}

fn require(condition: bool, otherwise: &str) -> Trial {
    if condition {
        Ok(())
    } else {
        Err(otherwise.into())
    }
}

fn try_pidfd() -> Trial {
    require(procfs::is_usable(), "it is used through /proc")?;
    let own = std::fs::File::open("/proc/self").map_err(reason)?;
    pidfd_send_signal(own, Signal::URG).map_err(reason)
}

fn try_nproc(pair: &Pair) -> Trial {
    let mut command = Command::new(&pair.supervisor);
    command.arg("--version").stdin(Stdio::inherit());
    let started = host::under_rlimit(Resource::Nproc, 0, || command.output()).map_err(reason)?;
    require(
        started.is_err_and(|error| error.kind() == ErrorKind::WouldBlock),
        "it does not bind this user",
    )
}
