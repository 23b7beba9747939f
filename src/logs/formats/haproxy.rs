//! HAProxy's `option httplog`, with or without syslog's words before it.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::syntax::{Rows, Syntax, mismatch, names};
use super::words::{Words, without_port};
use crate::logs::cells::{has_address, split_once};
use crate::logs::lines::BlockLines;
use crate::logs::query::Query;

/// The captured headers follow, by position and then by name.
const COLUMNS: &str = "client_ip client_port accept_date frontend backend duration_ms status bytes \
    termination_state tls request x_forwarded_for";
const FRONTEND: usize = 3;
const REQUEST: usize = 10;
const FORWARDED_FOR: usize = 11;
const NUMBERED_CAPTURES: usize = 6;

#[derive(Clone)]
struct Haproxy {
    columns: Vec<String>,
    /// For each frontend, the column of each header that it captures.
    named_captures: Vec<(String, Vec<usize>)>,
    reads_captures: bool,
}

pub fn open(mut sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
    sample.find(|line| request(line.text).is_some() || is_own_message(line.text))?;
    let mut columns = names(COLUMNS);
    columns.extend((1..=NUMBERED_CAPTURES).map(|position| position.to_string()));
    let mut column_of = |header: &String| {
        let name = format!("http_{}", header.to_lowercase().replace('-', "_"));
        columns.iter().position(|column| *column == name).unwrap_or_else(|| {
            columns.push(name);
            columns.len() - 1
        })
    };
    let named_captures: Vec<(_, Vec<_>)> = (query.wanted.hints.captured_headers.iter())
        .map(|(frontend, headers)| (frontend.clone(), headers.iter().map(&mut column_of).collect()))
        .collect();
    // When the headers' names are known, there is no need to look for one with an address in it.
    if named_captures.iter().any(|(_, headers)| !headers.is_empty()) {
        columns[FORWARDED_FOR].clear();
    }
    Some(Box::new(Haproxy { columns, named_captures, reads_captures: false }))
}

/// The client, the time, and the rest of the line.
fn connection(line: &[u8]) -> Option<[&[u8]; 3]> {
    let open = memchr_iter(b'[', line)
        .find(|&at| at > 0 && line[at - 1] == b' ' && line.get(at + 3) == Some(&b'/'))?;
    let close = open + memchr(b']', &line[open..])?;
    let before = &line[..open - 1];
    Some([
        &before[memrchr(b' ', before).map_or(0, |space| space + 1)..],
        &line[open + 1..close],
        &line[close + 1..],
    ])
}

/// The cells up to the request line, and the captured request headers, as in `example.com|curl`.
fn request(line: &[u8]) -> Option<([&[u8]; REQUEST + 1], &[u8])> {
    let [client, time, rest] = connection(line)?;
    // Quotes in captured headers are escaped, so the first one opens the request.
    let (before, request) = rest.split_at(memchr(b'"', rest).unwrap_or(rest.len()));
    let request = Words(request).next().map_or(&b""[..], |word| word.value);
    let mut words = before.trim_ascii_start().split(|byte| *byte == b' ');
    let [frontend, backend, timers, status, bytes, _, _, termination] =
        std::array::from_fn(|_| words.next().unwrap_or_default());
    if status.is_empty() || memchr_iter(b'/', timers).count() != 4 {
        return None;
    }
    let total = timers.rsplit(|byte| *byte == b'/').next()?;
    let tls: &[u8] = if frontend.ends_with(b"~") { b"true" } else { b"false" };
    let (ip, frontend) = (without_port(client), frontend.strip_suffix(b"~").unwrap_or(frontend));
    let port = client.get(ip.len() + 1..).unwrap_or_default();
    let cells =
        [ip, port, time, frontend, backend, total, status, bytes, termination, tls, request];
    Some((cells, split_once(split_once(before, b'{').1, b'}').0))
}

fn is_own_message(line: &[u8]) -> bool {
    match connection(line) {
        // A failed handshake, or a connection in TCP mode, which has three timers.
        Some([.., rest]) => {
            Words(rest).next().is_some_and(|word| word.value.ends_with(b":"))
                || Words(rest).nth(2).is_some_and(|word| memchr_iter(b'/', word.value).count() == 2)
        }
        None => {
            memmem::find(line, b"haproxy[").is_some()
                || ["[NOTICE]", "[WARNING]", "[ALERT]", "Proxy ", "Server "]
                    .iter()
                    .any(|start| line.starts_with(start.as_bytes()))
        }
    }
}

impl Haproxy {
    fn fill_captures<'a>(&self, captures: &'a [u8], cells: &mut [&'a [u8]]) {
        let headers = captures.split(|byte| *byte == b'|');
        cells[FORWARDED_FOR..].fill(b"");
        // The last that has an address, since `Host` may have one too.
        cells[FORWARDED_FOR] = headers.clone().rfind(|text| has_address(text)).unwrap_or_default();
        let numbered = FORWARDED_FOR + 1..=FORWARDED_FOR + NUMBERED_CAPTURES;
        numbered.zip(headers.clone()).for_each(|(column, header)| cells[column] = header);
        let is_its = |(frontend, _): &&(String, _)| frontend.as_bytes() == cells[FRONTEND];
        if let Some((_, named)) = self.named_captures.iter().find(is_its) {
            named.iter().zip(headers).for_each(|(column, header)| cells[*column] = header);
        }
    }
}

impl Syntax for Haproxy {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, used: &[bool]) -> Box<dyn Syntax> {
        Box::new(Self { reads_captures: used[FORWARDED_FOR..].contains(&true), ..self.clone() })
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        let mut cells = vec![&b""[..]; self.columns.len()];
        while let Some(line) = lines.next() {
            match request(line.text) {
                Some((fixed, _)) if fixed[REQUEST] == b"<BADREQ>" => rows.ignored(line),
                Some((fixed, captures)) => {
                    cells[..=REQUEST].copy_from_slice(&fixed);
                    if self.reads_captures {
                        self.fill_captures(captures, &mut cells);
                    }
                    rows.record(line, &cells);
                }
                None if is_own_message(line.text) => rows.ignored(line),
                None => {
                    let why = "there is no request as HAProxy's `option httplog` writes one";
                    mismatch(lines, line, why, rows);
                }
            }
        }
        None
    }
}
