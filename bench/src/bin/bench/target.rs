//! Figures, and whether they meet their targets.

use crate::rounds::Estimate;
use curfew_bench::table::Table;

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

/// How to show a value, which is always in seconds, bytes or a plain ratio.
#[derive(Clone, Copy)]
pub enum Unit {
    Ratio,
    Percent,
    Count,
    Micros,
    Millis,
    Seconds,
    Kibs,
    Mibs,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Ratio => format!("{value:.2}"),
            Self::Percent => format!("{:.2} %", value * 100.0),
            Self::Count => format!("{value:.0}"),
            Self::Micros => format!("{:.1} µs", value * 1e6),
            Self::Millis => format!("{:.2} ms", value * 1e3),
            Self::Seconds => format!("{value:.2} s"),
            Self::Kibs => format!("{:.1} KiB", value / KIB),
            Self::Mibs => format!("{:.2} MiB", value / MIB),
        }
    }
}

/// Less is better.
pub struct Target {
    pub name: String,
    pub unit: Unit,
    pub figure: Estimate,
    pub must: Option<f64>,
    pub aim: Option<f64>,
}

/// The verdicts of a figure that is not known to be within its target.
const FAILING: [&str; 2] = ["MISSED", "UNSURE"];

impl Target {
    fn verdict(&self) -> &str {
        let [low, high] = self.figure.interval.unwrap_or([self.figure.value; 2]);
        match (self.must, self.aim) {
            _ if high.is_nan() => FAILING[0],
            (Some(must), _) if low > must => FAILING[0],
            (Some(must), _) if high > must => FAILING[1],
            (_, Some(aim)) if high <= aim => "met, and the aim",
            (None, Some(_)) => "short of the aim",
            (None, None) => "",
            (Some(_), _) => "met",
        }
    }

    /// Its cells, with tabs between them.
    pub fn row(&self) -> String {
        let show = |figure: Option<f64>| figure.map_or(String::new(), |it| self.unit.show(it));
        let interval = self
            .figure
            .interval
            .map(|ends| ends.map(|end| self.unit.show(end)).join(" to "));
        let (name, value) = (self.name.clone(), show(Some(self.figure.value)));
        [
            name,
            value,
            interval.unwrap_or_default(),
            show(self.must),
            show(self.aim),
            self.verdict().into(),
        ]
        .join("\t")
    }
}

pub fn fails(row: &str) -> bool {
    FAILING.iter().any(|verdict| row.ends_with(verdict))
}

pub fn table(rows: &[String]) -> Table {
    let mut table = Table::new(&[
        "measure", "measured", "interval", "at most", "aim", "verdict",
    ]);
    for (name, cells) in rows.iter().filter_map(|row| row.split_once('\t')) {
        table.row(name, cells.split('\t').map(Into::into));
    }
    table
}
