//! A limit on the requests in flight.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm, admit_if};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, positive};
use super::{Admission, Gauge, Level};
use crate::model::{Cause, Instant, Rate};

/// A limit on the requests in flight. Each holds one slot, whatever its cost, until the backend
/// answers.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concurrency {
    /// How many slots there are.
    max: u64,
}

impl AlgorithmSettings for Concurrency {
    type KeyedLimiter = KeyedAlgorithm<Self>;

    const DEFAULTS: AlgorithmDefaults =
        AlgorithmDefaults { has_costs: false, holds_slots: true, ..AlgorithmDefaults::TEXTBOOK };
    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        None
    }

    fn check(&self) -> SettingsCheck {
        positive("max", self.max)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { max: resize(self.max) }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(self.clone())
    }
}

impl PerKeyAlgorithm for Concurrency {
    type State = u64;

    #[inline]
    fn ask(&self, held: &u64, _: Instant, _: u64) -> Admission {
        admit_if(*held < self.max, Cause::Busy)
    }

    #[inline]
    fn charge(&self, held: &mut u64, _: Instant, _: u64) {
        *held += 1;
    }

    /// A rejected request holds no slot, since no answer would ever free it.
    #[inline]
    fn refused(&self, _: &mut u64, _: Instant, _: u64, _: bool) {}

    fn release(&self, held: &mut u64) {
        *held = held.saturating_sub(1);
    }

    fn ready_at(&self, held: &u64, now: Instant, _: u64) -> Option<Instant> {
        (*held < self.max).then_some(now)
    }

    fn inspect(&self, held: &u64, now: Instant) -> Level {
        Level {
            gauge: Gauge::InFlight,
            reading: *held as f64,
            capacity: self.max,
            remaining: self.max.saturating_sub(*held),
            full_at: (*held == 0).then_some(now),
            window_end: None,
        }
    }
}
