//! Turns the rule for one key into counters for every key.

use super::{Answer, Claim, KeyedLimiter, Level, Slot, Slots};
use crate::model::{Cause, Instant, Span};

/// The settings that all keys share. Each method is that of `KeyedLimiter`, for one key.
pub trait Rule {
    /// The default is an idle key.
    type State: Default;

    #[inline]
    fn visit(&mut self, _state: &mut Self::State, _now: Instant) {}

    fn ask(&self, state: &Self::State, now: Instant, cost: u64) -> Answer;

    fn charge(&self, state: &mut Self::State, at: Instant, cost: u64);

    #[inline]
    fn refused(&self, state: &mut Self::State, now: Instant, cost: u64, counted: bool) {
        if counted {
            self.charge(state, now, cost);
        }
    }

    fn release(&self, _state: &mut Self::State) {}

    fn ready_at(&self, state: &Self::State, now: Instant, cost: u64) -> Option<Instant>;

    fn inspect(&self, state: &Self::State, now: Instant) -> Level;
}

pub struct Keyed<R: Rule> {
    rule: R,
    states: Slots<R::State>,
    idle: R::State,
}

impl<R: Rule> Keyed<R> {
    pub fn new(rule: R) -> Self {
        Self { rule, states: Slots::default(), idle: R::State::default() }
    }

    #[inline]
    fn state(&self, slot: Slot) -> &R::State {
        self.states.get(slot).unwrap_or(&self.idle)
    }
}

impl<R: Rule> KeyedLimiter for Keyed<R> {
    #[inline]
    fn visit(&mut self, claim: Claim) {
        self.rule.visit(self.states.entry(claim.slot), claim.now);
    }

    #[inline]
    fn ask(&self, claim: Claim) -> Answer {
        self.rule.ask(self.state(claim.slot), claim.now, claim.cost)
    }

    #[inline(always)]
    fn check(&mut self, claim: Claim) -> Answer {
        let state = self.states.entry(claim.slot);
        self.rule.visit(state, claim.now);
        self.rule.ask(state, claim.now, claim.cost)
    }

    #[inline(always)]
    fn charge(&mut self, claim: Claim) {
        self.rule.charge(self.states.entry(claim.slot), claim.now, claim.cost);
    }

    #[inline(always)]
    fn refused(&mut self, claim: Claim, counted: bool) {
        self.rule.refused(self.states.entry(claim.slot), claim.now, claim.cost, counted);
    }

    fn release(&mut self, claim: Claim) {
        self.rule.release(self.states.entry(claim.slot));
    }

    fn ready_at(&self, claim: Claim) -> Option<Instant> {
        self.rule.ready_at(self.state(claim.slot), claim.now, claim.cost)
    }

    fn inspect(&self, claim: Claim) -> Level {
        self.rule.inspect(self.state(claim.slot), claim.now)
    }

    #[inline]
    fn prefetch(&self, slot: Slot) {
        self.states.prefetch(slot);
    }
}

#[inline]
pub fn admit_if(fits: bool, otherwise: Cause) -> Answer {
    if fits { Answer::Admit { delay: Span::ZERO } } else { Answer::Refuse(otherwise) }
}

/// The answer of a rate limit. `leaves` says whether what is in use is at most the given amount.
#[inline]
pub fn admit_within(capacity: u64, cost: u64, leaves: impl FnOnce(u64) -> bool) -> Answer {
    match capacity.checked_sub(cost) {
        Some(room) => admit_if(leaves(room), Cause::TooFast),
        None => Answer::Refuse(Cause::NeverFits),
    }
}

/// `ready_at` for a rule with no closed form, in which waiting never hurts and `enough` is a
/// wait after which any key is idle.
pub fn bisect(now: Instant, enough: Span, ask: impl Fn(Instant) -> Answer) -> Option<Instant> {
    let admits = |nanos| matches!(ask(Instant::from_nanos(nanos)), Answer::Admit { .. });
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
