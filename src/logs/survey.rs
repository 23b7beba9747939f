//! What a file's first records say about its timestamps and durations.

use super::cells::present;
use super::clock::{Clock, Stamp};
use super::durations::{self, DurationColumn};
use super::envelope::LineOrigin;
use super::formats::{self, Syntax};
use super::layout::ColumnNames;
use super::lines::BlockLines;
use super::query::Query;
use super::role::Role;
use super::screen::Screen;
use super::timing::{self, TimeColumn, Timing};
use crate::model::{Error, Instant, Span};

/// By chance, this many timestamps do not all end in `.000`.
const ENOUGH_TO_DOUBT_ZEROS: usize = 100;
const MAX_RECORDS: usize = 20_000;
/// Two timestamps of one request are this close, unless the request was slow.
const CLOSE: Span = Span::from_secs(2);

/// Some lines of a file, and what their envelope says about each.
#[derive(Clone)]
pub struct Sample<'a> {
    pub lines: BlockLines<'a>,
    /// Empty if there is no envelope.
    pub origins: &'a [LineOrigin],
}

impl Sample<'_> {
    pub fn origin(&self, line: u64) -> Option<&LineOrigin> {
        self.origins.get(line as usize - 1)
    }
}

/// The values of the columns that could be times or durations, in the requests of a sample.
pub struct Survey<'a> {
    names: &'a ColumnNames<'a>,
    query: &'a Query<'a>,
    syntax: &'a dyn Syntax,
    times: Vec<usize>,
    date: Option<usize>,
    durations: Vec<usize>,
    /// By column and then by record.
    values: Vec<Vec<Vec<u8>>>,
    envelope: Vec<Option<Stamp>>,
}

/// A column of timestamps, with its value in each record.
struct Surveyed {
    time: TimeColumn,
    stamps: Vec<Option<Stamp>>,
}

/// Whether the timestamps are dates or Unix times.
fn is_dated(stamps: &[Option<Stamp>]) -> bool {
    let earliest = Instant::EPOCH + Span::from_secs(Clock::UNIX_SECONDS.start);
    stamps.iter().flatten().any(|stamp| stamp.time > earliest)
}

fn has_whole_seconds(stamps: &[Option<Stamp>]) -> bool {
    let zeros_are_padding = is_dated(stamps) && stamps.len() >= ENOUGH_TO_DOUBT_ZEROS;
    let is_whole = |stamp: &Stamp| {
        stamp.resolution == Span::SECOND || zeros_are_padding && stamp.is_on_a_second()
    };
    stamps.iter().flatten().all(is_whole)
}

/// Of the records that have both timestamps, whether most pass the test. `None` if none has both.
fn mostly(
    left: &[Option<Stamp>],
    right: &[Option<Stamp>],
    test: impl Fn(Stamp, Stamp) -> bool,
) -> Option<bool> {
    let pairs = || left.iter().zip(right).filter_map(|(left, right)| left.zip(*right));
    let passing = pairs().filter(|(left, right)| test(*left, *right)).count();
    pairs().next().map(|_| passing * 5 >= pairs().count() * 4)
}

