//! What the value of one variable in a format string can look like.

use crate::logs::role::{Role, is_among};
use crate::model::Field;

/// The kind of a value. It decides where the value can end, and keeps a wrong format from matching.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Status,
    Number,
    /// Has a digit, and no quotes.
    Time,
    /// Has no spaces, unless it is a list such as `a, b : c`.
    Word,
    /// Ends where a path starts, as `$host` does in `$host$request_uri`.
    BeforePath,
    /// May have spaces, but no quotes.
    Phrase,
    /// May have anything.
    Text,
}

const NUMBERS: &str = "msec request_time bytes body_bytes_sent bytes_sent bytes_received \
    sent_bytes received_bytes request_length client_port remote_port server_port duration_s \
    duration_ms duration_us request_processing_time response_processing_time";
const TIMES: &str = "time_local time_received end_time start_time";
const PHRASES: &str = "request remote_user upstream_cache_status response_code_details";

impl Kind {
    /// `name` and `next` are plain names, and `then` is the literal text between them.
    pub fn of(name: &str, is_quoted: bool, then: &[u8], next: Option<&str>) -> Self {
        let has_role = |role: Role, name: &str| role.find(&[name.to_owned()]).is_some();
        let is_path = |name| has_role(Role::Field(Field::Endpoint), name);
        let is_word = has_role(Role::Field(Field::Ip), name)
            || has_role(Role::Field(Field::Method), name)
            || has_role(Role::Time, name);
        let ends_at_space = then.first().is_none_or(|byte| *byte == b' ');
        let is_header = name.starts_with("http") && !has_role(Role::ForwardedFor, name);
        if then.is_empty() && next.is_some_and(is_path) {
            Self::BeforePath
        } else if is_among(name, "status response_code") {
            Self::Status
        } else if is_among(name, NUMBERS) {
            Self::Number
        } else if is_among(name, TIMES) {
            Self::Time
        } else if is_word {
            Self::Word
        } else if is_quoted {
            Self::Text
        } else if !ends_at_space || is_header || is_among(name, PHRASES) {
            Self::Phrase
        } else {
            Self::Word
        }
    }

    /// The length of the longest value that the text could start with.
    #[inline]
    pub fn longest(self, text: &[u8]) -> usize {
        let end = match self {
            Self::Status | Self::Number => {
                text.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'-'))
            }
            Self::Word => memchr::memchr2_iter(b' ', b'\t', text)
                .find(|at| !goes_on(&text[..*at], &text[*at..])),
            Self::BeforePath => memchr::memchr3(b'/', b' ', b'"', text),
            Self::Time | Self::Phrase => {
                memchr::memchr_iter(b'"', text).find(|at| !goes_on(&text[..*at], &text[*at..]))
            }
            Self::Text => None,
        };
        end.unwrap_or(text.len())
    }

    #[inline]
    pub fn accepts(self, value: &[u8]) -> bool {
        match self {
            Self::Status => value.len() == 3 || matches!(value, b"0" | b"-" | b"-1"),
            // A Unix time, or a date that goes as far as its seconds.
            Self::Time => {
                value.len() >= 9 && value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'))
                    || memchr::memchr_iter(b':', value).count() >= 2
            }
            _ => true,
        }
    }
}

/// Whether the first byte of `after` is inside the value: an escaped quote, a space in a list such
/// as nginx's `$upstream_addr`, or the space before a time zone.
#[inline]
pub fn goes_on(value: &[u8], after: &[u8]) -> bool {
    match after {
        [b'"', ..] => value.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1,
        [b' ', b':', b' ', ..] => true,
        [b' ', b'+' | b'-', b'0' | b'1', _, b'0' | b'3' | b'4', b'0' | b'5', ..] => {
            matches!(value, [.., b':', _, _] | [.., b':', _, _, b'.', _, _, _])
        }
        [b' ', ..] => value.ends_with(b",") || value.ends_with(b" :"),
        _ => false,
    }
}
