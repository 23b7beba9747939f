//! The tables of `tune`: the trade-off, the answer beside its neighbours, and who is still rejected.

use indexmap::IndexSet;

use super::headline::percent;
use crate::model::{Metric, thousands};
use crate::report::search::{ExtraColumn, Measure, by_setting, setting, steady_name};
use crate::report::side_by_side::{self, Alternative};
use crate::report::{Block, Table, number};
use crate::scenario::ALL_TRAFFIC;
use crate::study::{BusiestMinutes, Frontier, Point, Results, Tuning, per_minute};

const CLIENTS_SHOWN: usize = 5;

pub(super) fn is_judged(each: &Alternative) -> bool {
    each.results.checks.iter().any(|check| check.policy == each.name())
}

/// Each pair of the frontier, with what it costs clients and what it lets through.
pub(super) fn trade_off(frontier: &Frontier, tuning: &Tuning) -> Option<Block> {
    if frontier.answers.len() < 2 {
        return None;
    }
    let of_all = |metric| Measure { traffic: ALL_TRAFFIC.to_owned(), metric };
    let mut measures =
        IndexSet::from([Metric::ClientsRejected, Metric::Rejected, Metric::PeakRps].map(of_all));
    for check in &frontier.lead().results.checks {
        let (traffic, metric) =
            (check.expectation.traffic.clone(), check.expectation.metric.clone());
        measures.insert(Measure { traffic, metric });
    }
    // It says the same as `clients_rejected`.
    measures.shift_remove(&of_all(Metric::ClientRejectRate));
    let most_in_a_minute = |point: &Point, _| {
        let mark = if point.values == frontier.lead().values { "best: " } else { "" };
        format!("{mark}{}", number::rounded(per_minute(&point.values), 3))
    };
    let extra = frontier
        .is_rate_and_burst
        .then_some(ExtraColumn { name: "most in a minute", cell: &most_in_a_minute });
    let answers: Vec<_> = frontier.answers.iter().collect();
    let part = if tuning.goal.holdout.is_some() { ", without the held-out records" } else { "" };
    let mut table = by_setting(&frontier.axes, &answers, &Vec::from_iter(measures), extra);
    let mut limit = String::new();
    // A rate and its burst have one path, which the title gives once.
    if let (true, Some((path, _))) =
        (frontier.is_rate_and_burst, frontier.axes[0].path.rsplit_once('.'))
    {
        table.header.splice(..2, ["rate", "burst"].map(str::to_owned));
        limit = format!(" for {path}");
    }
    Some(table.titled(format!("The pairs{limit} that no other pair beats on both settings{part}:")))
}

/// With several limits, the settings are too many for a sentence.
pub(super) fn recommended_settings(tuning: &Tuning) -> Option<Block> {
    let recommendation = tuning.recommendation.as_ref()?;
    let values = recommendation.without_headroom.iter().zip(&recommendation.point.values);
    let rows = recommendation.axes.iter().zip(values).map(|(axis, (found, to_use))| {
        vec![axis.path.clone(), found.text.clone(), to_use.text.clone()]
    });
    (tuning.frontiers.len() > 1)
        .then(|| Block::Table(Table::new(1, ["setting", "found", "recommended"], rows)))
}

fn compared(tuning: &Tuning, columns: &[(String, &Results)], points: &[&Point]) -> Table {
    let mut alternatives = Vec::new();
    for (name, results) in columns {
        let verdict = if results.meets_expectations() { "meets" } else { "fails" };
        for each in Alternative::each(results).filter(is_judged) {
            let policy = match tuning.scenario.policies.len() {
                1 => String::new(),
                _ => steady_name(points, each.policy) + " ",
            };
            alternatives.push((format!("{policy}{name} ({verdict})"), each));
        }
    }
    side_by_side::table(&alternatives, &[Metric::ClientsRejected])
}

/// The recommendation, the answer without headroom, and the nearest setting that fails.
pub(super) fn neighbours(tuning: &Tuning) -> Option<Block> {
    let (axes, lead) = tuning.lead();
    if !tuning.held_out.is_empty() && axes.len() != 1 {
        return None;
    }
    let mut points = vec![lead];
    if let [frontier] = &tuning.frontiers[..] {
        points.extend([frontier.lead()].into_iter().chain(&frontier.runner_up));
        points.dedup_by_key(|point| &point.values);
    }
    let name = |point: &Point| {
        if tuning.frontiers.len() != 1 {
            "recommended".to_owned()
        } else {
            setting(axes, &point.values)
        }
    };
    let columns: Vec<_> = points.iter().map(|point| (name(point), &point.results)).collect();
    let table = compared(tuning, &columns, &points);
    Some(match tuning.goal.holdout {
        Some(share) => table.titled(format!("On the first {} of the log:", percent(1.0 - share))),
        None => Block::Table(table),
    })
}

/// The leading setting on the records that were searched, on the rest, and on them all.
pub(super) fn parts_of_the_log(tuning: &Tuning) -> Option<Block> {
    let (share, held_out, (axes, lead)) =
        (tuning.goal.holdout?, tuning.held_out.first()?, tuning.lead());
    let columns = [
        (format!("first {}", percent(1.0 - share)), &lead.results),
        (format!("held-out {}", percent(share)), &held_out.results),
        ("whole log".to_owned(), &tuning.results),
    ];
    let at = match tuning.frontiers.len() {
        1 => format!("At {}", setting(axes, &lead.values)),
        _ => "As recommended".to_owned(),
    };
    Some(compared(tuning, &columns, &[lead]).titled(format!("{at}:")))
}

/// The most rejected clients, and how far each is from an ordinary client.
pub(super) fn still_rejected(tuning: &Tuning) -> Option<Block> {
    let Tuning { scenario, results, .. } = tuning;
    let policies: Vec<_> = Alternative::each(results)
        .filter(|each| is_judged(each) && each.most(ALL_TRAFFIC, &Metric::Clients) > 1.0)
        .filter(|each| !results.details[each.policy].clients.is_empty())
        .collect();
    let minutes = (!policies.is_empty()).then(|| BusiestMinutes::of(scenario))?;
    let mut rows = Vec::new();
    for each in &policies {
        if scenario.policies.len() > 1 {
            rows.push(vec![format!("{}:", each.name())]);
        }
        for client in results.details[each.policy].clients.iter().take(CLIENTS_SHOWN) {
            let name = scenario.traffic.groups[client.group.index()].client_name(client.client);
            let mut row =
                vec![name.into_owned(), thousands(client.attempts), thousands(client.rejected)];
            if minutes.median > 0 {
                row.extend(match minutes.of_client(client.group, client.client) {
                    0 => ["-", "-"].map(str::to_owned),
                    most => [
                        thousands(most.into()),
                        number::rounded(f64::from(most) / f64::from(minutes.median), 2),
                    ],
                });
            }
            rows.push(row);
        }
    }
    let header = ["client", "attempts", "rejected", "busiest minute", "times the median"];
    let reading = if results.spread_rows.is_some() { ", as logged" } else { "" };
    let run = if results.runs > 1 { ", in the first run" } else { "" };
    let mut title = format!("These clients are still rejected most{reading}{run}.");
    // A closed loop sends as fast as the policy lets it, so it has no busiest minute of its own.
    if minutes.median > 0 {
        title += &format!(
            " The median client sends {} in its busiest minute.",
            crate::model::counted(minutes.median.into(), "request")
        );
    }
    Some(Table::new(1, &header[..if minutes.median > 0 { 5 } else { 3 }], rows).titled(title))
}
