//! What is said about results, before it is laid out for a terminal or a page.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

/// The blank between two columns, in letters.
pub const GAP: usize = 2;
const WIDEST_CELL: usize = 60;

/// A paragraph, some lines of code or a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Text(String),
    /// Lines to copy, which are never wrapped.
    Code(String),
    Table(Table),
}

/// Rows of text under a header.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub title: Option<String>,
    pub header: Vec<String>,
    /// A row with one cell is a heading for those below it.
    pub rows: Vec<Vec<String>>,
    /// How many columns name a row, before those that hold numbers.
    pub labels: usize,
}

impl Table {
    pub fn new<S: ToString>(
        labels: usize,
        header: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.into_iter().map(|name| name.to_string()).collect();
        Self { title: None, header, rows: rows.into_iter().collect(), labels }
    }

    /// The letters that each column needs, if its header may wrap at spaces.
    pub fn narrowest_columns(&self) -> Vec<usize> {
        let narrowest = |column: usize| {
            let cells = self.rows.iter().filter(|row| row.len() > 1).map(|row| row[column].width());
            let words = self.header[column].split(' ').map(UnicodeWidthStr::width);
            cells.chain(words).max().unwrap_or(0).clamp(1, WIDEST_CELL)
        };
        (0..self.header.len()).map(narrowest).collect()
    }

    /// The columns of each part, when as many as fit in `room` letters follow the labels each time.
    pub fn split(&self, room: usize) -> Vec<Vec<usize>> {
        let widths = self.narrowest_columns();
        let needs =
            |part: Range<usize>| widths[part].iter().map(|width| width + GAP).sum::<usize>();
        let (mut parts, mut start) = (Vec::new(), self.labels);
        while start < widths.len() || parts.is_empty() {
            let fits = |end: &usize| needs(0..self.labels) + needs(start..*end) <= room + GAP;
            let end = (start + 1..=widths.len()).take_while(fits).last();
            let end = end.unwrap_or(widths.len().min(start + 1));
            parts.push((0..self.labels).chain(start..end).collect());
            start = end;
        }
        parts
    }

    /// A long table keeps this many rows at each end, and says how many are left out.
    pub fn shortened(mut self, kept: usize) -> Self {
        if self.rows.len() > 2 * kept + 1 {
            let left_out = kept..self.rows.len() - kept;
            let note =
                format!("({} rows are left out)", crate::model::thousands(left_out.len() as u64));
            self.rows.splice(left_out, [vec![note]]);
        }
        self
    }

    pub fn titled(self, title: impl Into<String>) -> Block {
        Block::Table(Self { title: Some(title.into()), ..self })
    }
}

/// `a`, `a and b`, or `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
