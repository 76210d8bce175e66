//! The limits: their names, units and defaults.

use crate::units::Unit;
use curfew_common::rlimit::Rlimit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Wall,
    Idle,
    Cpu,
    Memory,
    Processes,
    Output,
    FileSize,
    OpenFiles,
    AddressSpace,
    Nproc,
    Stack,
}

pub struct Spec {
    pub limit: Limit,
    pub flag: &'static str,
    pub unit: Unit,
    /// As a user would type it.
    pub default: &'static str,
    /// The end of the ksadk variable's name.
    pub ksadk: Option<&'static str>,
    /// The rlimit that holds it, or backs it.
    pub rlimit: Option<Rlimit>,
    pub help: &'static str,
}

/// In the order of [`Limit`].
#[rustfmt::skip]
pub const SPECS: [Spec; 11] = {
    use {Limit as L, Rlimit as R, Unit::*};
    const fn spec(
        limit: Limit, flag: &'static str, unit: Unit, default: &'static str,
        ksadk: Option<&'static str>, rlimit: Option<Rlimit>, help: &'static str,
    ) -> Spec {
        Spec { limit, flag, unit, default, ksadk, rlimit, help }
    }
    [
        spec(L::Wall, "wall", Duration, "900s", Some("WALL_SECONDS"), None, "elapsed time"),
        spec(L::Idle, "idle", Duration, "none", None, None, "time without output"),
        spec(L::Cpu, "cpu", Duration, "120s", Some("CPU_SECONDS"), Some(R::Cpu), "CPU time of the whole job"),
        spec(L::Memory, "memory", Size, "1G", None, Some(R::Data), "real memory of the whole job"),
        spec(L::Processes, "processes", Count, "64", Some("MAX_PROCESSES"), Some(R::Processes), "live processes of the job"),
        spec(L::Output, "output", Size, "1M", Some("MAX_OUTPUT_BYTES"), None, "bytes on each of stdout and stderr"),
        spec(L::FileSize, "file-size", Size, "64M", Some("MAX_FILE_BYTES"), Some(R::FileSize), "size of any file written"),
        spec(L::OpenFiles, "open-files", Count, "256", Some("MAX_OPEN_FILES"), Some(R::OpenFiles), "open fds of each process"),
        spec(L::AddressSpace, "address-space", Size, "none", Some("ADDRESS_SPACE_BYTES"), Some(R::AddressSpace), "virtual memory of each process"),
        spec(L::Nproc, "nproc", Count, "auto", None, Some(R::Processes), "threads of the whole uid (RLIMIT_NPROC)"),
        spec(L::Stack, "stack", Size, "none", None, Some(R::Stack), "stack of each process"),
    ]
};

impl Limit {
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }
}

/// The value of each limit, in its unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits([Option<u64>; SPECS.len()]);

impl Limits {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_finds_its_own_row() {
        for spec in &SPECS {
            assert_eq!(spec.limit.spec().flag, spec.flag);
        }
    }
}
