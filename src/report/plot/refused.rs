//! Who was refused: by group, and by client.

use std::cmp::Reverse;

use indexmap::IndexSet;
use ordered_float::OrderedFloat;

use super::bars::{self, Bar};
use super::figure::{Figure, Plot};
use super::scope::{MAX_POLICIES, scope_note};
use crate::model::{GroupId, Metric, thousands};
use crate::report::side_by_side::Alternative;
use crate::scenario::{ALL_TRAFFIC, Scenario};
use crate::study::Results;

const MAX_BARS: usize = 8;

pub fn by_group(results: &Results, width: f64) -> Option<Plot> {
    let policies: Vec<_> = Alternative::each(results).take(MAX_POLICIES).collect();
    let mut groups: Vec<_> = policies[0].groups().collect();
    if groups.len() < 2
        || policies.iter().all(|each| each.most(ALL_TRAFFIC, &Metric::Failed) == 0.0)
    {
        return None;
    }
    let mut subtitle = "Each bar is all of one group's requests.".to_owned();
    if groups.len() > MAX_BARS {
        groups.sort_by_cached_key(|group| {
            Reverse(
                policies.iter().map(|each| OrderedFloat(each.most(group, &Metric::Failed))).max(),
            )
        });
        subtitle += &format!(" The {MAX_BARS} groups with the most failures.");
    }
    let bars_of = |each: &Alternative| {
        let remark = |group| {
            format!(
                "{} of {} fail",
                each.shown(group, &Metric::FailRate),
                each.shown(group, &Metric::Requests)
            )
        };
        groups
            .iter()
            .take(MAX_BARS)
            .map(|group| Bar {
                name: (*group).to_owned(),
                bad: each.most(group, &Metric::FailRate),
                all: 1.0,
                remark: remark(group),
            })
            .collect()
    };
    let figure = Figure {
        name: "groups",
        width,
        title: "Whose requests fail".to_owned(),
        subtitle,
        legend: vec![],
    };
    Some(bars::draw(
        figure,
        ["failed", "succeeded"],
        &policies.iter().map(|each| (each.name(), bars_of(each))).collect::<Vec<_>>(),
    ))
}

/// Shows the same clients in the same order for every policy, taking each one's worst in turn.
pub fn by_client(scenario: &Scenario, results: &Results, width: f64) -> Option<Plot> {
    if results.rows[0].value(&Metric::Clients) <= Some(scenario.traffic.groups.len() as f64) {
        return None;
    }
    let lists = || results.details.iter().take(MAX_POLICIES).map(|details| &details.clients);
    let in_turn = (0..MAX_BARS).flat_map(|rank| lists().filter_map(move |list| list.get(rank)));
    let shown: IndexSet<_> = in_turn.map(|client| (client.group, client.client)).collect();
    let shown = || shown.iter().take(MAX_BARS.max(lists().len()));
    let find = |policy: usize, id| {
        results.details[policy].clients.iter().find(|client| (client.group, client.client) == id)
    };
    let drawn = shown().flat_map(|id| (0..lists().len()).filter_map(|policy| find(policy, *id)));
    let longest = drawn.map(|client| client.attempts).max()? as f64;
    let bars_of = |policy: usize| {
        let details = &results.details[policy];
        let listed: u64 = details.clients.iter().map(|client| client.rejected).sum();
        let is_whole =
            listed == details.timeline.bins.iter().map(|bin| bin.total.rejected).sum::<u64>();
        let bar = |&(group, client): &_| {
            let name =
                scenario.traffic.groups[GroupId::index(group)].client_name(client).into_owned();
            let Some(client) = find(policy, (group, client)) else {
                let remark = if is_whole { "none rejected" } else { "not among the most rejected" };
                return Bar { name, bad: 0.0, all: 0.0, remark: remark.to_owned() };
            };
            let [rejected, attempts] = [client.rejected, client.attempts];
            let remark = format!("{} of {} rejected", thousands(rejected), thousands(attempts));
            Bar { name, bad: rejected as f64 / longest, all: attempts as f64 / longest, remark }
        };
        (scenario.policies[policy].name.as_str(), shown().map(bar).collect())
    };
    let figure = Figure {
        name: "clients",
        width,
        title: "The most rejected clients".to_owned(),
        subtitle: format!("Each bar is all of one client's attempts.{}", scope_note(results)),
        legend: vec![],
    };
    let policies: Vec<_> = (0..lists().len()).map(bars_of).collect();
    Some(bars::draw(figure, ["rejected", "accepted"], &policies))
}