impl<'a> Survey<'a> {
    pub fn new(
        syntax: &'a dyn Syntax,
        sample: &Sample,
        (names, screen, screened_by): (&'a ColumnNames, &Screen, &[usize]),
        query: &'a Query,
    ) -> Self {
        let given = names.given(&Role::Arrival).or_else(|| names.given(&Role::Time));
        let times = given.unwrap_or_else(|| Role::Time.find_all(&names.plain));
        let (date, durations) =
            (names.choice(&Role::Date).first().copied(), durations::candidates(names));
        let mut kept = [&times[..], date.as_slice(), &durations].concat();
        kept.sort_unstable();
        kept.dedup();
        let mut records = [Vec::new(), Vec::new()];
        let read = [&kept, screened_by].concat();
        formats::each_record(syntax, &read, sample.lines.clone(), |line, cells| {
            let records = &mut records[usize::from(screen.is_request(line, cells))];
            if records.len() < MAX_RECORDS {
                let values: Vec<_> = kept.iter().map(|it| present(cells[*it]).to_vec()).collect();
                records.push((values, sample.origin(line.number).and_then(|it| it.stamp)));
            }
        });
        // A server's messages show how it writes times, if it has had no request yet.
        let [messages, requests] = records;
        let (mut values, mut envelope) = (vec![Vec::new(); names.plain.len()], Vec::new());
        for (record, stamp) in if requests.is_empty() { messages } else { requests } {
            kept.iter().zip(record).for_each(|(column, value)| values[*column].push(value));
            envelope.push(stamp);
        }
        Self { names, query, syntax, times, date, durations, values, envelope }
    }

    /// `earlier` is the timing of the file before it gained columns, which stays as it was.
    pub fn timing(&self, earlier: Option<&Timing>) -> Result<Timing, Error> {
        let mut timing = earlier.cloned().unwrap_or_default();
        let mut chosen: Vec<_> = timing.columns.drain(..).map(|time| self.read(time)).collect();
        let is_new = |column: &&usize| chosen.iter().all(|known| known.time.column != **column);
        let mut others: Vec<_> =
            self.times.iter().filter(is_new).map(|it| self.survey(*it)).collect();
        let has_envelope_times = self.envelope.iter().any(Option::is_some);
        let is_usable =
            |other: &Result<Surveyed, _>| other.as_ref().is_ok_and(|it| is_dated(&it.stamps));
        if earlier.is_none() {
            // A column called `time` may hold how long a request took, so dates go before it.
            let best = match self.query.settings.time_unit {
                Some(_) => None,
                None => others.iter().position(is_usable),
            };
            if best.is_some() || !others.is_empty() && !has_envelope_times {
                chosen.push(others.remove(best.unwrap_or(0))?);
            } else if !has_envelope_times {
                return Err(self.no_time_column());
            }
            timing.envelope_has_whole_seconds = has_whole_seconds(&self.envelope);
        }
        others.into_iter().filter(is_usable).flatten().for_each(|other| add(other, &mut chosen));
        timing.columns = chosen.into_iter().map(|surveyed| surveyed.time).collect();
        if timing.duration.as_ref().is_none_or(|duration| duration.unit.is_none()) {
            timing.duration = self.duration(&timing.columns).or(timing.duration);
        }
        timing.keeps_durations = self.query.wanted.durations;
        Ok(timing)
    }

    fn no_time_column(&self) -> Error {
        let given = [Role::Arrival, Role::Time].iter().find_map(|role| self.query.given.get(role));
        match given {
            Some(name) => Error::new(format!("this log has no column `{}`", name[0]))
                .help(crate::model::did_you_mean(name[0], self.names.written)),
            None => Error::new("this log has no time column").help(format!(
                "name it with `field.time = \"NAME\"`; it has {}",
                super::column_facts::listed(self.names.written)
            )),
        }
    }

    fn texts(&self, column: usize) -> impl Iterator<Item = Vec<u8>> {
        self.values[column].iter().enumerate().map(|(record, time)| {
            let date = self.date.map(|date| &self.values[date][record][..]);
            timing::stamp_text(time, date, &mut Vec::new()).to_vec()
        })
    }

    fn read(&self, mut time: TimeColumn) -> Surveyed {
        let stamps = self.texts(time.column).map(|text| time.read(&text, self.syntax)).collect();
        Surveyed { time, stamps }
    }

    fn survey(&self, column: usize) -> Result<Surveyed, Error> {
        let mut distinct: Vec<_> = self.texts(column).filter(|text| !text.is_empty()).collect();
        distinct.dedup();
        let clock = Clock::new(&distinct, self.query.settings)?;
        let is_arrival = self.names.given(&Role::Arrival).is_some()
            || Role::Arrival.find(&self.names.plain[column..=column]).is_some();
        let Surveyed { mut time, stamps } =
            self.read(TimeColumn::new(column, self.date, clock, is_arrival));
        time.has_whole_seconds = has_whole_seconds(&stamps);
        let is_inside = |envelope: Stamp, stamp| {
            timing::is_same_second(
                envelope.time,
                timing::in_zone_of(envelope, stamp, Span::ZERO).time,
            )
        };
        time.takes_envelope_fraction = time.has_whole_seconds
            && !has_whole_seconds(&self.envelope)
            && mostly(&self.envelope, &stamps, is_inside) == Some(true);
        Ok(Surveyed { time, stamps })
    }

    fn duration(&self, times: &[TimeColumn]) -> Option<DurationColumn> {
        let is_no_time = |column: &&usize| times.iter().all(|time| time.column != **column);
        let judge = |column: &usize| {
            DurationColumn::new(*column, &self.values[*column], self.names, self.query.settings)
        };
        let found: Vec<_> = self.durations.iter().filter(is_no_time).filter_map(judge).collect();
        found.iter().find(|duration| duration.unit.is_some()).or(found.first()).cloned()
    }
}

/// Another timestamp of the same moment goes first if it is finer, and is otherwise a stand-in.
fn add(other: Surveyed, chosen: &mut Vec<Surveyed>) {
    let Some(best) = chosen.first() else { return chosen.push(other) };
    let is_close = |a: Stamp, b: Stamp| a.time.max(b.time) - a.time.min(b.time) <= CLOSE;
    let is_finer = best.time.has_whole_seconds
        && !other.time.has_whole_seconds
        && (other.time.is_arrival || !best.time.is_arrival);
    match mostly(&best.stamps, &other.stamps, is_close) {
        Some(false) => {}
        Some(true) if is_finer => chosen.insert(0, other),
        _ => chosen.push(other),
    }
}
