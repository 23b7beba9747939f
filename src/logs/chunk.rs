//! One block's records, made compact. Each thread numbers texts in its own way.

use std::num::NonZeroUsize;

use super::cells::{self, RequestParts, complaint, present};
use super::clock::Clock;
use super::formats::{Cells, Line, Rows, Syntax};
use super::interner::Interner;
use super::layout::Layout;
use super::{LoggedReply, number};
use crate::model::{Field, Instant, Span, Texts};

/// Positions among the kept fields.
pub const ADDRESS: usize = 0;
pub const ACCOUNT: usize = 1;
pub const SKIPS_SHOWN: usize = 3;

/// Columns of equal length, or empty where nothing of the kind is kept.
#[derive(Clone, Default)]
pub struct Records {
    pub times: Vec<Instant>,
    /// For each kept field. One may stop short of the last rows, if they have no value.
    pub ids: Vec<Vec<u32>>,
    pub costs: Vec<u32>,
    pub replies: Vec<LoggedReply>,
}

#[derive(Clone, Debug)]
pub struct Skip {
    pub line: u64,
    pub text: String,
    pub why: String,
}

/// Lines count from the start of the block.
#[derive(Default)]
pub struct Chunk {
    pub records: Records,
    /// For each kept field: the texts that its thread had not met before.
    pub new_texts: Vec<Texts>,
    pub lines: u64,
    pub skipped: u64,
    pub first_skips: Vec<Skip>,
    pub resolution: Option<Span>,
    pub has_address_lists: bool,
    pub has_forwarded_for: bool,
    /// A bit for each cost column that had a value.
    pub costs_seen: u64,
}

#[derive(Clone)]
pub struct Plan<'a> {
    pub syntax: &'a dyn Syntax,
    pub layout: &'a Layout,
    pub fields: &'a [Field],
    pub clock: Clock,
    pub has_whole_seconds: bool,
    pub forwarded_for: Option<NonZeroUsize>,
}

impl Plan<'_> {
    fn time_taken(&self, cell: &[u8]) -> Span {
        let taken = number::seconds(cell).unwrap_or_default();
        let half_up = taken.nanos().saturating_add(Span::SECOND.nanos() / 2);
        if self.has_whole_seconds { Span::from_secs(half_up / Span::SECOND.nanos()) } else { taken }
    }
}

/// Most lines have the stamp of the line before.
#[derive(Default)]
struct Stamps {
    last_text: Vec<u8>,
    last: Instant,
    finest: Option<Span>,
}

impl Stamps {
    #[inline(always)]
    fn is_as_last(&self, text: &[u8]) -> bool {
        let last = &self.last_text[..];
        match text.len() {
            length if length != last.len() || length == 0 => false,
            // Two words each, in place of a call.
            16..=32 => {
                text.first_chunk::<16>() == last.first_chunk()
                    && text.last_chunk::<16>() == last.last_chunk()
            }
            _ => text == last,
        }
    }

    #[inline(never)]
    fn read(&mut self, text: &[u8], plan: &mut Plan) -> Result<(), String> {
        let stamp = plan.clock.read(text).or_else(|| plan.clock.read(&plan.syntax.unescape(text)));
        let stamp = stamp
            .ok_or_else(|| complaint("a time, to the second, like the file's others", text))?;
        let is_padded = plan.has_whole_seconds && stamp.is_on_a_second();
        let resolution = if is_padded { Span::SECOND } else { stamp.resolution };
        self.finest = Some(self.finest.map_or(resolution, |finest| finest.min(resolution)));
        self.last = stamp.time;
        text.clone_into(&mut self.last_text);
        Ok(())
    }
}

pub struct Chunker<'a> {
    plan: Plan<'a>,
    /// For each kept field.
    interners: Vec<Interner>,
    scratch: Vec<u8>,
    stamps: Stamps,
    /// Whether records have a duration, a cost or a decision.
    has_numbers: bool,
    chunk: Chunk,
}

/// The time, after the date if that has a column of its own.
#[inline]
pub fn stamp_text<'a: 'b, 'b>(
    layout: &Layout,
    cells: Cells<'a>,
    scratch: &'b mut Vec<u8>,
) -> &'b [u8] {
    let time = cells(layout.time).trim_ascii();
    match (layout.date, time) {
        (Some(date), [_, b':', ..] | [_, _, b':', ..]) => {
            joined([cells(date).trim_ascii(), b" ", time], scratch)
        }
        _ => time,
    }
}

fn joined<'a>(parts: [&[u8]; 3], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    parts.iter().for_each(|part| scratch.extend_from_slice(part));
    scratch
}

impl<'a> Chunker<'a> {
    pub fn new(plan: Plan<'a>) -> Self {
        let interners = plan.fields.iter().map(|_| Interner::default()).collect();
        let layout = plan.layout;
        let has_numbers = layout.duration.or(layout.decision).or(layout.status).is_some()
            || !layout.costs.is_empty();
        Self {
            plan,
            interners,
            scratch: Vec::new(),
            stamps: Stamps::default(),
            has_numbers,
            chunk: Chunk::default(),
        }
    }

