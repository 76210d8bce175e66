//! Compiles rules on system calls into the one seccomp program that the launcher installs.
//!
//! The kernel takes about half a microsecond to install each instruction. So calls that have the same
//! rules share their code, in both tables.

mod bpf;

use bpf::{Label, Program};
use libc::{BPF_JEQ, BPF_JGE, BPF_JSET};

#[cfg(target_arch = "aarch64")]
pub use syscalls::{aarch64::Sysno as Native, arm::Sysno as Compat};
#[cfg(target_arch = "x86_64")]
pub use syscalls::{x86::Sysno as Compat, x86_64::Sysno as Native};

/// The `arch` of native calls, and of the 32-bit ones that a 64-bit process can make too.
const ARCHES: [u32; 2] = if cfg!(target_arch = "x86_64") {
    [0xc000_003e, 0x4000_0003]
} else {
    [0xc000_00b7, 0x4000_0028]
};

/// x32 shares x86-64's `arch`, and sets this bit in the call's number.
const X32: u32 = 0x4000_0000;

/// The last call that the rules were checked against. From 424 on, all tables agree.
const NEWEST: u32 = Native::file_setattr as u32;
/// 32-bit Arm has a few calls of its own from here on, such as `set_tls`.
const ARM_PRIVATE: u32 = 0xf_0000;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

/// A system call's native and 32-bit numbers, where it has them.
#[derive(Clone, Copy)]
pub struct Call(pub [Option<u32>; 2]);

impl Call {
    pub const fn native(self) -> Self {
        Self([self.0[0], None])
    }

    pub const fn compat(self) -> Self {
        Self([None, self.0[1]])
    }

    pub fn is(self, made: &libc::seccomp_data) -> bool {
        self.0[usize::from(is_compat(made))] == Some(made.nr as u32)
    }
}

/// Whether a call came by the 32-bit table.
pub fn is_compat(made: &libc::seccomp_data) -> bool {
    made.arch == ARCHES[1]
}

/// `calls![kill, tkill]`, for calls that have the same name in both tables.
macro_rules! calls {
    ($($name:ident),* $(,)?) => {
        [$($crate::seccomp::Call([
            Some($crate::seccomp::Native::$name as u32),
            Some($crate::seccomp::Compat::$name as u32),
        ])),*]
    };
}
pub(crate) use calls;

/// For calls that only the 32-bit table has.
macro_rules! compat_calls {
    ($($name:ident),*) => {
        [$($crate::seccomp::Call([None, Some($crate::seccomp::Compat::$name as u32)])),*]
    };
}
pub(crate) use compat_calls;

/// For calls that only the 64-bit table has.
#[cfg(target_arch = "x86_64")]
macro_rules! native_calls {
    ($($name:ident),*) => {
        [$($crate::seccomp::Call([Some($crate::seccomp::Native::$name as u32), None])),*]
    };
}
#[cfg(target_arch = "x86_64")]
pub(crate) use native_calls;

// `legacy_calls!` is for those that aarch64 left out, such as `open` and `fork`.
#[cfg(target_arch = "x86_64")]
pub(crate) use calls as legacy_calls;
#[cfg(target_arch = "aarch64")]
pub(crate) use compat_calls as legacy_calls;

/// A test of the low 32 bits of the argument with this index, which are all that an `int` has.
#[derive(Clone, Debug)]
pub enum Argument {
    In(u32, Vec<u32>),
    NotIn(u32, Vec<u32>),
    HasAnyBit(u32, u32),
    HasNoBit(u32, u32),
    /// For a pointer, all 64 bits of which count.
    NotNull(u32),
}

struct Rule {
    calls: Vec<Call>,
    tests: Vec<Argument>,
    action: u32,
}

/// The first rule that matches decides. A call that none matches is allowed.
#[derive(Default)]
pub struct Filter {
    rules: Vec<Rule>,
    denies_unknown: bool,
}

