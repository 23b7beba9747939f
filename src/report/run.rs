//! What is said about one run.

use super::side_by_side::{self, Alternative};
use super::{Block, Table, number};
use crate::model::{Metric, Unit, counted, thousands};
use crate::scenario::{ALL_TRAFFIC, Scenario};
use crate::study::{Check, Results};

const TIES_SHOWN: usize = 6;

pub fn table(results: &Results) -> Vec<Block> {
    let columns: Vec<_> =
        Alternative::each(results).map(|each| (each.name().to_owned(), each)).collect();
    let mut blocks = vec![Block::Table(side_by_side::table(&columns, &[]))];
    let mut notes = how_to_read(results);
    let ties = results.ties.iter().take(TIES_SHOWN).map(|(one, other)| {
        format!("These runs cannot tell the fail_rate of `{one}` from that of `{other}`.")
    });
    notes.extend(ties);
    notes.extend((results.ties.len() > TIES_SHOWN).then(|| {
        format!(
            "Nor can they for {}.",
            counted((results.ties.len() - TIES_SHOWN) as u64, "more pair")
        )
    }));
    blocks.extend((!notes.is_empty()).then(|| Block::Text(notes.join("\n"))));
    blocks
}

pub(super) fn how_to_read(results: &Results) -> Vec<String> {
    let runs = thousands(results.runs.into());
    match (results.runs > 1, results.spread_rows.is_some()) {
        (false, false) => vec![],
        (true, false) => {
            vec![format!("Means of {runs} runs. A ± or a range in brackets is the 95% interval.")]
        }
        (has_runs, true) => {
            let intervals = if has_runs {
                format!(", with the 95% intervals of {runs} runs")
            } else {
                String::new()
            };
            vec![format!(
                "The log's stamps are whole seconds, so a range covers it both as logged and spread at random within each second{intervals}."
            )]
        }
    }
}

/// A value that would round to its own bound gets the digits that show why it fails.
pub(super) fn actual(check: &Check) -> String {
    let unit = check.expectation.metric.unit();
    let shown = number::estimates(&check.actual, unit);
    let bound = number::show(check.expectation.bound, unit);
    if check.holds() || !shown.split('–').any(|end| end == bound) {
        return shown;
    }
    let exact = check.actual.iter().flatten().map(|actual| match unit {
        Unit::Share => number::rounded(actual.value * 100.0, 9) + "%",
        Unit::Seconds => number::rounded(actual.value, 12) + "s",
        Unit::Count | Unit::Ratio => number::rounded(actual.value, 9),
    });
    exact.collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}

pub fn checks<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Table {
    let row = |check: &Check| {
        let expectation = &check.expectation;
        let scope = if expectation.traffic == ALL_TRAFFIC {
            String::new()
        } else {
            format!("{}.", expectation.traffic)
        };
        let verdict = if check.holds() { "ok" } else { "FAIL" };
        vec![
            verdict.to_owned(),
            check.policy.clone(),
            format!("{scope}{}", expectation.metric),
            expectation.condition.clone(),
            actual(check),
        ]
    };
    Table::new(3, ["", "policy", "metric", "expected", "actual"], checks.into_iter().map(row))
}

/// A line if all hold, and else those that fail.
pub fn expectations(results: &Results) -> Option<Block> {
    let failed: Vec<_> = results.checks.iter().filter(|check| !check.holds()).collect();
    let all = counted(results.checks.len() as u64, "expectation");
    match (results.checks.len(), failed.len()) {
        (0, _) => None,
        (_, 0) => Some(Block::Text(format!("{all} checked, none failed."))),
        (_, count) => Some(checks(failed).titled(format!("{all} checked, {count} failed:"))),
    }
}

/// For each policy, its most rejected clients. `None` if nobody was rejected, or there is one client.
pub fn clients(scenario: &Scenario, results: &Results, title: &str, most: usize) -> Option<Block> {
    let mut rows = Vec::new();
    for (each, details) in Alternative::each(results)
        .zip(&results.details)
        .filter(|(each, _)| each.most(ALL_TRAFFIC, &Metric::Clients) > 1.0)
    {
        let all = details.timeline.bins.iter().map(|bin| bin.total.rejected).sum::<u64>();
        rows.extend(
            (results.details.len() > 1 && !details.clients.is_empty())
                .then(|| vec![format!("{}:", each.name())]),
        );
        rows.extend(details.clients.iter().take(most).map(|client| {
            let name = scenario.traffic.groups[client.group.index()].client_name(client.client);
            let share = number::show(client.rejected as f64 / all as f64, Unit::Share);
            vec![name.into_owned(), thousands(client.attempts), thousands(client.rejected), share]
        }));
    }
    let reading = if results.spread_rows.is_some() { ", as logged" } else { "" };
    let run = if results.runs > 1 { ", in the first run" } else { "" };
    let header = ["client", "attempts", "rejected", "of all rejections"];
    (!rows.is_empty())
        .then(|| Table::new(1, header, rows).titled(format!("{title}{reading}{run}:")))
}
