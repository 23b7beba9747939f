//! Workers that send, wait for the outcome, think, and send again.

use std::num::NonZeroU64;
use std::ops::Range;

use super::request_builder::RequestBuilder;
use super::{Arrivals, Group, Traffic};
use crate::model::{ClientId, Distribution, Error, GroupId, Instant, Request, Seed, Span};

#[derive(Clone, Copy, Default)]
struct Worker {
    outstanding: u32,
    rounds: u64,
}

/// The state of a closed loop's clients during a run.
pub struct Workers {
    name: String,
    think: Distribution<Span>,
    think_seed: Seed,
    builder: RequestBuilder,
    pub active: Range<Instant>,
    unsent: Option<u64>,
    workers: Vec<Worker>,
    /// The latest instant with a round, and how many it has had.
    rounds_at: (Instant, usize),
}

impl Workers {
    const MAX_REPEATS_IN_AN_INSTANT: usize = 2_000_000;

    pub fn new(traffic: &Traffic, id: GroupId, group: &Group, seed: Seed) -> Option<Self> {
        let Arrivals::Closed(closed) = &group.spec.arrivals else { return None };
        Some(Self {
            name: group.name.clone(),
            think: closed.think.unwrap_or(Distribution::Constant(Span::ZERO)),
            think_seed: seed.named("think"),
            builder: RequestBuilder::new(id, &group.spec, seed),
            active: traffic.active(group),
            unsent: closed.total.map(NonZeroU64::get),
            workers: vec![Worker::default(); group.spec.clients() as usize],
            rounds_at: (Instant::EPOCH, 0),
        })
    }

    pub fn has_total(&self) -> bool {
        self.unsent.is_some()
    }

    pub fn unsent(&self) -> u64 {
        self.unsent.unwrap_or(0)
    }

    /// Starts a worker's round, and says how many times to call `request`.
    pub fn start_round(&mut self, client: ClientId, now: Instant) -> Result<u32, Error> {
        self.rounds_at = (now, if self.rounds_at.0 == now { self.rounds_at.1 + 1 } else { 1 });
        if self.unsent.is_none()
            && self.rounds_at.1 > self.workers.len() + Self::MAX_REPEATS_IN_AN_INSTANT
        {
            let message = format!(
                "the closed loop of `traffic.{}` never lets time pass: it does not think, and its replies or rejections come at once",
                self.name
            );
            return Err(Error::new(message)
                .help("give its arrivals a `think` time or a `total`, or the group a `pace`"));
        }
        let count = u64::from(self.builder.fan_out()).min(self.unsent.unwrap_or(u64::MAX));
        self.unsent = self.unsent.map(|unsent| unsent - count);
        self.workers[client.index()].outstanding = count as u32;
        Ok(count as u32)
    }

    pub fn request(&mut self, client: ClientId, now: Instant) -> Request {
        self.builder.request(now, client)
    }

    /// Notes an outcome, and gives the time of the worker's next round if one follows from it.
    pub fn finish(&mut self, client: ClientId, now: Instant) -> Option<Instant> {
        let worker = &mut self.workers[client.index()];
        worker.outstanding -= 1;
        if worker.outstanding > 0 || self.unsent == Some(0) {
            return None;
        }
        worker.rounds += 1;
        let mut stream = self.think_seed.numbered(client.0.into()).numbered(worker.rounds).stream();
        let next = now + self.think.sample(&mut stream);
        (next < self.active.end || self.active.end == Instant::NEVER).then_some(next)
    }
}
