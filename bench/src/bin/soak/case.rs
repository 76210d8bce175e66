//! One job of the soak, with its caller's habits and what befalls it. The seed decides all of it.

use crate::features::{Features, Network};
use crate::work::{ERROR, Work, ending};
use curfew_tests::is_root;
use fastrand::Rng;
use rustix::process::{Resource, Signal};
use std::fmt::{self, Display};
use std::time::Duration;

pub const RESULT_FILE: &str = "result.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    StatusOnly,
    Json,
    File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    Supervisor,
    Group,
    Keeper,
    /// The front and the keeper, so that neither can clean up after the other.
    Both,
}

#[derive(Clone, Copy, Debug)]
pub struct Blow {
    pub signal: Signal,
    pub victim: Victim,
    pub after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    FullDisk,
    /// RLIMIT_NOFILE.
    FewFds(u8),
    /// RLIMIT_NPROC. The front, the keeper and the command take one each.
    FewProcesses(u8),
}

pub struct Case {
    pub work: Work,
    pub features: Features,
    pub report: Report,
    pub blow: Option<Blow>,
    pub fault: Option<Fault>,
    pub slow_reader: bool,
    pub unprivileged: bool,
    scratch: bool,
    pub same_group: bool,
}

impl Case {
    pub fn new(seed: u64, index: u64) -> Self {
        let rng = &mut Rng::with_seed(Rng::with_seed(seed).u64(..) ^ index).fork();
        let mut features = Features::any(rng);
        let (mut work, mut blow, fault) = match rng.u8(..20) {
            0..10 => (any_work(rng), None, None),
            10..16 => (any_work(rng), Some(blow(rng)), None),
            16..18 => (Work::endless(rng), Some(blow(rng)), None),
            _ => faulty(rng),
        };
        // RLIMIT_NPROC does not bind root.
        let unprivileged = rng.bool() || matches!(fault, Some(Fault::FewProcesses(_)));
        // The cgroup is delegated to our own uid.
        features.cgroup &= !(unprivileged && is_root());
        match fault {
            // A dialer would want fds of its own.
            Some(Fault::FewFds(_)) => _ = features.network.take_if(|it| *it != Network::None),
            Some(_) => features = Features::default(),
            None => {}
        }
        let same_group = rng.u8(..5) == 0 && !features.pty;
        if let Some(blow) = &mut blow {
            // With both gone, only the kernel is left to end the job: its namespace, or its own group.
            let kernel_ends_it = features.is_isolated() || !(work.detaches() || same_group);
            if blow.victim == Victim::Both && !kernel_ends_it {
                blow.victim = Victim::Supervisor;
            }
            // A SIGTERM that is only passed on need not end it.
            if features.forwards() && work.endings.is_empty() {
                blow.signal = Signal::KILL;
            }
        }
        if features.merges() {
            work.merge(blow.is_some() || fault.is_some());
        }
        let report = match blow {
            _ if fault.is_some() => Report::Json,
            // A keeper that is killed while it prints leaves half a result on stdout.
            Some(Blow {
                victim: Victim::Keeper | Victim::Both,
                ..
            }) => Report::File,
            _ => rng
                .choice([Report::StatusOnly, Report::Json, Report::File])
                .unwrap(),
        };
        let (slow_reader, scratch) = (rng.u8(..4) == 0, rng.bool());
        if fault.is_none() {
            features.add_costly(rng);
        }
        Self {
            work,
            features,
            report,
            blow,
            fault,
            slow_reader,
            unprivileged,
            scratch,
            same_group,
        }
    }

