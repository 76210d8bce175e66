//! Durations, sizes and counts as people type and read them.

use curfew_common::rlimit::MAX_VALUE;

pub const SECOND: u64 = 1_000_000_000;

/// How a value is written. A parsed value is nanoseconds, bytes or a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Duration,
    Size,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Malformed,
    Negative,
    TooLarge,
}

impl Unit {
    pub fn parse(self, text: &str) -> Result<u64, Flaw> {
        let text = trim(text).to_ascii_lowercase();
        let digits = text.strip_prefix(['+', '-']).unwrap_or(&text);
        let value = match self {
            Self::Duration => duration(digits),
            Self::Size => size(digits),
            Self::Count => whole(digits).ok_or(Flaw::Malformed),
        }?;
        if text.starts_with('-') {
            return Err(Flaw::Negative);
        }
        let value = u64::try_from(value)
            .ok()
            .filter(|&value| value <= MAX_VALUE);
        value.ok_or(Flaw::TooLarge)
    }

    pub fn examples(self) -> &'static str {
        match self {
            Self::Duration => "a duration such as 30, 0.5, 250ms, 2m or 1h30m",
            Self::Size => "a size such as 4096, 64k, 512M or 1.5G",
            Self::Count => "a whole number such as 64",
        }
    }

    /// Seconds, bytes or a count, with nothing lost: [`Self::parse`] reads it back.
    pub fn exact(self, value: u64) -> String {
        match self {
            Self::Duration => decimal(value, SECOND, 9),
            Self::Size | Self::Count => value.to_string(),
        }
    }

    /// Rounded, for a message.
    pub fn human(self, value: u64) -> String {
        match self {
            Self::Duration if value < SECOND => decimal(value, SECOND / 1000, 1) + "ms",
            Self::Duration => decimal(value, SECOND, 3) + "s",
            Self::Size if value < 1024 => {
                format!("{value} byte{}", if value == 1 { "" } else { "s" })
            }
            Self::Size => {
                let power = (value.ilog2() / 10).min(4);
                let suffix = [" KiB", " MiB", " GiB", " TiB"][power as usize - 1];
                decimal(value, 1 << (10 * power), 2) + suffix
            }
            Self::Count => value.to_string(),
        }
    }
}

/// Drops the spaces, line ends and byte order mark that come with a value pasted from a file.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|char: char| char.is_whitespace() || char == '\u{feff}')
}

