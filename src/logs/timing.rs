//! Works out when each request arrived, from its timestamps, its duration and its envelope.

use super::cells::present;
use super::clock::{Clock, Stamp};
use super::durations::DurationColumn;
use super::formats::{Cells, Syntax};
use super::redact::complaint;
use crate::model::{Instant, Span};

/// One column of timestamps.
#[derive(Clone)]
pub struct TimeColumn {
    pub column: usize,
    pub date: Option<usize>,
    pub clock: Clock,
    /// Whether the timestamps have no fraction, or one that is always zero.
    pub has_whole_seconds: bool,
    pub is_arrival: bool,
    /// Whether an envelope's timestamps fall in the same seconds, and are finer.
    pub takes_envelope_fraction: bool,
    /// Most lines have the timestamp of the line before.
    last: Option<Stamp>,
    last_text: Vec<u8>,
}

/// How the records of one file give their times.
#[derive(Clone, Default)]
pub struct Timing {
    /// A record's time is in the first of these that it fills, or else in its envelope.
    pub columns: Vec<TimeColumn>,
    pub envelope_has_whole_seconds: bool,
    pub duration: Option<DurationColumn>,
    /// Whether durations are needed even where they do not change the time.
    pub keeps_durations: bool,
    scratch: Vec<u8>,
}

/// The times of one request.
pub struct Arrival {
    pub time: Instant,
    pub stamp: Stamp,
    /// Whether only the second of the arrival is known.
    pub is_coarse: bool,
    pub duration: Span,
}

/// The time, after the date if that has a column of its own.
#[inline]
pub fn stamp_text<'a>(time: &'a [u8], date: Option<&[u8]>, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    match (date, time) {
        (Some(date), [_, b':', ..] | [_, _, b':', ..]) => {
            scratch.clear();
            [date.trim_ascii(), b" ", time].iter().for_each(|part| scratch.extend_from_slice(part));
            scratch
        }
        _ => time,
    }
}

impl TimeColumn {
    pub fn new(column: usize, date: Option<usize>, clock: Clock, is_arrival: bool) -> Self {
        Self {
            column,
            date,
            clock,
            is_arrival,
            has_whole_seconds: true,
            takes_envelope_fraction: false,
            last: None,
            last_text: Vec::new(),
        }
    }

    /// Runs for each record of the `replay` benchmark.
    #[inline(always)]
    fn is_as_last(&self, text: &[u8]) -> bool {
        let last = &self.last_text[..];
        match text.len() {
            length if length != last.len() => false,
            // Two comparisons of 16 bytes are quicker than a call.
            16..=32 => {
                text.first_chunk::<16>() == last.first_chunk()
                    && text.last_chunk::<16>() == last.last_chunk()
            }
            _ => text == last,
        }
    }

    #[inline]
    pub fn read(&mut self, text: &[u8], syntax: &dyn Syntax) -> Option<Stamp> {
        if !self.is_as_last(text) {
            self.read_anew(text, syntax);
        }
        self.last
    }

    #[inline(never)]
    fn read_anew(&mut self, text: &[u8], syntax: &dyn Syntax) {
        self.last = self.clock.read(text).or_else(|| self.clock.read(&syntax.unescape(text)));
        text.clone_into(&mut self.last_text);
    }
}

impl Timing {
    pub fn columns_read(&self) -> impl Iterator<Item = usize> {
        let times = self.columns.iter().flat_map(|time| time.date.into_iter().chain([time.column]));
        times.chain(self.duration.as_ref().map(|duration| duration.column))
    }

    /// The column to take off a timestamp of this kind.
    pub fn taken_off(&self, is_arrival: bool) -> Option<&DurationColumn> {
        self.duration.as_ref().filter(|duration| duration.stamps_the_end && !is_arrival)
    }

    /// Whether a record's arrival follows from one cell alone.
    pub fn reads_one_cell(&self) -> bool {
        matches!(&self.columns[..], [time] if time.date.is_none() && self.taken_off(time.is_arrival).is_none())
    }

    /// Whether that cell is the same as in the last record whose arrival was worked out.
    #[inline]
    pub fn repeats(&self, cells: Cells) -> bool {
        self.columns.first().is_some_and(|time| time.is_as_last(cells[time.column]))
    }

