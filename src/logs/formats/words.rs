//! Words split by spaces, with the quotes and backslashes that servers put around and in them.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

#[derive(Clone, Copy)]
pub struct Word<'a> {
    /// As in `name=value` or `name="value"`; often empty.
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub is_quoted: bool,
}

const LONGEST_NAME: usize = 32;

pub struct Words<'a>(pub &'a [u8]);

impl<'a> Words<'a> {
    /// A quote ends a value only before a space, since old servers did not escape their quotes.
    fn quoted(&mut self, inside: &'a [u8]) -> &'a [u8] {
        let mut from = 0;
        while let Some(at) =
            inside.get(from..).and_then(|rest| memchr2(b'"', b'\\', rest)).map(|at| from + at)
        {
            if inside[at] == b'"' && inside.get(at + 1).is_none_or(|next| *next == b' ') {
                self.0 = &inside[at + 1..];
                return &inside[..at];
            }
            from = at + 1 + usize::from(inside[at] == b'\\');
        }
        self.0 = b"";
        inside
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = Word<'a>;

    #[inline]
    fn next(&mut self) -> Option<Word<'a>> {
        let text = self.0.trim_ascii_start();
        if let Some(inside) = text.strip_prefix(b"\"") {
            return Some(Word { name: b"", value: self.quoted(inside), is_quoted: true });
        }
        let mark = memchr2(b' ', b'=', text).unwrap_or(text.len());
        let has_equals = text.get(mark) == Some(&b'=');
        let end = if has_equals { memchr(b' ', text).unwrap_or(text.len()) } else { mark };
        let (word, rest) = text.split_at(end);
        self.0 = rest;
        let Some(equals) = Some(mark).filter(|_| has_equals && mark < LONGEST_NAME) else {
            return (!word.is_empty()).then_some(Word { name: b"", value: word, is_quoted: false });
        };
        let inside = text[equals + 1..].strip_prefix(b"\"");
        let value = inside.map_or(&word[equals + 1..], |inside| self.quoted(inside));
        Some(Word { name: &word[..equals], value, is_quoted: inside.is_some() })
    }
}

/// Undoes `\"`, `\\` and `\xNN`.
pub fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut plain = Vec::new();
    let hex = |high: u8, low: u8| u8::from_str_radix(str::from_utf8(&[high, low]).ok()?, 16).ok();
    loop {
        let (byte, length) = match *text {
            [] => return plain.into(),
            [b'\\', b'x', high, low, ..] => hex(high, low).map_or((b'\\', 1), |byte| (byte, 4)),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        plain.push(byte);
        text = &text[length..];
    }
}

/// For servers that write a port after every address, IPv6 too.
pub fn without_port(address: &[u8]) -> &[u8] {
    memchr::memrchr(b':', address).map_or(address, |colon| &address[..colon])
}
