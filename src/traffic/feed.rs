//! Merges the groups' arrivals into batches of new requests, in order.

use super::arrivals::{Inflow, inflow};
use super::merger::Merger;
use super::{Draw, Traffic};
use crate::model::Request;

struct Tributary<'a> {
    inflow: Box<dyn Inflow + 'a>,
    ahead: Vec<Request>,
    lookahead: usize,
}

/// Every request that does not wait on an earlier outcome: by time, then group, then client.
pub struct Feed<'a> {
    tributaries: Vec<Tributary<'a>>,
    batch: Vec<Request>,
    merger: Merger,
}

impl<'a> Feed<'a> {
    /// Large enough that a policy's state stays in cache while a batch is shared among policies.
    const BATCH: usize = 1_024;

    pub fn new(traffic: &'a Traffic, draw: Draw) -> Self {
        let inflows = traffic.each().filter_map(|(id, group)| inflow(traffic, id, group, draw));
        let inflows: Vec<_> = inflows.collect();
        let lookahead = (Self::BATCH / inflows.len().max(1)).max(64);
        let tributaries =
            inflows.into_iter().map(|inflow| Tributary { inflow, ahead: Vec::new(), lookahead });
        Self { tributaries: tributaries.collect(), batch: Vec::new(), merger: Merger::default() }
    }

    pub fn next_batch(&mut self) -> Option<&[Request]> {
        self.batch.clear();
        self.tributaries.retain_mut(|tributary| {
            tributary.inflow.fill(&mut tributary.ahead, tributary.lookahead);
            !tributary.ahead.is_empty()
        });
        if let [only] = &mut self.tributaries[..] {
            std::mem::swap(&mut self.batch, &mut only.ahead);
            return Some(&self.batch);
        }
        // No group can still produce anything before the earliest of the last requests in hand.
        let order = |request: &Request| (request.wanted, request.group);
        let unfinished = self
            .tributaries
            .iter()
            .filter(|tributary| tributary.ahead.len() >= tributary.lookahead);
        let horizon = unfinished.filter_map(|tributary| tributary.ahead.last()).map(order).min();
        for Tributary { ahead, .. } in &mut self.tributaries {
            let ready = ahead
                .partition_point(|request| horizon.is_none_or(|horizon| order(request) <= horizon));
            self.batch.extend(ahead.drain(..ready));
            self.merger.run_ends_at(self.batch.len());
        }
        // A batch looks at every group, so one busy group among many quiet ones must read further.
        if self.batch.len() < (Self::BATCH / 2).max(8 * self.tributaries.len()) {
            let drained =
                self.tributaries.iter_mut().filter(|tributary| tributary.ahead.is_empty());
            drained.for_each(|tributary| tributary.lookahead *= 2);
        }
        self.merger.merge(&mut self.batch);
        Some(&self.batch[..]).filter(|batch| !batch.is_empty())
    }
}
