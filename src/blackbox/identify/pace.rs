//! How fast one client may send evenly, and never be rejected.

use rand::RngExt;

use crate::blackbox::keyed_policy::{KeyedPolicy, KeyedRequest};
use crate::model::{Seed, Span};

/// Any date of today's will do.
const START_MS: u64 = 1_790_000_000_000;
/// Each try leaves this much more room than the last. The first covers a limiter's own rounding.
const MARGIN: f64 = 1.01;
const TRIES: usize = 500;

/// Found by trying, since an estimated window or a bucket of one refuses an exactly even pace
/// when requests arrive up to `jitter` late. `None` if the policy never refills.
pub fn safe_interval(
    policy: &KeyedPolicy,
    per_second: f64,
    at_once: u64,
    jitter: Span,
) -> Option<Span> {
    let requests = at_once.saturating_mul(4).clamp(500, 200_000);
    let is_safe = |interval_ms: &f64| {
        let (mut run, mut random, mut now) = (policy.start(), Seed(0).stream(), 0);
        (0..requests).all(|number| {
            let late = random.random::<f64>() * jitter.seconds() * 1e3;
            now = now.max(START_MS + (number as f64 * interval_ms + late) as u64);
            run.decide(KeyedRequest { unix_ms: now.min(4 * START_MS), key: 0, cost: 1 }).accepted
                || now > 4 * START_MS
        })
    };
    let intervals =
        std::iter::successors(Some(1e3 * MARGIN / per_second), |interval| Some(interval * MARGIN));
    let interval_ms = intervals
        .take(TRIES)
        .take_while(|interval| interval.is_finite())
        .map(three_digits_up)
        .find(is_safe)?;
    Some(Span::nearest(interval_ms * 1e6))
}

fn three_digits_up(value: f64) -> f64 {
    let unit = 10_f64.powi(value.log10().floor() as i32 - 2);
    (value / unit - 1e-9).ceil() * unit
}
