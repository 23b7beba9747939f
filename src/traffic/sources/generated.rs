//! Synthetic requests, from an arrival process.

use std::ops::Range;

use super::interface::RequestSource;
use crate::model::{ClientId, Instant, Request};
use crate::traffic::request_builder::RequestBuilder;

/// The requests of an arrival process.
pub struct GeneratedRequests<P> {
    pub process: P,
    pub builder: RequestBuilder,
    /// Empty once the process has passed its end.
    pub active: Range<Instant>,
}

impl<P: Iterator<Item = (Instant, ClientId)>> RequestSource for GeneratedRequests<P> {
    fn fill(&mut self, requests: &mut Vec<Request>, enough: usize) {
        while requests.len() < enough && !self.active.is_empty() {
            let (start, plain) = (requests.len(), self.builder.plain_request());
            let count = self.builder.arrivals_for(enough - start);
            requests.extend((0..count).map(|_| {
                let (wanted, client) = self.process.next().unwrap_or((Instant::NEVER, ClientId(0)));
                Request { wanted, client, ..plain }
            }));
            let before =
                |time| start + requests[start..].partition_point(|request| request.wanted < time);
            let kept = before(self.active.start)..before(self.active.end);
            if kept.end < requests.len() {
                self.active.end = self.active.start;
            }
            requests.truncate(kept.end);
            requests.drain(start..kept.start);
            self.builder.apply(requests, start);
        }
    }
}
