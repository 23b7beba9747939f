//! A limit on the requests in flight.

use std::any::Any;

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{admit_if, same_kind};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, positive};
use super::{Admission, Gauge, Hit, KeyIndex, KeyedLimiter, Level, PerKey};
use crate::model::{Cause, Instant, Rate};

/// A limit on the requests in flight. Each holds one slot, whatever its cost, until the backend
/// answers.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concurrency {
    /// How many slots there are.
    max: u64,
    /// The maximum of each use of a configuration's zone, which stand in for `max`.
    #[serde(skip)]
    shared: Vec<u64>,
}

impl Concurrency {
    pub fn shared(maximums: Vec<u64>) -> Self {
        Self { max: maximums.iter().copied().min().unwrap_or(0), shared: maximums }
    }
}

impl AlgorithmSettings for Concurrency {
    type KeyedLimiter = SlotCounter;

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
        Self { max: resize(self.max), shared: self.shared.iter().map(|&max| resize(max)).collect() }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        let maximums = if self.shared.is_empty() { vec![self.max] } else { self.shared.clone() };
        SlotCounter { maximums, held: PerKey::default() }
    }
}

/// The slots that each key holds. All uses share the count, and each has its own maximum.
pub struct SlotCounter {
    maximums: Vec<u64>,
    held: PerKey<u64>,
}

impl SlotCounter {
    #[inline]
    fn held(&self, hit: Hit) -> u64 {
        self.held.get(hit.key).copied().unwrap_or(0)
    }

    #[inline]
    fn has_room(&self, hit: Hit) -> bool {
        self.held(hit) < self.maximums[hit.usage]
    }
}

impl KeyedLimiter for SlotCounter {
    fn visit(&mut self, _: Hit) {}

    #[inline]
    fn ask(&self, hit: Hit) -> Admission {
        admit_if(self.has_room(hit), Cause::Busy)
    }

    #[inline]
    fn charge(&mut self, hit: Hit) {
        *self.held.entry(hit.key) += 1;
    }

    /// A rejected request holds no slot, since no answer would ever free it.
    fn refused(&mut self, _: Hit, _: bool) {}

    fn release(&mut self, hit: Hit) {
        *self.held.entry(hit.key) = self.held(hit).saturating_sub(1);
    }

    fn resize(&mut self, resized: &mut dyn Any, _: Instant) {
        std::mem::swap(&mut self.maximums, &mut same_kind::<Self>(resized).maximums);
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        self.has_room(hit).then_some(hit.now)
    }

    fn inspect(&self, hit: Hit) -> Level {
        let (held, max) = (self.held(hit), self.maximums[hit.usage]);
        Level {
            gauge: Gauge::InFlight,
            reading: held as f64,
            capacity: max,
            remaining: max.saturating_sub(held),
            full_at: (held == 0).then_some(hit.now),
            window_end: None,
        }
    }

    fn prefetch(&self, key: KeyIndex) {
        self.held.prefetch(key);
    }
}
