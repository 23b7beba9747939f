//! What every limiter can do.

use std::any::Any;

use crate::model::{Cause, Instant, Span};

/// A key's number. Keys are numbered from 0 with few gaps, so that their state fits in an array.
pub type KeyIndex = usize;

/// What one attempt asks of one limiter.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub key: KeyIndex,
    pub now: Instant,
    pub cost: u64,
    /// Which of the limit's uses in a configuration applies. It is 0 for a limit with only one.
    pub usage: usize,
}

/// One limiter's answer to one hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Admit { delay: Span },
    Refuse(Cause),
}

/// What the reading of a `Level` measures.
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
pub trait KeyedLimiter: Any {
    /// Notes that an attempt has reached this limit. It comes once before `ask`, and may drop old state.
    fn visit(&mut self, hit: Hit);

    /// Whether the hit fits. It changes nothing, needs no visit, and works for any time from now on.
    fn ask(&self, hit: Hit) -> Admission;

    /// Visits and then asks. It is inlined for the `token-bucket` benchmark.
    #[inline(always)]
    fn check(&mut self, hit: Hit) -> Admission {
        self.visit(hit);
        self.ask(hit)
    }

    /// Charges whether or not the hit fits. A replica that hears late of another's charge
    /// passes the time at which it was made.
    fn charge(&mut self, hit: Hit);

    /// Notes that this limit refused the hit. `counted` is the limit's `count_rejected`.
    fn refused(&mut self, hit: Hit, counted: bool);

    /// Notes that the backend has answered a charged hit.
    fn release(&mut self, hit: Hit);

    /// Changes the cost of an earlier charge to what was `used`. Only an algorithm whose defaults
    /// say `can_reserve` is asked.
    fn correct(&mut self, _charged: Hit, _used: u64, _now: Instant) {}

    /// How many counters and log entries it keeps, if it knows. It may look at every key.
    fn stored(&mut self) -> usize {
        0
    }

    /// Takes over the settings of `resized`, an idle limiter of the same type. What each key has
    /// used stays used.
    fn resize(&mut self, resized: &mut dyn Any, now: Instant);

    /// The first instant from `hit.now` on at which `ask` admits, if waiting is enough.
    fn ready_at(&self, hit: Hit) -> Option<Instant>;

    fn inspect(&self, hit: Hit) -> Level;

    /// Starts to bring a key's state into the cache.
    fn prefetch(&self, key: KeyIndex);
}

/// A callback that receives a limiter as its own type, so that the engine's loop is compiled around
/// it.
pub trait LimiterVisitor {
    type Output;

    /// `fresh` makes idle counters, once for each replica.
    fn visit<C: KeyedLimiter + 'static>(self, fresh: impl Fn() -> C) -> Self::Output;
}
