//! Results for spreadsheets, in which users' text stays text.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::json::{self, Found};
use crate::model::{Instant, printable};
use crate::scenario::Scenario;
use crate::stats::Flow;
use crate::study::{Axis, Results};

/// Puts a quote before anything that a spreadsheet would run, also where it splits at `;`.
pub fn inert(text: &str) -> Cow<'_, str> {
    let acts = |part: &str| {
        part != "-" && part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@'])
    };
    let text = printable(text);
    let may_act = text
        .bytes()
        .enumerate()
        .any(|(at, byte)| byte == b';' || at == 0 && !byte.is_ascii_alphanumeric());
    if !may_act || !text.split(';').any(acts) {
        return text;
    }
    let parts: Vec<_> = text
        .split(';')
        .map(|part| if acts(part) { format!("'{part}") } else { part.to_owned() })
        .collect();
    parts.join(";").into()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert(text).into_owned(),
        other => other.to_string(),
    }
}

fn write(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row)).expect("rows are of one length");
    String::from_utf8(writer.into_inner().expect("memory takes any write")).expect("cells are text")
}

/// A column for each name that any record has.
pub fn records(records: &[IndexMap<String, Value>]) -> String {
    let names: IndexSet<_> = records.iter().flat_map(IndexMap::keys).collect();
    let rows = records.iter().map(|record| {
        names.iter().map(|name| record.get(*name).map(cell).unwrap_or_default()).collect()
    });
    write([names.iter().map(|name| inert(name).into_owned()).collect()].into_iter().chain(rows))
}

/// An object's members that are not themselves lists or objects, and those of its objects, dotted.
pub fn flattened(object: &Value) -> IndexMap<String, Value> {
    let members = object.as_object().into_iter().flatten().flat_map(|(name, value)| match value {
        Value::Object(_) => flattened(value)
            .into_iter()
            .map(|(inner, value)| (format!("{name}.{inner}"), value))
            .collect(),
        Value::Array(_) => vec![],
        _ => vec![(name.clone(), value.clone())],
    });
    members.collect()
}

/// The rows of the JSON's `results`, with those of `results_spread` in columns beside them.
pub fn summary(axes: &[Axis], found: &[Found]) -> String {
    let rows = found.iter().flat_map(|(values, results)| {
        results.rows.iter().enumerate().map(move |(index, row)| {
            let set =
                axes.iter().zip(*values).map(|(axis, value)| (axis.path.as_str(), &value.text));
            let names = set
                .chain([("policy", &row.policy), ("traffic", &row.traffic)])
                .map(|(name, text)| (name.to_owned(), text.as_str().into()));
            let spread = results
                .spread_rows
                .iter()
                .flat_map(|rows| json::metrics(&rows[index], results.runs));
            names
                .chain(json::metrics(row, results.runs))
                .chain(spread.map(|(name, value)| (name + "_spread", value)))
                .chain(
                    (!axes.is_empty() && !results.checks.is_empty())
                        .then(|| ("meets".to_owned(), results.meets_expectations().into())),
                )
                .collect()
        })
    });
    records(&rows.collect::<Vec<_>>())
}

fn header(names: &[&[&str]]) -> [Vec<String>; 1] {
    [names.concat().into_iter().map(str::to_owned).collect()]
}

pub fn timeline(scenario: &Scenario, results: &Results) -> String {
    let rows = results.totals().zip(&results.details).flat_map(|(row, details)| {
        let timeline = &details.timeline;
        timeline.bins.iter().enumerate().map(move |(index, bin)| {
            let edge = |index: usize| {
                Instant::from_nanos(timeline.start.nanos() + index as u64 * timeline.width.nanos())
                    - scenario.traffic.origin
            };
            let counts = bin
                .total
                .counts()
                .chain([bin.load.busy, bin.load.queued])
                .map(|count| count.to_string());
            [
                inert(&row.policy).into_owned(),
                edge(index).decimal_seconds(),
                edge(index + 1).decimal_seconds(),
            ]
            .into_iter()
            .chain(counts)
            .collect()
        })
    });
    write(
        header(&[&["policy", "time", "until"], Flow::NAMES, &["backend_busy", "backend_queued"]])
            .into_iter()
            .chain(rows),
    )
}

pub fn clients(scenario: &Scenario, results: &Results) -> String {
    let rows = results.totals().zip(&results.details).flat_map(|(row, details)| {
        details.clients.iter().map(|client| {
            let group = &scenario.traffic.groups[client.group.index()];
            let names = [&row.policy, &group.name, &*group.client_name(client.client)]
                .map(|name| inert(name).into_owned());
            names
                .into_iter()
                .chain([client.attempts, client.rejected].map(|count| count.to_string()))
                .collect()
        })
    });
    write(
        header(&[&["policy", "traffic", "client", "attempts", "rejected"]]).into_iter().chain(rows),
    )
}

/// A row for each client and endpoint whose requests end otherwise than under the baseline.
pub fn changes(scenario: &Scenario, results: &Results) -> String {
    let rows = results.changes(scenario).map(|change| {
        let [client, endpoint] = [change.client, change.endpoint].map(Option::unwrap_or_default);
        let names = [change.policy, change.traffic, &client, &endpoint]
            .map(|name| inert(name).into_owned());
        let counts = [change.counts.newly_failed, change.counts.newly_succeeded];
        names.into_iter().chain(counts.map(|count| count.to_string())).collect()
    });
    let names = ["policy", "traffic", "client", "endpoint", "newly_failed", "newly_succeeded"];
    write(header(&[&names]).into_iter().chain(rows))
}