/// `value / scale`, rounded up to `places`, so that a value over a limit never reads as within it.
fn decimal(value: u64, scale: u64, places: u32) -> String {
    let one = 10u128.pow(places);
    let scaled = (u128::from(value) * one).div_ceil(scale.into());
    let text = format!("{}.{:02$}", scaled / one, scaled % one, places as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn duration(text: &str) -> Result<u128, Flaw> {
    let (mut total, mut rest, mut previous) = (0u128, text, u64::MAX);
    loop {
        let first = rest.len() == text.len();
        let (number, suffix);
        (number, suffix, rest) = term(rest);
        let scale = match suffix {
            // "1h30" could mean minutes or seconds.
            "" if first && rest.is_empty() => SECOND,
            "us" | "µs" => SECOND / 1_000_000,
            "ms" | "msec" => SECOND / 1000,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600 * SECOND,
            "d" | "day" | "days" => 86_400 * SECOND,
            _ => return Err(Flaw::Malformed),
        };
        if scale >= std::mem::replace(&mut previous, scale) {
            return Err(Flaw::Malformed);
        }
        total = total.saturating_add(scaled(number, scale).ok_or(Flaw::Malformed)?);
        if rest.is_empty() {
            return Ok(total);
        }
    }
}

fn size(text: &str) -> Result<u128, Flaw> {
    let value = match term(text) {
        (number, "" | "b" | "byte" | "bytes", "") => whole(number),
        (number, suffix, "") => suffix
            .split_at_checked(1)
            .filter(|(_, tail)| matches!(*tail, "" | "b" | "i" | "ib"))
            .and_then(|(letter, _)| "kmgtpe".find(letter))
            .and_then(|index| scaled(number, 1 << (10 * (index + 1)))),
        _ => None,
    };
    value.ok_or(Flaw::Malformed)
}

/// Splits off a number and the letters after it.
fn term(text: &str) -> (&str, &str, &str) {
    let after_number = text.trim_start_matches(|char: char| char.is_ascii_digit() || char == '.');
    let number = &text[..text.len() - after_number.len()];
    let letters = after_number.trim_start();
    let rest = letters.trim_start_matches(char::is_alphabetic);
    (
        number,
        &letters[..letters.len() - rest.len()],
        rest.trim_start(),
    )
}

fn whole(digits: &str) -> Option<u128> {
    let digit = |value: u128, char: char| {
        Some(
            value
                .saturating_mul(10)
                .saturating_add(char.to_digit(10)?.into()),
        )
    };
    digits
        .chars()
        .try_fold(0, digit)
        .filter(|_| !digits.is_empty())
}

/// A decimal number times `scale`, rounded down.
pub(crate) fn scaled(number: &str, scale: u64) -> Option<u128> {
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    whole(&format!("{integer}{fraction}"))?;
    let fraction = &fraction[..fraction.len().min(18)];
    let part = whole(fraction).unwrap_or(0) * u128::from(scale) / 10u128.pow(fraction.len() as u32);
    Some(
        whole(integer)
            .unwrap_or(0)
            .saturating_mul(scale.into())
            .saturating_add(part),
    )
}

/// As `0,2-3`.
pub(crate) fn spell_cpus(set: &rustix::thread::CpuSet) -> String {
    let spell_run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let all = 0..rustix::thread::CpuSet::MAX_CPU;
    let members: Vec<_> = all.filter(|&cpu| set.is_set(cpu)).collect();
    let runs = members.chunk_by(|cpu, next| cpu + 1 == *next);
    runs.map(spell_run).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpus_are_spelled_in_runs() {
        let mut set = rustix::thread::CpuSet::new();
        [0, 2, 3, 4, 7, 8].into_iter().for_each(|cpu| set.set(cpu));
        assert_eq!(super::spell_cpus(&set), "0,2-4,7-8");
    }

    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn durations() {
        for (text, millis) in [
            ("30", 30_000),
            ("0.5", 500),
            (".5S", 500),
            ("250ms", 250),
            (" 2M\r\n", 120_000),
            ("1h30m", 5_400_000),
            ("1 hour 30 min", 5_400_000),
            ("\u{feff}1d", 86_400_000),
        ] {
            assert_eq!(Unit::Duration.parse(text), Ok(millis * 1_000_000), "{text}");
        }
    }

    #[test]
    fn sizes_are_powers_of_1024() {
        for (text, bytes) in [
            ("4096", 4096),
            ("4096B", 4096),
            ("64k", 64 << 10),
            ("1.5G", 3 << 29),
            ("1GiB", 1 << 30),
            ("512Mi", 512 << 20),
            (" 10 mb ", 10 << 20),
        ] {
            assert_eq!(Unit::Size.parse(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn doubtful_values_are_refused() {
        for text in [
            "", ".", "s", "1h30", "1s1s", "1 2", "1.2.3", "1,5", "1e3", "inf", "1:30", "--1",
        ] {
            assert_eq!(Unit::Duration.parse(text), Err(Flaw::Malformed), "{text}");
        }
        for text in ["", "M", "1.5", "1,5G", "1G1M", "1X", "1é", "1Gbit", "0x10"] {
            assert_eq!(Unit::Size.parse(text), Err(Flaw::Malformed), "{text}");
        }
        assert_eq!(Unit::Count.parse("1k"), Err(Flaw::Malformed));
        assert_eq!(Unit::Duration.parse("-1s"), Err(Flaw::Negative));
    }

    #[test]
    fn nothing_wraps() {
        assert_eq!(Unit::Size.parse("9223372036854775807"), Ok(MAX_VALUE));
        for text in [
            "9223372036854775808",
            "8E",
            "17179869184G",
            &"9".repeat(500),
        ] {
            assert_eq!(Unit::Size.parse(text), Err(Flaw::TooLarge), "{text}");
        }
        assert_eq!(Unit::Duration.parse("999999d"), Err(Flaw::TooLarge));
    }

    #[test]
    fn messages_round_up() {
        assert_eq!(Unit::Duration.human(200_000_000), "200ms");
        assert_eq!(Unit::Duration.human(900 * SECOND), "900s");
        assert_eq!(Unit::Size.human(1 << 30), "1 GiB");
        assert_eq!(Unit::Size.human((1 << 20) + 1), "1.01 MiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn written_values_read_back(value in 0..MAX_VALUE / 2, shift in 0..63u32) {
            let value = value >> shift;
            for unit in [Unit::Duration, Unit::Size, Unit::Count] {
                prop_assert_eq!(unit.parse(&unit.exact(value)), Ok(value));
                prop_assert!(unit.parse(&unit.human(value)).unwrap() >= value);
            }
        }
    }
}