impl Filter {
    /// Makes `calls` fail with `errno` when all `tests` hold.
    pub fn deny(&mut self, calls: &[Call], tests: &[Argument], errno: i32) {
        self.add(calls, tests, libc::SECCOMP_RET_ERRNO | errno as u32);
    }

    /// Makes `clone` fail with `errno` when its flags pass `test`.
    pub fn deny_clone(&mut self, test: Argument, errno: i32) {
        self.deny(&calls![clone], &[test], errno);
        // Its flags are in memory, where seccomp can't see them. A libc falls back to `clone`.
        self.deny(&calls![clone3], &[], libc::ENOSYS);
    }

    pub fn add(&mut self, calls: &[Call], tests: &[Argument], action: u32) {
        self.rules.push(Rule {
            calls: calls.into(),
            tests: tests.into(),
            action,
        });
    }

    /// Makes each call that is newer than our tables fail, as it would on an older kernel.
    pub fn deny_unknown(&mut self) {
        self.denies_unknown = true;
    }

    pub fn to_hex(&self) -> String {
        self.program().to_hex()
    }

    fn program(&self) -> Program {
        let mut program = Program::default();
        let allow = program.ret(libc::SECCOMP_RET_ALLOW);
        let unknown = program.ret(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let mut high = program.branch(BPF_JGE, X32, unknown, allow);
        if self.denies_unknown {
            let newer = program.branch(BPF_JGE, NEWEST + 1, unknown, allow);
            high = program.branch(BPF_JGE, ARM_PRIVATE, high, newer);
        }
        let mut compiled = Vec::new();
        let tables = [0, 1].map(|table| self.compile_calls(table, &mut compiled, &mut program));
        let mut start = unknown;
        for (arch, calls) in ARCHES.into_iter().zip(tables).rev() {
            let search = search(&calls, high, &mut program);
            let search = program.load(NUMBER, search);
            start = program.branch(BPF_JEQ, arch, search, start);
        }
        program.load(ARCH, start);
        program
    }

    /// The numbers in one table that have rules, in order, each with its code. `compiled` has the code
    /// for each list of rules so far.
    fn compile_calls(
        &self,
        table: usize,
        compiled: &mut Vec<(Vec<usize>, Label)>,
        program: &mut Program,
    ) -> Vec<(u32, Label)> {
        let mut pairs = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            let numbers = rule.calls.iter().filter_map(|call| call.0[table]);
            pairs.extend(numbers.map(|number| (number, index)));
        }
        pairs.sort_unstable();
        let compile = |of_one_call: &[(u32, usize)]| {
            let rules = || of_one_call.iter().map(|&(_, index)| index);
            let known = compiled
                .iter()
                .find(|(list, _)| list.iter().copied().eq(rules()));
            let code = known.map(|&(_, code)| code).unwrap_or_else(|| {
                let allow = program.ret(libc::SECCOMP_RET_ALLOW);
                let code = rules().rfold(allow, |next, index| {
                    self.rules[index].compile(next, program)
                });
                compiled.push((rules().collect(), code));
                code
            });
            (of_one_call[0].0, code)
        };
        pairs
            .chunk_by(|one, other| one.0 == other.0)
            .map(compile)
            .collect()
    }
}

/// Finds the loaded number among `calls` by bisection, since the kernel runs a new program once for
/// every call that it has. A number that is higher than all of them may go on to `high`.
fn search(calls: &[(u32, Label)], high: Label, program: &mut Program) -> Label {
    const SHORT_LIST: usize = 6;
    if calls.len() <= SHORT_LIST {
        let compare = |next, &(number, code)| program.branch(BPF_JEQ, number, code, next);
        return calls.iter().rfold(high, compare);
    }
    let (lower, upper) = calls.split_at(calls.len() / 2);
    let allow = program.ret(libc::SECCOMP_RET_ALLOW);
    let (above, below) = (search(upper, high, program), search(lower, allow, program));
    program.branch(BPF_JGE, upper[0].0, above, below)
}

