//! The result object. Its keys are a promise: add to them, but never rename or remove one.

use super::Record;
use super::ending::{Outcome, describe};
use super::enforcement::Enforcement;
use crate::job::Status;
use crate::limit::Limit;
use crate::output::Summary;
use crate::signals;
use curfew_common::exit;
use curfew_policy::{Finding, Unchecked};
use serde::{Serialize, Serializer};
use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Write};
use std::time::Duration;

const FORMAT_VERSION: u32 = 1;

/// Kubernetes keeps this much of a termination log.
const SHORT_BYTES: usize = 4096;

#[derive(Serialize)]
struct Object<'a> {
    version: u32,
    outcome: Outcome,
    limit: Option<&'static str>,
    exit_status: u8,
    message: Option<&'a str>,
    exit_code: Option<i32>,
    signal: Option<String>,
    stdout: Option<Text<'a>>,
    stderr: Option<Text<'a>>,
    stdout_bytes: Option<u64>,
    stderr_bytes: Option<u64>,
    stdout_truncated: bool,
    stderr_truncated: bool,
    timed_out: bool,
    output_limit_exceeded: bool,
    cleanup_error: Option<&'a str>,
    controls: Option<&'a serde_json::Value>,
    usage: Usage,
    enforcement: &'a Enforcement,
    caveats: &'a [&'static str],
    findings: &'a [Finding],
    warnings: &'a [Finding],
    unchecked: &'a [Unchecked],
    omitted: usize,
}

#[derive(Serialize)]
struct Usage {
    wall_seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    peak_processes: Option<u64>,
    leftover_processes: Option<u64>,
}

/// Output as text, with U+FFFD for what is not UTF-8, and with no second copy in memory.
struct Text<'a>(&'a [u8]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            out.write_str(chunk.valid())?;
            chunk
                .invalid()
                .first()
                .map_or(Ok(()), |_| out.write_char(char::REPLACEMENT_CHARACTER))
        })
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'a> Object<'a> {
    fn new(record: &'a Record) -> Self {
        let Record {
            ending,
            streams: [stdout, stderr],
            usage,
            verdict,
            ..
        } = record;
        let bytes = |stream: &Summary| (!stream.uncounted).then_some(stream.bytes);
        let seconds = |time: Duration| time.as_micros() as f64 / 1e6;
        let output_limit_exceeded = ending.limit == Some(Limit::Output);
        let exit_code = record.status.map(|status| match status {
            _ if output_limit_exceeded => exit::OUTPUT_LIMIT.into(),
            Status::Exited(code) => code.into(),
            Status::Signaled(signal) => -signal,
        });
        Self {
            version: FORMAT_VERSION,
            outcome: ending.outcome,
            limit: ending.limit.map(|limit| describe(limit).0),
            exit_status: ending.exit_status,
            message: ending.message.as_deref(),
            exit_code,
            signal: if let Some(Status::Signaled(signal)) = record.status {
                Some(signals::name(signal))
            } else {
                None
            },
            stdout: None,
            stderr: None,
            stdout_bytes: bytes(stdout),
            stderr_bytes: bytes(stderr),
            stdout_truncated: stdout.truncated,
            stderr_truncated: stderr.truncated,
            timed_out: matches!(ending.limit, Some(Limit::Wall | Limit::Idle)),
            output_limit_exceeded,
            cleanup_error: record.cleanup_error.as_deref(),
            controls: record.controls.as_ref(),
            usage: Usage {
                wall_seconds: usage.wall.map(seconds),
                cpu_seconds: usage.cpu.map(seconds),
                peak_memory_bytes: usage.peak_memory,
                peak_processes: usage.peak_processes,
                leftover_processes: usage.leftover_processes,
            },
            enforcement: &record.enforcement,
            caveats: &record.enforcement.caveats,
            findings: &verdict.findings,
            warnings: &verdict.warnings,
            unchecked: &verdict.unchecked,
            omitted: 0,
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        out.write_all(b"\n")
    }
}

/// The whole result, with the captured output.
pub fn write_full(record: &Record, out: &mut dyn Write) -> io::Result<()> {
    let [stdout, stderr] = record
        .streams
        .each_ref()
        .map(|stream| Some(Text(stream.captured.as_deref().unwrap_or_default())));
    let size = record
        .streams
        .iter()
        .map(|stream| stream.bytes)
        .sum::<u64>()
        .clamp(4 << 10, 64 << 10);
    let mut out = BufWriter::with_capacity(size as usize, out);
    let written = Object {
        stdout,
        stderr,
        ..Object::new(record)
    }
    .write(&mut out)
    .and_then(|()| out.flush());
    // Dropping it would try the failed write again.
    let _ = out.into_parts();
    written
}

/// The result with no output, shortened to fit a termination log. Findings are the last to go.
pub fn short(record: &Record) -> io::Result<Vec<u8>> {
    /// More entries than this never fit.
    const MOST: usize = SHORT_BYTES / 32;
    let mut object = Object::new(record);
    let (findings, warnings, unchecked) = (object.findings, object.warnings, object.unchecked);
    let entries = findings.len() + warnings.len() + unchecked.len();
    let mut kept = entries.min(MOST);
    loop {
        object.findings = &findings[..kept.min(findings.len())];
        object.warnings = &warnings[..(kept - object.findings.len()).min(warnings.len())];
        object.unchecked = &unchecked[..kept - object.findings.len() - object.warnings.len()];
        object.omitted = entries - kept;
        let mut line = Vec::with_capacity(2048);
        object.write(&mut line)?;
        let texts = [&mut object.message, &mut object.cleanup_error];
        let longest = texts
            .into_iter()
            .flatten()
            .max_by_key(|text| text.len())
            .filter(|text| text.len() > 1);
        match (kept, longest) {
            _ if line.len() < SHORT_BYTES => return Ok(line),
            (1.., _) => kept -= 1,
            (0, Some(text)) => {
                *text = &text[..text
                    .char_indices()
                    .nth(text.chars().count() / 2)
                    .map_or(0, |(at, _)| at)]
            }
            (0, None) => return Ok(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_huge_message_is_shortened_to_fit() {
        let line = short(&Record::failed(Error("\u{1}€".repeat(5000)))).unwrap();
        let result: serde_json::Value = serde_json::from_slice(&line).unwrap();
        assert!(line.len() < 4096 && result["message"].as_str().unwrap().starts_with("\u{1}€"));
    }
}
