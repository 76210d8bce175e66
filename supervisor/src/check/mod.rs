//! `supervisor check`: the policy alone.

mod question;

use crate::cli::read::{self, command};
use crate::cli::{Arguments, Id};
use crate::error::{Context, Error, invalid};
use crate::output::print;
use crate::sys::fd::Blocking;
use crate::{plan, policy, probe, sys};
use curfew_common::exit;
use curfew_policy::{Policy, Verdict};
use rustix::stdio::stdin;
use serde::Serialize;
use std::ffi::OsStr;
use std::fmt::Write;
use std::io::{BufRead, BufReader, Read};

/// The longest line that `--batch` reads.
const MAX_LINE: u64 = 16 << 20;

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    verdict: Verdict,
    /// Only where the question could not be understood.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn run(arguments: &Arguments, caller: &[(&OsStr, &OsStr)]) -> Result<u8, Error> {
    let policy = read::policy(arguments, caller).and_then(|(given, rules)| {
        Ok(plan::policy(
            &given,
            &rules,
            &probe::places(&rules)?,
            sys::landlock::abi(),
        ))
    });
    if arguments.has(Id::Batch) {
        if arguments.has_text() || !arguments.command.is_empty() {
            return Err(invalid!(
                "--batch reads its commands from stdin, so it takes none"
            ));
        }
        return batch(&policy?, &command::shell(arguments)?).map(|()| 0);
    }
    let checked = policy.and_then(|policy| {
        let verdict = policy::check(&policy, &command::read(arguments)?);
        Ok((verdict.refusal_with(&policy.levels), verdict))
    });
    if arguments.has(Id::Json) {
        print_json(checked.clone().map(|(_, verdict)| verdict))?;
    }
    let (refusal, verdict) = checked?;
    if !arguments.has(Id::Json) {
        print_text(&verdict)?;
        refusal.inspect(|refusal| crate::output::complain(refusal));
    }
    Ok(if verdict.allowed { 0 } else { exit::CANNOT_RUN })
}

fn print_text(verdict: &Verdict) -> Result<(), Error> {
    let mut text = String::new();
    verdict
        .findings
        .iter()
        .for_each(|finding| _ = writeln!(text, "{finding}"));
    verdict
        .warnings
        .iter()
        .for_each(|warning| _ = writeln!(text, "warning: {warning}"));
    verdict
        .unchecked
        .iter()
        .for_each(|unchecked| _ = writeln!(text, "unchecked: {unchecked}"));
    print(text.as_bytes())
}

/// What can't be understood is not allowed.
fn print_json(verdict: Result<Verdict, Error>) -> Result<(), Error> {
    let answer = match verdict {
        Ok(verdict) => Answer {
            verdict,
            error: None,
        },
        Err(error) => Answer {
            verdict: Verdict {
                allowed: false,
                ..Verdict::default()
            },
            error: Some(error.to_string()),
        },
    };
    let mut line = serde_json::to_vec(&answer).cannot("write the answer")?;
    line.push(b'\n');
    print(&line)
}

fn batch(policy: &Policy, shell: &OsStr) -> Result<(), Error> {
    let mut input = BufReader::with_capacity(64 << 10, Blocking(stdin()));
    loop {
        let mut line = Vec::new();
        let command = match (&mut input)
            .take(MAX_LINE)
            .read_until(b'\n', &mut line)
            .cannot("read stdin")?
        {
            0 => return Ok(()),
            len if len as u64 == MAX_LINE && !line.ends_with(b"\n") => {
                input.skip_until(b'\n').cannot("read stdin")?;
                Err(invalid!("the line is longer than {} MiB", MAX_LINE >> 20))
            }
            _ => match line
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&line)
                .trim_ascii()
            {
                b"" => continue,
                json => question::parse(json, shell),
            },
        };
        // The check may need as much memory again.
        drop(line);
        print_json(command.map(|command| policy::check(policy, &command)))?;
    }
}
