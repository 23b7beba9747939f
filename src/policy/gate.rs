//! Decides attempts, and who is charged for them.

use super::limit_state::LimitState;
use super::lookup::Lookup;
use super::replicas::{Change, ReplicaSet, SyncMessage};
use super::{AnyStack, Charge, CompiledKeys, ReplicaId, Reply, Route, Rules, Stack, Step};
use crate::limiter::{Admission, AnyLimiter, Hit, KeyedLimiter, Level, LimiterVisitor};
use crate::model::{Attempt, Cause, Instant, Obey, RateLimitHeaders, Seed, Span, Verdict};

/// A policy at work.
pub struct Gate<'a, S> {
    pub(super) rules: &'a Rules,
    pub(super) stack: S,
    router: Lookup,
    routes: Vec<Route>,
    replica_set: ReplicaSet,
    /// These three describe the attempt that was judged last.
    route: usize,
    replica: ReplicaId,
    keyless: bool,
}

/// Receives a gate as its own type.
pub trait GateVisitor<'a> {
    type Output;

    fn visit<S: Stack + 'a>(self, gate: Gate<'a, S>) -> Self::Output;
}

/// What follows a decision. Except for `release`, it is about the attempt that was decided last.
pub trait Replies {
    /// The HTTP status of a rejection.
    fn status(&self, verdict: Verdict) -> Option<u16>;

    fn reply(&self, verdict: Verdict) -> Reply;

    /// Works out only the headers that the client reads.
    fn advice(&self, verdict: Verdict, obey: &[Obey]) -> RateLimitHeaders;

    /// Whether waiting can never help.
    fn is_final(&self, verdict: Verdict) -> bool;

    fn replica(&self) -> ReplicaId;

    /// The backend has answered an accepted attempt.
    fn release(&mut self, attempt: &Attempt, replica: ReplicaId, now: Instant);
}

impl<'a> Gate<'a, AnyStack> {
    pub fn new(rules: &'a Rules, compiled_keys: CompiledKeys, group_seeds: &[Seed]) -> Self {
        let replica_set = ReplicaSet::new(rules.replicas, group_seeds);
        let views = rules.replicas.views();
        let copies = (views, if replica_set.shares_bans() { 1 } else { views });
        let limit_states =
            rules.limits.iter().zip(compiled_keys.limits).map(|(limit, compiled_keys)| {
                let algorithm = rules.enforced(limit).expect("rules were checked");
                LimitState::new(limit, compiled_keys, copies, || algorithm.boxed())
            });
        Self::around(limit_states.collect(), rules, compiled_keys.router, replica_set)
    }

    /// Hands over the fastest gate that can run these rules.
    pub fn specialised<V: GateVisitor<'a>>(
        rules: &'a Rules,
        compiled_keys: CompiledKeys,
        group_seeds: &[Seed],
        next: V,
    ) -> V::Output {
        let is_plain = rules.limits.iter().all(|limit| limit.ban.is_none())
            && rules.routes.is_none()
            && rules.replicas.count.get() == 1;
        match &rules.limits[..] {
            [limit] if is_plain => limit.algorithm.build(Single { rules, compiled_keys, next }),
            [_, _] if is_plain => {
                next.visit(Self::new(rules, compiled_keys, group_seeds).unrolled::<2>())
            }
            [_, _, _] if is_plain => {
                next.visit(Self::new(rules, compiled_keys, group_seeds).unrolled::<3>())
            }
            _ => next.visit(Self::new(rules, compiled_keys, group_seeds)),
        }
    }

    fn unrolled<const N: usize>(self) -> Gate<'a, [LimitState<AnyLimiter>; N]> {
        let stack = self.stack.try_into().ok().expect("the stack has N limits");
        Gate::around(stack, self.rules, self.router, self.replica_set)
    }
}

struct Single<'a, V> {
    rules: &'a Rules,
    compiled_keys: CompiledKeys,
    next: V,
}

