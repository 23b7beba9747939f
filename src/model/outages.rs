//! Periods during which a backend or a store is down.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Error, Instant, Span};

/// The outages that are not yet over, with the next to start last.
pub struct Outages(Vec<Range<Instant>>);

impl Outages {
    pub fn check(written: &[(Span, Span)]) -> Result<(), Error> {
        let Some((from, to)) = written.iter().find(|(from, to)| from >= to) else { return Ok(()) };
        let error = Error::new(format!("an outage from {from} to {to} ends before it starts"));
        Err(error.help("write each as [from, to]"))
    }

    /// Each outage is written as its start and end, counted from `origin`.
    pub fn new(written: &[(Span, Span)], origin: Instant) -> Self {
        let mut outages: Vec<_> =
            written.iter().map(|&(from, to)| origin + from..origin + to).collect();
        outages.sort_by_key(|outage| Reverse(outage.start));
        Self(outages)
    }

    /// Time must never run backwards.
    #[inline]
    pub fn is_down(&mut self, now: Instant) -> bool {
        while self.0.pop_if(|outage| outage.end <= now).is_some() {}
        self.0.last().is_some_and(|outage| outage.start <= now)
    }
}
