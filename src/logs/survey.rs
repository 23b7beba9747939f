//! What a file's first lines say about how to read the rest.

use super::blocks::Block;
use super::chunk::stamp_text;
use super::clock::{Clock, Stamp};
use super::formats::{Cells, Line, Rows, Syntax};
use super::layout::Layout;
use super::role::Role;
use super::{LogSettings, cells};
use crate::model::{Error, Instant, Place, Span};

pub struct Survey {
    pub layout: Layout,
    pub clock: Clock,
    pub has_whole_seconds: bool,
    /// Whether its times are dates or Unix times.
    is_dated: bool,
}

/// By chance, this many stamps do not all end in `.000`.
const ENOUGH_TO_DOUBT_ZEROS: usize = 100;

struct Sampler<'a> {
    layout: &'a Layout,
    records: usize,
    stamps: Vec<Vec<u8>>,
    message_stamp: Option<Vec<u8>>,
    has_fractional_durations: bool,
    first: Option<(u64, String)>,
}

impl Rows for Sampler<'_> {
    fn request(&mut self, line: Line, cells: Cells) {
        self.records += 1;
        self.first.get_or_insert_with(|| (line.number, cells::shown(line.text)));
        self.has_fractional_durations |=
            self.layout.duration.is_some_and(|column| cells(column).contains(&b'.'));
        let text = stamp_text(self.layout, cells, &mut Vec::new()).to_vec();
        if !text.is_empty() && self.stamps.last() != Some(&text) {
            self.stamps.push(text);
        }
    }

    fn unreadable(&mut self, _: Line, _: &str) {}

    fn message(&mut self, _: Line, cells: Cells) {
        self.message_stamp = Some(cells(self.layout.time).to_vec());
    }
}

pub struct Surveyor<'a> {
    pub name: &'a str,
    pub sample: &'a Block,
    pub syntax: &'a dyn Syntax,
    pub settings: &'a LogSettings,
}

impl Surveyor<'_> {
    /// A column called `time` may hold how long a request took, so one with dates goes before it.
    pub fn survey(
        &self,
        lay_out: impl Fn(&[String]) -> Result<Layout, Error>,
    ) -> Result<Survey, Error> {
        let mut columns = self.syntax.columns().to_vec();
        let layout = lay_out(&columns)?;
        columns[layout.time].clear();
        let first = self.with(layout);
        let is_settled =
            self.settings.column_for(&Role::Time).is_some() || self.settings.time_unit.is_some();
        if is_settled || first.as_ref().is_ok_and(|survey| survey.is_dated) {
            return first;
        }
        let second = lay_out(&columns).and_then(|layout| self.with(layout));
        second.ok().filter(|survey| survey.is_dated).map_or(first, Ok)
    }

    fn with(&self, mut layout: Layout) -> Result<Survey, Error> {
        let used = layout.used(self.syntax.columns().len());
        let mut sampler = Sampler {
            layout: &layout,
            records: 0,
            stamps: Vec::new(),
            message_stamp: None,
            has_fractional_durations: false,
            first: None,
        };
        self.syntax.parse(self.sample, &used, &mut sampler);
        let Sampler { records, mut stamps, message_stamp, has_fractional_durations, first, .. } =
            sampler;
        stamps.extend(message_stamp.filter(|_| records == 0));
        let mut clock = Clock::new(&stamps, self.settings).map_err(|error| match first {
            Some((number, text)) => error.at(Place::line(self.name, number as usize, &text)),
            None => error,
        })?;
        // The servers that log seconds write a fraction; whole numbers are in some smaller unit.
        if records > 0
            && !has_fractional_durations
            && self.settings.column_for(&Role::Duration).is_none()
        {
            layout.duration = None;
        }
        let stamps: Vec<_> = stamps.iter().filter_map(|text| clock.read(text)).collect();
        let is_dated = stamps.last().is_some_and(|stamp| {
            stamp.time > Instant::EPOCH + Span::from_secs(Clock::UNIX_SECONDS.start)
        });
        let zeros_are_padding = is_dated && records >= ENOUGH_TO_DOUBT_ZEROS;
        let is_whole = |stamp: &Stamp| {
            stamp.resolution == Span::SECOND || zeros_are_padding && stamp.is_on_a_second()
        };
        Ok(Survey { layout, clock, has_whole_seconds: stamps.iter().all(is_whole), is_dated })
    }
}
