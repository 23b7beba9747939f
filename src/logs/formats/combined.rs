//! The common and combined formats of Apache and nginx, with any fields appended.

use memchr::{memchr_iter, memrchr};

use super::syntax::{Rows, Syntax, mismatch, names};
use super::words::{Word, WordColumns, Words};
use crate::logs::cells::{address, has_address, split_once};
use crate::logs::lines::BlockLines;
use crate::logs::query::Query;
use crate::logs::role::Role;

/// The first four come before the request line.
const COLUMNS: &str = "remote_addr remote_user time_local vhost request status";
const BEFORE_REQUEST: usize = 4;
const VHOST: usize = 3;
const REQUEST: usize = 4;
const STATUS: usize = 5;
const STAMP_LENGTH: usize = "21/Sep/2026:14:13:20 +0000".len();
const FORWARDED_FOR: &str = "http_x_forwarded_for";
const LINES_TO_LEARN_FROM: usize = 400;
const MAX_POSITIONS: usize = 64;
const EACH_BYTE: u128 = u128::MAX / 0xff;

#[derive(Clone)]
struct Combined {
    columns: Vec<String>,
    /// The words after the status.
    tail: WordColumns,
    /// Those of them that are read.
    read: WordColumns,
}

/// The columns before the request line, and the rest of the line.
type Head<'a> = ([&'a [u8]; BEFORE_REQUEST], &'a [u8]);

/// Most lines start with an IPv4 address and no user, and need no search (`replay` benchmark).
#[inline(always)]
fn usual_head(line: &[u8]) -> Option<Head<'_>> {
    let start = u128::from_le_bytes(*line.first_chunk()?);
    let up_to_space =
        start.wrapping_sub(EACH_BYTE * u128::from(b' ' + 1)) & !start & (EACH_BYTE * 0x80);
    let (client, rest) = line.split_at(up_to_space.trailing_zeros() as usize / 8);
    let (time, rest) = rest.strip_prefix(b" - - [")?.split_at_checked(STAMP_LENGTH)?;
    rest.starts_with(b"] \"").then(|| ([client, b"", time, b""], &rest[2..]))
}

fn any_head(line: &[u8]) -> Option<Head<'_>> {
    let close = memchr_iter(b']', line).find(|&at| line[at..].starts_with(b"] \""))?;
    let open = close
        .checked_sub(STAMP_LENGTH + 1)
        .filter(|&at| line[at] == b'[')
        .or_else(|| memrchr(b'[', &line[..close]))?;
    let who = line[..open].trim_ascii_end();
    let last_space = |text: &[u8]| text.iter().rposition(|byte| *byte == b' ');
    let (client, user) = match who.strip_suffix(b" - -") {
        Some(client) => (client, &b""[..]),
        None => match memchr::memmem::find(who, b" - ") {
            Some(dash) => (&who[..dash], &who[dash + 3..]),
            None => (&who[..last_space(&who[..last_space(who)?])?], &who[last_space(who)? + 1..]),
        },
    };
    // A virtual host or syslog's own words may come first; a list of addresses has commas.
    let start = (1..client.len()).rfind(|&at| client[at] == b' ' && client[at - 1] != b',');
    let (lead, client) =
        start.map_or((&b""[..], client), |space| (&client[..space], &client[space + 1..]));
    // Or the address comes first, and then a host or a proxy.
    let first = split_once(lead, b' ').0;
    let is_swapped = !first.is_empty()
        && address(first, None) == first
        && has_address(first)
        && !has_address(client);
    let (lead, client) = if is_swapped { (client, first) } else { (lead, client) };
    let vhost = if lead.contains(&b' ') { b"" } else { lead };
    let user = if user == b"\"\"" || user.starts_with(b"[") { b"" } else { user };
    Some(([client, user, &line[open + 1..close], vhost], &line[close + 2..]))
}

