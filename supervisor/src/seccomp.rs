//! Compiles rules on system calls into the one seccomp program that the launcher installs.

use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W};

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
#[derive(Clone)]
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

/// The code, the jumps if true and if false, and the operand.
type Instruction = (u32, usize, usize, u32);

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
        let program = self.program();
        let mut hex = String::with_capacity(program.len() * 16);
        for (code, if_true, if_false, operand) in program {
            let word = u64::from(code)
                | (if_true as u64) << 16
                | (if_false as u64) << 24
                | u64::from(operand) << 32;
            for byte in word.to_le_bytes() {
                hex.extend(
                    [byte >> 4, byte & 15]
                        .map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])),
                );
            }
        }
        hex
    }

    fn program(&self) -> Vec<Instruction> {
        let unknown = ret(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32);
        let mut program = Vec::new();
        for (table, arch) in ARCHES.into_iter().enumerate() {
            let mut block = vec![
                load(NUMBER),
                (BPF_JMP | BPF_JGE | BPF_K, 0, 1, X32),
                unknown,
            ];
            if self.denies_unknown {
                let at_least =
                    |number, if_so, if_not| (BPF_JMP | BPF_JGE | BPF_K, if_so, if_not, number);
                block.extend([
                    at_least(ARM_PRIVATE, 2, 0),
                    at_least(NEWEST + 1, 0, 1),
                    unknown,
                ]);
            }
            let mut numbers: Vec<_> = self
                .rules
                .iter()
                .flat_map(|rule| rule.numbers(table))
                .collect();
            numbers.sort_unstable();
            numbers.dedup();
            block.extend(self.search(table, &numbers));
            program.extend([load(ARCH), jump_if(arch, 1, 0), skip(&block)]);
            program.extend(block);
        }
        program.push(unknown);
        program
    }

    /// Finds the rules for these sorted numbers by bisection. The kernel runs a new program once for
    /// every call that it has, so one long list would be slow to install.
    fn search(&self, table: usize, numbers: &[u32]) -> Vec<Instruction> {
        const SHORT_LIST: usize = 6;
        if numbers.len() <= SHORT_LIST {
            let rules = self
                .rules
                .iter()
                .flat_map(|rule| rule.compile(table, numbers));
            return rules.chain([ret(libc::SECCOMP_RET_ALLOW)]).collect();
        }
        let (lower, upper) = numbers.split_at(numbers.len() / 2);
        let below = self.search(table, lower);
        let branch = vec![(BPF_JMP | BPF_JGE | BPF_K, 0, 1, upper[0]), skip(&below)];
        [branch, below, self.search(table, upper)].concat()
    }
}

impl Rule {
    fn numbers(&self, table: usize) -> impl Iterator<Item = u32> {
        self.calls.iter().filter_map(move |call| call.0[table])
    }

    /// For those of its calls that are `wanted`. Built from its end, so that each test knows how far
    /// to jump when it fails.
    fn compile(&self, table: usize, wanted: &[u32]) -> Vec<Instruction> {
        let numbers: Vec<_> = self
            .numbers(table)
            .filter(|number| wanted.contains(number))
            .collect();
        if numbers.is_empty() {
            return Vec::new();
        }
        let mut code = vec![ret(self.action)];
        for test in self.tests.iter().rev() {
            let rest = code.len();
            let (index, jumps) = match test {
                Argument::In(index, values) => (index, among(values, 0, rest)),
                Argument::NotIn(index, values) => (index, among(values, rest, 0)),
                Argument::HasAnyBit(index, bits) => {
                    (index, vec![(BPF_JMP | BPF_JSET | BPF_K, 0, rest, *bits)])
                }
                Argument::HasNoBit(index, bits) => {
                    (index, vec![(BPF_JMP | BPF_JSET | BPF_K, rest, 0, *bits)])
                }
                Argument::NotNull(index) => {
                    let high_half = load(ARGUMENTS + 8 * index + 4);
                    (
                        index,
                        vec![jump_if(0, 0, 2), high_half, jump_if(0, rest, 0)],
                    )
                }
            };
            code.splice(..0, [load(ARGUMENTS + 8 * index)].into_iter().chain(jumps));
        }
        [vec![load(NUMBER)], among(&numbers, 0, code.len()), code].concat()
    }
}

/// Compares the loaded word with `values`, and then skips one or the other number of instructions.
fn among(values: &[u32], if_among: usize, if_not: usize) -> Vec<Instruction> {
    let compare = |(index, &value)| match values.len() - 1 - index {
        0 => jump_if(value, if_among, if_not),
        later => jump_if(value, later + if_among, 0),
    };
    values.iter().enumerate().map(compare).collect()
}

/// A conditional jump reaches only 255 instructions, so a long block is skipped by this one.
fn skip(block: &[Instruction]) -> Instruction {
    (BPF_JMP | BPF_JA, 0, 0, block.len() as u32)
}

fn ret(action: u32) -> Instruction {
    (BPF_RET | BPF_K, 0, 0, action)
}

fn load(offset: u32) -> Instruction {
    (BPF_LD | BPF_W | BPF_ABS, 0, 0, offset)
}

fn jump_if(value: u32, if_equal: usize, if_not: usize) -> Instruction {
    (BPF_JMP | BPF_JEQ | BPF_K, if_equal, if_not, value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    /// Runs a program as the kernel does, for a call with one argument.
    fn run(program: &[Instruction], arch: u32, number: u32, argument: u32) -> u32 {
        let (mut place, mut word) = (0, 0);
        loop {
            let (code, if_true, if_false, operand) = program[place];
            let branch = |holds| if holds { if_true } else { if_false };
            place += 1 + match (code, operand) {
                _ if code == BPF_RET => return operand,
                _ if code == BPF_JMP | BPF_JA => operand as usize,
                _ if code == BPF_JMP | BPF_JEQ => branch(word == operand),
                _ if code == BPF_JMP | BPF_JGE => branch(word >= operand),
                (_, offset) => {
                    word = [number, arch, 0, 0, argument][offset as usize / 4];
                    0
                }
            };
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

        #[test]
        fn the_first_rule_that_matches_decides(
            rules in vec((vec([0..60u32, 0..60u32], 1..6), proptest::option::of(0..2u32)), 1..30),
        ) {
            let mut filter = Filter::default();
            for (action, (calls, value)) in (1..).zip(&rules) {
                let calls: Vec<_> = calls.iter().map(|call| Call(call.map(Some))).collect();
                let tests = Vec::from_iter(value.map(|value| Argument::In(0, vec![value])));
                filter.add(&calls, &tests, action);
            }
            let program = filter.program();
            for (table, arch) in ARCHES.into_iter().enumerate() {
                for (number, argument) in (0..124).map(|both| (both / 2, both % 2)) {
                    let first = rules.iter().position(|(calls, value)| {
                        calls.iter().any(|call| call[table] == number) && value.is_none_or(|value| value == argument)
                    });
                    let expected = first.map_or(libc::SECCOMP_RET_ALLOW, |index| index as u32 + 1);
                    prop_assert_eq!(run(&program, arch, number, argument), expected);
                }
            }
        }
    }
}
