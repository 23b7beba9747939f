//! The two strategies of Python's limits that are textbook ones with settings.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::fixed_window::{Anchor, WindowCounter};
use crate::limiter::keyed::KeyedAlgorithm;
use crate::limiter::settings::{AlgorithmDefaults, AlgorithmSettings, resized_rate};
use crate::limiter::sliding_log::SlidingLogCounter;
use crate::model::{Rate, Span};

/// The fixed window of Python's limits: a key's first request opens it, and rejected costs stay
/// counted.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitsFixedWindow {
    /// The cost that passes in one window.
    rate: Rate,
}

impl AlgorithmSettings for LimitsFixedWindow {
    type KeyedLimiter = KeyedAlgorithm<WindowCounter>;

    const DEFAULTS: AlgorithmDefaults =
        AlgorithmDefaults { counts_rejected: true, ..AlgorithmDefaults::LIBRARY };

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

/// The moving window of Python's limits: a sliding log in which an entry exactly one window old
/// still counts.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitsMovingWindow {
    /// The cost that passes in any span as long as the window.
    rate: Rate,
}

impl AlgorithmSettings for LimitsMovingWindow {
    type KeyedLimiter = KeyedAlgorithm<SlidingLogCounter>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::LIBRARY;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let lifetime = self.rate.window() + Span::from_nanos(1);
        KeyedAlgorithm::new(SlidingLogCounter { count: self.rate.count(), lifetime })
    }
}
