//! One block's records, made compact. Each thread numbers texts in its own way.

use std::num::NonZeroUsize;

use super::cells::{self, RequestParts, complaint, present};
use super::clock::{Clock, Stamp};
use super::formats::{Cells, Line, Rows, Syntax};
use super::interner::Interner;
use super::layout::Layout;
use super::{LoggedReply, number};
use crate::model::{Field, Instant, Span, Texts};

pub const SKIPS_SHOWN: usize = 3;

/// Columns of equal length, or empty where nothing of the kind is kept.
#[derive(Clone, Default)]
pub struct Records {
    pub times: Vec<Instant>,
    /// For each kept field. One that has had no value yet may be short.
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

pub struct Chunker<'a> {
    plan: Plan<'a>,
    /// For each kept field.
    interners: Vec<Interner>,
    scratch: Vec<u8>,
    last_stamp_text: Vec<u8>,
    last_stamp: Stamp,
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
        Self {
            plan,
            interners,
            scratch: Vec::new(),
            last_stamp_text: Vec::new(),
            last_stamp: Stamp::default(),
            chunk: Chunk::default(),
        }
    }

    /// What has been read since the last call.
    pub fn take(&mut self, lines: u64) -> Chunk {
        let mut chunk = Chunk { lines, ..std::mem::take(&mut self.chunk) };
        self.chunk.records.times.reserve(chunk.records.times.len() * 9 / 8);
        for (interner, field) in self.interners.iter_mut().zip(self.plan.fields) {
            let (ids, texts) = interner.take(|cell| self.plan.syntax.text_of(field, cell));
            chunk.records.ids.push(ids);
            chunk.new_texts.push(texts);
        }
        chunk
    }

    /// Checks everything before it keeps anything.
    #[inline]
    fn keep(&mut self, line: Line, cells: Cells) -> Result<(), String> {
        let layout = self.plan.layout;
        let cell = |column: Option<usize>| column.map_or(&b""[..], |column| present(cells(column)));
        let text = stamp_text(layout, cells, &mut self.scratch);
        let clock = &mut self.plan.clock;
        if text.is_empty() || text != self.last_stamp_text {
            let stamp = clock.read(text).or_else(|| clock.read(&self.plan.syntax.unescape(text)));
            self.last_stamp = stamp
                .ok_or_else(|| complaint("a time, to the second, like the file's others", text))?;
            if self.plan.has_whole_seconds && self.last_stamp.is_on_a_second() {
                self.last_stamp.resolution = Span::SECOND;
            }
            text.clone_into(&mut self.last_stamp_text);
        }
        let stamp = self.last_stamp;
        let taken =
            layout.duration.map_or(Span::ZERO, |_| self.plan.time_taken(cell(layout.duration)));
        let cost = (!layout.costs.is_empty())
            .then(|| cost(&layout.costs, cells, &mut self.chunk.costs_seen))
            .transpose()?;
        if layout.decision.or(layout.status).is_some() {
            let reply = LoggedReply::read(
                line.number,
                [layout.decision, layout.status, layout.delay].map(cell),
                layout.decides_as_nginx,
            )?;
            self.chunk.records.replies.push(reply);
        }
        self.chunk.records.costs.extend(cost);
        self.chunk.records.times.push(Instant::EPOCH + (stamp.time - (Instant::EPOCH + taken)));
        self.chunk.resolution = Some(
            self.chunk.resolution.map_or(stamp.resolution, |finest| finest.min(stamp.resolution)),
        );

        let request = match layout.request_line.or(layout.target) {
            Some(_) => RequestParts::new(
                layout.request_line.map(|_| cell(layout.request_line)),
                cell(layout.target),
            ),
            None => RequestParts::default(),
        };
        for ((field, column), interner) in
            self.plan.fields.iter().zip(&layout.fields).zip(&mut self.interners)
        {
            let own = cell(*column);
            let text = match field {
                Field::Ip => {
                    let list = Some(cell(layout.forwarded_for))
                        .filter(|list| !list.is_empty())
                        .unwrap_or(own);
                    if layout.forwarded_for.is_some() && !self.chunk.has_forwarded_for {
                        self.chunk.has_forwarded_for =
                            cells::has_address(cell(layout.forwarded_for));
                    }
                    if interner.push_if_ipv4(list) {
                        continue;
                    }
                    let address = cells::address(list, self.plan.forwarded_for);
                    self.chunk.has_address_lists |=
                        address.len() < list.len() && list.contains(&b',');
                    address
                }
                Field::Endpoint => cells::split_once(request.target, b'?').0,
                Field::Target
                    if cell(layout.query).is_empty() || request.target.contains(&b'?') =>
                {
                    request.target
                }
                Field::Target => {
                    joined([request.target, b"?", cell(layout.query)], &mut self.scratch)
                }
                Field::Method if own.is_empty() => request.method,
                Field::Host if own.is_empty() => request.host,
                _ => own,
            };
            interner.push(text);
        }
        Ok(())
    }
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
