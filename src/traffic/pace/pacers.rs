//! All of a group's pacers at work.

use super::adaptive::AdaptivePacer;
use super::settings::Pace;
use crate::limiter::{KeyIndex, Pacer};
use crate::model::{Attempt, Costs, Instant, Meter};
use crate::traffic::sharing::{KeyLookup, Senders};

enum Buckets {
    Fixed(Pacer),
    Adaptive(AdaptivePacer),
}

struct KeyedPacer<'a> {
    buckets: Buckets,
    key: KeyLookup<'a>,
    meter: Meter,
}

/// The pacers that an attempt must fit before it leaves.
pub struct Pacers<'a>(Vec<KeyedPacer<'a>>);

impl<'a> Pacers<'a> {
    pub fn new(paces: &[Pace], senders: Senders<'a>, costs: Costs) -> Self {
        let pacer = |pace: &Pace| KeyedPacer {
            buckets: match &pace.adapt {
                None => Buckets::Fixed(Pacer::new(pace.rate, pace.burst())),
                Some(adapt) => {
                    Buckets::Adaptive(AdaptivePacer::new(pace.rate, pace.burst(), adapt))
                }
            },
            key: senders.lookup(pace.key.as_ref()),
            meter: costs.meter(&pace.counts),
        };
        Self(paces.iter().map(pacer).collect())
    }

    /// The bucket of each pacer that the attempt uses.
    pub fn buckets_of(&self, attempt: &Attempt) -> impl Iterator<Item = KeyIndex> + Clone {
        self.0.iter().map(|pacer| pacer.key.index(attempt))
    }

    /// The first instant at which the attempt fits every pacer, as they stand now.
    #[inline]
    pub fn ready_at(&self, attempt: &Attempt, now: Instant) -> Instant {
        let each = self.0.iter().map(|pacer| {
            let (key, cost) = (pacer.key.index(attempt), pacer.meter.of(attempt));
            match &pacer.buckets {
                Buckets::Fixed(buckets) => buckets.ready_at(key, now, cost),
                Buckets::Adaptive(buckets) => buckets.ready_at(key, now, cost),
            }
        });
        each.fold(now, Instant::max)
    }

    /// `at` is when the attempt leaves.
    #[inline]
    pub fn charge(&mut self, attempt: &Attempt, at: Instant) {
        for pacer in &mut self.0 {
            let (key, cost) = (pacer.key.index(attempt), pacer.meter.of(attempt));
            match &mut pacer.buckets {
                Buckets::Fixed(buckets) => buckets.charge(key, at, cost),
                Buckets::Adaptive(buckets) => buckets.charge(key, at, cost),
            }
        }
    }

    pub fn record_rejection(&mut self, attempt: &Attempt, left_at: Instant, now: Instant) {
        for pacer in &mut self.0 {
            if let Buckets::Adaptive(buckets) = &mut pacer.buckets {
                buckets.record_rejection(pacer.key.index(attempt), left_at, now);
            }
        }
    }
}
