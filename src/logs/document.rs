//! Turns a JSON document, such as an array or a HAR file, into one record a line.

use std::io::{self, Cursor, Read};

use super::formats::json::column_names;
use super::lines::BlockLines;
use super::role::{Role, plain};

/// The keys under which HAR files and the exports of log services list their records.
const LISTS: [&str; 12] = [
    "entries",
    "records",
    "Records",
    "events",
    "logEvents",
    "logs",
    "requests",
    "hits",
    "data",
    "results",
    "items",
    "value",
];
const MAX_LIST_DEPTH: usize = 3;
/// A HAR file holds whole response bodies, which would pass the limit on a line's length.
const MAX_STRING_BYTES: usize = 1 << 15;

/// Finds the records of a document, a byte at a time. Each starts on its line in the document if
/// that line is still free, so that messages can point at it.
#[derive(Default)]
pub struct Splitter {
    /// Whether each outermost object is a record, as `jq` prints them.
    takes_outermost: bool,
    depth: usize,
    list_depth: Option<usize>,
    record_depth: Option<usize>,
    /// Inside a string, how many of its bytes have been read.
    string_length: Option<usize>,
    is_escaped: bool,
    /// The last string outside any record.
    key: Vec<u8>,
    lines_read: u64,
    lines_written: u64,
}

fn starts_with_a_record(text: &[u8]) -> bool {
    let names = column_names(BlockLines::new(text).take(1));
    Role::Time.find(&Vec::from_iter(names.iter().map(|name| plain(name)))).is_some()
}

impl Splitter {
    /// `None` unless a file that starts like this is a document.
    pub fn for_file(start: &[u8]) -> Option<Self> {
        let splitter = |takes_outermost| Self { takes_outermost, ..Self::default() };
        match start.trim_ascii_start() {
            [b'[', items @ ..] => {
                matches!(items.trim_ascii_start(), [b'{' | b']', ..]).then(|| splitter(false))
            }
            [b'{', ..] if !starts_with_a_record(start) => {
                let finds_records = |takes_outermost: &bool| {
                    let mut records = Vec::new();
                    splitter(*takes_outermost).feed(start, &mut records);
                    // The first entry of a HAR file may be longer than the start.
                    let is_har = memchr::memmem::find(&records, b"\"startedDateTime\":").is_some();
                    starts_with_a_record(&records) || is_har && !takes_outermost
                };
                [true, false].into_iter().find(finds_records).map(splitter)
            }
            _ => None,
        }
    }

    /// Reads the records of a document, one a line.
    pub fn reading(self, document: impl Read) -> impl Read {
        Records { splitter: self, document, ready: Cursor::default() }
    }

    fn feed(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for &byte in bytes {
            match (self.string_length, byte) {
                (Some(length), _) => self.in_string(byte, length, out),
                (None, b'\n') => self.lines_read += 1,
                (None, b' ' | b'\t' | b'\r') => {}
                (None, _) => self.outside_strings(byte, out),
            }
        }
    }

    fn in_string(&mut self, byte: u8, length: usize, out: &mut Vec<u8>) {
        let closes = byte == b'"' && !self.is_escaped;
        self.is_escaped = byte == b'\\' && !self.is_escaped;
        // A string is never cut between a backslash and what it escapes.
        let is_kept = length < MAX_STRING_BYTES;
        let counted = usize::from(is_kept && !self.is_escaped);
        self.string_length = (!closes).then_some(length + counted);
        match self.record_depth {
            Some(_) if is_kept || closes => out.push(byte),
            None if is_kept && !closes => self.key.push(byte),
            _ => {}
        }
    }

    fn outside_strings(&mut self, byte: u8, out: &mut Vec<u8>) {
        let is_between_records = self.record_depth.is_none();
        let holds_records = self.takes_outermost || self.list_depth == Some(self.depth);
        if byte == b'{' && is_between_records && holds_records {
            let free_lines = self.lines_read.saturating_sub(self.lines_written);
            out.extend((0..free_lines).map(|_| b'\n'));
            self.lines_written += free_lines;
            self.record_depth = Some(self.depth);
        }
        if self.record_depth.is_some() {
            out.push(byte);
        }
        match byte {
            b'"' => {
                self.string_length = Some(0);
                self.key.clear();
            }
            b'{' => self.depth += 1,
            b'[' => {
                self.depth += 1;
                let is_named = LISTS.iter().any(|key| key.as_bytes() == self.key);
                if is_between_records
                    && (self.depth == 1 || self.depth <= MAX_LIST_DEPTH && is_named)
                {
                    self.list_depth.get_or_insert(self.depth);
                }
            }
            b'}' | b']' => {
                self.list_depth.take_if(|depth| *depth == self.depth);
                self.depth = self.depth.saturating_sub(1);
                if self.record_depth.take_if(|depth| *depth == self.depth).is_some() {
                    out.push(b'\n');
                    self.lines_written += 1;
                }
            }
            _ => {}
        }
    }
}

struct Records<R> {
    splitter: Splitter,
    document: R,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Records<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() && self.ready.position() == self.ready.get_ref().len() as u64 {
            let count = self.document.read(buffer)?;
            if count == 0 && self.splitter.depth > 0 {
                return Err(io::Error::other("the JSON document stops before its closing bracket"));
            } else if count == 0 {
                break;
            }
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            self.splitter.feed(&buffer[..count], self.ready.get_mut());
        }
        self.ready.read(buffer)
    }
}
