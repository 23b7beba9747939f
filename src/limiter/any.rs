//! A limiter of any algorithm, as one type.

use std::any::Any;

use super::fixed_window::Window;
use super::keyed::Keyed;
use super::token_bucket::Bucket;
use super::{Answer, Claim, KeyedLimiter, Level, Slot};
use crate::model::Instant;

/// Buckets and windows do so little that a call through a pointer would double their cost.
pub enum AnyLimiter {
    Bucket(Keyed<Bucket>),
    Window(Keyed<Window>),
    Other(Box<dyn DynLimiter>),
}

/// The calls made for every attempt. A whole `Claim` would go through memory, and stall there.
pub trait DynLimiter: KeyedLimiter {
    #[inline(always)]
    fn meet_parts(&mut self, slot: Slot, now: Instant, cost: u64, usage: usize) -> Answer {
        self.check(Claim { slot, now, cost, usage })
    }

    #[inline(always)]
    fn charge_parts(&mut self, slot: Slot, now: Instant, cost: u64, usage: usize) {
        self.charge(Claim { slot, now, cost, usage });
    }

    #[inline(always)]
    fn refused_parts(&mut self, slot: Slot, now: Instant, cost: u64, usage: usize, counted: bool) {
        self.refused(Claim { slot, now, cost, usage }, counted);
    }
}

impl<C: KeyedLimiter> DynLimiter for C {}

impl AnyLimiter {
    pub fn new<C: KeyedLimiter + 'static>(counters: C) -> Self {
        let any: Box<dyn Any> = Box::new(counters);
        (any.downcast().map(|bucket| Self::Bucket(*bucket)))
            .or_else(|any| any.downcast().map(|window| Self::Window(*window)))
            .or_else(|any| any.downcast::<C>().map(|other| Self::Other(other)))
            .expect("it was a C")
    }
}

macro_rules! on_any {
    ($any:expr, $method:ident($($argument:expr),*)) => {
        match $any {
            Self::Bucket(counters) => counters.$method($($argument),*),
            Self::Window(counters) => counters.$method($($argument),*),
            Self::Other(counters) => counters.$method($($argument),*),
        }
    };
}

impl KeyedLimiter for AnyLimiter {
    fn visit(&mut self, claim: Claim) {
        on_any!(self, visit(claim));
    }

    fn ask(&self, claim: Claim) -> Answer {
        on_any!(self, ask(claim))
    }

    #[inline(always)]
    fn check(&mut self, claim: Claim) -> Answer {
        on_any!(self, meet_parts(claim.slot, claim.now, claim.cost, claim.usage))
    }

    #[inline(always)]
    fn charge(&mut self, claim: Claim) {
        on_any!(self, charge_parts(claim.slot, claim.now, claim.cost, claim.usage));
    }

    #[inline(always)]
    fn refused(&mut self, claim: Claim, counted: bool) {
        on_any!(self, refused_parts(claim.slot, claim.now, claim.cost, claim.usage, counted));
    }

    fn release(&mut self, claim: Claim) {
        on_any!(self, release(claim));
    }

    fn ready_at(&self, claim: Claim) -> Option<Instant> {
        on_any!(self, ready_at(claim))
    }

    fn inspect(&self, claim: Claim) -> Level {
        on_any!(self, inspect(claim))
    }

    #[inline]
    fn prefetch(&self, slot: Slot) {
        on_any!(self, prefetch(slot));
    }
}
