//! What every format provides, and what takes its records.

use std::borrow::Cow;

use super::words;
use crate::logs::lines::{BlockLines, Line};
use crate::logs::notices;
use crate::model::Field;

/// Cuts the lines of one file into cells.
pub trait Syntax: Send + Sync {
    fn columns(&self) -> &[String];

    /// A copy for one thread, which need fill only the columns that are `used`.
    fn reading(&self, used: &[bool]) -> Box<dyn Syntax>;

    /// Reads the lines to their end, unless it meets columns that it does not know. Then it stops
    /// before them, and returns a syntax that has those columns after its own.
    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>>;

    /// How many of the columns are not just other names for earlier ones.
    fn own_columns(&self) -> usize {
        self.columns().len()
    }

    /// False if the first lines had words for which the format has no name.
    fn names_every_word(&self) -> bool {
        true
    }

    /// Whether a program's messages are written in the same syntax as its requests.
    fn mixes_in_messages(&self) -> bool {
        false
    }

    fn unescape<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        words::unescape(cell)
    }

    /// Called once for each distinct value.
    fn text_of(&self, _: &Field, cell: &[u8]) -> String {
        String::from_utf8_lossy(&self.unescape(cell)).into_owned()
    }

    /// The last line feed that is not inside a record.
    fn last_record_end(&self, text: &[u8]) -> Option<usize> {
        memchr::memrchr(b'\n', text)
    }

    /// The last line that changes how the lines after it are read.
    fn last_heading<'a>(&self, _: &'a [u8]) -> Option<&'a [u8]> {
        None
    }
}

/// A record's cell in each column.
pub type Cells<'a> = &'a [&'a [u8]];

/// Takes what a syntax finds. A format's own comments and headers are not passed on.
pub trait Rows {
    fn record(&mut self, line: Line, cells: Cells);

    /// A line that should have been a record.
    fn unreadable(&mut self, line: Line, why: &str);

    /// A line that is plainly not a client's request.
    fn ignored(&mut self, line: Line);
}

/// Reads all the lines for the sake of some columns, whatever other columns they gain.
pub fn parse_all(
    syntax: &dyn Syntax,
    columns: &[usize],
    lines: &mut BlockLines,
    rows: &mut dyn Rows,
) {
    let reading = |syntax: &dyn Syntax| {
        syntax.reading(&Vec::from_iter((0..syntax.columns().len()).map(|it| columns.contains(&it))))
    };
    let mut syntax = reading(syntax);
    while let Some(wider) = syntax.parse(lines, rows) {
        syntax = reading(&*wider);
    }
}

/// Visits each record, with at least these columns filled.
pub fn each_record(
    syntax: &dyn Syntax,
    columns: &[usize],
    mut lines: BlockLines,
    visit: impl FnMut(Line, Cells),
) {
    struct Visiting<F>(F);

    impl<F: FnMut(Line, Cells)> Rows for Visiting<F> {
        fn record(&mut self, line: Line, cells: Cells) {
            self.0(line, cells);
        }

        fn unreadable(&mut self, _: Line, _: &str) {}

        fn ignored(&mut self, _: Line) {}
    }

    parse_all(syntax, columns, &mut lines, &mut Visiting(visit));
}

/// Passes on a line that does not fit the format, as a notice if it looks like one.
pub fn mismatch(lines: &BlockLines, line: Line, why: &str, rows: &mut dyn Rows) {
    if line.text.starts_with(b"#") {
        return;
    }
    if notices::is_notice(line.text, lines.is_unwrapped) {
        rows.ignored(line);
    } else {
        rows.unreadable(line, why);
    }
}

pub fn names(list: &str) -> Vec<String> {
    list.split(' ').map(str::to_owned).collect()
}
