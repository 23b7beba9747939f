//! Envoy's `local_ratelimit`: token buckets, of which it may keep only the most recently used.

use std::any::Any;

use schemars::JsonSchema;
use serde::Deserialize;

use super::lru::LruList;
use crate::limiter::keyed::{PerKeyAlgorithm, same_kind};
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, DefaultHeaders, SettingsCheck, at_most, positive,
    require, resized_rate,
};
use crate::limiter::token_bucket::{Bucket, Ticks};
use crate::limiter::{Admission, Hit, KeyIndex, KeyedLimiter, Level, PerKey};
use crate::model::{Cause, Instant, Rate, Span};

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
    pub const SHORTEST_INTERVAL: Span = Span::from_nanos(50 * Span::MILLISECOND.nanos());

    /// The `Hit::usage` that marks a bucket as recently used and takes nothing. Envoy looks up
    /// all of a request's buckets before it draws on the first.
    pub const LOOK_UP: usize = 1;
}

impl AlgorithmSettings for Envoy {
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

    fn check(&self) -> SettingsCheck {
        let interval = self.rate.window();
        require(
            interval >= Self::SHORTEST_INTERVAL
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
            fulls: PerKey::default(),
            kept: self.max_keys.map(|most| (LruList::default(), most as usize)),
        }
    }
}

/// A token bucket for each key, or for each of the most recently used.
pub struct RecentBuckets {
    bucket: Bucket,
    fulls: PerKey<Ticks>,
    /// The keys that have a bucket, and how many may have one.
    kept: Option<(LruList, usize)>,
}

impl RecentBuckets {
    #[inline]
    fn full(&self, key: KeyIndex) -> Ticks {
        self.fulls.get(key).copied().unwrap_or_default()
    }

    #[inline]
    fn look_up(&mut self, key: KeyIndex) {
        if let Some((lru, most)) = &mut self.kept
            && let Some(dropped) = lru.touch(key, *most)
        {
            *self.fulls.entry(dropped) = 0;
        }
    }
}

impl KeyedLimiter for RecentBuckets {
    fn visit(&mut self, _: Hit) {}

    #[inline]
    fn ask(&self, hit: Hit) -> Admission {
        if hit.usage == Envoy::LOOK_UP {
            return Admission::Admit { delay: Span::ZERO };
        }
        match self.bucket.ask(&self.full(hit.key), hit.now, 1) {
            // A client cannot tell a bucket of no tokens from an empty one, and retries as usual.
            Admission::Refuse(_) => Admission::Refuse(Cause::TooFast),
            admit => admit,
        }
    }

    #[inline]
    fn charge(&mut self, hit: Hit) {
        self.look_up(hit.key);
        if hit.usage != Envoy::LOOK_UP {
            self.bucket.charge(self.fulls.entry(hit.key), hit.now, 1);
        }
    }

    #[inline]
    fn refused(&mut self, hit: Hit, counted: bool) {
        self.look_up(hit.key);
        self.bucket.refused(self.fulls.entry(hit.key), hit.now, 1, counted);
    }

    fn release(&mut self, _: Hit) {}

    fn resize(&mut self, resized: &mut dyn Any, now: Instant) {
        let old = &mut same_kind::<Self>(resized).bucket;
        std::mem::swap(&mut self.bucket, old);
        self.fulls.iter_mut().for_each(|full| self.bucket.carry_over(old, full, now));
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        self.bucket.ready_at(&self.full(hit.key), hit.now, 1)
    }

    fn inspect(&self, hit: Hit) -> Level {
        self.bucket.inspect(&self.full(hit.key), hit.now)
    }

    #[inline]
    fn prefetch(&self, key: KeyIndex) {
        self.fulls.prefetch(key);
    }
}
