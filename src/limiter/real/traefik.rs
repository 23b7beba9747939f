//! Traefik's `rateLimit`: a token bucket that lets a request wait briefly, and forgets idle keys.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::keyed::{KeyedAlgorithm, PerKeyAlgorithm};
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, at_most, resized_rate,
};
use crate::limiter::token_bucket::{Bucket, Ticks, check_burst};
use crate::limiter::{Admission, Level};
use crate::model::{Cause, Instant, Rate, Span};

/// Traefik's `rateLimit` middleware.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traefik {
    /// `average` requests per `period`.
    pub rate: Rate,
    /// How many tokens the bucket holds; by default, 1.
    #[schemars(extend("default" = 1))]
    pub burst: Option<u64>,
}

impl Traefik {
    /// Traefik multiplies `average` by a second's nanoseconds, in 63 bits.
    pub const LARGEST_AVERAGE: u64 = 9_000_000_000;

    /// A rate's window in Go's notation, which has no days.
    pub fn period(rate: Rate) -> String {
        match rate.window() {
            window if window < Span::DAY => window.to_string(),
            window => format!("{}s", window.decimal_seconds()),
        }
    }

    /// Traefik works out its two times from the rate as a double, and so must we.
    fn per_second(&self) -> f64 {
        (self.rate.count() * Span::SECOND.nanos()) as f64 / self.rate.window().nanos() as f64
    }

    /// A request that would have to wait longer for its token is refused.
    pub fn longest_wait(&self) -> Span {
        Span::from_nanos(Span::SECOND.nanos() / 2 / (self.per_second() as u64).max(1))
    }

    /// A bucket is forgotten this long after the start of the second of its last request.
    pub fn lifetime(&self) -> Span {
        Span::from_secs(1 + ((1.0 / self.per_second()) as u64).max(1))
    }
}

impl AlgorithmSettings for Traefik {
    type KeyedLimiter = KeyedAlgorithm<ExpiringBucket>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults {
        counts_keyless: true,
        charges_in_order: true,
        can_delay: true,
        delays_in_turn: true,
        has_costs: false,
        ..AlgorithmDefaults::TEXTBOOK
    };

    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        at_most("rate", self.rate.count(), Self::LARGEST_AVERAGE)?;
        check_burst(self.burst)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, &resize), burst: self.burst.map(resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let burst = self.burst.unwrap_or(1);
        KeyedAlgorithm::new(ExpiringBucket {
            bucket: Bucket::new(self.rate, Some(burst)),
            burst,
            longest_wait: self.longest_wait(),
            lifetime: self.lifetime(),
        })
    }
}

/// The arithmetic of one Traefik bucket.
pub struct ExpiringBucket {
    bucket: Bucket,
    burst: u64,
    longest_wait: Span,
    lifetime: Span,
}

/// One source's bucket, and when Traefik forgets it.
#[derive(Default)]
pub struct SourceBucket {
    full: Ticks,
    expires: Instant,
}

impl SourceBucket {
    #[inline]
    fn full(&self, now: Instant) -> Ticks {
        if now < self.expires { self.full } else { 0 }
    }
}

impl ExpiringBucket {
    #[inline]
    fn renew(&self, source: &mut SourceBucket, now: Instant) {
        source.full = source.full(now);
        source.expires = source.expires.max(now.floor(Span::SECOND) + self.lifetime);
    }

    /// The first instant at which so many requests pass together, the last perhaps after a wait.
    fn passes_at(&self, source: &SourceBucket, now: Instant, requests: u64) -> Instant {
        let refilled = self.bucket.fills_to(source.full(now), now, requests);
        refilled.earlier_by(self.longest_wait).min(source.expires).max(now)
    }
}

impl PerKeyAlgorithm for ExpiringBucket {
    type State = SourceBucket;

    #[inline]
    fn ask(&self, source: &SourceBucket, now: Instant, _: u64) -> Admission {
        match self.bucket.time_to_lack(source.full(now), now, self.burst - 1) {
            delay if delay <= self.longest_wait => Admission::Admit { delay },
            _ => Admission::Refuse(Cause::TooFast),
        }
    }

    #[inline]
    fn charge(&self, source: &mut SourceBucket, at: Instant, _: u64) {
        self.renew(source, at);
        self.bucket.charge(&mut source.full, at, 1);
    }

    #[inline]
    fn refused(&self, source: &mut SourceBucket, now: Instant, _: u64, counted: bool) {
        self.renew(source, now);
        self.bucket.refused(&mut source.full, now, 1, counted);
    }

    fn carry_over(&self, old: &Self, source: &mut SourceBucket, now: Instant) {
        self.bucket.carry_over(&old.bucket, &mut source.full, now);
    }

    fn ready_at(&self, source: &SourceBucket, now: Instant, _: u64) -> Option<Instant> {
        Some(self.passes_at(source, now, 1))
    }

    fn inspect(&self, source: &SourceBucket, now: Instant) -> Level {
        let full = source.full(now);
        Level {
            remaining: self.bucket.inspect(&full, now + self.longest_wait).remaining,
            full_at: Some(self.passes_at(source, now, self.burst)),
            ..self.bucket.inspect(&full, now)
        }
    }
}
