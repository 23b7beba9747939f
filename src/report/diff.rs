//! What `diff` says: which clients and endpoints a change of policy hurts or helps.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::side_by_side::Alternative;
use super::{Block, Report, Table, json, run};
use crate::model::{Metric, counted, thousands};
use crate::scenario::{ALL_TRAFFIC, Draft, Scenario};
use crate::study::{ChangeCounts, ChangeKey, PolicyChanges, Results, endpoint_name};

const ROWS_SHOWN: usize = 10;
const ROWS_IN_JSON: usize = 100;

/// The clients or the endpoints that changed most, and how many changed in all.
struct Ranking<'a> {
    noun: &'static str,
    top: Vec<(Cow<'a, str>, ChangeCounts)>,
    total: usize,
}

impl<'a> Report<'a> {
    /// The report of [`Scenario::diff`], which leads with who and what changed.
    pub fn diff(draft: &'a Draft, scenario: &'a Scenario, results: &'a Results) -> Self {
        let mut report = Self::run(draft, scenario, results);
        report.blocks = Box::new(move || blocks(scenario, results));
        report.json = Box::new(move || object(scenario, results));
        if let Some(page) = &mut report.page {
            page.headline = headline(scenario, results);
            page.headline_is_the_answer = true;
        }
        report.with_command("diff scenario.toml".to_owned())
    }
}

/// Each policy apart from the baseline.
fn compared<'a>(
    scenario: &Scenario,
    results: &'a Results,
) -> impl Iterator<Item = Alternative<'a>> {
    Alternative::each(results).filter(|each| Some(each.policy) != scenario.baseline())
}

fn headline(scenario: &Scenario, results: &Results) -> String {
    let baseline = scenario.baseline().map_or("", |baseline| &scenario.policies[baseline].name);
    let sentence = |each: Alternative| {
        let is_known = |metric| each.estimates(ALL_TRAFFIC, &metric)[0].is_some();
        let amount = |metric: Metric, noun: &str| match each.shown(ALL_TRAFFIC, &metric) {
            one if one == "1" => format!("1 {noun}"),
            several => format!("{several} {noun}s"),
        };
        let change = format!("Going from `{baseline}` to `{}`", each.name());
        if !is_known(Metric::NewlyFailed) {
            return format!(
                "{change} changes which requests a closed loop makes, so they cannot be compared one by one."
            );
        }
        if [Metric::NewlyFailed, Metric::NewlySucceeded]
            .iter()
            .all(|metric| each.most(ALL_TRAFFIC, metric) == 0.0)
        {
            return format!("{change} changes the outcome of no request.");
        }
        let clients = if is_known(Metric::ClientsNewlyFailed)
            && each.most(ALL_TRAFFIC, &Metric::NewlyFailed) > 0.0
        {
            format!(" from {}", amount(Metric::ClientsNewlyFailed, "client"))
        } else {
            String::new()
        };
        format!(
            "{change} newly fails {}{clients}, and newly lets {} succeed.",
            amount(Metric::NewlyFailed, "request"),
            each.shown(ALL_TRAFFIC, &Metric::NewlySucceeded),
        )
    };
    compared(scenario, results).map(sentence).collect::<Vec<_>>().join(" ")
}

/// Adds the changes up by some part of their key.
fn summed<K: Hash + Eq>(
    changes: &PolicyChanges,
    part: impl Fn(&ChangeKey) -> Option<K>,
) -> Vec<(K, ChangeCounts)> {
    let mut sums = FxHashMap::<K, ChangeCounts>::default();
    for (key, counts) in changes {
        if let Some(part) = part(key) {
            *sums.entry(part).or_default() += *counts;
        }
    }
    sums.into_iter().collect()
}