    /// Runs for each record of the JSON and CSV benchmarks.
    #[inline(always)]
    pub fn arrival(
        &mut self,
        cells: Cells,
        envelope: Option<Stamp>,
        syntax: &dyn Syntax,
    ) -> Result<Arrival, String> {
        const EXPECTED: &str = "a time, to the second, like the file's others";
        let filled = self.columns.iter_mut().find_map(|time| {
            let text = present(cells[time.column]);
            (!text.is_empty()).then_some((time, text))
        });
        let (mut stamp, mut has_whole_seconds, is_arrival, takes_fraction) = match filled {
            Some((time, text)) => {
                let text = stamp_text(text, time.date.map(|date| cells[date]), &mut self.scratch);
                let stamp = time.read(text, syntax).ok_or_else(|| complaint(EXPECTED, text))?;
                (stamp, time.has_whole_seconds, time.is_arrival, time.takes_envelope_fraction)
            }
            None => {
                let stamp = envelope.ok_or_else(|| complaint(EXPECTED, b""))?;
                (stamp, self.envelope_has_whole_seconds, false, false)
            }
        };
        let is_taken_off = self.taken_off(is_arrival).is_some();
        let duration = match &self.duration {
            Some(duration) if is_taken_off || self.keeps_durations || envelope.is_some() => {
                duration.read(cells[duration.column])
            }
            _ => Span::ZERO,
        };
        if let Some(envelope) = envelope {
            let until_logged = if is_arrival { duration } else { Span::ZERO };
            stamp = in_zone_of(envelope, stamp, until_logged);
            if takes_fraction {
                stamp = with_fraction_of(envelope, stamp, until_logged);
                has_whole_seconds = false;
            }
        }
        let is_coarse = has_whole_seconds && stamp.is_on_a_second();
        let time = match (is_taken_off, is_coarse) {
            (false, _) => stamp.time,
            (true, false) => stamp.time.earlier_by(duration),
            (true, true) => stamp.time.earlier_by(nearest_second(duration)),
        };
        Ok(Arrival { time, stamp, is_coarse, duration })
    }
}

fn nearest_second(span: Span) -> Span {
    let second = Span::SECOND.nanos();
    Span::from_secs(span.nanos().saturating_add(second / 2) / second)
}

/// A local time with no zone differs from its envelope's time by the zone's offset, which is a
/// whole number of quarter hours. This holds on either side of a change to or from summer time.
pub fn in_zone_of(envelope: Stamp, stamp: Stamp, until_logged: Span) -> Stamp {
    const QUARTER_HOUR: i64 = 900;
    const LARGEST_OFFSET: i64 = 14 * 3_600;
    const LONGEST_LAG: i64 = 120;
    if stamp.utc_offset.is_some() {
        return stamp;
    }
    let seconds = |time: Instant| (time.nanos() / Span::SECOND.nanos()) as i64;
    let ahead = seconds(stamp.time + until_logged) - seconds(envelope.time);
    let nearest = (ahead + QUARTER_HOUR / 2).div_euclid(QUARTER_HOUR) * QUARTER_HOUR;
    let offset = match (ahead - nearest).abs() <= LONGEST_LAG && nearest.abs() <= LARGEST_OFFSET {
        true => nearest,
        false => envelope.utc_offset.unwrap_or(0).into(),
    };
    let nanos = stamp.time.nanos().saturating_add_signed(-offset * Span::SECOND.nanos() as i64);
    Stamp { time: Instant::from_nanos(nanos), utc_offset: Some(offset as i32), ..stamp }
}

/// Whether a line that is stamped with a whole second reached its envelope within that second.
/// A collector stamps a line just after the server wrote it, so a little more is allowed.
pub fn is_same_second(logged: Instant, second: Instant) -> bool {
    (second..second + Span::from_nanos(1_100_000_000)).contains(&logged)
}

fn with_fraction_of(envelope: Stamp, stamp: Stamp, until_logged: Span) -> Stamp {
    let fine = envelope.time.earlier_by(until_logged);
    let time = match is_same_second(fine, stamp.time) {
        true => fine,
        false => stamp.time + (fine - fine.floor(Span::SECOND)),
    };
    Stamp { time, resolution: envelope.resolution, ..stamp }
}
