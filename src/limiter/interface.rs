//! What every limiter can do.

use crate::model::{Cause, Instant, Span};

/// A key's dense number.
pub type KeyIndex = usize;

/// What one attempt asks of one limiter.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub key: KeyIndex,
    pub now: Instant,
    pub cost: u64,
    /// Which use of a shared nginx zone applies; 0 everywhere else.
    pub usage: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Admit { delay: Span },
    Refuse(Cause),
}

/// What a limiter's own level measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    Count,
    Estimate,
    Tokens,
    Queue,
    InFlight,
    Balance,
}

/// One key's state, as headers, events and plots show it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub gauge: Gauge,
    /// In the gauge's own terms, for display only: 49.5 estimated, or 0.33 tokens left.
    pub reading: f64,
    /// The cost that passes at once from idle.
    pub capacity: u64,
    /// The cost that would still pass now.
    pub remaining: u64,
    /// When the key is as good as idle again; `None` if waiting does not do that.
    pub full_at: Option<Instant>,
    /// When the current window ends, for limiters that have edges.
    pub window_end: Option<Instant>,
}

/// One limit's state for every key. Time never runs backwards, except in `charge`.
pub trait KeyedLimiter {
    /// Notes that an attempt has reached this limit. Comes once before `ask`, and may tidy.
    fn visit(&mut self, hit: Hit);

    /// Right with or without a visit, and for any time from now on.
    fn ask(&self, hit: Hit) -> Admission;

    /// What a limit does with an attempt that reaches it.
    #[inline(always)]
    fn check(&mut self, hit: Hit) -> Admission {
        self.visit(hit);
        self.ask(hit)
    }

    /// Charges whether or not the claim fits. A replica that hears late of another's charge
    /// passes the time at which it was made.
    fn charge(&mut self, hit: Hit);

    /// Notes that this limit refused the claim. `counted` is the limit's `count_rejected`.
    fn refused(&mut self, hit: Hit, counted: bool);

    /// The backend has answered a charged claim.
    fn release(&mut self, hit: Hit);

    /// The first instant from `claim.now` on at which `ask` admits, if waiting is enough.
    fn ready_at(&self, hit: Hit) -> Option<Instant>;

    fn inspect(&self, hit: Hit) -> Level;

    /// Starts to bring a key's state into the cache.
    fn prefetch(&self, key: KeyIndex);
}

/// Receives a limiter as its own type, so that the engine's loop is compiled around it.
pub trait LimiterVisitor {
    type Output;

    /// `fresh` makes idle counters, once for each replica.
    fn visit<C: KeyedLimiter + 'static>(self, fresh: impl Fn() -> C) -> Self::Output;
}
