//! The values at which a slider stops.

use std::collections::BTreeSet;

use super::schema::ValueKind;
use crate::model::{Rate, Span};

/// Every whole number to 30, and then round numbers, with `own` among them.
fn steps(least: u64, most: u64, own: u64) -> impl Iterator<Item = u64> {
    let round = (0..15).flat_map(|power| {
        [35, 40, 45, 50, 60, 70, 80, 90, 100, 120, 150, 200, 250, 300]
            .map(|step| step * 10_u64.pow(power))
    });
    let steps = (0..=30).chain(round).filter(|step| (least..=most).contains(step));
    steps.chain([own]).collect::<BTreeSet<_>>().into_iter()
}

/// The stops of a slider that stands at `value`. `None` if the value is not of that kind.
pub fn stops(kind: &ValueKind, value: &str) -> Option<Vec<String>> {
    let own_spelling = |is_own: bool, text: String| if is_own { value.to_owned() } else { text };
    Some(match kind {
        ValueKind::Choice(words) => words.clone(),
        ValueKind::Count { least } => {
            let own: u64 = value.parse().ok()?;
            let most = own.max(10).saturating_mul(10);
            steps(*least, most, own).map(|step| step.to_string()).collect()
        }
        ValueKind::Rate => {
            let own = value.parse::<Rate>().ok()?.count();
            let unit = value.trim_start_matches(|letter: char| letter.is_ascii_digit());
            steps(1, own.max(10) * 10, own).map(|step| format!("{step}{unit}")).collect()
        }
        ValueKind::Duration => {
            let own = value.parse::<Span>().ok()?;
            let few = [1, 2, 3, 5, 10, 15, 20, 30];
            let millis = [1, 2, 5, 10, 20, 50, 100, 200, 300, 500, 750].into_iter();
            let longer =
                [1_000, 60_000, 3_600_000].into_iter().flat_map(|unit| few.map(|n| n * unit));
            let spans = millis.chain(longer).map(|millis| millis * Span::MILLISECOND.nanos());
            let most = own.max(Span::MINUTE).nanos().saturating_mul(10);
            let spans: BTreeSet<_> =
                spans.filter(|nanos| *nanos <= most).chain([own.nanos()]).collect();
            let spell =
                |nanos| own_spelling(nanos == own.nanos(), Span::from_nanos(nanos).to_string());
            spans.into_iter().map(spell).collect()
        }
        ValueKind::Number => {
            let (digits, unit) =
                value.strip_suffix('%').map_or((value, ""), |digits| (digits, "%"));
            let own: f64 = digits.parse().ok()?;
            let step = if unit.is_empty() { 0.1 } else { 2.0 };
            let mut numbers: Vec<_> =
                (0..=50).map(|n| (f64::from(n) * step * 10.0).round() / 10.0).collect();
            numbers.push(own);
            numbers.sort_by(f64::total_cmp);
            numbers.dedup();
            numbers
                .into_iter()
                .map(|number| own_spelling(number == own, format!("{number}{unit}")))
                .collect()
        }
    })
}
