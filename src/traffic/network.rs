//! The time that attempts and replies spend between a client and the limiter.

use crate::model::{Attempt, Distribution, Seed, Span};

/// The latency of one group's network. Each draw depends only on its attempt, so it can be made
/// again in place of being stored.
#[derive(Clone, Copy)]
pub struct Network {
    latency: Distribution<Span>,
    seeds: [Seed; 2],
}

impl Network {
    pub fn new(latency: Distribution<Span>, seed: Seed) -> Self {
        Self { latency, seeds: ["latency-there", "latency-back"].map(|name| seed.named(name)) }
    }

    /// From the client to the limiter.
    #[inline]
    pub fn there(&self, attempt: &Attempt) -> Span {
        self.latency.sample(&mut self.seeds[0].for_attempt(attempt).stream())
    }

    /// From the limiter to the client.
    #[inline]
    pub fn back(&self, attempt: &Attempt) -> Span {
        self.latency.sample(&mut self.seeds[1].for_attempt(attempt).stream())
    }
}
