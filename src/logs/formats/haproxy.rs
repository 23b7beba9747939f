//! HAProxy's `option httplog`, with or without syslog's words before it.

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::words::{Words, without_port};
use super::{Block, LogSettings, Rows, Syntax, each_line, names};
use crate::logs::cells::{has_address, split_once};

struct Haproxy(Vec<String>);

pub fn open(sample: &[u8], _: &LogSettings) -> Option<Box<dyn Syntax>> {
    sample
        .split(|byte| *byte == b'\n')
        .find(|line| request(line).is_some() || is_own_message(line))?;
    Some(Box::new(Haproxy(names(
        "client_ip accept_date frontend status request x_forwarded_for 1 2 3 4 5 6",
    ))))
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

fn request(line: &[u8]) -> Option<[&[u8]; 5]> {
    let [client, time, rest] = connection(line)?;
    let mut words = Words(rest);
    let (frontend, timers, status) = (words.next()?, words.nth(1)?, words.next()?);
    // Quotes in captured headers are escaped, so the first one opens the request.
    let request = Words(&words.0[memchr(b'"', words.0).unwrap_or(words.0.len())..]).next();
    let request = request.map_or(&b""[..], |word| word.value);
    (memchr_iter(b'/', timers.value).count() == 4)
        .then(|| [without_port(client), time, frontend.value, status.value, request])
}

/// Of the captured request headers, as in `{example.com|192.0.2.7}`, the one at this position from
/// 1; or for 0 the last that has an address, since `Host` may have one too.
fn capture(line: &[u8], position: usize) -> &[u8] {
    let all = split_once(split_once(split_once(line, b'"').0, b'{').1, b'}').0;
    let mut captures = all.split(|byte| *byte == b'|');
    match position.checked_sub(1) {
        Some(index) => captures.nth(index),
        None => captures.rfind(|header| has_address(header)),
    }
    .unwrap_or_default()
}

fn is_own_message(line: &[u8]) -> bool {
    match connection(line) {
        Some([.., rest]) => Words(rest).next().is_some_and(|word| word.value.ends_with(b":")),
        None => {
            memmem::find(line, b"haproxy[").is_some()
                || ["[NOTICE]", "[WARNING]", "[ALERT]", "Proxy ", "Server "]
                    .iter()
                    .any(|start| line.starts_with(start.as_bytes()))
        }
    }
}

impl Syntax for Haproxy {
    fn columns(&self) -> &[String] {
        &self.0
    }

    fn parse(&self, block: &Block, _: &[bool], rows: &mut dyn Rows) -> u64 {
        each_line(block.text(), |line| match request(line.text) {
            Some(cells) => rows.request(line, &|column| {
                cells
                    .get(column)
                    .copied()
                    .unwrap_or_else(|| capture(line.text, column - cells.len()))
            }),
            None if is_own_message(line.text) => {}
            None => rows
                .unreadable(line, "there is no request as HAProxy's `option httplog` writes one"),
        })
    }
}
