//! Every flag, defined once. The parser, the help, the man page and the completions read this.

use crate::limit::{Limit, SPECS};
use crate::units::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Run,
    Check,
    Settings,
    Doctor,
    Help,
    Version,
}

/// Each subcommand's name, mode and purpose.
pub const SUBCOMMANDS: [(&str, Mode, &str); 3] = [
    (
        "check",
        Mode::Check,
        "check a command against the policy, without running it",
    ),
    (
        "settings",
        Mode::Settings,
        "print the limits in force, as CURFEW_ variables",
    ),
    ("doctor", Mode::Doctor, "try each mechanism on this host"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    Limit(Limit),
    NoDefaults,
    Grace,
    CancelGrace,
    Json,
    Result,
    ResultFd,
    OnOutputLimit,
    Quiet,
    Shell,
    Env,
    AllowEnv,
    InheritEnv,
    Scratch,
    Cwd,
    Root,
    Stdin,
    Interactive,
    SameGroup,
    DieWithParent,
    Confine,
    Read,
    NoNetwork,
    User,
    NoShield,
    Policy,
    Allow,
    Batch,
    Launcher,
    Help,
    Version,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub id: Id,
    /// Without its dashes; empty if there is only a short form.
    pub long: &'static str,
    pub short: Option<char>,
    /// What the help calls its value; empty for a switch. Choices are separated by `|`.
    pub value: &'static str,
    pub help: &'static str,
    /// The value that applies when it is not given, as a user would type it.
    pub default: &'static str,
}

const fn flag(id: Id, long: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        id,
        long,
        short: None,
        value,
        help,
        default: "",
    }
}

const LIMITS: [Flag; SPECS.len() + 3] = {
    let mut flags = [flag(
        Id::NoDefaults,
        "no-defaults",
        "",
        "make none the default of every limit",
    ); _];
    let mut index = 0;
    while index < SPECS.len() {
        let spec = &SPECS[index];
        let value = match spec.unit {
            Unit::Duration => "TIME",
            Unit::Size => "SIZE",
            Unit::Count => "N",
        };
        flags[index] = flag(Id::Limit(spec.limit), spec.flag, value, spec.help).or(spec.default);
        index += 1;
    }
    flags[index + 1] = flag(Id::Grace, "grace", "TIME", "from SIGTERM to SIGKILL").or("200ms");
    flags[index + 2] = flag(
        Id::CancelGrace,
        "cancel-grace",
        "TIME",
        "the same after a cancel",
    )
    .or("5s");
    flags
};

/// The flags under their headings.
#[rustfmt::skip]
pub const SECTIONS: [(&str, &[Flag]); 6] = [
    ("Limits", &LIMITS),
    ("Output and result", &[
        flag(Id::Json, "json", "", "capture the output, and print one JSON result"),
        flag(Id::Result, "result", "FILE", "write the result to FILE, and relay the output"),
        flag(Id::ResultFd, "result-fd", "N", "the same, to fd N"),
        flag(Id::OnOutputLimit, "on-output-limit", "kill|truncate", "end the job, or keep its head and tail").or("kill"),
        flag(Id::Quiet, "quiet", "", "write no line of our own to stderr").short('q'),
    ]),
    ("The job", &[
        flag(Id::Shell, "", "TEXT", "run TEXT with /bin/sh").short('c'),
        flag(Id::Env, "env", "NAME=VALUE", "set a variable"),
        flag(Id::AllowEnv, "allow-env", "NAME[,NAME]", "pass variables on, besides PATH, LANG, LC_ALL, TZ"),
        flag(Id::InheritEnv, "inherit-env", "", "pass all variables on"),
        flag(Id::Scratch, "scratch", "", "a fresh HOME and TMPDIR, removed afterwards"),
        flag(Id::Cwd, "cwd", "DIR", "where the job runs"),
        flag(Id::Root, "root", "DIR", "its workspace, if not that; repeatable"),
        flag(Id::Stdin, "stdin", "FILE", "read FILE, not /dev/null"),
        flag(Id::Interactive, "interactive", "", "pass our stdin on, a terminal too").short('i'),
        flag(Id::SameGroup, "same-group", "", "stay in the caller's process group"),
        flag(Id::DieWithParent, "die-with-parent", "", "cancel when the calling process ends"),
    ]),
    ("Containment", &[
        flag(Id::Confine, "confine", "write|all", "write, or also read, only in the roots"),
        flag(Id::Read, "read", "PATH", "more to read under --confine all; repeatable"),
        flag(Id::NoNetwork, "no-network", "", "no sockets but AF_UNIX"),
        flag(Id::User, "user", "UID[:GID]", "run the job with these ids"),
        flag(Id::NoShield, "no-shield", "", "allow setuid, all capabilities, outside signals"),
    ]),
    ("Policy", &[
        flag(Id::Policy, "policy", "enforce|strict|warn|off", "what blocks a command").or("enforce"),
        flag(Id::Allow, "allow", "RULE", "lift a rule, or all with that prefix; repeatable"),
        flag(Id::Batch, "batch", "", "with check: answer JSON Lines from stdin"),
    ]),
    ("Other", &[
        flag(Id::Launcher, "launcher", "PATH", "the launcher, if it is not beside this program"),
        flag(Id::Help, "help", "", "print the help").short('h'),
        flag(Id::Version, "version", "", "print the version").short('V'),
    ]),
];

pub fn all() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

impl Id {
    pub fn flag(self) -> &'static Flag {
        let found = all().find(|flag| flag.id == self);
        found.expect("every id has a row in SECTIONS")
    }
}

impl Flag {
    const fn short(mut self, letter: char) -> Self {
        self.short = Some(letter);
        self
    }

    const fn or(mut self, default: &'static str) -> Self {
        self.default = default;
        self
    }

    /// As it is typed: the long form, if there is one.
    pub fn name(&self) -> String {
        match self.short {
            Some(letter) if self.long.is_empty() => format!("-{letter}"),
            _ => format!("--{}", self.long),
        }
    }

    /// Whether a `CURFEW_` variable can stand in for it.
    pub fn has_variable(&self) -> bool {
        use Id::*;
        matches!(
            self.id,
            Limit(_) | Grace | CancelGrace | AllowEnv | Policy | Allow
        )
    }

    pub fn variable(&self) -> String {
        format!(
            "CURFEW_{}",
            self.long.to_ascii_uppercase().replace('-', "_")
        )
    }

    pub fn applies_to(&self, mode: Mode) -> bool {
        use Id::*;
        match (mode, self.id) {
            (_, Help | Version) | (Mode::Help | Mode::Version, _) => true,
            (Mode::Run, id) => id != Batch,
            (Mode::Settings, id) => !matches!(id, Batch | Shell | Json | Result | ResultFd),
            (Mode::Check, id) => matches!(id, Json | Shell | Cwd | Root | Policy | Allow | Batch),
            (Mode::Doctor, id) => matches!(id, Json | Launcher),
        }
    }
}
