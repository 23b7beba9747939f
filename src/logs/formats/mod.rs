//! The formats. Each only cuts lines into named columns; the names give the meanings.

mod combined;
mod haproxy;
pub mod json;
mod logfmt;
mod pattern;
mod syntax;
pub mod table;
mod w3c;
mod words;

pub use pattern::check as check_pattern;
pub use syntax::{Cells, Rows, Syntax, each_record, parse_all};

use super::lines::BlockLines;
use super::query::Query;

/// A format that is known by name.
pub struct KnownFormat {
    pub name: &'static str,
    aliases: &'static [&'static str],
    reader: Reader,
}

enum Reader {
    /// Learns the columns from a file's first lines; `None` if they are plainly of another format.
    Code(fn(BlockLines, &Query) -> Option<Box<dyn Syntax>>),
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

    pub fn open(&self, sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
        match self.reader {
            Reader::Code(open) => open(sample, query),
            Reader::Pattern(format) => open_pattern(format, sample),
        }
    }
}

/// A reader for lines that were written with this format string, if any of these were.
pub fn open_pattern(format: &str, sample: BlockLines) -> Option<Box<dyn Syntax>> {
    pattern::open(format, sample)
}
