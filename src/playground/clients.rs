//! Finds clients by name, and lists those that were rejected.

use std::borrow::Cow;
use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::engine::Record;
use crate::model::{ClientId, Error, GroupId, Verdict, thousands};
use crate::scenario::Scenario;
use crate::stats::{Details, RejectedClient};
use crate::study::{self, Results};
use crate::traffic::{Group, Traffic};

const MOST_SUGGESTED_OF_GROUP: usize = 100;
const MOST_LISTED: usize = 20_000;

fn names(group: &Group) -> impl Iterator<Item = (ClientId, Cow<'_, str>)> {
    let clients = (0..group.client_slots()).map(ClientId).filter(|client| group.is_named(*client));
    clients.map(|client| (client, group.client_name(client)))
}

pub fn named(traffic: &Traffic, name: &str) -> Option<(GroupId, ClientId)> {
    if name.is_empty() {
        return None;
    }
    traffic.each().find_map(|(id, group)| Some((id, names(group).find(|(_, own)| own == name)?.0)))
}

/// Some clients of each group, for the page to offer.
pub fn suggestions(traffic: &Traffic) -> Vec<Cow<'_, str>> {
    let some = traffic.groups.iter().flat_map(|group| names(group).take(MOST_SUGGESTED_OF_GROUP));
    some.map(|(_, name)| name).collect()
}

/// A run keeps only its most rejected clients, so finding them all means running it again.
fn count_again(scenario: &Scenario, policy: usize) -> Result<Vec<RejectedClient>, Error> {
    let groups = scenario.traffic.groups.iter();
    let mut counts: Vec<_> =
        groups.map(|group| vec![(0, 0); group.client_slots() as usize]).collect();
    study::observe(scenario, policy, &mut |record: &Record| {
        let request = record.attempt.request;
        let (attempts, rejected) = &mut counts[request.group.index()][request.client.index()];
        *attempts += 1;
        *rejected += u64::from(matches!(record.verdict, Verdict::Reject { .. }));
    })?;
    let mut clients = Vec::new();
    for ((id, group), counts) in scenario.traffic.each().zip(counts) {
        for (client, (attempts, rejected)) in (0..).map(ClientId).zip(counts) {
            if rejected > 0 && group.is_named(client) {
                clients.push(RejectedClient { group: id, client, attempts, rejected });
            }
        }
    }
    Ok(clients)
}

/// Each client that any policy rejected, the most rejected first. A lone client is not listed.
pub fn rejected(scenario: &Scenario, results: &Results) -> Result<Value, Error> {
    let (traffic, policies) = (&scenario.traffic, &scenario.policies);
    let mut rows: IndexMap<_, Vec<Option<(u64, u64)>>> = IndexMap::new();
    for (policy, details) in results.details.iter().enumerate() {
        let is_cut = details.clients.len() == Details::LISTED_CLIENTS;
        let clients = if is_cut { count_again(scenario, policy)? } else { details.clients.clone() };
        for RejectedClient { group, client, attempts, rejected } in clients {
            let row = rows.entry((group, client)).or_insert_with(|| vec![None; policies.len()]);
            row[policy] = Some((rejected, attempts));
        }
    }
    rows.sort_by_cached_key(|_, row| Reverse(row.iter().max().copied()));
    let notes = [
        (results.spread_rows.is_some(), "The log is replayed as logged.".to_owned()),
        (results.runs > 1, "The counts are from the first run.".to_owned()),
        (
            rows.len() > MOST_LISTED,
            format!("They are the most rejected of {}.", thousands(rows.len() as u64)),
        ),
    ];
    let notes: Vec<_> =
        notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note).collect();
    rows.truncate(if traffic.client_slots() > 1 { MOST_LISTED } else { 0 });
    let rows = rows.into_iter().map(|((group, client), counts)| {
        json!([traffic.groups[group.index()].client_name(client), counts])
    });
    Ok(json!({
        "policies": policies.iter().map(|policy| policy.name.as_str()).collect::<Value>(),
        "rows": rows.collect::<Value>(),
        "note": notes.join(" "),
    }))
}
