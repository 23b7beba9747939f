//! express-rate-limit, for Node.js.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::fixed_window::{Anchor, WindowCounter};
use crate::limiter::keyed::KeyedAlgorithm;
use crate::limiter::settings::{
    AlgorithmDefaults, AlgorithmSettings, DefaultHeaders, resized_rate,
};
use crate::model::Rate;

/// express-rate-limit's memory store: a fixed window that a key's first request opens.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpressRateLimit {
    /// `limit` per `windowMs`.
    rate: Rate,
}

impl AlgorithmSettings for ExpressRateLimit {
    type KeyedLimiter = KeyedAlgorithm<WindowCounter>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults {
        headers: DefaultHeaders::RetryAfterAndXRatelimit,
        has_costs: false,
        counts_rejected: true,
        ipv6_prefix: Some(56),
        ..AlgorithmDefaults::LIBRARY
    };

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(WindowCounter::new(self.rate, Anchor::FirstRequest))
    }
}