    /// What has been read since the last call.
    pub fn take(&mut self, lines: u64) -> Chunk {
        let resolution = std::mem::take(&mut self.stamps).finest;
        let mut chunk = Chunk { lines, resolution, ..std::mem::take(&mut self.chunk) };
        self.chunk.records.times.reserve(chunk.records.times.len() * 9 / 8);
        for (interner, field) in self.interners.iter_mut().zip(self.plan.fields) {
            let (ids, texts) = interner.take(|cell| self.plan.syntax.text_of(field, cell));
            chunk.records.ids.push(ids);
            chunk.new_texts.push(texts);
        }
        chunk
    }

    /// Checks everything before it keeps anything.
    #[inline(always)]
    fn keep(&mut self, line: Line, cells: Cells) -> Result<(), String> {
        let layout = self.plan.layout;
        let text = stamp_text(layout, cells, &mut self.scratch);
        if !self.stamps.is_as_last(text) {
            self.stamps.read(text, &mut self.plan)?;
        }
        let time =
            if self.has_numbers { self.keep_numbers(line, cells)? } else { self.stamps.last };
        let row = self.chunk.records.times.len();
        self.chunk.records.times.push(time);

        let address = layout.fields[ADDRESS].map_or(&b""[..], cells);
        if layout.forwarded_for.is_some() || !self.interners[ADDRESS].note_if_ipv4(row, address) {
            self.keep_address(row, present(address), cell(cells, layout.forwarded_for));
        }
        self.interners[ACCOUNT].note(row, cell(cells, layout.fields[ACCOUNT]));
        if self.interners.len() > ACCOUNT + 1 {
            self.keep_other_fields(row, cells);
        }
        Ok(())
    }

    /// Gives the time of arrival.
    #[inline(never)]
    fn keep_numbers(&mut self, line: Line, cells: Cells) -> Result<Instant, String> {
        let layout = self.plan.layout;
        let cost = (!layout.costs.is_empty())
            .then(|| cost(&layout.costs, cells, &mut self.chunk.costs_seen))
            .transpose()?;
        if layout.decision.or(layout.status).is_some() {
            let said =
                [layout.decision, layout.status, layout.delay].map(|column| cell(cells, column));
            self.chunk.records.replies.push(LoggedReply::read(
                line.number,
                said,
                layout.decides_as_nginx,
            )?);
        }
        self.chunk.records.costs.extend(cost);
        let taken = self.plan.time_taken(cell(cells, layout.duration));
        Ok(self.stamps.last.earlier_by(taken))
    }

    #[inline(never)]
    fn keep_address(&mut self, row: usize, own: &[u8], forwarded: &[u8]) {
        let list = if forwarded.is_empty() { own } else { forwarded };
        let address = cells::address(list, self.plan.forwarded_for);
        self.chunk.has_address_lists |= address.len() < list.len() && list.contains(&b',');
        self.chunk.has_forwarded_for |= !forwarded.is_empty();
        self.interners[ADDRESS].note(row, address);
    }

    #[inline(never)]
    fn keep_other_fields(&mut self, row: usize, cells: Cells) {
        let layout = self.plan.layout;
        let request_line = layout.request_line.map(|column| present(cells(column)));
        let request = RequestParts::new(request_line, cell(cells, layout.target));
        let query = cell(cells, layout.query);
        let fields = self.plan.fields.iter().zip(&layout.fields).zip(&mut self.interners);
        for ((field, column), interner) in fields.skip(ACCOUNT + 1) {
            let own = cell(cells, *column);
            let text = match field {
                Field::Endpoint => cells::split_once(request.target, b'?').0,
                Field::Target if query.is_empty() || request.target.contains(&b'?') => {
                    request.target
                }
                Field::Target => joined([request.target, b"?", query], &mut self.scratch),
                Field::Method if own.is_empty() => request.method,
                Field::Host if own.is_empty() => request.host,
                _ => own,
            };
            interner.note(row, text);
        }
    }
}

#[inline(always)]
fn cell<'a>(cells: Cells<'a>, column: Option<usize>) -> &'a [u8] {
    column.map_or(b"", |column| present(cells(column)))
}

/// A request with no cost at all counts as one.
fn cost(columns: &[usize], cells: Cells, seen: &mut u64) -> Result<u32, String> {
    let mut total = None;
    let parts = (0..).zip(columns.iter().map(|column| present(cells(*column))));
    for (position, cell) in parts.filter(|(_, cell)| !matches!(*cell, b"" | b"-1")) {
        *seen |= 1_u64.rotate_left(position);
        let sum = number::whole(cell).and_then(|part| part.checked_add(total.unwrap_or(0)));
        total = Some(sum.ok_or_else(|| complaint("a cost: a whole number up to 4 billion", cell))?);
    }
    Ok(total.unwrap_or(1))
}

impl Rows for Chunker<'_> {
    fn request(&mut self, line: Line, cells: Cells) {
        if let Err(why) = self.keep(line, cells) {
            self.unreadable(line, &why);
        }
    }

    fn unreadable(&mut self, line: Line, why: &str) {
        self.chunk.skipped += line.text.trim_ascii().split(|byte| *byte == b'\n').count() as u64;
        if self.chunk.first_skips.len() < SKIPS_SHOWN {
            self.chunk.first_skips.push(Skip {
                line: line.number,
                text: cells::shown(line.text),
                why: why.to_owned(),
            });
        }
    }
}
