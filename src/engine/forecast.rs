//! Tells from the first millions of attempts that a run would never finish.

use super::Policy;
use super::world::World;
use crate::model::thousands;
use crate::traffic::{ClientBehaviour, Traffic};

/// A run is refused if it is on course for more attempts than this.
const MAX_ATTEMPTS: f64 = 2e10;
/// No forecast is made from fewer attempts.
const SAMPLE: u64 = 5_000_000;
/// Retries are blamed only when there are this many attempts for each request.
const RUNAWAY_AMPLIFICATION: f64 = 100.0;
/// Past either of these, the requests that are still open are expected to use all their attempts.
const HOPELESS_ATTEMPTS: u64 = 100_000_000;
const HOPELESS_AMPLIFICATION: f64 = 10_000.0;

/// What keeps the run from finishing, and the cure. `attempts` are those at every service so far.
pub fn why_endless(
    world: &World,
    traffic: &Traffic,
    policy: &Policy,
    attempts: u64,
) -> Option<(String, &'static str)> {
    if attempts < SAMPLE {
        return None;
    }
    endless_retries(world, traffic, policy, attempts).or_else(|| endless_loop(world, traffic))
}

fn endless_retries(
    world: &World,
    traffic: &Traffic,
    policy: &Policy,
    attempts: u64,
) -> Option<(String, &'static str)> {
    let flow = world.front.stats.flow();
    let amplification = attempts as f64 / flow.requests as f64;
    if amplification < RUNAWAY_AMPLIFICATION * (world.depth + 1) as f64 {
        return None;
    }
    let mut forecast = amplification * traffic.expected_requests();
    if attempts >= HOPELESS_ATTEMPTS || amplification >= HOPELESS_AMPLIFICATION {
        let most = |caller: &ClientBehaviour| f64::from(caller.most_attempts());
        let of_clients = policy.behaviour.iter().map(most).fold(1.0, f64::max);
        let of_tiers: f64 = policy.tiers.iter().map(|tier| most(&tier.caller)).product();
        forecast += (flow.requests - flow.succeeded - flow.failed) as f64 * of_clients * of_tiers;
    }
    let cure = match world.depth {
        0 => "lower `retry.attempts`, or give `retry` a `deadline` or a `budget`",
        _ => {
            "retries multiply along a chain: lower `retry.attempts` in the groups and in each `calls`, or give them a `deadline` or a `budget`"
        }
    };
    let what = format!(
        "each request has made {} attempts so far, and the run is on course for more than 20 billion",
        thousands(amplification as u64)
    );
    (forecast > MAX_ATTEMPTS).then_some((what, cure))
}

fn endless_loop(world: &World, traffic: &Traffic) -> Option<(String, &'static str)> {
    traffic.each().zip(&world.front.callers).find_map(|((id, group), caller)| {
        let workers = caller.workers.as_ref()?;
        let (flow, latest) = world.front.stats.progress(id);
        let rate = flow.requests as f64 / (latest - workers.active.start).seconds();
        let forecast = rate * (workers.active.end - workers.active.start).seconds();
        // A job with a `total` was measured against the limit before the run.
        if flow.requests < SAMPLE / 10 || workers.has_total() || forecast <= MAX_ATTEMPTS {
            return None;
        }
        let what = format!(
            "the closed loop of `traffic.{}` sends {} requests a second, and is on course for more than 20 billion",
            group.name,
            thousands(rate as u64)
        );
        Some((what, "lower `duration` or `clients`, or give its arrivals a longer `think` or a `total`"))
    })
}