impl Rule {
    /// It goes on to `next` unless all of its tests hold.
    fn compile(&self, next: Label, program: &mut Program) -> Label {
        let action = program.ret(self.action);
        let tests = self.tests.iter();
        tests.rfold(action, |holds, test| test.compile(holds, next, program))
    }
}

impl Argument {
    fn compile(&self, holds: Label, fails: Label, program: &mut Program) -> Label {
        let mut among = |values: &[u32], found, missing| {
            let compare = |next, &value| program.branch(BPF_JEQ, value, found, next);
            values.iter().rfold(missing, compare)
        };
        let (index, test) = match self {
            Self::In(index, values) => (index, among(values, holds, fails)),
            Self::NotIn(index, values) => (index, among(values, fails, holds)),
            Self::HasAnyBit(index, bits) => (index, program.branch(BPF_JSET, *bits, holds, fails)),
            Self::HasNoBit(index, bits) => (index, program.branch(BPF_JSET, *bits, fails, holds)),
            Self::NotNull(index) => {
                let high_half = program.branch(BPF_JEQ, 0, fails, holds);
                let high_half = program.load(ARGUMENTS + 8 * index + 4, high_half);
                (index, program.branch(BPF_JEQ, 0, high_half, holds))
            }
        };
        program.load(ARGUMENTS + 8 * index, test)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use libc::{ENOSYS, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    const UNKNOWN: u32 = SECCOMP_RET_ERRNO | ENOSYS as u32;

    fn run(program: &Program, arch: u32, number: u32, argument: u64) -> u32 {
        program.run(&[number, arch, 0, 0, argument as u32, (argument >> 32) as u32])
    }

    fn holds(test: &Argument, argument: u64) -> bool {
        let low = argument as u32;
        match test {
            Argument::In(_, values) => values.contains(&low),
            Argument::NotIn(_, values) => !values.contains(&low),
            Argument::HasAnyBit(_, bits) => low & bits != 0,
            Argument::HasNoBit(_, bits) => low & bits == 0,
            Argument::NotNull(_) => argument != 0,
        }
    }

    fn tests() -> impl Strategy<Value = Vec<Argument>> {
        let test =
            (0..5, vec(0..4u32, 0..3), 1..4u32).prop_map(|(kind, values, bits)| match kind {
                0 => Argument::In(0, values),
                1 => Argument::NotIn(0, values),
                2 => Argument::HasAnyBit(0, bits),
                3 => Argument::HasNoBit(0, bits),
                _ => Argument::NotNull(0),
            });
        vec(test, 0..3)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

        /// The longer programs are beyond the reach of a conditional jump.
        #[test]
        fn the_first_rule_that_matches_decides(
            rules in vec((vec([0..60u32, 0..60u32], 1..6), tests()), 0..60),
            denies_unknown: bool,
        ) {
            let mut filter = Filter { denies_unknown, ..Filter::default() };
            for (action, (calls, tests)) in (1..).zip(&rules) {
                let calls: Vec<_> = calls.iter().map(|call| Call(call.map(Some))).collect();
                filter.add(&calls, tests, action);
            }
            let program = filter.program();
            let newer = if denies_unknown { UNKNOWN } else { SECCOMP_RET_ALLOW };
            for (table, arch) in ARCHES.into_iter().enumerate() {
                for number in (0..62).chain([NEWEST, ARM_PRIVATE]) {
                    for argument in [0, 1, 2, 3, 1 << 32] {
                        let first = rules.iter().position(|(calls, tests)| {
                            calls.iter().any(|call| call[table] == number)
                                && tests.iter().all(|test| holds(test, argument))
                        });
                        let expected = first.map_or(SECCOMP_RET_ALLOW, |index| index as u32 + 1);
                        prop_assert_eq!(run(&program, arch, number, argument), expected);
                    }
                }
                prop_assert_eq!(run(&program, arch, NEWEST + 1, 0), newer);
                prop_assert_eq!(run(&program, arch, X32 | 1, 0), UNKNOWN);
            }
            prop_assert_eq!(run(&program, 0, 1, 0), UNKNOWN);
        }
    }
}
