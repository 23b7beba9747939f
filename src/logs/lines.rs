//! Walks the lines of a block.

use memchr::{memchr, memchr_iter, memrchr};

/// One line of a block, without its line end.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// From 1, in its block.
    pub number: u64,
    pub text: &'a [u8],
}

/// An iterator over the lines that are not blank, each trimmed of spaces.
#[derive(Clone, Default)]
pub struct BlockLines<'a> {
    rest: &'a [u8],
    /// `rest` as it was before the last line was taken.
    before_last: &'a [u8],
    /// How many lines have been taken, blank ones included.
    pub count: u64,
    /// The last line so far that changes how lines are read.
    pub heading: &'a [u8],
    /// Whether the block starts its file.
    pub is_first_block: bool,
    /// Whether the lines came out of an envelope, which holds all of a program's output.
    pub is_unwrapped: bool,
}

impl<'a> BlockLines<'a> {
    const PROBES: usize = 4;

    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, ..Self::default() }
    }

    /// The next line as it is, even if it is blank.
    #[inline]
    pub fn next_whole(&mut self) -> Option<Line<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let end = memchr(b'\n', self.rest).unwrap_or(self.rest.len());
        self.before_last = self.rest;
        self.rest = self.rest.get(end + 1..).unwrap_or_default();
        self.count += 1;
        Some(Line { number: self.count, text: &self.before_last[..end] })
    }

    /// Only the first few lines.
    pub fn truncated(self, count: usize) -> Self {
        let end = memchr_iter(b'\n', self.rest).nth(count).unwrap_or(self.rest.len());
        Self { rest: &self.rest[..end], ..self }
    }

    /// Puts the last line back.
    pub fn rewind(&mut self) {
        self.rest = self.before_last;
        self.count -= 1;
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Moves past this many bytes, which end at the end of a line.
    pub fn skip_bytes(&mut self, length: usize) {
        let (taken, rest) = self.rest.split_at(length);
        self.count += memchr_iter(b'\n', taken).count() as u64;
        self.rest = rest;
    }

    /// A few evenly spaced lines, including the last, which show if the format has changed.
    pub fn probes(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let text = self.rest.trim_ascii_end();
        (1..=Self::PROBES).map(move |probe| {
            let at = text.len() * probe / Self::PROBES;
            let start = memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
            let end = memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end);
            text[start..end].trim_ascii()
        })
    }
}

impl<'a> Iterator for BlockLines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        loop {
            let line = self.next_whole()?;
            let text = line.text.trim_ascii();
            if !text.is_empty() {
                return Some(Line { text, ..line });
            }
        }
    }
}

/// The position of the first of two bytes. Most cells are short, so the first words are searched
/// here and only longer text pays for a call. Runs for each cell of the CSV and JSON benchmarks.
#[inline(always)]
pub fn find_either(one: u8, other: u8, text: &[u8]) -> Option<usize> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    const INLINE_WORDS: usize = 4;
    let mut start = 0;
    while start < INLINE_WORDS * 8
        && let Some(word) = text[start..].first_chunk()
    {
        let zeros = |byte: u8| {
            let word = u64::from_le_bytes(*word) ^ (EACH_BYTE * u64::from(byte));
            word.wrapping_sub(EACH_BYTE) & !word & (EACH_BYTE * 0x80)
        };
        let found = zeros(one) | zeros(other);
        if found != 0 {
            return Some(start + found.trailing_zeros() as usize / 8);
        }
        start += 8;
    }
    Some(start + memchr::memchr2(one, other, &text[start..])?)
}
