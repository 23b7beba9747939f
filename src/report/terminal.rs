//! Lays text and tables out in 80 columns, with users' text made harmless.

use std::ops::Range;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::{Block, Table};
use crate::model::printable;

const WIDTH: usize = 80;
const GAP: usize = 2;
const WIDEST_CELL: usize = 60;

pub fn render(blocks: &[Block]) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => wrapped(text),
        Block::Code(code) => code.lines().map(|line| format!("  {}\n", printable(line))).collect(),
        Block::Table(table) => {
            table.title.iter().map(|title| wrapped(title)).collect::<String>() + &columns(table)
        }
    };
    blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

fn wrapped(text: &str) -> String {
    text.lines().map(|line| grid(&[vec![line]], &[WIDTH], 1)).collect()
}

/// As many columns as fit, and then the labels again with the next.
fn columns(table: &Table) -> String {
    let narrowest = |column: usize| {
        let cells = table.rows.iter().filter(|row| row.len() > 1).map(|row| row[column].width());
        let words = table.header[column].split(' ').map(UnicodeWidthStr::width);
        cells.chain(words).max().unwrap_or(0).clamp(1, WIDEST_CELL)
    };
    let widths: Vec<_> = (0..table.header.len()).map(narrowest).collect();
    let needs = |part: Range<usize>| widths[part].iter().map(|width| width + GAP).sum::<usize>();
    let (mut parts, mut start) = (Vec::new(), table.labels);
    while start < widths.len() || parts.is_empty() {
        let fits = |end: &usize| needs(0..table.labels) + needs(start..*end) <= WIDTH + GAP;
        let end = (start + 1..=widths.len())
            .take_while(fits)
            .last()
            .unwrap_or(widths.len().min(start + 1));
        parts.push(part(table, &(0..table.labels).chain(start..end).collect::<Vec<_>>(), &widths));
        start = end;
    }
    parts.join("\n")
}

fn part(table: &Table, columns: &[usize], narrowest: &[usize]) -> String {
    let mut widths: Vec<_> = columns.iter().map(|column| narrowest[*column]).collect();
    let taken = |widths: &[usize]| widths.iter().sum::<usize>() + GAP * (widths.len() - 1);
    // Spare room goes to the narrowest headers that wrap; a lack of it comes off the widest cells.
    while taken(&widths) < WIDTH
        && let Some(wraps) = (0..widths.len())
            .filter(|&at| widths[at] < table.header[columns[at]].width())
            .min_by_key(|&at| widths[at])
    {
        widths[wraps] += 1;
    }
    while taken(&widths) > WIDTH
        && let Some(widest) = widths.iter_mut().filter(|width| **width > 8).max()
    {
        *widest -= 1;
    }
    let cells = |row: &'_ Vec<String>| {
        columns.iter().map(|column| row[*column].clone()).collect::<Vec<_>>()
    };
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
    let mut text = grid(&[cells(&table.header), rule], &widths, table.labels);
    for rows in table.rows.chunk_by(|a, b| a.len() == b.len()) {
        text += &match rows[0].len() {
            1 if table.header.len() > 1 => {
                rows.iter().map(|heading| format!("\n{}", wrapped(&heading[0]))).collect()
            }
            _ => grid(&rows.iter().map(cells).collect::<Vec<_>>(), &widths, table.labels),
        };
    }
    text
}

fn grid<S: AsRef<str>>(rows: &[Vec<S>], widths: &[usize], labels: usize) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    grid.add_rows(
        rows.iter().map(|row| row.iter().map(|cell| printable(cell.as_ref()).into_owned())),
    );
    for (index, (column, width)) in grid.column_iter_mut().zip(widths).enumerate() {
        let gap = if index == 0 { 0 } else { GAP };
        column
            .set_padding((gap as u16, 0))
            .set_constraint(ColumnConstraint::Absolute(Width::Fixed((width + gap) as u16)));
        column.set_cell_alignment(if index < labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    grid.trim_fmt() + "\n"
}
