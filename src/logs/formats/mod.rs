//! The formats. Each only cuts lines into named columns; the names give the meanings.

mod combined;
mod haproxy;
pub mod json;
mod logfmt;
mod pattern;
pub mod table;
mod w3c;
mod words;

use std::borrow::Cow;

pub use pattern::check as check_pattern;

use super::lines::{Line, Lines};
use super::query::Query;
use crate::model::Field;

/// A format that is known by name.
pub struct KnownFormat {
    pub name: &'static str,
    aliases: &'static [&'static str],
    reader: Reader,
}

enum Reader {
    /// Learns the columns from a file's first lines; `None` if they are plainly of another format.
    Code(fn(Lines, &Query) -> Option<Box<dyn Syntax>>),
    /// A format string, in nginx's or Envoy's notation.
    Pattern(&'static str),
}

const fn known(
    name: &'static str,
    aliases: &'static [&'static str],
    reader: Reader,
) -> KnownFormat {
    KnownFormat { name, aliases, reader }
}

const JSON_WRITERS: &[&str] =
    &["jsonl", "nginx-json", "caddy", "traefik", "cloudflare", "envoy", "istio", "gcp", "har"];

/// When two read a file equally well, the earlier one is used.
pub const FORMATS: [KnownFormat; 13] = [
    known("json", JSON_WRITERS, Reader::Code(json::open)),
    known("w3c", &["iis", "cloudfront"], Reader::Code(w3c::open)),
    known("combined", &["common", "nginx", "apache"], Reader::Code(combined::open)),
    known("haproxy", &[], Reader::Code(haproxy::open)),
    known("istio", &["envoy"], Reader::Pattern(pattern::ISTIO)),
    known("istio", &["envoy"], Reader::Pattern(pattern::ISTIO_WITH_MIXER)),
    known("envoy", &[], Reader::Pattern(pattern::ENVOY)),
    known("alb", &["elb"], Reader::Pattern(pattern::ALB)),
    known("alb", &["elb"], Reader::Pattern(pattern::ALB_BEFORE_2018)),
    known("elb", &[], Reader::Pattern(pattern::CLASSIC_ELB)),
    known("s3", &[], Reader::Pattern(pattern::S3)),
    known("logfmt", &["heroku"], Reader::Code(logfmt::open)),
    known("csv", &["tsv"], Reader::Code(table::open)),
];

impl KnownFormat {
    pub fn names() -> Vec<&'static str> {
        let mut names = FORMATS.map(|format| format.name).to_vec();
        names.dedup();
        names
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }

    pub fn open(&self, sample: Lines, query: &Query) -> Option<Box<dyn Syntax>> {
        match self.reader {
            Reader::Code(open) => open(sample, query),
            Reader::Pattern(format) => open_pattern(format, sample),
        }
    }
}

/// A reader for lines that were written with this format string, if any of these were.
pub fn open_pattern(format: &str, sample: Lines) -> Option<Box<dyn Syntax>> {
    pattern::open(format, sample)
}

/// Cuts the lines of one file into cells.
pub trait Syntax: Send + Sync {
    fn columns(&self) -> &[String];

    /// A copy for one thread, which need fill only the columns that are `used`.
    fn reading(&self, used: &[bool]) -> Box<dyn Syntax>;

    /// Reads the lines to their end, unless it meets columns that it does not know. Then it stops
    /// before them, and returns a syntax that has those columns after its own.
    fn parse(&mut self, lines: &mut Lines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>>;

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
pub fn parse_all(syntax: &dyn Syntax, columns: &[usize], lines: &mut Lines, rows: &mut dyn Rows) {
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
    mut lines: Lines,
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
fn mismatch(lines: &Lines, line: Line, why: &str, rows: &mut dyn Rows) {
    if line.text.starts_with(b"#") {
        return;
    }
    if super::notices::is_notice(line.text, lines.is_unwrapped) {
        rows.ignored(line);
    } else {
        rows.unreadable(line, why);
    }
}

fn names(list: &str) -> Vec<String> {
    list.split(' ').map(str::to_owned).collect()
}
