//! Which of a key's earlier requests fill a limit, for `verify` to show beside a mismatch.

use crate::limiter::{Gauge, Level};
use crate::model::Instant;
use crate::policy::Limit;

/// An earlier request that a limit was charged for.
#[derive(Clone, Copy, Debug)]
pub struct EarlierCharge {
    pub line: u64,
    pub time: Instant,
    pub cost: u32,
    /// False for a rejection that the limit counts.
    pub accepted: bool,
}

/// The time before which no request is worth looking at. It is at least one window back, since a
/// faulty limiter may still count what the policy has just forgotten.
pub fn horizon(limit: &Limit, level: &Level, now: Instant) -> Instant {
    let Some(window) = limit.algorithm.rate().map(|rate| rate.window()) else {
        return Instant::EPOCH;
    };
    match (level.gauge, level.window_end) {
        (Gauge::Count, Some(end)) if level.reading > 0.0 => end.earlier_by(window).min(now),
        (Gauge::Count, _) => now.earlier_by(window),
        (Gauge::Estimate, end) => end.unwrap_or(now).earlier_by(window + window),
        _ => Instant::EPOCH,
    }
}

/// Of the charges since the horizon, newest first, those that fill the limit, oldest first.
pub fn filling(
    limit: &Limit,
    level: &Level,
    now: Instant,
    earlier: impl Iterator<Item = EarlierCharge>,
) -> Vec<EarlierCharge> {
    let mut charges: Vec<_> = match (level.gauge, limit.algorithm.rate()) {
        (Gauge::Tokens | Gauge::Queue, Some(rate)) => {
            since_full(earlier, now, rate.per_second(), level.capacity as f64)
        }
        (Gauge::InFlight, _) => earlier.take(level.capacity as usize).collect(),
        _ => earlier.collect(),
    };
    charges.reverse();
    charges
}

/// A bucket was last full just before the charge from which it would lack the most by now.
fn since_full(
    earlier: impl Iterator<Item = EarlierCharge>,
    now: Instant,
    per_second: f64,
    capacity: f64,
) -> Vec<EarlierCharge> {
    let (mut charges, mut spent, mut most_lacked, mut kept) = (Vec::new(), 0.0, f64::MIN, 0);
    for charge in earlier {
        spent += f64::from(charge.cost);
        let lacked = spent - (now - charge.time).seconds() * per_second;
        if lacked < most_lacked - capacity {
            break;
        }
        charges.push(charge);
        if lacked >= most_lacked {
            (most_lacked, kept) = (lacked, charges.len());
        }
    }
    charges.truncate(kept);
    charges
}
