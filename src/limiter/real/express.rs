//! express-rate-limit, for Node.js.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limiter::fixed_window::{Anchor, Window};
use crate::limiter::keyed::Keyed;
use crate::limiter::settings::{Habits, Settings, resized_rate};
use crate::model::Rate;

/// express-rate-limit's memory store: a fixed window that a key's first request opens.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpressRateLimit {
    /// `limit` per `windowMs`.
    rate: Rate,
}

impl Settings for ExpressRateLimit {
    type Counters = Keyed<Window>;

    const HABITS: Habits = Habits {
        charges_in_order: true,
        has_costs: false,
        counts_rejected: true,
        ipv6_prefix: Some(56),
        ..Habits::TEXTBOOK
    };

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize) }
    }

    fn counters(&self) -> Self::Counters {
        Keyed::new(Window::new(self.rate, Anchor::FirstRequest))
    }
}
