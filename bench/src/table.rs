//! Markdown tables.

use std::fmt::{self, Display};

/// The first row is the heading.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(heading: &[&str]) -> Self {
        Self(vec![heading.iter().map(|&cell| cell.into()).collect()])
    }

    pub fn row(&mut self, label: impl Display, cells: impl IntoIterator<Item = String>) {
        let row: Vec<_> = [label.to_string()].into_iter().chain(cells).collect();
        assert_eq!(row.len(), self.0[0].len(), "{row:?}");
        self.0.push(row);
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..self.0[0].len()).filter_map(width).collect();
        let rule: Vec<_> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.0[0], &rule].into_iter().chain(&self.0[1..]) {
            for (cell, &width) in row.iter().zip(&widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}
