//! A few attempts seen close up, with the limiter's own level around them.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::levels::{LevelCurve, LevelProbe, level_curve};
use super::{Results, observe};
use crate::engine::Record;
use crate::limiter::Level;
use crate::model::{Attempt, ClientId, Error, GroupId, Instant, Metric, Span};
use crate::scenario::Scenario;

/// A report has no close-up of a larger run, which would have to be run twice more.
const MOST_ATTEMPTS_IN_REPORT: f64 = 60_000.0;
const MOST_SHOWN: usize = 200;
const MOST_IN_EXCERPT: usize = 60;
/// How many of a client's attempts are kept on each side of its first rejection.
const MOST_KEPT: usize = 10_000;
const MOST_LANES: usize = 8;

/// The attempts of a small run, or some of one client's, under each policy.
pub struct Trace {
    pub span: RangeInclusive<Instant>,
    /// Whose attempts these are, if they are one client's.
    pub client: Option<(GroupId, ClientId)>,
    /// For the first few policies.
    pub lanes: Vec<Lane>,
}

/// One policy's part of a [`Trace`].
pub struct Lane {
    pub records: Vec<Record>,
    /// The limit whose level is followed, and an attempt with the key.
    pub followed: Option<(usize, Attempt)>,
    /// In time order; an instant comes twice where the level jumps.
    pub levels: Vec<(Instant, Level)>,
    pub window_edges: Vec<Instant>,
}

fn sender(record: &Record) -> (GroupId, ClientId) {
    (record.attempt.request.group, record.attempt.request.client)
}

fn has_more_attempts(results: &Results, most: f64) -> bool {
    results.totals().any(|row| row.value(&Metric::Attempts) > Some(most))
}

/// The close-up for a report. `None` for a run that is too large, or has nothing to show.
pub fn trace(scenario: &Scenario, results: &Results) -> Result<Option<Trace>, Error> {
    let has_limits = scenario.policies.iter().any(|policy| !policy.rules.limits.is_empty());
    let most = if has_limits { MOST_ATTEMPTS_IN_REPORT } else { MOST_SHOWN as f64 };
    if scenario.policies.len() > MOST_LANES || has_more_attempts(results, most) {
        return Ok(None);
    }
    trace_of(scenario, results, None)
}

/// One client's attempts. With no client given, it is all attempts if they are few, and otherwise
/// those of the most rejected client. `results` has details. `None` if there are no attempts.
pub fn trace_of(
    scenario: &Scenario,
    results: &Results,
    mut client: Option<(GroupId, ClientId)>,
) -> Result<Option<Trace>, Error> {
    if client.is_none() && has_more_attempts(results, MOST_SHOWN as f64) {
        let firsts = results.details.iter().filter_map(|details| details.clients.first());
        client = firsts.max_by_key(|most| most.rejected).map(|most| (most.group, most.client));
        if client.is_none() {
            observe(scenario, 0, &mut |record: &Record| {
                client.get_or_insert(sender(record));
            })?;
        }
    }
    let policies = 0..scenario.policies.len().min(MOST_LANES);
    let runs = policies.into_par_iter().map(|policy| records_of(scenario, policy, client, None));
    let mut runs = runs.collect::<Result<Vec<_>, _>>()?;
    let shown = excerpt(&runs);
    for (policy, records) in runs.iter_mut().enumerate() {
        // Under this policy the client's first rejection comes much later, or never.
        if records.len() >= MOST_KEPT && records[0].time >= *shown.start() {
            *records = records_of(scenario, policy, client, Some(*shown.start()))?;
        }
    }
    let shown = excerpt(&runs);
    for records in &mut runs {
        records.retain(|record| shown.contains(&record.time));
        records.truncate(2 * MOST_SHOWN);
    }
    let times = || runs.iter().flatten().map(|record| record.time);
    let (Some(start), Some(end)) = (times().min(), times().max()) else { return Ok(None) };
    let least_margin = if client.is_none() || start == end { Span::SECOND } else { Span::ZERO };
    let margin = Span::from_nanos((end - start).nanos() / 25).max(least_margin);
    let span = start.earlier_by(margin).max(scenario.traffic.origin)..=end + margin;
    let lanes = runs.into_par_iter().enumerate();
    let lanes = lanes.map(|(policy, records)| lane(scenario, policy, records, &span));
    Ok(Some(Trace { lanes: lanes.collect::<Result<_, _>>()?, span, client }))
}

/// A client's records around its first rejection, or else those from a given time on.
fn records_of(
    scenario: &Scenario,
    policy: usize,
    client: Option<(GroupId, ClientId)>,
    from: Option<Instant>,
) -> Result<Vec<Record>, Error> {
    let (mut records, mut is_sliding) = (VecDeque::new(), from.is_none());
    observe(scenario, policy, &mut |record: &Record| {
        let is_theirs = client.is_none_or(|client| sender(record) == client);
        if !is_theirs || from.is_some_and(|from| record.time < from) {
            return;
        }
        is_sliding &= record.reply.status.is_none();
        if is_sliding && records.len() == MOST_KEPT {
            records.pop_front();
        }
        if records.len() < 2 * MOST_KEPT {
            records.push_back(*record);
        }
    })?;
    Ok(records.into())
}

/// All of it if that fits, and else from a little before the first rejection.
fn excerpt(lanes: &[Vec<Record>]) -> RangeInclusive<Instant> {
    if lanes.iter().all(|records| records.len() <= MOST_SHOWN) {
        return Instant::EPOCH..=Instant::NEVER;
    }
    let lead_in = |records: &Vec<Record>| {
        let first = records.iter().position(|record| record.reply.status.is_some())?;
        Some(records[first.saturating_sub(MOST_IN_EXCERPT / 3)].time)
    };
    let start = lanes.iter().filter_map(lead_in).min().unwrap_or(Instant::EPOCH);
    let full_at = |records: &Vec<Record>| {
        Some(records.iter().filter(|record| record.time >= start).nth(MOST_IN_EXCERPT)?.time)
    };
    start..=lanes.iter().filter_map(full_at).min().unwrap_or(Instant::NEVER)
}

/// Follows the limit that first rejects one of the records. Replicas have no one level to follow.
fn lane(
    scenario: &Scenario,
    policy: usize,
    records: Vec<Record>,
    span: &RangeInclusive<Instant>,
) -> Result<Lane, Error> {
    let telling = records.iter().find(|record| record.reply.status.is_some()).or(records.first());
    let probe = telling.and_then(|&Record { attempt, replica, reply, .. }| {
        let has_one_level = scenario.policies[policy].rules.replicas.views() == 1;
        has_one_level.then_some(LevelProbe { limit: reply.described?.0, attempt, replica })
    });
    let times = records.iter().map(|record| record.time);
    let curve = probe.map(|probe| level_curve(scenario, policy, probe, span, times));
    let LevelCurve { levels, window_edges } = curve.transpose()?.unwrap_or_default();
    let followed = probe.map(|probe| (probe.limit, probe.attempt));
    Ok(Lane { records, followed, levels, window_edges })
}
