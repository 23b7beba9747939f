//! A few attempts seen close up, with the limiter's own level around them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::replayer::{Replayed, Replayer};
use super::{Results, observe};
use crate::engine::{Policy, Record};
use crate::limiter::Level;
use crate::model::{Attempt, ClientId, Error, GroupId, Instant, Metric, Span};
use crate::scenario::Scenario;

/// A larger run is not looked at closely.
const MOST_KEPT: f64 = 60_000.0;
const MOST_SHOWN: usize = 200;
const MOST_IN_EXCERPT: usize = 60;
const MOST_LANES: usize = 8;
const LEVEL_SAMPLES: u64 = 160;

pub struct Trace {
    pub span: RangeInclusive<Instant>,
    /// Whose attempts these are, where all would be too many.
    pub client: Option<(GroupId, ClientId)>,
    /// By policy.
    pub lanes: Vec<Lane>,
}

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

/// `results` has details. `None` for a run that is too large, or has nothing to show.
pub fn trace(scenario: &Scenario, results: &Results) -> Result<Option<Trace>, Error> {
    if scenario.policies.len() > MOST_LANES
        || results.totals().any(|row| row.value(&Metric::Attempts) > Some(MOST_KEPT))
    {
        return Ok(None);
    }
    let runs = (0..scenario.policies.len()).into_par_iter().map(|policy| {
        let mut records = Vec::new();
        observe(scenario, policy, &mut |record: &Record| records.push(*record)).map(|()| records)
    });
    let runs = runs.collect::<Result<Vec<_>, _>>()?;
    let Some(first) = runs.iter().flatten().next() else { return Ok(None) };
    let most_rejected = results
        .details
        .iter()
        .filter_map(|details| details.clients.first())
        .max_by_key(|client| client.rejected);
    let is_large = runs.iter().any(|records| records.len() > MOST_SHOWN);
    if is_large && scenario.policies.iter().all(|policy| policy.rules.limits.is_empty()) {
        return Ok(None);
    }
    let client =
        is_large.then(|| most_rejected.map_or(sender(first), |most| (most.group, most.client)));
    let is_theirs = |record: &&Record| client.is_none_or(|client| sender(record) == client);
    let theirs: Vec<Vec<_>> =
        runs.iter().map(|records| records.iter().filter(is_theirs).collect()).collect();
    let shown = excerpt(&theirs);
    let times =
        || theirs.iter().flatten().map(|record| record.time).filter(|time| shown.contains(time));
    let (Some(start), Some(end)) = (times().min(), times().max()) else { return Ok(None) };
    let margin =
        Span::from_nanos(((end - start).nanos() / 25).max(if client.is_none() || start == end {
            Span::SECOND.nanos()
        } else {
            0
        }));
    let span = start.earlier_by(margin).max(scenario.traffic.origin)..=end + margin;
    let lanes = scenario.policies.iter().zip(&runs).zip(&theirs).map(|((policy, all), theirs)| {
        let records = theirs
            .iter()
            .filter(|record| shown.contains(&record.time))
            .take(2 * MOST_SHOWN)
            .map(|record| **record)
            .collect();
        lane(scenario, policy, all, records, &span)
    });
    Ok(Some(Trace { lanes: lanes.collect(), span, client }))
}

/// All of it if that fits, and else from a little before the first rejection.
fn excerpt(lanes: &[Vec<&Record>]) -> RangeInclusive<Instant> {
    if lanes.iter().all(|records| records.len() <= MOST_SHOWN) {
        return Instant::EPOCH..=Instant::NEVER;
    }
    let lead_in = |records: &Vec<&Record>| {
        let first = records.iter().position(|record| record.reply.status.is_some())?;
        Some(records[first.saturating_sub(MOST_IN_EXCERPT / 3)].time)
    };
    let start = lanes.iter().filter_map(lead_in).min().unwrap_or(Instant::EPOCH);
    let full_at = |records: &Vec<&Record>| {
        Some(records.iter().filter(|record| record.time >= start).nth(MOST_IN_EXCERPT)?.time)
    };
    start..=lanes.iter().filter_map(full_at).min().unwrap_or(Instant::NEVER)
}

/// Decides every attempt again, and reads the level in between.
fn lane(
    scenario: &Scenario,
    policy: &Policy,
    all: &[Record],
    records: Vec<Record>,
    span: &RangeInclusive<Instant>,
) -> Lane {
    let telling = records.iter().find(|record| record.reply.status.is_some()).or(records.first());
    let followed = telling
        .and_then(|record| Some((record.reply.described?.0, record.attempt)))
        .filter(|_| policy.rules.replicas.views() == 1);
    let Some((limit, attempt)) = followed else {
        return Lane { records, followed, levels: Vec::new(), window_edges: Vec::new() };
    };
    let mut replayer = Replayer::new(scenario, policy);
    let length = (*span.end() - *span.start()).nanos();
    let even = (0..=LEVEL_SAMPLES)
        .map(|sample| *span.start() + Span::from_nanos(length / LEVEL_SAMPLES * sample));
    let mut samples: BTreeSet<_> = even.chain(records.iter().map(|record| record.time)).collect();
    let (mut levels, mut edges) = (Vec::new(), BTreeSet::new());
    let mut undecided = all.iter().peekable();
    while let Some(now) = samples.pop_first() {
        for includes_now in [false, true] {
            while let Some(record) =
                undecided.next_if(|record| record.time < now || includes_now && record.time == now)
            {
                let released = record.ending.map_or(record.time, |ending| ending.released);
                replayer.send(Replayed::new(record.attempt, Some(released)), record.time);
            }
            levels.extend(replayer.level(limit, &attempt, now).map(|level| (now, level)));
        }
        let edge = levels
            .last()
            .and_then(|(_, level): &(_, Level)| level.window_end)
            .filter(|edge| *edge > now && span.contains(edge));
        if let Some(edge) = edge.filter(|edge| edges.len() < MOST_SHOWN && edges.insert(*edge)) {
            samples.extend(
                [Instant::from_nanos(edge.nanos() - 1), edge]
                    .into_iter()
                    .filter(|sample| *sample > now),
            );
        }
    }
    Lane { records, followed, levels, window_edges: edges.into_iter().collect() }
}
