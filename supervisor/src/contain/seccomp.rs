//! Builds the seccomp program that the launcher installs.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use std::fmt::Write;

/// One way of calling the kernel. A 64-bit process can use the 32-bit one too.
struct Abi {
    arch: u32,
    /// kill, tkill, tgkill, rt_sigqueueinfo, rt_tgsigqueueinfo and pidfd_open.
    signalling: [u32; 6],
    /// socket and socketpair.
    sockets: [u32; 2],
    socketcall: &'static [u32],
}

const IO_URING_SETUP: u32 = 425;
const PIDFD_OPEN: u32 = 434;

#[cfg(target_arch = "x86_64")]
const ABIS: [Abi; 2] = [
    Abi {
        arch: 0xc000_003e,
        signalling: [62, 200, 234, 129, 297, PIDFD_OPEN],
        sockets: [41, 53],
        socketcall: &[],
    },
    Abi {
        arch: 0x4000_0003,
        signalling: [37, 238, 270, 178, 335, PIDFD_OPEN],
        sockets: [359, 360],
        socketcall: &[102],
    },
];

#[cfg(target_arch = "aarch64")]
const ABIS: [Abi; 2] = [
    Abi {
        arch: 0xc000_00b7,
        signalling: [129, 130, 131, 138, 240, PIDFD_OPEN],
        sockets: [198, 199],
        socketcall: &[],
    },
    Abi {
        arch: 0x4000_0028,
        signalling: [37, 238, 268, 178, 363, PIDFD_OPEN],
        sockets: [281, 288],
        socketcall: &[],
    },
];

/// x32 shares x86-64's `arch`, and sets this bit in the call's number.
const X32: u32 = 0x4000_0000;

// Offsets in `struct seccomp_data`. The argument is an int, so only its low half counts.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

/// The code, the jumps if true and if false, and the operand.
type Instruction = (u32, usize, usize, u32);

/// A program in hex that denies sockets if `no_network`, and signals aimed at the `protected` ids.
pub fn program(no_network: bool, protected: &[i32]) -> String {
    let protected: Vec<u32> = protected.iter().map(|&id| id as u32).collect();
    let mut program = Vec::new();
    for abi in &ABIS {
        let mut block = vec![
            load(NUMBER),
            (BPF_JMP | BPF_JGE | BPF_K, 0, 1, X32),
            deny(libc::ENOSYS),
        ];
        if no_network {
            const SOCKETCALL_CREATES: [u32; 2] = [1, 8];
            block.extend(on_call(
                &abi.sockets,
                &[libc::AF_UNIX as u32],
                [ALLOW, deny(libc::EPERM)],
            ));
            block.extend(on_call(
                abi.socketcall,
                &SOCKETCALL_CREATES,
                [deny(libc::EPERM), ALLOW],
            ));
            // A ring can make sockets. Programs take ENOSYS as a cue to do without one.
            block.extend(on_call(&[IO_URING_SETUP], &[], [ALLOW, deny(libc::ENOSYS)]));
        }
        if !protected.is_empty() {
            block.extend(on_call(
                &abi.signalling,
                &protected,
                [deny(libc::EPERM), ALLOW],
            ));
        }
        block.push(ALLOW);
        program.extend([load(ARCH), jump_if(abi.arch, 0, block.len())]);
        program.extend(block);
    }
    program.push(deny(libc::ENOSYS));

    let mut hex = String::new();
    for (code, if_true, if_false, operand) in program {
        let word = u64::from(code)
            | (if_true as u64) << 16
            | (if_false as u64) << 24
            | u64::from(operand) << 32;
        let _ = write!(hex, "{:016x}", u64::from_be_bytes(word.to_le_bytes()));
    }
    hex
}

/// For any of `calls`, gives one verdict if its first argument is among `values` and the other if not.
fn on_call(
    calls: &[u32],
    values: &[u32],
    [if_among, if_not]: [Instruction; 2],
) -> Vec<Instruction> {
    let mut body = vec![load(FIRST_ARGUMENT)];
    body.extend(
        values
            .iter()
            .enumerate()
            .map(|(index, &value)| jump_if(value, values.len() - index, 0)),
    );
    body.extend([if_not, if_among]);
    let test = |&call| {
        [jump_if(call, 0, body.len())]
            .into_iter()
            .chain(body.clone())
    };
    calls.iter().flat_map(test).collect()
}

const ALLOW: Instruction = (BPF_RET | BPF_K, 0, 0, libc::SECCOMP_RET_ALLOW);

fn deny(errno: i32) -> Instruction {
    (
        BPF_RET | BPF_K,
        0,
        0,
        libc::SECCOMP_RET_ERRNO | errno as u32,
    )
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

    #[test]
    fn the_native_numbers_are_libcs() {
        use libc::*;
        let signalling = [
            SYS_kill,
            SYS_tkill,
            SYS_tgkill,
            SYS_rt_sigqueueinfo,
            SYS_rt_tgsigqueueinfo,
            SYS_pidfd_open,
        ];
        assert_eq!(ABIS[0].signalling.map(i64::from), signalling);
        assert_eq!(ABIS[0].sockets.map(i64::from), [SYS_socket, SYS_socketpair]);
        assert_eq!(i64::from(IO_URING_SETUP), SYS_io_uring_setup);
    }

    #[test]
    fn the_longest_program_needs_no_jump_over_255() {
        assert!(program(true, &[1, 2, -1, -2, -3]).len() / 16 <= 255);
    }
}
