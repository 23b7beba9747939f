//! Clients that wait for an outcome before they send again.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Distribution, Instant, Span};

/// A closed loop: each client sends, waits for the outcome, thinks, and sends again.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Closed {
    /// The pause between an outcome and the next request. The default is none.
    pub think: Option<Distribution<Span>>,
    /// The whole group's job. What is unsent at the end has failed.
    pub total: Option<NonZeroU64>,
}

impl Closed {
    /// How many requests it is sure to send.
    pub(super) fn expected(&self, senders: f64, active: Span, may_wait: bool) -> f64 {
        let think = self.think.map_or(0.0, |think| think.typical());
        let total = self.total.map(|total| total.get() as f64);
        if active.nanos() > Instant::HORIZON.nanos() || think == 0.0 && !may_wait {
            return total.unwrap_or(0.0);
        }
        let rounds = if may_wait { 1.0 } else { (active.nanos() as f64 / think).ceil() };
        total.unwrap_or(f64::INFINITY).min(senders * rounds)
    }
}
