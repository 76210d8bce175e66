//! The rlimits that the launcher sets, and their keys in `--limits` and in the report.

/// The largest value that a limit takes.
pub const MAX_VALUE: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rlimit {
    Cpu,
    AddressSpace,
    Processes,
    OpenFiles,
    FileSize,
    Stack,
    Data,
}

impl Rlimit {
    /// In declaration order, so that `limit as usize` indexes it.
    pub const ALL: [Self; 7] = [
        Self::Cpu,
        Self::AddressSpace,
        Self::Processes,
        Self::OpenFiles,
        Self::FileSize,
        Self::Stack,
        Self::Data,
    ];

    pub const fn key(self) -> &'static str {
        match self {
            Self::Cpu => "cpu_seconds",
            Self::AddressSpace => "address_space_bytes",
            Self::Processes => "max_processes",
            Self::OpenFiles => "max_open_files",
            Self::FileSize => "max_file_bytes",
            Self::Stack => "stack_bytes",
            Self::Data => "data_bytes",
        }
    }
}