fn ranking<'a, K: Ord + Copy>(
    noun: &'static str,
    mut sums: Vec<(K, ChangeCounts)>,
    most: usize,
    name: impl Fn(K) -> Cow<'a, str>,
) -> Ranking<'a> {
    let total = sums.len();
    // Those that are only helped would otherwise all come after the last one that is hurt.
    let helped = most.min(total) / 3;
    sums.sort_unstable_by_key(|&(key, counts)| (Reverse(counts), key));
    let mut top: IndexMap<_, _> = sums.iter().copied().take(most - helped).enumerate().collect();
    let rest = sums.iter().copied().enumerate().skip(top.len());
    let mut rest: Vec<_> = rest.collect();
    rest.sort_unstable_by_key(|&(rank, (_, counts))| {
        (Reverse(counts.newly_succeeded.saturating_sub(counts.newly_failed)), rank)
    });
    top.extend(rest.into_iter().take(helped));
    top.sort_unstable_keys();
    Ranking {
        noun,
        top: top.into_values().map(|(key, counts)| (name(key), counts)).collect(),
        total,
    }
}

fn rankings<'a>(scenario: &'a Scenario, changes: &PolicyChanges, most: usize) -> [Ranking<'a>; 2] {
    let traffic = &*scenario.traffic;
    // Groups that replay one log share their clients, who are listed under the first of them.
    let log_of = |group: usize| traffic.groups[group].log.as_ref().map(std::sync::Arc::as_ptr);
    let owner = |group: usize| match log_of(group) {
        Some(log) => (0..group).find(|other| log_of(*other) == Some(log)).unwrap_or(group),
        None => group,
    };
    let clients = summed(changes, |&(group, client, _)| {
        traffic.groups[group.index()].is_named(client).then(|| (owner(group.index()), client))
    });
    let endpoints = summed(changes, |(.., endpoint)| *endpoint);
    [
        ranking("client", clients, most, |(group, client)| {
            traffic.groups[group].client_name(client)
        }),
        ranking("endpoint", endpoints, most, |id| endpoint_name(traffic, id)),
    ]
}

fn blocks(scenario: &Scenario, results: &Results) -> Vec<Block> {
    let mut blocks = Vec::from_iter(run::expectations(results));
    let reading = if results.spread_rows.is_some() { ", as logged" } else { "" };
    let run = if results.runs > 1 { ", in the first run" } else { "" };
    for each in compared(scenario, results) {
        let Some(changes) = results.changes.get(each.policy) else { continue };
        for Ranking { noun, top, total } in rankings(scenario, changes, ROWS_SHOWN) {
            // Made-up traffic with no endpoints sends everything to `/`.
            if top.is_empty() || total == 1 && top[0].0 == "/" {
                continue;
            }
            let all = counted(total as u64, noun);
            let which = if total > top.len() {
                format!("The most hurt and the most helped of the {all}")
            } else {
                format!("The {all}")
            };
            let rows = top.into_iter().map(|(name, counts)| {
                vec![
                    name.into_owned(),
                    thousands(counts.newly_failed),
                    thousands(counts.newly_succeeded),
                ]
            });
            let title = format!("{which} that `{}` changes{reading}{run}:", each.name());
            blocks
                .push(Table::new(1, [noun, "newly_failed", "newly_succeeded"], rows).titled(title));
        }
    }
    blocks.extend(run::table(results));
    blocks
}

fn object(scenario: &Scenario, results: &Results) -> Value {
    let mut object = json::run(results);
    object["baseline"] =
        json!(scenario.baseline().map(|baseline| &scenario.policies[baseline].name));
    let changes = compared(scenario, results).filter_map(|each| {
        let mut changes = json!({ "policy": each.name() });
        for Ranking { noun, top, .. } in rankings(scenario, results.changes.get(each.policy)?, ROWS_IN_JSON) {
            let row = |(name, counts): (Cow<str>, ChangeCounts)| {
                json!({ noun: name, "newly_failed": counts.newly_failed, "newly_succeeded": counts.newly_succeeded })
            };
            changes[format!("{noun}s")] = top.into_iter().map(row).collect();
        }
        Some(changes)
    });
    object["changes"] = changes.collect();
    object
}
