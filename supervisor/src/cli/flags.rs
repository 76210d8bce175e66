//! Every flag, defined once. The parser, the help, the man page and the completions read this.

pub use super::flag::Flag;

use super::flag::flag;
use crate::limit::{Limit, SPECS};
use crate::units::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Run,
    Plan,
    Check,
    Settings,
    Profile,
    Doctor,
    Help,
    Version,
}

/// Each subcommand's name, mode and purpose.
#[rustfmt::skip]
pub const SUBCOMMANDS: [(&str, Mode, &str); 5] = [
    ("plan", Mode::Plan, "print what a job would get on this host, without running it"),
    ("check", Mode::Check, "check a command against the policy, without running it"),
    ("settings", Mode::Settings, "print the limits in force, as CURFEW_ variables"),
    ("profile", Mode::Profile, "print the flags of the built-in profile named next"),
    ("doctor", Mode::Doctor, "try each mechanism on this host"),
];

const JOB: &[Mode] = &[Mode::Run, Mode::Plan];
const COMMAND: &[Mode] = &[Mode::Run, Mode::Plan, Mode::Check];
const POLICY: &[Mode] = &[Mode::Run, Mode::Plan, Mode::Settings, Mode::Check];
const EVERY_MODE: &[Mode] = &[
    Mode::Run,
    Mode::Plan,
    Mode::Check,
    Mode::Settings,
    Mode::Profile,
    Mode::Doctor,
];

/// The flags that come from the table of limits.
const LIMITS: [Flag; SPECS.len()] = {
    let mut flags = [flag("", "", ""); _];
    let mut index = 0;
    while index < SPECS.len() {
        let spec = &SPECS[index];
        let value = match spec.unit {
            Unit::Duration => "TIME",
            Unit::Size => "SIZE",
            Unit::Count => "N",
        };
        let row = flag(spec.flag, value, spec.help).or(spec.default);
        flags[index] = row.with_id(Id::Limit(spec.limit)).with_variable().common();
        index += 1;
    }
    flags
};

