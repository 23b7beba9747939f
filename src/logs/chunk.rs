//! One block's records, made compact. Each thread numbers texts in its own way.

use super::cells::{self, RequestParts, first_present, present};
use super::column_facts::ColumnFacts;
use super::envelope::LineOrigin;
use super::formats::{Cells, Rows, Syntax};
use super::interner::Interner;
use super::layout::Layout;
use super::lines::Line;
use super::number;
use super::plan::ColumnPlan;
use super::query::{ACCOUNT, ADDRESS, Query};
use super::records::{BLANK_COST, Records};
use super::redact::complaint;
use super::reply::{FileLine, LoggedReply};
use super::skips::Skips;
use super::timing::Arrival;
use crate::model::{Field, Instant, Span, Texts};

/// Things that were noticed in some records.
#[derive(Clone, Default)]
pub struct Tally {
    /// Records whose status is 429.
    pub refused: u64,
    /// Records whose account failed to log in.
    pub failed_logins: u64,
    /// Records that have only some of the cost's columns.
    pub partial_costs: u64,
    pub has_address_lists: bool,
    pub has_forwarded_for: bool,
}

/// What one block held. Lines count from its start.
#[derive(Default)]
pub struct Chunk {
    pub records: Records,
    /// For each kept field, the texts that its thread had not met before.
    pub new_texts: Vec<Texts>,
    pub lines: u64,
    pub skips: Skips,
    pub tally: Tally,
    /// Each row at which times start or stop being whole seconds, with whether they then are.
    pub coarse_runs: Vec<(usize, bool)>,
    /// The last digit of the finest timestamp.
    pub resolution: Option<Span>,
    pub utc_offset: Option<i32>,
    /// Present if the block has columns that the start of its file lacks.
    pub late_facts: Option<ColumnFacts>,
}

/// Builds one thread's chunks.
pub struct Chunker<'a> {
    query: &'a Query<'a>,
    syntax: &'a dyn Syntax,
    /// For each kept field.
    interners: Vec<Interner>,
    scratch: Vec<u8>,
    chunk: Chunk,
}

impl<'a> Chunker<'a> {
    pub fn new(query: &'a Query, syntax: &'a dyn Syntax) -> Self {
        let interners = query.fields.iter().map(|_| Interner::default()).collect();
        Self { query, syntax, interners, scratch: Vec::new(), chunk: Chunk::default() }
    }

    /// Takes records whose columns have this plan.
    pub fn rows<'b>(
        &'b mut self,
        plan: &'b mut ColumnPlan,
        origins: &'b [LineOrigin],
    ) -> impl Rows {
        let wanted = self.query.wanted;
        let has_extras =
            wanted.decisions || wanted.durations || wanted.lines || !plan.layout.costs.is_empty();
        let reuses_times = !has_extras && origins.is_empty() && plan.timing.reads_one_cell();
        PlannedRows { chunker: self, plan, origins, has_extras, reuses_times, last_time: None }
    }

    /// What has been read since the last call.
    pub fn take(&mut self) -> Chunk {
        let mut chunk = std::mem::take(&mut self.chunk);
        self.chunk.records.times.reserve(chunk.records.times.len() * 9 / 8);
        for (interner, field) in self.interners.iter_mut().zip(&self.query.fields) {
            let (ids, texts) = interner.take(|cell| self.syntax.text_of(field, cell));
            chunk.records.ids.push(ids);
            chunk.new_texts.push(texts);
        }
        chunk
    }

    /// Checks the cost and the decision before it keeps anything.
    #[inline(never)]
    fn keep_extras(
        &mut self,
        layout: &Layout,
        cells: Cells,
        line: u64,
        duration: Span,
    ) -> Result<(), String> {
        let (wanted, records) = (self.query.wanted, &mut self.chunk.records);
        let (cost, blanks) = cost(&layout.costs, cells)?;
        if wanted.decisions {
            let said = [&layout.decision, &layout.status, &layout.delay];
            let said = said.map(|choice| first_present(cells, choice));
            records.replies.push(LoggedReply::read(said, layout.decides_as_nginx)?);
        }
        if let Some(cost) = cost {
            records.costs.resize(records.times.len(), BLANK_COST);
            records.costs.push(cost);
            self.chunk.tally.partial_costs += u64::from(blanks > 0);
        }
        if wanted.durations {
            records.durations.push(duration);
        }
        if wanted.lines || wanted.decisions {
            records.lines.push(FileLine { file: 0, line });
        }
        Ok(())
    }

    /// Notes how exact the next record's time is.
    #[inline]
    fn note_precision(&mut self, arrival: &Arrival) {
        let (row, chunk) = (self.chunk.records.times.len(), &mut self.chunk);
        if chunk.coarse_runs.last().is_none_or(|(_, was)| *was != arrival.is_coarse) {
            chunk.coarse_runs.push((row, arrival.is_coarse));
            chunk.utc_offset = chunk.utc_offset.or(arrival.stamp.utc_offset);
        }
        if !arrival.is_coarse {
            let finest = chunk.resolution.get_or_insert(Span::SECOND);
            *finest = arrival.stamp.resolution.min(*finest);
        }
    }

    /// The inner loop of the `replay` benchmark, with everything rarer in functions of its own.
    #[inline(always)]
    fn keep(&mut self, layout: &Layout, cells: Cells, time: Instant) {
        let (row, chunk) = (self.chunk.records.times.len(), &mut self.chunk);
        chunk.records.times.push(time);
        let status = first_present(cells, &layout.status);
        chunk.tally.refused += u64::from(status == b"429");

        let address = first_present(cells, &layout.fields[ADDRESS]);
        if !layout.forwarded_for.is_empty() || !self.interners[ADDRESS].note_if_ipv4(row, address) {
            self.keep_address(row, address, first_present(cells, &layout.forwarded_for));
        }
        match first_present(cells, &layout.fields[ACCOUNT]) {
            b"" => {}
            _ if matches!(status, b"401" | b"407") => self.chunk.tally.failed_logins += 1,
            account => self.interners[ACCOUNT].note(row, account),
        }
        if self.interners.len() > ACCOUNT + 1 {
            self.keep_other_fields(layout, row, cells);
        }
    }

    #[inline(never)]
    fn keep_address(&mut self, row: usize, own: &[u8], forwarded: &[u8]) {
        let list = if forwarded.is_empty() { own } else { forwarded };
        let address = cells::address(list, self.query.settings.forwarded_for);
        self.chunk.tally.has_address_lists |= address.len() < list.len() && list.contains(&b',');
        self.chunk.tally.has_forwarded_for |= !forwarded.is_empty();
        self.interners[ADDRESS].note(row, address);
    }

    #[inline(never)]
    fn keep_other_fields(&mut self, layout: &Layout, row: usize, cells: Cells) {
        let [line, target] = [&layout.request_line, &layout.target]
            .map(|it| cells::with_plain_slashes(first_present(cells, it)));
        let line = (!layout.request_line.is_empty()).then_some(&*line);
        let request = RequestParts::new(line, &target, layout.prefers_request_line);
        let query = first_present(cells, &layout.query);
        let fields = self.query.fields.iter().zip(&layout.fields).zip(&mut self.interners);
        for ((field, choice), interner) in fields.skip(ACCOUNT + 1) {
            let text = match (field, first_present(cells, choice)) {
                (Field::Endpoint, _) => cells::split_once(request.target, b'?').0,
                (Field::Target, _) if query.is_empty() || request.target.contains(&b'?') => {
                    request.target
                }
                (Field::Target, _) => {
                    self.scratch.clear();
                    [request.target, b"?", query].iter().for_each(|it| self.scratch.extend(*it));
                    &self.scratch
                }
                (Field::Method, b"") => request.method,
                (Field::Host, b"") => request.host,
                (_, own) => own,
            };
            interner.note(row, text);
        }
    }
}

