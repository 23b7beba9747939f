//! Whether a limiter's answer is one that the policy allows.

use super::protocol::TestAnswer;
use crate::blackbox::keyed_policy::{KeyedPolicy, KeyedRequest, Prediction};

/// The part of an answer that is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WrongAnswer {
    /// The limiter accepted what the policy rejects, or the reverse.
    Decision,
    /// The delay is more than a millisecond from the policy's.
    Delay,
    /// A retry after `retry_after_ms` would be rejected.
    RetryTooEarly,
    /// `retry_after_ms` is more than the true wait rounded up to a whole second.
    RetryTooLate,
}

/// How many of a trace's last instants are tried at another time.
const INSTANTS_MOVED: usize = 48;

/// `tolerance_ms` widens the bounds on a delay and on a wait.
pub fn fault(prediction: &Prediction, got: &TestAnswer, tolerance_ms: u64) -> Option<WrongAnswer> {
    let tolerance = tolerance_ms as f64;
    if got.accept != prediction.accepted {
        return Some(WrongAnswer::Decision);
    }
    if got.accept {
        let is_off = (got.delay_ms? - prediction.delay.seconds() * 1e3).abs() > 1.0 + tolerance;
        return is_off.then_some(WrongAnswer::Delay);
    }
    // The retry reads a clock of whole milliseconds.
    let told = (got.retry_after_ms? - 1e-3).ceil();
    match TestAnswer::of(prediction).retry_after_ms {
        Some(wait) if told > ((wait + tolerance) / 1e3).ceil() * 1e3 => {
            Some(WrongAnswer::RetryTooLate)
        }
        Some(wait) if told + tolerance >= wait => None,
        _ => Some(WrongAnswer::RetryTooEarly),
    }
}

/// Whether moving one request by at most the tolerance makes the policy decide the whole trace as
/// the limiter did, which is as the policy does except for the last answer. Requests keep their
/// order, so the one that moves pushes along any that it meets.
pub fn is_excused(
    policy: &KeyedPolicy,
    trace: &[KeyedRequest],
    got: &TestAnswer,
    tolerance_ms: u64,
) -> bool {
    let mut decisions: Vec<_> =
        policy.predictions(trace).map(|prediction| prediction.accepted).collect();
    decisions.pop();
    let agrees = |moved: &[KeyedRequest]| {
        policy.predictions(moved).enumerate().all(|(position, prediction)| {
            match decisions.get(position) {
                Some(accepted) => prediction.accepted == *accepted,
                None => fault(&prediction, got, tolerance_ms).is_none(),
            }
        })
    };
    let mut instants: Vec<_> = trace.iter().rev().map(|probe| probe.unix_ms).collect();
    instants.dedup();
    instants.truncate(INSTANTS_MOVED);
    let amounts = std::iter::successors(Some(tolerance_ms), |amount| Some(amount / 2))
        .take_while(|amount| *amount > 0);
    let mut moves = amounts.flat_map(|amount| instants.iter().map(move |&from| (from, amount)));
    agrees(trace)
        || moves.any(|(from, amount)| {
            let moved = |to: u64| -> Vec<_> {
                let passed = from.min(to)..=from.max(to);
                let probes = trace.iter().map(|probe| KeyedRequest {
                    unix_ms: if passed.contains(&probe.unix_ms) { to } else { probe.unix_ms },
                    ..*probe
                });
                probes.collect()
            };
            agrees(&moved(from.saturating_sub(amount))) || agrees(&moved(from + amount))
        })
}
