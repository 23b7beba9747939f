//! A client's own token bucket, which delays attempts in place of refusing them.

use super::keyed::PerKeyAlgorithm;
use super::token_bucket::{Bucket, Ticks};
use super::{KeyIndex, PerKey};
use crate::model::{Instant, Rate};

/// A client's own token buckets, one for each key. They delay attempts and never refuse them.
pub struct Pacer {
    bucket: Bucket,
    full: PerKey<Ticks>,
}

impl Pacer {
    /// The rate's count must be above zero, and the burst at most `Rate::MAX_COUNT`.
    pub fn new(rate: Rate, burst: u64) -> Self {
        Self { bucket: Bucket::new(rate, Some(burst)), full: PerKey::default() }
    }

    /// A cost above the burst waits for a full bucket, and its charge then leaves a debt.
    #[inline]
    pub fn ready_at(&self, key: KeyIndex, now: Instant, cost: u64) -> Instant {
        self.full.get(key).map_or(now, |&full| self.bucket.fills_to(full, now, cost))
    }

    /// `at` is when the attempt leaves, which may be in the future.
    #[inline]
    pub fn charge(&mut self, key: KeyIndex, at: Instant, cost: u64) {
        self.bucket.charge(self.full.entry(key), at, cost);
    }
}
