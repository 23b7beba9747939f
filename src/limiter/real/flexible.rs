//! rate-limiter-flexible, for Node.js.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::fixed_window::{Anchor, WindowCounter};
use crate::limiter::keyed::KeyedAlgorithm;
use crate::limiter::settings::{AlgorithmDefaults, AlgorithmSettings, resized_rate};
use crate::model::{Rate, Span};

/// rate-limiter-flexible's memory store: a fixed window that a key's first request opens, in which
/// rejected costs stay counted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimiterFlexible {
    /// `points` per `duration`.
    rate: Rate,
    /// `blockDuration`: a window's first rejection shuts the key out for this long.
    block: Option<Span>,
}

impl AlgorithmSettings for RateLimiterFlexible {
    type KeyedLimiter = KeyedAlgorithm<WindowCounter>;

    const DEFAULTS: AlgorithmDefaults =
        AlgorithmDefaults { counts_rejected: true, ..AlgorithmDefaults::LIBRARY };

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let window = WindowCounter::new(self.rate, Anchor::FirstRequest);
        KeyedAlgorithm::new(window.blocking(self.block.unwrap_or_default()))
    }
}
