//! Workers behind a first-come queue. An attempt's fate is known as it arrives.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Attempt, Distribution, Error, Instant, Seed, Span};
use crate::stats::Load;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    /// How long one attempt takes. The default is no time.
    #[serde(default = "no_time")]
    pub service: Distribution<Span>,
    /// The default is unlimited.
    pub workers: Option<NonZeroU64>,
    /// How many may wait for a worker; the rest get a 503. The default is unlimited.
    pub queue: Option<u64>,
    /// What arrives in [from, to) gets a 503 at once.
    #[serde(default)]
    pub outages: Vec<(Span, Span)>,
}

fn no_time() -> Distribution<Span> {
    Distribution::Constant(Span::ZERO)
}

impl Backend {
    /// On failure, gives the setting at fault.
    pub fn check(&self) -> Result<(), (&'static str, Error)> {
        if let Some((from, to)) = self.outages.iter().find(|(from, to)| from >= to) {
            let error = Error::new(format!("an outage from {from} to {to} ends before it starts"));
            return Err(("outages", error.help("write each as [from, to]")));
        }
        if self.queue.is_some() && self.workers.is_none() {
            return Err((
                "queue",
                Error::new("with unlimited workers nothing waits in the `queue`")
                    .help("set `workers`"),
            ));
        }
        Ok(())
    }
}

pub struct Server<'a> {
    backend: &'a Backend,
    /// By group.
    seeds_by_group: Vec<Seed>,
    /// Those not yet over, with the next to start last.
    outages: Vec<(Instant, Instant)>,
    /// For each worker that may be busy, when it ends all the work that it has been given.
    free_at: BinaryHeap<Reverse<Instant>>,
    /// For each waiting attempt, when its turn comes.
    turns: VecDeque<Instant>,
}

impl<'a> Server<'a> {
    pub fn new(backend: &'a Backend, origin: Instant, group_seeds: &[Seed]) -> Self {
        let mut outages: Vec<_> =
            backend.outages.iter().map(|&(from, to)| (origin + from, origin + to)).collect();
        outages.sort_by_key(|&outage| Reverse(outage));
        let seeds_by_group = group_seeds.iter().map(|seed| seed.named("service")).collect();
        Self {
            backend,
            seeds_by_group,
            outages,
            free_at: BinaryHeap::new(),
            turns: VecDeque::new(),
        }
    }

    /// When the attempt will be answered, or `None` for a 503 now.
    pub fn take(&mut self, attempt: &Attempt, now: Instant) -> Option<Instant> {
        while self.outages.pop_if(|(_, to)| *to <= now).is_some() {}
        if self.outages.last().is_some_and(|(from, _)| *from <= now) {
            return None;
        }
        let is_busy = self.free_at.peek().is_none_or(|soonest| soonest.0 > now);
        let has_more =
            self.backend.workers.is_none_or(|workers| (self.free_at.len() as u64) < workers.get());
        if is_busy && has_more {
            self.free_at.push(Reverse(now));
        }
        let mut worker = self.free_at.peek_mut()?;
        let starts = worker.0.max(now);
        if starts > now {
            while self.turns.pop_front_if(|turn| *turn <= now).is_some() {}
            if self.backend.queue.is_some_and(|queue| self.turns.len() as u64 >= queue) {
                return None;
            }
            self.turns.push_back(starts);
        }
        let mut stream =
            self.seeds_by_group[attempt.request.group.index()].for_attempt(attempt).stream();
        *worker = Reverse(starts + self.backend.service.sample(&mut stream));
        Some(worker.0)
    }

    /// At least as many as it holds.
    pub fn held(&self) -> usize {
        self.free_at.len() + self.turns.len()
    }

    pub fn load(&mut self, now: Instant) -> Load {
        while self.free_at.peek().is_some_and(|free| free.0 <= now) {
            self.free_at.pop();
        }
        while self.turns.pop_front_if(|turn| *turn <= now).is_some() {}
        Load { busy: self.free_at.len() as u64, queued: self.turns.len() as u64 }
    }
}
