//! A queue that releases requests evenly.

use schemars::JsonSchema;
use serde::Deserialize;

use super::keyed::{KeyedAlgorithm, PerKeyAlgorithm};
use super::settings::{AlgorithmDefaults, AlgorithmSettings, SettingsCheck, at_most, resized_rate};
use super::token_bucket::{Bucket, Ticks};
use super::{Admission, Gauge, Hit, Level};
use crate::model::{Instant, Rate};

/// A queue that releases requests evenly. A request waits its turn, and then occupies one interval
/// for each unit of cost.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeakyBucket {
    /// How fast requests are released.
    rate: Rate,
    /// The longest wait, in intervals. With the default, 0, nothing waits.
    #[serde(default)]
    queue: u64,
}

impl AlgorithmSettings for LeakyBucket {
    type KeyedLimiter = KeyedAlgorithm<LeakyQueue>;

    const DEFAULTS: AlgorithmDefaults =
        AlgorithmDefaults { can_delay: true, ..AlgorithmDefaults::RESERVING };
    const INLINED: bool = false;

    fn rate(&self) -> Option<Rate> {
        Some(self.rate)
    }

    fn check(&self) -> SettingsCheck {
        at_most("queue", self.queue, Rate::MAX_COUNT)
    }

    fn resized(&self, resize: impl Fn(u64) -> u64) -> Self {
        Self { rate: resized_rate(self.rate, resize), ..*self }
    }

    fn counters(&self) -> Self::KeyedLimiter {
        KeyedAlgorithm::new(LeakyQueue(Bucket::new(self.rate, Some(self.queue + 1))))
    }
}

/// A token bucket with one token for each place in the queue and one for the head. The tokens
/// that it lacks are the wait, and one token is enough to join, whatever the cost.
pub struct LeakyQueue(Bucket);

impl PerKeyAlgorithm for LeakyQueue {
    type State = Ticks;

    #[inline]
    fn ask(&self, drained: &Ticks, now: Instant, _: u64) -> Admission {
        match self.0.ask(drained, now, 1) {
            Admission::Admit { .. } => {
                Admission::Admit { delay: self.0.time_to_lack(*drained, now, 0) }
            }
            refusal => refusal,
        }
    }

    #[inline]
    fn charge(&self, drained: &mut Ticks, at: Instant, cost: u64) {
        self.0.charge(drained, at, cost);
    }

    #[inline]
    fn refused(&self, drained: &mut Ticks, now: Instant, cost: u64, counted: bool) {
        self.0.refused(drained, now, cost, counted);
    }

    fn carry_over(&self, old: &Self, drained: &mut Ticks, now: Instant) {
        self.0.carry_over(&old.0, drained, now);
    }

    fn correct(&self, drained: &mut Ticks, charged: Hit, used: u64, now: Instant) {
        self.0.correct(drained, charged, used, now);
    }

    fn ready_at(&self, drained: &Ticks, now: Instant, _: u64) -> Option<Instant> {
        self.0.ready_at(drained, now, 1)
    }

    fn inspect(&self, drained: &Ticks, now: Instant) -> Level {
        let reading = self.0.lack(*drained, now);
        Level { gauge: Gauge::Queue, reading, ..self.0.inspect(drained, now) }
    }
}
