//! A balance that waiting does not refill.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_if, corrected};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, positive};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Cause, Instant, Rate};

/// A balance that waiting does not refill.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    /// The cost that passes in the whole run.
    total: u64,
}

impl AlgorithmSettings for Quota {
    type KeyedLimiter = KeyedAlgorithm<Self>;

    const DEFAULTS: AlgorithmDefaults = AlgorithmDefaults::RESERVING;
    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        None
    }

    fn check(&self) -> SettingsCheck {
        positive("total", self.total)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { total: resize(self.total) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(self.clone())
    }
}

impl Quota {
    #[inline]
    fn fits(&self, spent: u64, cost: u64) -> bool {
        spent.saturating_add(cost) <= self.total
    }

    #[inline]
    fn left(&self, spent: u64) -> u64 {
        self.total.saturating_sub(spent)
    }
}

impl PerKeyAlgorithm for Quota {
    /// What has been spent. It is above the total only after a resize or a correction.
    type State = u64;

    #[inline]
    fn ask(&self, spent: &u64, _: Instant, cost: u64) -> Admission {
        admit_if(self.fits(*spent, cost), Cause::QuotaSpent)
    }

    #[inline]
    fn charge(&self, spent: &mut u64, _: Instant, cost: u64) {
        *spent += cost.min(self.left(*spent));
    }

    fn correct(&self, spent: &mut u64, charged: Hit, used: u64, _: Instant) {
        *spent = corrected(*spent, charged, used);
    }

    fn ready_at(&self, spent: &u64, now: Instant, cost: u64) -> Option<Instant> {
        self.fits(*spent, cost).then_some(now)
    }

    fn inspect(&self, spent: &u64, now: Instant) -> Level {
        Level {
            gauge: Gauge::Balance,
            reading: self.left(*spent) as f64,
            capacity: self.total,
            remaining: self.left(*spent),
            full_at: self.ready_at(spent, now, self.total),
            window_end: None,
        }
    }
}
