//! How hard clients push, for someone who has yet to choose a limit.

use serde_json::{Value, json};

use super::side_by_side::Alternative;
use super::{Block, Table};
use crate::model::{Metric, counted, thousands};
use crate::scenario::ALL_TRAFFIC;
use crate::study::{BusiestClient, Results, TrafficProfile};

const WINDOWS: [&str; 3] = ["second", "10 s", "minute"];

pub fn finding(profile: &TrafficProfile, results: &Results) -> String {
    let total = |metric| Alternative { results, policy: 0 }.most(ALL_TRAFFIC, &metric) as u64;
    let requests = counted(total(Metric::Requests), "request");
    let [median, _, p99, most] = profile.percentiles[2].map(|count| thousands(count.into()));
    if !profile.has_clients {
        return format!("{requests}, with no client named. The busiest minute has {most}.");
    }
    let clients = counted(total(Metric::Clients), "client");
    format!(
        "{requests} from {clients}. In their busiest minute, half of them send at most {median}, 99% at most {p99}, and the busiest {most}."
    )
}

/// `input` is what names the same traffic on a command line.
pub fn blocks(profile: &TrafficProfile, next_steps: &str) -> Vec<Block> {
    let counts = |label: &str, counts: &[u32]| {
        [label.to_owned()]
            .into_iter()
            .chain(counts.iter().map(|count| thousands((*count).into())))
            .collect::<Vec<_>>()
    };
    let shown = if profile.has_clients { 0 } else { 3 };
    let rows = WINDOWS
        .iter()
        .zip(&profile.percentiles)
        .map(|(window, percentiles)| counts(window, &percentiles[shown..]));
    let costs = profile.minute_costs.map(|costs| {
        let costs = costs[shown..].iter().copied().map(thousands);
        ["cost in a minute".to_owned()].into_iter().chain(costs).collect()
    });
    let header = ["busiest"].iter().chain(&["median", "p90", "p99", "most"][shown..]);
    let title = if profile.has_clients {
        "Requests in each client's busiest time, over all clients:"
    } else {
        "Requests in the busiest time:"
    };
    let mut blocks = vec![Table::new(1, header, rows.chain(costs)).titled(title)];
    if profile.has_clients {
        let rows = profile.busiest.iter().map(|busy| {
            let cost = profile.minute_costs.map(|_| thousands(busy.minute_cost));
            let totals = [thousands(busy.requests)].into_iter().chain(cost).collect();
            [counts(&busy.client, &busy.peaks), totals].concat()
        });
        let totals = ["in all"].into_iter().chain(profile.minute_costs.map(|_| "cost in a minute"));
        blocks.push(
            Table::new(1, ["client"].into_iter().chain(WINDOWS).chain(totals), rows)
                .titled("The busiest clients:"),
        );
    }
    if let (refused @ 1.., records) = profile.logged_429s {
        blocks.push(Block::Text(format!(
            "The server itself answered 429 to {} of these {} ({:.1}%).",
            thousands(refused),
            counted(records, "logged request"),
            refused as f64 * 100.0 / records as f64
        )));
    }
    blocks.push(Block::Text("Next, try a limit, or have one recommended:".to_owned()));
    blocks.push(Block::Code(next_steps.to_owned()));
    blocks
}

pub fn object(profile: &TrafficProfile) -> Value {
    let by_window = |values: [Value; 3]| json!({ "second": values[0], "ten_seconds": values[1], "minute": values[2] });
    let spread =
        |[p50, p90, p99, max]: [u64; 4]| json!({ "p50": p50, "p90": p90, "p99": p99, "max": max });
    let client = |busy: &BusiestClient| {
        let peaks = by_window(busy.peaks.map(Value::from));
        let cost = profile.minute_costs.map(|_| busy.minute_cost);
        json!({ "client": busy.client, "requests": busy.requests, "busiest": peaks, "cost_per_minute": cost })
    };
    json!({
        "busiest": by_window(profile.percentiles.map(|counts| spread(counts.map(u64::from)))),
        "clients": profile.busiest.iter().filter(|_| profile.has_clients).map(client).collect::<Value>(),
        "cost_per_minute": profile.minute_costs.map(spread),
        "logged_429s": profile.logged_429s.0,
    })
}

super::json::serialize_with!(TrafficProfile, object);

impl<'a> super::Report<'a> {
    /// The report of a run with no limits, led by how hard its clients push. It ends with
    /// `next_steps`, as commands to type.
    pub fn profile(
        draft: &'a crate::scenario::Draft,
        scenario: &'a crate::scenario::Scenario,
        results: &'a Results,
        profile: &'a TrafficProfile,
        next_steps: String,
    ) -> Self {
        let mut report = Self::run(draft, scenario, results);
        report.blocks = Box::new(move || blocks(profile, &next_steps));
        report.json = Box::new(move || {
            let mut summary = super::json::run(results);
            summary["profile"] = object(profile);
            summary
        });
        if let Some(page) = &mut report.page {
            (page.headline, page.headline_is_the_answer) = (finding(profile, results), true);
        }
        report
    }
}
