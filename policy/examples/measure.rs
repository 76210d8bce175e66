//! Measures how the check grows with its input: `cargo run --release -p curfew-policy --example measure`.
//!
//! Each input is checked in a process of its own, so that the peak memory is its own too.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs, process};

use curfew_policy::{Command, Mode, Policy};

const SHELL: &str = "for f in \"$@\"; do\n  n=$(wc -l < \"$f\") # count\n  [ \"$n\" -gt 0 ] && echo \"${f%.c}\" | tee -a log\ndone\n";
const PYTHON: &str = "def f(a, b=1):\n    c = [x * 2 for x in a if x]  # double\n    return subprocess.run(['ls', f'{c[b]}'])\n";

/// A name, and the text that comes before, is repeated, and comes after.
const SHAPES: [(&str, &str, &str, &str); 5] = [
    ("shell script", "", SHELL, ""),
    ("one shell pipeline", "", "grep -v 'some pattern' | ", "cat"),
    ("shell findings", "", "kill \"$some_pid\"\n", ""),
    ("Python script", "python3 <<'END'\n", PYTHON, "END"),
    (
        "one Python list",
        "python3 <<'END'\nx = [",
        "('some key', 12345),\n",
        "]\nEND",
    ),
];
const SIZES: [usize; 3] = [5_000, 50_000, 500_000];

fn fastest(text: &str, runs: usize) -> Duration {
    let cwd = env::current_dir().expect("a working directory");
    let policy = Policy {
        mode: Mode::Enforce,
        levels: Default::default(),
        roots: vec![cwd.clone()],
        cwd,
        home: None,
        tmpdir: None,
        scratch: None,
    };
    let time = |_| {
        let start = Instant::now();
        let verdict = black_box(policy.check(Command::Shell(black_box(text.as_bytes()))));
        assert!(verdict.unchecked.is_empty(), "{:?}", verdict.unchecked);
        start.elapsed()
    };
    (0..runs).map(time).min().unwrap_or_default()
}

fn status_kib(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("/proc");
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    value
        .and_then(|value| value.trim().parse().ok())
        .expect(field)
}

fn measure_shape(shape: usize, size: usize) {
    let (name, before, unit, after) = SHAPES[shape];
    // Pages of the program itself are not the check's memory.
    fastest(&[before, unit, after].concat(), 1);
    let base = status_kib("VmRSS:");
    let text = [before, &unit.repeat(size / unit.len()), after].concat();
    fastest(&text, 1);
    let memory = status_kib("VmHWM:").saturating_sub(base);
    println!(
        "{name:20} {size:>8} bytes {:>10.2?} {memory:>7} KiB",
        fastest(&text, 15)
    );
}

fn main() {
    let numbers: Vec<usize> = env::args()
        .filter_map(|argument| argument.parse().ok())
        .collect();
    if let [shape, size] = numbers[..] {
        return measure_shape(shape, size);
    }
    for shape in 0..SHAPES.len() {
        for size in SIZES {
            let mut child = process::Command::new(env::current_exe().expect("this program"));
            let status = child
                .args([shape, size].map(|number| number.to_string()))
                .status();
            assert!(status.is_ok_and(|status| status.success()));
        }
    }
}
