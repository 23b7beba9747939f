//! Decides attempts, and who is charged for them.

use super::lookup::Lookup;
use super::replicas::{Change, Fleet, News};
use super::station::Station;
use super::{AnyStack, Charge, Reading, ReplicaId, Reply, Route, Rules, Stack, Step};
use crate::limiter::{Answer, AnyCounters, Claim, Counters, Level, Visitor};
use crate::model::{Advice, Attempt, Cause, Instant, Obey, Seed, Span, Verdict};

/// A policy at work.
pub struct Gate<'a, S> {
    pub(super) rules: &'a Rules,
    pub(super) stack: S,
    router: Lookup,
    routes: Vec<Route>,
    fleet: Fleet,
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
    fn reply(&self, verdict: Verdict) -> Reply;

    /// Works out only the headers that the client reads.
    fn advice(&self, verdict: Verdict, obey: &[Obey]) -> Advice;

    /// Whether waiting can never help.
    fn is_final(&self, verdict: Verdict) -> bool;

    fn replica(&self) -> ReplicaId;

    /// The backend has answered an accepted attempt.
    fn release(&mut self, attempt: &Attempt, replica: ReplicaId, now: Instant);
}

impl<'a> Gate<'a, AnyStack> {
    pub fn new(rules: &'a Rules, reading: Reading, group_seeds: &[Seed]) -> Self {
        let fleet = Fleet::new(rules.replicas, group_seeds);
        let views = rules.replicas.views();
        let copies = (views, if fleet.shares_bans() { 1 } else { views });
        let stations = rules.limits.iter().zip(reading.limits).map(|(limit, reading)| {
            let algorithm = rules.enforced(limit).expect("rules were checked");
            Station::new(limit, reading, copies, || algorithm.boxed())
        });
        Self::around(stations.collect(), rules, reading.router, fleet)
    }

    /// Hands over the fastest gate that can run these rules.
    pub fn specialised<V: GateVisitor<'a>>(
        rules: &'a Rules,
        reading: Reading,
        group_seeds: &[Seed],
        next: V,
    ) -> V::Output {
        let is_plain = rules.limits.iter().all(|limit| limit.ban.is_none())
            && rules.routes.is_none()
            && rules.replicas.count.get() == 1;
        match &rules.limits[..] {
            [limit] if is_plain => limit.algorithm.build(Single { rules, reading, next }),
            [_, _] if is_plain => {
                next.visit(Self::new(rules, reading, group_seeds).unrolled::<2>())
            }
            [_, _, _] if is_plain => {
                next.visit(Self::new(rules, reading, group_seeds).unrolled::<3>())
            }
            _ => next.visit(Self::new(rules, reading, group_seeds)),
        }
    }

    fn unrolled<const N: usize>(self) -> Gate<'a, [Station<AnyCounters>; N]> {
        let stack = self.stack.try_into().ok().expect("the stack has N limits");
        Gate::around(stack, self.rules, self.router, self.fleet)
    }
}

struct Single<'a, V> {
    rules: &'a Rules,
    reading: Reading,
    next: V,
}

impl<'a, V: GateVisitor<'a>> Visitor for Single<'a, V> {
    type Output = V::Output;

    fn visit<C: Counters + 'static>(mut self, fresh: impl Fn() -> C) -> V::Output {
        let station =
            Station::new(&self.rules.limits[0], self.reading.limits.remove(0), (1, 1), fresh);
        let fleet = Fleet::new(self.rules.replicas, &[]);
        self.next.visit(Gate::around([station], self.rules, self.reading.router, fleet))
    }
}

#[inline(always)]
fn steps<S: Stack>(routes: &[Route], route: usize) -> &[Step] {
    S::ONLY_ROUTE.unwrap_or_else(|| &routes[route].steps)
}

impl<'a, S: Stack> Gate<'a, S> {
    fn around(stack: S, rules: &'a Rules, router: Lookup, fleet: Fleet) -> Self {
        Self {
            rules,
            stack,
            router,
            routes: rules.all_routes(),
            fleet,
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
            self.hear_news(now);
            self.replica = self.fleet.route(attempt);
            self.route = self.router.number(attempt).unwrap_or_default() as usize;
        }
        let (replica, stations) = (self.current_replica(), self.stack.as_mut());
        let steps = steps::<S>(&self.routes, self.route);
        let mut banned_by = None;
        self.keyless = false;
        for step in steps {
            let station = &mut stations[step.limit];
            let applies = station.applies_to(attempt);
            station.claim = if applies { station.claim_of(attempt, now, step.usage) } else { None };
            match station.claim {
                Some(claim) if !S::PLAIN && station.banned_until(replica, claim).is_some() => {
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
            let Some(claim) = stations[limit].claim else { continue };
            match stations[limit].view_mut(replica).meet(claim) {
                Answer::Admit { delay } => longest = longest.max(delay),
                Answer::Refuse(cause) => return Verdict::Reject { limit, cause },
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
                let station = &mut self.stack.as_mut()[limit];
                if !S::PLAIN && station.claim.is_some_and(|claim| station.strike(replica, claim)) {
                    return Verdict::Reject { limit, cause: Cause::Banned };
                }
                Some(limit)
            }
        };
        for &Step { limit, .. } in steps::<S>(&self.routes, self.route) {
            let station = &mut self.stack.as_mut()[limit];
            let Some(claim) = station.claim else { continue };
            let change = match refuser {
                Some(refuser) if refuser == limit => Change::Refused,
                Some(_) if self.rules.charge == Charge::AllOrNothing || station.holds_slots => {
                    continue;
                }
                _ => Change::Charged,
            };
            station.apply(replica, change, claim);
            if !S::PLAIN {
                self.fleet.send(News { from: replica, limit, claim, change });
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
        for station in self.stack.as_mut().iter_mut().filter(|station| station.key.is_pure()) {
            if let Some(slot) = station.key.number(attempt) {
                station.view(ReplicaId(0)).prefetch(slot as usize);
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
        self.hear_news(now);
        let route = self.router.number(attempt)? as usize;
        let step = self.routes[route].steps.iter().find(|step| step.limit == limit)?;
        let station = &mut self.stack.as_mut()[limit];
        let claim =
            station.claim_of(attempt, now, step.usage).filter(|_| station.applies_to(attempt))?;
        Some(station.view(replica).inspect(claim))
    }

    /// Charges that other replicas have yet to hear of.
    pub fn unsynced(&self) -> usize {
        self.fleet.in_transit()
    }

    /// The limits that apply to the attempt that was judged last, in order.
    pub(super) fn claims(&self) -> impl Iterator<Item = (usize, &Station<S::Counters>, Claim)> {
        steps::<S>(&self.routes, self.route).iter().filter_map(|step| {
            let station = &self.stack.as_ref()[step.limit];
            Some((step.limit, station, station.claim?))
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
        for (limit, station) in self.stack.as_mut().iter_mut().enumerate() {
            if station.holds_slots
                && station.applies_to(attempt)
                && let Some(claim) = station.claim_of(attempt, now, 0)
            {
                station.apply(from, Change::Released, claim);
                self.fleet.send(News { from, limit, claim, change: Change::Released });
            }
        }
    }

    #[inline(always)]
    fn hear_news(&mut self, now: Instant) {
        while let Some(news) = self.fleet.receive(now) {
            let station = &mut self.stack.as_mut()[news.limit];
            for replica in station.replicas().filter(|replica| *replica != news.from) {
                station.apply(replica, news.change, news.claim);
            }
        }
    }
}