impl<'a, V: GateVisitor<'a>> LimiterVisitor for Single<'a, V> {
    type Output = V::Output;

    fn visit<C: KeyedLimiter + 'static>(mut self, fresh: impl Fn() -> C) -> V::Output {
        let limit_state = LimitState::new(
            &self.rules.limits[0],
            self.compiled_keys.limits.remove(0),
            (1, 1),
            fresh,
        );
        let replica_set = ReplicaSet::new(self.rules.replicas, &[]);
        self.next.visit(Gate::around(
            [limit_state],
            self.rules,
            self.compiled_keys.router,
            replica_set,
        ))
    }
}

#[inline(always)]
fn steps<S: Stack>(routes: &[Route], route: usize) -> &[Step] {
    S::ONLY_ROUTE.unwrap_or_else(|| &routes[route].steps)
}

impl<'a, S: Stack> Gate<'a, S> {
    fn around(stack: S, rules: &'a Rules, router: Lookup, replica_set: ReplicaSet) -> Self {
        Self {
            rules,
            stack,
            router,
            routes: rules.all_routes(),
            replica_set,
            route: 0,
            replica: ReplicaId(0),
            keyless: false,
        }
    }

    #[inline(always)]
    pub fn decide(&mut self, attempt: &Attempt, now: Instant) -> Verdict {
        let verdict = self.judge(attempt, now);
        self.settle(verdict)
    }

    /// Asks the limits in order, up to the first refusal, and charges nothing.
    #[inline(always)]
    pub fn judge(&mut self, attempt: &Attempt, now: Instant) -> Verdict {
        if !S::PLAIN {
            self.apply_syncs(now);
            self.replica = self.replica_set.route(attempt);
            self.route = self.router.number(attempt).unwrap_or_default() as usize;
        }
        let (replica, limit_states) = (self.current_replica(), self.stack.as_mut());
        let steps = steps::<S>(&self.routes, self.route);
        let mut banned_by = None;
        self.keyless = false;
        for step in steps {
            let limit_state = &mut limit_states[step.limit];
            let applies = limit_state.applies_to(attempt);
            limit_state.hit =
                if applies { limit_state.hit_of(attempt, now, step.usage) } else { None };
            match limit_state.hit {
                Some(hit) if !S::PLAIN && limit_state.banned_until(replica, hit).is_some() => {
                    banned_by.get_or_insert(step.limit);
                }
                Some(_) => {}
                None => self.keyless |= applies,
            }
        }
        if let Some(limit) = banned_by {
            return Verdict::Reject { limit, cause: Cause::Banned };
        }
        let mut longest = Span::ZERO;
        for &Step { limit, .. } in steps {
            let Some(hit) = limit_states[limit].hit else { continue };
            match limit_states[limit].view_mut(replica).check(hit) {
                Admission::Admit { delay } => longest = longest.max(delay),
                Admission::Refuse(cause) => return Verdict::Reject { limit, cause },
            }
        }
        Verdict::Accept { delay: longest }
    }

    /// Charges for the attempt that was just judged, and gives the verdict that the client gets.
    #[inline(always)]
    pub fn settle(&mut self, verdict: Verdict) -> Verdict {
        let replica = self.current_replica();
        let refuser = match verdict {
            Verdict::Accept { .. } => None,
            Verdict::Reject { cause: Cause::Banned, .. } => return verdict,
            Verdict::Reject { limit, .. } => {
                let limit_state = &mut self.stack.as_mut()[limit];
                if !S::PLAIN && limit_state.hit.is_some_and(|hit| limit_state.strike(replica, hit))
                {
                    return Verdict::Reject { limit, cause: Cause::Banned };
                }
                Some(limit)
            }
        };
        for &Step { limit, .. } in steps::<S>(&self.routes, self.route) {
            let limit_state = &mut self.stack.as_mut()[limit];
            let Some(hit) = limit_state.hit else { continue };
            let change = match refuser {
                Some(refuser) if refuser == limit => Change::Refused,
                Some(_) if self.rules.charge == Charge::AllOrNothing || limit_state.holds_slots => {
                    continue;
                }
                _ => Change::Charged,
            };
            limit_state.apply(replica, change, hit);
            if !S::PLAIN {
                self.replica_set.send(SyncMessage { from: replica, limit, hit, change });
            }
            if refuser == Some(limit) {
                break;
            }
        }
        self.as_seen(verdict)
    }

