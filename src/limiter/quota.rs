//! A balance that waiting does not refill.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{Keyed, Rule, admit_if};
use super::settings::{Checked, Settings, positive};
use super::{Answer, Gauge, Level};
use crate::model::{Cause, Instant, Rate};

/// A balance that waiting does not refill.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    /// The cost that passes in the whole run.
    total: u64,
}

impl Settings for Quota {
    type KeyedLimiter = Keyed<Self>;

    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        None
    }

    fn check(&self) -> Checked {
        positive("total", self.total)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { total: resize(self.total) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        Keyed::new(self.clone())
    }
}

impl Rule for Quota {
    /// Never above the total.
    type State = u64;

    #[inline]
    fn ask(&self, spent: &u64, _: Instant, cost: u64) -> Answer {
        admit_if(cost <= self.total - spent, Cause::QuotaSpent)
    }

    #[inline]
    fn charge(&self, spent: &mut u64, _: Instant, cost: u64) {
        *spent = spent.saturating_add(cost).min(self.total);
    }

    fn ready_at(&self, spent: &u64, now: Instant, cost: u64) -> Option<Instant> {
        (cost <= self.total - spent).then_some(now)
    }

    fn inspect(&self, spent: &u64, now: Instant) -> Level {
        Level {
            gauge: Gauge::Balance,
            reading: (self.total - spent) as f64,
            capacity: self.total,
            remaining: self.total - spent,
            full_at: self.ready_at(spent, now, self.total),
            window_end: None,
        }
    }
}
