//! One varied setting, and the syntax of its values.

use std::str::FromStr;

use crate::model::{Error, ErrorKind, Rate, Span, share, thousands};
use crate::scenario::Draft;

const MAX_POINTS: u128 = 100_000;
const BILLION: u128 = 1_000_000_000;
const SYNTAX: &str = "write PATH=a,b,c or PATH=lo..hi or PATH=lo..hi:step, as in burst=1..50";

/// One varied setting. It parses from `PATH=a,b,c`, `PATH=lo..hi` or `PATH=lo..hi:step`.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// As typed.
    pub path: String,
    /// In the order in which they are tried.
    pub values: Vec<AxisValue>,
}

/// One value of a varied setting.
#[derive(Clone, Debug, PartialEq)]
pub struct AxisValue {
    /// As it would be typed: `5`, `14/min`, `250ms` or `full`. An API key or a session is masked.
    pub text: String,
    /// Its size, comparable along the axis; `None` for a word.
    pub size: Option<f64>,
    /// The value as typed, if `text` masks it.
    secret: Option<String>,
}

impl Axis {
    pub(super) fn new(path: &str, values: impl IntoIterator<Item = String>) -> Self {
        let value = |text: String| match Draft::masked_value(path, &text) {
            Some(masked) => AxisValue { text: masked, size: None, secret: Some(text) },
            None => AxisValue::new(text),
        };
        Self { path: path.to_owned(), values: values.into_iter().map(value).collect() }
    }

    /// The axis as it would be typed but with its secrets masked, if it has any.
    pub fn masked(&self) -> Option<String> {
        let texts: Vec<_> = self.values.iter().map(|value| value.text.as_str()).collect();
        let has_secrets = self.values.iter().any(|value| value.secret.is_some());
        has_secrets.then(|| format!("{}={}", self.path, texts.join(",")))
    }

    /// Whether every value is a number, a rate or a duration.
    pub(super) fn is_numeric(&self) -> bool {
        self.values.iter().all(|value| value.size.is_some())
    }
}

impl AxisValue {
    pub(super) fn new(text: String) -> Self {
        let size = (text.parse().ok())
            .or_else(|| text.parse().ok().map(Rate::per_second))
            .or_else(|| text.parse().ok().map(Span::seconds))
            .or_else(|| share(&text));
        Self { size: size.filter(|size| size.is_finite()), text, secret: None }
    }

    /// The text to set the setting to.
    pub(super) fn unmasked(&self) -> String {
        self.secret.as_ref().unwrap_or(&self.text).clone()
    }

    /// This value times `factor`, rounded up if that is above 1 and otherwise down, but not to
    /// zero. A number keeps its decimal places, a rate its window, and a duration its unit.
    pub(super) fn scaled(&self, factor: f64) -> Option<Self> {
        let millionths = (factor * 1e6).round() as u128;
        let scale = |amount: u128, step: u128| {
            let (exact, step_in_millionths) = (amount * millionths, step * 1_000_000);
            let steps = if factor > 1.0 {
                exact.div_ceil(step_in_millionths)
            } else {
                exact / step_in_millionths
            };
            (steps * step).max(step.min(amount))
        };
        let text = self.text.trim();
        let scaled = if let Some(amount) = billionths(text) {
            let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            decimal(scale(amount, BILLION / 10_u128.pow(places as u32)))
        } else if let Ok(rate) = text.parse::<Rate>() {
            format!("{}{}", scale(rate.count().into(), 1), after_count(text))
        } else {
            let step = nanos(&format!("1{}", last_unit(text)))?;
            Span::from_nanos(scale(nanos(text)?, step).try_into().ok()?).to_string()
        };
        Some(Self::new(scaled))
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (path, values) = text
            .split_once('=')
            .ok_or_else(|| Error::new(format!("`{text}` gives no values")).help(SYNTAX))?;
        let mut texts = Vec::new();
        for item in items(values) {
            if item.is_empty() {
                return Err(Error::new(format!("`{text}` has an empty value")).help(SYNTAX));
            } else if item.contains("..") && !item.starts_with(['"', '\'', '{', '[']) {
                texts.extend(range(item)?);
            } else {
                texts.push(item.to_owned());
            }
            check_points(texts.len() as u128)?;
        }
        Ok(Self::new(path.trim(), texts))
    }
}

pub(super) fn check_points(count: u128) -> Result<(), Error> {
    if count > MAX_POINTS {
        let count = thousands(count.try_into().unwrap_or(u64::MAX));
        let problem = format!("this grid has {count} points, and the most is 100,000");
        return Err(
            Error::of(ErrorKind::TooLarge, problem).help("take larger steps, as in lo..hi:step")
        );
    }
    Ok(())
}

/// Splits at commas outside brackets.
fn items(values: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let splits = move |character| {
        depth += i32::from("{[".contains(character)) - i32::from("}]".contains(character));
        character == ',' && depth == 0
    };
    values.split(splits).map(str::trim)
}

