//! Turns an algorithm's arithmetic for one key into a limiter for every key.

use std::any::Any;

use super::{Admission, Hit, KeyIndex, KeyedLimiter, Level, PerKey};
use crate::model::{Cause, Instant, Span};

/// An algorithm's arithmetic for one key. It holds the settings that all keys share, and each
/// method is that of `KeyedLimiter`.
pub trait PerKeyAlgorithm: 'static {
    /// The default is an idle key.
    type State: Default;

    #[inline]
    fn visit(&mut self, _state: &mut Self::State, _now: Instant) {}

    fn ask(&self, state: &Self::State, now: Instant, cost: u64) -> Admission;

    fn charge(&self, state: &mut Self::State, at: Instant, cost: u64);

    #[inline]
    fn refused(&self, state: &mut Self::State, now: Instant, cost: u64, counted: bool) {
        if counted {
            self.charge(state, now, cost);
        }
    }

    fn release(&self, _state: &mut Self::State) {}

    fn correct(&self, _state: &mut Self::State, _charged: Hit, _used: u64, _now: Instant) {}

    /// How many entries a state keeps on the heap.
    fn entries(_state: &Self::State) -> usize {
        0
    }

    /// Rewrites a state that was kept under other settings, so that the same amount stays used.
    fn carry_over(&self, _old: &Self, _state: &mut Self::State, _now: Instant) {}

    fn ready_at(&self, state: &Self::State, now: Instant, cost: u64) -> Option<Instant>;

    fn inspect(&self, state: &Self::State, now: Instant) -> Level;
}

/// A `PerKeyAlgorithm` with the state of every key.
pub struct KeyedAlgorithm<R: PerKeyAlgorithm> {
    algorithm: R,
    states: PerKey<R::State>,
    idle: R::State,
}

impl<R: PerKeyAlgorithm> KeyedAlgorithm<R> {
    pub fn new(algorithm: R) -> Self {
        Self { algorithm, states: PerKey::default(), idle: R::State::default() }
    }

    #[inline]
    fn state(&self, key: KeyIndex) -> &R::State {
        self.states.get(key).unwrap_or(&self.idle)
    }
}

// The per-attempt methods are inlined for the `token-bucket` benchmark.
impl<R: PerKeyAlgorithm> KeyedLimiter for KeyedAlgorithm<R> {
    #[inline]
    fn visit(&mut self, hit: Hit) {
        self.algorithm.visit(self.states.entry(hit.key), hit.now);
    }

    #[inline]
    fn ask(&self, hit: Hit) -> Admission {
        self.algorithm.ask(self.state(hit.key), hit.now, hit.cost)
    }

    #[inline(always)]
    fn check(&mut self, hit: Hit) -> Admission {
        let state = self.states.entry(hit.key);
        self.algorithm.visit(state, hit.now);
        self.algorithm.ask(state, hit.now, hit.cost)
    }

    #[inline(always)]
    fn charge(&mut self, hit: Hit) {
        self.algorithm.charge(self.states.entry(hit.key), hit.now, hit.cost);
    }

    #[inline(always)]
    fn refused(&mut self, hit: Hit, counted: bool) {
        self.algorithm.refused(self.states.entry(hit.key), hit.now, hit.cost, counted);
    }

    fn release(&mut self, hit: Hit) {
        self.algorithm.release(self.states.entry(hit.key));
    }

    fn correct(&mut self, charged: Hit, used: u64, now: Instant) {
        self.algorithm.correct(self.states.entry(charged.key), charged, used, now);
    }

    fn stored(&mut self) -> usize {
        self.states.iter_mut().map(|state| R::entries(state).max(1)).sum()
    }

    fn resize(&mut self, resized: &mut dyn Any, now: Instant) {
        let old = &mut same_kind::<Self>(resized).algorithm;
        std::mem::swap(&mut self.algorithm, old);
        self.states.iter_mut().for_each(|state| self.algorithm.carry_over(old, state, now));
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        self.algorithm.ready_at(self.state(hit.key), hit.now, hit.cost)
    }

    fn inspect(&self, hit: Hit) -> Level {
        self.algorithm.inspect(self.state(hit.key), hit.now)
    }

    #[inline]
    fn prefetch(&self, key: KeyIndex) {
        self.states.prefetch(key);
    }
}

/// The argument of `KeyedLimiter::resize`, as its own type.
pub fn same_kind<L: KeyedLimiter>(resized: &mut dyn Any) -> &mut L {
    resized.downcast_mut().expect("a limit keeps its algorithm")
}

#[inline]
pub fn admit_if(fits: bool, otherwise: Cause) -> Admission {
    if fits { Admission::Admit { delay: Span::ZERO } } else { Admission::Refuse(otherwise) }
}

/// A count in which the cost of one charge is changed to what was `used`.
pub fn corrected(count: u64, charged: Hit, used: u64) -> u64 {
    count.saturating_sub(charged.cost).saturating_add(used)
}

/// The answer of a rate limit. `leaves` says whether what is in use is at most the given amount.
#[inline]
pub fn admit_within(capacity: u64, cost: u64, leaves: impl FnOnce(u64) -> bool) -> Admission {
    match capacity.checked_sub(cost) {
        Some(room) => admit_if(leaves(room), Cause::TooFast),
        None => Admission::Refuse(Cause::NeverFits),
    }
}

/// Finds `ready_at` by bisection, for an algorithm with no formula for it. Once `ask` admits it
/// must go on admitting, and after a wait of `enough` any key must be idle.
pub fn bisect(now: Instant, enough: Span, ask: impl Fn(Instant) -> Admission) -> Option<Instant> {
    let admits = |nanos| matches!(ask(Instant::from_nanos(nanos)), Admission::Admit { .. });
    let (mut refused, mut admitted) = (now.nanos(), (now + enough).nanos());
    if admits(refused) {
        return Some(now);
    }
    if !admits(admitted) {
        return None;
    }
    while admitted - refused > 1 {
        let middle = refused.midpoint(admitted);
        if admits(middle) { admitted = middle } else { refused = middle }
    }
    Some(Instant::from_nanos(admitted))
}
