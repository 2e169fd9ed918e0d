//! Lines up the signs and comments around an edit as the engines' `fmt` would, where they were lined up before.

use std::collections::BTreeSet;
use std::ops::Range;

use super::layout::{Splice, spliced};
use crate::engine::hcl::tokens::{Kind, Syntax, Token, tokenize};

/// A line, and the blanks before its `=` or its closing comment.
struct Cell {
    line: Range<usize>,
    gap: Range<usize>,
}

/// A line's gap, and whether it is lined up with those of the lines around it.
type Column = fn(&str, &[Token]) -> Option<(Range<usize>, bool)>;

pub fn realigned(before: &str, mut after: String) -> String {
    for column in [sign_gap as Column, comment_gap] {
        let untidy = runs(before, column).into_iter().filter(|run| !corrections(before, run).is_empty());
        let left_alone: BTreeSet<_> = untidy.flatten().map(|cell| lead(before, &cell)).collect();
        let runs = runs(&after, column).into_iter();
        let tidy = runs.filter(|run| run.iter().all(|cell| !left_alone.contains(lead(&after, cell))));
        let splices = tidy.flat_map(|run| corrections(&after, &run)).collect();
        after = spliced(&after, splices);
    }
    after
}

/// What names a line in both versions: its start, up to the first sign.
fn lead<'t>(text: &'t str, cell: &Cell) -> &'t str {
    let start = &text[cell.line.start..cell.gap.end];
    start.split_once('=').map_or(start, |(key, _)| key)
}

fn corrections(text: &str, run: &[Cell]) -> Vec<Splice> {
    let width = |cell: &Cell| text[cell.line.start..cell.gap.start].chars().count();
    let column = run.iter().map(width).max().unwrap_or(0) + 1;
    let gaps = run.iter().map(|cell| (cell.gap.clone(), " ".repeat(column - width(cell))));
    gaps.filter(|(gap, blanks)| text[gap.clone()] != *blanks).collect()
}

/// The runs of lines that each have a cell in the column.
fn runs(text: &str, column: Column) -> Vec<Vec<Cell>> {
    let mut runs = vec![Vec::new()];
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    for tokens in tokenize(text, Syntax::Native).0.split_inclusive(|token| token.kind == Kind::Newline) {
        let line = start..tokens.last().map_or(start, |last| last.end);
        start = line.end;
        let gap = column(text, tokens).filter(|(gap, _)| !text[line.start..gap.start].contains('\n'));
        match (gap, runs.last_mut()) {
            (Some((gap, true)), Some(run)) => run.push(Cell { line, gap }),
            (Some((gap, false)), _) => runs.extend([vec![Cell { line, gap }], Vec::new()]),
            _ => runs.push(Vec::new()),
        }
    }
    runs
}

/// A value that goes on in the next line has no part in a run.
fn sign_gap(text: &str, line: &[Token]) -> Option<(Range<usize>, bool)> {
    let at = line.iter().position(|token| &text[token.start..token.end] == "=").filter(|at| *at > 0)?;
    let count = |wanted: fn(Kind) -> bool| line[at..].iter().filter(|token| wanted(token.kind)).count();
    let is_whole = count(|kind| matches!(kind, Kind::Open { .. })) == count(|kind| kind == Kind::Close);
    let gap = line[at - 1].end..line[at].start;
    text[gap.clone()].trim().is_empty().then_some((gap, is_whole))
}

fn comment_gap(text: &str, line: &[Token]) -> Option<(Range<usize>, bool)> {
    let [.., last, newline] = line else { return None };
    let rest = text[last.end..newline.start].trim_start();
    (newline.kind == Kind::Newline && !rest.is_empty()).then(|| (last.end..newline.start - rest.len(), true))
}
