//! The usual ways to write a date and time.

use std::sync::LazyLock;

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::settings::DateOrder;
use crate::model::Instant;

const DATES: [&str; 15] = [
    "%d/%b/%Y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
    "%a %b %d %Y",
];
const DAY_FIRST: [&str; 3] = ["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];

fn with_times(dates: &[&str]) -> Vec<String> {
    let mut patterns = Vec::new();
    for date in dates {
        for joint in [":", "T", " ", ", ", " @ "] {
            patterns.extend(["%H:%M:%S", "%I:%M:%S %p"].map(|time| format!("{date}{joint}{time}")));
        }
    }
    patterns
}

static PATTERNS: LazyLock<[Vec<String>; 3]> =
    LazyLock::new(|| [&DATES[..], &DAY_FIRST, &MONTH_FIRST].map(with_times));

/// Parses dates, trying the pattern that last matched before the others.
#[derive(Clone, Debug)]
pub struct Dates {
    order: Option<DateOrder>,
    recent: &'static str,
}

impl Dates {
    pub fn new(order: Option<DateOrder>) -> Self {
        Self { order, recent: "%d/%b/%Y:%H:%M:%S" }
    }

    /// The whole second, and the zone's offset in seconds. A time with no zone is read as UTC.
    pub fn parse(&mut self, text: &str) -> Option<(Instant, Option<i32>)> {
        read(self.recent, text).or_else(|| {
            let ordered = match self.order {
                None => &[][..],
                Some(DateOrder::Dmy) => &PATTERNS[1],
                Some(DateOrder::Mdy) => &PATTERNS[2],
            };
            let mut patterns = PATTERNS[0].iter().chain(ordered).take_while(|_| text.contains(':'));
            let (pattern, instant) =
                patterns.find_map(|pattern| Some((pattern, read(pattern, text)?)))?;
            self.recent = pattern;
            Some(instant)
        })
    }
}

fn read(pattern: &str, text: &str) -> Option<(Instant, Option<i32>)> {
    let (time, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
    let zone = text[length..].trim().trim_start_matches("GMT").trim_start_matches("UTC");
    // Go writes the zone's name after its offset.
    let zone = zone
        .split_once(' ')
        .filter(|_| zone.starts_with(['+', '-']))
        .map_or(zone, |(offset, _)| offset);
    let offset = match zone {
        "" | "Z" | "z" => Offset::UTC,
        _ => ["%z", "%:z", "%:::z"]
            .iter()
            .find_map(|pattern| BrokenDownTime::parse(pattern, zone).ok()?.offset())?,
    };
    let instant = Instant::from_timestamp(offset.to_timestamp(time.to_datetime().ok()?).ok()?)?;
    Some((instant, (!text[length..].trim().is_empty()).then(|| offset.seconds())))
}
