//! Envoy's `local_ratelimit`: token buckets, of which it may keep only the most recently used.

use schemars::JsonSchema;
use serde::Deserialize;

use super::recency::Recency;
use crate::limiter::keyed::Rule;
use crate::limiter::settings::{
    AlgorithmDefaults, Checked, DefaultHeaders, Settings, at_most, positive, require, resized_rate,
};
use crate::limiter::token_bucket::{Bucket, Ticks};
use crate::limiter::{Answer, Claim, KeyedLimiter, Level, Slot, Slots};
use crate::model::{Cause, Instant, Rate, Span};

const SHORTEST_INTERVAL: Span = Span::from_nanos(50 * Span::MILLISECOND.nanos());
const LARGEST: u64 = u32::MAX as u64;

/// One `token_bucket` of Envoy's HTTP filter `local_ratelimit`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Envoy {
    /// `tokens_per_fill` per `fill_interval`.
    pub rate: Rate,
    /// `max_tokens`; by default, the rate's count. With 0, every request is refused.
    pub burst: Option<u64>,
    /// `max_dynamic_descriptors`: only this many keys keep their buckets; by default, all do.
    pub max_keys: Option<u64>,
}

impl Envoy {
    /// The `Claim::usage` that marks a bucket as recently used and takes nothing. Envoy looks up
    /// all of a request's buckets before it draws on the first.
    pub const LOOK_UP: usize = 1;
}

impl Settings for Envoy {
    type KeyedLimiter = RecentBuckets;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults {
        headers: DefaultHeaders::None,
        charges_in_order: true,
        has_costs: false,
        ..AlgorithmDefaults::TEXTBOOK
    };

    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> Checked {
        let interval = self.rate.window();
        require(
            interval >= SHORTEST_INTERVAL
                && interval.nanos().is_multiple_of(Span::MILLISECOND.nanos()),
            "rate",
            &format!("Envoy cannot refill a bucket every {interval}"),
            "use whole milliseconds, and at least 50ms",
        )?;
        at_most("rate", self.rate.count(), LARGEST)?;
        at_most("burst", self.burst.unwrap_or(0), LARGEST)?;
        positive("max_keys", self.max_keys.unwrap_or(1))?;
        at_most("max_keys", self.max_keys.unwrap_or(0), LARGEST)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, &resize), burst: self.burst.map(resize), ..*self }
    }

    fn counters(&self) -> RecentBuckets {
        RecentBuckets {
            bucket: Bucket::new(self.rate, self.burst),
            fulls: Slots::default(),
            kept: self.max_keys.map(|most| (Recency::default(), most as usize)),
        }
    }
}

/// A token bucket for each key, or for each of the most recently used.
pub struct RecentBuckets {
    bucket: Bucket,
    fulls: Slots<Ticks>,
    /// The keys that have a bucket, and how many may have one.
    kept: Option<(Recency, usize)>,
}

impl RecentBuckets {
    #[inline]
    fn full(&self, slot: Slot) -> Ticks {
        self.fulls.get(slot).copied().unwrap_or_default()
    }

    #[inline]
    fn look_up(&mut self, slot: Slot) {
        if let Some((recency, most)) = &mut self.kept
            && let Some(dropped) = recency.touch(slot, *most)
        {
            *self.fulls.entry(dropped) = 0;
        }
    }
}

impl KeyedLimiter for RecentBuckets {
    fn visit(&mut self, _: Claim) {}

    #[inline]
    fn ask(&self, claim: Claim) -> Answer {
        if claim.usage == Envoy::LOOK_UP {
            return Answer::Admit { delay: Span::ZERO };
        }
        match self.bucket.ask(&self.full(claim.slot), claim.now, 1) {
            // A client cannot tell a bucket of no tokens from an empty one, and retries as usual.
            Answer::Refuse(_) => Answer::Refuse(Cause::TooFast),
            admit => admit,
        }
    }

    #[inline]
    fn charge(&mut self, claim: Claim) {
        self.look_up(claim.slot);
        if claim.usage != Envoy::LOOK_UP {
            self.bucket.charge(self.fulls.entry(claim.slot), claim.now, 1);
        }
    }

    #[inline]
    fn refused(&mut self, claim: Claim, counted: bool) {
        self.look_up(claim.slot);
        self.bucket.refused(self.fulls.entry(claim.slot), claim.now, 1, counted);
    }

    fn release(&mut self, _: Claim) {}

    fn ready_at(&self, claim: Claim) -> Option<Instant> {
        self.bucket.ready_at(&self.full(claim.slot), claim.now, 1)
    }

    fn inspect(&self, claim: Claim) -> Level {
        self.bucket.inspect(&self.full(claim.slot), claim.now)
    }

    #[inline]
    fn prefetch(&self, slot: Slot) {
        self.fulls.prefetch(slot);
    }
}
