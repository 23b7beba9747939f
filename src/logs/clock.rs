//! One file's time stamps: how they are written, and the instants that they stand for.

use std::ops::Range;

use super::LogSettings;
use super::dates::Dates;
use super::number::Decimal;
use super::settings::{DateOrder, TimeUnit};
use crate::model::{Error, Instant, Span};

/// From 2009 to 2036.
const SPREADSHEET_DAYS: Range<u64> = 40_000..50_000;
const SPREADSHEET_DAY_OF_EPOCH: u64 = 25_569;

/// One timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub time: Instant,
    /// What its last written digit is worth, and a second at most.
    pub resolution: Span,
    /// Seconds east of UTC. `None` for a date with no zone, which was read as UTC.
    pub utc_offset: Option<i32>,
}

/// Reads the timestamps of one column.
#[derive(Clone, Debug)]
pub enum Clock {
    /// `power` is the unit in nanoseconds, as a power of ten.
    Numbers {
        power: i32,
        is_unix: bool,
    },
    SpreadsheetDays,
    /// Most lines share their second with the line before: `last` is its text around the fraction.
    Dates {
        dates: Dates,
        last: [Vec<u8>; 2],
        second: Option<(Instant, Option<i32>)>,
    },
}

impl Stamp {
    pub fn is_on_a_second(self) -> bool {
        self.time.nanos().is_multiple_of(Span::SECOND.nanos())
    }
}

impl Clock {
    /// From 1989 to 2128: narrow enough that no two units overlap.
    pub const UNIX_SECONDS: Range<u64> = 600_000_000..5_000_000_000;

    /// Settles the unit or the order of dates from a file's first stamps.
    pub fn new(stamps: &[Vec<u8>], settings: &LogSettings) -> Result<Self, Error> {
        let numbers: Vec<_> = stamps.iter().filter_map(|stamp| Decimal::parse(stamp)).collect();
        if numbers.len() * 2 <= stamps.len() {
            return Self::for_dates(stamps, settings.date_order);
        }
        if has_thousands_marks(stamps) {
            let error = Error::new("these times seem to have thousands separators, as in 1,500");
            return Err(error.help("save the time column as plain numbers"));
        }
        let power = match settings.time_unit {
            None => return Self::for_numbers(&numbers),
            Some(TimeUnit::SpreadsheetDays) => return Ok(Self::SpreadsheetDays),
            Some(TimeUnit::S) => 9,
            Some(TimeUnit::Ms) => 6,
            Some(TimeUnit::Us) => 3,
            Some(TimeUnit::Ns) => 0,
        };
        Ok(Self::Numbers { power, is_unix: false })
    }

    fn for_numbers(numbers: &[Decimal]) -> Result<Self, Error> {
        let within = |range: Range<u64>, power: i32| {
            numbers
                .iter()
                .filter(|number| number.shifted(power).is_some_and(|whole| range.contains(&whole)))
                .count()
        };
        if let Some(power) = [9, 6, 3, 0]
            .into_iter()
            .find(|power| within(Self::UNIX_SECONDS, power - 9) * 2 > numbers.len())
        {
            return Ok(Self::Numbers { power, is_unix: true });
        }
        let places = numbers.iter().map(|number| -number.exponent).max().unwrap_or(0);
        if places > 6 && within(SPREADSHEET_DAYS, 0) == numbers.len() {
            let error = Error::new("these times could be seconds, or a spreadsheet's dates");
            return Err(
                error.help("say which: `time_unit = \"s\"` or `time_unit = \"spreadsheet-days\"`")
            );
        }
        if places <= 0 || within(0..Self::UNIX_SECONDS.start, 0) * 2 <= numbers.len() {
            let error = Error::new("these times are not Unix times, so their unit is unknown");
            return Err(
                error.help("give it, as in `time_unit = \"ms\"`; the units are s, ms, us and ns")
            );
        }
        Ok(Self::Numbers { power: 9, is_unix: false })
    }

    /// For dates in which the year comes first, or the month has a name.
    pub fn for_plain_dates() -> Self {
        Self::with_order(None)
    }

    fn with_order(order: Option<DateOrder>) -> Self {
        Self::Dates { dates: Dates::new(order), last: Default::default(), second: None }
    }

