//! Reads a JSON line by comparing it with an earlier one.
//!
//! A server writes nearly every line with the same keys in the same order, and many values never
//! change. Comparing that text, and scanning only the values that vary, is several times quicker
//! than parsing. A line that matches no earlier one is parsed in full, with the same result.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::members::{Member, MemberValue, Members};
use super::text::cell;
use crate::logs::lines::find_either;

const MAX_SHAPES: usize = 8;

/// The shapes of recent lines, the most recently used first.
#[derive(Default)]
pub struct Shapes(Vec<Shape>);

struct Shape {
    example: Vec<u8>,
    /// The values of the example, each with whether it has been seen to vary.
    values: Vec<(MemberValue, bool)>,
    steps: Vec<Step>,
}

/// Text that is always the same, and then one value that varies.
#[derive(Default)]
struct Step {
    text: Vec<u8>,
    /// The columns whose values are inside `text`.
    constants: Vec<(usize, Range<usize>)>,
    /// `None` at the end of the line.
    value: Option<Member>,
}

impl Shapes {
    /// Fills `cells`, and says whether the line had a known shape.
    #[inline]
    pub fn read<'a>(
        &mut self,
        line: &'a [u8],
        cells: &mut [&'a [u8]],
        used: &[usize],
        members: &mut Members,
    ) -> bool {
        for position in 0..self.0.len() {
            used.iter().for_each(|column| cells[*column] = b"");
            if self.0[position].read(line, cells, members) {
                if position > 0 {
                    self.0.swap(position - 1, position);
                }
                return true;
            }
        }
        false
    }

    pub fn learn(&mut self, line: &[u8], values: Vec<MemberValue>) {
        // A shape could not tell when a plain value first takes the place of such an object.
        if values.iter().any(|value| value.member.is_new) {
            return;
        }
        let known = self.0.iter().position(|shape| shape.has_keys_of(line, &values));
        let mut shape = match known {
            Some(position) => self.0.remove(position).varying_from(line, &values),
            None => Shape {
                example: line.to_vec(),
                values: values.into_iter().map(|value| (value, false)).collect(),
                steps: Vec::new(),
            },
        };
        shape.steps = shape.steps();
        self.0.truncate(MAX_SHAPES - 1);
        self.0.insert(0, shape);
    }
}

/// The text before, between and after the values.
fn between<'a>(
    line: &'a [u8],
    values: impl Iterator<Item = &'a MemberValue> + Clone,
) -> impl Iterator<Item = &'a [u8]> {
    let starts = [0].into_iter().chain(values.clone().map(|value| value.range.end));
    let ends = values.map(|value| value.range.start).chain([line.len()]);
    starts.zip(ends).map(|(start, end)| &line[start..end])
}

impl Shape {
    fn has_keys_of(&self, line: &[u8], values: &[MemberValue]) -> bool {
        let own = self.values.iter().map(|(value, _)| value);
        between(&self.example, own).eq(between(line, values.iter()))
    }

    fn varying_from(mut self, line: &[u8], values: &[MemberValue]) -> Self {
        for ((own, varies), other) in self.values.iter_mut().zip(values) {
            *varies |= self.example[own.range.clone()] != line[other.range.clone()];
        }
        self
    }

    fn steps(&self) -> Vec<Step> {
        let (mut steps, mut constants, mut start) = (Vec::new(), Vec::new(), 0);
        for (MemberValue { range, member }, varies) in &self.values {
            let has_members =
                member.object.is_some() && matches!(self.example[range.start], b'{' | b'[');
            if *varies || has_members {
                let text = self.example[start..range.start].to_vec();
                let constants = std::mem::take(&mut constants);
                steps.push(Step { text, constants, value: Some(*member) });
                start = range.end;
            } else if let Some(column) = member.column {
                constants.push((column, range.start - start..range.end - start));
            }
        }
        steps.push(Step { text: self.example[start..].to_vec(), constants, value: None });
        steps
    }

    #[inline]
    fn read<'a>(&self, mut rest: &'a [u8], cells: &mut [&'a [u8]], members: &mut Members) -> bool {
        for step in &self.steps {
            let Some(after) = rest.strip_prefix(&step.text[..]) else { return false };
            for (column, range) in &step.constants {
                cells[*column] = cell(&rest[range.clone()]);
            }
            let Some(member) = step.value else { return after.is_empty() };
            let Some(length) = value_length(after) else { return false };
            // The full parse meets the same new column, and reports it if the line is sound.
            if members.fill(member, &after[..length], cells).is_err() {
                return false;
            }
            rest = &after[length..];
        }
        false
    }
}

/// The length of the JSON value at the start of the text.
#[inline]
fn value_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'"', ..] => string_end(text, 1),
        [b'1'..=b'9', ..] | [b'0', b'.' | b',' | b'}', ..] => {
            let digits_end =
                |from: usize| from + text[from..].iter().take_while(|b| b.is_ascii_digit()).count();
            let whole = digits_end(1);
            let end = match text[whole..] {
                [b'.', b'0'..=b'9', ..] => digits_end(whole + 2),
                _ => whole,
            };
            match text.get(end) {
                Some(b'e' | b'E') => parsed_length(text),
                _ => Some(end),
            }
        }
        [b'n', b'u', b'l', b'l', ..] => Some(4),
        [b'[', b'"', ..] => match string_end(text, 2) {
            Some(end) if text.get(end) == Some(&b']') => Some(end + 1),
            _ => parsed_length(text),
        },
        [b'{', b'"', ..] => flat_object_length(text).or_else(|| parsed_length(text)),
        [b' ' | b'\t' | b'\r', ..] => None,
        _ => parsed_length(text),
    }
}

/// The length of an object with no spaces and no objects inside, such as a request's headers.
fn flat_object_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while text.get(at) == Some(&b'"') {
        at = string_end(text, at + 1)?;
        let value = text[at..].strip_prefix(b":").filter(|value| !value.starts_with(b"{"))?;
        at += 1 + value_length(value)?;
        match text.get(at)? {
            b',' => at += 1,
            b'}' => return Some(at + 1),
            _ => return None,
        }
    }
    None
}

#[inline]
fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += find_either(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn parsed_length(text: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}
