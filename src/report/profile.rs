//! How hard clients push, for someone who has yet to choose a limit.

use serde_json::{Value, json};

use super::side_by_side::Alternative;
use super::{Block, Table};
use crate::model::{Metric, counted, thousands};
use crate::scenario::ALL_TRAFFIC;
use crate::study::{Results, TrafficProfile};

const WINDOWS: [&str; 3] = ["second", "10 s", "minute"];

pub fn finding(pressure: &TrafficProfile, results: &Results) -> String {
    let total = |metric| Alternative { results, policy: 0 }.most(ALL_TRAFFIC, &metric) as u64;
    let requests = counted(total(Metric::Requests), "request");
    let [median, _, p99, most] = pressure.percentiles[2].map(|count| thousands(count.into()));
    if !pressure.has_clients {
        return format!("{requests}, with no client named. The busiest minute has {most}.");
    }
    let clients = counted(total(Metric::Clients), "client");
    format!(
        "{requests} from {clients}. In their busiest minute, half of them send at most {median}, 99% at most {p99}, and the busiest {most}."
    )
}

/// `input` is what names the same traffic on a command line.
pub fn blocks(pressure: &TrafficProfile, input: &str) -> Vec<Block> {
    let counts = |label: &str, counts: &[u32]| {
        [label.to_owned()]
            .into_iter()
            .chain(counts.iter().map(|count| thousands((*count).into())))
            .collect::<Vec<_>>()
    };
    let shown = if pressure.has_clients { 0 } else { 3 };
    let rows = WINDOWS
        .iter()
        .zip(&pressure.percentiles)
        .map(|(window, percentiles)| counts(window, &percentiles[shown..]));
    let header = ["busiest"].iter().chain(&["median", "p90", "p99", "most"][shown..]);
    let title = if pressure.has_clients {
        "Requests in each client's busiest time, over all clients:"
    } else {
        "Requests in the busiest time:"
    };
    let mut blocks = vec![Table::new(1, header, rows).titled(title)];
    if pressure.has_clients {
        let rows = pressure.busiest.iter().map(|push| {
            [counts(&push.client, &push.peaks), vec![thousands(push.requests)]].concat()
        });
        blocks.push(
            Table::new(1, ["client"].into_iter().chain(WINDOWS).chain(["in all"]), rows)
                .titled("The busiest clients:"),
        );
    }
    let (policy, burst) = (pressure.first_policy(), pressure.percentiles[2][3].clamp(10, 1_000));
    let goal = if pressure.has_clients { "client_reject_rate" } else { "reject_rate" };
    blocks.push(Block::Text(
        "Next, try a limit, or find the smallest burst that spares 99%:".to_owned(),
    ));
    blocks.push(Block::Code(format!(
        "ratesim run {input} --policy '{policy}'\nratesim tune {input} --policy '{policy}' --vary burst=1..{burst} --require '{goal} <= 1%'"
    )));
    blocks
}

pub fn object(pressure: &TrafficProfile) -> Value {
    let by_window = |values: [Value; 3]| json!({ "second": values[0], "ten_seconds": values[1], "minute": values[2] });
    let percentiles = pressure
        .percentiles
        .map(|[p50, p90, p99, max]| json!({ "p50": p50, "p90": p90, "p99": p99, "max": max }));
    let busiest = pressure.busiest.iter().filter(|_| pressure.has_clients);
    let busiest = busiest.map(|push| json!({ "client": push.client, "requests": push.requests, "busiest": by_window(push.peaks.map(Value::from)) }));
    json!({ "busiest": by_window(percentiles), "clients": busiest.collect::<Value>() })
}

super::json::serialize_with!(TrafficProfile, object);

impl<'a> super::Report<'a> {
    /// The report of a run with no limits, led by how hard its clients push. `input` is what
    /// names the same traffic in the commands that it suggests.
    pub fn profile(
        draft: &'a crate::scenario::Draft,
        scenario: &'a crate::scenario::Scenario,
        results: &'a Results,
        profile: &'a TrafficProfile,
        input: String,
    ) -> Self {
        let mut report = Self::run(draft, scenario, results);
        report.blocks = Box::new(move || blocks(profile, &input));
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
