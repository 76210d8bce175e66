//! Writes the result as one line of JSON.

use super::JobResult;
use serde::{Serialize, Serializer};
use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Write};

/// Kubernetes keeps this much of a termination log.
const SHORT_BYTES: usize = 4096;
/// More entries of a list than this never fit.
const SHORT_ENTRIES: usize = SHORT_BYTES / 32;

/// Output as text, with U+FFFD for what is not UTF-8, and with no second copy in memory.
#[derive(Clone, Default)]
pub struct Text(pub Vec<u8>);

impl fmt::Display for Text {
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

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn write(result: &JobResult, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, result)?;
    out.write_all(b"\n")
}

/// The whole result, with the captured output.
pub fn write_full(result: &JobResult, out: &mut dyn Write) -> io::Result<()> {
    let captured = [&result.stdout, &result.stderr].into_iter().flatten();
    let size = captured
        .map(|text| text.0.len())
        .sum::<usize>()
        .clamp(4 << 10, 64 << 10);
    let mut out = BufWriter::with_capacity(size, out);
    let written = write(result, &mut out).and_then(|()| out.flush());
    // Dropping it would try the failed write again.
    let _ = out.into_parts();
    written
}

/// The result, shortened to fit a termination log. Its output has been taken out of it.
pub fn short(mut result: JobResult) -> io::Result<Vec<u8>> {
    fn cut<T>(list: &mut Vec<T>, len: usize) -> usize {
        list.drain(len.min(list.len())..).count()
    }
    result.omitted += cut(&mut result.unchecked, SHORT_ENTRIES)
        + cut(&mut result.warnings, SHORT_ENTRIES)
        + cut(&mut result.denied_hosts, SHORT_ENTRIES)
        + cut(&mut result.copied_out, SHORT_ENTRIES)
        + cut(&mut result.findings, SHORT_ENTRIES);
    loop {
        let mut line = Vec::with_capacity(SHORT_BYTES / 2);
        write(&result, &mut line)?;
        if line.len() < SHORT_BYTES {
            return Ok(line);
        }
        let dropped = result.unchecked.pop().is_some()
            || result.warnings.pop().is_some()
            || result.denied_hosts.pop().is_some()
            || result.denials.pop().is_some()
            || result.findings.pop().is_some()
            || result.hints.pop().is_some()
            || result.copied_out.pop().is_some();
        result.omitted += usize::from(dropped);
        if !dropped && !halve_longest_text(&mut result) {
            return Ok(line);
        }
    }
}

/// Returns whether there was any text left to shorten.
fn halve_longest_text(result: &mut JobResult) -> bool {
    let texts = [
        &mut result.message,
        &mut result.cleanup_error,
        &mut result.profile,
    ]
    .into_iter()
    .flatten();
    let longest = texts
        .chain(&mut result.caveats)
        .max_by_key(|text| text.len());
    let longest = longest.filter(|text| !text.is_empty());
    longest
        .map(|text| text.truncate(text.floor_char_boundary(text.len() / 2)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn a_huge_message_is_shortened_to_fit() {
        let line = short(JobResult::failed(Error::Invalid("\u{1}€".repeat(5000)))).unwrap();
        let result: serde_json::Value = serde_json::from_slice(&line).unwrap();
        assert!(line.len() < 4096 && result["message"].as_str().unwrap().starts_with("\u{1}€"));
    }
}