/// A range in whole units: billionths of a number, the count of a rate, or nanoseconds.
struct Range<'a> {
    from: u128,
    to: u128,
    step: u128,
    spell: Box<dyn Fn(u128) -> String + 'a>,
}

fn range(text: &str) -> Result<Vec<String>, Error> {
    let Range { from, to, step, spell } = Range::parse(text).ok_or_else(|| {
        Error::new(format!(
            "`{text}` is not a range of numbers, percentages, durations, or rates with one window"
        ))
        .help(SYNTAX)
    })?;
    if to < from || step == 0 {
        return Err(Error::new(format!("the range {text} is empty: it has 0 points"))
            .help("put the lower end first, and make the step above zero"));
    }
    let steps = (to - from) / step;
    check_points(steps + 1)?;
    Ok((0..=steps).map(|index| spell(from + index * step)).collect())
}

impl<'a> Range<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (low, rest) = text.split_once("..")?;
        let (high, step) = rest.split_once(':').unwrap_or((rest, "1"));
        if let (Some(from), Some(to)) = (billionths(low), billionths(high)) {
            return Some(Self { from, to, step: billionths(step)?, spell: Box::new(decimal) });
        }
        let percent = |text: &str| billionths(text.trim().strip_suffix('%')?);
        if let (Some(from), Some(to)) = (percent(low), percent(high)) {
            let step = percent(step).or_else(|| billionths(step))?;
            return Some(Self { from, to, step, spell: Box::new(|value| decimal(value) + "%") });
        }
        if let Ok(lowest) = low.parse::<Rate>() {
            let count = |text: &str| {
                let rate: Rate = text.parse().ok()?;
                (rate.window() == lowest.window()).then_some(u128::from(rate.count()))
            };
            let step = step.parse().ok().or_else(|| count(step))?;
            let spell = Box::new(move |count| format!("{count}{}", after_count(low.trim())));
            return Some(Self { from: count(low)?, to: count(high)?, step, spell });
        }
        // A step with no unit has that of the lower end.
        let step = nanos(step).or_else(|| nanos(&format!("{step}{}", last_unit(low))))?;
        let spell = Box::new(|nanos| Span::from_nanos(nanos as u64).to_string());
        Some(Self { from: nanos(low)?, to: nanos(high)?, step, spell })
    }
}

/// Numbers step in whole billionths, so that 0.1..0.3:0.1 ends on 0.3.
fn billionths(number: &str) -> Option<u128> {
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    if whole.is_empty() || whole.len() > 20 || fraction.len() > 9 {
        return None;
    }
    format!("{whole}{fraction:0<9}").parse().ok()
}

fn decimal(billionths: u128) -> String {
    let text = format!("{}.{:09}", billionths / BILLION, billionths % BILLION);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn nanos(duration: &str) -> Option<u128> {
    duration.parse().ok().map(|span: Span| span.nanos().into())
}

/// `r/m` for `30r/m`.
fn after_count(rate: &str) -> &str {
    rate.trim_start_matches(|digit: char| digit.is_ascii_digit())
}

/// `s` for `1m30s`.
fn last_unit(duration: &str) -> &str {
    duration.rsplit(|digit: char| digit.is_ascii_digit()).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<String, String> {
        let axis: Axis = format!("x={text}").parse().map_err(|error: Error| error.to_string())?;
        Ok(axis.values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_range_includes_both_ends() {
        for (text, expected) in [
            ("0.1..0.3:0.1", "0.1 0.2 0.3"),
            ("1..3,9", "1 2 3 9"),
            ("10r/m..30r/m:10", "10r/m 20r/m 30r/m"),
            ("100ms..300ms:100", "100ms 200ms 300ms"),
            ("[1,2],'a..b'", "[1,2] 'a..b'"),
        ] {
            assert_eq!(values(text).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_range_says_what_is_wrong() {
        for (text, expected) in [
            ("3..1", "is empty"),
            ("1/s..9/min", "one window"),
            ("1..100001", "100,001 points"),
            ("1,,2", "empty value"),
        ] {
            assert!(values(text).unwrap_err().contains(expected), "{text}");
        }
    }

    #[test]
    fn scaling_is_exact_and_rounds_away_from_the_value() {
        for (text, factor, expected) in [
            ("10", 1.1, "11"),
            ("27", 1.2, "33"),
            ("2.5", 0.9, "2.2"),
            ("7r/m", 1.2, "9r/m"),
            ("10/s", 0.75, "7/s"),
            ("1", 0.5, "1"),
            ("0", 1.5, "0"),
            ("250ms", 1.25, "313ms"),
        ] {
            assert_eq!(AxisValue::new(text.to_owned()).scaled(factor).unwrap().text, expected);
        }
        assert_eq!(AxisValue::new("full".to_owned()).scaled(1.2), None);
    }
}