    /// Settles the attempt that was just judged as someone else decided it. A rejection is put down
    /// to `refuser`.
    pub fn overrule(&mut self, accepted: bool, refuser: Option<usize>) {
        if accepted {
            self.settle(Verdict::Accept { delay: Span::ZERO });
        } else if let Some(limit) = refuser {
            self.settle(Verdict::Reject { limit, cause: Cause::TooFast });
        }
    }

    /// The status of a rejection on the route of the attempt that was judged last, if it has its own.
    pub fn route_status(&self) -> Option<u16> {
        self.current_route().status.filter(|_| self.rules.status.is_none())
    }

    /// A judged verdict as the client would get it.
    #[inline(always)]
    pub fn as_seen(&self, verdict: Verdict) -> Verdict {
        if !S::PLAIN && self.routes[self.route].dry_run {
            Verdict::Accept { delay: Span::ZERO }
        } else {
            verdict
        }
    }

    /// Whether the attempt that was judged last skipped a limit for want of its key.
    #[inline(always)]
    pub fn was_keyless(&self) -> bool {
        self.keyless
    }

    #[inline(always)]
    pub fn prefetch(&mut self, attempt: &Attempt) {
        for limit_state in
            self.stack.as_mut().iter_mut().filter(|limit_state| limit_state.key.is_pure())
        {
            if let Some(key) = limit_state.key.number(attempt) {
                limit_state.view(ReplicaId(0)).prefetch(key as usize);
            }
        }
    }

    /// The level at any time from now on, for the key with which this attempt meets one limit.
    pub fn level(
        &mut self,
        limit: usize,
        attempt: &Attempt,
        replica: ReplicaId,
        now: Instant,
    ) -> Option<Level> {
        self.apply_syncs(now);
        let route = self.router.number(attempt)? as usize;
        let step = self.routes[route].steps.iter().find(|step| step.limit == limit)?;
        let limit_state = &mut self.stack.as_mut()[limit];
        let hit = limit_state
            .hit_of(attempt, now, step.usage)
            .filter(|_| limit_state.applies_to(attempt))?;
        Some(limit_state.view(replica).inspect(hit))
    }

    /// Charges that other replicas have yet to hear of.
    pub fn unsynced(&self) -> usize {
        self.replica_set.in_transit()
    }

    /// The limits that apply to the attempt that was judged last, in order.
    pub(super) fn hits(&self) -> impl Iterator<Item = (usize, &LimitState<S::KeyedLimiter>, Hit)> {
        steps::<S>(&self.routes, self.route).iter().filter_map(|step| {
            let limit_state = &self.stack.as_ref()[step.limit];
            Some((step.limit, limit_state, limit_state.hit?))
        })
    }

    pub(super) fn current_route(&self) -> &Route {
        &self.routes[self.route]
    }

    #[inline(always)]
    pub(super) fn current_replica(&self) -> ReplicaId {
        if S::PLAIN { ReplicaId(0) } else { self.replica }
    }

    pub(super) fn free_slots(&mut self, attempt: &Attempt, from: ReplicaId, now: Instant) {
        for (limit, limit_state) in self.stack.as_mut().iter_mut().enumerate() {
            if limit_state.holds_slots
                && limit_state.applies_to(attempt)
                && let Some(hit) = limit_state.hit_of(attempt, now, 0)
            {
                limit_state.apply(from, Change::Released, hit);
                self.replica_set.send(SyncMessage { from, limit, hit, change: Change::Released });
            }
        }
    }

    #[inline(always)]
    fn apply_syncs(&mut self, now: Instant) {
        while let Some(news) = self.replica_set.receive(now) {
            let limit_state = &mut self.stack.as_mut()[news.limit];
            for replica in limit_state.replicas().filter(|replica| *replica != news.from) {
                limit_state.apply(replica, news.change, news.hit);
            }
        }
    }
}
