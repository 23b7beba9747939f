//! An attempt on the client's side, and what the client hears of it.

use crate::model::{Attempt, Instant, RateLimitHeaders, Span};
use crate::traffic::Failure;

/// A service's position in the chain: 0 is the policy with its backend, and the tiers follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServiceId(pub u8);

impl ServiceId {
    pub const FRONT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// An attempt as its client knows it.
#[derive(Clone, Copy)]
pub struct Outgoing {
    pub attempt: Attempt,
    /// The backoff before this attempt, from which decorrelated jitter draws the next.
    pub previous_wait: Span,
    /// Why it is in the event queue, while it is.
    pub wait: Wait,
    pub to: ServiceId,
    /// For a call to a tier, the index of the flight whose worker waits for it.
    pub parent: u32,
}

impl Outgoing {
    /// The first attempt at a client's request.
    #[inline]
    pub fn new(attempt: Attempt) -> Self {
        let (previous_wait, wait) = (Span::ZERO, Wait::Backoff);
        Self { attempt, previous_wait, wait, to: ServiceId::FRONT, parent: 0 }
    }
}

/// What an attempt waits for, or waited for last, before it reaches the limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Backoff,
    /// It has booked its time with the pacer, and has been charged.
    BookedTime,
    /// Its turn with the pacers has come, and it leaves when it fits them.
    FirstInLine,
    /// It is the first of its client's held attempts, and the rest follow when it goes.
    Hold,
    /// It has left, and is on its way.
    Network,
    /// The same, when the trip there and back alone is longer than its client's timeout.
    NetworkPastTimeout,
}

/// How an attempt ended, as far as its client can tell.
#[derive(Clone, Copy)]
pub struct Outcome {
    /// A success has the time at which the attempt was passed on to the backend.
    pub result: Result<Instant, Failure>,
    pub headers: RateLimitHeaders,
    /// For a rejection, when the attempt reached the limits.
    pub arrived: Instant,
}

impl Outcome {
    #[inline]
    pub fn without_headers(failure: Failure) -> Self {
        Self { result: Err(failure), headers: RateLimitHeaders::default(), arrived: Instant::EPOCH }
    }
}