/// Most request lines are short, and are searched here without a call (`replay` benchmark).
#[inline(always)]
fn first_quote(text: &[u8]) -> Option<usize> {
    let quotes = |bytes: &[u8; 16]| {
        let word = u128::from_le_bytes(*bytes) ^ (EACH_BYTE * u128::from(b'"'));
        word.wrapping_sub(EACH_BYTE) & !word & (EACH_BYTE * 0x80)
    };
    for (index, bytes) in text.as_chunks().0.iter().take(4).enumerate() {
        let found = quotes(bytes);
        if found != 0 {
            return Some(index * 16 + found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr(b'"', text)
}

/// The request line, the status, and the rest of the line (`replay` benchmark).
#[inline(always)]
fn request_and_status(text: &[u8]) -> [&[u8]; 3] {
    if let Some(length) = first_quote(&text[1..])
        && let [before, b'"', b' ', b'0'..=b'9', _, b'0'..=b'9', b' ', rest @ ..] = &text[length..]
        && *before != b'\\'
    {
        return [&text[1..=length], &text[length + 3..length + 6], rest];
    }
    let mut words = Words(text);
    let [request, status] = [(); 2].map(|()| words.next().map_or(&b""[..], |word| word.value));
    [request, status, words.0]
}

pub fn open(sample: BlockLines, query: &Query) -> Option<Box<dyn Syntax>> {
    let probes = sample.probes();
    let lines: Vec<_> = sample.map(|line| line.text).collect();
    let spread = lines.iter().copied().step_by(lines.len() / LINES_TO_LEARN_FROM + 1);
    let heads: Vec<_> = spread.chain(probes).filter_map(any_head).collect();
    let mut columns = names(COLUMNS);
    if heads.first()?.0[VHOST].is_empty() {
        columns[VHOST].clear();
    }
    let mut combined = Combined { columns, tail: Default::default(), read: Default::default() };
    let tails: Vec<_> = heads.iter().map(|(_, rest)| request_and_status(rest)[2]).collect();
    combined.learn(&tails);
    if query.settings.forwarded_for.is_some() && !query.given.contains_key(&Role::ForwardedFor) {
        combined.expect_forwarded_for(&tails);
    }
    Some(Box::new(combined))
}

fn bare_words(tail: &[u8]) -> impl Iterator<Item = Word<'_>> {
    Words(tail).filter(|word| word.name.is_empty())
}

impl Combined {
    fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column == name)
    }

    /// How many words after the status belong to the format itself.
    fn standard_words(&self) -> usize {
        if self.has("http_referer") { 3 } else { 1 }
    }

    /// Adds columns for the words that these lines have after those that are known.
    fn learn(&mut self, tails: &[&[u8]]) {
        let lines: Vec<Vec<_>> = tails.iter().map(|tail| bare_words(tail).collect()).collect();
        let at = |position: usize| lines.iter().filter_map(move |words| words.get(position));
        // One line in ten may be odd, as when a user agent has quotes that were not escaped.
        let all_at = |position: usize, test: fn(&Word) -> bool| {
            at(position).filter(|word| test(word)).count() * 10 > at(position).count() * 9
        };
        let count = lines.iter().map(Vec::len).max().unwrap_or(0).min(MAX_POSITIONS);
        for position in self.tail.by_position.len()..count {
            let follows_msec = (self.tail.by_position.last())
                .is_some_and(|column| self.columns[*column] == "msec");
            // Other timings, such as the upstream's, follow the request's own.
            let precedes_msec = (position + 1..)
                .find(|&later| !all_at(later, is_timing))
                .is_some_and(|later| all_at(later, is_msec));
            let is_request_time = all_at(position, is_seconds)
                && (follows_msec || precedes_msec || all_at(position + 1, is_ingress_upstream));
            let present = || at(position).filter(|word| word.value != b"-");
            let addresses = present().filter(|word| word.is_quoted && has_address(word.value));
            let has_addresses = addresses.count() * 2 > present().count();
            let name = match position {
                0 => "body_bytes_sent",
                1 if all_at(1, |word| word.is_quoted) => "http_referer",
                2 if self.has("http_referer") => "http_user_agent",
                _ if all_at(position, is_msec) => "msec",
                _ if is_request_time => "request_time",
                _ if has_addresses => FORWARDED_FOR,
                _ => "",
            };
            let number = (position + 1).saturating_sub(self.standard_words());
            let is_nameless = name.is_empty() || self.has(name);
            self.tail.by_position.push(self.columns.len());
            self.columns.push(if is_nameless { number.to_string() } else { name.to_owned() });
        }
        self.tail.learn_names(tails.iter().flat_map(|tail| Words(tail)), &mut self.columns);
    }

    /// In nginx's stock format the header comes first, though the first lines may not show it.
    fn expect_forwarded_for(&mut self, tails: &[&[u8]]) {
        let position = self.standard_words();
        let is_blank =
            |tail: &&[u8]| bare_words(tail).nth(position).is_none_or(|w| w.value == b"-");
        if self.has(FORWARDED_FOR) || !tails.iter().all(is_blank) {
            return;
        }
        match self.tail.by_position.get(position) {
            Some(column) => self.columns[*column] = FORWARDED_FOR.to_owned(),
            None if self.tail.by_position.len() == position => {
                self.tail.by_position.push(self.columns.len());
                self.columns.push(FORWARDED_FOR.to_owned());
            }
            None => {}
        }
    }

    /// A syntax with more columns, if a few of these lines show that fields were appended.
    fn widened(&self, lines: &BlockLines) -> Option<Self> {
        let heads = lines.probes().filter_map(any_head);
        let tails: Vec<_> = heads.map(|(_, rest)| request_and_status(rest)[2]).collect();
        let mut wider = self.clone();
        wider.learn(&tails);
        (wider.columns.len() > self.columns.len()).then_some(wider)
    }
}

