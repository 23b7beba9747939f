//! A limiter of any algorithm, as one type.

use std::any::Any;

use super::fixed_window::WindowCounter;
use super::keyed::{KeyedAlgorithm, same_kind};
use super::token_bucket::Bucket;
use super::{Admission, Hit, KeyIndex, KeyedLimiter, Level};
use crate::model::Instant;

/// A limiter of any algorithm. Buckets and windows are stored inline, because a call through a
/// pointer would double their cost in the `filtered-stack` benchmark.
pub enum AnyLimiter {
    Bucket(KeyedAlgorithm<Bucket>),
    Window(KeyedAlgorithm<WindowCounter>),
    Other(Box<dyn DynLimiter>),
}

/// A boxed limiter. Its per-attempt calls take a `Hit` in parts, which stay in registers where a
/// whole one would go through memory.
pub trait DynLimiter: KeyedLimiter {
    #[inline(always)]
    fn check_parts(&mut self, key: KeyIndex, now: Instant, cost: u64, usage: usize) -> Admission {
        self.check(Hit { key, now, cost, usage })
    }

    #[inline(always)]
    fn charge_parts(&mut self, key: KeyIndex, now: Instant, cost: u64, usage: usize) {
        self.charge(Hit { key, now, cost, usage });
    }

    #[inline(always)]
    fn refused_parts(
        &mut self,
        key: KeyIndex,
        now: Instant,
        cost: u64,
        usage: usize,
        counted: bool,
    ) {
        self.refused(Hit { key, now, cost, usage }, counted);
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

// The per-attempt methods are inlined for the `filtered-stack` benchmark.
impl KeyedLimiter for AnyLimiter {
    fn visit(&mut self, hit: Hit) {
        on_any!(self, visit(hit));
    }

    fn ask(&self, hit: Hit) -> Admission {
        on_any!(self, ask(hit))
    }

    #[inline(always)]
    fn check(&mut self, hit: Hit) -> Admission {
        on_any!(self, check_parts(hit.key, hit.now, hit.cost, hit.usage))
    }

    #[inline(always)]
    fn charge(&mut self, hit: Hit) {
        on_any!(self, charge_parts(hit.key, hit.now, hit.cost, hit.usage));
    }

    #[inline(always)]
    fn refused(&mut self, hit: Hit, counted: bool) {
        on_any!(self, refused_parts(hit.key, hit.now, hit.cost, hit.usage, counted));
    }

    fn release(&mut self, hit: Hit) {
        on_any!(self, release(hit));
    }

    fn correct(&mut self, charged: Hit, used: u64, now: Instant) {
        on_any!(self, correct(charged, used, now));
    }

    fn stored(&mut self) -> usize {
        on_any!(self, stored())
    }

    fn resize(&mut self, resized: &mut dyn Any, now: Instant) {
        let resized: &mut dyn Any = match same_kind(resized) {
            Self::Bucket(counters) => counters,
            Self::Window(counters) => counters,
            Self::Other(counters) => counters.as_mut(),
        };
        on_any!(self, resize(resized, now));
    }

    fn ready_at(&self, hit: Hit) -> Option<Instant> {
        on_any!(self, ready_at(hit))
    }

    fn inspect(&self, hit: Hit) -> Level {
        on_any!(self, inspect(hit))
    }

    #[inline]
    fn prefetch(&self, key: KeyIndex) {
        on_any!(self, prefetch(key));
    }
}
