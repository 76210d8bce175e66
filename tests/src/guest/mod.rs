//! Other kernels than the host's, booted under qemu. All tests of a run share one boot of each.
//!
//! A guest has 2 CPUs, 2 GiB, an ext4 root, loopback and no other network device. Its /bin holds
//! busybox, the pair and the fixtures. Each script has the guest to itself, and starts in an empty
//! /work. `$CGROUP` is an empty cgroup v2 folder delegated to its user, with the memory, pids and
//! cpu controllers on offer. Its processes, mounts, cgroups and files are removed when it ends.
//! A script that changes a sysctl must put it back.

mod machine;

pub use machine::{Machine, Report};

use crate::needs::is_release_check;
use crate::{Finished, needs, needs_programs, needs_release_check};
use serde_json::Value;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// Past this, a script hangs. Emulation on a busy host is many times slower than the host.
const PATIENCE: Duration = Duration::from_secs(300);

/// Debian 12's cloud kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// With Landlock ABI 2.
    Linux6_1,
    Linux6_1NoLandlock,
    /// With Landlock ABI 6.
    Linux6_12,
}

impl Kernel {
    pub const ALL: [Self; 3] = [Self::Linux6_1, Self::Linux6_1NoLandlock, Self::Linux6_12];

    /// The one that `.ci/run` boots. The others are for the release check.
    pub const USUAL: Self = Self::Linux6_1;

    /// Whether this run of the tests may boot it.
    pub fn is_in_use(self) -> bool {
        self == Self::USUAL || is_release_check()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Linux6_1 => "6.1",
            Self::Linux6_1NoLandlock => "6.1-no-landlock",
            Self::Linux6_12 => "6.12",
        }
    }

    /// 0 where there is no Landlock.
    pub fn landlock_abi(self) -> i32 {
        match self {
            Self::Linux6_1 => 2,
            Self::Linux6_1NoLandlock => 0,
            Self::Linux6_12 => 6,
        }
    }
}

/// For a test on [`Kernel::USUAL`]. `CURFEW_GUESTS` names the folder that `tests/guest/unpack` filled.
pub fn needs_guests() -> bool {
    needs("CURFEW_GUESTS", std::env::var_os("CURFEW_GUESTS").is_some())
        && needs_programs(&["busybox", "setpriv"])
}

/// For a test that is about one kernel.
pub fn needs_kernel(kernel: Kernel) -> bool {
    (kernel == Kernel::USUAL || needs_release_check()) && needs_guests()
}

/// A user on a guest, which boots when it is first used.
#[derive(Clone, Copy, Debug)]
pub struct Guest {
    pub kernel: Kernel,
    /// Otherwise it is `user`, whose uid and gid are 1000.
    pub is_root: bool,
}

impl Guest {
    pub fn root(kernel: Kernel) -> Self {
        let is_root = true;
        Self { kernel, is_root }
    }

    pub fn user(kernel: Kernel) -> Self {
        let is_root = false;
        Self { kernel, is_root }
    }

    /// Both users on each kernel in use, or none if the test must be skipped.
    pub fn all() -> Vec<Self> {
        let kernels = Kernel::ALL.into_iter().take_while(|_| needs_guests());
        kernels
            .filter(|kernel| kernel.is_in_use())
            .flat_map(|kernel| [Self::root(kernel), Self::user(kernel)])
            .collect()
    }

    /// Runs text in busybox's `sh`.
    #[track_caller]
    pub fn shell(self, text: &str) -> Finished {
        self.report(text).finished
    }

    /// The same, where no process, cgroup, or file in /tmp or /dev/shm may be left behind.
    #[track_caller]
    pub fn shell_clean(self, text: &str) -> Finished {
        let Report { finished, left } = self.report(text);
        assert!(left.is_empty(), "left behind:\n{left}{}", finished.out());
        finished
    }

    /// The result of `supervisor --json` with these further arguments, which the shell expands.
    /// Nothing may be left of the job.
    #[track_caller]
    pub fn json(self, arguments: &str) -> Value {
        self.shell_clean(&format!("supervisor --json {arguments}"))
            .result()
    }

    #[track_caller]
    pub fn report(self, text: &str) -> Report {
        static MACHINES: [Mutex<Option<Machine>>; 3] = [const { Mutex::new(None) }; 3];
        // The test runner shows this if the test fails.
        eprintln!("{self:?}: {text}");
        let mut slot = MACHINES[self.kernel as usize]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // A machine that hangs is not put back, so the next test boots another.
        let mut machine = slot
            .take()
            .unwrap_or_else(|| Machine::boot(self.kernel, &[]));
        let report = machine.run(self.is_root, text, PATIENCE);
        *slot = Some(machine);
        report
    }
}
