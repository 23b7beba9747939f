//! Any text format, read by the format string that its server was given.

mod notation;
mod value;

use std::borrow::Cow;

use super::json;
use super::syntax::{Rows, Syntax, mismatch};
use super::words::{self, WordColumns, Words};
use crate::logs::lines::BlockLines;
use crate::logs::role::{Role, plain};
use crate::model::Field;
use notation::Piece;
use value::Kind;

pub const ENVOY: &str = r#"[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%""#;
pub const ISTIO: &str = r#"[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% %RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% "%UPSTREAM_TRANSPORT_FAILURE_REASON%" %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%" %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME% %ROUTE_NAME%"#;
/// Istio before 1.8.
pub const ISTIO_WITH_MIXER: &str = r#"[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% "%DYNAMIC_METADATA(istio.mixer:status)%" "%UPSTREAM_TRANSPORT_FAILURE_REASON%" %BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%" %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME%"#;
pub const ALB: &str = r#"$type $time $elb $client:$client_port $target $request_processing_time $target_processing_time $response_processing_time $status $target_status_code $received_bytes $sent_bytes "$request" "$user_agent" $ssl_cipher $ssl_protocol $target_group_arn "$trace_id" "$domain_name" "$chosen_cert_arn" $matched_rule_priority $request_creation_time"#;
pub const ALB_BEFORE_2018: &str = r#"$type $time $elb $client:$client_port $target $request_processing_time $target_processing_time $response_processing_time $status $target_status_code $received_bytes $sent_bytes "$request" "$user_agent""#;
pub const CLASSIC_ELB: &str = r#"$time_received $elb $client:$client_port $backend $request_processing_time $backend_processing_time $response_processing_time $status $backend_status_code $received_bytes $sent_bytes "$request" "$user_agent" $ssl_cipher $ssl_protocol"#;
pub const S3: &str = r#"$bucket_owner $bucket [$time_received] $remote_ip $requester $request_id $operation $object "$request" $status $error_code $bytes_sent $object_size $duration_ms $turn_around_time "$http_referer" "$http_user_agent""#;

const MAX_PARTS: usize = 200;
const MAX_APPENDED: usize = 32;
const LINES_TO_LEARN_FROM: usize = 400;
/// How many ends of values are tried in one line, so that no line takes long.
const MAX_TRIES: usize = 2_000;

/// One value of the format, and the literal text after it.
#[derive(Clone)]
struct Part {
    kind: Kind,
    then: Vec<u8>,
}

#[derive(Clone)]
struct Pattern {
    /// One for each part, then the aliases, and then the appended words.
    columns: Vec<String>,
    lead: Vec<u8>,
    parts: Vec<Part>,
    /// A line may stop after this many parts, as it does if it is cut off or is from before the rest were added.
    required_parts: usize,
    /// In `key=$http_x_api_key`, `key` is another name for the value: each is (alias, original).
    aliases: Vec<(usize, usize)>,
    appended: WordColumns,
    read: WordColumns,
}

/// How a line ends, when it matches.
enum End<'a> {
    Early,
    /// With any words after the last part.
    Complete(&'a [u8]),
}

/// Says what is wrong with a format string, and the cure.
pub fn check(format: &str) -> Result<(), String> {
    Pattern::new(format).map(drop)
}

pub fn open(format: &str, sample: BlockLines) -> Option<Box<dyn Syntax>> {
    let mut pattern = Pattern::new(format).ok()?;
    let probes = sample.probes();
    let lines = sample.map(|line| line.text).take(LINES_TO_LEARN_FROM).chain(probes);
    (pattern.learn(lines) > 0).then(|| Box::new(pattern) as _)
}

/// The name that literal text gives the value after it, as in `rt=` or `"rt":"`.
fn label(before: &[u8]) -> Option<String> {
    let before = str::from_utf8(before).ok()?.trim_end_matches(['"', ' ']);
    let before = before.strip_suffix('=').or_else(|| before.strip_suffix("\":"))?;
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-.@".contains(letter);
    before
        .rsplit(|letter| !is_in_name(letter))
        .next()
        .filter(|name| !name.is_empty())
        .map(Into::into)
}

