//! Numbers for people, with no more digits than are known.

use crate::model::{Span, Unit, thousands};
use crate::study::Estimate;

fn fixed(value: f64, places: i32) -> String {
    let step = 10_f64.powi(-places);
    let text = format!("{:.*}", places.max(0) as usize, (value / step).round().abs() * step);
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    whole.parse().map_or(whole.to_owned(), thousands) + fraction
}

/// The decimal place of the nth significant digit.
fn place(value: f64, digits: i32) -> i32 {
    digits - 1 - value.abs().log10().floor().clamp(-12.0, 20.0) as i32
}

fn trimmed(text: String) -> String {
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

/// At least this many significant digits, and all those before the point.
pub fn rounded(value: f64, digits: i32) -> String {
    trimmed(fixed(value, place(value, digits).max(0)))
}

pub fn show(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count | Unit::Ratio => rounded(value, 3),
        // Nearly all is not all.
        Unit::Share if (0.999..1.0).contains(&value) => {
            format!("{}%", trimmed(fixed(value * 100.0, place(100.0 - value * 100.0, 1))))
        }
        Unit::Share => format!("{}%", rounded(value * 100.0, if value < 0.01 { 2 } else { 3 })),
        Unit::Seconds if value > 0.0 && value < 0.9995 => {
            format!("{}ms", rounded(value * 1e3, if value < 0.1 { 2 } else { 3 }))
        }
        Unit::Seconds if value < 100.0 => format!("{}s", rounded(value, 3)),
        Unit::Seconds => {
            let step = if value < 3_600.0 { 1.0 } else { 60.0 };
            Span::from_secs(((value / step).round() * step) as u64).to_string()
        }
    }
}

pub fn duration(span: Span) -> String {
    show(span.seconds(), Unit::Seconds)
}

fn with_margin(estimate: Estimate, unit: Unit) -> String {
    let (low, high) = estimate.bounds();
    let margin = high - estimate.value;
    // The interval of a rare event, or one that was cut off at 0 or 100%, is not symmetric.
    if (margin - (estimate.value - low)).abs() > high.abs() * 1e-9 {
        let [value, low, high] = [estimate.value, low, high].map(|each| show(each, unit));
        return format!("{value} ({low}–{high})");
    }
    if margin <= estimate.value.abs() * 1e-12 {
        return show(estimate.value, unit);
    }
    let (scale, suffix) = match unit {
        Unit::Count | Unit::Ratio => (1.0, ""),
        Unit::Share => (100.0, "%"),
        Unit::Seconds if estimate.value < 1.0 => (1e3, "ms"),
        Unit::Seconds => (1.0, "s"),
    };
    // A margin of 1.4 is too far from 1 to lose its second digit.
    let places = place(margin * scale / 3.0, 1);
    format!("{} ± {}{suffix}", fixed(estimate.value * scale, places), fixed(margin * scale, places))
}

/// One estimate, or the range from a log as logged to the same log spread.
pub fn estimates(readings: &[Option<Estimate>], unit: Unit) -> String {
    let known: Vec<_> = readings.iter().flatten().collect();
    let ends =
        known.iter().map(|estimate| estimate.bounds()).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    match (&known[..], ends) {
        ([only], _) => with_margin(**only, unit),
        (_, Some((low, high))) => {
            let [low, high] = [low, high].map(|end| show(end.max(0.0), unit));
            if low == high { low } else { format!("{low}–{high}") }
        }
        _ => "-".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_turns_some_into_none_or_all() {
        let shown =
            [0.0, 0.000_004, 0.027_3, 0.45, 0.999_96, 1.0].map(|share| show(share, Unit::Share));
        assert_eq!(shown, ["0%", "0.0004%", "2.73%", "45%", "99.996%", "100%"]);
    }

    #[test]
    fn times_and_counts_read_at_a_glance() {
        let shown = [0.0, 0.001_5, 0.25, 7.5, 62.5, 125.2, 7_385.0]
            .map(|seconds| show(seconds, Unit::Seconds));
        assert_eq!(shown, ["0s", "1.5ms", "250ms", "7.5s", "62.5s", "2m5s", "2h3m"]);
        assert_eq!(show(1_234_567.0, Unit::Count), "1,234,567");
    }

    #[test]
    fn a_margin_decides_the_digits() {
        let around = |value: f64, margin: f64| {
            Some(Estimate {
                value,
                interval: Some((value - margin, value + margin)),
                is_partial: false,
                is_constant: false,
            })
        };
        assert_eq!(estimates(&[around(12_345.6, 432.1)], Unit::Count), "12,300 ± 400");
        assert_eq!(estimates(&[around(0.123_45, 0.014_2)], Unit::Share), "12.3 ± 1.4%");
        assert_eq!(estimates(&[around(20.0, 0.0)], Unit::Count), "20");
        let rare = around(0.1, 0.0).map(|mean| Estimate { interval: Some((0.0, 0.56)), ..mean });
        assert_eq!(estimates(&[rare], Unit::Count), "0.1 (0–0.56)");
        assert_eq!(estimates(&[around(0.43, 0.0), around(0.027, 0.0)], Unit::Share), "2.7%–43%");
    }
}