/// Makes [`Id`] and [`SECTIONS`] from the same rows.
macro_rules! flags {
    ($($heading:literal { $($id:ident: $flag:expr,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Id {
            Limit(Limit),
            $($($id,)*)*
        }

        impl Id {
            /// Its place among all the flags.
            pub(super) fn index(self) -> usize {
                enum Row { $($($id,)*)* }
                match self {
                    Self::Limit(limit) => limit as usize,
                    $($(Self::$id => SPECS.len() + Row::$id as usize,)*)*
                }
            }
        }

        const COUNT: usize = SPECS.len() + [$($(Id::$id,)*)*].len();

        /// The flags under their headings.
        pub static SECTIONS: [(&str, &[Flag]); 1 + [$($heading),*].len()] =
            [("Limits", &LIMITS), $(($heading, &[$($flag.with_id(Id::$id)),*])),*];
    };
}

flags! {
    "Defaults" {
        Profile: flag("profile", "NAME|PATH", "agent, agent-unconfined, ci, service, untrusted or a file").with_variable().modes(POLICY).common(),
        NoDefaults: flag("no-defaults", "", "make none the default of every limit").common(),
    }
    "Output and result" {
        Json: flag("json", "", "capture the output, and print one JSON result").modes(&[Mode::Run, Mode::Plan, Mode::Check, Mode::Doctor]).common(),
        Result: flag("result", "FILE", "write the JSON result to FILE, and relay the output").modes(JOB).common(),
        ResultFd: flag("result-fd", "N", "write the JSON result to fd N, and relay the output").means(Id::Result, "/dev/fd/{}").modes(JOB),
        OnOutputLimit: flag("on-output-limit", "kill|truncate|stdout", "end it, keep head and tail, or end for stdout").or("kill").common(),
        Merge: flag("merge", "", "send the job's stderr into its stdout, in the order written"),
        Pty: flag("pty", "", "give the job a new terminal for its output, and with -i its input").common(),
        Pipes: flag("pipes", "", "give the job pipes in place of sockets, so that it can open /dev/stdout"),
        Plain: flag("plain", "", "drop terminal escapes, and keep the last form of a redrawn line"),
        Tee: flag("tee", "FILE", "copy all output to FILE as it comes, past the cap too").modes(JOB),
        TeeLimit: flag("tee-limit", "SIZE", "the most that --tee writes, or none").or("64M"),
        Hints: flag("hints", "", "write hints to stderr even if it is no terminal"),
        Quiet: flag("quiet", "", "write none of the supervisor's own lines to stderr").short('q').common(),
    }
    "The job" {
        Shell: flag("", "TEXT", "run TEXT with the shell").short('c').modes(COMMAND).action().common(),
        TextFd: flag("text-fd", "N", "as -c, for text too long for an argument: read it from fd N").modes(COMMAND).action(),
        Script: flag("script", "FILE", "run the text in FILE with the shell; - is stdin").modes(COMMAND).action(),
        ShellProgram: flag("shell", "PROGRAM", "the shell that runs -c and --script").or("/bin/sh").modes(POLICY),
        Env: flag("env", "NAME=VALUE", "set a variable for the job").list().common(),
        EnvFile: flag("env-file", "FILE", "set the variables in FILE: NAME=VALUE lines, or as env -0 prints them").list(),
        AllowEnv: flag("allow-env", "NAME[,NAME]", "pass these variables on, besides PATH, LANG, LC_ALL and TZ").list().with_variable().common(),
        AllowSafeEnv: flag("allow-safe-env", "NAME[,NAME]", "pass these variables on, without their secrets; PREFIX* works").list(),
        InheritEnv: flag("inherit-env", "", "pass all variables on"),
        NoEnvDefaults: flag("no-env-defaults", "", "add no PATH, LANG or CI of the supervisor's own"),
        Home: flag("home", "DIR", "set HOME for the job, also under --scratch").modes(POLICY),
        SessionFd: flag("session-fd", "N", "carry the shell's directory and variables from job to job, in this file").modes(JOB),
        Scratch: flag("scratch", "", "give the job a fresh HOME and TMPDIR, removed afterwards").common(),
        Fresh: flag("fresh", "", "run the job in a new, empty folder, removed afterwards").common(),
        CopyIn: flag("copy-in", "PATH[:NAME]", "as --fresh, and copy a file or a tree into that folder").list(),
        CopyOut: flag("copy-out", "NAME[:PATH]", "as --fresh, and copy a file out of it afterwards").list(),
        Cwd: flag("cwd", "DIR", "run the job in DIR").modes(POLICY).common(),
        Root: flag("root", "DIR", "a folder that the job works in; by default, where it runs").list().modes(POLICY).common(),
        Stdin: flag("stdin", "FILE", "give the job FILE as its input, in place of /dev/null"),
        Interactive: flag("interactive", "", "give the job the supervisor's stdin, even a terminal").short('i').common(),
        PassFd: flag("pass-fd", "N|all", "keep an inherited fd open in the job").list(),
        CoreDumps: flag("core-dumps", "", "leave the limit on core dumps as the caller has it"),
    }
    "Signals" {
        Grace: flag("grace", "TIME", "time from SIGTERM to SIGKILL when a limit ends the job").or("200ms").with_variable(),
        Linger: flag("linger", "TIME", "time for a helper to finish the job's data after the command exits").or("30s"),
        CancelGrace: flag("cancel-grace", "TIME", "time from a cancelling signal to SIGKILL, or none").or("5s").with_variable(),
        Forward: flag("forward", "SIG[,SIG]", "pass these signals on without cancelling the job; all works").list(),
        SignalTo: flag("signal-to", "command|group", "send signals to the command alone, or to its group").or("group"),
        RewriteSignal: flag("rewrite-signal", "FROM:TO", "send the job TO when the supervisor gets FROM").list(),
        SameGroup: flag("same-group", "", "leave the job in the caller's process group"),
        DieWithParent: flag("die-with-parent", "", "cancel the job when the calling process ends").means(Id::Parent, ""),
        Parent: flag("parent", "PID", "as --die-with-parent, even if the caller PID has ended already"),
    }
    "Containment" {
        Confine: flag("confine", "write|all", "let the job write, or also read, only in its roots").common(),
        Read: flag("read", "PATH", "let the job read PATH, under --confine all or inside a hidden path").list().common(),
        Write: flag("write", "PATH", "let the job write to PATH under --confine").list().common(),
        Network: flag("network", "all|loopback|none", "what the job can reach").or("all").common(),
        AllowHost: flag("allow-host", "HOST[:PORT]", "let the job reach only such hosts, by a proxy").list().common(),
        NoNetwork: flag("no-network", "", "the same as --network none").means(Id::Network, "none"),
        GitWorktree: flag("git-worktree", "", "under --confine, let the job write to the whole git repository that it starts in"),
        GuardGit: flag("guard-git", "", "undo hooks and settings that would make git run a program after the job"),
        ReadToolchain: flag("read-toolchain", "", "under --confine all, let the job read the installation that its command belongs to"),
        Explain: flag("explain", "", "trace the job, so that the result lists exactly what it was denied").common(),
        Isolate: flag("isolate", "always|auto|fallback|never", "give the job namespaces of its own").or("never").common(),
        ReadOnly: flag("read-only", "PATH", "keep the job from changing PATH").list(),
        Hide: flag("hide", "PATH", "keep the job from reading or changing PATH").list().common(),
        Redact: flag("redact", "[NAME=]FILE", "hide the secrets in FILE, and point the variable NAME at a copy without them").list(),
        Sockets: flag("sockets", "all|roots|none", "which UNIX sockets the job can reach, besides its own").or("all"),
        NoOutsideSockets: flag("no-outside-sockets", "", "the same as --sockets none").means(Id::Sockets, "none"),
        AllowSocket: flag("allow-socket", "PATH", "let the job reach the UNIX socket PATH; alone, it implies --sockets none").list(),
        NoSharing: flag("no-sharing", "", "let the job share nothing with other jobs, and leave them nothing"),
        NoFork: flag("no-fork", "", "let the command start threads, but no process"),
        Cpus: flag("cpus", "LIST", "run the job on these CPUs only, as in 0,2-3"),
        Cgroup: flag("cgroup", "DIR", "run the job in a new child of this delegated cgroup v2 folder"),
        User: flag("user", "USER[:GROUP]", "run the job as this user: a name, a number or auto").common(),
        AllowMounts: flag("allow-mounts", "", "let a shielded job mount in namespaces of its own, as bwrap does"),
        NoShield: flag("no-shield", "", "allow setuid, all capabilities and signals to outsiders").modes(POLICY),
    }
    "Policy" {
        Policy: flag("policy", "enforce|strict|warn|off", "how the static check acts on a command").or("enforce").with_variable().modes(POLICY).common(),
        Allow: flag("allow", "RULE", "lift a rule of the static check, or all with that prefix").list().with_variable().modes(POLICY).common(),
        Rule: flag("rule", "RULE=LEVEL", "set a rule, or a prefix, to block, block-unshielded, warn or off").list().with_variable().modes(POLICY),
        Batch: flag("batch", "", "make check answer JSON Lines from stdin").modes(&[Mode::Check]).action(),
    }
    "Other" {
        Launcher: flag("launcher", "PATH", "use this launcher, not the one beside the supervisor").modes(&[Mode::Run, Mode::Plan, Mode::Settings, Mode::Doctor]),
        Help: flag("help", "", "describe the common flags").short('h').modes(EVERY_MODE).action(),
        HelpAll: flag("help-all", "", "describe every flag").modes(EVERY_MODE).action(),
        Version: flag("version", "", "print the version").short('V').modes(EVERY_MODE).action(),
    }
}

/// The rows of [`SECTIONS`] in one list, by [`Id::index`].
static ALL: [Flag; COUNT] = {
    let (mut all, mut index, mut section) = ([LIMITS[0]; COUNT], 0, 0);
    while section < SECTIONS.len() {
        let flags = SECTIONS[section].1;
        all.split_at_mut(index)
            .1
            .split_at_mut(flags.len())
            .0
            .copy_from_slice(flags);
        (index, section) = (index + flags.len(), section + 1);
    }
    all
};

pub fn all() -> impl Iterator<Item = &'static Flag> {
    ALL.iter()
}

impl Id {
    pub fn flag(self) -> &'static Flag {
        &ALL[self.index()]
    }
}
