//! The W3C extended format of IIS and CloudFront, whose `#Fields` may change at any line.

use memchr::memmem;

use super::syntax::{Rows, Syntax};
use crate::logs::cells::split_once;
use crate::logs::lines::BlockLines;
use crate::logs::query::Query;
use crate::model::Field;

const FIELDS: &[u8] = b"#Fields:";
const MAX_COLUMNS: usize = 500;

#[derive(Clone, Default)]
struct W3c(Vec<String>);

fn listed(heading: &[u8]) -> impl Iterator<Item = &[u8]> {
    heading
        .strip_prefix(FIELDS)
        .unwrap_or_default()
        .split(u8::is_ascii_whitespace)
        .filter(|name| !name.is_empty())
}

pub fn open(sample: BlockLines, _: &Query) -> Option<Box<dyn Syntax>> {
    let mut w3c = W3c::default();
    sample.for_each(|line| w3c.learn(line.text));
    w3c.0.first()?;
    Some(Box::new(w3c))
}

impl W3c {
    fn column_of(&self, name: &[u8]) -> Option<usize> {
        self.0.iter().position(|column| *column == String::from_utf8_lossy(name))
    }

    fn learn(&mut self, heading: &[u8]) {
        for name in listed(heading) {
            if self.column_of(name).is_none() && self.0.len() < MAX_COLUMNS {
                self.0.push(String::from_utf8_lossy(name).into_owned());
            }
        }
    }

    /// Reads up to the next `#Fields` line, and says whether there is one.
    fn parse_section(&self, lines: &mut BlockLines, rows: &mut dyn Rows) -> bool {
        let columns: Vec<_> = listed(lines.heading).map(|name| self.column_of(name)).collect();
        let mut cells = vec![&b""[..]; self.0.len()];
        while let Some(line) = lines.next() {
            if line.text.starts_with(FIELDS) {
                lines.heading = line.text;
                return true;
            } else if line.text.starts_with(b"#") {
                continue;
            }
            let has_tabs = line.text[..line.text.len().min(64)].contains(&b'\t');
            let ends = memchr::memchr_iter(if has_tabs { b'\t' } else { b' ' }, line.text);
            let (mut start, mut count) = (0, 0);
            for end in ends.chain([line.text.len()]) {
                if let Some(Some(column)) = columns.get(count) {
                    cells[*column] = &line.text[start..end];
                }
                (start, count) = (end + 1, count + 1);
            }
            if count == columns.len() {
                rows.record(line, &cells);
            } else {
                rows.unreadable(line, "the number of fields is not that of the `#Fields` line");
            }
        }
        false
    }
}

impl Syntax for W3c {
    fn columns(&self) -> &[String] {
        &self.0
    }

    fn reading(&self, _: &[bool]) -> Box<dyn Syntax> {
        Box::new(self.clone())
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        loop {
            let mut wider = self.clone();
            wider.learn(lines.heading);
            if wider.0.len() > self.0.len() {
                return Some(Box::new(wider));
            }
            if !self.parse_section(lines, rows) {
                return None;
            }
        }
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
