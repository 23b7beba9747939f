//! Picks the fastest type of `Enforcer` that can run a policy.

use super::limit_state::LimitState;
use super::replicas::ReplicaSet;
use super::{CompiledKeys, Enforcer, Rules, Stack};
use crate::limiter::{AnyLimiter, KeyedLimiter, LimiterVisitor};
use crate::model::{Costs, Instant, Seed};

/// Receives an enforcer as its own type, so that the engine's loop is compiled around it.
pub trait EnforcerVisitor<'a> {
    type Output;

    fn visit<S: Stack + 'a>(self, enforcer: Enforcer<'a, S>) -> Self::Output;
}

impl<'a> Enforcer<'a> {
    pub fn specialised<V: EnforcerVisitor<'a>>(
        rules: &'a Rules,
        keys: CompiledKeys,
        group_seeds: &[Seed],
        origin: Instant,
        costs: Costs,
        visitor: V,
    ) -> V::Output {
        let is_plain = rules.limits.iter().all(|limit| limit.ban.is_none())
            && rules.routes.is_none()
            && !rules.delays_in_turn()
            && rules.replicas.count.most() == 1
            && !rules.has_schedule();
        let any = |keys| Self::new(rules, keys, group_seeds, origin, costs);
        match &rules.limits[..] {
            [limit] if is_plain => limit.algorithm.build(OneLimit { rules, keys, costs, visitor }),
            [_, _] if is_plain => visitor.visit(any(keys).unrolled::<2>()),
            [_, _, _] if is_plain => visitor.visit(any(keys).unrolled::<3>()),
            _ => visitor.visit(any(keys)),
        }
    }

    fn unrolled<const N: usize>(self) -> Enforcer<'a, [LimitState<AnyLimiter>; N]> {
        let stack = self.stack.try_into().ok().expect("the stack has N limits");
        Enforcer::with_stack(stack, self.rules, self.router, self.replica_set)
    }
}

struct OneLimit<'a, 'c, V> {
    costs: Costs<'c>,
    rules: &'a Rules,
    keys: CompiledKeys,
    visitor: V,
}

impl<'a, V: EnforcerVisitor<'a>> LimiterVisitor for OneLimit<'a, '_, V> {
    type Output = V::Output;

    fn visit<L: KeyedLimiter + 'static>(self, fresh: impl Fn() -> L) -> V::Output {
        let Self { rules, mut keys, costs, visitor } = self;
        let state = LimitState::new(&rules.limits[0], keys.limits.remove(0), (1, 1), costs, fresh);
        let replica_set = ReplicaSet::new(&rules.replicas, &[], Instant::EPOCH);
        visitor.visit(Enforcer::with_stack([state], rules, keys.router, replica_set))
    }
}