impl Pattern {
    fn new(format: &str) -> Result<Self, String> {
        let (mut columns, mut literals) = (Vec::new(), vec![Vec::new()]);
        for piece in notation::parse(format) {
            match piece {
                Piece::Literal(text) => literals[columns.len()].extend(text.bytes()),
                Piece::Column(name) => {
                    columns.push(name);
                    literals.push(Vec::new());
                }
            }
        }
        if !(1..=MAX_PARTS).contains(&columns.len()) {
            return Err(format!(
                "a format string has from 1 to {MAX_PARTS} variables; write one like '$remote_addr [$time_local] \"$request\"' or '%h %t \"%r\"'"
            ));
        }
        let names: Vec<_> = columns.iter().map(|name| plain(name)).collect();
        let mut is_quoted = false;
        let part = |(position, name): (usize, &String)| {
            is_quoted ^= literals[position].iter().filter(|byte| **byte == b'"').count() % 2 == 1;
            let then = literals[position + 1].clone();
            let next = names.get(position + 1).map(String::as_str);
            Part { kind: Kind::of(name, is_quoted, &then, next), then }
        };
        let parts: Vec<_> = names.iter().enumerate().map(part).collect();
        let identity = [Field::Ip, Field::Endpoint, Field::Status].map(Role::Field);
        let required =
            identity.iter().chain(&[Role::RequestLine]).filter_map(|role| role.find(&names));
        let first_time = Role::Time.find_all(&names).into_iter().min();
        let required_parts = required.chain(first_time).max().map_or(parts.len(), |last| last + 1);
        let mut aliases = Vec::new();
        for (original, before) in literals[..parts.len()].iter().enumerate() {
            if let Some(name) = label(before).filter(|name| !names.contains(&plain(name))) {
                aliases.push((columns.len(), original));
                columns.push(name);
            }
        }
        let (lead, none) = (literals.swap_remove(0), WordColumns::default());
        Ok(Self {
            columns,
            lead,
            parts,
            required_parts,
            aliases,
            appended: none.clone(),
            read: none,
        })
    }

    /// Adds columns for the words after the last part, and counts the lines that have every part.
    fn learn<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) -> usize {
        let (mut complete, mut cells) = (0, vec![&b""[..]; self.parts.len()]);
        for line in lines {
            let Some(End::Complete(rest)) = self.split(line, &mut cells) else { continue };
            complete += 1;
            let bare = Words(rest).filter(|word| word.name.is_empty()).take(MAX_APPENDED).count();
            for position in self.appended.by_position.len()..bare {
                self.appended.by_position.push(self.columns.len());
                self.columns.push((position + 1).to_string());
            }
            self.appended.learn_names(Words(rest), &mut self.columns);
        }
        complete
    }

    fn split<'a>(&self, line: &'a [u8], cells: &mut [&'a [u8]]) -> Option<End<'a>> {
        self.split_from(0, line.strip_prefix(&self.lead[..])?, cells, &mut { MAX_TRIES })
    }

    /// Tries the shortest value for a part first, and a longer one if the rest then does not match.
    fn split_from<'a>(
        &self,
        position: usize,
        text: &'a [u8],
        cells: &mut [&'a [u8]],
        tries: &mut usize,
    ) -> Option<End<'a>> {
        let Some(Part { kind, then }) = self.parts.get(position) else {
            return matches!(text, [] | [b' ' | b'\t', ..]).then_some(End::Complete(text));
        };
        let longest = kind.longest(text);
        if then.is_empty() {
            cells[position] = &text[..longest];
            return (kind.accepts(&text[..longest]))
                .then(|| self.split_from(position + 1, &text[longest..], cells, tries))?;
        }
        let mut has_an_end = false;
        for end in memchr::memchr_iter(then[0], &text[..text.len().min(longest + 1)]) {
            *tries = tries.checked_sub(1)?;
            let (value, after) = text.split_at(end);
            if after.starts_with(then) && kind.accepts(value) && !value::goes_on(value, after) {
                has_an_end = true;
                cells[position] = value;
                let end = self.split_from(position + 1, &after[then.len()..], cells, tries);
                if end.is_some() {
                    return end;
                }
            }
        }
        // The line may end in this value, or part of the way through the text after it.
        let cut = (1..=then.len()).rev().find_map(|length| text.strip_suffix(&then[..length]));
        let value = cut.unwrap_or(text);
        let may_end = position + 1 >= self.required_parts && !has_an_end;
        if !may_end || value.len() > longest || !kind.accepts(value) {
            return None;
        }
        cells[position] = value;
        cells[position + 1..self.parts.len()].fill(b"");
        Some(End::Early)
    }
}

impl Syntax for Pattern {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn reading(&self, used: &[bool]) -> Box<dyn Syntax> {
        Box::new(Self { read: self.appended.only(used), ..self.clone() })
    }

    fn parse(&mut self, lines: &mut BlockLines, rows: &mut dyn Rows) -> Option<Box<dyn Syntax>> {
        let mut wider = self.clone();
        wider.learn(lines.probes());
        if wider.columns.len() > self.columns.len() {
            return Some(Box::new(wider));
        }
        let mut cells = vec![&b""[..]; self.columns.len()];
        while let Some(line) = lines.next() {
            let rest = match self.split(line.text, &mut cells) {
                Some(End::Complete(rest)) => rest,
                Some(End::Early) => b"",
                None => {
                    mismatch(lines, line, "the line does not match the log's format", rows);
                    continue;
                }
            };
            self.aliases.iter().for_each(|(alias, original)| cells[*alias] = cells[*original]);
            self.read.fill(rest, &mut cells);
            rows.record(line, &cells);
        }
        None
    }

    fn own_columns(&self) -> usize {
        self.parts.len()
    }

    fn names_every_word(&self) -> bool {
        self.appended.by_position.is_empty()
    }

    fn unescape<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        if self.lead.starts_with(b"{") { json::unescape(cell) } else { words::unescape(cell) }
    }
}
