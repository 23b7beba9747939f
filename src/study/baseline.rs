//! Compares each policy with the baseline, request by request.
//!
//! A run keeps one bit for each request that failed. The traffic is then generated once more, to
//! find the client and the endpoint of each request whose bit differs.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Attempt, ClientId, Field, GroupId, Metric, Request};
use crate::stats::{BitSet, RunOutcome};
use crate::traffic::{ArrivalBatches, Traffic, TrafficSample};

/// How many requests end otherwise than they do under the baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeCounts {
    /// Requests that fail under this policy, and succeed under the baseline.
    pub newly_failed: u64,
    /// Requests that succeed under this policy, and fail under the baseline.
    pub newly_succeeded: u64,
}

impl std::ops::AddAssign for ChangeCounts {
    fn add_assign(&mut self, other: Self) {
        self.newly_failed += other.newly_failed;
        self.newly_succeeded += other.newly_succeeded;
    }
}

/// A client and the id of an endpoint.
pub(crate) type ChangeKey = (GroupId, ClientId, Option<u32>);

/// The changes of one policy, in no order.
pub(crate) type PolicyChanges = FxHashMap<ChangeKey, ChangeCounts>;

/// The changes of one traffic group under one policy.
#[derive(Clone, Default)]
struct GroupChanges {
    counts: ChangeCounts,
    clients_newly_failed: BitSet,
}

pub(crate) fn endpoint_name(traffic: &Traffic, id: u32) -> Cow<'_, str> {
    traffic.field_index[&Field::Endpoint].shown(&Field::Endpoint, id)
}

/// Fills in the metrics of the comparison in one run of every policy. With `keep_changes`, it
/// also gives each policy's changes by client and endpoint.
pub(super) fn compare_with_baseline(
    traffic: &Traffic,
    sample: TrafficSample,
    outcomes: &mut [&mut RunOutcome],
    baseline: usize,
    keep_changes: bool,
) -> Vec<PolicyChanges> {
    let failures: Vec<_> =
        outcomes.iter_mut().map(|outcome| std::mem::take(&mut outcome.failed_requests)).collect();
    let differing: Vec<_> =
        (0..failures.len()).filter(|&policy| failures[policy] != failures[baseline]).collect();
    let mut by_group = vec![vec![GroupChanges::default(); traffic.groups.len()]; outcomes.len()];
    let mut kept = vec![PolicyChanges::default(); if keep_changes { outcomes.len() } else { 0 }];
    let mut serials = vec![0; traffic.groups.len()];
    let mut compare = |request: &Request| {
        let group = request.group.index();
        let serial = serials[group];
        serials[group] += 1;
        for &policy in &differing {
            let fails = failures[policy][group].contains(serial);
            if fails == failures[baseline][group].contains(serial) {
                continue;
            }
            let change =
                ChangeCounts { newly_failed: fails.into(), newly_succeeded: (!fails).into() };
            let changes = &mut by_group[policy][group];
            changes.counts += change;
            if fails {
                changes.clients_newly_failed.insert(request.client.0.into());
            }
            if let Some(kept) = kept.get_mut(policy) {
                let endpoints = &traffic.field_index[&Field::Endpoint];
                let endpoint = endpoints.id(&Attempt::first(*request, serial));
                *kept.entry((request.group, request.client, endpoint)).or_default() += change;
            }
        }
    };
    // A closed loop's requests depend on the policy. They are not in these batches.
    let mut batches = ArrivalBatches::new(traffic, sample);
    while !differing.is_empty()
        && let Some(batch) = batches.next_batch()
    {
        batch.iter().for_each(&mut compare);
    }
    for (outcome, changes) in outcomes.iter_mut().zip(&by_group) {
        record(traffic, changes, outcome);
    }
    kept
}

/// Sets the metrics in the row of each open group, and in the row that covers them all.
fn record(traffic: &Traffic, changes: &[GroupChanges], outcome: &mut RunOutcome) {
    let mut set = |scope: usize, counts: ChangeCounts, clients: usize| {
        let row = &mut outcome.scopes[scope];
        let has_clients =
            row.iter().any(|(metric, value)| *metric == Metric::Clients && value.is_some());
        for (metric, value) in row {
            match metric {
                Metric::NewlyFailed => *value = Some(counts.newly_failed as f64),
                Metric::NewlySucceeded => *value = Some(counts.newly_succeeded as f64),
                Metric::ClientsNewlyFailed if has_clients => *value = Some(clients as f64),
                _ => {}
            }
        }
    };
    // A client of a log that feeds several groups counts once in `all`.
    let logs_overlap = traffic.groups.iter().filter(|group| group.log.is_some()).count() > 1;
    let (mut total, mut distinct, mut logged) = (None, 0, FxHashSet::default());
    for (index, (group, changes)) in traffic.groups.iter().zip(changes).enumerate() {
        if group.spec.arrivals.is_closed() {
            continue;
        }
        let clients = changes.clients_newly_failed.iter().map(|client| ClientId(client as u32));
        let clients: Vec<_> = clients.filter(|client| group.is_named(*client)).collect();
        set(index + 1, changes.counts, clients.len());
        *total.get_or_insert_default() += changes.counts;
        if logs_overlap && group.log.is_some() {
            logged.extend(clients.into_iter().map(|client| group.client_name(client)));
        } else {
            distinct += clients.len();
        }
    }
    if let Some(total) = total {
        set(0, total, distinct + logged.len());
    }
}
