//! The table of limits. Every fact about a limit is in its row.

use crate::units::Unit;
use curfew_common::exit;
use curfew_common::rlimit::Rlimit;

/// The value that stands for `--nproc auto`. No limit can be zero.
pub const AUTO: u64 = 0;
/// The value that stands for `--stack unlimited`. It is larger than any that can be typed.
pub const UNLIMITED: u64 = u64::MAX;

pub struct Spec {
    pub limit: Limit,
    pub flag: &'static str,
    pub unit: Unit,
    /// As a user would type it.
    pub default: &'static str,
    pub help: &'static str,
    /// What it takes besides a value in its unit and `none`.
    pub also_takes: Option<Extra>,
    /// The end of the ksadk variable's name.
    pub ksadk: Option<&'static str>,
    /// The rlimit that holds it, or backs it.
    pub rlimit: Option<Rlimit>,
    /// `None` if it only makes a call fail inside the job, and never ends it.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    /// A word, and the value that stands for it.
    Word(&'static str, u64),
    /// A percentage of the memory that is available.
    ShareOfMemory,
}

/// How the result reports a job that broke the limit.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The result's `limit`.
    pub name: &'static str,
    pub exit_status: u8,
    /// As in "the job hit its {noun} limit".
    pub noun: &'static str,
    /// What the job did, with `{}` for the amount.
    pub deed: &'static str,
    /// What follows "raise it with --flag".
    pub alternative: &'static str,
}

/// Makes [`Limit`] and [`SPECS`] from the same rows, so that neither can lack one.
macro_rules! limits {
    ($($limit:ident { $($field:ident: $value:expr),* $(,)? })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Limit { $($limit),* }

        pub const SPECS: [Spec; [$(Limit::$limit),*].len()] =
            [$(Spec { limit: Limit::$limit, $($field: $value),* }),*];
    };
}

limits! {
    Wall {
        flag: "wall", unit: Unit::Duration, default: "900s", help: "most time that may elapse",
        also_takes: None, ksadk: Some("WALL_SECONDS"), rlimit: None,
        verdict: Some(Verdict {
            name: "wall_time", exit_status: exit::TIME_LIMIT,
            noun: "wall-clock", deed: "it was still running after {}", alternative: "",
        }),
    }
    Idle {
        flag: "idle", unit: Unit::Duration, default: "none", help: "most time without output",
        also_takes: None, ksadk: None, rlimit: None,
        verdict: Some(Verdict {
            name: "idle_time", exit_status: exit::TIME_LIMIT,
            noun: "idle", deed: "it wrote nothing for {}", alternative: "",
        }),
    }
    Cpu {
        flag: "cpu", unit: Unit::Duration, default: "120s", help: "most CPU time for the whole job",
        also_takes: None, ksadk: Some("CPU_SECONDS"), rlimit: Some(Rlimit::Cpu),
        verdict: Some(Verdict {
            name: "cpu_time", exit_status: exit::RESOURCE_LIMIT,
            noun: "CPU", deed: "it used {}", alternative: "",
        }),
    }
    Memory {
        flag: "memory", unit: Unit::Size, default: "1G",
        help: "most real memory for the whole job; 80% works too",
        also_takes: Some(Extra::ShareOfMemory), ksadk: None, rlimit: Some(Rlimit::Data),
        verdict: Some(Verdict {
            name: "memory", exit_status: exit::RESOURCE_LIMIT,
            noun: "memory", deed: "it used {}", alternative: "",
        }),
    }
    Processes {
        flag: "processes", unit: Unit::Count, default: "64", help: "most live processes in the job",
        also_takes: None, ksadk: Some("MAX_PROCESSES"), rlimit: Some(Rlimit::Processes),
        verdict: Some(Verdict {
            name: "processes", exit_status: exit::RESOURCE_LIMIT,
            noun: "process", deed: "it had {} at once", alternative: "",
        }),
    }
    Output {
        flag: "output", unit: Unit::Size, default: "1M", help: "most bytes on each of stdout and stderr",
        also_takes: None, ksadk: Some("MAX_OUTPUT_BYTES"), rlimit: None,
        verdict: Some(Verdict {
            name: "output", exit_status: exit::OUTPUT_LIMIT,
            noun: "output", deed: "it wrote {} to one stream",
            alternative: ", or use --on-output-limit truncate",
        }),
    }
    FileSize {
        flag: "file-size", unit: Unit::Size, default: "64M", help: "largest file that the job may write",
        also_takes: None, ksadk: Some("MAX_FILE_BYTES"), rlimit: Some(Rlimit::FileSize),
        verdict: Some(Verdict {
            name: "file_size", exit_status: exit::RESOURCE_LIMIT,
            noun: "file-size", deed: "it tried to write past that in a file",
            alternative: ", or lift it with --file-size none",
        }),
    }
    Disk {
        flag: "disk", unit: Unit::Size, default: "none", help: "most space that the job may add to its folders",
        also_takes: None, ksadk: None, rlimit: None,
        verdict: Some(Verdict {
            name: "disk", exit_status: exit::RESOURCE_LIMIT,
            noun: "disk", deed: "it added {}", alternative: "",
        }),
    }
    OpenFiles {
        flag: "open-files", unit: Unit::Count, default: "256", help: "most open fds in each process",
        also_takes: None, ksadk: Some("MAX_OPEN_FILES"), rlimit: Some(Rlimit::OpenFiles),
        verdict: None,
    }
    AddressSpace {
        flag: "address-space", unit: Unit::Size, default: "none", help: "most virtual memory in each process",
        also_takes: None, ksadk: Some("ADDRESS_SPACE_BYTES"),
        rlimit: Some(Rlimit::AddressSpace), verdict: None,
    }
    Nproc {
        flag: "nproc", unit: Unit::Count, default: "auto", help: "most threads for the job's uid (RLIMIT_NPROC)",
        also_takes: Some(Extra::Word("auto", AUTO)), ksadk: None,
        rlimit: Some(Rlimit::Processes), verdict: None,
    }
    Stack {
        flag: "stack", unit: Unit::Size, default: "none", help: "stack size of each process, or unlimited",
        also_takes: Some(Extra::Word("unlimited", UNLIMITED)), ksadk: None,
        rlimit: Some(Rlimit::Stack), verdict: None,
    }
}

impl Limit {
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }
}

impl Spec {
    /// A value as a user would type it, with nothing lost.
    pub fn spell(&self, value: Option<u64>) -> String {
        match (value, self.also_takes) {
            (None, _) => "none".into(),
            (Some(value), Some(Extra::Word(word, meaning))) if value == meaning => word.into(),
            (Some(value), _) => self.unit.exact(value),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits([Option<u64>; SPECS.len()]);

impl Limits {
    /// In the limit's unit.
    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0[limit as usize]
    }

    pub fn duration(&self, limit: Limit) -> Option<std::time::Duration> {
        self.get(limit).map(std::time::Duration::from_nanos)
    }

    pub fn set(&mut self, limit: Limit, value: Option<u64>) {
        self.0[limit as usize] = value;
    }

    /// The breach, if `seen` is over the limit.
    pub fn check(&self, limit: Limit, seen: u64) -> Option<Breach> {
        let value = self.get(limit).filter(|&value| seen > value)?;
        Some(Breach { limit, value, seen })
    }
}

/// A limit that the job went past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breach {
    pub limit: Limit,
    pub value: u64,
    pub seen: u64,
}
