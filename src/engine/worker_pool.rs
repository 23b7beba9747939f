//! A backend during a run: its workers, and the queue in front of them.

use std::collections::VecDeque;

use super::event_key::Handle;
use super::fair_queue::FairQueue;
use super::{Backend, QueueOrder};
use crate::model::{Attempt, Costs, Distribution, Instant, Meter, Outages, Seed, Span};
use crate::stats::Load;
use crate::traffic::Traffic;

/// An attempt that waits for a worker, under whatever name its owner gave it.
#[derive(Clone, Copy)]
pub struct Work<T> {
    pub attempt: T,
    pub time: Span,
}

/// What a backend does with an attempt that arrives.
#[derive(Debug, PartialEq)]
pub enum Placement<T> {
    /// A worker takes it, for this long.
    Started(Span),
    Queued,
    /// It is queued, and this other attempt gets a 503 to make room.
    Displaced(T),
    /// It gets a 503.
    Refused,
}

enum Queue<T> {
    InOrder(VecDeque<Work<T>>),
    Fair(FairQueue<Work<T>>),
}

/// The workers and the queue of a backend or a tier. It keeps no clock: its owner says when a
/// worker has finished.
pub struct WorkerPool<'a, T = Handle> {
    backend: &'a Backend,

    /// By group: one for service times, and one for errors.
    seeds: Vec<(Seed, Seed)>,
    outages: Outages,
    /// The service time for each unit of a cost.
    per_cost: Vec<(Meter, Span)>,
    busy: u64,
    queue: Queue<T>,
}

impl<'a, T: Copy> WorkerPool<'a, T> {
    pub fn new(
        backend: &'a Backend,
        traffic: &Traffic,
        group_seeds: &[Seed],
        costs: Costs,
    ) -> Self {
        let per_cost = backend.per_cost.iter().map(|(counts, time)| (costs.meter(counts), *time));
        let outages = Outages::new(&backend.outages, traffic.origin);
        let seeds = group_seeds.iter().map(|seed| (seed.named("service"), seed.named("errors")));
        let queue = match backend.order {
            QueueOrder::Fifo | QueueOrder::Lifo => Queue::InOrder(VecDeque::new()),
            QueueOrder::Fair => Queue::Fair(FairQueue::default()),
        };
        Self {
            backend,
            seeds: seeds.collect(),
            per_cost: per_cost.collect(),
            outages,
            busy: 0,
            queue,
        }
    }

    #[inline]
    pub fn admit(&mut self, name: T, attempt: &Attempt, now: Instant) -> Placement<T> {
        if self.outages.is_down(now) {
            return Placement::Refused;
        }
        if self.backend.workers.is_none_or(|workers| self.busy < workers.get()) {
            self.busy += 1;
            return Placement::Started(self.service_time(attempt));
        }
        let is_full = self.backend.queue.is_some_and(|most| self.load().queued >= most);
        if is_full && self.backend.order != QueueOrder::Fair {
            return Placement::Refused;
        }
        let work = Work { attempt: name, time: self.service_time(attempt) };
        match &mut self.queue {
            Queue::InOrder(queue) => queue.push_back(work),
            Queue::Fair(queue) => {
                let client = (attempt.request.group, attempt.request.client);
                if is_full {
                    let displaced = queue.displace(client, work);
                    return displaced
                        .map_or(Placement::Refused, |work| Placement::Displaced(work.attempt));
                }
                queue.push(client, work);
            }
        }
        Placement::Queued
    }

    /// A worker has finished. Gives the work that it starts next.
    #[inline]
    pub fn finish(&mut self) -> Option<Work<T>> {
        let next = match &mut self.queue {
            Queue::InOrder(queue) if self.backend.order == QueueOrder::Lifo => queue.pop_back(),
            Queue::InOrder(queue) => queue.pop_front(),
            Queue::Fair(queue) => queue.pop(),
        };
        self.busy -= u64::from(next.is_none());
        next
    }

    /// Whether `error_rate` picks this attempt for a 503.
    #[inline]
    pub fn fails(&self, attempt: &Attempt) -> bool {
        let seed = self.seeds[attempt.request.group.index()].1;
        self.backend.error_rate.0 > 0.0
            && (seed.for_attempt(attempt).below(1 << 53) as f64)
                < self.backend.error_rate.0 * (1_u64 << 53) as f64
    }

    /// Whether an attempt that is started or queued is sure not to get a 503 from this backend.
    #[inline]
    pub fn serves_all_it_takes(&self) -> bool {
        self.backend.error_rate.0 == 0.0 && self.backend.order != QueueOrder::Fair
    }

    #[inline]
    pub fn load(&self) -> Load {
        let queued = match &self.queue {
            Queue::InOrder(queue) => queue.len(),
            Queue::Fair(queue) => queue.len(),
        };
        Load { busy: self.busy, queued: queued as u64 }
    }

    #[inline]
    fn service_time(&self, attempt: &Attempt) -> Span {
        let seed = self.seeds[attempt.request.group.index()].0;
        let own = match self.backend.service {
            Distribution::Constant(time) => time,
            drawn => drawn.sample(&mut seed.for_attempt(attempt).stream()),
        };
        self.per_cost.iter().fold(own, |time, (meter, each)| {
            time + Span::from_nanos(each.nanos().saturating_mul(meter.of(attempt)))
        })
    }
}
