//! Points in time and lengths of time, in whole nanoseconds.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::{Add, Range, Sub};
use std::str::FromStr;

use super::spelled_as_text;

/// A point in time: nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

/// A length of time in nanoseconds, written `250ms`, `7.5s`, `1m30s`, `1h` or `1d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(u64);

impl Instant {
    pub const EPOCH: Self = Self(0);
    /// The last instant that a run may reach, in the year 2262.
    pub const HORIZON: Self = Self(i64::MAX as u64);
    /// Later than any event. Sums that overflow end here.
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// No earlier than the epoch.
    pub fn earlier_by(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }

    /// The start of the clock window of this length that holds the instant.
    pub fn floor(self, window: Span) -> Self {
        Self(self.0 - self.0 % window.0)
    }

    /// The run of this many calendar months, in UTC and counted from January 1970, that holds the
    /// instant.
    #[cold]
    pub(crate) fn calendar_window(self, months: NonZeroU32) -> Range<Self> {
        let today = jiff::tz::Offset::UTC.to_datetime(self.timestamp());
        let elapsed = (today.year() - 1970) as u32 * 12 + today.month() as u32 - 1;
        let start_of = |month: u32| {
            let first = jiff::civil::date(1970 + (month / 12) as i16, 1 + (month % 12) as i8, 1);
            let seconds = first.duration_since(jiff::civil::date(1970, 1, 1)).as_secs();
            Self::EPOCH + Span::from_secs(seconds as u64)
        };
        let first = elapsed - elapsed % months;
        start_of(first)..start_of(first + months.get())
    }

    pub fn ceil(self, resolution: Span) -> Self {
        Self::EPOCH + (self - Self::EPOCH).ceil(resolution)
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::UNIX_EPOCH + std::time::Duration::from_nanos(self.0)
    }

    /// `None` before the epoch or past the horizon.
    pub fn from_timestamp(timestamp: jiff::Timestamp) -> Option<Self> {
        let instant = Self(u64::try_from(timestamp.as_nanosecond()).ok()?);
        (instant <= Self::HORIZON).then_some(instant)
    }
}

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// One millisecond.
    pub const MILLISECOND: Self = Self(1_000_000);
    /// One second.
    pub const SECOND: Self = Self::from_secs(1);
    /// One minute.
    pub const MINUTE: Self = Self::from_secs(60);
    /// One hour.
    pub const HOUR: Self = Self::from_secs(3_600);
    /// Twenty-four hours.
    pub const DAY: Self = Self::from_secs(86_400);
    const LONGEST_WRITTEN: Self = Self::from_secs(36_500 * 86_400);

    /// A span of this many nanoseconds.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// A span of this many seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1_000_000_000))
    }

    /// Rounds a drawn or scaled length at once, so that no float lives on in the clock.
    #[inline(always)]
    pub(crate) fn nearest(nanos: f64) -> Self {
        // From 2^52 on, a double's last bit is worth one, so adding it rounds faster than `as` does.
        const WHOLE: f64 = (1_u64 << 52) as f64;
        match (nanos + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()) {
            rounded if rounded < 1 << 52 => Self(rounded),
            _ => Self::saturated(nanos),
        }
    }

    #[cold]
    fn saturated(nanos: f64) -> Self {
        Self(nanos as u64)
    }

    /// The length in nanoseconds.
    pub const fn nanos(self) -> u64 {
        self.0
    }

    /// The length in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub(crate) fn ceil(self, resolution: Self) -> Self {
        Self(self.0.div_ceil(resolution.0).saturating_mul(resolution.0))
    }

    /// The exact number of seconds, with no trailing zeros.
    pub(crate) fn decimal_seconds(self) -> String {
        let mut text = String::new();
        self.write_seconds(&mut text);
        text
    }

    pub(crate) fn write_seconds(self, text: &mut String) {
        let mut digits = itoa::Buffer::new();
        text.push_str(digits.format(self.0 / Self::SECOND.0));
        // The leading 1 keeps the fraction's zeros.
        let fraction =
            digits.format(Self::SECOND.0 + self.0 % Self::SECOND.0)[1..].trim_end_matches('0');
        if !fraction.is_empty() {
            text.push('.');
            text.push_str(fraction);
        }
    }
}

impl Add<Span> for Instant {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

/// Zero when the other instant is later.
impl Sub for Instant {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('M') {
            return Err(format!("`{text}` could mean minutes or months; write `min` or `d`"));
        }
        let parsed = humantime::parse_duration(text).map_err(|_| {
            format!("`{text}` is not a duration; write one like 250ms, 7.5s, 1m30s, 1h or 1d")
        })?;
        u64::try_from(parsed.as_nanos())
            .ok()
            .map(Self)
            .filter(|span| *span <= Self::LONGEST_WRITTEN)
            .ok_or_else(|| format!("`{text}` is too long; the longest duration is 36500d"))
    }
}

/// Exact, and in a form that parses back.
impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 > 0 && *self < Self::SECOND {
            return write!(out, "{}ms", Self(self.0 * 1_000).decimal_seconds());
        }
        let mut rest = self.0;
        for (unit, name) in [(Self::DAY, "d"), (Self::HOUR, "h"), (Self::MINUTE, "m")] {
            if rest >= unit.0 {
                write!(out, "{}{name}", rest / unit.0)?;
                rest %= unit.0;
            }
        }
        if rest > 0 || self.0 == 0 {
            write!(out, "{}s", Self(rest).decimal_seconds())?;
        }
        Ok(())
    }
}

spelled_as_text!(Span, "a duration such as \"250ms\", \"7.5s\" or \"1m30s\"");

#[cfg(test)]
mod tests {
    #[test]
    fn drawn_lengths_round_and_saturate() {
        let cases = [
            (0.4, 0),
            (0.6, 1),
            (-0.4, 0),
            (1e15 + 0.75, 1_000_000_000_000_001),
            (1e17, 10_u64.pow(17)),
            (f64::INFINITY, u64::MAX),
            (f64::NAN, 0),
        ];
        for (drawn, nanos) in cases {
            assert_eq!(super::Span::nearest(drawn).nanos(), nanos, "{drawn}");
        }
    }
}
