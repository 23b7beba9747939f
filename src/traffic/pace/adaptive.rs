//! A pacer whose rate is cut by rejections and then climbs back, as in TCP's AIMD.
//!
//! Rates are in ticks a nanosecond, where a tick is so small that the full rate is a whole number
//! of about 48 bits. An uncut pacer is therefore exact, and a cut one is off by less than 2^-48 of
//! the full rate.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::{KeyIndex, PerKey, require_fixed_length};
use crate::model::{Error, Instant, Rate, Span};

/// How a pacer slows down when it is rejected, and speeds up again.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Adapt {
    /// A rejection multiplies the rate by this. The default is 0.5.
    decrease: Option<f64>,
    /// Each whole second after a cut adds this. The default is a hundredth of the pacer's rate.
    increase: Option<Rate>,
    /// The lowest rate. The default is a hundredth of the pacer's rate.
    min: Option<Rate>,
}

impl Adapt {
    pub(super) fn check(&self, full: Rate) -> Result<(), Error> {
        if self.decrease.is_some_and(|decrease| !(decrease > 0.0 && decrease < 1.0)) {
            return Err(Error::new("`pace.adapt.decrease` must be above 0 and below 1")
                .help("0.5 halves the rate at each rejection"));
        }
        if self.min.is_some_and(|min| min.count() == 0 || min.per_second() > full.per_second()) {
            let error = Error::new("`pace.adapt.min` must be above zero and at most `pace.rate`");
            return Err(error.help(format!("write a rate up to {full}")));
        }
        let mut rates = self.increase.into_iter().chain(self.min);
        rates.try_for_each(require_fixed_length).map_err(|(_, error)| error)
    }
}

const NANOS_PER_SECOND: u128 = Span::SECOND.nanos() as u128;

/// One key's bucket. The default is full, at the full rate.
#[derive(Clone, Copy, Default)]
struct AdaptiveBucket {
    cut_at: Instant,
    /// How far below the full rate the last cut left it.
    shortfall: u64,
    /// It is full again when this many ticks have flowed in since `cut_at`.
    full_after: u128,
}

/// An adaptive pacer's state for every key.
pub struct AdaptivePacer {
    full_rate: u64,
    min_rate: u64,
    increase: u64,
    decrease: f64,
    ticks_per_token: u128,
    burst: u64,
    buckets: PerKey<AdaptiveBucket>,
}

impl AdaptivePacer {
    pub fn new(rate: Rate, burst: u64, adapt: &Adapt) -> Self {
        let scale = ((1 << 48) / rate.count()).max(1);
        let full_rate = rate.count() * scale;
        let in_ticks = |other: Option<Rate>| {
            let share = other.map_or(0.01, |other| other.per_second() / rate.per_second());
            (full_rate as f64 * share.min(1.0)).round() as u64
        };
        Self {
            full_rate,
            min_rate: in_ticks(adapt.min).max(1),
            increase: in_ticks(adapt.increase),
            decrease: adapt.decrease.unwrap_or(0.5),
            ticks_per_token: u128::from(rate.window().nanos()) * u128::from(scale),
            burst,
            buckets: PerKey::default(),
        }
    }

    /// The rate during this second after the cut, counting from 0.
    fn rate_in(&self, bucket: &AdaptiveBucket, second: u64) -> u64 {
        self.full_rate - bucket.shortfall.saturating_sub(self.increase.saturating_mul(second))
    }

    /// The ticks that flow in during this many whole seconds after the cut.
    fn flow_in_seconds(&self, bucket: &AdaptiveBucket, seconds: u64) -> u128 {
        let slow_seconds = match self.increase {
            0 => seconds,
            increase => bucket.shortfall.div_ceil(increase).min(seconds),
        };
        let (slow, increase) = (u128::from(slow_seconds), u128::from(self.increase));
        let missed =
            slow * u128::from(bucket.shortfall) - increase * slow * slow.saturating_sub(1) / 2;
        (u128::from(self.full_rate) * u128::from(seconds) - missed) * NANOS_PER_SECOND
    }

    /// The whole seconds since the cut, and the ticks that have flowed in since then.
    fn flow_until(&self, bucket: &AdaptiveBucket, now: Instant) -> (u64, u128) {
        let elapsed = (now - bucket.cut_at).nanos();
        let (seconds, rest) = (elapsed / Span::SECOND.nanos(), elapsed % Span::SECOND.nanos());
        let in_last = u128::from(rest) * u128::from(self.rate_in(bucket, seconds));
        (seconds, self.flow_in_seconds(bucket, seconds) + in_last)
    }

    fn price(&self, tokens: u64) -> u128 {
        self.ticks_per_token.saturating_mul(tokens.into())
    }

    /// When the cost fits, unless the rate is cut before then.
    pub fn ready_at(&self, key: KeyIndex, now: Instant, cost: u64) -> Instant {
        let Some(bucket) = self.buckets.get(key) else { return now };
        let needed = bucket.full_after.saturating_sub(self.price(self.burst.saturating_sub(cost)));
        let (mut second, flowed) = self.flow_until(bucket, now);
        if flowed >= needed {
            return now;
        }
        // Finds the second in which the flow reaches what is needed, in steps that double and then halve.
        let falls_short = |seconds| self.flow_in_seconds(bucket, seconds) < needed;
        let mut step = 1;
        while falls_short(second + step) {
            if Span::from_secs(step) > Instant::HORIZON - Instant::EPOCH {
                return Instant::NEVER;
            }
            step *= 2;
        }
        while step > 1 {
            step /= 2;
            if falls_short(second + step) {
                second += step;
            }
        }
        let missing = needed - self.flow_in_seconds(bucket, second);
        let rest = missing.div_ceil(self.rate_in(bucket, second).into());
        bucket.cut_at + Span::from_secs(second) + Span::from_nanos(rest as u64)
    }

    pub fn charge(&mut self, key: KeyIndex, now: Instant, cost: u64) {
        let bucket = *self.buckets.entry(key);
        let (_, flowed) = self.flow_until(&bucket, now);
        self.buckets.entry(key).full_after =
            flowed.max(bucket.full_after).saturating_add(self.price(cost));
    }

    /// Cuts the rate, unless the rejected attempt left before the last cut.
    pub fn record_rejection(&mut self, key: KeyIndex, left_at: Instant, now: Instant) {
        let bucket = *self.buckets.entry(key);
        if left_at < bucket.cut_at {
            return;
        }
        let (second, flowed) = self.flow_until(&bucket, now);
        let rate = (self.rate_in(&bucket, second) as f64 * self.decrease).round() as u64;
        *self.buckets.entry(key) = AdaptiveBucket {
            cut_at: now,
            shortfall: self.full_rate - rate.max(self.min_rate),
            full_after: bucket.full_after.saturating_sub(flowed),
        };
    }
}
