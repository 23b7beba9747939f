//! CSV with a header, split by commas, semicolons, tabs or bars, perhaps under a title.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::Cursor;

use csv::{ByteRecord, Reader, ReaderBuilder};
use memchr::{memchr, memchr_iter, memrchr};

use super::syntax::{Rows, Syntax};
use crate::logs::cells::split_once;
use crate::logs::lines::{BlockLines, Line, find_either};
use crate::logs::query::Query;
use crate::logs::role::{Role, plain};

const MAX_TITLE_LINES: usize = 50;

#[derive(Clone)]
struct Table {
    columns: Vec<String>,
    delimiter: u8,
    /// How many lines the title and the header take.
    header_lines: u64,
}

pub fn reader(text: &[u8], delimiter: u8) -> Reader<Cursor<&[u8]>> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(csv::Terminator::Any(b'\n'))
        .buffer_capacity(512)
        .from_reader(Cursor::new(text))
}

fn quotes(text: &[u8]) -> usize {
    memchr_iter(b'"', text).count()
}

/// The header is the line that names a time and the most other roles.
pub fn open(sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
    let given: Vec<_> = query.given_names().map(plain).collect();
    let given_time = [Role::Arrival, Role::Time].iter().find_map(|role| query.given.get(role));
    let given_time = given_time.map(|names| plain(names[0]));
    let lines = (1..).zip(sample.rest().split(|byte| *byte == b'\n').take(MAX_TITLE_LINES));
    let mut candidates = Vec::new();
    for (header_lines, line) in
        lines.filter(|(_, line)| !line.trim_ascii().contains(&b'\r') && !line.contains(&0))
    {
        for delimiter in *b",;\t|" {
            // A header has no cell that starts with a digit, as a title's date or any record does.
            let is_data = |cell: &[u8]| {
                header_lines > 1 && cell.trim_ascii().first().is_some_and(u8::is_ascii_digit)
            };
            let before_quotes = split_once(line, b'"').0;
            if before_quotes.split(|byte| *byte == delimiter).any(is_data)
                || delimiter != b',' && !line.contains(&delimiter)
            {
                continue;
            }
            let record = reader(line, delimiter).into_byte_records().next().and_then(Result::ok);
            let Some(record) = record.filter(|record| !record.iter().any(is_data)) else {
                continue;
            };
            let columns: Vec<_> =
                record.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect();
            let names: Vec<_> = columns.iter().map(|name| plain(name)).collect();
            let has_time = given_time
                .as_ref()
                .map_or_else(|| Role::Time.find(&names).is_some(), |name| names.contains(name));
            let roles = Role::all()
                .filter(|role| {
                    ![Role::Date, Role::Arrival].contains(role) && role.find(&names).is_some()
                })
                .count()
                + given.iter().filter(|name| names.contains(name)).count();
            let words = names
                .iter()
                .filter(|name| name.starts_with(char::is_alphabetic) && name.len() < 40)
                .count();
            if has_time
                || words > 1
                    && !names
                        .iter()
                        .any(|name| name.len() > 3 && name.starts_with(char::is_numeric))
                    && !line.trim_ascii_start().starts_with(b"{")
                    && !line.starts_with(b"[")
            {
                candidates.push((
                    (has_time, roles, words, Reverse(header_lines)),
                    Table { columns, delimiter, header_lines },
                ));
            }
        }
    }
    Some(Box::new(candidates.into_iter().max_by_key(|(rank, _)| *rank)?.1))
}

impl Table {
    /// Cuts up a line whose quotes, if any, are simply around whole cells. That is nearly every
    /// line, and this is quicker than the `csv` crate, which reads the rest.
    #[inline]
    fn split_simple<'a>(&self, mut rest: &'a [u8], cells: &mut [&'a [u8]]) -> bool {
        let mut cells = cells.iter_mut();
        while let Some(cell) = cells.next() {
            let end = if let [b'"', inside @ ..] = rest {
                let Some(close) = memchr(b'"', inside) else { return false };
                *cell = &inside[..close];
                close + 2
            } else {
                let end = find_either(self.delimiter, b'"', rest).unwrap_or(rest.len());
                *cell = &rest[..end];
                end
            };
            match &rest[end..] {
                [] | [b'\r'] => {
                    cells.for_each(|missing| *missing = b"");
                    return true;
                }
                [delimiter, after @ ..] if *delimiter == self.delimiter => rest = after,
                _ => return false,
            }
        }
        false
    }

    /// Reads the next record, which may run over several lines.
    fn parse_any(
        &self,
        lines: &mut BlockLines,
        csv: &mut Reader<Cursor<&[u8]>>,
        rows: &mut dyn Rows,
    ) {
        let (text, mut record) = (lines.rest(), ByteRecord::new());
        let start = csv.get_ref().get_ref().len() - text.len();
        let mut position = csv::Position::new();
        position.set_byte(start as u64);
        let is_read = csv.seek(position).and_then(|()| csv.read_byte_record(&mut record));
        let length = match is_read {
            Ok(true) => csv.position().byte() as usize - start,
            _ => text.len(),
        };
        let line = Line { number: lines.count + 1, text: text[..length].trim_ascii_end() };
        lines.skip_bytes(length);
        if line.text.contains(&b'\n') && quotes(line.text) % 2 == 1 {
            rows.unreadable(line, "a quote is never closed");
        } else if !record.iter().skip(self.columns.len()).all(is_blank) {
            rows.unreadable(line, "there are more cells than the header has");
        } else {
            let cell = |column| unquoted(record.get(column).unwrap_or_default());
            self.pass_on(line, &Vec::from_iter((0..self.columns.len()).map(cell)), rows);
        }
    }

    #[inline]
    fn pass_on(&self, line: Line, cells: &[&[u8]], rows: &mut dyn Rows) {
        let is_name = |(cell, name): (&&[u8], &String)| cell.trim_ascii() == name.as_bytes();
        let is_header = cells.iter().zip(&self.columns).all(is_name);
        if !is_header && !cells.iter().copied().all(is_blank) {
            rows.record(line, cells);
        }
    }
}

fn is_blank(cell: &[u8]) -> bool {
    cell.trim_ascii().is_empty()
}

impl Syntax for Table {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, _: &[bool]) -> Box<dyn Syntax> {
        Box::new(self.clone())
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        while lines.is_first_block && lines.count < self.header_lines {
            lines.next_whole()?;
        }
        let (text, mut csv) = (lines.rest(), None);
        let mut cells = vec![&b""[..]; self.columns.len()];
        while let Some(line) = lines.next_whole() {
            if line.text.starts_with(b"#") {
                continue;
            } else if self.split_simple(line.text, &mut cells) {
                self.pass_on(line, &cells, rows);
            } else {
                lines.rewind();
                self.parse_any(
                    lines,
                    csv.get_or_insert_with(|| reader(text, self.delimiter)),
                    rows,
                );
            }
        }
        None
    }

    fn unescape<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        cell.into()
    }

    fn last_record_end(&self, text: &[u8]) -> Option<usize> {
        let last = memrchr(b'\n', text)?;
        let (mut end, mut quotes_before) = (last, quotes(&text[..last]));
        while quotes_before % 2 == 1 {
            let Some(earlier) = memrchr(b'\n', &text[..end]) else { return Some(last) };
            quotes_before -= quotes(&text[earlier..end]);
            end = earlier;
        }
        Some(end)
    }
}

/// After a space, as in `a, "b"`, the quotes are still there.
pub fn unquoted(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b" \"")
        .and_then(|inside| inside.trim_ascii_end().strip_suffix(b"\""))
        .unwrap_or(cell)
}
