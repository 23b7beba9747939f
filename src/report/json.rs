//! Results for programs.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::model::{Instant, Warning};
use crate::study::{Axis, AxisValue, Check, Point, Results, Row, Sweep};

pub const FORMAT: u32 = 1;

pub fn text(object: &Value) -> String {
    format!("{object:#}\n")
}

/// A whole number is written without a point.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e18 { json!(value as i64) } else { json!(value) }
}

pub fn unix_seconds(time: Instant) -> Value {
    number((time - Instant::EPOCH).decimal_seconds().parse().expect("digits are a number"))
}

/// The names and values of a row's metrics.
pub fn metrics(row: &Row, runs: u32) -> impl Iterator<Item = (String, Value)> {
    row.metrics.iter().flat_map(move |(metric, estimate)| {
        let interval = estimate.and_then(|estimate| estimate.interval);
        let ends = [("_low", interval.map(|ends| ends.0)), ("_high", interval.map(|ends| ends.1))];
        let values = [("", estimate.map(|estimate| estimate.value))]
            .into_iter()
            .chain(ends.into_iter().filter(move |_| runs > 1));
        values.map(move |(suffix, value)| {
            (format!("{metric}{suffix}"), value.map_or(Value::Null, number))
        })
    })
}

pub(super) fn setting(axes: &[Axis], values: &[AxisValue]) -> Value {
    let typed = |text: &str| {
        serde_json::from_str(text)
            .ok()
            .filter(|value: &Value| value.is_number() || value.is_boolean())
    };
    axes.iter()
        .zip(values)
        .map(|(axis, value)| {
            (axis.path.clone(), typed(&value.text).unwrap_or_else(|| json!(value.text)))
        })
        .collect()
}

/// Results, with the setting at which they were found if anything was varied.
pub type Found<'a> = (&'a [AxisValue], &'a Results);

pub fn found<'a>(points: impl IntoIterator<Item = &'a Point>) -> Vec<Found<'a>> {
    points.into_iter().map(|point| (&point.values[..], &point.results)).collect()
}

pub fn check(check: &Check) -> Value {
    let value = |reading: usize| {
        check.actual.get(reading).copied().flatten().map(|actual| number(actual.value))
    };
    let mut object = json!({ "expect": check.expectation.text, "policy": check.policy, "holds": check.holds(), "actual": value(0) });
    if check.actual.len() > 1 {
        object["actual_spread"] = json!(value(1));
    }
    object
}

pub(super) fn tables(axes: &[Axis], found: &[Found]) -> Map<String, Value> {
    let mut tables = Map::new();
    for (values, results) in found {
        let set = (!axes.is_empty()).then(|| ("set".to_owned(), setting(axes, values)));
        let row = |row: &Row| {
            let names = [("policy", &row.policy), ("traffic", &row.traffic)]
                .map(|(key, name)| (key.to_owned(), json!(name)));
            Value::Object(
                set.clone().into_iter().chain(names).chain(metrics(row, results.runs)).collect(),
            )
        };
        let checks = results.checks.iter().map(check).map(|mut check| {
            set.iter().for_each(|(key, set)| check[key] = set.clone());
            check
        });
        let spread = results.spread_rows.iter().flatten().map(row).collect();
        for (name, rows) in [
            ("results", results.rows.iter().map(row).collect::<Vec<_>>()),
            ("results_spread", spread),
            ("expectations", checks.collect()),
        ] {
            if !rows.is_empty()
                && let Value::Array(all) = tables.entry(name).or_insert(json!([]))
            {
                all.extend(rows);
            }
        }
    }
    tables
}

pub(super) fn summary(axes: &[Axis], found: &[Found]) -> Value {
    let first = found[0].1;
    let mut object = json!({ "format": FORMAT, "seed": first.seed, "runs": first.runs });
    if let Some(log) = first.log {
        object["log"] = json!({ "records": log.records, "skipped": log.skipped, "ignored": log.ignored, "first": unix_seconds(log.first), "last": unix_seconds(log.last) });
    }
    tables(axes, found).into_iter().for_each(|(name, rows)| object[name] = rows);
    let warnings: IndexSet<&Warning> = found.iter().flat_map(|found| &found.1.warnings).collect();
    object["warnings"] = json!(warnings);
    object
}

pub fn run(results: &Results) -> Value {
    let mut object = summary(&[], &[(&[], results)]);
    if results.runs > 1 {
        object["ties"] = json!(results.ties);
    }
    object
}

pub fn sweep(sweep: &Sweep) -> Value {
    summary(&sweep.axes, &found(&sweep.points))
}

/// Lets a result be serialized as the JSON that the program writes for it.
macro_rules! serialize_with {
    ($type:ty, $object:path) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $object(self).serialize(to)
            }
        }
    };
}
pub(super) use serialize_with;

serialize_with!(Results, run);
serialize_with!(Sweep, sweep);
serialize_with!(Check, check);
