//! Lays text and tables out in 80 columns, with users' text made harmless.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::prose::{Block, GAP, Table};
use crate::model::{left_to_right, printable};

const WIDTH: usize = 80;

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

fn columns(table: &Table) -> String {
    let widths = table.narrowest_columns();
    let parts = table.split(WIDTH).into_iter().map(|columns| part(table, &columns, &widths));
    parts.collect::<Vec<_>>().join("\n")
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
        rows.iter().map(|row| {
            row.iter().map(|cell| left_to_right(&printable(cell.as_ref())).into_owned())
        }),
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