fn is_seconds(word: &Word) -> bool {
    matches!(word.value, [whole @ .., b'.', _, _, _] if whole.iter().all(u8::is_ascii_digit))
}

fn is_msec(word: &Word) -> bool {
    word.value.len() == 14 && is_seconds(word)
}

/// ingress-nginx logs `$request_time [$proxy_upstream_name]`.
fn is_ingress_upstream(word: &Word) -> bool {
    word.value.starts_with(b"[")
}

fn is_timing(word: &Word) -> bool {
    word.value == b"-" || is_seconds(word) && !is_msec(word)
}

impl Syntax for Combined {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, used: &[bool]) -> Box<dyn Syntax> {
        Box::new(Self { read: self.tail.only(used), ..self.clone() })
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        if let Some(wider) = self.widened(lines) {
            return Some(Box::new(wider));
        }
        let mut cells = vec![&b""[..]; self.columns.len()];
        let reads_tail = self.read.by_position.len() + self.read.by_name.len() > 0;
        while let Some(line) = lines.next() {
            let mut keep = |([client, user, time, vhost], rest): ([_; BEFORE_REQUEST], _)| {
                (cells[0], cells[1], cells[2], cells[VHOST]) = (client, user, time, vhost);
                rest
            };
            let rest = if let Some(head) = usual_head(line.text) {
                keep(head)
            } else if let Some(head) = any_head(line.text) {
                keep(head)
            } else {
                mismatch(lines, line, "there is no `address - user [time] \"request\"`", rows);
                continue;
            };
            let [request, status, tail] = request_and_status(rest);
            (cells[REQUEST], cells[STATUS]) = (request, status);
            if reads_tail {
                self.read.fill(tail, &mut cells);
            }
            rows.record(line, &cells);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_quote_is_found_at_any_position() {
        for length in 0..90 {
            for position in 0..=length {
                let text: Vec<u8> = (0..length)
                    .map(|at| if at < position { b"!#\xa2"[at % 3] } else { b'"' })
                    .collect();
                assert_eq!(super::first_quote(&text), (position < length).then_some(position));
            }
        }
    }
}
