//! Assembles classic BPF. It can jump only forwards, so a program is written from its end.

use libc::{BPF_ABS, BPF_JA, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

/// An instruction's place, counted from the program's end.
#[derive(Clone, Copy)]
pub struct Label(usize);

/// The code, the jumps if true and if false, and the operand.
type Instruction = (u32, u8, u8, u32);

/// It starts at the instruction that was written last.
#[derive(Default)]
pub struct Program {
    backwards: Vec<Instruction>,
}

impl Program {
    pub fn ret(&mut self, action: u32) -> Label {
        let wanted = (BPF_RET | BPF_K, 0, 0, action);
        let written = self.backwards.iter().position(|&it| it == wanted);
        written.map_or_else(|| self.push(wanted), Label)
    }

    /// Loads the word at `offset` in the call's data.
    pub fn load(&mut self, offset: u32, then: Label) -> Label {
        self.within(0, then);
        self.push((BPF_LD | BPF_W | BPF_ABS, 0, 0, offset))
    }

    /// Compares the loaded word with `value`, by a `test` such as BPF_JEQ.
    pub fn branch(&mut self, test: u32, value: u32, holds: Label, fails: Label) -> Label {
        // One less than fits, since the second may need a long jump too.
        let [holds, fails] = [holds, fails].map(|label| self.within(u8::MAX - 1, label));
        let [holds, fails] = [holds, fails].map(|label| self.distance(label) as u8);
        self.push((BPF_JMP | test | BPF_K, holds, fails, value))
    }

    pub fn to_hex(&self) -> String {
        let mut hex = String::with_capacity(self.backwards.len() * 16);
        for &(code, holds, fails, operand) in self.backwards.iter().rev() {
            let [a, b, c, d] = operand.to_le_bytes();
            for byte in [code as u8, 0, holds, fails, a, b, c, d] {
                for digit in [byte >> 4, byte & 15] {
                    hex.push(char::from(b"0123456789abcdef"[usize::from(digit)]));
                }
            }
        }
        hex
    }

    /// How many instructions the next one would skip to get to `label`.
    fn distance(&self, label: Label) -> usize {
        self.backwards.len() - 1 - label.0
    }

    /// `label` if it is within `reach`, and otherwise a long jump to it.
    fn within(&mut self, reach: u8, label: Label) -> Label {
        match self.distance(label) {
            near if near <= reach.into() => label,
            far => self.push((BPF_JMP | BPF_JA, 0, 0, far as u32)),
        }
    }

    fn push(&mut self, instruction: Instruction) -> Label {
        self.backwards.push(instruction);
        Label(self.backwards.len() - 1)
    }

    /// Runs it as the kernel does.
    #[cfg(test)]
    pub fn run(&self, data: &[u32]) -> u32 {
        let (mut place, mut word) = (self.backwards.len() - 1, 0);
        loop {
            let (code, holds, fails, operand) = self.backwards[place];
            let branch = |is_true| usize::from(if is_true { holds } else { fails });
            place -= 1 + match code {
                BPF_RET => return operand,
                _ if code == BPF_JMP | BPF_JA => operand as usize,
                _ if code == BPF_JMP | libc::BPF_JEQ => branch(word == operand),
                _ if code == BPF_JMP | libc::BPF_JGE => branch(word >= operand),
                _ if code == BPF_JMP | libc::BPF_JSET => branch(word & operand != 0),
                _ => {
                    word = data[operand as usize / 4];
                    0
                }
            };
        }
    }
}
