//! Words split by spaces, with the quotes and backslashes that servers put around and in them.

use std::borrow::Cow;

use memchr::memchr;

use crate::logs::lines::find_either;

/// One word of a line, without its quotes.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    /// As in `name=value` or `name="value"`; often empty.
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub is_quoted: bool,
}

const LONGEST_NAME: usize = 32;

/// An iterator over the words of this text.
pub struct Words<'a>(pub &'a [u8]);

impl<'a> Words<'a> {
    /// A quote ends a value only before a space, since old servers did not escape their quotes.
    #[inline]
    fn quoted(&mut self, inside: &'a [u8]) -> &'a [u8] {
        let mut from = 0;
        while let Some(at) =
            inside.get(from..).and_then(|rest| find_either(b'"', b'\\', rest)).map(|at| from + at)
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
        let mark = find_either(b' ', b'=', text).unwrap_or(text.len());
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

/// The columns of a run of words: by position for bare words, and by name for `name=value`.
#[derive(Clone, Default)]
pub struct WordColumns {
    pub by_position: Vec<usize>,
    pub by_name: Vec<(Vec<u8>, usize)>,
}

impl WordColumns {
    const MAX_NAMES: usize = 128;

    pub fn column_of(&self, name: &[u8]) -> Option<usize> {
        self.by_name.iter().find(|(known, _)| known == name).map(|(_, column)| *column)
    }

    /// Adds a column for each new name among the words.
    pub fn learn_names<'a>(
        &mut self,
        words: impl Iterator<Item = Word<'a>>,
        columns: &mut Vec<String>,
    ) {
        for Word { name, .. } in words.filter(|word| !word.name.is_empty()) {
            if self.column_of(name).is_none() && self.by_name.len() < Self::MAX_NAMES {
                self.add_name(name, columns);
            }
        }
    }

    pub fn add_name(&mut self, name: &[u8], columns: &mut Vec<String>) {
        self.by_name.push((name.to_vec(), columns.len()));
        columns.push(String::from_utf8_lossy(name).into_owned());
    }

    /// Only the columns that are used, so that `fill` can stop early.
    pub fn only(&self, used: &[bool]) -> Self {
        let positions = self.by_position.iter().rposition(|column| used[*column]);
        Self {
            by_position: self.by_position[..positions.map_or(0, |last| last + 1)].to_vec(),
            by_name: self.by_name.iter().filter(|(_, column)| used[*column]).cloned().collect(),
        }
    }

    #[inline]
    pub fn fill<'a>(&self, text: &'a [u8], cells: &mut [&'a [u8]]) {
        let mut positions = self.by_position.iter().copied();
        let named = self.by_name.iter().map(|(_, column)| *column);
        positions.clone().chain(named).for_each(|column| cells[column] = b"");
        let mut words = Words(text);
        while (positions.len() > 0 || !self.by_name.is_empty())
            && let Some(word) = words.next()
        {
            let column =
                if word.name.is_empty() { positions.next() } else { self.column_of(word.name) };
            column.inspect(|column| cells[*column] = word.value);
        }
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
