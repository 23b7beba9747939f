//! Merges the groups' arrivals into batches of new requests, in order.

use super::arrivals::{Inflow, inflow};
use super::{Draw, Traffic};
use crate::model::Request;

struct Tributary<'a> {
    inflow: Box<dyn Inflow + 'a>,
    ahead: Vec<Request>,
}

/// Every request that does not wait on an earlier outcome: by time, then group, then client.
pub struct Feed<'a> {
    tributaries: Vec<Tributary<'a>>,
    lookahead: usize,
    batch: Vec<Request>,
}

impl<'a> Feed<'a> {
    /// Large enough that a policy's state stays in cache while a batch is shared among policies.
    const BATCH: usize = 1_024;

    pub fn new(traffic: &'a Traffic, draw: Draw) -> Self {
        let inflows = traffic.each().filter_map(|(id, group)| inflow(traffic, id, group, draw));
        let tributaries: Vec<_> =
            inflows.map(|inflow| Tributary { inflow, ahead: Vec::new() }).collect();
        Self {
            lookahead: (Self::BATCH / tributaries.len().max(1)).max(64),
            tributaries,
            batch: Vec::new(),
        }
    }

    pub fn next_batch(&mut self) -> Option<&[Request]> {
        self.batch.clear();
        self.tributaries.retain_mut(|tributary| {
            tributary.inflow.fill(&mut tributary.ahead, self.lookahead);
            !tributary.ahead.is_empty()
        });
        if let [only] = &mut self.tributaries[..] {
            std::mem::swap(&mut self.batch, &mut only.ahead);
            return Some(&self.batch);
        }
        // No group can still produce anything before the earliest of the last requests in hand.
        let order = |request: &Request| (request.wanted, request.group);
        let horizon = self
            .tributaries
            .iter()
            .filter_map(|tributary| tributary.ahead.last())
            .map(order)
            .min()?;
        for Tributary { ahead, .. } in &mut self.tributaries {
            let ready = ahead.partition_point(|request| order(request) <= horizon);
            self.batch.extend(ahead.drain(..ready));
        }
        self.batch.sort_by_key(|request| request.wanted);
        Some(&self.batch)
    }
}
