//! The common and combined formats of Apache and nginx, with any fields appended.

use memchr::{memchr_iter, memrchr};

use super::words::{Word, Words};
use super::{Block, LogSettings, Rows, Syntax, each_line, names};
use crate::logs::cells::{address, has_address, split_once};
use crate::logs::role::Role;

/// The first four come before the request line.
const COLUMNS: &str =
    "remote_addr remote_user time_local vhost request status bytes http_referer http_user_agent";
const BEFORE_REQUEST: usize = 4;
const VHOST: usize = 3;
const STAMP_LENGTH: usize = "21/Sep/2026:14:13:20 +0000".len();
const FORWARDED_FOR: &str = "http_x_forwarded_for";
const LINES_TO_LEARN_FROM: usize = 200;

struct Combined {
    columns: Vec<String>,
    /// The column of each word that has no name, from the request line on.
    unnamed: Vec<usize>,
    /// Those of words written `name=value`.
    named: Vec<usize>,
}

/// The columns before the request line, and the rest of the line.
type Head<'a> = ([&'a [u8]; BEFORE_REQUEST], &'a [u8]);

/// Most lines start with an IPv4 address and no user, and need no search.
#[inline(always)]
fn usual_head(line: &[u8]) -> Option<Head<'_>> {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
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

pub fn open(sample: &[u8], settings: &LogSettings) -> Option<Box<dyn Syntax>> {
    let lines = sample
        .split(|byte| *byte == b'\n')
        .filter_map(|line| any_head(line.trim_ascii()))
        .take(LINES_TO_LEARN_FROM);
    let (heads, tails): (Vec<_>, Vec<Vec<Word>>) =
        lines.map(|(head, tail)| (head, Words(tail).collect())).unzip();
    let mut columns = names(COLUMNS);
    if heads.first()?[VHOST].is_empty() {
        columns[VHOST].clear();
    }
    let unnamed: Vec<Vec<_>> = tails
        .iter()
        .map(|tail| tail.iter().filter(|word| word.name.is_empty()).collect())
        .collect();
    let all_at = |position: usize, test: fn(&Word) -> bool| {
        let mut words = unnamed.iter().filter_map(|words| words.get(position)).peekable();
        words.peek().is_some() && words.all(|word| test(word))
    };
    let is_common =
        unnamed.iter().filter(|words| words.get(3).is_some_and(|word| word.is_quoted)).count() * 2
            < unnamed.len();
    columns.truncate(columns.len() - if is_common { 2 } else { 0 });
    let fixed = columns.len() - BEFORE_REQUEST;
    for position in fixed..unnamed.iter().map(Vec::len).max()?.min(64) {
        let is_free = |name: &str| !columns.iter().any(|column| column == name);
        let follows_msec = columns.last().is_some_and(|column| column == "msec");
        // Other timings, such as the upstream's, follow the request's own.
        let precedes_msec = (position + 1..)
            .find(|&later| !all_at(later, is_timing))
            .is_some_and(|later| all_at(later, is_msec));
        let cells = || {
            unnamed.iter().filter_map(|words| words.get(position)).filter(|word| word.value != b"-")
        };
        let has_addresses =
            cells().filter(|word| word.is_quoted && has_address(word.value)).count() * 2
                > cells().count();
        columns.push(match () {
            () if is_free("msec") && all_at(position, is_msec) => "msec".to_owned(),
            () if is_free("request_time")
                && (follows_msec || precedes_msec || all_at(position + 1, is_ingress_upstream))
                && all_at(position, is_seconds) =>
            {
                "request_time".to_owned()
            }
            () if is_free(FORWARDED_FOR) && has_addresses => FORWARDED_FOR.to_owned(),
            () => (position + 1 - fixed).to_string(),
        });
    }
    // In nginx's stock format the header comes first, though the first lines may not show it.
    let is_blank =
        unnamed.iter().all(|words| words.get(fixed).is_none_or(|word| word.value == b"-"));
    let has_names =
        tails.iter().flat_map(|tail| tail.iter().skip(fixed)).any(|word| !word.name.is_empty());
    if settings.forwarded_for.is_some()
        && is_blank
        && !has_names
        && settings.column_for(&Role::ForwardedFor).is_none()
        && !columns.iter().any(|column| column == FORWARDED_FOR)
    {
        columns.resize(columns.len().max(BEFORE_REQUEST + fixed + 1), String::new());
        columns[BEFORE_REQUEST + fixed] = FORWARDED_FOR.to_owned();
    }
    let first_named = columns.len();
    for word in
        tails.iter().flat_map(|tail| tail.iter().skip(fixed)).filter(|word| !word.name.is_empty())
    {
        let name = String::from_utf8_lossy(word.name).into_owned();
        if !columns.contains(&name) && columns.len() < 128 {
            columns.push(name);
        }
    }
    Some(Box::new(Combined {
        unnamed: (BEFORE_REQUEST..first_named).collect(),
        named: (first_named..columns.len()).collect(),
        columns,
    }))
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

    fn parse(&self, block: &Block, used: &[bool], rows: &mut dyn Rows) -> u64 {
        let last_used = used.iter().rposition(|used| *used).unwrap_or(0);
        let words = if self.named.contains(&last_used) {
            usize::MAX
        } else {
            (last_used + 1).saturating_sub(BEFORE_REQUEST)
        };
        let mut cells = vec![&b""[..]; self.columns.len()];
        each_line(block.text(), |line| {
            let mut keep = |([client, user, time, vhost], tail): ([_; BEFORE_REQUEST], _)| {
                (cells[0], cells[1], cells[2], cells[VHOST]) = (client, user, time, vhost);
                tail
            };
            let tail = if let Some(head) = usual_head(line.text) {
                keep(head)
            } else if let Some(head) = any_head(line.text) {
                keep(head)
            } else {
                if !line.text.starts_with(b"#") {
                    rows.unreadable(line, "there is no `address - user [time] \"request\"`");
                }
                return;
            };
            if words > 0 {
                cells[BEFORE_REQUEST..].fill(b"");
                let mut unnamed = self.unnamed.iter().take(words);
                for word in Words(tail) {
                    let is_its = |column: &&usize| self.columns[**column].as_bytes() == word.name;
                    let column = if word.name.is_empty() {
                        unnamed.next()
                    } else {
                        self.named.iter().find(is_its)
                    };
                    column.inspect(|column| cells[**column] = word.value);
                    if words != usize::MAX && unnamed.len() == 0 {
                        break;
                    }
                }
            }
            rows.request(line, &|column| cells[column]);
        })
    }
}
