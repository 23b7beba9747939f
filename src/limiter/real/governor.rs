//! The governor crate.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::keyed::KeyedAlgorithm;
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, SettingsCheck, require, resized_rate,
};
use crate::limiter::token_bucket::{Bucket, check_burst};
use crate::model::Rate;

/// The governor crate: GCRA with the interval between cells cut to whole nanoseconds.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Governor {
    /// How fast cells come back.
    rate: Rate,
    /// How many cells pass at once; by default, the rate's count.
    burst: Option<u64>,
}

impl AlgorithmSettings for Governor {
    type KeyedLimiter = KeyedAlgorithm<Bucket>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::LIBRARY;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        require(
            self.rate.count() <= self.rate.window().nanos(),
            "rate",
            &format!("governor cannot count {}, which is more than one a nanosecond", self.rate),
            "lower the rate, or use `gcra`",
        )?;
        check_burst(self.burst)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, &resize), burst: self.burst.map(resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(Bucket::new(self.rate, self.burst).with_whole_interval())
    }
}