/// The sum of the columns that have a value, and the number that have none.
fn cost(columns: &[usize], cells: Cells) -> Result<(Option<u32>, usize), String> {
    let (mut total, mut blanks) = (None, 0);
    for cell in columns.iter().map(|column| present(cells[*column])) {
        if matches!(cell, b"" | b"-1") {
            blanks += 1;
            continue;
        }
        let sum = number::whole(cell).and_then(|part| part.checked_add(total.unwrap_or(0)));
        let sum = sum.filter(|sum| *sum != BLANK_COST);
        total = Some(sum.ok_or_else(|| complaint("a cost: a whole number up to 4 billion", cell))?);
    }
    Ok((total, blanks))
}

struct PlannedRows<'a, 'b> {
    chunker: &'b mut Chunker<'a>,
    plan: &'b mut ColumnPlan,
    origins: &'b [LineOrigin],
    /// Whether records have a cost, or anything else that few runs keep.
    has_extras: bool,
    /// Whether a record whose timestamp repeats the last one's needs no more work on its time.
    reuses_times: bool,
    last_time: Option<Instant>,
}

impl PlannedRows<'_, '_> {
    #[inline]
    fn origin(&self, line: Line) -> LineOrigin {
        let own = LineOrigin { line: line.number, stamp: None, copies: 1 };
        self.origins.get(line.number as usize - 1).copied().unwrap_or(own)
    }

    #[inline(never)]
    fn keep(&mut self, line: Line, cells: Cells) -> Result<(), String> {
        self.last_time = None;
        let origin = self.origin(line);
        let arrival = self.plan.timing.arrival(cells, origin.stamp, self.chunker.syntax)?;
        for _ in 0..origin.copies {
            if self.has_extras {
                self.chunker.keep_extras(
                    &self.plan.layout,
                    cells,
                    origin.line,
                    arrival.duration,
                )?;
            }
            self.chunker.note_precision(&arrival);
            self.chunker.keep(&self.plan.layout, cells, arrival.time);
        }
        self.last_time = self.reuses_times.then_some(arrival.time);
        Ok(())
    }
}

impl Rows for PlannedRows<'_, '_> {
    fn record(&mut self, line: Line, cells: Cells) {
        if !self.plan.screen.is_request(line, cells) {
            self.ignored(line);
        } else if let Some(time) = self.last_time
            && self.plan.timing.repeats(cells)
        {
            self.chunker.keep(&self.plan.layout, cells, time);
        } else if let Err(why) = self.keep(line, cells) {
            self.unreadable(line, &why);
        }
    }

    fn unreadable(&mut self, line: Line, why: &str) {
        let number = self.origin(line).line;
        self.chunker.chunk.skips.add(Line { number, ..line }, why);
    }

    fn ignored(&mut self, line: Line) {
        self.chunker.chunk.skips.ignored += self.origin(line).copies;
    }
}
