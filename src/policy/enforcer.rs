//! The state of a policy's limits during one run.

use super::lease::HeldCharge;
use super::limit_state::LimitState;
use super::lookup::Lookup;
use super::replicas::{CounterChange, ReplicaSet, SyncMessage};
use super::stage::{Stage, stages};
use super::{AnyStack, CompiledKeys, Lease, ReplicaId, Rules, Stack, Step};
use crate::limiter::{Hit, KeyedLimiter, Level};
use crate::model::{Attempt, Costs, Instant, Outages, Seed};

/// A policy's limits at work. `check` gives a `Decision`, `commit` charges for that and gives a
/// `Lease`, and `release` takes the lease back when the attempt is answered.
pub struct Enforcer<'a, S: Stack = AnyStack> {
    pub(super) rules: &'a Rules,
    pub(super) stack: S,
    /// By step: what the attempt of the open `Decision` asks of each limit that applies to it.
    pub(super) hits: S::Hits,
    pub(super) router: Lookup,
    pub(super) stages: Vec<Stage>,
    pub(super) replica_set: ReplicaSet<'a>,
    pub(super) store_outages: Outages,
}

impl<'a> Enforcer<'a> {
    /// `origin` is the scenario's time 0.
    pub fn new(
        rules: &'a Rules,
        keys: CompiledKeys,
        group_seeds: &[Seed],
        origin: Instant,
        costs: Costs,
    ) -> Self {
        let replica_set = ReplicaSet::new(&rules.replicas, group_seeds, origin);
        let views = rules.replicas.views();
        let copies = (views, if replica_set.shares_bans() { 1 } else { views });
        let stack = rules.limits.iter().zip(keys.limits).map(|(limit, key)| {
            let algorithm = rules.enforced(limit).expect("rules were checked");
            LimitState::new(limit, key, copies, costs, || algorithm.boxed())
        });
        Self::with_stack(stack.collect(), rules, keys.router, replica_set)
    }
}

/// The steps of one stage. It takes the field, so that the rest of the enforcer can be changed.
#[inline(always)]
pub(super) fn steps<S: Stack>(stages: &[Stage], stage: usize) -> &[Step] {
    S::PLAIN_STEPS.unwrap_or_else(|| &stages[stage].steps)
}

impl<'a, S: Stack> Enforcer<'a, S> {
    pub(super) fn with_stack(
        stack: S,
        rules: &'a Rules,
        router: Lookup,
        replica_set: ReplicaSet<'a>,
    ) -> Self {
        let stages = stages(&rules.all_routes());
        let hits = S::hits(stages.iter().map(|stage| stage.steps.len()).max().unwrap_or(0));
        let store_outages = Outages::new(&rules.store.outages, replica_set.origin);
        Self { rules, stack, hits, router, stages, store_outages, replica_set }
    }

    /// Frees an attempt's slots, and corrects what it reserved to what it used. It used nothing
    /// unless it was `served`.
    pub fn release(&mut self, lease: Lease, served: Option<&Attempt>, now: Instant) {
        self.scale(now);
        for HeldCharge { limit, hit, .. } in lease.charges {
            if self.replica_set.has_restarted_since(lease.replica, hit.now) {
                continue;
            }
            let state = &mut self.stack.as_mut()[limit];
            match &state.used {
                None => {
                    self.apply(lease.replica, limit, CounterChange::Released, Hit { now, ..hit })
                }
                Some(meter) => {
                    let used = served.map_or(0, |attempt| meter.of(attempt));
                    state.view_mut(lease.replica).correct(hit, used, now);
                }
            }
        }
    }

    /// How many counters and log entries it keeps. It may look at every key.
    pub fn stored(&mut self) -> usize {
        self.stack.as_mut().iter_mut().map(LimitState::stored).sum()
    }

    /// The level at any time from now on, for the key with which this attempt meets one limit.
    pub fn level(
        &mut self,
        limit: usize,
        attempt: &Attempt,
        replica: ReplicaId,
        now: Instant,
    ) -> Option<Level> {
        self.scale(now);
        self.apply_syncs(now);
        let route = self.router.number(attempt).map(|route| route as usize);
        let steps = std::iter::successors(route, |stage| self.stages[*stage].next)
            .flat_map(|stage| &self.stages[stage].steps);
        let usage = steps.filter(|step| step.limit == limit).last()?.usage;
        let state = &mut self.stack.as_mut()[limit];
        if !state.applies_to(attempt) {
            return None;
        }
        let hit = state.hit_of(attempt, now, usage)?;
        Some(state.view(replica).inspect(hit))
    }

    /// Starts to bring an attempt's counters into the cache.
    #[inline(always)]
    pub fn prefetch(&mut self, attempt: &Attempt) {
        for state in self.stack.as_mut().iter_mut().filter(|state| state.key.is_pure()) {
            if let Some(slot) = state.key.number(attempt) {
                state.view(ReplicaId(0)).prefetch(slot as usize);
            }
        }
    }

    /// How many changes the other replicas have yet to hear of.
    pub fn unsynced(&self) -> usize {
        self.replica_set.in_transit()
    }

    /// Changes one replica's counter, and tells the others.
    #[inline(always)]
    pub(super) fn apply(&mut self, from: ReplicaId, limit: usize, change: CounterChange, hit: Hit) {
        self.stack.as_mut()[limit].apply(from, change, hit);
        if !S::IS_PLAIN {
            self.replica_set.send(SyncMessage { from, limit, hit, change });
        }
    }

    #[inline(always)]
    pub(super) fn apply_syncs(&mut self, now: Instant) {
        while let Some(message) = self.replica_set.receive(now) {
            let state = &mut self.stack.as_mut()[message.limit];
            for replica in state.replicas().filter(|replica| *replica != message.from) {
                state.apply(replica, message.change, message.hit);
            }
        }
    }
}