    fn for_dates(stamps: &[Vec<u8>], given: Option<DateOrder>) -> Result<Self, Error> {
        let clock = Self::with_order;
        let times = |order, most| {
            let mut clock = clock(order);
            stamps.iter().take(most).filter_map(|stamp| clock.read(stamp)).collect::<Vec<_>>()
        };
        if given.is_some() || !times(None, 20).is_empty() {
            return Ok(clock(given));
        }
        let orders = [DateOrder::Dmy, DateOrder::Mdy];
        let [day_first, month_first] = orders.map(|order| times(Some(order), usize::MAX));
        if day_first.len() == month_first.len() && !day_first.is_empty() {
            let stamp = String::from_utf8_lossy(&stamps[0]);
            let error =
                Error::new(format!("in `{stamp}`, either the day or the month could be first"));
            return Err(error.help("say which: `date_order = \"dmy\"` or `date_order = \"mdy\"`"));
        }
        Ok(clock(Some(orders[usize::from(month_first.len() > day_first.len())])))
    }

    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<Stamp> {
        let stamp = |nanos: u64, resolution: Span| {
            Some(Stamp { time: Instant::from_nanos(nanos), resolution, utc_offset: Some(0) })
                .filter(|stamp| stamp.time <= Instant::HORIZON)
        };
        match self {
            Self::Numbers { power, is_unix } => {
                let number = Decimal::parse(text)?;
                let nanos = number.shifted(*power)?;
                let last_digit = (number.exponent + *power).max(0) as u32;
                // A spreadsheet's 1.7E+12 has lost the digits that matter.
                let is_plausible = Self::UNIX_SECONDS.contains(&(nanos / Span::SECOND.nanos()))
                    && last_digit <= 10;
                stamp(nanos, Span::from_nanos(10_u64.pow(last_digit.min(9))))
                    .filter(|_| is_plausible || !*is_unix)
            }
            Self::SpreadsheetDays => {
                let days = Decimal::parse(text)?
                    .shifted(12)?
                    .checked_sub(SPREADSHEET_DAY_OF_EPOCH * 10_u64.pow(12))?;
                let milliseconds = (u128::from(days) * 86_400 + 500_000_000) / 1_000_000_000;
                let resolution =
                    if milliseconds % 1_000 == 0 { Span::SECOND } else { Span::MILLISECOND };
                stamp((milliseconds * 1_000_000).try_into().ok()?, resolution)
            }
            Self::Dates { dates, last, second } => {
                let [before, fraction, after] = around_fraction(text);
                // glibc's memcmp is very slow on an empty vector's dangling pointer.
                if last[0] != before || last[1].iter().ne(after) {
                    *second = dates.parse(&String::from_utf8_lossy(&[before, after].concat()));
                    *last = [before.to_vec(), after.to_vec()];
                }
                let digits = &fraction[..fraction.len().min(9)];
                let last_digit = 10_u64.pow(9 - digits.len() as u32);
                let part = digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
                let (second, utc_offset) = (*second)?;
                let stamp = stamp(second.nanos() + part * last_digit, Span::from_nanos(last_digit));
                stamp.map(|stamp| Stamp { utc_offset, ..stamp })
            }
        }
    }
}

fn around_fraction(text: &[u8]) -> [&[u8]; 3] {
    match memchr::memrchr2(b'.', b',', text).filter(|&mark| mark >= 3 && text[mark - 3] == b':') {
        Some(mark) => {
            let length = text[mark + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (fraction, after) = text[mark + 1..].split_at(length);
            [&text[..mark], fraction, after]
        }
        None => [text, b"", b""],
    }
}

/// As in 500, 1,000, 1,500: a mark before three digits, in every number from a thousand up only.
fn has_thousands_marks(stamps: &[Vec<u8>]) -> bool {
    let (marked, plain): (Vec<_>, Vec<_>) =
        stamps.iter().partition(|stamp| !stamp.iter().all(u8::is_ascii_digit));
    let is_grouped = |stamp: &&Vec<u8>| {
        matches!(stamp[..], [b'1'..=b'9', .., b',' | b'.', _, _, _]) && stamp.len() <= 7
    };
    !marked.is_empty()
        && marked.iter().all(is_grouped)
        && plain.iter().map(|stamp| stamp.len()).max() == Some(3)
}
