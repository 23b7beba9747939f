//! How round a number is, in bits, and the roundest one in a range. People choose round settings.

use std::ops::RangeInclusive;

use super::series::Nanos;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000 * MILLISECOND;
pub const MINUTE: Nanos = 60 * SECOND;
pub const HOUR: Nanos = 60 * MINUTE;
pub const DAY: Nanos = 24 * HOUR;

/// Each unit of time, with the bits that it takes to choose it.
const UNITS: [(Nanos, f64); 5] =
    [(DAY, 3.0), (HOUR, 3.0), (MINUTE, 2.0), (SECOND, 2.0), (MILLISECOND, 6.0)];

pub fn count_bits(count: u64) -> f64 {
    let (mut digits, mut zeros) = (count.max(1), 0.0);
    while digits.is_multiple_of(10) {
        (digits, zeros) = (digits / 10, zeros + 1.0);
    }
    (digits as f64).log2() + zeros / 4.0 - if digits.is_multiple_of(5) { 1.3 } else { 0.0 }
}

pub fn span_bits(span: Nanos) -> f64 {
    match span {
        SECOND | MINUTE => 0.0,
        HOUR | DAY => 1.0,
        _ => {
            let (unit, bits) =
                UNITS.into_iter().find(|(unit, _)| span % unit == 0).unwrap_or((1, 20.0));
            bits + count_bits((span / unit) as u64)
        }
    }
}

/// The roundest whole number in the range, from 1.
pub fn roundest_count(range: &RangeInclusive<f64>) -> Option<u64> {
    let (low, high) = (range.start().max(1.0), range.end().min(1e15));
    let steps = (0..=high.max(1.0).log10() as i32)
        .rev()
        .flat_map(|power| [5.0, 1.0].map(|step| step * 10_f64.powi(power)));
    let multiples =
        steps.map(|step| (low / step).ceil() * step).filter(|multiple| *multiple <= high);
    least(multiples.map(|multiple| multiple as u64), |count| count_bits(*count))
}

/// The roundest length of time in the range, in whole milliseconds.
pub fn roundest_span(range: &RangeInclusive<f64>) -> Option<Nanos> {
    let in_unit = |(unit, _): (Nanos, f64)| {
        let count = roundest_count(&(range.start() / unit as f64..=range.end() / unit as f64))?;
        unit.checked_mul(count as Nanos).filter(|span| *span <= 3_650 * DAY)
    };
    least(UNITS.into_iter().filter_map(in_unit), |span| span_bits(*span))
}

/// The roundest count and window, among these windows, whose interval is in the range.
pub fn roundest_rate(
    interval: &RangeInclusive<f64>,
    windows: impl Iterator<Item = Nanos>,
) -> Option<(u64, Nanos)> {
    let rates = windows.filter_map(|window| {
        let counts = window as f64 / interval.end()..=window as f64 / interval.start();
        Some((roundest_count(&counts)?, window))
    });
    least(rates, |(count, window)| count_bits(*count) + span_bits(*window))
}

/// The windows in which people write rates.
pub fn usual_windows() -> impl Iterator<Item = Nanos> {
    let minutes = [2, 3, 5, 10, 15, 30].map(|minutes| minutes * MINUTE);
    (1..=60).map(|seconds| seconds * SECOND).chain(minutes).chain([HOUR, DAY])
}

/// Every plausible length for windows that follow one another, where a near miss fits no better
/// than a wild one.
pub fn aligned_windows() -> impl Iterator<Item = Nanos> {
    let ranges = [
        (50 * MILLISECOND, 3 * SECOND),
        (500 * MILLISECOND, 20 * SECOND),
        (SECOND, 5 * MINUTE),
        (10 * SECOND, 20 * MINUTE),
        (MINUTE, 2 * HOUR),
        (HOUR, 2 * DAY),
        (DAY, 31 * DAY),
    ];
    ranges.into_iter().flat_map(|(step, end)| (1..=end / step).map(move |multiple| multiple * step))
}

/// The first item with the least value.
pub fn least<T>(items: impl IntoIterator<Item = T>, value: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by_key(|item| ordered_float::OrderedFloat(value(item)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_roundest_value_in_a_range_is_the_one_a_person_would_choose() {
        let counts =
            [87.0..=130.0, 22.5..=23.5, 21.0..=29.0, 3.2..=3.8].map(|range| roundest_count(&range));
        assert_eq!(counts, [Some(100), Some(23), Some(25), None]);
        assert_eq!(roundest_span(&(50e9..=100e9)), Some(MINUTE));
        assert_eq!(roundest_span(&(1.49e9..=1.52e9)), Some(1_500 * MILLISECOND));
        assert_eq!(roundest_rate(&(437.9e6..=438.1e6), usual_windows()), Some((137, MINUTE)));
        assert_eq!(roundest_rate(&(5.9e9..=6.1e9), usual_windows()), Some((10, MINUTE)));
    }
}
