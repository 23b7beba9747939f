//! Ends a run as soon as it can no longer meet the requirements.

use crate::model::Metric;
use crate::scenario::{Comparison, Scenario};
use crate::stats::{RunStats, Totals};
use crate::study::batch::StopCondition;
use crate::study::results::Results;

/// The condition under which a run of one policy must end above a required ceiling. `sample` is a
/// whole run on the same requests, which tells how many requests and clients there are.
pub(super) fn cannot_qualify<'a>(
    scenario: &'a Scenario,
    position: usize,
    sample: Option<&Results>,
) -> Option<Box<StopCondition<'a>>> {
    // One bad run of several does not settle their interval.
    if scenario.runs > 1 {
        return None;
    }
    let (policy, traffic) = (&scenario.policies[position], &scenario.traffic);
    let has_closed_loop = traffic.groups.iter().any(|group| group.spec.arrivals.is_closed());
    // A client whose every request was shed is missing from the sample's count of clients.
    let has_shed =
        |sample: &&Results| sample.rows.iter().any(|row| row.value(&Metric::Shed) > Some(0.0));
    let sample = sample.filter(|sample| !has_closed_loop && !has_shed(sample));
    // Where an accepted attempt can be retried, the number still to be accepted has no bound.
    let retries_accepted = policy.metrics().contains(&Metric::TimedOut);
    let mut ceilings = Vec::new();
    for requirement in &scenario.expectations {
        let is_ceiling = matches!(
            requirement.comparison,
            Comparison::AtMost | Comparison::Below | Comparison::Equal
        );
        let group = traffic.each().find(|(_, group)| group.name == requirement.traffic);
        if !is_ceiling
            || !requirement.is_about(position, policy)
            || retries_accepted && requirement.metric == Metric::RejectRate
            || group.is_none() && requirement.traffic != crate::scenario::ALL_TRAFFIC
        {
            continue;
        }
        let row = sample
            .and_then(|sample| sample.rows.iter().find(|row| row.traffic == requirement.traffic));
        let total = |metric| row.and_then(|row| row.value(&metric)).unwrap_or(f64::INFINITY);
        let totals = Totals { requests: total(Metric::Requests), clients: total(Metric::Clients) };
        ceilings.push((requirement, group.map(|(id, _)| id), totals));
    }
    Some(Box::new(move |stats: &RunStats| {
        ceilings.iter().any(|(requirement, group, totals)| {
            stats.floor(&requirement.metric, *group, *totals) > requirement.bound
        })
    }))
}
