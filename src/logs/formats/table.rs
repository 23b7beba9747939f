//! CSV with a header, split by commas, semicolons, tabs or bars, perhaps under a title.

use std::borrow::Cow;
use std::cmp::Reverse;

use csv::{ByteRecord, Reader, ReaderBuilder};
use memchr::{memchr_iter, memrchr};

use super::{Block, Line, LogSettings, Rows, Syntax};
use crate::logs::cells::split_once;
use crate::logs::role::{Role, plain};

const MAX_TITLE_LINES: usize = 50;

struct Table {
    columns: Vec<String>,
    delimiter: u8,
    /// How many lines the title and the header take.
    header_lines: u64,
}

fn reader(text: &[u8], delimiter: u8) -> Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(csv::Terminator::Any(b'\n'))
        .from_reader(text)
}

fn quotes(text: &[u8]) -> usize {
    memchr_iter(b'"', text).count()
}

/// The header is the line that names a time and the most other roles.
pub fn open(sample: &[u8], settings: &LogSettings) -> Option<Box<dyn Syntax>> {
    let given: Vec<_> =
        settings.field.values().flat_map(|names| names.split('+')).map(plain).collect();
    let given_time = settings.column_for(&Role::Time).map(plain);
    let lines = (1..).zip(sample.split(|byte| *byte == b'\n').take(MAX_TITLE_LINES));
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
            let roles = Role::fixed()
                .filter(|role| *role != Role::Date && role.find(&names).is_some())
                .count()
                + given.iter().filter(|name| names.contains(name)).count();
            let words = names
                .iter()
                .filter(|name| name.starts_with(char::is_alphabetic) && name.len() < 40)
                .count();
            if has_time
                || words > 1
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

impl Syntax for Table {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn parse(&self, block: &Block, _: &[bool], rows: &mut dyn Rows) -> u64 {
        let header_lines = if block.index == 0 { self.header_lines } else { 0 };
        let header =
            block.text().split_inclusive(|byte| *byte == b'\n').take(header_lines as usize);
        let text = &block.text()[header.map(<[u8]>::len).sum()..];
        let (mut reader, mut record, mut start) =
            (reader(text, self.delimiter), ByteRecord::new(), 0);
        let mut first_line = 1;
        while reader.read_byte_record(&mut record).is_ok_and(|more| more) {
            let (end, next_line) = (reader.position().byte() as usize, reader.position().line());
            let blank_lines = text[start..end].iter().take_while(|byte| **byte == b'\n').count();
            let line = Line {
                number: header_lines + first_line + blank_lines as u64,
                text: &text[start + blank_lines..end],
            };
            let spans_lines = next_line > first_line + blank_lines as u64 + 1;
            (start, first_line) = (end, next_line);
            let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
            let is_header = || {
                record.iter().map(<[u8]>::trim_ascii).eq(self.columns.iter().map(String::as_bytes))
            };
            if spans_lines && quotes(line.text) % 2 == 1 {
                rows.unreadable(line, "a quote is never closed");
            } else if line.text.starts_with(b"#") || record.iter().all(is_blank) || is_header() {
                continue;
            } else if record.len() > self.columns.len()
                && !record.iter().skip(self.columns.len()).all(is_blank)
            {
                rows.unreadable(line, "there are more cells than the header has");
            } else {
                rows.request(line, &|column| unquoted(record.get(column).unwrap_or_default()));
            }
        }
        header_lines + reader.position().line() - 1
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
fn unquoted(cell: &[u8]) -> &[u8] {
    cell.strip_prefix(b" \"")
        .and_then(|inside| inside.trim_ascii_end().strip_suffix(b"\""))
        .unwrap_or(cell)
}
