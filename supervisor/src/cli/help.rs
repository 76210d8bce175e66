//! The text of `--help`.

use super::flags::{Flag, SECTIONS, SUBCOMMANDS};
use std::fmt::Write;

pub const SUMMARY: &str =
    "Runs one job under limits, says what happened, and leaves nothing behind.";

pub const VALUES: &str = "\
TIME is 30, 0.5, 250ms, 2m or 1h30m. SIZE is 4096, 64k, 512M or 1.5G, in powers of 1024.
Every limit takes none, and reads CURFEW_<FLAG>, such as CURFEW_FILE_SIZE.";

pub const EXIT_STATUS: &str = "\
Exit status: the job's own, or 128+N for signal N; 122 output limit; 123 CPU, memory,
process or file-size limit; 124 wall or idle limit; 125 our own error; 126 blocked or
not executable; 127 not found.";

pub const EXAMPLES: [&str; 4] = [
    "supervisor --wall 10m --output 50M -- make test",
    "supervisor --json --on-output-limit truncate -c 'npm test 2>&1'",
    "supervisor --cpu 2 --memory 256M --stdin in.txt --result result.json -- ./solution",
    "supervisor --confine write --no-network -- python3 untrusted.py",
];

pub fn help() -> String {
    let mut text = format!(
        "{SUMMARY}\n\nUsage: supervisor [OPTION]... -- COMMAND [ARG]...\n       \
         supervisor [OPTION]... -c 'SHELL TEXT'\n"
    );
    for (name, _, purpose) in SUBCOMMANDS {
        let _ = writeln!(text, "       supervisor {name:<14} {purpose}");
    }
    for (heading, flags) in SECTIONS {
        let _ = writeln!(text, "\n{heading}:");
        for flag in flags {
            let _ = match flag.default {
                "" => writeln!(text, "  {:<29}  {}", usage(flag), flag.help),
                default => writeln!(text, "  {:<29}  {} [{default}]", usage(flag), flag.help),
            };
        }
    }
    text + &format!(
        "\n{VALUES}\n\n{EXIT_STATUS}\n\nExamples:\n  {}\n",
        EXAMPLES.join("\n  ")
    )
}

/// A flag's forms and its value, such as `-q, --quiet` or `--wall TIME`.
pub fn usage(flag: &Flag) -> String {
    let short = flag.short.filter(|_| !flag.long.is_empty());
    let short = short
        .map(|letter| format!("-{letter}, "))
        .unwrap_or_default();
    format!("{short}{} {}", flag.name(), flag.value)
        .trim_end()
        .to_owned()
}
