//! Merges the groups' arrivals into batches of new requests, in order.

use super::merger::Merger;
use super::sources::{RequestSource, source};
use super::{Traffic, TrafficSample};
use crate::model::Request;

struct GroupBuffer<'a> {
    source: Box<dyn RequestSource + 'a>,
    ahead: Vec<Request>,
    lookahead: usize,
}

/// All the requests that do not wait on an earlier outcome, in batches. They are in order of time,
/// then group, then client.
pub struct ArrivalBatches<'a> {
    buffers: Vec<GroupBuffer<'a>>,
    batch: Vec<Request>,
    merger: Merger,
}

impl<'a> ArrivalBatches<'a> {
    /// Large enough that a policy's state stays in cache while a batch is shared among policies.
    const BATCH: usize = 1_024;

    pub fn new(traffic: &'a Traffic, draw: TrafficSample) -> Self {
        let sources = traffic.each().filter_map(|(id, group)| source(traffic, id, group, draw));
        let sources: Vec<_> = sources.collect();
        let lookahead = (Self::BATCH / sources.len().max(1)).max(64);
        let buffers =
            sources.into_iter().map(|source| GroupBuffer { source, ahead: Vec::new(), lookahead });
        Self { buffers: buffers.collect(), batch: Vec::new(), merger: Merger::default() }
    }

    pub fn next_batch(&mut self) -> Option<&[Request]> {
        self.batch.clear();
        self.buffers.retain_mut(|buffer| {
            buffer.source.fill(&mut buffer.ahead, buffer.lookahead);
            !buffer.ahead.is_empty()
        });
        if let [only] = &mut self.buffers[..] {
            std::mem::swap(&mut self.batch, &mut only.ahead);
            return Some(&self.batch);
        }
        // No group can still produce anything before the earliest of the last requests in hand.
        let order = |request: &Request| (request.wanted, request.group);
        let unfinished =
            self.buffers.iter().filter(|buffer| buffer.ahead.len() >= buffer.lookahead);
        let horizon = unfinished.filter_map(|buffer| buffer.ahead.last()).map(order).min();
        for GroupBuffer { ahead, .. } in &mut self.buffers {
            let ready = ahead
                .partition_point(|request| horizon.is_none_or(|horizon| order(request) <= horizon));
            self.batch.extend(ahead.drain(..ready));
            self.merger.run_ends_at(self.batch.len());
        }
        // A batch looks at every group, so one busy group among many quiet ones must read further.
        if self.batch.len() < (Self::BATCH / 2).max(8 * self.buffers.len()) {
            let drained = self.buffers.iter_mut().filter(|buffer| buffer.ahead.is_empty());
            drained.for_each(|buffer| buffer.lookahead *= 2);
        }
        self.merger.merge(&mut self.batch);
        Some(&self.batch[..]).filter(|batch| !batch.is_empty())
    }
}
