//! The text of JSON values.

use std::borrow::Cow;
use std::ops::Range;

use crate::logs::formats::words;

/// The same length of text, without what strict JSON forbids in a string. nginx writes `\x22`
/// unless it is told `escape=json`, and a request may hold any byte.
pub fn mended(line: &[u8]) -> Cow<'_, str> {
    let is_sound = |text: &&str| !text.bytes().any(|byte| byte < b' ' || byte == b'\\');
    if let Some(text) = str::from_utf8(line).ok().filter(is_sound) {
        return text.into();
    }
    let mut text = String::with_capacity(line.len());
    let mut is_escaped = false;
    for chunk in line.utf8_chunks() {
        for letter in chunk.valid().chars() {
            let is_hidden = letter == '\\' || is_escaped && letter == '"';
            text.push(if is_hidden { '_' } else { letter.max(' ') });
            is_escaped = letter == '\\' && !is_escaped;
        }
        text.extend(chunk.invalid().iter().map(|_| '_'));
        is_escaped &= chunk.invalid().is_empty();
    }
    text.into()
}

/// A value without its quotes. Caddy gives each header as a list of strings.
#[inline]
pub fn cell(value: &[u8]) -> &[u8] {
    match value {
        [b'"', inside @ .., b'"'] | [b'[', b'"', inside @ .., b'"', b']'] => inside,
        b"null" | [b'{', ..] => b"",
        [b'[', inside @ .., b']'] => match inside.trim_ascii() {
            [b'[' | b'{', ..] => b"",
            items => cell(items),
        },
        other => other,
    }
}

/// Where `part` lies in `whole`, of which it is a slice.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// Undoes JSON's escapes, or else those of nginx's text formats.
pub fn unescape(cell: &[u8]) -> Cow<'_, [u8]> {
    if !cell.contains(&b'\\') {
        return cell.into();
    }
    match serde_json::from_slice::<String>(&[b"\"", cell, b"\""].concat()) {
        Ok(text) => text.into_bytes().into(),
        Err(_) => words::unescape(cell),
    }
}
