//! The formats. Each only cuts lines into named columns; the names give the meanings.

mod alb;
mod combined;
mod haproxy;
mod json;
mod table;
mod w3c;
mod words;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::LogSettings;
use super::blocks::Block;
use crate::model::{Error, Field, did_you_mean, spelled_as_text};

/// In the order in which they are tried.
const FORMATS: [Format; 6] = [
    Format {
        name: "json",
        aliases: &["jsonl", "nginx-json", "caddy", "traefik", "cloudflare", "envoy", "gcp"],
        open: json::open,
    },
    Format { name: "w3c", aliases: &["iis", "cloudfront"], open: w3c::open },
    Format { name: "combined", aliases: &["common", "nginx", "apache"], open: combined::open },
    Format { name: "haproxy", aliases: &[], open: haproxy::open },
    Format { name: "alb", aliases: &["elb"], open: alb::open },
    Format { name: "csv", aliases: &["tsv"], open: table::open },
];

/// Learns the columns from a file's first lines; `None` if they are plainly of another format.
type Open = fn(&[u8], &LogSettings) -> Option<Box<dyn Syntax>>;

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    aliases: &'static [&'static str],
    open: Open,
}

pub trait Syntax: Sync {
    fn columns(&self) -> &[String];

    /// Returns the number of lines. Columns that are not `used` may be left empty.
    fn parse(&self, block: &Block, used: &[bool], rows: &mut dyn Rows) -> u64;

    /// Refuses a block that shows the first lines to have been misleading.
    fn check(&self, _: &Block) -> Result<(), Error> {
        Ok(())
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

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// From 1, in its block.
    pub number: u64,
    pub text: &'a [u8],
}

/// A record's cell in each column.
pub type Cells<'a> = &'a (dyn Fn(usize) -> &'a [u8] + 'a);

/// Takes what a format finds. A format's own comments are not passed on.
pub trait Rows {
    fn request(&mut self, line: Line, cells: Cells);
    fn unreadable(&mut self, line: Line, why: &str);

    /// A message that has the columns of a request, and so shows how times are written.
    fn message(&mut self, _: Line, _: Cells) {}
}

/// Visits the lines that are not blank, and counts them all.
#[inline(always)]
fn each_line<'a>(text: &'a [u8], mut visit: impl FnMut(Line<'a>)) -> u64 {
    let (mut start, mut number) = (0, 0);
    let unfinished = (!text.ends_with(b"\n")).then_some(text.len());
    for end in memchr::memchr_iter(b'\n', text).chain(unfinished) {
        number += 1;
        let line = text[start..end].trim_ascii();
        start = end + 1;
        if !line.is_empty() {
            visit(Line { number, text: line });
        }
    }
    number
}

fn names(list: &str) -> Vec<String> {
    list.split(' ').map(str::to_owned).collect()
}

#[derive(Default)]
struct Score {
    requests: usize,
    unreadable: usize,
}

impl Rows for Score {
    fn request(&mut self, _: Line, _: Cells) {
        self.requests += 1;
    }

    fn unreadable(&mut self, _: Line, _: &str) {
        self.unreadable += 1;
    }
}

pub fn recognise(
    sample: &Block,
    settings: &LogSettings,
) -> Result<(Format, Box<dyn Syntax>), Error> {
    let text = sample.text();
    if text.trim_ascii().contains(&b'\r') && !text.trim_ascii().contains(&b'\n') {
        return Err(Error::new("this log's lines end in CR alone").help("save it with LF or CRLF"));
    }
    if text.iter().take(20).any(|byte| *byte == 0) || text.starts_with(b"BZh") {
        let cure =
            "unpack it (only gzip and zstd are read as they are), or save it as CSV in UTF-8";
        return Err(Error::new("this file is not text").help(cure));
    }
    let mut best = None;
    for format in settings.log_format.as_ref().map_or(&FORMATS[..], std::slice::from_ref) {
        let Some(syntax) = (format.open)(text, settings) else { continue };
        let mut score = Score::default();
        syntax.parse(sample, &vec![false; syntax.columns().len()], &mut score);
        if score.requests >= score.unreadable {
            return Ok((*format, syntax));
        }
        if score.requests > 0 {
            best.get_or_insert((*format, syntax));
        }
    }
    let start = text.trim_ascii_start();
    let cure = if start.starts_with(b"{")
        || start.starts_with(b"[") && start[1..].trim_ascii_start().starts_with(b"{")
    {
        "JSON must have one record a line, as `jq -c '.[]'` writes an array".to_owned()
    } else {
        let names = FORMATS.map(|format| format.name).join(", ");
        format!(
            "--log-format takes {names}; a CSV file needs a header, and --field time=NAME; a scenario's name ends in .toml"
        )
    };
    let format = settings
        .log_format
        .map_or("a known format".to_owned(), |format| format!("the {} format", format.name));
    best.ok_or_else(|| Error::new(format!("this is not a log in {format}")).help(cure))
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = FORMATS
            .into_iter()
            .find(|format| format.name == text || format.aliases.contains(&text));
        found.ok_or_else(|| {
            format!(
                "`{text}` is not a log format; {}",
                did_you_mean(text, FORMATS.map(|format| format.name))
            )
        })
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

spelled_as_text!(Format, "a log format, such as \"combined\", \"json\" or \"csv\"");
