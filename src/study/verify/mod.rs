//! Replays a log that has decisions, and compares them with a policy's.

mod comparison;
mod findings;

pub use findings::{ComparedDecision, Mismatch, Verification};

use self::comparison::LogComparison;
use super::{RunOptions, run};
use crate::model::{Error, Metric, Span};
use crate::policy::Routing;
use crate::scenario::Scenario;
use crate::traffic::Spread;

/// Compares a log's decisions with a policy's. Build the scenario with [`Loader::decisions`](crate::Loader::decisions).
/// With no `reject_statuses`, a logged status is a rejection if it is the policy's own.
pub fn verify(scenario: &Scenario, reject_statuses: &[u16]) -> Result<Verification, Error> {
    let traffic = &*scenario.traffic;
    let ([policy], [group]) = (&scenario.policies[..], &traffic.groups[..]) else {
        return Err(Error::new("`verify` takes one log and one policy")
            .help("give one policy or one configuration, and stack limits with ` + `"));
    };
    let logged = group.log.as_deref().and_then(|log| Some((log, log.decisions.as_ref()?)));
    let (log, decisions) =
        logged.ok_or_else(|| Error::new("`verify` needs a log with decisions or statuses"))?;
    let rules = &policy.rules;
    if rules.replicas.views() > 1
        && !(rules.replicas.routing == Routing::RoundRobin && decisions.in_decision_order)
    {
        return Err(Error::new("the log does not say which replica took each request")
            .help("verify each replica's own log, without `replicas`"));
    }
    if rules.takes_leases() && policy.tiers.iter().any(|tier| tier.depth.is_some()) {
        let error = Error::new(
            "`verify` cannot tell how long a backend that `calls` a tier holds a request",
        );
        return Err(error.help("remove `calls`, and give the whole time as `backend.service`"));
    }
    // A limiter's own trace has the very times that it decided by, however round they are.
    let is_exact = decisions.in_decision_order || group.spread() == Some(Spread::None);
    let tick = if is_exact { Span::ZERO } else { log.summary.resolution };
    let replay = LogComparison::run(scenario, (log, decisions), reject_statuses, tick);
    if decisions.are_stamped_at_the_end && replay.has_delayed && replay.found.mismatches > 0 {
        let error = Error::new(
            "this policy delays requests, and `$msec` alone says only when their replies ended",
        );
        return Err(error.help("add request_time=$request_time to the log_format"));
    }
    if is_exact || group.spread().is_none() {
        return Ok(replay.found);
    }
    let results = run(scenario, &RunOptions::default())?;
    let rows = results
        .rows
        .first()
        .into_iter()
        .chain(results.spread_rows.iter().flat_map(|rows| rows.first()));
    let rejected =
        rows.filter_map(|row| row.value(&Metric::Rejected)).map(|rejected| rejected as u64);
    let Verification { requests, logged_rejections, .. } = replay.found;
    Ok(Verification {
        requests,
        logged_rejections,
        coarse: rejected.clone().min().zip(rejected.max()),
        ..Verification::default()
    })
}
