//! What every source of requests can do.

use crate::model::Request;

/// A source of one group's new requests, in order of time.
pub trait RequestSource {
    /// Appends until `requests` holds at least `enough`, or the group has no more.
    fn fill(&mut self, requests: &mut Vec<Request>, enough: usize);
}