    /// What it is counted as.
    pub fn kind(&self) -> &'static str {
        match (self.fault, self.blow) {
            (Some(Fault::FullDisk), _) => "full disk",
            (Some(Fault::FewFds(_)), _) => "too few fds",
            (Some(Fault::FewProcesses(_)), _) => "failing fork",
            (None, Some(blow)) => match (blow.victim, blow.signal) {
                (Victim::Keeper, _) => "SIGKILL to the keeper",
                (Victim::Both, _) => "SIGKILL to both",
                (_, Signal::KILL) => "SIGKILL",
                _ => "SIGTERM",
            },
            (None, None) => self.work.kind,
        }
    }

    /// The command line. Whatever stands in front of the supervisor execs it.
    pub fn line(&self) -> String {
        let work = &self.work;
        let setup = self.fault.map(set_up).unwrap_or_default();
        let wall = work
            .wall
            .map(|wall| format!("--wall {}", wall.as_secs_f64()));
        let cpu = work.cpu.map(|cpu| format!("--cpu {}", cpu.as_secs_f64()));
        let (cap, file) = (
            format!("--output {}", work.cap),
            format!("--result {RESULT_FILE}"),
        );
        let litter = r#"sh -c 'echo >"$TMPDIR/litter"; exec "$@"' sh"#;
        let words = [
            (&*setup, true),
            (r#"sh -c 'exec "$@" 9<>state' sh"#, self.features.session),
            ("supervisor -q --grace 20ms", true),
            // It is also all the time that a cancel leaves for reading the result, and a flood's is long.
            ("--cancel-grace 30ms", work.kind != "flood"),
            (&self.features.flags(), true),
            (&cap, true),
            (&work.flags, true),
            (&wall.unwrap_or_default(), true),
            (&cpu.unwrap_or_default(), true),
            ("--on-output-limit truncate", work.truncate),
            ("--on-output-limit kill", !work.truncate),
            ("--json", self.report == Report::Json),
            (&file, self.report == Report::File),
            ("--result full/result", self.fault == Some(Fault::FullDisk)),
            ("--scratch", self.scratch),
            ("--same-group", self.same_group),
            ("--", true),
            (litter, self.scratch && self.fault.is_none()),
            (self.features.dialer().unwrap_or_default(), true),
            (&work.command(), true),
        ];
        let words = words
            .into_iter()
            .filter(|(word, used)| *used && !word.is_empty());
        words.map(|(word, _)| word).collect::<Vec<_>>().join(" ")
    }
}

impl Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            blow,
            slow_reader,
            unprivileged,
            ..
        } = self;
        let line = self.line();
        write!(
            out,
            "{line} # {blow:?}, slow reader: {slow_reader}, unprivileged: {unprivileged}"
        )
    }
}

/// The kinds that take the most CPU time are the rarest.
fn any_work(rng: &mut Rng) -> Work {
    match rng.u16(..1000) {
        0..270 => Work::flood(rng),
        270..520 => Work::daemon(rng),
        520..540 => Work::reforker(rng),
        540..780 => Work::race(rng),
        780..890 => Work::overrun(rng),
        _ => Work::just_under(rng),
    }
}

fn blow(rng: &mut Rng) -> Blow {
    let (signal, victim) = match rng.u8(..11) {
        0..2 => (Signal::TERM, Victim::Supervisor),
        2..4 => (Signal::TERM, Victim::Group),
        4..6 => (Signal::KILL, Victim::Supervisor),
        6..8 => (Signal::KILL, Victim::Group),
        8 => (Signal::KILL, Victim::Keeper),
        _ => (Signal::KILL, Victim::Both),
    };
    // Every order of magnitude is as likely, so that start-up gets its share.
    let scale = rng.u32(6..19);
    let after = Duration::from_micros(rng.u64(..1 << scale));
    Blow {
        signal,
        victim,
        after,
    }
}

fn faulty(rng: &mut Rng) -> (Work, Option<Blow>, Option<Fault>) {
    let (work, fault) = match rng.u8(..4) {
        0 => {
            let mut work = Work::daemon(rng);
            work.endings = vec![ERROR];
            (work, Fault::FullDisk)
        }
        1 => {
            let room = rng.u8(1..=3);
            let end = if room < 3 {
                ERROR
            } else {
                ending("exited", 99)
            };
            (Work::forker(rng, end), Fault::FewProcesses(room))
        }
        _ => {
            let mut work = rng
                .choice([Work::flood, Work::race, Work::overrun])
                .unwrap()(rng);
            work.endings.push(ERROR);
            (work, Fault::FewFds(rng.u8(3..20)))
        }
    };
    (work, None, Some(fault))
}

fn set_up(fault: Fault) -> String {
    match fault {
        Fault::FullDisk => concat!(
            "unshare -r -m sh -ec 'mkdir full; mount -t tmpfs -o size=1 none full;",
            r#" echo >full/ballast; exec "$@"' sh"#
        )
        .into(),
        Fault::FewFds(fds) => format!("caller limit {} {fds} --", Resource::Nofile as u32),
        // A user namespace has a count of its own.
        Fault::FewProcesses(room) => format!(
            "unshare -r caller limit {} {room} --",
            Resource::Nproc as u32
        ),
    }
}
