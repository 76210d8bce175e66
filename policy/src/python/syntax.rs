//! Parses one statement of an outline.

use std::ops::Range;

use rustpython_parser::ast::{Ranged, Stmt};
use rustpython_parser::text_size::TextSize;
use rustpython_parser::{Mode, parse_starts_at};

use super::outline::{Outline, Piece, Statement, first_word};

/// Added to every offset in a tree, to leave room for the text that is put before a statement.
const BIAS: usize = 16;

/// Where a node stands in the source.
pub fn span(node: &impl Ranged) -> Range<usize> {
    let offset = |size: TextSize| size.to_usize().saturating_sub(BIAS);
    offset(node.start())..offset(node.end())
}

pub enum Parsed {
    Whole(Stmt),
    /// All but the fields of its f-strings and t-strings, the first of which is at this offset.
    WithoutFields(Stmt, usize),
    Nothing,
}

pub fn parse(outline: &Outline, statement: &Statement) -> Parsed {
    let range = statement.range.clone();
    let code = &outline.skeleton[range.clone()];
    if let Some(tree) = parse_alone(code, statement) {
        return Parsed::Whole(tree);
    }
    let (mut masked, mut first) = (code.to_vec(), None);
    for (piece, kind) in outline.pieces_in(range.clone()) {
        if matches!(kind, Piece::Prefix | Piece::Field) {
            masked[piece.start - range.start..piece.end - range.start].fill(b' ');
            first = first.or(Some(piece.start));
        }
    }
    first
        .and_then(|first| {
            Some(Parsed::WithoutFields(
                parse_alone(&masked, statement)?,
                first,
            ))
        })
        .unwrap_or(Parsed::Nothing)
}

fn parse_alone(code: &[u8], statement: &Statement) -> Option<Stmt> {
    // The least text that makes a whole statement of it.
    let (before, after) = match first_word(code) {
        _ if code.starts_with(b"@") => ("", "\nclass _:0"),
        _ if !statement.is_header => ("", ""),
        b"elif" | b"else" => ("if 0:0\n", "0"),
        b"try" => ("", "0\nfinally:0"),
        b"except" | b"finally" => ("try:0\n", "0"),
        b"match" => ("", "\n case _:0"),
        b"case" => ("match 0:\n ", "0"),
        _ => ("", "0"),
    };
    let source = [before, str::from_utf8(code).ok()?, after].concat();
    let start = TextSize::try_from(statement.range.start + BIAS - before.len()).ok()?;
    parse_starts_at(&source, Mode::Module, "", start)
        .ok()?
        .module()?
        .body
        .pop()
}
