//! The W3C extended format of IIS and CloudFront, whose `#Fields` may change at any line.

use memchr::memmem;

use super::{Block, LogSettings, Rows, Syntax, each_line};
use crate::logs::cells::split_once;
use crate::model::Field;

const FIELDS: &[u8] = b"#Fields:";
/// Known beforehand, in case a later `#Fields` is the first to have them.
const USUAL: [&str; 7] = [
    "c-ip",
    "cs-username",
    "cs-method",
    "cs-uri-stem",
    "cs-uri-query",
    "sc-status",
    "cs(User-Agent)",
];

struct W3c(Vec<String>);

fn listed(heading: &[u8]) -> impl Iterator<Item = &[u8]> {
    heading
        .strip_prefix(FIELDS)
        .unwrap_or_default()
        .split(u8::is_ascii_whitespace)
        .filter(|name| !name.is_empty())
}

pub fn open(sample: &[u8], _: &LogSettings) -> Option<Box<dyn Syntax>> {
    let headings = sample.split(|byte| *byte == b'\n').filter(|line| line.starts_with(FIELDS));
    let mut columns: indexmap::IndexSet<_> =
        headings.flat_map(listed).map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    columns.first()?;
    columns.extend(USUAL.map(str::to_owned));
    Some(Box::new(W3c(columns.into_iter().collect())))
}

impl Syntax for W3c {
    fn columns(&self) -> &[String] {
        &self.0
    }

    fn parse(&self, block: &Block, _: &[bool], rows: &mut dyn Rows) -> u64 {
        let positions = |heading: &[u8]| {
            let position =
                |column: &String| listed(heading).position(|name| name == column.as_bytes());
            (listed(heading).count(), self.0.iter().map(position).collect::<Vec<_>>())
        };
        let ((mut count, mut position_of), mut cells) = (positions(&block.heading), Vec::new());
        each_line(block.text(), |line| {
            if line.text.starts_with(FIELDS) {
                (count, position_of) = positions(line.text);
            } else if !line.text.starts_with(b"#") {
                let separator =
                    if memchr::memchr(b'\t', &line.text[..line.text.len().min(64)]).is_some() {
                        b'\t'
                    } else {
                        b' '
                    };
                cells.clear();
                let mut start = 0;
                for end in memchr::memchr_iter(separator, line.text).chain([line.text.len()]) {
                    cells.push(&line.text[start..end]);
                    start = end + 1;
                }
                if cells.len() == count {
                    rows.request(line, &|column| {
                        position_of[column].map_or(b"", |position| cells[position])
                    });
                } else {
                    rows.unreadable(line, "the number of fields is not that of the `#Fields` line");
                }
            }
        })
    }

    fn text_of(&self, field: &Field, cell: &[u8]) -> String {
        let text = String::from_utf8_lossy(&self.unescape(cell)).into_owned();
        match field {
            Field::UserAgent if text.contains("%20") => text.replace("%20", " "),
            Field::UserAgent => text.replace('+', " "),
            _ => text,
        }
    }

    fn last_heading<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let start = memmem::find_iter(text, FIELDS)
            .filter(|&at| at == 0 || text[at - 1] == b'\n')
            .last()?;
        Some(split_once(&text[start..], b'\n').0)
    }
}
