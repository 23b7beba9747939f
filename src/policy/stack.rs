//! The shapes that a policy's list of limits can take, so that the compiler can specialise on them.

use super::Step;
use super::limit_state::LimitState;
use crate::limiter::{AnyLimiter, Hit, KeyedLimiter};

/// The states of a policy's limits, in order.
pub trait Stack: AsRef<[LimitState<Self::Limiter>]> + AsMut<[LimitState<Self::Limiter>]> {
    type Limiter: KeyedLimiter;
    /// Room for what an attempt asks of each step of a stage.
    type Hits: AsRef<[Option<Hit>]> + AsMut<[Option<Hit>]>;
    /// The steps of a stack with no ban, routes, replicas or store outages. The code that decides is the same
    /// either way; this lets the compiler drop what cannot happen, and unroll the rest.
    const PLAIN_STEPS: Option<&[Step]>;
    const IS_PLAIN: bool = Self::PLAIN_STEPS.is_some();

    fn hits(most_steps: usize) -> Self::Hits;

    /// The states, if their limiters can be replaced during a run. Those of a plain stack never are.
    fn as_any_mut(&mut self) -> &mut [LimitState<AnyLimiter>] {
        &mut []
    }
}

impl<L: KeyedLimiter, const N: usize> Stack for [LimitState<L>; N] {
    type Limiter = L;
    type Hits = [Option<Hit>; N];
    const PLAIN_STEPS: Option<&[Step]> = Some(IN_ORDER.split_at(N).0);

    fn hits(_: usize) -> Self::Hits {
        [None; N]
    }
}

const IN_ORDER: &[Step] = &[Step::to(0), Step::to(1), Step::to(2)];

/// A stack that can run any policy.
pub type AnyStack = Vec<LimitState<AnyLimiter>>;

impl Stack for AnyStack {
    type Limiter = AnyLimiter;
    type Hits = Vec<Option<Hit>>;
    const PLAIN_STEPS: Option<&[Step]> = None;

    fn hits(most_steps: usize) -> Self::Hits {
        vec![None; most_steps]
    }

    fn as_any_mut(&mut self) -> &mut [LimitState<AnyLimiter>] {
        self
    }
}
