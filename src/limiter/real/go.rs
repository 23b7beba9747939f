//! golang.org/x/time/rate.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::keyed::KeyedAlgorithm;
use crate::limiter::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, resized_rate};
use crate::limiter::token_bucket::{Bucket, check_burst};
use crate::model::Rate;

/// `AllowN` of golang.org/x/time/rate: a token bucket.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoXTimeRate {
    /// How fast tokens come back.
    rate: Rate,
    /// How many tokens the bucket holds; by default, the rate's count.
    burst: Option<u64>,
}

impl AlgorithmSettings for GoXTimeRate {
    type KeyedLimiter = KeyedAlgorithm<Bucket>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::LIBRARY;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        check_burst(self.burst)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, &resize), burst: self.burst.map(resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(Bucket::new(self.rate, self.burst))
    }
}
